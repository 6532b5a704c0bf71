//! Putting the checks, the workspace and the rules of planning together.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stepgate_core::{FnTool, GateBuilder, InvalidInput, Policy, Run};

use crate::check::Means;
use crate::checkpoint::Checkpoints;
use crate::outline::check_name;
use crate::record::{Record, Terms};
use crate::{Check, Checkpoint, Mode, Snapshot, Unreadable, Workspace, checklist, prompts, tools};

/// The rules under which an agent keeps a plan.
#[derive(Clone, Debug)]
pub struct Planning {
    mode: Mode,
    checkpoints: Option<BTreeSet<Checkpoint>>,
    checklist: Option<PathBuf>,
}

impl Planning {
    /// The agent writes the plan. In [`Mode::HumanInLoop`] a person is asked at every checkpoint.
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            checkpoints: None,
            checklist: None,
        }
    }

    /// Asks a person at these only. It is an error in any other mode than [`Mode::HumanInLoop`].
    #[must_use]
    pub fn asking_at(mut self, checkpoints: impl IntoIterator<Item = Checkpoint>) -> Self {
        self.checkpoints = Some(checkpoints.into_iter().collect());
        self
    }

    /// Takes each run's plan from a Markdown checklist, which the agent cannot rewrite. A box is
    /// ticked when its task is verified. A relative path starts at the workspace.
    #[must_use]
    pub fn from_checklist(mut self, file: impl Into<PathBuf>) -> Self {
        self.checklist = Some(file.into());
        self
    }
}

/// Builds a [`Verifier`].
#[derive(Clone, Debug)]
#[must_use]
pub struct VerifierBuilder(Rules);

#[derive(Clone, Debug)]
struct Rules {
    workspace: Workspace,
    checks: Vec<Check>,
    planning: Option<Planning>,
    max_replans: u32,
    working_tools: Vec<String>,
    /// How the protected files were before the work, if that was before the run.
    baseline: Option<Snapshot>,
}

impl VerifierBuilder {
    /// Adds a mandatory check.
    pub fn check(mut self, check: Check) -> Self {
        self.0.checks.push(check);
        self
    }

    /// Has the agent keep a plan, every slice of which must pass.
    pub fn planning(mut self, planning: impl Into<Option<Planning>>) -> Self {
        self.0.planning = planning.into();
        self
    }

    /// Sets how often the agent may rewrite its plan or have a proposed completion refused: 3 by
    /// default. The next time pauses the run, and resuming it allows as many again.
    pub fn max_replans(mut self, replans: u32) -> Self {
        self.0.max_replans = replans;
        self
    }

    /// Applies the checkpoints to a read-only tool as if it were a mutation. Use it for a tool that
    /// has others do work, such as one that starts child runs.
    pub fn counting_as_work(mut self, tool: impl Into<String>) -> Self {
        self.0.working_tools.push(tool.into());
        self
    }

    /// Checks that the parts fit each other. It reads no file.
    pub fn build(mut self) -> Result<Verifier, InvalidInput> {
        let mut names = HashSet::new();
        for check in &self.0.checks {
            let name = check.name();
            check_name("check name", name).map_err(|error| InvalidInput::new(error.0))?;
            let problem = match &check.means {
                _ if !names.insert(name) => "is the name of two checks",
                Means::Command(it, _) if it.words.is_empty() => "has an empty command",
                Means::Judge(_) if check.each_slice => "is a judge, and is asked only at the end",
                _ => continue,
            };
            return Err(InvalidInput::new(format!("`{name}` {problem}")));
        }
        if let Some(planning) = &mut self.0.planning {
            if planning.checkpoints.is_some() && planning.mode != Mode::HumanInLoop {
                return Err(InvalidInput::new(format!(
                    "the mode {} asks for no approvals: only {} does",
                    planning.mode,
                    Mode::HumanInLoop
                )));
            }
            if let Some(file) = &mut planning.checklist {
                *file = self.0.workspace.root().join(&file);
                // Otherwise ticking a box would make the evidence for it stale.
                self.0.workspace = self.0.workspace.ignoring_file(file);
            }
        }
        Ok(Verifier(Arc::new(self.0)))
    }
}

/// Holds runs to their checks and plans. Cloning is cheap.
///
/// It has three parts, which [`install`](Self::install) puts in a gate together: tools, a
/// [`CompletionCheck`](stepgate_core::CompletionCheck), and checkpoints around the policy. They
/// govern root runs. What a child run does is verified when its root proposes completion.
#[derive(Clone, Debug)]
pub struct Verifier(Arc<Rules>);

impl Verifier {
    /// Starts building one for work that is done in `workspace`.
    pub fn builder(workspace: Workspace) -> VerifierBuilder {
        VerifierBuilder(Rules {
            workspace,
            checks: Vec::new(),
            planning: None,
            max_replans: 3,
            working_tools: Vec::new(),
            baseline: None,
        })
    }

    /// Gives `gate` all its parts. The checkpoints go around whatever policy the gate is given. An
    /// automatic run refuses steering only under [`Mode::limits`].
    pub fn install(&self, gate: GateBuilder) -> GateBuilder {
        let verifier = self.clone();
        gate.tools(self.tools())
            .completion_check(self.clone())
            .around_policy(move |policy| verifier.around(policy))
    }

    /// The tools with which an agent runs checks and keeps its plan.
    pub fn tools(&self) -> Vec<FnTool> {
        tools::of(self)
    }

    /// `policy`, with the approvals that the mode asks for. What `policy` refuses stays refused.
    pub fn around<P: Policy>(&self, policy: P) -> impl Policy + use<P> {
        let verifier = self.clone();
        Checkpoints { verifier, policy }
    }

    /// What to add to the agent's instructions. They only save steps: the checks hold even if the
    /// agent ignores them.
    pub fn instructions(&self) -> String {
        let mut parts = match (self.mode(), self.checklist()) {
            (None, _) => Vec::new(),
            (Some(_), None) => vec![prompts::WRITE_A_PLAN, prompts::WORK_THE_PLAN],
            (Some(_), Some(_)) => vec![prompts::FOLLOW_THE_CHECKLIST, prompts::WORK_THE_PLAN],
        };
        if self.has_commands() {
            parts.push(prompts::CHECKS_DECIDE);
        }
        parts.join(" ")
    }

    /// Says what is wrong with the checklist as it is now, if there is one.
    pub fn check_checklist(&self) -> io::Result<()> {
        let import = |file| checklist::import(file, &mut Record::default());
        self.checklist().map_or(Ok(()), import)
    }

    /// Where the work is done.
    pub fn workspace(&self) -> &Workspace {
        &self.0.workspace
    }

    /// The mandatory checks.
    pub fn checks(&self) -> &[Check] {
        &self.0.checks
    }

    /// The mode, if the agent keeps a plan.
    pub fn mode(&self) -> Option<Mode> {
        Some(self.0.planning.as_ref()?.mode)
    }

    /// The file that plans come from.
    pub fn checklist(&self) -> Option<&Path> {
        self.0.planning.as_ref()?.checklist.as_deref()
    }

    /// This verifier with no plan and no second try, for work that began at `baseline`.
    pub(crate) fn for_one_claim(&self, baseline: Snapshot) -> Self {
        Self(Arc::new(Rules {
            planning: None,
            max_replans: 0,
            baseline: Some(baseline),
            ..Rules::clone(&self.0)
        }))
    }

    /// How the protected files are before the work.
    pub(crate) async fn baseline(&self) -> io::Result<Snapshot> {
        match &self.0.baseline {
            Some(baseline) => Ok(baseline.clone()),
            None => self.workspace().protected().await,
        }
    }

    pub(crate) fn max_replans(&self) -> u32 {
        self.0.max_replans
    }

    pub(crate) fn has_commands(&self) -> bool {
        self.checks().iter().any(|check| check.as_judge().is_none())
    }

    pub(crate) fn is_idle(&self) -> bool {
        let protects = !self.workspace().protected_patterns().is_empty();
        self.checks().is_empty() && self.mode().is_none() && !protects
    }

    pub(crate) fn counts_as_work(&self, tool: &str) -> bool {
        self.0.working_tools.iter().any(|name| name == tool)
    }

    pub(crate) fn checkpoints(&self) -> BTreeSet<Checkpoint> {
        match &self.0.planning {
            Some(planning) if planning.mode == Mode::HumanInLoop => {
                let all = || Checkpoint::ALL.iter().copied().collect();
                planning.checkpoints.clone().unwrap_or_else(all)
            }
            _ => BTreeSet::new(),
        }
    }

    pub(crate) fn terms(&self) -> Terms {
        let checks = self.checks().iter();
        Terms {
            mode: self.mode(),
            checkpoints: self.checkpoints(),
            checks: checks.map(|it| (it.name.clone(), it.terms())).collect(),
            protected: self.workspace().protected_patterns().to_vec(),
            workspace: self.workspace().identity(),
        }
    }

    /// The run's record, with whatever this verifier asks beyond the terms that the run began under.
    pub(crate) fn record_of(&self, run: &Run) -> Result<Record, Unreadable> {
        let (mut record, now) = (Record::of(run)?, self.terms());
        let terms = record.terms.get_or_insert_with(|| now.clone());
        terms.mode = terms.mode.or(now.mode);
        terms.checkpoints.extend(now.checkpoints);
        for (name, check) in now.checks {
            let each_slice = check.each_slice;
            terms.checks.entry(name).or_insert(check).each_slice |= each_slice;
        }
        Ok(record)
    }
}
