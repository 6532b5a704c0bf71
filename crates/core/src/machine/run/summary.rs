//! The summary of a run that is stored with each commit, so that lists need no fold.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stepgate_text::shorten;

use super::{Phase, Run};
use crate::machine::journal::{AttemptReserved, Paused};
use crate::machine::model::Usage;
use crate::{
    AgentId, CallId, CallStatus, Json, Need, Reason, RunId, RunStatus, Secrets, Timestamp,
    WaitingFor,
};

/// A run at a glance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunSummary {
    /// Its id.
    pub id: RunId,
    /// Where it stands.
    pub status: RunStatus,
    /// What it needs, if it is waiting.
    pub waiting_for: Option<WaitingFor>,
    /// Why it ended, or why the runtime paused it.
    pub reason: Option<Reason>,
    /// The particulars of its end or pause.
    pub detail: Option<String>,
    /// Whether it is paused because its scope's budget is spent. Its `reason` is then `limit_cost`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waits_for_budget: bool,
    /// Its result once it has completed, and `null` until then.
    pub result: Json,
    /// Its goal, which a list or a notice cuts at 200 bytes.
    pub goal: String,
    /// The agent that last drove it.
    pub agent: AgentId,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Its scope.
    pub scope: Option<String>,
    /// Its parent, if it is a child.
    pub parent: Option<RunId>,
    /// The part that it plays, if it is a child that was given one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The person who asked for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requester: Option<String>,
    /// Whether it happened elsewhere, and was imported.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
    /// What it has used of models.
    pub usage: Usage,
    /// What its children that have ended used of models.
    #[serde(default, skip_serializing_if = "Usage::is_zero")]
    pub children_usage: Usage,
    /// How many decisions have been made.
    pub step_count: usize,
    /// How many approvals wait for a person, unknown outcomes included.
    pub pending_approvals: usize,
    /// The most pressing thing that it needs of a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub need: Option<Need>,
    /// How many holders in a row have died on it without its getting any further.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub crashes_in_a_row: u64,
    /// The latest thing that went wrong in it.
    pub last_error: Option<String>,
    /// When it was created.
    pub created_at: Timestamp,
    /// When its last event happened.
    pub updated_at: Timestamp,
    /// When an approval or the run itself next runs out of time.
    pub deadline: Option<Timestamp>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// The summary, and whatever else a window on the last step needs to write the next summary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredHead {
    pub(crate) summary: RunSummary,
    /// Where the last step was decided.
    pub(crate) step_position: Option<u64>,
    #[serde(default, skip_serializing_if = "Secrets::is_empty")]
    pub(crate) secrets: Secrets,
    /// Whether the summary is known to repeat no secret of any step. If the run has secrets and this is
    /// false, a reader works the summary out from the journal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_masked: bool,
    fence: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    holder: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pause: Option<Arc<Paused>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    open_attempts: Vec<(u64, AttemptReserved)>,
    /// The parent's call that waits for this run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) parent_call: Option<CallId>,
    /// The children that had not ended when this run last heard of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) children: Vec<RunId>,
}

impl Run {
    /// The run at a glance.
    pub fn summary(&self) -> RunSummary {
        let mut summary = self.stored_summary();
        if !self.header.secret_values.is_empty() {
            let redactor = self.redactor();
            summary.detail = self.detail().map(|detail| redactor.text(detail));
            summary.result = self
                .result()
                .map(|it| redactor.json(it))
                .unwrap_or_default();
            summary.goal = shorten(&redactor.text(self.goal()), 200);
            summary.last_error = self.last_error().map(|error| redactor.text(error));
        }
        summary
    }

    fn stored_summary(&self) -> RunSummary {
        let redactor = self.redactor_of(self.last_step().filter(|_| self.reason().is_some()));
        RunSummary {
            id: self.header.id.clone(),
            status: self.status(),
            waiting_for: self.waiting_for(),
            reason: self.reason(),
            detail: self.detail().map(|detail| redactor.text(detail)),
            result: self
                .result()
                .map(|result| redactor.json(result))
                .unwrap_or_default(),
            waits_for_budget: (self.header.pause.as_ref()).is_some_and(|it| it.is_scope_budget),
            goal: shorten(self.goal(), 200),
            agent: self.agent().clone(),
            labels: self.labels().clone(),
            scope: self.scope().map(str::to_owned),
            parent: self.parent().map(|parent| parent.run.clone()),
            role: self.role().map(str::to_owned),
            requester: self.requester().map(str::to_owned),
            imported: self.is_imported(),
            usage: self.usage,
            children_usage: self.children_usage(),
            step_count: self.step_count(),
            pending_approvals: self.pending_approvals().count(),
            need: self.need(),
            crashes_in_a_row: self.crashes_in_a_row(),
            last_error: self.header.last_error.as_deref().map(str::to_owned),
            created_at: self.header.created_at,
            updated_at: self.updated_at,
            deadline: self.deadline(),
        }
    }

    fn need(&self) -> Option<Need> {
        match self
            .pending_approvals()
            .map(|asked| asked.terms().is_interruption())
            .max()
        {
            Some(true) => Some(Need::Outcome),
            Some(false) => Some(Need::Approval),
            None => (self.waiting_for() == Some(WaitingFor::Reply)).then_some(Need::Reply),
        }
    }

    pub(crate) fn stored_head(&self) -> StoredHead {
        let summary = self.stored_summary();
        let (detail, error) = (summary.detail.as_deref(), summary.last_error.as_deref());
        let texts = [
            detail,
            error,
            Some(self.goal()),
            Some(summary.result.as_str()),
        ];
        let is_masked = !self.secrets().is_empty()
            && !self.is_window()
            && self.header.shown_error.is_none()
            && !texts
                .into_iter()
                .flatten()
                .any(|text| self.header.secret_values.are_in(text));
        StoredHead {
            summary,
            is_masked,
            step_position: self.last_step().map(|step| step.position),
            secrets: self.secrets().clone(),
            fence: self.header.fence,
            holder: self.header.holder.clone(),
            expires_at: self.header.expires_at,
            pause: self.header.pause.clone(),
            open_attempts: self.open_attempts.clone(),
            parent_call: self.parent().map(|parent| parent.call),
            children: self
                .current_calls()
                .iter()
                .filter(|call| {
                    matches!(
                        call.phase,
                        Phase::Delegated | Phase::Done(CallStatus::Skipped)
                    )
                })
                .filter_map(|call| call.child().cloned())
                .collect(),
        }
    }

    /// Fills in what a window skipped, from the head that was stored at the same revision.
    pub(crate) fn inherit(&mut self, stored: StoredHead) {
        self.header_mut().agent = Arc::new(stored.summary.agent);
        self.hide(&stored.secrets);
        self.usage = stored.summary.usage;
        self.header_mut().children_usage = stored.summary.children_usage;
        self.header_mut().last_error = stored.summary.last_error.map(Into::into);
        self.header_mut().crashes_in_a_row = stored.summary.crashes_in_a_row;
        self.header_mut().fence = stored.fence;
        self.header_mut().holder = stored.holder;
        self.header_mut().expires_at = stored.expires_at;
        self.header_mut().pause = stored.pause;
        self.open_attempts = stored.open_attempts;
    }
}

impl StoredHead {
    /// The stored head after a cancel, for a run whose journal cannot be folded.
    pub(crate) fn cancelled(mut self, at: Timestamp) -> Self {
        self.summary = RunSummary {
            status: RunStatus::Cancelled,
            waiting_for: None,
            reason: Some(Reason::OperatorCancelled),
            detail: None,
            waits_for_budget: false,
            updated_at: at,
            deadline: None,
            ..self.summary
        };
        self.holder = None;
        self.pause = None;
        self
    }
}
