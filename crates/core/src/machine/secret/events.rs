//! Masking a run's events.

use std::sync::Arc;

use stepgate_store::Record;

use super::{Redactor, SecretValues, Secrets};
use crate::machine::journal::{AttemptEnd, Entry, Event};

/// Masks the events of one run.
#[derive(Clone, Debug)]
pub(crate) struct EventMask {
    redactor: Redactor,
}

impl EventMask {
    pub(crate) fn new(secrets: &Secrets, values: &SecretValues) -> Self {
        let redactor = values.redactor(secrets);
        Self { redactor }
    }

    /// The record with its payload masked, which its hash may then no longer cover. If there are
    /// secrets, a payload that cannot be read is masked whole.
    pub(crate) fn record(&self, mut record: Record) -> Record {
        if !self.redactor.secrets().is_empty() {
            let masked = Entry::decode(&record).ok().and_then(|mut entry| {
                self.event(&mut entry.event);
                entry.event.encode().ok()
            });
            record.payload = masked.unwrap_or_else(|| format!("{:?}", Secrets::MASK).into());
        }
        record
    }

    pub(crate) fn event(&self, event: &mut Event) {
        if self.redactor.secrets().is_empty() {
            return;
        }
        let (redactor, secrets) = (&self.redactor, self.redactor.secrets());
        let text = |text: &mut Arc<str>| *text = redactor.text(text).into();
        let maybe =
            |text: &mut Option<String>| *text = text.as_deref().map(|text| redactor.text(text));
        match event {
            Event::RunStarted(started) => {
                started.context = redactor.json(&started.context);
                text(&mut started.goal);
                started.instructions.iter_mut().for_each(text);
                if let Some(parent) = &mut started.parent {
                    parent.secret_values.clear();
                }
            }
            Event::Replied(reply) => text(&mut reply.text),
            Event::Steered(message) => text(&mut message.text),
            Event::ApprovalVoted(vote) => maybe(&mut vote.note),
            Event::ApprovalRemembered(event) => {
                event.remembered = event.remembered.masked(redactor).into()
            }
            Event::ApprovalRejected(rejected) => maybe(&mut rejected.note),
            Event::Decided(decided) => {
                decided.decision = Arc::new(decided.decision.masked(redactor))
            }
            Event::DecisionRefused(refused) => text(&mut refused.feedback),
            Event::CallInvalid(invalid) => text(&mut invalid.problem),
            Event::CallJudged(verdict) => {
                maybe(&mut verdict.reason);
                verdict.caps = redactor.caps(&verdict.caps);
                (verdict.shadows.iter_mut()).for_each(|shadow| maybe(&mut shadow.reason));
                for remembered in &mut verdict.remembered {
                    *remembered = remembered.masked(redactor).into();
                }
                verdict.observed = (verdict.observed.iter())
                    .map(|(name, seen)| (redactor.text(name), redactor.json(seen)))
                    .collect();
            }
            Event::CallEdited(edit) => {
                edit.args = secrets.mask(&edit.args);
                maybe(&mut edit.note);
            }
            Event::CallStarted(started) => started.charges.clear(),
            Event::CallFinished(finished) => finished.output = redactor.output(&finished.output),
            Event::CallInterrupted(interrupted) => text(&mut interrupted.cause),
            Event::CallResolved(settled) => {
                settled.output = redactor.output(&settled.output);
                maybe(&mut settled.note);
                settled.completes = settled
                    .completes
                    .as_ref()
                    .map(|result| redactor.json(result));
            }
            Event::CallInjected(injected) => injected.output = redactor.output(&injected.output),
            Event::ChildEnded(ended) => {
                ended.output = redactor.output(&ended.output);
                ended.secret_values.clear();
            }
            Event::ApprovalRequested(request) => {
                let terms = Arc::make_mut(&mut request.terms);
                terms.capability = redactor.terms(&terms.capability);
                terms.presentation = redactor.terms(&terms.presentation);
                maybe(&mut terms.reason);
                for doubt in terms.questions.iter_mut().flat_map(|it| &mut it.doubt) {
                    doubt.mask(redactor);
                }
            }
            Event::AttemptSettled(settled) => {
                if let AttemptEnd::Failed { message, .. } = &mut settled.end {
                    *message = redactor.text(message);
                }
            }
            Event::Noted(noted) => {
                for note in &mut noted.notes {
                    note.value = redactor.note(&note.value);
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
            | Event::ChildStarted(_)
            | Event::CallRepeated(_)
            | Event::ApproversChanged(_)
            | Event::ApprovalRevoked(_)
            | Event::ApprovalExpired(_)
            | Event::Resumed(_) => {}
        }
    }
}
