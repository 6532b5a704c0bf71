//! `[[check]]`, `[workspace]` and `[plan]`: what a run must pass before it is done.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use stepgate_agent::Roster;
use stepgate_core::Policy;
use stepgate_plan::{
    Check, Checkpoint, Judge, Mode, Planning, Verifier, VerifierBuilder, Workspace,
};
use toml::Spanned;

use crate::agents::ModelSource;
use crate::command::CommandLine;
use crate::values::{Span, Variable};
use crate::{Config, ConfigError};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(crate) struct CheckTable {
    name: Spanned<String>,
    command: Option<Spanned<CommandLine>>,
    timeout: Option<Span>,
    #[serde(default)]
    each_slice: bool,
    #[serde(default)]
    env: BTreeMap<Variable, String>,
    #[serde(default)]
    inherit_env: Vec<Variable>,
    judge: Option<String>,
    model: Option<Spanned<String>>,
    #[serde(default)]
    files: Vec<PathBuf>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct WorkspaceTable {
    root: Option<Spanned<PathBuf>>,
    ignore: Vec<Spanned<String>>,
    protect: Vec<Spanned<String>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(crate) struct PlanTable {
    mode: Option<Mode>,
    approvals: Option<Spanned<Vec<Checkpoint>>>,
    checklist: Option<Spanned<PathBuf>>,
}

impl PlanTable {
    pub(crate) fn mode(&self) -> Mode {
        self.mode.unwrap_or(Mode::HumanOnLoop)
    }

    fn planning(&self, folder: &Path) -> Planning {
        let mut planning = Planning::new(self.mode());
        if let Some(checkpoints) = &self.approvals {
            planning = planning.asking_at(checkpoints.get_ref().iter().copied());
        }
        if let Some(file) = &self.checklist {
            planning = planning.from_checklist(folder.join(file.get_ref()));
        }
        planning
    }
}

impl Config {
    /// Builds the verifier. Relative paths start at `folder`. `own_files` are files that Stepgate
    /// writes, which the workspace ignores.
    pub(crate) fn verifier(
        &self,
        models: ModelSource,
        folder: &Path,
        own_files: &[PathBuf],
    ) -> Result<Verifier, ConfigError> {
        let workspace = own_files
            .iter()
            .fold(self.workspace(folder)?, |it, file| it.ignoring_file(file));
        let plan = self.file.plan.as_ref();
        let mut verifier =
            (self.verifier_for(workspace)).planning(plan.map(|plan| plan.planning(folder)));
        // Build again after each addition, so that an error points at the line that caused it.
        let approvals = plan.and_then(|plan| plan.approvals.as_ref());
        let built = verifier.clone().build();
        let mut built =
            built.map_err(|error| self.source.error_in(approvals.map(Spanned::span), error))?;
        for table in &self.file.check {
            verifier = verifier.check(self.check(table, models)?);
            let with_it = verifier.clone().build();
            built = with_it.map_err(|error| self.source.error_at(&table.name, error))?;
        }
        Ok(built)
    }

    fn workspace(&self, folder: &Path) -> Result<Workspace, ConfigError> {
        let table = &self.file.workspace;
        let root = table.root.as_ref().map(|root| folder.join(root.get_ref()));
        let mut workspace = Workspace::new(root.unwrap_or_else(|| folder.to_owned()));
        for pattern in &table.ignore {
            let ignoring = workspace.ignoring([pattern.get_ref()]);
            workspace = ignoring.map_err(|error| self.source.error_at(pattern, error))?;
        }
        for pattern in &table.protect {
            let protecting = workspace.protecting([pattern.get_ref()]);
            workspace = protecting.map_err(|error| self.source.error_at(pattern, error))?;
        }
        Ok(workspace)
    }

    fn check(&self, table: &CheckTable, models: ModelSource) -> Result<Check, ConfigError> {
        let name = table.name.get_ref();
        let refuse = |why| Err(self.source.error_at(&table.name, why));
        let has_command_keys =
            table.timeout.is_some() || !table.env.is_empty() || !table.inherit_env.is_empty();
        let has_judge_keys = table.model.is_some() || !table.files.is_empty();
        let check = match (&table.command, &table.judge) {
            (Some(_), None) if has_judge_keys => {
                return refuse("`model` and `files` are for a `judge`, and this is a command");
            }
            (None, Some(_)) if has_command_keys => {
                return refuse("`timeout`, `env` and `inherit_env` are for a `command`");
            }
            (Some(command), None) => {
                let CommandLine { program, args } = command.get_ref();
                let mut check = Check::command(name, [program].into_iter().chain(args));
                for Variable(name) in &table.inherit_env {
                    check = check.inherit_env(name);
                }
                for (Variable(name), value) in &table.env {
                    check = check.env(name, value);
                }
                check
            }
            (None, Some(question)) if !question.trim().is_empty() => {
                let profile = table.model.as_ref().map(|it| (&**it.get_ref(), it.span()));
                let (model, cap) = self
                    .model_for(name, profile.as_ref().map(|it| it.0), models)
                    .map_err(|error| {
                        error.or_at(&self.source, profile.map_or(table.name.span(), |it| it.1))
                    })?;
                let judge = Judge::new(model, question).with_max_output_tokens(cap);
                Check::judge(name, table.files.iter().fold(judge, Judge::showing))
            }
            _ => {
                return refuse("a check has either a `command`, or a question in `judge`");
            }
        };
        let mut check =
            check.with_timeout(table.timeout.map_or(Check::DEFAULT_TIMEOUT, |span| span.0));
        if table.each_slice {
            check = check.for_each_slice();
        }
        Ok(check)
    }

    /// Wraps `policy` so that each run is judged with the plan checkpoints that it started with. A
    /// recheck then tests only the policy, and not whether the config has a plan.
    pub fn as_recorded<P: Policy>(&self, policy: P) -> Result<impl Policy + use<P>, ConfigError> {
        let verifier = self.verifier_for(Workspace::new(".")).build();
        Ok(verifier
            .map_err(|error| self.source.error(error))?
            .around(policy))
    }

    fn verifier_for(&self, workspace: Workspace) -> VerifierBuilder {
        let verifier = Verifier::builder(workspace).counting_as_work(Roster::SPAWN_TOOL);
        match self.limits().max_replans {
            Some(replans) => verifier.max_replans(replans),
            None => verifier,
        }
    }

    pub(crate) fn has_checks(&self) -> bool {
        !(self.file.check.is_empty() && self.file.workspace.protect.is_empty())
    }

    pub(crate) fn states_its_workspace(&self) -> bool {
        self.file.workspace.root.is_some()
    }

    /// The name of each check, with its command or its question.
    pub fn checks_in_words(&self) -> impl Iterator<Item = (&str, String)> {
        self.file.check.iter().map(|check| {
            let command = check.command.as_ref().map(Spanned::get_ref);
            let words = command.map(|it| format!("{} {}", it.program, it.args.join(" ")));
            (
                &**check.name.get_ref(),
                words.or(check.judge.clone()).unwrap_or_default(),
            )
        })
    }

    pub(crate) fn judges(&self) -> impl Iterator<Item = &str> {
        let judges = self.file.check.iter().filter(|it| it.judge.is_some());
        judges.map(|check| check.name.get_ref().as_str())
    }

    /// Problems that would keep a run from starting, or a check from ever passing.
    pub async fn lacks_of(&self, verifier: &Verifier) -> Vec<ConfigError> {
        let (source, table) = (&self.source, &self.file.workspace);
        let root = verifier.workspace().root();
        if let Some(stated) = table.root.as_ref().filter(|_| !root.is_dir()) {
            return vec![source.error_at(stated, format!("there is no folder {}", root.display()))];
        }
        let mut lacks = Vec::new();
        for check in &self.file.check {
            let missing = (check.command.as_ref())
                .and_then(|it| CommandLine::missing(it, root, &check.env, source));
            lacks.extend(missing);
        }
        let checklist = self.file.plan.as_ref().and_then(|it| it.checklist.as_ref());
        if let (Some(stated), Err(error)) = (checklist, verifier.check_checklist()) {
            lacks.push(source.error_at(stated, error));
        }
        for pattern in &table.protect {
            let ignored = table.ignore.iter().map(Spanned::get_ref);
            let alone = Workspace::new(root)
                .ignoring(ignored)
                .and_then(|it| it.protecting([pattern.get_ref()]));
            if let Ok(alone) = alone
                && alone.protected().await.is_ok_and(|files| files.is_empty())
            {
                let cause = "no file in the workspace matches this, or all are ignored";
                lacks.push(source.error_at(pattern, cause));
            }
        }
        lacks
    }
}
