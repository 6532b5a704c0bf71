//! Who makes a call, and which conversation it belongs to.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use stepgate_core::store::RunQuery;
use stepgate_core::{Glob, InvalidInput, Json, NewRun, Run};

/// The label that names the caller of a call's run.
pub const CALLER_LABEL: &str = "stepgate.caller";
/// The label that names the conversation of a call's run, if its caller named one.
pub const CONVERSATION_LABEL: &str = "stepgate.conversation";
/// `stepgate-otel` puts a run's spans in the trace that this label names.
const TRACEPARENT_LABEL: &str = "stepgate.traceparent";
const RESERVED: &str = "stepgate.";
const MAX_NAME_BYTES: usize = 1024;

/// A program that asks about calls. Each has call keys and conversations of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallerId {
    name: String,
    labels: BTreeMap<String, String>,
}

impl CallerId {
    /// The caller of this name, all of whose calls get `labels`.
    pub fn new(name: impl Into<String>, labels: BTreeMap<String, String>) -> Self {
        let name = name.into();
        Self { name, labels }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether a run with these labels is one of its calls.
    pub(crate) fn owns(&self, labels: &BTreeMap<String, String>) -> bool {
        labels.get(CALLER_LABEL) == Some(&self.name)
            && (self.labels.iter()).all(|(key, value)| labels.get(key) == Some(value))
    }

    /// A hash of `parts` that no other caller's equals.
    pub(crate) fn hash(&self, parts: [Option<&str>; 3]) -> String {
        let whole = Json::from(json!([self.name, self.labels, parts]));
        format!("{:.32}", whole.digest())
    }
}

/// The caller `local`, which is a program that has the gate to itself.
impl Default for CallerId {
    fn default() -> Self {
        Self::new("local", BTreeMap::new())
    }
}

/// The calls of one chat, thread or session. A rule's `history`, duplicates, the limit on pending
/// calls and holding back after an unknown outcome all stay within one conversation.
///
/// Calls that name none share one conversation for each caller and user.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Conversation {
    pub(crate) caller: CallerId,
    pub(crate) name: Option<String>,
    user: Option<String>,
    labels: BTreeMap<String, String>,
    context: Json,
    task_tools: Option<BTreeSet<String>>,
    traceparent: Option<String>,
}

impl Conversation {
    /// The conversation of `caller` that has this name.
    pub fn new(caller: CallerId, name: Option<String>) -> Self {
        Self {
            caller,
            name,
            ..Self::default()
        }
    }

    /// Names the person whom the agent acts for. See [`NewRun::requester`].
    pub fn user(self, user: Option<String>) -> Self {
        Self { user, ..self }
    }

    /// Gives its calls these labels, beside the caller's own. No key may begin with `stepgate.`.
    pub fn labels(self, labels: BTreeMap<String, String>) -> Self {
        Self { labels, ..self }
    }

    /// Gives its calls a value for the policy. See [`NewRun::context`].
    pub fn context(self, context: Json) -> Self {
        Self { context, ..self }
    }

    /// Names the tools that its task needs. See [`NewRun::task_tools`].
    pub fn task_tools(self, task_tools: Option<BTreeSet<String>>) -> Self {
        Self { task_tools, ..self }
    }

    /// Gives the W3C `traceparent` of the span that makes the call. One that cannot be valid is left out,
    /// as that standard asks.
    pub fn traceparent(self, traceparent: Option<String>) -> Self {
        let may_be_valid = |text: &String| text.len() <= 128 && !text.contains(char::is_control);
        Self {
            traceparent: traceparent.filter(may_be_valid),
            ..self
        }
    }

    /// Its caller.
    pub fn caller(&self) -> &CallerId {
        &self.caller
    }

    /// The scope that holds its history.
    pub(crate) fn scope(&self) -> String {
        let user = self.user.as_deref().filter(|_| self.name.is_none());
        let hash = (self.caller).hash([Some("conversation"), self.name.as_deref(), user]);
        format!("conversation:{hash}")
    }

    /// `query`, for no more runs than it takes to find this conversation's.
    pub(crate) fn narrow(&self, query: RunQuery) -> RunQuery {
        match &self.name {
            Some(name) => query.label(CONVERSATION_LABEL, name),
            None => query.label(CALLER_LABEL, &self.caller.name),
        }
    }

    /// Whether `run` is one of this conversation's, for the same user.
    pub(crate) fn has(&self, run: &Run, default_user: Option<&str>) -> bool {
        run.scope() == Some(&self.scope())
            && run.requester() == self.user.as_deref().or(default_user)
    }

    /// Whether the policy saw in `run` the history, user, labels, context and task that it would see in a new one.
    pub(crate) fn is_as_in(&self, run: &Run, default_user: Option<&str>) -> bool {
        let recorded = (run.labels().iter()).filter(|(key, _)| !key.starts_with(RESERVED));
        let own = BTreeMap::from_iter(self.labels.iter().chain(&self.caller.labels));
        let task_tools = run
            .task_tools()
            .map(|globs| globs.iter().map(Glob::to_string).collect());
        self.has(run, default_user)
            && task_tools == self.task_tools
            && *run.context() == self.context
            && own == recorded.collect()
    }

    /// `run` as one of this conversation's.
    pub(crate) fn adopt(&self, mut run: NewRun) -> Result<NewRun, InvalidInput> {
        if let Some(name) = &self.name {
            check_name("a conversation's name", name)?;
            run = run.label(CONVERSATION_LABEL, name);
        }
        for (key, value) in &self.labels {
            if key.starts_with(RESERVED) {
                let problem = format!("labels that begin with `{RESERVED}` are Stepgate's own");
                return Err(InvalidInput::new(problem));
            }
            if self.caller.labels.get(key).is_some_and(|own| own != value) {
                let problem = format!("the label `{key}` is fixed by this caller's credential");
                return Err(InvalidInput::new(problem));
            }
        }
        for (key, value) in self.labels.iter().chain(&self.caller.labels) {
            run = run.label(key, value);
        }
        if let Some(traceparent) = &self.traceparent {
            run = run.label(TRACEPARENT_LABEL, traceparent);
        }
        if let Some(names) = &self.task_tools {
            run = run.task_tools(names);
        }
        if let Some(user) = &self.user {
            run = run.requester(user);
        }
        let run = run.label(CALLER_LABEL, &self.caller.name);
        Ok(run.context(self.context.clone()))
    }
}

pub(crate) fn check_name(what: &str, name: &str) -> Result<(), InvalidInput> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        let problem = format!("{what} is 1 to {MAX_NAME_BYTES} bytes long");
        return Err(InvalidInput::new(problem));
    }
    Ok(())
}
