//! `origin(value)`: the most trusted source that held a value before the agent used it.

use std::collections::BTreeSet;

use cel::common::ast::Expr;
use cel::common::types::{CelList, CelNull, CelString};
use cel::common::value::{CowVal, Val};
use cel::{ExecutionError, IdedExpr};
use stepgate_core::{HistoryQuery, Lookups, PolicyInput};

use super::meter::Meter;
use super::number::Number;
use super::operands::{Answer, Operands, failure, operands};
use super::syntax::{children, string};
use super::value::{Opaque, text};
use super::wording::kind;
use crate::provenance::{Earlier, Given, Wanted};

pub(super) const SOURCES: &str = "@sources";
/// From the best to the worst.
pub(super) const WORDS: [&str; 4] = [USER, TRUSTED, NOWHERE, UNTRUSTED];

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
    given: Given,
    own: Vec<Earlier>,
    lookups: Lookups,
    of_scope: [Option<HistoryQuery>; 2],
}

impl Sources {
    pub(super) fn of(request: &PolicyInput<'_>, of_scope: [Option<HistoryQuery>; 2]) -> Self {
        let own = request
            .history()
            .filter_map(|call| Earlier::own(request.run(), call));
        Self {
            given: Given::of(request),
            own: own.collect(),
            lookups: request.lookups().clone(),
            of_scope,
        }
    }

    /// A list has the worst origin of its items. Null and an empty list hold nothing to doubt.
    fn origin(&self, value: &dyn Val, meter: &Meter) -> Result<&'static str, ExecutionError> {
        if let Some(items) = value.downcast_ref::<CelList>() {
            let rank = |origin: &&str| WORDS.iter().position(|word| word == origin);
            return items.iter().try_fold(USER, |worst, item| {
                Ok(std::cmp::max_by_key(
                    worst,
                    self.origin(&**item, meter)?,
                    rank,
                ))
            });
        }
        let number = Number::of(value).map(Number::spelling);
        let string = value.downcast_ref::<CelString>().map(CelString::inner);
        match number.as_deref().or(string) {
            Some(blank) if blank.trim().is_empty() => Ok(NOWHERE),
            Some(spelling) => self.search(&Wanted::new(spelling, number.is_some()), meter),
            None if value.downcast_ref::<CelNull>().is_some() => Ok(USER),
            None => Err(failure(format!(
                "`origin` takes text, a number or a list of them, not {}",
                kind(value)
            ))),
        }
    }

    fn search(&self, wanted: &Wanted<'_>, meter: &Meter) -> Result<&'static str, ExecutionError> {
        let given = [
            (USER, &self.given.by_user),
            (TRUSTED, &self.given.by_operator),
        ];
        for (origin, texts) in given.into_iter().filter(|_| wanted.is_distinctive()) {
            for text in texts {
                meter.charge_for(text.len())?;
                if wanted.is_in_text(text) {
                    return Ok(origin);
                }
            }
        }
        let results = [TRUSTED, UNTRUSTED].into_iter().zip(&self.of_scope);
        for (origin, of_scope) in results.skip(usize::from(!wanted.is_distinctive())) {
            for call in &self.own {
                if self.gives(call, origin, wanted, meter)? {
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
                let call = Earlier::of_scope(call);
                // An erased result vouches for nothing, but may be where a planted value came from.
                is_whole &= !call.is_erased || origin == TRUSTED;
                if self.gives(&call, origin, wanted, meter)? {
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

    /// Whether the result of `call` has `wanted`, in a part that is of this `origin`.
    fn gives(
        &self,
        call: &Earlier,
        origin: &str,
        wanted: &Wanted<'_>,
        meter: &Meter,
    ) -> Result<bool, ExecutionError> {
        let applies = if origin == TRUSTED {
            call.may_vouch()
        } else {
            call.is_untrusted || !call.may_vouch()
        };
        if !applies {
            return Ok(false);
        }
        meter.charge_for(call.bytes())?;
        Ok(if origin == TRUSTED {
            call.vouches_for(wanted, &self.given, |_| true)
        } else {
            !call.sightings(wanted, &self.given).is_empty()
        })
    }
}

pub(super) fn origin<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [value, sources, meter] = operands(args)?;
    let origin = Opaque::<Sources>::of(&*sources)?.origin(&*value, Opaque::of(&*meter)?)?;
    Ok(CowVal::Owned(text(origin)))
}
