//! Upkeep of the runs that no caller is asking about.

use std::time::Duration;

use stepgate_core::store::RunQuery;
use stepgate_core::{ApprovalView, Driver, Error, RunId, RunStatus, RunSummary};

use crate::drive::OneCall;
use crate::naming::{self, AGENT, GROUP_LABEL};
use crate::stage::may_be_closed;
use crate::{CALLER_LABEL, Calls, News, doubt};

impl Calls {
    /// How often a long-lived program should [sweep](Self::sweep).
    pub const SWEEP_EVERY: Duration = Duration::from_secs(5);

    /// Takes over the runs that a dead process left, applies deadlines, and ends the runs whose
    /// calls are over. It starts no tool: a call runs only when a caller asks for it.
    pub async fn sweep(&self) -> Result<(), Error> {
        for run in self.open_runs().await? {
            // One that fails holds up no other.
            if let Err(error) = self.sweep_run(&run).await {
                self.tell(News::Store(&error));
            }
        }
        Ok(())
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
            _ => self.stage(&self.0.reader.run(&run.id).await?).is_decided(),
        };
        if is_due {
            self.take_over(&run.id).await?;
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
            self.withdraw(id).await?;
        }
        Ok(is_in_vain)
    }

    /// Takes a run over, and starts nothing in it. A read or a local mutation that was cut off is closed,
    /// so that it holds nothing back.
    pub(crate) async fn take_over(&self, id: &RunId) -> Result<(), Error> {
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
            Ok(run) => self.announce(&run),
            Err(Error::Held { .. } | Error::LeaseLost(_) | Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
