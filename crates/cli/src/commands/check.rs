//! `check`: validating the config, and asking its servers for their tools. It writes nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use stepgate_agent::{Profile, Roster};
use stepgate_config::{ModelTable, OpenRuns, Purpose};
use stepgate_core::{Effect, FlowLabels, Json, Outcome, Policy, ToolSpec};
use stepgate_plan::Mode;
use stepgate_policy::Rule;

use super::mcp::configs;
use super::open_runs;
use super::survey::Surveyed;
use crate::context::Context;
use crate::display::{counted, outcome};
use crate::exit::{Exit, Result};
use crate::terminal::{self, Line, Tone, table};

#[derive(Serialize)]
struct CheckReport<'a> {
    agent: String,
    model: Option<&'a ModelTable>,
    /// The profiles, by name.
    models: BTreeMap<&'a str, &'a ModelTable>,
    db: String,
    tools: Vec<ToolRow<'a>>,
    /// The policy's identity, which is recorded with each verdict.
    policy: &'a str,
    /// What the flow rule answers when it objects, if it is on.
    flow: Option<Outcome>,
    rules: Vec<RuleRow<'a>>,
    caps: Vec<RuleRow<'a>>,
    checks: Vec<&'a str>,
    /// The mode of `[plan]`.
    mode: Option<Mode>,
    subagents: Vec<Subagent<'a>>,
    mcp: &'a [Surveyed],
    /// The configs of further lists of servers, which this does not cover.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_configs: Vec<PathBuf>,
    /// Things that this machine lacks, and likely mistakes in a valid config.
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    open: Option<OpenRuns>,
}

#[derive(Serialize)]
struct ToolRow<'a> {
    name: &'a str,
    description: &'a str,
    effect: Effect,
    /// The outcome when no rule matches.
    outcome: Outcome,
    rules: Vec<&'a str>,
    caps: Vec<&'a str>,
    untrusted: bool,
    #[serde(flatten)]
    flow: &'a FlowLabels,
    /// It has no command, so no agent or host of Stepgate's is offered it.
    run_by_caller: bool,
    schema: &'a Json,
}

#[derive(Serialize)]
struct RuleRow<'a> {
    name: &'a str,
    outcome: Outcome,
    shadow: bool,
    approvers: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<&'a str>,
    tools: Vec<&'a str>,
}

#[derive(Serialize)]
struct Subagent<'a> {
    name: &'a str,
    model: Option<&'a str>,
    tools: Vec<&'a str>,
    spawns: &'a [String],
}

#[derive(Debug, Args)]
pub(super) struct Check {
    /// Also list the open runs and approvals that deploying it would void or strand, and exit 1 if
    /// there are any
    #[arg(long)]
    against_open: bool,
    /// Leave out the runs of this agent, which another config serves; may be repeated
    #[arg(long, value_name = "NAME", requires = "against_open")]
    other_agent: Vec<String>,
}

impl Check {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let config = context.config()?;
        let (tools, policy) = (config.specs()?, config.policy()?);
        let database = context.database(Some(&config))?;
        let servers = Surveyed::all(&config, &database).await?;
        let mut tools = tools.specs().to_vec();
        tools.retain(|spec| !servers.iter().any(|server| server.withholds(spec.name())));
        let verifier = match config.model() {
            Some(_) => config.agents(Purpose::Inspect, &database)?.verifier,
            None => config.idle_agents()?.verifier,
        };
        let subagents = config.subagents()?;
        config.reviewer(None, Purpose::Inspect)?;
        for (name, _) in config.profiles() {
            config.build_model(Some(name), Purpose::Inspect)?;
        }
        let offers = tools.iter().map(|spec| ToolRow {
            name: spec.name(),
            description: spec.description(),
            effect: spec.effect(),
            outcome: policy.default_for(spec.effect()),
            rules: covering(policy.rules(), spec),
            caps: covering(policy.cap_rules(), spec),
            untrusted: spec.is_untrusted(),
            flow: spec.flow(),
            run_by_caller: config.is_callers_tool(spec.name()),
            schema: spec.schema(),
        });
        let mut warnings = config.unmet_needs();
        warnings.extend(config.lacks_of(&verifier).await);
        warnings.extend(config.missing_delegates().await?);
        warnings.extend(subagents.warnings());
        warnings.extend(config.warnings_of(&policy));
        let mut warnings: Vec<_> = warnings.iter().map(ToString::to_string).collect();
        let exposure = config.check_custody(&database).err();
        if let Some(why) = &exposure {
            warnings.push(format!("`proxy` will not start: {why}"));
        }
        let open = if self.against_open {
            Some(open_runs::check(context, &config, &tools, &self.other_agent).await?)
        } else {
            None
        };
        let checked = CheckReport {
            agent: config.agent_id().name,
            model: config.model(),
            models: config.profiles().collect(),
            db: database.to_string(),
            tools: offers.collect(),
            policy: policy.identity(),
            flow: policy.flow(),
            rules: RuleRow::all(policy.rules(), &tools),
            caps: RuleRow::all(policy.cap_rules(), &tools),
            checks: verifier.checks().iter().map(|check| check.name()).collect(),
            mode: verifier.mode(),
            subagents: (subagents.roster.profiles())
                .map(|profile| Subagent::of(profile, &subagents.roster))
                .collect(),
            mcp: &servers,
            other_configs: configs::others(context),
            warnings,
            open,
        };

        if context.json {
            terminal::print_json(&checked)?;
        } else {
            let (path, offered) = (context.config_path(), counted(tools.len(), "tool"));
            let verdict = format!("{} is valid, and offers {offered}", path.display());
            let verdict = Line::new(Tone::Good, "✓ ").plain(verdict);
            terminal::print([verdict].into_iter().chain(checked.lines()))?;
            checked.warnings.iter().for_each(terminal::warn);
            for other in &checked.other_configs {
                let other = other.display();
                terminal::remark(format!(
                    "{other} has more servers. To check it, name it with -c."
                ));
            }
        }
        // A config with no model is only good for a proxy, and a proxy refuses exposed files.
        let is_unusable = exposure.is_some() && config.model().is_none();
        let does_harm = checked.open.is_some_and(|open| !open.harms.is_empty());
        Ok(Exit::done_if(!is_unusable && !does_harm))
    }
}

impl CheckReport<'_> {
    fn lines(&self) -> Vec<Line> {
        let mut settings = Vec::new();
        let mut add = |label: &str, value: &dyn std::fmt::Display| {
            let label = Line::new(Tone::Faint, label).indented(2);
            settings.push(vec![label, Line::new(Tone::Plain, value)]);
        };
        add("agent", &self.agent);
        match self.model {
            Some(model) => add("model", model),
            None => add("model", &"none, so nothing can be run"),
        }
        for (name, model) in &self.models {
            add(&format!("models.{name}"), model);
        }
        add("database", &self.db);
        if let Some(outcome) = &self.flow {
            add("flow rule", outcome);
        }
        if let Some(mode) = &self.mode {
            add("plan", mode);
        }
        if !self.checks.is_empty() {
            add("checks", &self.checks.join(", "));
        }
        let mut lines = table(settings);
        lines.extend(listing(
            ["TOOL", "EFFECT", "DEFAULT", "DESCRIPTION"],
            self.tools.iter().map(ToolRow::row),
        ));
        lines.extend(listing(
            ["RULE", "OUTCOME", "TOOLS"],
            self.rules.iter().map(RuleRow::row),
        ));
        lines.extend(listing(
            ["CAP", "BEYOND IT", "TOOLS", "LIMIT"],
            self.caps.iter().map(RuleRow::row_with_limit),
        ));
        lines.extend(listing(
            ["SUB-AGENT", "MODEL", "SPAWNS", "TOOLS"],
            self.subagents.iter().map(Subagent::row),
        ));
        lines.extend(self.mcp.iter().flat_map(Surveyed::lines));
        lines.extend(self.open.iter().flat_map(open_runs::lines));
        lines
    }
}

/// A table after an empty line, or nothing if it has no rows.
fn listing<const N: usize>(
    titles: [&str; N],
    rows: impl ExactSizeIterator<Item = [Line; N]>,
) -> Vec<Line> {
    if rows.len() == 0 {
        return Vec::new();
    }
    let heading = titles.map(|title| Line::new(Tone::Faint, title));
    let rows = table([heading].into_iter().chain(rows).map(Vec::from));
    [Line::default()]
        .into_iter()
        .chain(rows.into_iter().map(terminal::fitted))
        .collect()
}

impl ToolRow<'_> {
    fn row(&self) -> [Line; 4] {
        let summary = self.description.lines().next().unwrap_or_default();
        let runner = if self.run_by_caller {
            " (run by a caller)"
        } else {
            ""
        };
        [
            Line::new(Tone::Strong, self.name).faint(runner),
            Line::new(Tone::Plain, self.effect),
            outcome(self.outcome),
            Line::new(Tone::Plain, summary),
        ]
    }
}

fn covering<'a>(rules: &'a [Rule], tool: &ToolSpec) -> Vec<&'a str> {
    let rules = rules.iter().filter(|rule| rule.covers(tool.name()));
    rules.map(Rule::name).collect()
}

impl<'a> RuleRow<'a> {
    fn all(rules: &'a [Rule], tools: &'a [ToolSpec]) -> Vec<Self> {
        let is_only_declared = |name: &str| {
            ToolSpec::check_name(name).is_ok() && tools.iter().all(|tool| tool.name() != name)
        };
        let of = |rule: &'a Rule| Self {
            name: rule.name(),
            outcome: rule.outcome(),
            shadow: rule.is_shadow(),
            approvers: (rule.approvers(Some("the requester"))).map(|it| it.to_string()),
            limit: rule.limit(),
            tools: (tools.iter().map(ToolSpec::name))
                .filter(|tool| rule.covers(tool))
                .chain(rule.patterns().filter(|name| is_only_declared(name)))
                .collect(),
        };
        rules.iter().map(of).collect()
    }

    fn row_with_limit(&self) -> [Line; 4] {
        let [name, outcome, tools] = self.row();
        let limit = Line::new(Tone::Plain, self.limit.unwrap_or_default());
        [name, outcome, tools, limit]
    }

    fn row(&self) -> [Line; 3] {
        let outcome = outcome(self.outcome).optional(Tone::Plain, " by ", self.approvers.as_ref());
        let mode = if self.shadow { " (shadow)" } else { "" };
        [
            Line::new(Tone::Strong, self.name),
            outcome.faint(mode),
            Line::new(Tone::Plain, self.tools.join(", ")),
        ]
    }
}

impl<'a> Subagent<'a> {
    fn of(profile: &'a Profile, roster: &'a Roster) -> Self {
        Self {
            name: profile.name(),
            model: profile.model().map(|(name, _)| name),
            tools: roster.tools_of(profile.name()).collect(),
            spawns: profile.spawns(),
        }
    }

    fn row(&self) -> [Line; 4] {
        [
            Line::new(Tone::Strong, self.name),
            Line::new(Tone::Plain, self.model.unwrap_or("the agent's")),
            Line::new(Tone::Plain, self.spawns.join(", ")),
            Line::new(Tone::Plain, self.tools.join(", ")),
        ]
    }
}
