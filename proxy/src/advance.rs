//! Driving a call's run as far as it goes, and keeping its caller informed meanwhile.

use std::collections::HashSet;
use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use stepgate_core::{Driver, Error, NewRun, Run, RunId};
use stepgate_mcp::{Notice, Watch};
use tokio::sync::mpsc;
use tokio::time::{Instant, interval_at, timeout};
use tokio_util::sync::CancellationToken;

use crate::answer::Answer;
use crate::request::{self, Closer, Request};
use crate::{News, Proxy};

/// A store waits minutes for a lock, and a server has one to start, after which hosts give up.
const PATIENCE: Duration = Duration::from_secs(10);

/// The host's side of a call.
pub(crate) struct Caller {
    pub(crate) notices: mpsc::Sender<Notice>,
    /// Takes an answer ahead of time, if the store keeps the call waiting.
    pub(crate) early: Option<mpsc::Sender<Answer>>,
    /// The host has stopped waiting. Whatever has started goes on.
    pub(crate) gone: CancellationToken,
    pub(crate) takes_tasks: bool,
}

/// What came of trying to move a run on.
pub(crate) enum Moved {
    /// Another task or process has it.
    Taken,
    Stopped(Box<Run>, Option<Sent>),
    Unavailable(Answer),
}

/// Its tool was started by this process, and this is its server's result, if there is one.
pub(crate) struct Sent(pub(crate) Option<Value>);

impl Proxy {
    /// Whether a run that has not started can be sent now. Finding out later would use its approval up.
    pub(crate) async fn is_in_reach(&self, run: &Run, caller: &Caller) -> bool {
        let tool = self.0.bridged.get(run.goal());
        let Some(tool) = tool.filter(|_| run.calls().all(|call| call.attempts() == 0)) else {
            return true;
        };
        // On a task of its own, so that giving up on a server that is starting does not end it.
        let (proxy, server) = (self.clone(), tool.server().clone());
        let listing = tokio::spawn(async move {
            proxy
                .0
                .stopping
                .run_until_cancelled(proxy.relist(&server))
                .await
        });
        let listed = caller
            .gone
            .run_until_cancelled(timeout(PATIENCE, listing))
            .await;
        matches!(listed, Some(Ok(Ok(Some(true)))))
    }

    /// Creates a run or takes one up, and drives it until it stops.
    pub(crate) async fn advance(
        &self,
        request: &Request,
        id: &RunId,
        is_new: bool,
        caller: &Caller,
    ) -> Result<Moved, Error> {
        let Some(mut watch) = self.0.watchers.watch(id) else {
            return Ok(Moved::Taken);
        };
        let driving = async {
            if is_new {
                let run = request::new_run(
                    &self.0.settings.scope,
                    &request.tool,
                    &request.key,
                    id.clone(),
                );
                let run = self
                    .0
                    .settings
                    .requester
                    .iter()
                    .fold(run, NewRun::requester);
                return self.0.driver.start_with(run, request.decision()).await;
            }
            let driver = Driver::new(self.gate().clone(), Closer(Some(request.decision())));
            driver
                .drive(self.gate().attach(request::own_run(id)).await?)
                .await
        };
        let stopped = self
            .relaying(Box::pin(driving), id, &mut watch, caller)
            .await;
        let has_started = self.started().remove(id);
        let sent = has_started.then(|| Sent(watch.take_result()));
        Ok(match (stopped, sent) {
            (Ok(run), sent) => Moved::Stopped(Box::new(run), sent),
            (Err(Error::AlreadyExists(_) | Error::Held { .. } | Error::LeaseLost(_)), None) => {
                Moved::Taken
            }
            (Err(error), None) => return Err(error),
            (Err(error), Some(Sent(whole))) => {
                self.tell(News::Store(&error));
                Moved::Unavailable(Answer::unavailable(true, whole))
            }
        })
    }

    /// Passes a call's notices to its caller until `work` is done. A slow host misses some.
    async fn relaying<T>(
        &self,
        mut work: impl Future<Output = T> + Unpin,
        id: &RunId,
        watch: &mut Watch,
        caller: &Caller,
    ) -> T {
        let pass = |notice| drop(caller.notices.try_send(notice));
        let mut looks = interval_at(Instant::now() + PATIENCE, PATIENCE);
        let mut result = None;
        loop {
            tokio::select! {
                biased;
                done = &mut work => {
                    std::iter::from_fn(|| watch.try_next()).for_each(pass);
                    return done;
                }
                _ = looks.tick() => {
                    let early = match std::mem::replace(&mut result, watch.result()) {
                        Some(unrecorded) => Some(Answer::unavailable(true, Some(unrecorded))),
                        None => (!self.started().contains(id)).then(Answer::held_up),
                    };
                    if let Some((sender, answer)) = caller.early.as_ref().zip(early) {
                        let _ = sender.try_send(answer);
                    }
                }
                Some(notice) = watch.next() => pass(notice),
            }
        }
    }

    fn started(&self) -> MutexGuard<'_, HashSet<RunId>> {
        self.0
            .started
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
