//! Making a [`Cap`] of a `[[policy.cap]]` table.

use std::sync::Arc;

use serde_json::json;
use stepgate_core::{Amount, BoxError, Cap, Json, Measure, Outcome, PolicyInput};

use crate::condition::{Compiler, Covered, Expression, Gives, Judging, Library};
use crate::table::CapTable;
use crate::{PolicyError, Rule};

/// A cap whose expressions are checked, and wait for the rest of the policy.
pub(crate) struct CapPlan {
    rule: Rule,
    cap: Cap,
    parts: Parts,
}

struct Parts {
    when: Option<Expression>,
    sum: Option<Expression>,
    by: Option<Expression>,
}

impl CapPlan {
    pub(crate) fn new<'a>(
        source: &str,
        table: &'a CapTable,
        rule: Rule,
        covered: &Covered<'a>,
        compiler: &mut Compiler<'a>,
    ) -> Result<Self, PolicyError> {
        let error = |at: std::ops::Range<usize>, why| PolicyError::at(source, at.start, why);
        let max = maximum(table.max.get_ref())
            .ok_or_else(|| error(table.max.span(), "`max` is a number, and is not negative"))?;
        let mut cap = covered
            .globs
            .iter()
            .fold(Cap::new(&rule.name, max), Cap::tool);
        cap = match (&table.window, &table.per) {
            (Some(_), Some(per)) => {
                return Err(error(
                    per.span(),
                    "a cap has a `window` or a `per`, and not both",
                ));
            }
            (Some(window), None) => {
                let span = humantime::parse_duration(window.get_ref()).ok();
                let example = r#"a window is a duration such as "90m", "24h" or "30d""#;
                cap.window(
                    span.filter(|it| !it.is_zero())
                        .ok_or_else(|| error(window.span(), example))?,
                )
            }
            (None, Some(per)) => cap.per(*per.get_ref()),
            (None, None) => cap,
        };
        match table.outcome.as_ref().map(|it| (*it.get_ref(), it.span())) {
            None | Some((Outcome::Deny, _)) => {}
            Some((Outcome::RequireApproval, _)) => cap = cap.requiring_approval(),
            Some((_, at)) => {
                return Err(error(at, "a cap's outcome is `deny` or `require_approval`"));
            }
        }
        let mut part = |text: &'a Option<_>, gives| {
            (text
                .as_ref()
                .map(|text| compiler.measure(text, covered, gives)))
            .transpose()
        };
        let parts = Parts {
            when: part(&table.when, Gives::Truth)?,
            sum: part(&table.sum, Gives::Amount)?,
            by: part(&table.by, Gives::Key)?,
        };
        Ok(Self { rule, cap, parts })
    }

    pub(crate) fn finish(self, library: &Arc<Library>) -> Rule {
        let Self { rule, cap, parts } = self;
        let Parts { when, sum, by } = &parts;
        let texts = [when, sum, by].map(|part| part.as_ref().map(|it| library.texts_behind(it)));
        let version = Json::from(json!(texts)).digest().to_string();
        let mut limit = format!(
            "{cap} of {}",
            sum.as_ref().map_or("calls", Expression::text)
        );
        limit.extend(by.iter().map(|by| format!(", for each {}", by.text())));
        let (when, library) = (when.clone(), library.clone());
        let cap = cap.measured_by(version, move |request| parts.measure(&library, request));
        Rule {
            when,
            cap: Some((cap, limit)),
            ..rule
        }
    }
}

impl Parts {
    fn measure(
        &self,
        library: &Library,
        request: &PolicyInput<'_>,
    ) -> Result<Option<Measure>, BoxError> {
        let mut judging = Judging::new(library, request);
        if !self
            .when
            .as_ref()
            .map_or(Ok(true), |when| judging.holds(when))?
        {
            return Ok(None);
        }
        Ok(Some(Measure {
            amount: (self.sum.as_ref()).map_or(Ok(Amount::from(1)), |sum| judging.amount(sum))?,
            key: (self.by.as_ref()).map_or(Ok(Json::null()), |by| judging.key(by))?,
        }))
    }
}

/// A float stands for its shortest spelling, which is the one that a person wrote.
fn maximum(written: &toml::Value) -> Option<Amount> {
    let text = match written {
        toml::Value::Integer(whole) => whole.to_string(),
        toml::Value::Float(number) => number.to_string(),
        toml::Value::String(digits) => digits.clone(),
        _ => return None,
    };
    text.parse().ok().filter(|max: &Amount| !max.is_negative())
}
