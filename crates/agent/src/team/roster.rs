//! Profiles that fit each other and a gate's tools, and the tool that spawns them.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use stepgate_core::Glob;
use stepgate_core::{
    AgentInput, BoxError, ChildRun, CompletionCheck, Effect, FnTool, Invocation, Json, Reply,
    Review, Run, ToolError, ToolSpec, Verdict, async_trait, dynamic_tool,
};

use super::profile::{Profile, ProfileError, fault};
use crate::prompts::{self, CONTEXT_LIST, CONTEXT_PIN, CONTEXT_READ, SPAWN_AGENT};

/// The sub-agents of a [`Team`](crate::Team). Its lead may spawn any of them. Cloning is cheap.
///
/// As a [`CompletionCheck`], it holds each to its output schema.
#[derive(Clone, Debug, Default)]
pub struct Roster {
    members: Arc<[Member]>,
    /// The context budget's tools, which every sub-agent gets, unless another tool has the name.
    for_all: Arc<[&'static str]>,
}

#[derive(Debug)]
struct Member {
    profile: Profile,
    tools: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Spawn {
    agent: String,
    task: String,
}

impl Roster {
    /// The name of the tool that starts a sub-agent.
    pub const SPAWN_TOOL: &str = SPAWN_AGENT;

    /// Checks `profiles` against each other and against `tools`, which are those that a sub-agent can
    /// be given. A profile that lists none gets them all.
    pub fn new(
        profiles: impl IntoIterator<Item = Profile>,
        tools: &[ToolSpec],
    ) -> Result<Self, ProfileError> {
        let mut members: Vec<Member> = Vec::new();
        for profile in profiles {
            let own = |error| blame(members.len(), error);
            let (name, line) = &profile.name;
            if members.iter().any(|other| other.profile.name() == name) {
                let problem = format!("another profile is named `{name}`");
                return Err(own(fault(*line, problem)));
            }
            let tools = chosen(&profile, tools).map_err(own)?;
            members.push(Member { profile, tools });
        }
        let is_free = |name: &&str| tools.iter().all(|spec| spec.name() != *name);
        let roster = Self {
            members: members.into(),
            for_all: [CONTEXT_READ, CONTEXT_PIN, CONTEXT_LIST]
                .into_iter()
                .filter(is_free)
                .collect(),
        };
        for (index, profile) in roster.profiles().enumerate() {
            roster
                .check_spawns(profile)
                .map_err(|error| blame(index, error))?;
        }
        Ok(roster)
    }

    /// Its profiles, in the order that they were given.
    pub fn profiles(&self) -> impl ExactSizeIterator<Item = &Profile> {
        self.members.iter().map(|member| &member.profile)
    }

    /// The tools that the profile `name` allows.
    pub fn tools_of(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        let tools = self
            .member(name)
            .into_iter()
            .flat_map(|member| &member.tools);
        tools.map(String::as_str)
    }

    /// Warns of each sub-agent that would lose some of its tools because the agent that spawns it
    /// lacks them.
    pub fn warnings(&self) -> Vec<ProfileError> {
        let mut warnings = Vec::new();
        for (index, Member { profile, tools }) in self.members.iter().enumerate() {
            let Some((names, line)) = &profile.spawns else {
                continue;
            };
            let spawned = names.iter().filter_map(|name| self.member(name));
            for child in spawned.filter(|child| child.profile.tools.is_some()) {
                let lost = Vec::from_iter(child.tools.difference(tools).cloned()).join(", ");
                if !lost.is_empty() {
                    let (parent, child) = (profile.name(), child.profile.name());
                    let problem =
                        format!("`{child}` does not get {lost} when `{parent}` spawns it");
                    warnings.push(blame(index, fault(*line, problem)));
                }
            }
        }
        warnings
    }

    pub(super) fn profile(&self, name: &str) -> Option<&Profile> {
        self.member(name).map(|member| &member.profile)
    }

    fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|it| it.profile.name() == name)
    }

    /// A cycle would let runs multiply until their nesting is refused.
    fn check_spawns(&self, profile: &Profile) -> Result<(), ProfileError> {
        let Some((names, line)) = &profile.spawns else {
            return Ok(());
        };
        if let Some(name) = names.iter().find(|name| self.member(name).is_none()) {
            let known = Vec::from_iter(self.profiles().map(Profile::name)).join(", ");
            let problem = format!("no profile is named `{name}`; there are: {known}");
            return Err(fault(*line, problem));
        }
        let (mut reached, mut next) = (BTreeSet::new(), Vec::from_iter(names));
        while let Some(name) = next.pop() {
            if name == profile.name() {
                let problem = format!("`{name}` could spawn itself, directly or not");
                return Err(fault(*line, problem));
            }
            if reached.insert(name) {
                next.extend(self.profile(name).into_iter().flat_map(Profile::spawns));
            }
        }
        Ok(())
    }

    /// The spawn tool is read-only, since the policy judges each of the child's own calls.
    pub(super) fn spawn_tool(&self) -> Option<FnTool> {
        let names = Vec::from_iter(self.profiles().map(Profile::name));
        let schema = json!({
            "type": "object",
            "properties": {
                "agent": {"type": "string", "enum": names},
                "task": {"type": "string", "minLength": 1},
            },
            "required": ["agent", "task"],
            "additionalProperties": false,
        });
        let spec = ToolSpec::new(SPAWN_AGENT, prompts::SPAWN, Effect::ReadOnly, schema);

        let roster = self.clone();
        let spawn = move |call| std::future::ready(roster.spawn(&call).map_err(ToolError::failed));
        (!names.is_empty()).then(|| dynamic_tool(spec, spawn))
    }

    fn spawn(&self, call: &Invocation) -> Result<Reply, String> {
        let Spawn { agent, task } = call.args().decode().map_err(|error| error.to_string())?;
        if let Some(role) = call.run().role() {
            let allowed = self.profile(role).map_or(&[][..], Profile::spawns);
            if !allowed.contains(&agent) {
                let allowed = allowed.join(", ");
                return Err(format!("{role} may not spawn {agent}, only: {allowed}"));
            }
        }
        let member = self.member(&agent);
        let Member { profile, tools } = member.ok_or_else(|| format!("there is no {agent}"))?;
        let spawn = (!profile.spawns().is_empty()).then_some(SPAWN_AGENT);
        let own = self.for_all.iter().copied().chain(spawn);
        let mut child = ChildRun::new(task)
            .role(agent)
            .tools(tools.iter().map(String::as_str).chain(own));
        if let Some(percent) = profile.share {
            child = child.share(percent);
        }
        if let Some(steps) = profile.max_steps {
            child = child.limits(call.run().limits().clone().with_max_steps(steps.get()));
        }
        Ok(Reply::child(child))
    }

    pub(super) fn with_a_schema(&self, run: &Run) -> Option<&Profile> {
        self.profile(run.role()?).filter(|it| it.output.is_some())
    }
}

#[async_trait]
impl CompletionCheck for Roster {
    fn applies_to(&self, run: &Run) -> bool {
        self.with_a_schema(run).is_some()
    }

    async fn check(&self, input: &AgentInput<'_>, result: &Json) -> Result<Review, BoxError> {
        let (run, profile) = (input.run(), self.with_a_schema(input.run()));
        let fits = profile.map_or(Ok(()), |it| it.check_result(result, run.limits()));
        Ok(fits
            .map_or_else(Verdict::deny, |()| Verdict::allow())
            .into())
    }
}

fn blame(profile: usize, error: ProfileError) -> ProfileError {
    ProfileError {
        profile: Some(profile),
        ..error
    }
}

/// The tools that a profile's globs select. A glob that matches nothing is an error, since a typo
/// would silently leave the sub-agent without a tool.
fn chosen(profile: &Profile, tools: &[ToolSpec]) -> Result<BTreeSet<String>, ProfileError> {
    let names = || tools.iter().map(|spec| spec.name().to_owned());
    let Some((globs, line)) = &profile.tools else {
        return Ok(names().collect());
    };
    let mut chosen = BTreeSet::new();
    for glob in globs {
        let pattern = Glob::new(glob).map_err(|error| fault(*line, error.to_string()))?;
        let mut matching = names().filter(|name| pattern.matches(name)).peekable();
        if matching.peek().is_none() {
            let known = Vec::from_iter(names()).join(", ");
            let problem = format!("no tool matches `{glob}`; a sub-agent can have: {known}");
            return Err(fault(*line, problem));
        }
        chosen.extend(matching);
    }
    Ok(chosen)
}
