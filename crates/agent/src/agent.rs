//! From a run to a request, and from a reply to a decision.

use std::sync::Arc;

use stepgate_core::model::{Model, ModelReply, ModelRequest};
use stepgate_core::{Agent, AgentError, AgentId, AgentInput, Decision, FnTool, Run, async_trait};

use crate::call_in_text::is_call;
use crate::context::{self, ContextView};
use crate::{ContextBudget, prompts, render};

/// The cap on a reply when the run's limits need one and none was set.
const DEFAULT_OUTPUT_TOKENS: u64 = 4096;

/// What a reply with no call means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnText {
    /// The run is done, and the text is its result.
    #[default]
    Complete,
    /// The text is for the user, and the run waits for their reply.
    Ask,
}

/// An [`Agent`] that makes one request to a model for each step.
#[derive(derive_more::Debug)]
#[debug("ModelAgent {{ id: {id:?}, model: {:?}, .. }}", model.info())]
pub struct ModelAgent {
    model: Box<dyn Model>,
    id: AgentId,
    instructions: String,
    on_text: OnText,
    max_output_tokens: Option<u64>,
    temperature: Option<f64>,
    pub(crate) view: Option<Arc<ContextView>>,
}

impl ModelAgent {
    /// An agent with no instructions.
    pub fn new(model: impl Model) -> Self {
        Self {
            model: Box::new(model),
            id: AgentId::default(),
            instructions: String::new(),
            on_text: OnText::default(),
            max_output_tokens: None,
            temperature: None,
            view: None,
        }
    }

    /// Gives it the name and version that its runs record.
    #[must_use]
    pub fn with_id(mut self, id: AgentId) -> Self {
        self.id = id;
        self
    }

    /// Sets the system prompt.
    #[must_use]
    pub fn with_instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = instructions.into();
        let budget = self.context_budget();
        self.with_context_budget(budget)
    }

    /// Adds a paragraph to the system prompt, unless it is empty.
    #[must_use]
    pub fn with_more_instructions(self, more: &str) -> Self {
        let paragraphs = [self.instructions.as_str(), more].into_iter();
        let all = Vec::from_iter(paragraphs.filter(|text| !text.is_empty())).join("\n\n");
        self.with_instructions(all)
    }

    /// Keeps its requests within `budget`. Its gate then needs its [`tools`](Self::tools).
    #[must_use]
    pub fn with_context_budget(mut self, budget: impl Into<Option<ContextBudget>>) -> Self {
        let view = |budget| Arc::new(ContextView::new(budget, &self.instructions));
        self.view = budget.into().map(view);
        self
    }

    /// Its context budget.
    pub fn context_budget(&self) -> Option<ContextBudget> {
        self.view.as_ref().map(|view| view.budget)
    }

    /// The tools with which it reads and pins what its context budget leaves out. There are none
    /// without a budget.
    pub fn tools(&self) -> Vec<FnTool> {
        let tools = |view: Arc<ContextView>| context::tools(move |_| Some(view.clone()));
        self.view.clone().map(tools).unwrap_or_default()
    }

    /// Says what a reply with no call means.
    #[must_use]
    pub fn with_on_text(mut self, on_text: OnText) -> Self {
        self.on_text = on_text;
        self
    }

    /// Caps each reply. Without this the cap is 4,096 tokens under a token or cost limit, and
    /// otherwise left to the provider.
    #[must_use]
    pub fn with_max_output_tokens(mut self, tokens: impl Into<Option<u64>>) -> Self {
        self.max_output_tokens = tokens.into();
        self
    }

    /// Sets the sampling temperature, which is otherwise not sent.
    #[must_use]
    pub fn with_temperature(mut self, temperature: impl Into<Option<f64>>) -> Self {
        self.temperature = temperature.into();
        self
    }

    /// The request that it makes for `run`. It depends on nothing but the journal.
    pub fn request(&self, run: &Run) -> ModelRequest {
        let needs_cap = run.limits().needs_output_cap();
        let cap = self
            .max_output_tokens
            .or(needs_cap.then_some(DEFAULT_OUTPUT_TOKENS));
        let messages = match &self.view {
            Some(view) => view.render(run),
            None => render(run),
        };
        ModelRequest::new(messages)
            .with_instructions(&self.instructions)
            .with_tools(run.tools())
            .with_max_output_tokens(cap)
            .with_temperature(self.temperature)
    }

    /// As [`Agent::decide`]. A reply that `is_data` is an answer, however much it looks like a call.
    pub(crate) async fn decide_expecting(
        &self,
        input: &AgentInput<'_>,
        is_data: impl FnOnce(&str) -> bool,
    ) -> Result<Decision, AgentError> {
        if let Some(view) = self.view.as_ref().filter(|_| input.step() == 0) {
            view.check_room(input.run()).map_err(AgentError::Other)?;
        }
        let request = self.request(input.run());
        let reply = input.generate(&*self.model, request).await?;

        let flaw = if !reply.calls.is_empty() {
            None
        } else if reply.text.trim().is_empty() {
            Some(prompts::EMPTY)
        } else {
            let tools = Vec::from_iter(input.run().tools().iter().map(|spec| spec.name()));
            (is_call(&reply.text, &tools) && !is_data(&reply.text)).then_some(prompts::CALL_IN_TEXT)
        };
        Ok(self.decision(reply, flaw))
    }

    fn decision(&self, reply: ModelReply, flaw: Option<&str>) -> Decision {
        let decision = match self.on_text {
            _ if !reply.calls.is_empty() || reply.truncated || flaw.is_some() => {
                Decision::calls(reply.calls).with_text(reply.text)
            }
            OnText::Complete => Decision::complete(reply.text),
            OnText::Ask => Decision::ask(reply.text),
        };
        let decision = decision.with_opaque(reply.opaque);
        match flaw {
            _ if reply.truncated => decision.with_truncation(prompts::TRUNCATED),
            Some(flaw) => decision.with_flaw(flaw),
            None => decision,
        }
    }
}

#[async_trait]
impl Agent for ModelAgent {
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        self.decide_expecting(input, |_| false).await
    }

    fn id(&self) -> AgentId {
        self.id.clone()
    }

    fn instructions(&self) -> &str {
        &self.instructions
    }
}
