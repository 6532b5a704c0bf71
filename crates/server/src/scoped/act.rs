//! Changing runs, always in the name of the credential.

use std::collections::BTreeMap;

use stepgate_core::{
    AfterRejection, Answer, Digest, Json, NewRun, Remembering, Resolution, RunId, RunSummary,
};

use super::{AtApproval, ScopedStore};
use crate::access::has_all;
use crate::problem::{Code, Result};
use crate::{Identity, Role};

/// What an admin has asked for, as [`starts_runs`](crate::ServerBuilder::starts_runs) is shown it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StartRequest {
    /// Who asks.
    pub by: Identity,
    /// What you want the agent to do.
    pub goal: String,
    /// The run's labels.
    pub labels: BTreeMap<String, String>,
    /// The run's context, or `null`.
    pub context: Json,
}

/// An answer to the request with this hash.
#[derive(Debug)]
pub(crate) struct Decision {
    pub(crate) hash: Digest,
    pub(crate) note: Option<String>,
    pub(crate) verdict: Verdict,
}

impl Decision {
    pub(crate) fn new(hash: Digest, note: Option<String>, verdict: Verdict) -> Self {
        Self {
            hash,
            note,
            verdict,
        }
    }
}

#[derive(Debug)]
pub(crate) enum Verdict {
    /// With what is to be remembered, if anything.
    Approve(Option<Remembering>),
    /// With other arguments, as JSON text.
    Edit(String),
    Reject(AfterRejection),
    Resolve(Resolution),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Control<'a> {
    /// With the step whose question it answers, if that is known.
    Reply(Option<usize>, &'a str),
    Steer(&'a str),
    Pause,
    Resume,
    Cancel,
    /// Sets the limit that the run has paused at, and resumes it.
    Raise(&'a str),
}

impl ScopedStore {
    pub(crate) async fn decide(&self, at: &AtApproval, decision: Decision) -> Result<RunSummary> {
        self.require(Role::Approver)?;
        let (run, operator) = (&self.run(&at.run).await?.id, &self.shared.operator);
        let mut answer = Answer::new(self.identity.name(), decision.hash)
            .with_approval(at.approval)
            .as_member_of(self.identity.groups().clone());
        if let Some(note) = decision.note {
            answer = answer.with_note(note);
        }
        match decision.verdict {
            Verdict::Approve(remembering) => {
                let confined = remembering.map(|it| it.confined_to(self.identity.labels().clone()));
                operator.approve(run, &answer.remembering(confined)).await
            }
            Verdict::Edit(args) => operator.edit(run, &answer, &args).await,
            Verdict::Reject(then) => operator.reject(run, &answer, then).await,
            Verdict::Resolve(resolution) => operator.resolve(run, &answer, resolution).await,
        }?;
        // Read again, since only a reader masks what became secret after it was recorded.
        self.run(run).await
    }

    pub(crate) async fn revoke(&self, at: &AtApproval) -> Result<RunSummary> {
        self.require(Role::Approver)?;
        let (run, operator) = (&self.run(&at.run).await?.id, &self.shared.operator);
        operator
            .revoke(run, Some(at.approval), self.identity.name())
            .await?;
        self.run(run).await
    }

    pub(crate) async fn control(&self, run: &RunId, control: Control<'_>) -> Result<RunSummary> {
        self.require(match control {
            Control::Reply(..) => Role::Approver,
            _ => Role::Admin,
        })?;
        self.run(run).await?;
        let (operator, by) = (&self.shared.operator, self.identity.name());
        match control {
            Control::Reply(None, text) => operator.reply(run, not_blank(text)?, by).await,
            Control::Reply(Some(step), text) => {
                operator.reply_to(run, step, not_blank(text)?, by).await
            }
            Control::Steer(text) => operator.steer(run, not_blank(text)?, by).await,
            Control::Pause => operator.pause(run, by).await,
            Control::Resume => operator.unpause(run, by).await,
            Control::Raise(value) => return self.raise_limit(run, value).await,
            Control::Cancel => operator.cancel(run, by).await,
        }?;
        self.run(run).await
    }

    pub(crate) fn may_start(&self) -> bool {
        self.has(Role::Admin) && self.shared.prepare.is_some()
    }

    pub(crate) async fn start(
        &self,
        goal: &str,
        id: Option<RunId>,
        mut labels: BTreeMap<String, String>,
        context: Option<Json>,
    ) -> Result<RunSummary> {
        self.require(Role::Admin)?;
        let Some(prepare) = &self.shared.prepare else {
            return Err(Code::Forbidden.because("this server starts no runs"));
        };
        // Tools and policies trust the context and the labels to say who the tenant is.
        let own = self.identity.labels();
        if self.is_confined() && (context.is_some() || !has_all(own, &labels)) {
            return Err(Code::Forbidden.because(
                "a token that is limited to some labels cannot give a run a context or other labels",
            ));
        }
        labels.extend(own.clone());
        let asked = StartRequest {
            by: Identity::clone(&self.identity),
            goal: not_blank(goal)?.to_owned(),
            labels,
            context: context.unwrap_or_default(),
        };
        let mut run = NewRun::new(goal)
            .context(asked.context.clone())
            .requester(asked.by.name());
        if let Some(id) = id {
            run = run.id(id);
        }
        for (key, value) in &asked.labels {
            run = run.label(key, value);
        }
        let run = prepare(run, &asked)?;
        Ok(self.shared.gate.enqueue(run).await?.summary())
    }
}

fn not_blank(text: &str) -> Result<&str> {
    match text.trim() {
        "" => Err(Code::Invalid.because("the text is blank")),
        _ => Ok(text),
    }
}
