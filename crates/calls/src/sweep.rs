//! Upkeep of the runs that no caller is asking about.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use stepgate_core::store::RunQuery;
use stepgate_core::{ApprovalView, Driver, Error, RunId, RunStatus, RunSummary, Timestamp};

use crate::drive::OneCall;
use crate::naming::{self, AGENT, GROUP_LABEL};
use crate::stage::{Stage, is_only_judged, may_be_closed};
use crate::{CALLER_LABEL, CallerId, Calls, Handled, News, doubt};

/// How long a call that was [only judged](is_only_judged) waits for its caller to start it.
const JUDGED_FOR: Duration = Duration::from_secs(600);

/// The queued runs that a sweep has read, so that the next need not read them again.
#[derive(Default)]
pub(crate) struct QueuedRuns(Mutex<HashMap<RunId, Queued>>);

#[derive(Clone, Copy)]
struct Queued {
    updated_at: Timestamp,
    is_only_judged: bool,
}

impl Calls {
    /// How often a long-lived program should [sweep](Self::sweep).
    pub const SWEEP_EVERY: Duration = Duration::from_secs(5);

    /// Takes over the runs that a dead process left, applies deadlines, and ends the runs whose
    /// calls are over. It starts no tool: a call runs only when a caller asks for it.
    pub async fn sweep(&self) -> Result<(), Error> {
        let open = self.open_runs().await?;
        let mut queued = std::mem::take(&mut *self.0.queued.0.lock());
        let still_open = open.iter().filter_map(|run| queued.remove_entry(&run.id));
        *self.0.queued.0.lock() = still_open.collect();
        for run in open {
            // One that fails holds up no other.
            if let Err(error) = self.sweep_run(&run).await {
                self.tell(News::Store(&error));
            }
        }
        Ok(())
    }

    /// Where one of `caller`'s [calls](Self::run) stands now. If its lease has lapsed or its approval has
    /// expired, that is recorded first. It starts nothing.
    pub async fn look(&self, caller: Option<&CallerId>, id: &RunId) -> Result<Handled, Error> {
        let mut run = self.run(caller, id).await?;
        let is_due = self.stage(&run) == Stage::Ready && run.status() != RunStatus::Queued;
        if is_due && !self.is_held(id).await? {
            self.take_over(id).await?;
            run = self.run(caller, id).await?;
        }
        Ok(Handled::of(run, self.gate().now()))
    }

    /// The runs of the scope and of all callers that have not ended.
    pub async fn open_runs(&self) -> Result<Vec<RunSummary>, Error> {
        let statuses = RunStatus::ALL.iter().filter(|status| !status.is_final());
        let open = (statuses.copied()).fold(RunQuery::default().agent(AGENT), RunQuery::status);
        let mut runs = self.0.reader.all_runs(open).await?;
        runs.retain(|run| {
            run.labels.contains_key(CALLER_LABEL)
                || run.labels.get(GROUP_LABEL) == Some(&self.0.settings.scope)
        });
        Ok(runs)
    }

    async fn sweep_run(&self, run: &RunSummary) -> Result<(), Error> {
        let is_due = match run.status {
            RunStatus::Waiting => {
                let questions = self.questions_of(&run.id).await?;
                !self.withdraw_if_in_vain(&run.id, &questions).await?
                    && run.deadline.is_some_and(|end| end <= self.gate().now())
            }
            RunStatus::Running => !self.is_held(&run.id).await?,
            RunStatus::Paused => {
                self.0.reader.lease(&run.id).await?.is_some() && !self.is_held(&run.id).await?
            }
            _ => return self.sweep_queued(run).await,
        };
        if is_due {
            self.take_over(&run.id).await?;
        }
        Ok(())
    }

    async fn sweep_queued(&self, summary: &RunSummary) -> Result<(), Error> {
        let id = &summary.id;
        let known = self.0.queued.0.lock().get(id).copied();
        let queued = match known.filter(|known| known.updated_at == summary.updated_at) {
            Some(known) => known,
            None => {
                let run = self.0.reader.run(id).await?;
                if self.stage(&run).is_decided() {
                    return self.take_over(id).await.map(drop);
                }
                let queued = Queued {
                    updated_at: run.updated_at(),
                    is_only_judged: is_only_judged(&run),
                };
                self.0.queued.0.lock().insert(id.clone(), queued);
                queued
            }
        };
        if queued.is_only_judged && self.gate().now().since(summary.updated_at) >= JUDGED_FOR {
            self.withdraw_unstarted(id).await?;
        }
        Ok(())
    }

    /// Withdraws a run that [waits in vain](Self::waits_in_vain) for `questions`, and says whether it did.
    pub(crate) async fn withdraw_if_in_vain(
        &self,
        id: &RunId,
        questions: &[ApprovalView],
    ) -> Result<bool, Error> {
        let is_in_vain = questions.iter().any(|asked| asked.kind == doubt::KIND)
            && self.waits_in_vain(&self.0.reader.run(id).await?).await?;
        if is_in_vain {
            self.withdraw_unstarted(id).await?;
        }
        Ok(is_in_vain)
    }

    /// Takes a run over, and starts nothing in it. A read or a local mutation that was cut off is closed,
    /// so that it holds nothing back.
    ///
    /// Returns true if the tool has answered after all. A run that ends between the reading of its journal and
    /// of its lease looks abandoned.
    pub(crate) async fn take_over(&self, id: &RunId) -> Result<bool, Error> {
        let taken = async {
            let attach = naming::own_run(id).keeping_tools();
            let session = self.gate().attach(attach).await?;
            if self.stage(&session.run().await?).is_decided() {
                let driver = Driver::new(self.gate().clone(), OneCall(None));
                driver.drive(session).await
            } else {
                session.close().await
            }
        };
        match taken.await {
            Ok(run) if may_be_closed(&run) => self.withdraw(id).await?,
            Ok(run) => {
                self.announce(&run);
                return Ok(run.calls().any(|call| call.output().is_some()));
            }
            Err(Error::Held { .. } | Error::LeaseLost(_) | Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(false)
    }
}
