//! A call as it is asked for.

use std::time::Duration;

use stepgate_core::{Action, Decision, Digest, Json, ProposedCall};

use crate::conversation::Conversation;

const LONGEST_LEASE: Duration = Duration::from_secs(24 * 3600);

/// What becomes of a call that is identical to one that is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Repeats {
    pub(crate) window: Duration,
    pub(crate) overwrites: bool,
    pub(crate) are_ordinary: bool,
}

impl Repeats {
    /// For this long after a mutation ran, or a call was rejected, the same call gets that answer.
    pub fn within(window: Duration) -> Self {
        Self {
            window,
            overwrites: false,
            are_ordinary: false,
        }
    }

    /// For a tool that sets something to a value, and so does no harm twice: the same call runs
    /// again if another mutation has run since.
    pub fn overwriting(mut self) -> Self {
        self.overwrites = true;
        self
    }

    /// For a tool that is often called twice on purpose, as a click is. Like a local mutation, the same
    /// call runs again, unless its host never got the first result. It still meets the policy.
    pub fn ordinary(mut self) -> Self {
        self.are_ordinary = true;
        self
    }

    /// How long an answer stands.
    pub fn window(self) -> Duration {
        self.window
    }
}

/// Ten minutes.
impl Default for Repeats {
    fn default() -> Self {
        Self::within(Duration::from_secs(600))
    }
}

/// One call of one tool. See [`Calls::request`](crate::Calls::request).
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    tool: String,
    /// It holds the call, and is cheap to clone.
    pub(crate) decision: Decision,
    /// It does not depend on the order of keys, so a retry in another order is no second call.
    pub(crate) args_hash: Digest,
    /// Why its arguments were neither read nor kept.
    pub(crate) oversize: Option<String>,
    pub(crate) conversation: Option<Conversation>,
    pub(crate) key: Option<String>,
    pub(crate) host: Option<String>,
    pub(crate) may_start: bool,
    pub(crate) lease: Option<Duration>,
}

impl Request {
    /// Arguments of more than `limit` bytes are replaced by a text that the gate records as invalid.
    pub(crate) fn new(tool: &str, written: &str, limit: usize) -> Self {
        let size = written.len();
        if size > limit {
            let hash = Digest::of(written.as_bytes());
            let stand_in = format!("[not kept: {size} bytes, whose SHA-256 is {hash}]");
            return Self {
                oversize: Some(format!(
                    "the arguments are {size} bytes long, past the limit of {limit} (max_argument_bytes)"
                )),
                ..Self::new(tool, &stand_in, usize::MAX)
            };
        }
        let parsed = Json::parse(written).ok();
        let args = parsed.as_ref().map_or(written, Json::as_written);
        Self {
            tool: tool.to_owned(),
            decision: Decision::calls([ProposedCall::raw(tool, args)]),
            args_hash: Digest::of(parsed.as_ref().map_or(written, Json::as_str).as_bytes()),
            oversize: None,
            conversation: None,
            key: None,
            host: None,
            may_start: true,
            lease: None,
        }
    }

    /// Makes it a call of `conversation`, and not of the [scope](crate::CallsBuilder::scope).
    pub fn within(self, conversation: Conversation) -> Self {
        Self {
            conversation: Some(conversation),
            ..self
        }
    }

    /// Gives it a call key: the caller's name for this one effect of this tool, such as an order number.
    ///
    /// Once a call has run under a key, the same call gets its result for ever, in any conversation, and
    /// other arguments are refused. A key whose call surely did nothing can be used again.
    pub fn with_key(mut self, key: impl Into<String>) -> Self {
        self.conversation.get_or_insert_default();
        self.key = Some(key.into());
        self
    }

    /// Names the program that it came through, for people to read. A long name is cut.
    pub fn through(self, host: &str) -> Self {
        let name = String::from_iter(host.chars().filter(|c| !c.is_control()).take(64));
        Self {
            host: Some(name).filter(|name| !name.is_empty()),
            ..self
        }
    }

    /// Only has the call judged, and any approval asked for. If it could then start, its
    /// [state](crate::Handled::state) is `Approved`. This is for a framework that must know whether to
    /// pause before it runs a tool.
    pub fn without_starting(self) -> Self {
        Self {
            may_start: false,
            ..self
        }
    }

    /// Gives a caller that runs the tool this long to report, up to a day. It is for one that cannot
    /// [extend](crate::Calls::extend) the lease meanwhile.
    pub fn leased_for(self, lease: Duration) -> Self {
        Self {
            lease: Some(lease.min(LONGEST_LEASE)),
            ..self
        }
    }

    /// The name of its tool.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// What is recorded as its arguments: their keys in the caller's order, and if they have no canonical
    /// form, all of them as the caller wrote it.
    pub fn args(&self) -> &str {
        match self.decision.action() {
            Action::Calls(calls) if let [call] = &calls[..] => &call.args,
            _ => "",
        }
    }
}
