//! The limit on how many calls may wait for approval at once.
//!
//! One keyed row lists the runs of a conversation that have a place. It is written on condition that nobody else
//! has written it since it was read, so processes that race never give out more than `max_pending`.

use stepgate_core::store::{Commit, RowQuery, RowWrite, RunQuery};
use stepgate_core::{ApprovalView, Error, RunId};

use crate::prepared::Prepared;
use crate::{CallOutcome, Calls, Handled};

impl Calls {
    pub(crate) fn too_many_pending(&self) -> Handled {
        CallOutcome::TooManyPending(self.0.settings.max_pending).into()
    }

    /// Gives a place to a run that asks for approval, or withdraws the run if there is none.
    /// Callers and listeners hear that a call is waiting only after this has returned true.
    pub(crate) async fn may_wait(&self, run: &RunId, call: &Prepared<'_>) -> Result<bool, Error> {
        if call.stands_alone() {
            return Ok(true);
        }
        let (store, settings) = (self.gate().store(), &self.0.settings);
        let key = format!("proxy/waiting/{}", call.group);
        loop {
            let row = store.rows(&RowQuery::at(&key)).await?.pop();
            let waiting = self.waiting_runs(&call.group).await?;
            if !waiting.contains(run) {
                return Ok(true);
            }
            let earlier = row.as_ref().map(|row| serde_json::from_slice(&row.value));
            let earlier = earlier.and_then(Result::ok).unwrap_or_default();
            let placed = place(earlier, waiting, settings.max_pending);
            let version = row.map_or(0, |row| row.version);
            let write =
                RowWrite::replace(&key, version, serde_json::json!(placed).to_string().into());
            let written = store.commit(Commit::of_rows([write])).await?;
            // The row is written even for a refusal. Otherwise another process could give this run
            // a place that it never uses.
            match written {
                Ok(()) if placed.contains(run) => return Ok(true),
                Ok(()) => return self.withdraw(run).await.map(|()| false),
                Err(_) => {}
            }
        }
    }

    /// The group's runs that ask for an approval which can still be given, oldest first.
    async fn waiting_runs(&self, group: &str) -> Result<Vec<RunId>, Error> {
        let (now, mut waiting) = (self.gate().now(), Vec::new());
        let is_live = |asked: &ApprovalView| {
            !asked.is_interruption() && asked.expires_at.is_none_or(|end| now < end)
        };
        for run in self.runs_of(group, RunQuery::default().asking()).await? {
            let questions = self.questions_of(&run.id).await?;
            if questions.iter().any(is_live)
                && !self.withdraw_if_in_vain(&run.id, &questions).await?
            {
                waiting.push(run.id);
            }
        }
        Ok(waiting)
    }
}

/// A run keeps its place for as long as it waits. Free places go to the oldest.
fn place(mut placed: Vec<RunId>, mut waiting: Vec<RunId>, places: usize) -> Vec<RunId> {
    placed.retain(|run| waiting.contains(run));
    waiting.retain(|run| !placed.contains(run));
    waiting.truncate(places.saturating_sub(placed.len()));
    placed.append(&mut waiting);
    placed
}
