//! Taking one run and driving it.

use std::time::Duration;

use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, sleep, timeout};

use super::{Access, WorkerNews, WorkerState, is_transient};
use crate::runtime::contain_async;
use crate::runtime::operator::stored_head;
use crate::{Attach, Driver, Error, Run, RunId, RunStatus, Session};

/// How long a worker that is due to end keeps retrying to store a result. Any other worker retries
/// until the store is back.
const PATIENCE: Duration = Duration::from_secs(300);
const RETRY: Duration = Duration::from_millis(250);
/// How long a run that may have crashed its last worker waits while another such run is tried.
const TRIAL_WAIT: Duration = Duration::from_millis(500);

/// How long the worker leaves a run alone after a job.
#[derive(Clone, Copy)]
pub(super) struct Cooldown(pub(super) Duration);

impl Cooldown {
    const NONE: Self = Self(Duration::ZERO);
    /// Keeps a run that comes straight back from making the worker spin.
    pub(super) const BRIEF: Self = Self(Duration::from_secs(1));
    const LONG: Self = Self(Duration::from_secs(300));

    fn after(error: &Error) -> Self {
        match error {
            Error::Held { .. } | Error::LeaseLost(_) | Error::NotFound(_) => Self::NONE,
            _ if is_transient(error) => Self::BRIEF,
            _ => Self::LONG,
        }
    }
}

impl WorkerState {
    pub(super) async fn run_job(&self, id: &RunId, ends_when_idle: bool) -> Cooldown {
        let error = match contained(Box::pin(self.take_and_drive(id, ends_when_idle))).await {
            Ok(cooldown) => return cooldown,
            Err(error) => error,
        };
        match error {
            Error::Held { .. } | Error::NotFound(_) => {}
            _ if is_transient(&error) => self.note_store_health(Access::Write, Some(&error)),
            _ => self.report(WorkerNews::Skipped {
                run: id,
                error: &error,
            }),
        }
        Cooldown::after(&error)
    }

    /// An error means that the run was not taken.
    async fn take_and_drive(&self, id: &RunId, ends_when_idle: bool) -> Result<Cooldown, Error> {
        let mut head = self.ledger.head(id).await?;
        // A run that kills its process also stops every other run there. So runs that have been
        // through crashes are tried one at a time, and the next crash counts against only one of
        // them.
        let mut trial = None;
        if stored_head(&head).summary.crashes_in_a_row > 0 {
            let Ok(Ok(turn)) = timeout(TRIAL_WAIT, self.trial.acquire()).await else {
                return Ok(Cooldown::BRIEF);
            };
            trial = Some(turn);
            head = self.ledger.head(id).await?;
        }
        // Another worker may have handled the run since the claim.
        let is_due = head.index.status == RunStatus::Queued
            || head.lease.is_some()
            || head.index.deadline.is_some();
        let driver = self.drivers.get(&head.index.agent);
        let Some(driver) = driver.filter(|_| is_due && !self.signal.is_closing()) else {
            return Ok(Cooldown::BRIEF);
        };
        let mut request = Attach::to(id).agent(driver.agent_id());
        request.park_after = Some(self.settings.max_crashes);
        let since = driver.gate().ledger().clock.now();
        let session = driver.gate().attach_at(&head, request, None).await?;

        self.report(WorkerNews::Took {
            run: &stored_head(&head).summary,
        });
        let interrupt = session.interrupt();
        let driving = contained(self.drive(driver, session, trial, ends_when_idle));
        Ok(match self.signal.passing_on(interrupt, driving).await {
            Ok(run) => {
                self.report(WorkerNews::Left { run: &run, since });
                match run.status() {
                    RunStatus::Queued => Cooldown::BRIEF,
                    _ => Cooldown::NONE,
                }
            }
            Err(error) => {
                self.report(WorkerNews::Lost {
                    run: id,
                    error: &error,
                });
                Cooldown::after(&error)
            }
        })
    }

    /// The session outlives a failure of the store, since it may hold the only copy of a tool's answer.
    async fn drive(
        &self,
        driver: &Driver,
        mut session: Session,
        mut trial: Option<SemaphorePermit<'_>>,
        ends_when_idle: bool,
    ) -> Result<Run, Error> {
        let mut failing_since: Option<Instant> = None;
        loop {
            match driver.take_turn(&mut session).await {
                Ok(Some(stopped)) => return Ok(stopped),
                Ok(None) => {
                    if failing_since.take().is_some() {
                        self.note_store_health(Access::Write, None);
                    }
                    drop(trial.take());
                }
                Err(error) if is_transient(&error) => {
                    self.note_store_health(Access::Write, Some(&error));
                    let waited = failing_since.get_or_insert_with(Instant::now).elapsed();
                    if waited > PATIENCE && (ends_when_idle || self.signal.is_closing()) {
                        return Err(error);
                    }
                    tokio::select! {
                        () = self.signal.abandoning() => return Err(error),
                        () = sleep(RETRY) => {}
                    }
                }
                Err(error) => return Err(error),
            }
        }
    }
}

async fn contained<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let outcome = contain_async(work).await;
    outcome.unwrap_or_else(|panic| Err(Error::Internal(format!("a worker's task {panic}"))))
}
