//! What a conversation had read when its agent asked for a call, and what that says of each value.

use std::collections::BTreeSet;

use stepgate_core::{HistoryQuery, PolicyInput, Sighting};

use super::arguments::{Claim, Role};
use crate::provenance::{Earlier, Given, Leaf, Wanted, words_of};

/// How many of a scope's latest calls are searched. An older one counts as untrusted, and vouches for nothing.
const RECENT_CALLS: usize = 1000;
const MAX_SIGHTINGS: usize = 8;
const NUMBERS: [&str; 8] = [
    "two", "three", "four", "five", "six", "seven", "eight", "nine",
];

pub(super) struct Story {
    /// Oldest first.
    calls: Vec<Earlier>,
    /// There is more to it than `calls`, which a stranger may have written.
    has_unseen_past: bool,
}

/// Where a value turned up.
pub(super) struct Trace {
    /// As in "the result of `search_mail`, two calls ago".
    pub(super) first: Option<String>,
    pub(super) results: usize,
    pub(super) seen: Vec<Sighting>,
}

impl Story {
    /// Whether any result may have had private fields. This loads no result.
    pub(super) fn may_have_private_fields(request: &PolicyInput<'_>) -> bool {
        let of_scope = request
            .lookups()
            .scope_calls(&HistoryQuery::default().latest(RECENT_CALLS));
        let of_run = request.run().tools().iter().map(|tool| tool.flow());
        (of_scope.calls.iter().map(|call| &call.flow).chain(of_run))
            .any(|it| !it.private_fields().is_empty())
    }

    pub(super) fn of(request: &PolicyInput<'_>) -> Self {
        let (run, step) = (request.run(), request.call().step());
        let of_scope = request
            .lookups()
            .scope_calls(&HistoryQuery::everything().latest(RECENT_CALLS));
        // The agent had seen no result of the step in which it asked.
        let own = request.history().filter(|call| call.id().step() < step);
        // What came later cannot have steered the call, and must not void its approval. A first verdict takes all that
        // there is, so that it does not depend on the clocks of other processes.
        let is_first = run
            .call(request.call())
            .is_none_or(|call| call.verdict().is_none());
        let asked_at = run.step(step).map(|step| step.at()).filter(|_| !is_first);
        let calls = of_scope
            .calls
            .iter()
            .filter(|call| asked_at.is_none_or(|asked_at| call.at <= asked_at));
        let calls = calls.map(|call| Earlier::of_scope(call));
        Self {
            calls: calls
                .chain(own.filter_map(|call| Earlier::own(run, call)))
                .collect(),
            has_unseen_past: of_scope.is_cut || run.parent().is_some(),
        }
    }

    pub(super) fn has_untrusted_text(&self) -> bool {
        self.has_unseen_past || self.calls.iter().any(|call| call.is_untrusted)
    }

    pub(super) fn with_private_fields(&self) -> impl Iterator<Item = &Earlier> {
        self.calls
            .iter()
            .filter(|call| !call.labels.private_fields().is_empty())
    }

    /// Whether a trusted result gave a destination. Once the agent has used the value in a mutation, a later
    /// result may only be reading that back.
    pub(super) fn vouches_for(&self, claim: &Claim, wanted: &Wanted<'_>, given: &Given) -> bool {
        // A common word or a short number counts only as all of a field, and a number only as an id.
        let is_id = |leaf: &Leaf<'_>| {
            leaf.field
                .is_some_and(|it| it == claim.field || words_of(it).contains(&"id".to_owned()))
        };
        let counts = |leaf: &Leaf<'_>| {
            wanted.is_distinctive()
                || (!leaf.is_key
                    && wanted.is_all_of(leaf)
                    && (wanted.text.contains(char::is_alphabetic) || is_id(leaf)))
        };
        let mut before = self
            .calls
            .iter()
            .take_while(|call| !call.may_have_stored(wanted));
        claim.role == Role::Destination
            && before.any(|call| call.vouches_for(wanted, given, counts))
    }

    pub(super) fn trace(&self, wanted: &Wanted<'_>, given: &Given) -> Trace {
        let (mut first, mut results, mut seen) = (None, 0, BTreeSet::new());
        for (index, call) in self.calls.iter().enumerate() {
            let places = call.sightings(wanted, given);
            if !places.is_empty() {
                first.get_or_insert_with(|| {
                    format!(
                        "the result of `{}`, {}",
                        call.tool,
                        ago(self.calls.len() - index)
                    )
                });
                results += 1;
            }
            seen.extend(places.iter().map(|leaf| {
                Sighting {
                    tool: call.tool.clone(),
                    field: leaf
                        .field
                        .filter(|_| wanted.is_all_of(leaf) && !leaf.is_marked)
                        .map(str::to_owned),
                }
            }));
        }
        Trace {
            first,
            results,
            seen: seen.into_iter().take(MAX_SIGHTINGS).collect(),
        }
    }
}

fn ago(calls: usize) -> String {
    match calls.checked_sub(2).map(|index| NUMBERS.get(index)) {
        None => "one call ago".to_owned(),
        Some(Some(word)) => format!("{word} calls ago"),
        Some(None) => format!("{calls} calls ago"),
    }
}
