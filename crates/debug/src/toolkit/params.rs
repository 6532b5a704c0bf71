//! What each tool takes. The schemas are made from these types, and their words are read by a model.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use stepgate_core::RunId;

use crate::action::WrittenReply;
use crate::{Action, Breakpoint};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Start {
    /// Start a new run with this goal, in a scratch store. Give this, `fork` or `attach`.
    pub(super) goal: Option<String>,
    /// The new run's context.
    pub(super) context: Option<Value>,
    /// The new run's labels.
    pub(super) labels: BTreeMap<String, String>,
    /// Copy a run up to a step into a scratch store, and go on from there. Calls that no mock answers get
    /// the recorded results. Without `model` or `replies`, the recorded decisions are made again.
    pub(super) fork: Option<ForkFrom>,
    /// Go on with this stored run itself, with its real tools. Only in a live toolkit.
    pub(super) attach: Option<RunId>,
    /// What tools answer. The first that matches is used. In a new run, a call with none aborts it.
    pub(super) mocks: Vec<Mock>,
    /// The model's replies, in order, in place of asking it.
    pub(super) replies: Vec<WrittenReply>,
    /// Ask this model: `default` for the agent's own, which a new run uses anyway, or a profile's name.
    pub(super) model: Option<String>,
    /// Other instructions for the agent.
    pub(super) instructions: Option<String>,
    /// Another policy: TOML text with a `[policy]` table.
    pub(super) policy: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ForkFrom {
    /// A stored run. Give this or `session`.
    pub(super) run: Option<RunId>,
    /// A session, whose run is meant.
    pub(super) session: Option<String>,
    /// The first step to decide anew, from 0.
    pub(super) step: usize,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Mock {
    /// A tool's name, or a glob.
    pub(super) tool: String,
    /// Only in this step.
    pub(super) step: Option<usize>,
    pub(super) answer: MockAnswer,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum MockAnswer {
    /// Succeed with this.
    Result(Value),
    /// Fail, having done nothing.
    Failed(String),
    /// Leave open whether it happened.
    Unknown(String),
    /// Succeed with the call's arguments.
    Echo,
    /// Run the real tool. Only in a live toolkit.
    Real,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TestRun {
    #[serde(flatten)]
    pub(super) start: Start,
    /// What a person does each time that the run waits, in order. One that is refused ends them, and is
    /// reported as `refused`.
    pub(super) actions: Vec<Action>,
    /// How long to wait for it: 60 by default.
    #[schemars(range(max = 300))]
    pub(super) timeout_seconds: Option<u32>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct DebugStart {
    #[serde(flatten)]
    pub(super) start: Start,
    /// These are set before the run moves, so none is missed.
    pub(super) breakpoints: Vec<Breakpoint>,
    /// Stop at the first point.
    pub(super) stepping: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TestTrace {
    /// A session. Give this or `run`.
    pub(super) session: Option<String>,
    /// A stored run.
    pub(super) run: Option<RunId>,
    #[serde(flatten)]
    pub(super) steps: Steps,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DebugTrace {
    pub(super) session: String,
    #[serde(flatten)]
    pub(super) steps: Steps,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct Steps {
    /// The first step to give.
    #[serde(default)]
    pub(super) offset: usize,
    /// How many: 50 by default.
    #[schemars(range(min = 1, max = 500))]
    pub(super) limit: Option<usize>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TestStep {
    /// A session. Give this or `run`.
    pub(super) session: Option<String>,
    /// A stored run.
    pub(super) run: Option<RunId>,
    /// Its index, from 0.
    pub(super) step: usize,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SetBreakpoints {
    pub(super) session: String,
    #[serde(default)]
    pub(super) add: Vec<Breakpoint>,
    /// Their ids.
    #[serde(default)]
    pub(super) remove: Vec<u64>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Wait {
    pub(super) session: String,
    /// How long at most: 60 by default.
    #[schemars(range(max = 300))]
    pub(super) timeout_seconds: Option<u32>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Look {
    pub(super) session: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Release {
    pub(super) session: String,
    /// The id of the pause that is meant. Leave it out if the run waits for a person.
    pub(super) pause: Option<u64>,
    pub(super) action: Action,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Stop {
    pub(super) session: String,
    /// Cancel a stored run too, which is otherwise left to be resumed.
    #[serde(default)]
    pub(super) cancel: bool,
}
