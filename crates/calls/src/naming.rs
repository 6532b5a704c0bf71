//! The ids and labels of the runs that stand for calls.
//!
//! Identical calls of one conversation have one *content key*, and their runs are `KEY-0`, `KEY-1` and so
//! on. Of two processes that want the next of those, the store lets one create it.

use serde_json::json;
use stepgate_core::{AgentId, Attach, Digest, InvalidInput, Json, NewRun, RunId};

/// The name of the agent in the runs of single calls.
pub const AGENT: &str = "proxy";
/// The label that all calls share which can hold each other back. It is their scope, except for a call
/// that has a key and names no conversation: that one stands alone.
pub const GROUP_LABEL: &str = "stepgate.proxy.scope";
/// The label that names the program through which a call came, as that program names itself.
pub const HOST_LABEL: &str = "stepgate.host";
/// The label that holds a run's content key.
pub(crate) const CONTENT_LABEL: &str = "stepgate.proxy.key";
/// The label of a run that is a person's permit for a repeat.
pub(crate) const PERMIT_LABEL: &str = "stepgate.proxy.permitted-by";
/// The label of a call that is refused because its key stands for other arguments. It names the run of those.
pub(crate) const KEY_TAKEN_LABEL: &str = "stepgate.proxy.key-of";
/// The namespace of the notes in a call's run.
pub(crate) const NAMESPACE: &str = "stepgate.proxy";
const MAX_GOAL_CHARS: usize = 100;

pub(crate) fn content_key(group: &str, tool: &str, args: Digest) -> String {
    format!("{:.24}", Json::from(json!([group, tool, args])).digest())
}

pub(crate) fn run_id(content_key: &str, number: u64) -> Result<RunId, InvalidInput> {
    RunId::new(format!("{content_key}-{number}"))
}

/// The number that comes after a run's among those of its content key.
pub(crate) fn number_after(run: &RunId) -> u64 {
    let number = run
        .as_str()
        .rsplit('-')
        .next()
        .and_then(|number| number.parse::<u64>().ok());
    number.map_or(0, |number| number.saturating_add(1))
}

/// A run for a call of `tool`, whose name is its goal.
pub(crate) fn new_run(tool: &str) -> NewRun {
    NewRun::new(String::from_iter(tool.chars().take(MAX_GOAL_CHARS))).agent(agent())
}

pub(crate) fn requested_by(run: NewRun, requester: Option<&str>) -> NewRun {
    match requester {
        Some(name) => run.requester(name),
        None => run,
    }
}

/// Anybody can give a run a label, so a run is a single call's only if it also has the agent.
pub(crate) fn own_run(id: &RunId) -> Attach {
    Attach::to(id).agent(agent())
}

pub(crate) fn agent() -> AgentId {
    AgentId::new(AGENT, "1")
}
