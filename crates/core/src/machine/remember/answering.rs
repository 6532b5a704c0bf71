//! Letting remembered approvals answer a verdict's questions.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Alike, Remembered, Values, destinations_of, items_of};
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
    let known = Vec::from_iter(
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

    // The person is not asked again about a value that is remembered.
    let (terms, mut used) = (&mut verdict.terms, Vec::new());
    terms.questions.retain(|question| {
        let Some((doubt, by)) = question.doubt.as_ref().zip(answer(question, &known, input)) else {
            return true;
        };
        terms.reason = doubt.taken_from(terms.reason.take());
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
    let (args, labels) = (input.args(), input.tool().flow().destinations());
    let goes_to = destinations_of(args, labels);
    if let Some(doubt) = &question.doubt {
        let labelled = goes_to
            .iter()
            .filter(|(_, items)| items.contains(&doubt.value));
        let names = Vec::from_iter(labelled.map(|(name, _)| name).chain([&doubt.argument]));
        let gives = |remembered: &&Arc<Remembered>| {
            matches!(&remembered.calls, Alike::Values { whole, mentioned }
                if names.iter().any(|name| has(whole, name, &doubt.value) || has(mentioned, name, &doubt.value)))
        };
        return known
            .iter()
            .find(gives)
            .map(|remembered| vec![remembered.clone()]);
    }

    let mentions = |(argument, values): (&String, &BTreeSet<String>)| {
        let items = items_of(args, argument);
        values
            .iter()
            .any(|value| items.iter().any(|item| item.contains(value)))
    };
    let by_value = Vec::from_iter(of_rule().filter_map(|remembered| match &remembered.calls {
        Alike::Values { whole, mentioned }
            if !whole.is_empty() && mentioned.iter().all(mentions) =>
        {
            Some((remembered, whole))
        }
        _ => None,
    }));
    by_value.iter().find_map(|(_, whole)| {
        // A call that also goes to somebody else is not like the one that was approved. It may go to fewer.
        let (named, conditions): (Vec<_>, Vec<_>) =
            whole.iter().partition(|(name, _)| labels.is_named(name));
        let mut needed = goes_to.clone();
        needed.extend(
            conditions
                .iter()
                .map(|&(name, _)| (name.clone(), items_of(args, name))),
        );
        if needed.values().any(BTreeSet::is_empty) || (goes_to.is_empty() && !named.is_empty()) {
            return None;
        }
        // Each item of a list may have been remembered by itself. Other values that were remembered together count
        // only together.
        let stands_in = |other: &Values| {
            let theirs = other.iter().filter(|(name, _)| !labels.is_named(name));
            theirs.eq(conditions.iter().copied()) || (other.len() == 1 && whole.len() == 1)
        };
        let items = needed
            .iter()
            .flat_map(|(name, items)| items.iter().map(move |item| (name, item)));
        let giver = |(name, item): (&String, &String)| {
            let (remembered, _) = by_value
                .iter()
                .find(|(_, other)| stands_in(other) && has(other, name, item))?;
            Some(Arc::clone(remembered))
        };
        items.map(giver).collect()
    })
}

fn has(values: &Values, argument: &str, value: &str) -> bool {
    let wanted = plain(value);
    (values.get(argument)).is_some_and(|known| known.iter().any(|known| plain(known) == wanted))
}

/// A mail address is the same in any case, and an IBAN or a phone number however it is spaced.
fn plain(value: &str) -> String {
    let compact = value.replace([' ', '-', '(', ')'], "");
    let is_number = match compact.as_bytes() {
        [b'+', digits @ ..] => digits.iter().all(u8::is_ascii_digit),
        [
            b'A'..=b'Z',
            b'A'..=b'Z',
            b'0'..=b'9',
            b'0'..=b'9',
            rest @ ..,
        ] => rest.len() > 10 && rest.iter().all(u8::is_ascii_alphanumeric),
        _ => false,
    };
    if is_number {
        compact
    } else if value.contains('@') && !value.contains(['/', ' ']) {
        value.to_ascii_lowercase()
    } else {
        value.to_owned()
    }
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
