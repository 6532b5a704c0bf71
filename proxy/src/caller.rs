//! The host's side of a call, and how long it can be kept waiting.

use std::time::Duration;

use stepgate_calls::{Caller, Driving, Wait};
use stepgate_core::{Error, Run, RunId, async_trait};
use stepgate_mcp::{Notice, ToolResult, Watch};
use tokio::sync::mpsc;
use tokio::time::{Instant, interval_at, sleep, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::Proxy;
use crate::answer::Answer;

/// How often a held call looks for its approval.
const POLL: Duration = Duration::from_millis(50);
/// A store may wait minutes for a lock. If a result stays unrecorded for this long, and the host's
/// deadline has passed, the host gets the result anyway.
const UNRECORDED_FOR: Duration = Duration::from_secs(10);
const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// The default hold. The least patient host that we know gives up silently after 5 seconds.
const DEFAULT_HOLD: Duration = Duration::from_secs(4);
const LONG_HOLD: Duration = Duration::from_secs(15);
/// The client names of hosts that wait about a minute or more.
const PATIENT_HOSTS: [&str; 5] = [
    "claude-ai",
    "claude-code",
    "codex-mcp-client",
    "cursor-vscode",
    "gemini-cli-mcp-client",
];
/// Extra time to start a call that was approved at the very end of its hold.
const MARGIN: Duration = Duration::from_millis(500);

pub(crate) struct Host {
    pub(crate) proxy: Proxy,
    pub(crate) notices: mpsc::Sender<Notice>,
    /// Carries an early answer to the host, if the store keeps the call waiting.
    pub(crate) early: Option<mpsc::Sender<Answer>>,
    /// Cancelled when the host stops waiting. A call that was already sent continues, and nothing new
    /// starts.
    pub(crate) gone: CancellationToken,
    pub(crate) takes_tasks: bool,
    pub(crate) deadlines: Deadlines,
    /// The call's result as its server has just sent it, with all that a record leaves out.
    pub(crate) result: Option<ToolResult>,
}

#[async_trait]
impl Caller for Host {
    async fn hold(&mut self, wait: Wait) -> bool {
        if wait == Wait::Approval && self.takes_tasks {
            return false;
        }
        tokio::select! {
            biased;
            () = self.gone.cancelled() => false,
            () = self.proxy.0.stopping.cancelled() => false,
            () = sleep_until(self.deadlines.hold) => false,
            () = sleep(POLL) => true,
        }
    }

    fn is_gone(&self) -> bool {
        self.gone.is_cancelled()
    }

    fn why_refused(&self, tool: &str) -> Option<String> {
        let refusal = self.proxy.0.bridged.get(tool)?.refusal()?;
        Some(format!(
            "its tool is refused until a person has reviewed it, because {refusal}."
        ))
    }

    async fn tool_responds(&mut self, tool: &str) -> bool {
        let Some(tool) = self.proxy.0.bridged.get(tool) else {
            return true;
        };
        // List on a separate task, so that giving up does not kill a server that is still starting.
        let (proxy, server) = (self.proxy.clone(), tool.server().clone());
        let listing = tokio::spawn(async move { proxy.until_stopped(proxy.relist(&server)).await });
        let listing = timeout_at(self.deadlines.start, listing);
        let listed = self.gone.run_until_cancelled(listing);
        matches!(listed.await, Some(Ok(Ok(Some(true)))))
    }

    async fn attend(&mut self, run: &RunId, driving: Driving<'_>) -> Result<Run, Error> {
        let Some(mut watch) = self.proxy.0.watchers.watch(run) else {
            return driving.await;
        };
        let stopped = self.relaying(driving, run, &mut watch).await;
        self.result = watch.take_result();
        stopped
    }
}

impl Host {
    /// Passes a call's notices to the host until `driving` is done. A slow host misses some.
    async fn relaying(
        &self,
        mut driving: Driving<'_>,
        run: &RunId,
        watch: &mut Watch,
    ) -> Result<Run, Error> {
        let pass = |notice| drop(self.notices.try_send(notice));
        let mut looks = interval_at(Instant::now() + CHECK_INTERVAL, CHECK_INTERVAL);
        let (mut answered_at, mut is_awaited) = (None, true);
        loop {
            tokio::select! {
                biased;
                () = self.gone.cancelled(), if is_awaited => {
                    watch.abandon();
                    is_awaited = false;
                }
                stopped = &mut driving => {
                    std::iter::from_fn(|| watch.try_next()).for_each(pass);
                    return stopped;
                }
                now = looks.tick(), if is_awaited => {
                    let early = match watch.result() {
                        Some(result) => (now >= *answered_at.get_or_insert(now) + UNRECORDED_FOR)
                            .then(|| Answer::unrecorded(Some(result))),
                        None => (!self.proxy.0.calls.has_started(run)).then(Answer::store_is_slow),
                    };
                    let early = early.filter(|_| now >= self.deadlines.start);
                    if let Some((sender, answer)) = self.early.as_ref().zip(early) {
                        let _ = sender.try_send(answer);
                    }
                }
                Some(notice) = watch.next() => pass(notice),
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadlines {
    /// When the call stops waiting for its approval.
    pub(crate) hold: Instant,
    /// When the host is answered, if the call has not started by then.
    pub(crate) start: Instant,
}

impl Deadlines {
    /// For a call that arrives `now` from the host of this name. `hold` is the operator's, if they set one.
    pub(crate) fn new(now: Instant, host: Option<&str>, hold: Option<Duration>) -> Self {
        let is_patient = host.is_some_and(|host| PATIENT_HOSTS.contains(&host));
        let usual = if is_patient { LONG_HOLD } else { DEFAULT_HOLD };
        let hold = hold.unwrap_or(usual);
        Self {
            hold: now + hold,
            start: now + hold.max(usual) + MARGIN,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_answered_within_five_seconds_unless_it_is_known_or_said_to_wait_longer() {
        let now = Instant::now();
        let millis = |host, hold: Option<u64>| {
            let deadlines = Deadlines::new(now, host, hold.map(Duration::from_secs));
            [deadlines.hold, deadlines.start].map(|at| (at - now).as_millis())
        };
        assert_eq!(millis(None, None), [4000, 4500]);
        assert_eq!(millis(Some("mcp"), None), [4000, 4500]);
        assert_eq!(millis(Some("claude-code"), None), [15_000, 15_500]);
        assert_eq!(millis(Some("mcp"), Some(60)), [60_000, 60_500]);
        assert_eq!(millis(Some("mcp"), Some(0)), [0, 4500]);
    }
}
