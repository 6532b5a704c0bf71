//! The host's side of a call, and how long it can be kept waiting.

use std::time::Duration;

use stepgate_mcp::Notice;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::answer::Answer;

/// The least patient host that is known gives up after 5 seconds, and does not say that it has.
const USUAL_HOLD: Duration = Duration::from_secs(4);
const LONG_HOLD: Duration = Duration::from_secs(15);
/// The names that hosts give themselves, of those that wait about a minute or more.
const PATIENT_HOSTS: [&str; 5] = [
    "claude-ai",
    "claude-code",
    "codex-mcp-client",
    "cursor-vscode",
    "gemini-cli-mcp-client",
];
/// For starting a call that was approved at the very end of its hold.
const MARGIN: Duration = Duration::from_millis(500);

pub(crate) struct Caller {
    pub(crate) notices: mpsc::Sender<Notice>,
    /// Takes an answer ahead of time, if the store keeps the call waiting.
    pub(crate) early: Option<mpsc::Sender<Answer>>,
    /// The host has stopped waiting. Whatever has been sent goes on, and nothing else begins.
    pub(crate) gone: CancellationToken,
    pub(crate) takes_tasks: bool,
    pub(crate) deadlines: Deadlines,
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
        let usual = if is_patient { LONG_HOLD } else { USUAL_HOLD };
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
