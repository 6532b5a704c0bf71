//! What single calls add to a policy's verdicts.

use serde::Serialize;
use stepgate_core::{
    BoxError, Call, Cap, HistoryQuery, Json, Outcome, Policy, PolicyInput, Verdict,
};

use crate::naming::KEY_TAKEN_LABEL;
use crate::{CALLER_LABEL, doubt};

/// The name under which a verdict records the messages that it showed.
const MESSAGES: &str = "stepgate.the_user_said";
/// An approver is shown this many of the user's last messages before the call.
const MESSAGES_SHOWN: usize = 3;
const MAX_MESSAGE_BYTES: usize = 4096;

/// Wraps `policy` as [`Calls`](crate::Calls) does. A call that follows an unknown outcome of the same
/// tool also needs a person, who is shown the earlier call. Any approver is shown what the user last
/// said. Use this in a [`Recheck`](stepgate_core::Recheck) of those runs. It changes nothing for other
/// runs.
pub fn heeding_unknown_outcomes(policy: impl Policy) -> impl Policy {
    Heeding(policy)
}

struct Heeding<P>(P);

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier_calls_with_unknown_outcomes: Option<&'a Json>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    the_user_said: Vec<String>,
}

impl<P: Policy> Policy for Heeding<P> {
    fn judge(&self, request: &PolicyInput<'_>) -> Result<Verdict, BoxError> {
        if let Some(earlier) = request.run().labels().get(KEY_TAKEN_LABEL) {
            return Ok(Verdict::deny(format!(
                "Its key stands for a call with other arguments, in run {earlier}."
            )));
        }
        let mut verdict = self.0.judge(request)?;
        let doubts = doubt::shown_in(request.run());
        match (verdict.outcome(), doubts) {
            (Outcome::Allow, Some(_)) => {
                verdict = verdict.with_kind(doubt::KIND).with_reason(doubt::REASON);
            }
            (Outcome::RequireApproval, _) => {}
            _ => return Ok(verdict),
        }
        let shown = Shown {
            earlier_calls_with_unknown_outcomes: doubts,
            the_user_said: last_messages(request),
        };
        Ok(match doubts {
            Some(_) => verdict.and_approval_showing(&shown)?,
            None if shown.the_user_said.is_empty() => verdict,
            None => verdict.also_showing(&shown)?,
        })
    }

    fn identity(&self) -> &str {
        self.0.identity()
    }

    fn reads(&self) -> Vec<HistoryQuery> {
        self.0.reads()
    }

    fn caps(&self) -> Vec<Cap> {
        self.0.caps()
    }
}

/// They are recorded with the first verdict, and later ones take them from there. Otherwise pruning a
/// message would void the approval.
fn last_messages(request: &PolicyInput<'_>) -> Vec<String> {
    let run = request.run();
    if !run.labels().contains_key(CALLER_LABEL) {
        return Vec::new();
    }
    let shown = request.lookups().observe(MESSAGES, || {
        let earlier = run.calls().next().and_then(Call::verdict);
        let recorded = earlier.and_then(|verdict| verdict.observed.get(MESSAGES));
        recorded
            .cloned()
            .unwrap_or_else(|| look_up_messages(request))
    });
    shown.decode().unwrap_or_default()
}

fn look_up_messages(request: &PolicyInput<'_>) -> Json {
    let run = request.run();
    let mut messages = request.lookups().user_messages();
    messages.retain(|(at, _)| *at <= run.created_at());
    let last = &messages[messages.len().saturating_sub(MESSAGES_SHOWN)..];
    let shown = |text: &str| stepgate_text::shorten_middle(&run.mask(text), MAX_MESSAGE_BYTES);
    Json::from(serde_json::Value::from_iter(
        last.iter().map(|(_, text)| shown(text)),
    ))
}
