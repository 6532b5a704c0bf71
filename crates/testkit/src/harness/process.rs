//! One process of the app, and the check that its loop does its part.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use stepgate_core::store::RunQuery;
use stepgate_core::{BoxError, NewRun, Operator, Reader, RunId, RunStatus};

use super::ProblemKind::{BrokenLoop, Endless};
use super::failure::unreadable;
use super::{App, Problem};
use crate::crash::Life;

pub(super) struct Process {
    app: Box<dyn App>,
    pub(super) life: Life,
    referee: Referee,
}

struct Referee {
    /// Of the harness's store, which the app may not be using.
    reader: Reader,
    patience: Duration,
}

impl Process {
    pub(super) fn new(app: Box<dyn App>, life: Life, reader: Reader, patience: Duration) -> Self {
        *life.operator() = Some(app.gate().operator());
        Self {
            app,
            life,
            referee: Referee { reader, patience },
        }
    }

    /// It has the gate's clock and audit key.
    pub(super) fn operator(&self) -> Operator {
        self.app.gate().operator()
    }

    pub(super) async fn start(&mut self, run: &NewRun, id: &RunId) -> Result<(), Problem> {
        let work = self.app.start(run.clone().id(id.clone()));
        self.referee.watch("start", id, work).await
    }

    pub(super) async fn resume(&mut self, id: &RunId) -> Result<(), Problem> {
        self.referee.watch("resume", id, self.app.resume(id)).await
    }

    /// Returns when nothing of it can land any more.
    pub(super) async fn end(self) -> Life {
        self.life.die();
        drop(self.app);
        self.life.bury().await;
        self.life
    }
}

impl Referee {
    async fn watch(
        &self,
        verb: &str,
        id: &RunId,
        work: impl Future<Output = Result<(), BoxError>>,
    ) -> Result<(), Problem> {
        let asked = format!("asked to {verb} run {id}, the loop");
        let broken = |what: &str| Err(BrokenLoop.because(format!("{asked} {what}")));
        let patience = self.patience;
        match tokio::time::timeout(patience, AssertUnwindSafe(work).catch_unwind()).await {
            Ok(Ok(Ok(()))) => {}
            Ok(Ok(Err(error))) => return broken(&format!("failed: {error}")),
            Ok(Err(panic)) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
                return broken(&format!("panicked: {}", text.unwrap_or("no message")));
            }
            Err(_) => {
                return Err(Endless.because(format!("{asked} had not finished after {patience:?}")));
            }
        }
        let runs = self
            .reader
            .runs(&RunQuery::default())
            .await
            .map_err(unreadable)?;
        if runs
            .iter()
            .any(|run| run.parent.is_none() && run.id.as_str() != super::RUN_ID)
        {
            return broken("began another: attach to a stored run, and keep the id of a new one");
        }
        match runs.iter().find(|run| run.id == *id).map(|run| run.status) {
            None => broken(
                "left none in the harness's store: build the gate from the builder that it is given",
            ),
            Some(status @ (RunStatus::Queued | RunStatus::Running)) => broken(&format!(
                "returned while it was still {status}: go on until `Next::Stopped`"
            )),
            Some(_) => Ok(()),
        }
    }
}
