//! Letting remembered approvals answer a verdict's questions.

use std::sync::Arc;

use super::{Alike, Remembered, Values, items_of};
use crate::{Outcome, PolicyInput, Question, Terms, Verdict};

/// The rule of a verdict that remembered approvals have decided.
const RULE: &str = "remembered";

type Used = Vec<Arc<Remembered>>;

/// Allows the call if all of the verdict's questions are answered. Returns the remembered approvals that
/// made a difference.
pub(crate) fn apply(verdict: &mut Verdict, input: &PolicyInput<'_>) -> Used {
    if verdict.terms.questions.is_empty() {
        return Vec::new();
    }
    let known = input.lookups().remembered(input.tool().name()).iter();
    let mut known = Vec::from_iter(
        known
            .filter(|it| it.holds_for(input, &verdict.terms))
            .cloned(),
    );
    let answers = (verdict.terms.questions.iter()).map(|question| answer(question, &known, input));
    if let Some(answers) = answers.collect::<Option<Vec<_>>>() {
        let used = distinct(answers.concat());
        let names = Vec::from_iter(used.iter().map(ToString::to_string)).join(", and by ");
        verdict.outcome = Outcome::Allow;
        verdict.terms = Terms {
            rule: Some(RULE.to_owned()),
            reason: Some(format!("It is allowed by {names}.")),
            ..Terms::default()
        };
        return used;
    }

    // The person is not asked again about a value that is remembered. A later approval must leave the reason
    // as it is, though, or it would void the one that was asked for.
    let asked_at = input.run().step(input.call().step()).map(|step| step.at());
    known.retain(|remembered| Some(remembered.at) <= asked_at);
    let (terms, mut used) = (&mut verdict.terms, Vec::new());
    terms.questions.retain(|question| {
        let Some((doubt, by)) = question.doubt.as_ref().zip(answer(question, &known, input)) else {
            return true;
        };
        let without = |reason: &str| {
            reason
                .replacen(&doubt.reason, "", 1)
                .replace("  ", " ")
                .trim()
                .to_owned()
        };
        terms.reason = terms
            .reason
            .as_deref()
            .map(without)
            .filter(|rest| !rest.is_empty());
        used.extend(by);
        false
    });
    distinct(used)
}

fn distinct(mut used: Used) -> Used {
    used.sort_by(|a, b| (a.at, &a.run, a.approval).cmp(&(b.at, &b.run, b.approval)));
    used.dedup();
    used
}

/// Those of the `known` approvals that answer `question` between them.
fn answer(question: &Question, known: &[Arc<Remembered>], input: &PolicyInput<'_>) -> Option<Used> {
    let of_rule = || known.iter().filter(|it| it.rules.contains(&question.rule));
    let covers_call = |remembered: &&Arc<Remembered>| match &remembered.calls {
        Alike::Tool => true,
        Alike::Command { hash, .. } => *hash == input.args().digest(),
        Alike::Values { .. } => false,
    };
    if let Some(remembered) = of_rule().find(covers_call) {
        return Some(vec![remembered.clone()]);
    }
    if let Some(doubt) = &question.doubt {
        let gives = |remembered: &&Arc<Remembered>| {
            matches!(&remembered.calls, Alike::Values { whole, mentioned }
                if [whole, mentioned].iter().any(|values| has(values, &doubt.argument, &doubt.value)))
        };
        return known
            .iter()
            .find(gives)
            .map(|remembered| vec![remembered.clone()]);
    }

    // Each item of a list may have been remembered by itself. A call that also goes to somebody else is not
    // like the one that was approved, so the tool's destinations must be remembered too.
    let by_value = || {
        of_rule().filter_map(|remembered| match &remembered.calls {
            Alike::Values { whole, .. } if !whole.is_empty() => Some((remembered, whole)),
            _ => None,
        })
    };
    by_value().find_map(|(_, whole)| {
        let (mut used, labelled) = (Vec::new(), input.tool().flow().destinations().names());
        for argument in whole.keys().map(String::as_str).chain(labelled) {
            let items = items_of(input.args(), argument);
            if items.is_empty() && whole.contains_key(argument) {
                return None;
            }
            // Values that were remembered together count only together.
            let stands_in =
                |other: &Values| other == whole || (other.len() == 1 && whole.len() == 1);
            for item in items {
                let mut others = by_value().filter(|(_, other)| stands_in(other));
                let (remembered, _) = others.find(|(_, other)| has(other, argument, &item))?;
                used.push(remembered.clone());
            }
        }
        Some(used)
    })
}

/// A mail address is the same in any case.
fn has(values: &Values, argument: &str, value: &str) -> bool {
    let is_address = value.contains('@') && !value.contains(['/', ' ']);
    let is_same =
        |known: &String| known == value || (is_address && known.eq_ignore_ascii_case(value));
    values
        .get(argument)
        .is_some_and(|known| known.iter().any(is_same))
}

impl Remembered {
    /// A call runs under its own approval, and not under what was remembered with that.
    fn holds_for(&self, input: &PolicyInput<'_>, terms: &Terms) -> bool {
        let run = input.run();
        let is_own = |approval: &crate::Approval| {
            self.run == *run.id() && approval.call() == Some(input.call())
        };
        self.lasts_at(input.now())
            && (self.conversation.as_ref()).is_none_or(|only| *only == run.conversation())
            && (self.labels.iter()).all(|(key, value)| run.labels().get(key) == Some(value))
            && terms.approvers.is_met_by_one(&self.by)
            && !run.approval(self.approval).is_some_and(is_own)
    }
}
