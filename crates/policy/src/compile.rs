//! Checking a `[policy]` table, and making a policy of it.

use std::collections::BTreeSet;
use std::num::NonZeroU64;

use glob::Pattern;
use stepgate_core::{Approvers, Outcome, ToolSpec};
use toml::Spanned;

use crate::condition::Compiler;
use crate::error::hint;
use crate::rule::Quorum;
use crate::table::{Globs, Mode, RuleTable};
use crate::{PolicyError, PolicyTable, Rule, RulePolicy};

pub(crate) const DEFAULT_MAX_WORK: u64 = 1_000_000;
const MAX_RULES: usize = 1000;
const MAX_NAME_CHARS: usize = 128;

impl PolicyTable {
    /// Checks the table against `tools`. `source` is the TOML text that it was read from.
    pub fn compile(&self, source: &str, tools: &[ToolSpec]) -> Result<RulePolicy, PolicyError> {
        let file = File { source, tools };
        if let Some(extra) = self.rules.get(MAX_RULES) {
            return Err(file.error(&extra.name, format!("a policy may have {MAX_RULES} rules")));
        }
        for member in self.groups.values().flatten() {
            Approvers::check_name(member.get_ref())
                .map_err(|error| file.error(member, error.to_string()))?;
        }

        let mut compiler = Compiler::new(source, &self.values, tools)?;
        let mut names = BTreeSet::new();
        let mut rules = Vec::new();
        for table in &self.rules {
            let name = table.name.get_ref();
            if name.trim().is_empty()
                || name.chars().count() > MAX_NAME_CHARS
                || name.contains(char::is_control)
            {
                let problem =
                    format!("a rule's name is one line of 1 to {MAX_NAME_CHARS} characters");
                return Err(file.error(&table.name, problem));
            }
            if !names.insert(name) {
                return Err(file.error(&table.name, format!("another rule is named `{name}`")));
            }
            let mut rule = Rule {
                name: name.clone(),
                tools: file.globs(table.tool.as_ref())?,
                when: None,
                outcome: table.outcome,
                reason: table
                    .reason
                    .as_deref()
                    .map(tidy)
                    .filter(|reason| !reason.is_empty()),
                quorum: self.quorum(file, table)?,
                is_shadow: table.mode == Mode::Shadow,
            };
            let covered: Vec<_> = tools
                .iter()
                .filter(|tool| rule.covers(tool.name()))
                .collect();
            rule.when = table
                .when
                .as_ref()
                .map(|when| compiler.condition(when, &covered))
                .transpose()?;
            rules.push(rule);
        }
        let (library, warnings) =
            compiler.finish(self.max_work.map_or(DEFAULT_MAX_WORK, NonZeroU64::get));
        Ok(RulePolicy::new(self.defaults(), rules, library, warnings))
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
            let problem = "only a rule whose outcome is `require_approval` has approvers";
            return Err(PolicyError::at(file.source, first.start, problem));
        }

        let count = rule
            .approvers
            .as_ref()
            .map_or(1, |count| count.get_ref().get());
        let among = rule.group.as_ref().map(|group| {
            let name = group.get_ref();
            let members = self.groups.get(name).ok_or_else(|| {
                let hint = hint(name, self.groups.keys().map(String::as_str));
                file.error(group, format!("[policy.groups] has no `{name}`{hint}"))
            })?;
            let members: BTreeSet<_> = members.iter().map(|name| name.get_ref().clone()).collect();
            match members.len() {
                size if size < count => Err(file.error(
                    group,
                    format!("the rule needs {count} of `{name}`, which has {size}"),
                )),
                _ => Ok(members),
            }
        });
        Ok(Some(Quorum {
            count,
            among: among.transpose()?,
            allows_requester: rule
                .allow_requester
                .as_ref()
                .is_some_and(|allows| *allows.get_ref()),
        }))
    }
}

/// The same text whatever line ends the file was saved with, since an approval's hash covers it.
fn tidy(reason: &str) -> String {
    reason.trim().replace("\r\n", "\n")
}

#[derive(Clone, Copy)]
struct File<'a> {
    source: &'a str,
    tools: &'a [ToolSpec],
}

impl File<'_> {
    fn error<T>(self, at: &Spanned<T>, message: String) -> PolicyError {
        PolicyError::at(self.source, at.span().start, message)
    }

    fn globs(self, written: Option<&Spanned<Globs>>) -> Result<Vec<Pattern>, PolicyError> {
        let Some(written) = written else {
            return Ok(Pattern::new("*").into_iter().collect());
        };
        match written.get_ref() {
            Globs::One(glob) => Ok(vec![self.glob(written, glob)?]),
            Globs::Many(globs) => globs
                .iter()
                .map(|glob| self.glob(glob, glob.get_ref()))
                .collect(),
        }
    }

    fn glob<T>(self, at: &Spanned<T>, glob: &str) -> Result<Pattern, PolicyError> {
        let pattern = Pattern::new(glob)
            .map_err(|error| self.error(at, format!("`{glob}` is not a glob: {}", error.msg)))?;
        let names = || self.tools.iter().map(ToolSpec::name);
        if names().any(|name| pattern.matches(name)) {
            return Ok(pattern);
        }
        let hint = match glob.contains([',', '|', '{']) {
            true => "; for several, write a list, as in [\"a\", \"b\"]".to_owned(),
            false => hint(glob, names()),
        };
        Err(self.error(at, format!("`{glob}` matches no tool{hint}")))
    }
}
