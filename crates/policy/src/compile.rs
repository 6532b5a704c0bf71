//! Checking a `[policy]` table, and making a policy of it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;

use stepgate_core::Glob;
use stepgate_core::{Approvers, Outcome, ToolSpec};
use toml::Spanned;

use crate::cap::CapPlan;
use crate::condition::{Compiler, Covered, ResultType};
use crate::declared::LateChecks;
use crate::error::hint;
use crate::flow::{self, Flow, Known};
use crate::rule::Quorum;
use crate::table::{Globs, Mode, RememberedTable, RuleTable};
use crate::{PolicyError, PolicyTable, Rule, RulePolicy};

pub(crate) const DEFAULT_MAX_WORK: u64 = 1_000_000;
const MAX_RULES: usize = 1000;
const MAX_NAME_CHARS: usize = 128;

impl PolicyTable {
    /// Checks the table against `tools`. `source` is the TOML text that it was read from.
    pub fn compile(&self, source: &str, tools: &[ToolSpec]) -> Result<RulePolicy, PolicyError> {
        self.compile_in(source, tools, BTreeMap::new())
    }

    /// Like [`compile`](Self::compile), given the folders that each tool may start a relative path from,
    /// with its working folder first. Any other tool starts from the current folder.
    pub fn compile_in(
        &self,
        source: &str,
        tools: &[ToolSpec],
        folders: BTreeMap<String, Vec<PathBuf>>,
    ) -> Result<RulePolicy, PolicyError> {
        let late_checks = (self.takes_callers).then(|| Arc::new(LateChecks::new(self, source)));
        let unmatched = RefCell::default();
        let file = File {
            source,
            tools,
            late_checks: late_checks.as_ref(),
            unmatched: &unmatched,
        };
        let of_caps = Vec::from_iter(self.caps.iter().map(|cap| cap.as_rule()));
        if let Some(extra) = self.rules.iter().chain(&of_caps).nth(MAX_RULES) {
            return Err(file.error(&extra.name, format!("a policy may have {MAX_RULES} rules")));
        }
        for member in self.groups.values().flatten() {
            Approvers::check_name(member.get_ref())
                .map_err(|error| file.error(member, error.to_string()))?;
        }

        let mut compiler =
            Compiler::new(source, &self.values, (!self.takes_callers).then_some(tools))?;
        let (mut names, mut rules, mut caps) = (BTreeSet::new(), Vec::new(), Vec::new());
        for table in &self.rules {
            let (mut rule, covered) = self.rule(file, table, &mut names)?;
            rule.when = (table.when.as_ref())
                .map(|when| compiler.condition(when, &covered, ResultType::Bool))
                .transpose()?;
            rules.push(rule);
        }
        for (table, shared) in self.caps.iter().zip(&of_caps) {
            let (rule, covered) = self.rule(file, shared, &mut names)?;
            caps.push(CapPlan::new(source, table, rule, &covered, &mut compiler)?);
        }
        let flow = self.flow(file)?;
        let max_work = self.max_work.map_or(DEFAULT_MAX_WORK, NonZeroU64::get);
        let (library, mut warnings) = compiler.finish(max_work, folders);
        warnings.extend(unmatched.take());
        let library = Arc::new(library);
        let caps = caps.into_iter().map(|cap| cap.finish(&library)).collect();
        let defaults = self.defaults();
        Ok(RulePolicy::new(
            (defaults, flow),
            rules,
            caps,
            library,
            warnings,
        ))
    }

    fn flow(&self, file: File<'_>) -> Result<Option<Flow>, PolicyError> {
        let known = self.remembered.iter().map(|table| file.known(table));
        let known = known.collect::<Result<_, _>>()?;
        let outcome = self
            .flow
            .as_ref()
            .map(|it| *it.get_ref())
            .filter(|it| *it > Outcome::Allow);
        let mut names = self
            .rules
            .iter()
            .map(|it| &it.name)
            .chain(self.caps.iter().map(|it| &it.name));
        if let Some(name) = names.find(|it| outcome.is_some() && it.get_ref() == flow::NAME) {
            return Err(file.error(name, "`flow` is the name of the built-in rule".to_owned()));
        }
        if let Some(table) = self.remembered.first().filter(|_| outcome.is_none()) {
            let warning =
                "[[policy.remembered]] only answers the flow rule, and [policy] has no `flow`";
            file.unmatched
                .borrow_mut()
                .push(file.error(&table.values, warning.to_owned()));
        }
        Ok(outcome.map(|outcome| Flow { outcome, known }))
    }

    /// A rule with no condition yet, and its tools. `names` are those that are taken.
    fn rule<'a>(
        &self,
        file: File<'a>,
        table: &RuleTable,
        names: &mut BTreeSet<String>,
    ) -> Result<(Rule, Covered<'a>), PolicyError> {
        let name = table.name.get_ref();
        if name.trim().is_empty()
            || name.chars().count() > MAX_NAME_CHARS
            || name.contains(char::is_control)
        {
            let problem = format!("a rule's name is one line of 1 to {MAX_NAME_CHARS} characters");
            return Err(file.error(&table.name, problem));
        }
        if !names.insert(name.clone()) {
            return Err(file.error(&table.name, format!("another rule is named `{name}`")));
        }
        let reason = table.reason.as_deref().map(tidy);
        let mut rule = Rule {
            name: name.clone(),
            tools: file.globs(table.tool.as_ref())?,
            when: None,
            outcome: table.outcome,
            reason: reason.filter(|reason| !reason.is_empty()),
            quorum: self.quorum(file, table)?,
            is_shadow: table.mode == Mode::Shadow,
            late_checks: None,
            cap: None,
        };
        let mut covered = Covered {
            globs: rule.tools.iter().map(Glob::to_string).collect(),
            tools: (file.tools.iter().filter(|tool| rule.covers(tool.name()))).collect(),
        };
        if let Some(checks) = file.late_checks {
            let is_known = |glob: &Glob| {
                (covered.tools.iter()).any(|tool| tool.name() == glob.as_str() && tool.has_schema())
            };
            if !rule.tools.iter().all(is_known) {
                // A tool that is declared later may have any field.
                covered.tools.clear();
                let names_one = matches!(&rule.tools[..], [only] if ToolSpec::check_name(only.as_str()).is_ok());
                rule.late_checks = names_one.then(|| checks.clone());
            }
        }
        Ok((rule, covered))
    }

    fn quorum(&self, file: File<'_>, rule: &RuleTable) -> Result<Option<Quorum>, PolicyError> {
        let keys = [
            rule.approvers.as_ref().map(Spanned::span),
            rule.group.as_ref().map(Spanned::span),
            rule.allow_requester.as_ref().map(Spanned::span),
        ];
        let Some(first) = keys.into_iter().flatten().next() else {
            return Ok(None);
        };
        if rule.outcome != Outcome::RequireApproval {
            let problem = "only a rule or a cap whose outcome is `require_approval` has approvers";
            return Err(PolicyError::at(file.source, first.start, problem));
        }

        let count = rule.approvers.as_ref().map_or(1, |it| it.get_ref().get());
        let among = rule.group.as_ref().map(|group| {
            let name = group.get_ref();
            let (is_open, nobody) = (self.open_groups.contains(name), Vec::new());
            let members = self
                .groups
                .get(name)
                .or(is_open.then_some(&nobody))
                .ok_or_else(|| {
                    let hint = hint(name, self.groups.keys().map(String::as_str));
                    file.error(group, format!("[policy.groups] has no `{name}`{hint}"))
                })?;
            let members: BTreeSet<_> = members.iter().map(|name| name.get_ref().clone()).collect();
            let size = members.len();
            if size < count && !is_open {
                let problem = format!("the rule needs {count} of `{name}`, which has {size}");
                return Err(file.error(group, problem));
            }
            Ok(members)
        });
        Ok(Some(Quorum {
            count,
            among: among.transpose()?,
            group: (rule.group.as_ref().map(Spanned::get_ref))
                .map(|name| (name.clone(), self.open_groups.contains(name))),
            allows_requester: matches!(&rule.allow_requester, Some(allows) if *allows.get_ref()),
        }))
    }
}

/// Normalises a reason's line endings, because an approval's hash covers its text.
fn tidy(reason: &str) -> String {
    reason.trim().replace("\r\n", "\n")
}

#[derive(Clone, Copy)]
struct File<'a> {
    source: &'a str,
    tools: &'a [ToolSpec],
    /// Set if callers may declare more tools.
    late_checks: Option<&'a Arc<LateChecks>>,
    /// A warning for each part that may never apply, such as a name that only a caller's tool can match.
    unmatched: &'a RefCell<Vec<PolicyError>>,
}

impl File<'_> {
    fn error<T>(self, at: &Spanned<T>, message: String) -> PolicyError {
        PolicyError::at(self.source, at.span().start, message)
    }

    fn known(self, table: &RememberedTable) -> Result<Known, PolicyError> {
        let values = table.values.get_ref();
        if let Some((value, problem)) = values
            .iter()
            .find_map(|it| Some((it, Known::flaw_in(it.get_ref())?)))
        {
            return Err(self.error(value, problem));
        }
        let tools = table
            .tool
            .as_ref()
            .map(|it| self.globs(Some(it)))
            .transpose()?;
        if let Some(argument) = &table.argument {
            let name = argument.get_ref();
            if let Some(bare) = name.strip_prefix("args.") {
                return Err(self.error(argument, format!("for this argument, write {bare:?}")));
            }
            let is_covered =
                |tool: &&ToolSpec| tools.iter().flatten().any(|glob| glob.matches(tool.name()));
            let lacks_it = |tool: &ToolSpec| {
                let listed = tool.schema().value()["properties"].as_object();
                listed.is_some_and(|listed| !listed.contains_key(name))
            };
            let covered = Vec::from_iter(self.tools.iter().filter(is_covered));
            if let Some(tool) = covered
                .first()
                .filter(|_| covered.iter().all(|it| lacks_it(it)))
            {
                return Err(self.error(
                    argument,
                    format!("`{}` has no argument `{name}`", tool.name()),
                ));
            }
        }
        Ok(Known {
            tools,
            argument: table.argument.as_ref().map(|it| it.get_ref().clone()),
            values: values.iter().map(|it| it.get_ref().clone()).collect(),
        })
    }

    fn globs(self, written: Option<&Spanned<Globs>>) -> Result<Vec<Glob>, PolicyError> {
        let Some(written) = written else {
            return Ok(vec![Glob::lenient("*")]);
        };
        match written.get_ref() {
            Globs::One(glob) => Ok(vec![self.glob(written, glob)?]),
            Globs::Many(globs) => globs
                .iter()
                .map(|glob| self.glob(glob, glob.get_ref()))
                .collect(),
        }
    }

    fn glob<T>(self, at: &Spanned<T>, glob: &str) -> Result<Glob, PolicyError> {
        let pattern = Glob::new(glob).map_err(|error| self.error(at, error.to_string()))?;
        let names = || self.tools.iter().map(ToolSpec::name);
        if names().any(|name| pattern.matches(name)) {
            return Ok(pattern);
        }
        let is_a_list = glob.contains([',', '|']) && !glob.contains('{');
        let hint = if is_a_list || glob.contains('{') {
            "; for several, write a list, as in [\"a\", \"b\"]".to_owned()
        } else {
            hint(glob, names())
        };
        if self.late_checks.is_none() || is_a_list {
            return Err(self.error(at, format!("`{glob}` matches no tool{hint}")));
        }
        let warning = format!("`{glob}` matches no tool, unless a caller declares one{hint}");
        self.unmatched.borrow_mut().push(self.error(at, warning));
        Ok(pattern)
    }
}
