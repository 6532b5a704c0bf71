//! A host's call, and the runs that stand for it.
//!
//! Identical calls have one key, and their runs are `KEY-0`, `KEY-1` and so on. Of two processes
//! that want the next of those, the store lets one create it.

use std::time::Duration;

use serde_json::json;
use stepgate_core::store::{Page, RunQuery};
use stepgate_core::{
    Action, Agent, AgentError, AgentId, AgentInput, Attach, CallStatus, Decision, Digest, Driver,
    Error, Gate, Json, Limits, NewRun, ProposedCall, Reader, RunId, RunSummary, async_trait,
};

use crate::AGENT;

/// The label that holds a run's scope.
pub(crate) const SCOPE_LABEL: &str = "stepgate.proxy.scope";
/// The label that holds a run's key.
pub(crate) const KEY_LABEL: &str = "stepgate.proxy.key";
const MAX_GOAL_CHARS: usize = 100;
/// How long a result that the store will not take is kept and offered again.
const RESULT_PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) tool: String,
    /// It holds the call, and is cheap to clone.
    decision: Decision,
    /// It does not depend on the order of keys, so a retry in another order is no second call.
    pub(crate) key: String,
    /// Why its arguments were neither read nor kept.
    pub(crate) oversize: Option<String>,
}

impl Request {
    pub(crate) fn new(scope: &str, tool: String, written: &str, limits: &Limits) -> Self {
        let (size, limit) = (written.len(), limits.max_argument_bytes());
        if size <= limit {
            return Self::of_any_size(scope, tool, written);
        }
        let hash = Digest::of(written.as_bytes());
        // This is not JSON, so the gate records the call as invalid.
        let stand_in = format!("[not kept: {size} bytes, whose SHA-256 is {hash}]");
        Self {
            oversize: Some(format!(
                "the arguments are {size} bytes long, past the limit of {limit} (max_argument_bytes)"
            )),
            ..Self::of_any_size(scope, tool, &stand_in)
        }
    }

    pub(crate) fn of_any_size(scope: &str, tool: String, written: &str) -> Self {
        let parsed = Json::parse(written).ok();
        let hash = Digest::of(parsed.as_ref().map_or(written, Json::as_str).as_bytes());
        let args = parsed.as_ref().map_or(written, Json::as_written);
        Self {
            key: format!("{:.24}", Json::from(json!([scope, tool, hash])).digest()),
            decision: Decision::calls([ProposedCall::raw(&tool, args)]),
            tool,
            oversize: None,
        }
    }

    pub(crate) fn decision(&self) -> Decision {
        self.decision.clone()
    }

    /// What is recorded as its arguments: their keys in the host's order, and if they have no canonical
    /// form, all of them as the host wrote it.
    pub(crate) fn args(&self) -> &str {
        match self.decision.action() {
            Action::Calls(calls) if let [call] = &calls[..] => &call.args,
            _ => "",
        }
    }
}

/// The next number of a key, and its newest run. Leave for a repeat that was withdrawn unused is passed
/// over, so that the run before it stands again.
pub(crate) async fn latest(reader: &Reader, key: &str) -> Result<(u64, Option<RunSummary>), Error> {
    let mut query = RunQuery::default();
    query.agent = Some(AGENT.to_owned());
    query.labels.insert(KEY_LABEL.to_owned(), key.to_owned());
    (query.newest_first, query.page) = (true, Page::new(0, 1));
    let mut next = 0;
    while let Some(run) = reader.runs(&query).await?.pop() {
        next = next.max(number_after(&run.id));
        if !run.status.is_final() || run.step_count > 0 {
            return Ok((next, Some(run)));
        }
        query.after = Some(run.id);
    }
    Ok((next, None))
}

/// The number that comes after a run's among those of its key.
fn number_after(run: &RunId) -> u64 {
    let number = run
        .as_str()
        .rsplit('-')
        .next()
        .and_then(|number| number.parse::<u64>().ok());
    number.map_or(0, |number| number.saturating_add(1))
}

/// A key's run with this number. Its goal is its tool's name.
pub(crate) fn new_run(scope: &str, tool: &str, key: &str, id: RunId) -> NewRun {
    let goal: String = tool.chars().take(MAX_GOAL_CHARS).collect();
    NewRun::new(goal)
        .id(id)
        .agent(agent())
        .scope(scope)
        .label(SCOPE_LABEL, scope)
        .label(KEY_LABEL, key)
}

pub(crate) fn run_id(key: &str, number: u64) -> Result<RunId, stepgate_core::InvalidInput> {
    RunId::new(format!("{key}-{number}"))
}

/// Anybody can give a run a label, so a run is a proxy's only if it also has the proxy's agent.
pub(crate) fn own_run(id: &RunId) -> Attach {
    Attach::to(id).agent(agent())
}

fn agent() -> AgentId {
    AgentId::new(AGENT, "1")
}

/// The driver of a call's run. A run that has no call yet is given `call`.
pub(crate) fn driver(gate: Gate, call: Option<Decision>) -> Driver {
    Driver::new(gate, Closer(call)).keeping_results_for(RESULT_PATIENCE)
}

/// Ends a run as its one call ended.
struct Closer(Option<Decision>);

#[async_trait]
impl Agent for Closer {
    fn id(&self) -> AgentId {
        agent()
    }

    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        Ok(match input.run().calls().next() {
            None => self.0.clone().ok_or(AgentError::Stopping)?,
            Some(call) if call.status() == CallStatus::Succeeded => Decision::complete(""),
            Some(call) => Decision::fail(format!("its call is {}", call.status())),
        })
    }
}
