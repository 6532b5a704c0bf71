//! Requests to start a new run or to continue a stored one.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use stepgate_text::check_name;

use crate::machine::journal::RunStarted;
use crate::machine::value::{check_identity, check_text};
use crate::store::RowWrite;
use crate::{AgentId, Error, Glob, InvalidInput, Json, Limits, Run, RunId, ToolSet};

const MAX_LABELS: usize = 64;
const MAX_TASK_TOOLS: usize = 256;
const MAX_KEY_BYTES: usize = 1024;

/// A run to be created. A plain string converts into one with that goal.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewRun {
    goal: String,
    id: Option<RunId>,
    agent: AgentId,
    limits: Option<Limits>,
    labels: BTreeMap<String, String>,
    context: Json,
    scope: Option<String>,
    unique_keys: BTreeSet<String>,
    requester: Option<String>,
    instructions: Option<Arc<str>>,
    task_tools: Option<BTreeSet<String>>,
    pub(super) row: OwnRow,
}

type MakeRow = dyn Fn(&Run) -> RowWrite + Send + Sync;

/// The row that is written as a run is created, if there is one.
#[derive(Clone, Default)]
pub(super) struct OwnRow(Option<Arc<MakeRow>>);

impl OwnRow {
    pub(super) fn of(&self, run: &Run) -> Vec<RowWrite> {
        self.0.iter().map(|make| make(run)).collect()
    }
}

impl fmt::Debug for OwnRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OwnRow").field(&self.0.is_some()).finish()
    }
}

impl NewRun {
    pub(super) fn has_id(&self) -> bool {
        self.id.is_some()
    }

    /// A run with a random id and the gate's limits.
    pub fn new(goal: impl Into<String>) -> Self {
        Self {
            goal: goal.into(),
            id: None,
            agent: AgentId::default(),
            limits: None,
            labels: BTreeMap::new(),
            context: Json::null(),
            scope: None,
            unique_keys: BTreeSet::new(),
            requester: None,
            instructions: None,
            task_tools: None,
            row: OwnRow::default(),
        }
    }

    /// Chooses its id. Creating the same id twice makes one run and an error.
    pub fn id(mut self, id: RunId) -> Self {
        self.id = Some(id);
        self
    }

    /// Names its agent. A [`Driver`](crate::Driver) does this itself.
    pub fn agent(mut self, agent: AgentId) -> Self {
        self.agent = agent;
        self
    }

    /// Gives it limits of its own.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = Some(limits);
        self
    }

    /// Adds one of at most 64 labels, whose value is at most 1 KiB. Keys that begin with `stepgate.`
    /// are Stepgate's.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Gives tools and the policy a value, such as the tenant and the user.
    pub fn context(mut self, context: impl Into<Json>) -> Self {
        self.context = context.into();
        self
    }

    /// Puts it in a scope, whose history, keys and budget it shares with other runs.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.scope = Some(scope.into());
        self
    }

    /// Gives the run a key, such as an order number, that is unique in its scope. If another run
    /// already has the key, this run is not created.
    pub fn unique_key(mut self, key: impl Into<String>) -> Self {
        self.unique_keys.insert(key.into());
        self
    }

    /// Names the person who asked for it, so that a policy can keep them from approving its calls.
    pub fn requester(mut self, name: impl Into<String>) -> Self {
        self.requester = Some(name.into());
        self
    }

    /// Records its agent's system prompt, so that a policy knows the values in it. A
    /// [`Driver`](crate::Driver) does this itself.
    pub fn instructions(mut self, text: &str) -> Self {
        self.instructions = (!text.trim().is_empty()).then(|| text.into());
        self
    }

    /// Names the tools that its task needs, by at most 256 names or globs. A mutation by any other tool then
    /// needs a person, also in its children. This allows nothing that the policy does not.
    pub fn task_tools(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.task_tools = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Writes a keyed row in the commit that creates the run. If the row's condition fails, no run is
    /// created, and the error is [`Error::AlreadyExists`].
    pub fn with_row(mut self, row: impl Fn(&Run) -> RowWrite + Send + Sync + 'static) -> Self {
        self.row = OwnRow(Some(Arc::new(row)));
        self
    }

    pub(crate) fn into_event(
        self,
        limits: &Limits,
        tools: &ToolSet,
    ) -> Result<(RunId, RunStarted), Error> {
        let limits = self.limits.as_ref().unwrap_or(limits).clone();
        self.check()?;
        limits.check_scope(self.scope.as_deref())?;
        let started = RunStarted {
            goal: self.goal.into(),
            agent: self.agent,
            limits: Arc::new(limits),
            tools: tools.clone(),
            labels: Arc::new(self.labels),
            context: self.context,
            scope: self.scope,
            unique_keys: self.unique_keys,
            parent: None,
            requester: self.requester,
            imported: None,
            instructions: self.instructions,
            task_tools: (self.task_tools)
                .map(|names| names.into_iter().map(Glob::lenient).collect()),
        };
        Ok((self.id.map_or_else(RunId::random, Ok)?, started))
    }

    /// Says what the gate would refuse in the goal, requester, context, labels, scope or keys.
    pub fn check(&self) -> Result<(), InvalidInput> {
        check_text("goal", &self.goal)?;
        self.requester.as_deref().map_or(Ok(()), check_identity)?;
        check_text("context", self.context.as_str())?;
        check_text(
            "system prompt",
            self.instructions.as_deref().unwrap_or_default(),
        )?;
        for (count, name) in self.task_tools.iter().flatten().enumerate() {
            check_name("task's tool", name, "_-*?", 64)?;
            if count == MAX_TASK_TOOLS {
                let problem = format!("a task may name {MAX_TASK_TOOLS} tools");
                return Err(InvalidInput::new(problem));
            }
        }
        if self.labels.len() > MAX_LABELS || self.unique_keys.len() > MAX_LABELS {
            return Err(InvalidInput::new(format!(
                "a run has at most {MAX_LABELS} labels, and as many unique keys"
            )));
        }
        for key in self.labels.keys() {
            check_name("label", key, "-_.:/", 128)?;
        }
        let mut indexed = self
            .labels
            .values()
            .chain(&self.unique_keys)
            .chain([&self.agent.name]);
        if indexed.any(|text| text.len() > MAX_KEY_BYTES || text.contains('\0')) {
            return Err(InvalidInput::new(format!(
                "a label's value, a unique key or an agent's name is at most {MAX_KEY_BYTES} bytes, with no NUL"
            )));
        }
        match &self.scope {
            Some(scope) => check_name("scope", scope, "-_.:", 128),
            None if self.unique_keys.is_empty() => Ok(()),
            None => Err(InvalidInput::new("a unique key needs a scope")),
        }
    }
}

impl From<&str> for NewRun {
    fn from(goal: &str) -> Self {
        Self::new(goal)
    }
}

impl From<String> for NewRun {
    fn from(goal: String) -> Self {
        Self::new(goal)
    }
}

/// A stored run to go on with. A `&RunId` converts into one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Attach {
    pub(super) run: RunId,
    pub(super) unpause: bool,
    pub(super) keeps_tools: bool,
    pub(super) agent: Option<AgentId>,
    /// How many takeovers in a row pause the run.
    pub(crate) park_after: Option<u64>,
}

impl Attach {
    /// Goes on with `run`, and leaves it paused if it is.
    pub fn to(run: &RunId) -> Self {
        Self {
            run: run.clone(),
            unpause: false,
            keeps_tools: false,
            agent: None,
            park_after: None,
        }
    }

    /// Lifts a pause first.
    pub fn unpause(mut self) -> Self {
        self.unpause = true;
        self
    }

    /// Leaves the run with the tools that it has on record, for a session that will start nothing.
    pub fn keeping_tools(mut self) -> Self {
        self.keeps_tools = true;
        self
    }

    /// Refuses a run that belongs to another agent, and records a change of version.
    pub fn agent(mut self, agent: AgentId) -> Self {
        self.agent = Some(agent);
        self
    }

    pub(super) fn check_agent(&self, run: &Run) -> Result<(), Error> {
        match &self.agent {
            Some(agent) if agent.name != run.agent().name => Err(Error::WrongAgent {
                run: run.id().clone(),
                recorded: run.agent().name.clone(),
                offered: agent.name.clone(),
            }),
            _ => Ok(()),
        }
    }
}

impl From<&RunId> for Attach {
    fn from(run: &RunId) -> Self {
        Self::to(run)
    }
}
