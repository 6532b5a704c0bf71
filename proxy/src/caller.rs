//! The host's side of a call, and how long it can be kept waiting.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::ErrorData;
use stepgate_calls::{Caller, Driving, Wait};
use stepgate_core::{Error, Run, RunId, async_trait};
use stepgate_mcp::{Halt, ToolResult, Watch};
use tokio::time::{Instant, interval_at, sleep, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::answer::Answer;
use crate::relay::{Relay, ToHost};
use crate::{POLL, Proxy};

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
    pub(crate) relay: Arc<Relay>,
    /// Cancelled when the host stops waiting. A call that was already sent continues, and nothing new
    /// starts.
    pub(crate) gone: CancellationToken,
    pub(crate) takes_tasks: bool,
    pub(crate) deadlines: Deadlines,
    /// The call's result as its server has just sent it, with all that a record leaves out.
    pub(crate) result: Option<ToolResult>,
    /// What the server has just said that the host must do before the call can be taken up.
    pub(crate) demand: Option<ErrorData>,
    /// The call was started and then not sent, since its host had left or its settings were replaced.
    pub(crate) was_held_back: bool,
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
            () = self.proxy.shared.stopping.cancelled() => false,
            () = self.proxy.setup.replaced.cancelled() => false,
            () = sleep_until(self.deadlines.hold) => false,
            () = sleep(POLL) => true,
        }
    }

    fn is_gone(&self) -> bool {
        self.gone.is_cancelled()
    }

    fn why_refused(&self, tool: &str) -> Option<String> {
        let refusal = self.proxy.setup.bridged.get(tool)?.refusal()?;
        Some(format!(
            "its tool is refused until a person has reviewed it, because {refusal}."
        ))
    }

    async fn tool_responds(&mut self, tool: &str) -> bool {
        let Some(tool) = self.proxy.setup.bridged.get(tool) else {
            return true;
        };
        // List on a separate task, so that giving up does not kill a server that is still starting.
        let (proxy, server) = (self.proxy.clone(), tool.server().offering(self.relay.offer));
        let listing = tokio::spawn(async move { proxy.until_stopped(proxy.relist(&server)).await });
        let listing = timeout_at(self.deadlines.start, listing);
        let listed = self.gone.run_until_cancelled(listing);
        // A start under settings that were replaced meanwhile would be held back, and use up the approval.
        matches!(listed.await, Some(Ok(Ok(Some(true)))))
            && !self.proxy.setup.replaced.is_cancelled()
    }

    async fn attend(&mut self, run: &RunId, driving: Driving<'_>) -> Result<Run, Error> {
        let Some(watch) = self.proxy.setup.watchers.watch(run, self.relay.clone()) else {
            return driving.await;
        };
        let stopped = self.watching(driving, run, &watch).await;
        (self.result, self.demand) = (watch.result(), watch.demand());
        self.was_held_back = watch.was_held_back();
        stopped
    }
}

impl Host {
    /// Awaits `driving`, and answers the host early if the store keeps that waiting.
    async fn watching(
        &self,
        mut driving: Driving<'_>,
        run: &RunId,
        watch: &Watch,
    ) -> Result<Run, Error> {
        let mut looks = interval_at(Instant::now() + CHECK_INTERVAL, CHECK_INTERVAL);
        let (mut answered_at, mut is_awaited, mut is_current) = (None, true, true);
        loop {
            tokio::select! {
                biased;
                () = self.gone.cancelled(), if is_awaited => {
                    watch.halt(Halt::CallerLeft);
                    is_awaited = false;
                }
                () = self.proxy.setup.replaced.cancelled(), if is_awaited && is_current => {
                    watch.halt(Halt::SettingsChanged);
                    is_current = false;
                }
                stopped = &mut driving => return stopped,
                now = looks.tick(), if is_awaited => {
                    let early = match watch.result() {
                        Some(result) => (now >= *answered_at.get_or_insert(now) + UNRECORDED_FOR)
                            .then(|| Answer::unrecorded(Some(result))),
                        None => (!self.proxy.setup.calls.has_started(run)).then(Answer::store_is_slow),
                    };
                    if let Some(answer) = early.filter(|_| now >= self.deadlines.start) {
                        let _ = self.relay.outbox.try_send(ToHost::Early(answer));
                    }
                }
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
