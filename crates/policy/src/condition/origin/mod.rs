//! `origin(value)`: the most trusted source that held a value before the agent used it.

mod wanted;

use std::collections::BTreeSet;

use cel::common::ast::Expr;
use cel::common::types::CelString;
use cel::common::value::CowVal;
use cel::{ExecutionError, IdedExpr};
use serde_json::Value;
use stepgate_core::{CallStatus, Fields, HistoryQuery, Json, Lookups, Output, Part, PolicyInput};

use super::meter::Meter;
use super::number::Number;
use super::operands::{Answer, Operands, failure, operands};
use super::syntax::{children, string};
use super::value::{Opaque, text};
use super::wording::kind;
use wanted::Wanted;

pub(super) const SOURCES: &str = "@sources";
pub(super) const WORDS: [&str; 4] = [USER, TRUSTED, UNTRUSTED, NOWHERE];

/// Anything shorter turns up inside other words by chance.
const DISTINCTIVE_BYTES: usize = 4;

const USER: &str = "user";
const TRUSTED: &str = "trusted";
const UNTRUSTED: &str = "untrusted";
const NOWHERE: &str = "nowhere";

/// Most values come from a recent call, so this many of a scope's calls are searched before the rest are
/// loaded.
const RECENT_CALLS: usize = 1000;

/// Which answers of `origin` a policy distinguishes. Sources that could only give other answers are not
/// searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum OriginDetail {
    User,
    UserAndTrusted,
    Any,
}

impl OriginDetail {
    /// The answers that a comparison with `words` distinguishes, if `words` are literals.
    pub(super) fn needed_for(words: &IdedExpr) -> Option<Self> {
        let of_word = |word| {
            Some(match string(word)? {
                USER => Self::User,
                TRUSTED => Self::UserAndTrusted,
                _ => Self::Any,
            })
        };
        match words.expr {
            Expr::List(_) => (children(words).into_iter())
                .try_fold(Self::User, |most, word| Some(most.max(of_word(word)?))),
            _ => of_word(words),
        }
    }

    /// The scope's calls that may give a trusted answer, and then an untrusted one.
    pub(super) fn queries(self, trusted: &BTreeSet<String>) -> [Option<HistoryQuery>; 2] {
        let of_trusted = trusted
            .iter()
            .fold(HistoryQuery::everything(), HistoryQuery::tool);
        [
            Some(of_trusted).filter(|_| self > Self::User && !trusted.is_empty()),
            Some(HistoryQuery::everything()).filter(|_| self == Self::Any),
        ]
    }
}

/// Everything that a run has been told.
#[derive(Debug)]
pub(super) struct Sources {
    own: Vec<Source>,
    lookups: Lookups,
    of_scope: [Option<HistoryQuery>; 2],
}

#[derive(Debug)]
struct Source {
    origin: &'static str,
    said: Json,
    /// The arguments that the agent sent. A tool that only echoes them does not vouch for them.
    asked: Option<Json>,
}

impl Sources {
    pub(super) fn of(request: &PolicyInput<'_>, of_scope: [Option<HistoryQuery>; 2]) -> Self {
        let run = request.run();
        // A child's goal is written by its parent's agent.
        let goal = run.parent().is_none().then(|| run.goal());
        let replies = run.steps().filter_map(|step| step.reply());
        let messages = run.messages().map(|message| &*message.text);
        let of_conversation = request.lookups().user_messages();
        let words = (goal.into_iter().chain(replies).chain(messages))
            .chain(of_conversation.iter().map(|(_, text)| text.as_str()));
        let given = |origin, said| Source {
            origin,
            said,
            asked: None,
        };
        let mut sources = Vec::from_iter(words.map(|text| given(USER, Value::from(text).into())));
        sources.push(given(TRUSTED, run.context().clone()));

        let results = request.history().filter_map(|call| {
            let is_trusted = call.status() == CallStatus::Succeeded
                && call.child().is_none()
                && run.spec_of(call).is_some_and(|spec| !spec.is_untrusted());
            Some(Source {
                origin: if is_trusted { TRUSTED } else { UNTRUSTED },
                said: whole(call.output()?),
                asked: call.args().cloned(),
            })
        });
        sources.extend(results);
        Self {
            own: sources,
            lookups: request.lookups().clone(),
            of_scope,
        }
    }

    fn origin(&self, wanted: &Wanted<'_>, meter: &Meter) -> Result<&'static str, ExecutionError> {
        let [trusted, any] = &self.of_scope;
        let places = [(USER, &None), (TRUSTED, trusted), (UNTRUSTED, any)];
        let skipped = if wanted.is_distinctive() { 0 } else { 2 };
        for (origin, of_scope) in places.into_iter().skip(skipped) {
            for source in self.own.iter().filter(|source| source.origin == origin) {
                if self.has(source, wanted, meter)? {
                    return Ok(origin);
                }
            }
            if let Some(query) = of_scope
                && self.is_in_scope(query, origin, wanted, meter)?
            {
                return Ok(origin);
            }
        }
        Ok(NOWHERE)
    }

    fn is_in_scope(
        &self,
        query: &HistoryQuery,
        origin: &'static str,
        wanted: &Wanted<'_>,
        meter: &Meter,
    ) -> Result<bool, ExecutionError> {
        let (mut searched_from, mut is_whole) = (u64::MAX, true);
        for query in [query.clone().latest(RECENT_CALLS), query.clone()] {
            let found = self.lookups.scope_calls(&query);
            let newest_first = found.calls.iter().rev();
            for call in newest_first.filter(|it| it.entry < searched_from) {
                let is_trusted = call.status == CallStatus::Succeeded && !call.untrusted;
                // An erased result vouches for nothing, but may be where a planted value came from.
                let is_erased = call.lacks_args || call.lacks_result;
                is_whole &= !is_erased || origin == TRUSTED;
                let output = call
                    .output()
                    .filter(|_| !is_erased && is_trusted == (origin == TRUSTED));
                let Some(output) = output else { continue };
                let source = Source {
                    origin,
                    said: whole(output),
                    asked: Some(call.args.clone()),
                };
                if self.has(&source, wanted, meter)? {
                    return Ok(true);
                }
            }
            if !found.is_cut && is_whole {
                return Ok(false);
            }
            searched_from = found.calls.first().map_or(u64::MAX, |oldest| oldest.entry);
        }
        Err(failure(
            "`origin` has not found the value, and older results of this scope are pruned or too many \
             to search; look the value up again, or use a new scope",
        ))
    }

    fn has(
        &self,
        source: &Source,
        wanted: &Wanted<'_>,
        meter: &Meter,
    ) -> Result<bool, ExecutionError> {
        meter.charge_for(source.said.as_str().len())?;
        Ok(wanted.is_in(&source.said) && !self.may_be_echo(wanted, source, meter)?)
    }

    /// Whether the agent may have put `wanted` into `source`'s call itself. A tool may repeat an
    /// argument in another case or spacing, or a part of it, or inside something longer.
    fn may_be_echo(
        &self,
        wanted: &Wanted<'_>,
        source: &Source,
        meter: &Meter,
    ) -> Result<bool, ExecutionError> {
        let Some(asked) = &source.asked else {
            return Ok(false);
        };
        let (whole, mut values) = (alphanumeric(wanted.text), Vec::new());
        meter.charge_for(asked.as_str().len())?;
        scalars(asked.value(), &mut values);
        for value in &values {
            meter.charge_for(whole.len())?;
            let given = alphanumeric(value);
            let holds_it = if wanted.text.len() >= DISTINCTIVE_BYTES {
                given.contains(&whole)
            } else {
                given == whole || runs(&value.to_lowercase()).any(|run| run == whole)
            };
            if holds_it
                || (given.len() >= 3 && whole.contains(&given) && !self.was_given(value, meter)?)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the user or the run's context named `text`.
    fn was_given(&self, text: &str, meter: &Meter) -> Result<bool, ExecutionError> {
        let wanted = Wanted {
            text,
            is_number: false,
        };
        let mut is_named = false;
        for source in self.own.iter().filter(|source| source.asked.is_none()) {
            meter.charge_for(source.said.as_str().len())?;
            is_named |= wanted.is_in(&source.said);
        }
        Ok(is_named)
    }
}

pub(super) fn origin<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [value, sources, meter] = operands(args)?;
    let number = Number::of(&*value).map(Number::spelling);
    let string = value.downcast_ref::<CelString>().map(CelString::inner);
    let Some(spelling) = number.as_deref().or(string) else {
        let problem = format!("`origin` takes text or a number, not {}", kind(&*value));
        return Err(failure(problem));
    };
    let wanted = Wanted {
        text: spelling,
        is_number: number.is_some(),
    };
    let origin = match spelling.trim() {
        "" => NOWHERE,
        _ => Opaque::<Sources>::of(&*sources)?.origin(&wanted, Opaque::of(&*meter)?)?,
    };
    Ok(CowVal::Owned(text(origin)))
}

/// All of a result. Text that is JSON is parsed.
fn whole(output: &Output) -> Json {
    match output.parts() {
        [Part::Text(_)] => Fields::All.of_result(output),
        _ => output.to_json(),
    }
}

/// Its letters and digits, in lower case.
fn alphanumeric(text: &str) -> String {
    text.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Its stretches of letters, and of digits.
fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic())
        .chain(text.split(|c: char| !c.is_numeric()))
}

/// The text of every value in `json`. A key counts too, unless it looks like a parameter's name.
fn scalars(json: &Value, into: &mut Vec<String>) {
    match json {
        Value::String(text) => into.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| scalars(item, into)),
        Value::Object(fields) => {
            let is_data = |key: &&String| key.contains(|c: char| !c.is_alphabetic() && c != '_');
            into.extend(fields.keys().filter(is_data).cloned());
            fields.values().for_each(|field| scalars(field, into));
        }
        other => into.push(other.to_string()),
    }
}
