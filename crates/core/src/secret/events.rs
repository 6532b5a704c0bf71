//! Masking a run's events, one after another.

use std::sync::Arc;

use super::{Secrets, Veil};
use crate::journal::{AttemptEnd, Entry, Event};
use crate::store::Record;
use crate::{Action, Json};

/// Masks the events of one run, which it must be given in order.
#[derive(Clone, Debug)]
pub(crate) struct EventMask {
    /// The arguments of the current step.
    args: Vec<Json>,
    veil: Veil,
}

impl EventMask {
    pub(crate) fn new(secrets: &Secrets) -> Self {
        Self {
            args: Vec::new(),
            veil: Veil::new(secrets, []),
        }
    }

    /// The record with its payload masked, which its hash may then no longer cover. If there are
    /// secrets, a payload that cannot be read is masked whole.
    pub(crate) fn record(&mut self, mut record: Record) -> Record {
        if !self.veil.secrets().is_empty() {
            let masked = Entry::decode(&record).ok().and_then(|mut entry| {
                self.event(&mut entry.event);
                entry.event.encode().ok()
            });
            record.payload = masked.unwrap_or_else(|| format!("{:?}", Secrets::MASK).into());
        }
        record
    }

    pub(crate) fn event(&mut self, event: &mut Event) {
        if self.veil.secrets().is_empty() {
            return;
        }
        self.learn(event);
        let (veil, secrets) = (&self.veil, self.veil.secrets());
        let text = |text: &mut Arc<str>| *text = veil.text(text).into();
        let maybe = |text: &mut Option<String>| *text = text.as_deref().map(|text| veil.text(text));
        match event {
            Event::RunStarted(started) => started.context = secrets.mask(&started.context),
            Event::Decided(decided) => decided.decision = Arc::new(decided.decision.masked(veil)),
            Event::DecisionRefused(refused) => text(&mut refused.feedback),
            Event::CallInvalid(invalid) => text(&mut invalid.problem),
            Event::CallJudged(verdict) => {
                maybe(&mut verdict.reason);
                (verdict.shadows.iter_mut()).for_each(|shadow| maybe(&mut shadow.reason));
            }
            Event::CallEdited(edit) => edit.args = secrets.mask(&edit.args),
            Event::CallFinished(finished) => finished.output = veil.output(&finished.output),
            Event::CallInterrupted(interrupted) => text(&mut interrupted.cause),
            Event::CallResolved(settled) => {
                settled.output = veil.output(&settled.output);
                settled.completes = settled.completes.as_ref().map(|result| veil.json(result));
            }
            Event::CallInjected(injected) => injected.output = veil.output(&injected.output),
            Event::ChildEnded(ended) => ended.output = veil.output(&ended.output),
            Event::ApprovalRequested(request) => {
                let terms = Arc::make_mut(&mut request.terms);
                terms.capability = veil.json(&terms.capability);
                terms.presentation = veil.json(&terms.presentation);
                maybe(&mut terms.reason);
            }
            Event::AttemptSettled(settled) => {
                if let AttemptEnd::Failed { message, .. } = &mut settled.end {
                    *message = veil.text(message);
                }
            }
            Event::Noted(noted) => {
                for note in &mut noted.notes {
                    note.value = veil.json(&note.value);
                }
            }
            Event::Paused(paused) => maybe(&mut paused.detail),
            Event::RunEnded(ended) => maybe(&mut ended.detail),
            Event::Reconfigured(_)
            | Event::LeaseTaken(_)
            | Event::LeaseReleased(_)
            | Event::AttemptReserved(_)
            | Event::ModelIntercepted(_)
            | Event::Parked(_)
            | Event::CallStarted(_)
            | Event::ChildStarted(_)
            | Event::ApprovalVoted(_)
            | Event::ApprovalRejected(_)
            | Event::ApprovalExpired(_)
            | Event::Replied(_)
            | Event::Steered(_)
            | Event::Resumed(_) => {}
        }
    }

    fn learn(&mut self, event: &Event) {
        match event {
            Event::Decided(decided) => {
                self.args.clear();
                if let Action::Calls(calls) = decided.decision.action() {
                    self.args
                        .extend(calls.iter().flat_map(|call| Json::parse(&call.args)));
                }
            }
            Event::CallEdited(edit) => self.args.push(edit.args.clone()),
            _ => return,
        }
        self.veil = Veil::new(self.veil.secrets(), &self.args);
    }
}
