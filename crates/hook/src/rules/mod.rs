//! The coding rules: which of a call's facts need a person. They are data, and the gate applies them.

mod pattern;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stepgate_core::{
    BoxError, Cap, HistoryQuery, InvalidInput, Json, Outcome, Policy, PolicyInput, Question,
    Verdict,
};

use crate::impact::{Impact, Kind};
use crate::vocabulary::{self, HOST_LABEL};
pub(crate) use pattern::is_for_reading;

/// How many of the things that a rule objects to are named in its reason.
const NAMED_IN_A_REASON: usize = 5;

/// One `[[hook.rule]]`. It matches a call that any of its `impact`, `commands` and `tools` fits.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Rule {
    name: String,
    outcome: Option<Outcome>,
    reason: Option<String>,
    #[serde(default)]
    impact: Vec<Kind>,
    /// With these, only a path that fits one counts as an impact.
    #[serde(default)]
    paths: Vec<String>,
    #[serde(default)]
    except: Vec<String>,
    #[serde(default)]
    commands: Vec<String>,
    /// A command that has one of these arguments does not match.
    #[serde(default)]
    unless: Vec<String>,
    /// Words in the names of MCP tools.
    #[serde(default)]
    tools: Vec<String>,
    /// The config that it is from, if that is not the one that governs.
    #[serde(skip)]
    source: Option<String>,
}

/// What the rules read of a call's arguments.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Facts {
    commands: Vec<CommandFacts>,
    impact: Impact,
}

#[derive(Deserialize)]
struct CommandFacts {
    program: String,
    args: Vec<String>,
}

impl Facts {
    fn of(tool: &str, args: &Value) -> serde_json::Result<Self> {
        if vocabulary::mcp_tool_in(tool).is_none() {
            return Self::deserialize(args);
        }
        // The other arguments are the tool's own, and may have any shape.
        let impact = args.get(vocabulary::MCP_IMPACT).map(Impact::deserialize);
        Ok(Self {
            impact: impact.transpose()?.unwrap_or_default(),
            ..Self::default()
        })
    }
}

impl Rule {
    fn outcome(&self) -> Outcome {
        self.outcome.unwrap_or(Outcome::RequireApproval)
    }

    fn check(&self) -> Result<(), String> {
        let globs = self.paths.iter().chain(&self.except).map(String::as_str);
        let words = self.commands.iter().flat_map(|it| it.split([' ', '|']));
        if let Some(bad) = globs
            .chain(words)
            .find(|it| glob::Pattern::new(it).is_err())
        {
            return Err(format!("`{bad}` is not a valid glob"));
        }
        let problem = if self.name.trim().is_empty() || self.name.contains(char::is_control) {
            "a rule's name is one line of text"
        } else if !matches!(self.outcome(), Outcome::RequireApproval | Outcome::Deny) {
            "its outcome is `require_approval` or `deny`. To allow what a rule stops, name that rule in `off`"
        } else if self.impact.is_empty() && !(self.paths.is_empty() && self.except.is_empty()) {
            "`paths` and `except` need an `impact`, such as [\"writes\", \"deletes\"]"
        } else if self.impact.is_empty() && self.commands.is_empty() && self.tools.is_empty() {
            "it needs `impact`, `commands` or `tools`"
        } else if self.commands.iter().any(|it| it.trim().is_empty()) {
            "a command's pattern begins with a program"
        } else {
            return Ok(());
        };
        Err(problem.to_owned())
    }

    fn objects_to_path(&self, path: &str) -> bool {
        let fits = |patterns: &[String]| patterns.iter().any(|it| pattern::fits_path(it, path));
        (self.paths.is_empty() || fits(&self.paths)) && !fits(&self.except)
    }

    /// What it objects to in a call.
    fn objections(&self, tool: &str, facts: &Facts) -> Vec<String> {
        let impacts = self.impact.iter().filter_map(|kind| facts.impact.get(kind));
        let mut found = Vec::from_iter(
            impacts
                .flatten()
                .filter(|it| self.objects_to_path(it))
                .cloned(),
        );
        for CommandFacts { program, args } in &facts.commands {
            if self
                .commands
                .iter()
                .any(|it| pattern::fits_command(it, program, args))
                && !pattern::does_nothing(args)
                && !self.unless.iter().any(|it| pattern::has_option(it, args))
            {
                let line = format!("{program} {}", args.join(" "));
                found.push(format!("`{}`", stepgate_text::shorten(line.trim(), 120)));
            }
        }
        let name = vocabulary::mcp_tool_in(tool);
        let is_named = |name: &&str| self.tools.iter().any(|verb| pattern::has_verb(name, verb));
        found.extend(name.filter(is_named).map(|name| format!("`{name}`")));
        found
    }

    /// The rules of an agent's machine reach a server as one, and are told apart by their reasons.
    fn questions(&self, objections: &[String]) -> Vec<Question> {
        let source = self
            .source
            .as_ref()
            .map_or(String::new(), |it| format!(" of {it}"));
        let name = format!("{}{source}", self.name);
        if !self.impact.contains(&Kind::AskedByLocalRule) {
            return vec![Question::of(name)];
        }
        let reasons = objections.iter().filter_map(|it| it.split(" (").next());
        reasons
            .map(|reason| Question::of(format!("{name}: {reason}")))
            .collect()
    }

    fn explain(&self, objections: &[String]) -> String {
        let own = format!("The rule `{}` matches", self.name);
        let reason = self
            .reason
            .as_deref()
            .unwrap_or(&own)
            .trim()
            .trim_end_matches('.');
        let named = objections[..objections.len().min(NAMED_IN_A_REASON)].join(", ");
        let more = if objections.len() > NAMED_IN_A_REASON {
            ", and more"
        } else {
            ""
        };
        format!("{reason} ({named}{more}).")
    }
}

/// A set of coding rules. Cloning is cheap.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    rules: Arc<Vec<Rule>>,
    /// A hash of how they differ from the built-in ones. It is empty if they do not.
    changes: String,
}

impl Rules {
    /// The built-in rules, as they would be written in a config.
    pub const BUILT_IN: &str = include_str!("built_in.toml");

    /// The rules of [`BUILT_IN`](Self::BUILT_IN).
    pub fn built_in() -> Result<Self, InvalidInput> {
        #[derive(Deserialize)]
        struct File {
            hook: Table,
        }
        #[derive(Deserialize)]
        struct Table {
            rule: Vec<Rule>,
        }

        let file = toml::from_str::<File>(Self::BUILT_IN);
        let file = file.map_err(|error| InvalidInput::new(error.to_string()))?;
        Ok(Self {
            rules: file.hook.rule.into(),
            changes: String::new(),
        })
    }

    /// Switches off the rule of this name.
    pub fn without(mut self, name: &str) -> Result<Self, InvalidInput> {
        if self.names().all(|known| known != name) {
            let known = Vec::from_iter(self.names()).join(", ");
            return Err(InvalidInput::new(format!(
                "no rule is named `{name}`. There are: {known}"
            )));
        }
        Arc::make_mut(&mut self.rules).retain(|rule| rule.name != name);
        Ok(self.changed_by(&name))
    }

    /// Adds a rule.
    pub fn with(mut self, rule: Rule) -> Result<Self, InvalidInput> {
        let name = &rule.name;
        rule.check()
            .map_err(|why| InvalidInput::new(format!("the rule `{name}`: {why}")))?;
        if self.names().any(|taken| taken == name) {
            return Err(InvalidInput::new(format!(
                "another rule is named `{name}`. To replace a built-in rule, also name it in `off`"
            )));
        }
        self = self.changed_by(&rule);
        Arc::make_mut(&mut self.rules).push(rule);
        Ok(self)
    }

    fn changed_by(mut self, change: &impl Serialize) -> Self {
        let digest = Json::from(serde_json::json!([self.changes, change])).digest();
        self.changes = format!("+hook:{digest:.8}");
        self
    }

    /// Their names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map(|rule| rule.name.as_str())
    }

    /// Whether a call with these arguments reads a secret.
    pub(crate) fn see_a_secret_in(&self, tool: &str, args: &Value) -> bool {
        let facts = Facts::of(tool, args).unwrap_or_default();
        let is_about_secrets = |rule: &&Rule| {
            (rule.impact.iter()).any(|kind| matches!(kind, Kind::Reads | Kind::RevealsVariables))
        };
        let mut rules = self.rules.iter().filter(is_about_secrets);
        rules.any(|rule| !rule.objections("", &facts).is_empty())
    }

    /// Adds what they object to in a call to its impact, for a gate that does not have them.
    pub(crate) fn report_in(&self, tool: &str, args: &mut Map<String, Value>) {
        if self.rules.is_empty() {
            return;
        }
        let mut facts = Facts::of(tool, &args.clone().into()).unwrap_or_default();
        let found = self
            .rules
            .iter()
            .map(|rule| (rule, rule.objections(tool, &facts)));
        let found = Vec::from_iter(found.filter(|(_, objections)| !objections.is_empty()));
        for (rule, objections) in &found {
            let is_denial = rule.outcome() == Outcome::Deny;
            let kind = if is_denial {
                Kind::DeniedByLocalRule
            } else {
                Kind::AskedByLocalRule
            };
            facts
                .impact
                .entry(kind)
                .or_default()
                .insert(rule.explain(objections));
        }
        if !found.is_empty() {
            let key = vocabulary::mcp_tool_in(tool).map_or("impact", |_| vocabulary::MCP_IMPACT);
            args.insert(key.to_owned(), serde_json::json!(facts.impact));
        }
    }

    /// These and `others`, which were written in `source`. Their names may be the same.
    #[must_use]
    pub fn and(mut self, others: &Self, source: &str) -> Self {
        let marked = |rule: &Rule| Rule {
            source: Some(source.to_owned()),
            ..rule.clone()
        };
        Arc::make_mut(&mut self.rules).extend(others.rules.iter().map(marked));
        self.changes += &others.changes;
        self
    }

    /// Whether the file that is `shown` holds secrets, by the rules about reading.
    pub(crate) fn see_a_secret_at(&self, shown: &str) -> bool {
        let mut rules = self
            .rules
            .iter()
            .filter(|rule| rule.impact.contains(&Kind::Reads));
        rules.any(|rule| rule.objects_to_path(shown))
    }

    /// `policy`, made stricter by these rules for the calls that come through a hook.
    pub fn around<P: Policy>(&self, policy: P) -> impl Policy + use<P> {
        stricter(policy, self.clone(), None)
    }
}

/// Rules only object. To a call that none matches, or that came through no hook, they answer `allow`.
impl Policy for Rules {
    fn identity(&self) -> &str {
        &self.changes
    }

    fn judge(&self, request: &PolicyInput<'_>) -> Result<Verdict, BoxError> {
        if !request.run().labels().contains_key(HOST_LABEL) {
            return Ok(Verdict::allow());
        }
        let tool = request.tool().name();
        let facts = Facts::of(tool, request.args().value())?;
        let matches = self
            .rules
            .iter()
            .map(|rule| (rule, rule.objections(tool, &facts)));
        let mut matches = Vec::from_iter(matches.filter(|(_, found)| !found.is_empty()));
        let Some(outcome) = matches.iter().map(|(rule, _)| rule.outcome()).max() else {
            return Ok(Verdict::allow());
        };
        matches.retain(|(rule, _)| rule.outcome() == outcome);
        let reasons = Vec::from_iter(matches.iter().map(|(rule, found)| rule.explain(found)));
        let verdict = Verdict::new(outcome).with_reason(reasons.join(" "));
        let questions = matches
            .iter()
            .flat_map(|(rule, found)| rule.questions(found));
        Ok(verdict
            .with_questions(questions)
            .with_rule(&matches[0].0.name))
    }
}

/// A policy that gives the stricter of two policies' verdicts. With a `source`, the questions of the second are
/// [its own](Verdict::asked_by).
pub fn stricter<A: Policy, B: Policy>(
    first: A,
    second: B,
    source: Option<String>,
) -> impl Policy + use<A, B> {
    Stricter {
        identity: format!("{}{}", first.identity(), second.identity()),
        first,
        second,
        source,
    }
}

struct Stricter<A, B> {
    first: A,
    second: B,
    source: Option<String>,
    identity: String,
}

impl<A: Policy, B: Policy> Policy for Stricter<A, B> {
    fn judge(&self, request: &PolicyInput<'_>) -> Result<Verdict, BoxError> {
        let (first, second) = (self.first.judge(request)?, self.second.judge(request)?);
        Ok(first.or_stricter(match &self.source {
            Some(source) => second.asked_by(source),
            None => second,
        }))
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn reads(&self) -> Vec<HistoryQuery> {
        [self.first.reads(), self.second.reads()].concat()
    }

    fn caps(&self) -> Vec<Cap> {
        [self.first.caps(), self.second.caps()].concat()
    }
}
