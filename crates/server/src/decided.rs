//! The events that end a wait for a person, as a webhook and the list of decisions give them.

use schemars::JsonSchema;
use serde::Serialize;
use stepgate_core::journal::{Entry, Event};
use stepgate_core::store::{Page, Record};
use stepgate_core::{ApprovalStatus, ApprovalView, Error, Reader, RunId};

/// How an approval was decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decided {
    /// It has all the votes that it needs.
    Approved,
    /// An approver changed the arguments, which the policy judges when the call is next asked for.
    Edited,
    Rejected,
    Expired,
    /// An unknown outcome was settled.
    Resolved,
    /// Its run was cancelled.
    Cancelled,
}

impl Decided {
    /// The decision that `record` of `run` makes, with the approval as it stands now.
    pub(crate) async fn by(
        run: &RunId,
        record: &Record,
        reader: &Reader,
    ) -> Result<Option<(Self, ApprovalView)>, Error> {
        let Ok(Entry { event, at, .. }) = Entry::decode(record) else {
            return Ok(None);
        };
        let (decided, id) = match &event {
            // An edit that counts as a vote was announced as the edit.
            Event::ApprovalVoted(vote) if vote.cast_at.is_none() => {
                (Self::Approved, Some(vote.approval))
            }
            Event::CallEdited(edit) if edit.approval.is_some() => (Self::Edited, edit.approval),
            Event::ApprovalRejected(rejected) => (Self::Rejected, Some(rejected.approval)),
            Event::ApprovalExpired(expired) => (Self::Expired, Some(expired.approval)),
            Event::CallResolved(_) => (Self::Resolved, None),
            Event::RunEnded(end) if end.reason == stepgate_core::Reason::OperatorCancelled => {
                (Self::Cancelled, None)
            }
            _ => return Ok(None),
        };
        let step = match (id, event.call()) {
            (Some(id), _) => id.step(),
            (None, Some(call)) => call.step(),
            (None, None) => reader.summary(run).await?.step_count.saturating_sub(1),
        };
        let steps = reader.steps(run, Page::new(step, 1)).await?.steps;
        let mut approvals = steps.into_iter().flat_map(|step| step.approvals);
        let found = approvals.rfind(|asked| match decided {
            Self::Resolved => asked.is_interruption() && asked.call == event.call(),
            Self::Cancelled => asked.status == ApprovalStatus::Void && !is_granted(asked),
            Self::Approved => {
                let is_last_vote = asked.votes.last().is_some_and(|vote| vote.at == at);
                Some(asked.id) == id && is_granted(asked) && is_last_vote
            }
            // A grant that ran out unused is asked for again.
            Self::Expired => Some(asked.id) == id && !is_granted(asked),
            Self::Edited | Self::Rejected => Some(asked.id) == id,
        });
        Ok(found.map(|approval| (decided, approval)))
    }
}

fn is_granted(asked: &ApprovalView) -> bool {
    asked.approvers.is_met_by(&asked.votes)
}
