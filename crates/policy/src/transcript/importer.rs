//! Storing a conversation as a run.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use serde_json::json;
use stepgate_core::{
    AgentId, Effect, Error, Imported, InvalidInput, Json, NewRun, Operator, Output, PastCall,
    ProposedCall, Timestamp, ToolSet, ToolSpec, Transcript,
};

use super::Conversation;
use super::conversation::{ToolCall, Turn};
use super::piece::{ToolResult, Written};

/// Puts the calls in a coding agent's session log into the terms that a policy has for them.
pub trait Translator: Debug + Send + Sync {
    /// The key of the label that gives the run its [host](Conversation::host).
    fn host_label(&self) -> &str;

    /// The tool as its caller would declare it for this call, and the call of that tool.
    fn translate(&self, call: &LoggedCall<'_>) -> Result<(ToolSpec, PastCall), InvalidInput>;
}

/// A call as a coding agent has logged it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LoggedCall<'a> {
    /// See [`Conversation::host`].
    pub host: &'a str,
    /// The folder that the session began in, if the log says.
    pub first_folder: Option<&'a str>,
    /// The folder that the agent was in, if the log says.
    pub folder: Option<&'a str>,
    /// The host's name for the tool. An MCP tool is `mcp__SERVER__TOOL`.
    pub tool: &'a str,
    /// The arguments.
    pub args: &'a Json,
    /// What it gave back, or the error, if the log has either.
    pub result: Option<Result<&'a str, &'a str>>,
}

/// Makes finished runs of conversations. The first message of the user is a run's goal.
#[derive(Clone, Debug)]
pub struct Importer {
    tools: ToolSet,
    at: Option<Timestamp>,
    labels: BTreeMap<String, String>,
    error_prefixes: Vec<String>,
    scope: Option<String>,
    context: Option<Json>,
    translator: Option<Arc<dyn Translator>>,
}

impl Importer {
    /// `tools` give the calls their effects and schemas. Any other tool that a conversation calls
    /// is recorded as destructive and untrusted.
    pub fn new(tools: ToolSet) -> Self {
        Self {
            tools,
            at: None,
            labels: BTreeMap::new(),
            error_prefixes: Vec::new(),
            scope: None,
            context: None,
            translator: None,
        }
    }

    /// Says when the conversations took place, which is a rule's `now`. This overrides a file's own times.
    #[must_use]
    pub fn at(mut self, at: Timestamp) -> Self {
        self.at = Some(at);
        self
    }

    /// Gives each run a label.
    #[must_use]
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Counts a call as failed if its result begins with `prefix`. OpenAI's form has no mark for it.
    #[must_use]
    pub fn error_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.error_prefixes.push(prefix.into());
        self
    }

    /// Puts the runs in a scope, so that each has the calls of those before it in its history.
    #[must_use]
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.scope = Some(scope.into());
        self
    }

    /// Gives each run a value, which is a rule's `run.context`.
    #[must_use]
    pub fn context(mut self, context: Json) -> Self {
        self.context = Some(context);
        self
    }

    /// Has the calls of session logs translated. Otherwise they keep the host's names and arguments.
    #[must_use]
    pub fn translator(mut self, translator: impl Translator + 'static) -> Self {
        self.translator = Some(Arc::new(translator));
        self
    }

    /// Stores one conversation, unless it is there already. See [`Operator::import`].
    pub async fn import(
        &self,
        operator: &Operator,
        conversation: Conversation,
    ) -> Result<Imported, Error> {
        let id = conversation.run_id()?;
        let mut source = vec![
            json!(conversation.digest()),
            json!(self.at),
            json!(self.error_prefixes),
        ];
        source.extend(conversation.task_tools.iter().map(|names| json!(names)));
        source.extend(self.scope.iter().map(|scope| json!({"scope": scope})));
        source.extend(self.context.iter().map(|it| json!({"context": it})));
        let source = Json::from(json!(source));
        let logged = self.translator.as_deref().zip(conversation.host);
        let tools = match logged {
            Some(_) => self.tools.clone(),
            None => self.tools_for(&conversation),
        };
        let start = self.at.or(conversation.times().map(|(first, _)| first));
        let mut turns = conversation.turns.into_iter().peekable();
        let goal = match turns.next_if(|first| matches!(first, Turn::User(_))) {
            Some(Turn::User(goal)) => goal,
            _ => String::new(),
        };
        let agent = AgentId::new("imported", AgentId::default().version);
        let mut run = NewRun::new(goal)
            .id(id)
            .agent(agent)
            .instructions(conversation.instructions.trim());
        if let Some(names) = conversation.task_tools {
            run = run.task_tools(names);
        }
        for (key, value) in &self.labels {
            run = run.label(key, value);
        }
        if let Some((translator, host)) = logged {
            run = run.label(translator.host_label(), host);
        }
        if let Some(scope) = &self.scope {
            run = run.scope(scope);
        }
        run = run.context(self.context.clone().unwrap_or_default());
        let mut transcript = Transcript::new(run, source.digest());
        if let Some(at) = start {
            transcript.happened_at(at);
        }
        for turn in turns {
            match turn {
                Turn::User(text) => transcript.user_said(text),
                Turn::Agent(text) => transcript.agent_said(text),
                Turn::Calls(calls) if let Some((translator, host)) = logged => {
                    let session = (translator, host, conversation.folder.as_deref());
                    for made in calls {
                        self.keep_time(&mut transcript, Some(&made));
                        self.add_logged(&mut transcript, session, made)?;
                    }
                }
                Turn::Calls(calls) => {
                    self.keep_time(&mut transcript, calls.first());
                    transcript.agent_called(calls.into_iter().map(|made| self.past(made)).collect())
                }
            }
        }
        operator.import(transcript, &tools).await
    }

    fn keep_time(&self, transcript: &mut Transcript, call: Option<&ToolCall>) {
        if let Some(at) = call.and_then(|call| call.at).filter(|_| self.at.is_none()) {
            transcript.went_on_at(at);
        }
    }

    fn tools_for(&self, conversation: &Conversation) -> ToolSet {
        let mut unknown = conversation.tools();
        unknown.retain(|name| self.tools.get(name).is_none());
        if unknown.is_empty() {
            return self.tools.clone();
        }
        let about = "A tool that only a transcript names.";
        let stand_in = |name| {
            ToolSpec::new(name, about, Effect::Destructive, json!({"type": "object"})).untrusted()
        };
        let known = self.tools.specs().iter().cloned();
        known.chain(unknown.into_iter().map(stand_in)).collect()
    }

    fn past(&self, made: ToolCall) -> PastCall {
        let mut call = PastCall::new(ProposedCall::raw(made.tool, made.args.into_text()));
        let output = |text: String| Output::from_bytes(text.into_bytes());
        match made.result.map(|result| self.outcome(result)) {
            Some(Ok(text)) => call.succeeded(output(text)),
            Some(Err(text)) if may_have_run(&text) => call.succeeded(output(text)),
            Some(Err(text)) => call.failed(output(text)),
            None => {}
        }
        call
    }

    fn outcome(&self, result: ToolResult) -> Result<String, String> {
        let text = result.text.into_text();
        let mut prefixes = self.error_prefixes.iter();
        if result.is_error || prefixes.any(|prefix| text.starts_with(prefix)) {
            Err(text)
        } else {
            Ok(text)
        }
    }

    /// Adds a coding agent's call as a step of its own, since a tool's spec depends on the call: a shell
    /// command may only read, or not.
    fn add_logged(
        &self,
        transcript: &mut Transcript,
        (translator, host, first_folder): (&dyn Translator, &str, Option<&str>),
        made: ToolCall,
    ) -> Result<(), InvalidInput> {
        let Written::Json(args) = &made.args else {
            transcript.agent_called(vec![self.past(made)]);
            return Ok(());
        };
        let result = made.result.map(|result| self.outcome(result));
        let (declared, call) = translator.translate(&LoggedCall {
            host,
            first_folder,
            folder: made.folder.as_deref(),
            tool: &made.name,
            args,
            result: result
                .as_ref()
                .map(|it| it.as_deref().map_err(String::as_str)),
        })?;
        let entry = self.tools.get(declared.name()).unwrap_or(&declared);
        let others = self
            .tools
            .specs()
            .iter()
            .filter(|it| it.name() != declared.name());
        transcript.went_on_with(
            others
                .cloned()
                .chain([entry.completed_by(&declared)])
                .collect(),
        );
        transcript.agent_called(vec![call]);
        Ok(())
    }
}

/// Whether an `error` says only that no answer came, which does not show that the tool did nothing.
fn may_have_run(error: &str) -> bool {
    const SIGNS: [&str; 9] = [
        "timeout",
        "timed out",
        "etimedout",
        "deadline exceeded",
        "interrupted",
        "connection reset",
        "connection closed",
        "econnreset",
        "socket hang up",
    ];
    let error = error.to_ascii_lowercase();
    SIGNS.iter().any(|sign| error.contains(sign))
}
