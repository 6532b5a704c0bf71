//! Storing a conversation as a run.

use std::collections::BTreeMap;

use serde_json::json;
use stepgate_core::{
    AgentId, Effect, Error, Imported, Json, NewRun, Operator, Output, PastCall, ProposedCall,
    Timestamp, ToolSet, ToolSpec, Transcript,
};

use super::Conversation;
use super::conversation::{ToolCall, Turn};

/// Makes finished runs of conversations. The first message of the user is a run's goal.
#[derive(Clone, Debug)]
pub struct Importer {
    tools: ToolSet,
    at: Option<Timestamp>,
    labels: BTreeMap<String, String>,
    error_prefixes: Vec<String>,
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
        }
    }

    /// Says when the conversations took place, which is a rule's `now`.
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
        let source = Json::from(json!(source));
        let tools = self.tools_for(&conversation);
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
        let mut transcript = Transcript::new(run, source.digest());
        if let Some(at) = self.at {
            transcript.happened_at(at);
        }
        for turn in turns {
            match turn {
                Turn::User(text) => transcript.user_said(text),
                Turn::Agent(text) => transcript.agent_said(text),
                Turn::Calls(calls) => {
                    transcript.agent_called(calls.into_iter().map(|made| self.past(made)).collect())
                }
            }
        }
        operator.import(transcript, &tools).await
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
        if let Some(result) = made.result {
            let text = result.text.into_text();
            let mut prefixes = self.error_prefixes.iter();
            let has_failed = result.is_error || prefixes.any(|prefix| text.starts_with(prefix));
            let output = Output::from_bytes(text.into_bytes());
            if has_failed {
                call.failed(output)
            } else {
                call.succeeded(output)
            }
        }
        call
    }
}
