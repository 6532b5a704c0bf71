//! Looking at runs.

use schemars::JsonSchema;
use serde::Serialize;
use stepgate_core::store::{Lease, Page, Record, RunQuery};
use stepgate_core::{
    ApprovalStatus, ApprovalView, Approvers, Digest, Error, Need, Refusal, Remembered, RunId,
    RunSummary, StepPage,
};

use super::{AtApproval, ScopedStore};
use crate::Role;
use crate::problem::{Code, Result};

/// Whether a run's record is as it was written.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub(crate) enum Chain {
    /// Every event follows from those before it.
    Intact {
        /// How many there are.
        events: u64,
        /// The hash of the last.
        hash: Digest,
    },
    /// One does not.
    Damaged {
        /// The position of the first such event.
        position: u64,
        /// What is wrong with it.
        fault: String,
    },
}

/// Some of the runs that have pending approvals, oldest first.
#[derive(Debug, Default)]
pub(crate) struct Asking {
    pub(crate) runs: Vec<(RunSummary, Vec<ApprovalView>)>,
    /// What to go on after, if there are more.
    pub(crate) next: Option<RunId>,
}

impl Asking {
    pub(crate) fn approvals(&self) -> impl Iterator<Item = (&RunSummary, &ApprovalView)> {
        self.runs
            .iter()
            .flat_map(|(run, approvals)| approvals.iter().map(move |one| (run, one)))
    }
}

/// Reads `KEY=VALUE`.
pub(crate) fn label(text: &str) -> Result<(String, String)> {
    let (key, value) = (text.split_once('='))
        .ok_or_else(|| Code::Invalid.because("write a label as KEY=VALUE"))?;
    Ok((key.to_owned(), value.to_owned()))
}

impl ScopedStore {
    pub(crate) async fn runs(&self, mut query: RunQuery) -> Result<Vec<RunSummary>> {
        let words = query.agent.iter().chain(&query.id_prefix);
        // No run has a NUL in these fields, and some stores fail on a query that holds one.
        if words.into_iter().any(|word| word.contains('\0')) {
            return Err(Code::Invalid.because("a filter cannot hold a NUL"));
        }
        if let Some(after) = &query.after {
            self.run(after).await?;
        }
        if !self.confine(&mut query.labels)? {
            return Ok(Vec::new());
        }
        let mut runs = self.shared.reader.runs(&query).await?;
        runs.retain(|run| self.sees(run));
        Ok(runs)
    }

    /// The remembered approvals that were given in runs which they may see.
    pub(crate) async fn remembered(&self) -> Result<Vec<Remembered>> {
        self.require(Role::Viewer)?;
        let mut seen = Vec::new();
        for remembered in self.shared.reader.remembered().await? {
            if !self.is_confined() || self.sees(&self.shared.reader.summary(&remembered.run).await?)
            {
                seen.push(remembered);
            }
        }
        Ok(seen)
    }

    /// A page of runs with their pending approvals. A run's approvals are never split, so the last run
    /// may take the page past `limit`.
    pub(crate) async fn asking(
        &self,
        need: Option<Need>,
        after: Option<RunId>,
        limit: usize,
    ) -> Result<Asking> {
        let query = RunQuery::default().after(after).limit(limit + 1);
        let query = match need {
            Some(need) => query.need(need),
            None => query.asking(),
        };
        let (mut page, mut count) = (Asking::default(), 0);
        for run in self.runs(query).await? {
            if count >= limit {
                page.next = page.runs.last().map(|(run, _)| run.id.clone());
                break;
            }
            let approvals = self.pending(&run).await?;
            count += approvals.len().max(1);
            page.runs.push((run, approvals));
        }
        Ok(page)
    }

    /// Who must agree to `approval`, given today's groups and this person's own.
    pub(crate) fn approvers(&self, approval: &ApprovalView) -> Approvers {
        if approval.status != ApprovalStatus::Pending {
            return approval.approvers.clone();
        }
        (approval.approvers).as_of(
            &self.shared.groups,
            self.identity.name(),
            self.identity.groups(),
        )
    }

    /// Whether `approval` waits for something that this person can give.
    pub(crate) fn is_mine(&self, approval: &ApprovalView) -> bool {
        let name = self.identity.name();
        let (approvers, votes) = (self.approvers(approval), &approval.votes);
        self.has(Role::Approver)
            && approvers.admits(name)
            && (votes.iter().all(|vote| vote.by != name) || approvers.is_met_by(votes))
    }

    // The methods below take a summary from `run` or `runs` as proof that the caller may see the run.

    pub(crate) async fn goal(&self, run: &RunSummary) -> Result<String> {
        Ok(self.shared.reader.goal(run).await?)
    }

    /// The open descendants that have the run's labels, which the caller may therefore see too.
    pub(crate) async fn open_descendants(&self, run: &RunSummary) -> Result<Vec<RunSummary>> {
        let mut open = self.shared.reader.open_descendants(&run.id).await?;
        open.retain(|child| child.labels == run.labels);
        Ok(open)
    }

    /// The run's pending approvals, each checked against its hash.
    pub(crate) async fn pending(&self, run: &RunSummary) -> Result<Vec<ApprovalView>> {
        let reader = &self.shared.reader;
        Ok(reader.approvals(Some(&run.id), Page::default()).await?)
    }

    pub(crate) async fn pending_of(&self, runs: &[RunSummary]) -> Result<Vec<ApprovalView>> {
        Ok(self.shared.reader.approvals_of(runs).await?)
    }

    /// An approval in any state. One that is pending is checked against its hash.
    pub(crate) async fn approval(&self, at: &AtApproval) -> Result<(RunSummary, ApprovalView)> {
        let run = self.run(&at.run).await?;
        let pick = |views: Vec<ApprovalView>| views.into_iter().find(|view| view.id == at.approval);
        if let Some(pending) = pick(self.pending(&run).await?) {
            return Ok((run, pending));
        }
        let mut page = self.steps(&run, Page::new(at.approval.step(), 1)).await?;
        let found = page.steps.pop().and_then(|step| pick(step.approvals));
        let found = match (found, page.damage) {
            (Some(view), _) if view.status != ApprovalStatus::Pending => Some(view),
            // Either it was requested just now, or its index row is gone. Only the verified journal can
            // tell.
            (Some(_), _) => {
                let whole = self.shared.reader.run(&run.id).await?;
                whole
                    .approval(at.approval)
                    .map(|asked| whole.view_approval(asked))
            }
            (None, Some(damage)) => return Err(Error::from(damage).into()),
            (None, None) => None,
        };
        Ok((run, found.ok_or(Refusal::NoSuchApproval)?))
    }

    pub(crate) async fn lease(&self, run: &RunSummary) -> Result<Option<Lease>> {
        Ok(self.shared.reader.lease(&run.id).await?)
    }

    pub(crate) async fn steps(&self, run: &RunSummary, page: Page) -> Result<StepPage> {
        Ok(self.shared.reader.steps(&run.id, page).await?)
    }

    pub(crate) async fn events(&self, run: &RunSummary, page: Page) -> Result<Vec<Record>> {
        Ok(self.shared.reader.events(&run.id, page).await?)
    }

    pub(crate) async fn chain(&self, run: &RunSummary) -> Result<Chain> {
        let _turn = self.shared.audits.acquire().await;
        match self.shared.reader.audit().verify(&run.id).await {
            Ok(mark) => Ok(Chain::Intact {
                events: mark.events,
                hash: mark.hash,
            }),
            Err(Error::Damaged(damage)) => Ok(Chain::Damaged {
                position: damage.position,
                fault: damage.fault.to_string(),
            }),
            Err(error) => Err(error.into()),
        }
    }
}
