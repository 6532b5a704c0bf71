//! Driving a call's run as far as it goes, and keeping its caller informed meanwhile.

use std::collections::HashSet;
use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use stepgate_core::{Error, NewRun, Note, Run, RunId, Timestamp};
use stepgate_mcp::{ToolResult, Watch};
use tokio::time::{Instant, interval_at, timeout_at};

use crate::answer::Answer;
use crate::caller::Caller;
use crate::request::{self, Request};
use crate::stage::Stage;
use crate::{News, Proxy, doubt};

/// A store waits minutes for a lock. A host that is due an answer gets a result that has waited this long.
const UNRECORDED_FOR: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// The run that a call is to go on in.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    New(&'a RunId),
    Stored(&'a Run),
}

/// What came of trying to move a run on.
pub(crate) enum Moved {
    /// Another task or process has it.
    Taken,
    Stopped(Box<Run>, Option<Sent>),
    Unavailable(Answer),
}

/// Its tool was started by this process, and this is its server's result, if there is one.
pub(crate) struct Sent(pub(crate) Option<ToolResult>);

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
            .run_until_cancelled(timeout_at(caller.deadlines.start, listing))
            .await;
        matches!(listed, Some(Ok(Ok(Some(true)))))
    }

    /// Creates a run or takes one up, and drives it until it stops. `doubts` are the calls of its tool
    /// whose outcomes are unknown.
    pub(crate) async fn advance(
        &self,
        request: &Request,
        target: Target<'_>,
        doubts: Vec<doubt::Doubt>,
        caller: &Caller,
    ) -> Result<Moved, Error> {
        let (id, stored) = match target {
            Target::New(id) => (id, None),
            Target::Stored(run) => (run.id(), Some(run)),
        };
        let Some(mut watch) = self.0.watchers.watch(id) else {
            return Ok(Moved::Taken);
        };
        let driving = Box::pin(self.drive(request, target, doubt::note(stored, doubts)));
        let mut stopped = self.relaying(driving, id, &mut watch, caller).await;
        let has_started = self.started().remove(id);
        let sent = has_started.then(|| Sent(watch.take_result()));
        // A result that outlasted its lease has been recorded all the same.
        if has_started && matches!(stopped, Err(Error::LeaseLost(_))) {
            let recorded = self.0.reader.run(id).await.ok();
            let has_run = |run: &Run| Stage::of(run, Timestamp::now()) == Stage::Ran;
            stopped = recorded.filter(has_run).map_or(stopped, Ok);
        }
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

    async fn drive(
        &self,
        request: &Request,
        target: Target<'_>,
        note: Option<Note>,
    ) -> Result<Run, Error> {
        let settings = &self.0.settings;
        let session = match target {
            Target::Stored(run) => self.gate().attach(request::own_run(run.id())).await?,
            Target::New(id) => {
                let run =
                    request::new_run(&settings.scope, &request.tool, &request.key, id.clone());
                let run = settings.requester.iter().fold(run, NewRun::requester);
                if note.is_none() {
                    return self.0.driver.start_with(run, request.decision()).await;
                }
                self.gate().begin(run).await?
            }
        };
        if let Some(note) = note {
            match session.note(note).await {
                Err(Error::Refused(_)) => return session.close().await,
                noted => noted?,
            }
        }
        let driver = request::driver(self.gate().clone(), Some(request.decision()));
        driver.drive(session).await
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
        let mut looks = interval_at(Instant::now() + LOOK_EVERY, LOOK_EVERY);
        let (mut answered_at, mut is_awaited) = (None, true);
        loop {
            tokio::select! {
                biased;
                () = caller.gone.cancelled(), if is_awaited => {
                    watch.abandon();
                    is_awaited = false;
                }
                done = &mut work => {
                    std::iter::from_fn(|| watch.try_next()).for_each(pass);
                    return done;
                }
                now = looks.tick(), if is_awaited => {
                    let early = match watch.result() {
                        Some(result) => (now >= *answered_at.get_or_insert(now) + UNRECORDED_FOR)
                            .then(|| Answer::unavailable(true, Some(result))),
                        None => (!self.started().contains(id)).then(Answer::held_up),
                    };
                    let early = early.filter(|_| now >= caller.deadlines.start);
                    if let Some((sender, answer)) = caller.early.as_ref().zip(early) {
                        let _ = sender.try_send(answer);
                    }
                }
                Some(notice) = watch.next() => pass(notice),
            }
        }
    }

    /// The runs whose tool this process has started, and that it is not done with.
    pub(crate) fn started(&self) -> MutexGuard<'_, HashSet<RunId>> {
        self.0
            .started
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
