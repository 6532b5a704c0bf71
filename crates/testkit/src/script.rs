//! An agent whose decisions were written beforehand.

use stepgate_core::{Agent, AgentError, AgentId, AgentInput, Decision, async_trait};

/// An [`Agent`] whose n-th decision is for a run's n-th step. It keeps no state, so one script
/// serves many runs and carries on rightly after a crash. A run that outlasts the script fails.
#[derive(Clone, Debug)]
pub struct ScriptedAgent {
    id: AgentId,
    decisions: Vec<Decision>,
}

impl ScriptedAgent {
    /// An agent that makes these decisions, in order.
    pub fn new(decisions: impl IntoIterator<Item = Decision>) -> Self {
        Self {
            id: AgentId::default(),
            decisions: decisions.into_iter().collect(),
        }
    }

    /// Gives it the name and version that its runs record.
    #[must_use]
    pub fn with_id(mut self, id: AgentId) -> Self {
        self.id = id;
        self
    }
}

#[async_trait]
impl Agent for ScriptedAgent {
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        self.decisions.get(input.step()).cloned().ok_or_else(|| {
            let count = self.decisions.len();
            AgentError::other(format!(
                "the script has {count} decisions, and the run needs another"
            ))
        })
    }

    fn id(&self) -> AgentId {
        self.id.clone()
    }
}
