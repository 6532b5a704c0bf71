//! The events of a run that begins as the copy of another.

use std::sync::Arc;

use super::{Draft, command, lifecycle};
use crate::machine::journal::{CallStarted, Entry, Event, Reconfigured, RunStarted};
use crate::machine::run::Work;
use crate::{AgentId, Limits};

/// Copies `entries` up to where `step` is to be decided, and says whether they reach there.
pub(crate) fn record(
    draft: &mut Draft,
    entries: &[Entry],
    step: usize,
    agent: &AgentId,
    limits: &Limits,
) -> bool {
    let is_there =
        |draft: &Draft| draft.run.step_count() == step && draft.run.work() == Work::Decide;
    for entry in entries {
        let event = match &entry.event {
            // It shares nothing with other runs, and can go on even if its source happened elsewhere.
            Event::RunStarted(started) => Event::from(RunStarted {
                agent: agent.clone(),
                limits: Arc::new(limits.clone().with_scope_budget(None)),
                scope: None,
                unique_keys: Default::default(),
                imported: None,
                ..started.clone()
            }),
            Event::Reconfigured(change) if change.tools.is_none() => continue,
            Event::Reconfigured(change) => Event::from(Reconfigured {
                agent: None,
                limits: None,
                ..change.clone()
            }),
            Event::Decided(_) if is_there(draft) => break,
            Event::RunEnded(_) => break,
            Event::CallRepeated(_) => continue,
            // A fork does not take over the remembered approvals of its source.
            Event::ApprovalRemembered(_) | Event::ApprovalRevoked(_) => continue,
            Event::Steered(_) | Event::Noted(_) => entry.event.clone(),
            // The requests for that step, and whatever came of them, are the fork's to make anew.
            _ if is_there(draft) => continue,
            // Its own store has charged it nothing yet.
            Event::CallStarted(started) => Event::from(CallStarted {
                charges: Default::default(),
                ..started.clone()
            }),
            event => event.clone(),
        };
        draft.now = entry.at;
        draft.emit(event);
    }
    command::unpause(draft, None);
    if draft.run.holder().is_some() {
        lifecycle::release(draft);
    }
    draft.run.revision() > 0 && is_there(draft)
}
