//! Sub-agents. Each runs as a child run, so the gate holds it to its tools and its share of the limits,
//! lists its approvals with all others, and cancels it with its parent.

mod profile;
mod roster;

use std::collections::BTreeMap;
use std::sync::Arc;

use stepgate_core::{
    Action, Agent, AgentError, AgentId, AgentInput, Decision, FnTool, GateBuilder, Json, Run,
    async_trait,
};

use crate::{ModelAgent, OnText, context, prompts};

pub use profile::{Profile, ProfileError};
pub use roster::Roster;

/// A lead and its sub-agents as one [`Agent`], which plays the part that each run was started for.
///
/// A lead that has spawned waits and holds nothing. A [`Worker`](stepgate_core::Worker) drives the
/// children side by side, and then the lead again:
///
/// ```
/// use serde_json::json;
/// use stepgate_agent::{ModelAgent, Profile, Roster, ScriptedModel, Team};
/// use stepgate_core::model::ModelReply;
/// use stepgate_core::{Driver, Gate, ProposedCall, RunStatus, SqliteStore, Worker};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), stepgate_core::BoxError> {
/// let spawn = ProposedCall::new("spawn_agent", json!({"agent": "poet", "task": "Rhyme gate."}));
/// let lead = ScriptedModel::new([ModelReply::new("", [spawn]), ModelReply::new("Done.", [])]);
/// let roster = Roster::new([Profile::parse("---\nname: poet\n---\nYou rhyme.")?], &[])?;
/// let team = Team::new(ModelAgent::new(lead), roster, |_| {
///     let model = ScriptedModel::new([ModelReply::new("Late.", [])]);
///     Ok::<_, stepgate_core::BoxError>(ModelAgent::new(model))
/// })?;
///
/// let gate = team.install(Gate::builder(SqliteStore::in_memory().await?)).build()?;
/// let driver = Driver::new(gate.clone(), team);
/// let run = driver.enqueue("Write a poem").await?;
/// Worker::builder(driver).build()?.run_until_idle().await?;
/// assert_eq!(gate.reader().summary(run.id()).await?.status, RunStatus::Completed);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Team {
    lead: ModelAgent,
    members: BTreeMap<String, ModelAgent>,
    roster: Roster,
}

impl Team {
    /// `agent_for` gives each profile its model, in the roster's order. The team adds the profile's
    /// instructions, and the lead's context budget if the agent has none.
    pub fn new<E>(
        lead: ModelAgent,
        roster: Roster,
        mut agent_for: impl FnMut(&Profile) -> Result<ModelAgent, E>,
    ) -> Result<Self, E> {
        let member = |profile: &Profile| {
            let agent = agent_for(profile)?;
            let budget = agent.context_budget().or(lead.context_budget());
            let spawned = profile
                .spawns()
                .iter()
                .filter_map(|name| roster.profile(name));
            let schema = (profile.output.iter())
                .map(|(schema, _)| format!("{} {schema}", prompts::ANSWER_IN_JSON));
            let agent = agent
                .with_on_text(OnText::Complete)
                .with_context_budget(budget)
                .with_more_instructions(&profile.instructions)
                .with_more_instructions(&introduce(spawned))
                .with_more_instructions(&String::from_iter(schema));
            Ok((profile.name().to_owned(), agent))
        };
        Ok(Self {
            members: roster.profiles().map(member).collect::<Result<_, E>>()?,
            lead: lead.with_more_instructions(&introduce(roster.profiles())),
            roster,
        })
    }

    /// Gives `gate` its [`tools`](Self::tools), and its roster as a completion check.
    pub fn install(&self, gate: GateBuilder) -> GateBuilder {
        let mut gate = gate.tools(self.tools());
        if !self.members.is_empty() {
            gate = gate.scope_each_run(true);
        }
        gate.completion_check(self.roster.clone())
    }

    /// The tool that spawns, and those of a context budget, if the team needs them.
    pub fn tools(&self) -> Vec<FnTool> {
        let members = (self.members.iter()).map(|(name, agent)| (Some(name.clone()), agent));
        let views: BTreeMap<_, _> = (members.chain([(None, &self.lead)]))
            .filter_map(|(role, agent)| Some((role, agent.view.clone()?)))
            .collect();
        let mut tools = Vec::from_iter(self.roster.spawn_tool());
        if !views.is_empty() {
            let views = Arc::new(views);
            let view_of = move |run: &Run| views.get(&run.role().map(str::to_owned)).cloned();
            tools.extend(context::tools(view_of));
        }
        tools
    }
}

#[async_trait]
impl Agent for Team {
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        let Some(role) = input.run().role() else {
            return self.lead.decide(input).await;
        };
        let gone = || AgentError::Other(format!("there is no profile named {role} any more"));
        let (member, run) = (self.members.get(role).ok_or_else(gone)?, input.run());
        let Some(profile) = self.roster.with_a_schema(run) else {
            return member.decide(input).await;
        };
        let fits = |text: &str| {
            json_in(text).is_some_and(|data| profile.check_result(&data, run.limits()).is_ok())
        };
        Ok(as_data(member.decide_expecting(input, fits).await?))
    }

    fn id(&self) -> AgentId {
        self.lead.id()
    }

    fn instructions(&self) -> &str {
        self.lead.instructions()
    }
}

fn introduce<'a>(profiles: impl Iterator<Item = &'a Profile>) -> String {
    let lines = String::from_iter(profiles.map(|profile| match profile.description() {
        "" => format!("\n- {}", profile.name()),
        description => format!("\n- {}: {description}", profile.name()),
    }));
    if lines.is_empty() {
        return lines;
    }
    format!("{}{lines}", prompts::MAY_SPAWN)
}

/// A final answer that is JSON, as that value. Any other answer stays text, and the roster then
/// refuses it.
fn as_data(decision: Decision) -> Decision {
    match (decision.action(), json_in(decision.text())) {
        (Action::Complete, Some(result)) => {
            Decision::complete_with(result).with_opaque(decision.opaque().cloned())
        }
        _ => decision,
    }
}

/// The value that is all of `text`, perhaps in a code fence.
fn json_in(text: &str) -> Option<Json> {
    Json::parse(stepgate_text::unfenced(text)).ok()
}
