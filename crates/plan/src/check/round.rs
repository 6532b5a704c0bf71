//! Running some commands together, on one state of the workspace.

use std::borrow::Cow;
use std::io;

use stepgate_core::{CallId, Digest, Invocation, Run};
use stepgate_process::Credentials;

use super::{Check, Evidence};
use crate::record::{self, Record, Setback};
use crate::text::{clipped, listed};
use crate::{Verifier, Workspace};

/// Enough for the output of a few failures, and little enough for a small context window.
const REPORT_BYTES: usize = 6000;

/// What checks are run for: a call, or else the run's claim of completion.
#[derive(Clone, Copy)]
pub(crate) struct Occasion<'a> {
    pub(crate) run: &'a Run,
    pub(crate) call: Option<CallId>,
}

impl<'a> Occasion<'a> {
    pub(crate) fn of(call: &'a Invocation) -> Self {
        Self {
            run: call.run(),
            call: Some(call.id()),
        }
    }

    pub(crate) fn step(self) -> usize {
        self.run.step_count().saturating_sub(1)
    }

    pub(crate) fn stamp(
        self,
        check: &str,
        (passed, output): (bool, String),
        workspace: Digest,
    ) -> Evidence {
        Evidence {
            check: check.to_owned(),
            passed,
            output,
            at: self.run.updated_at(),
            workspace,
            step: self.step(),
            call: self.call,
        }
    }
}

/// What some checks found.
#[derive(Clone, Debug, Default)]
pub(crate) struct Round {
    pub(crate) evidence: Vec<Evidence>,
    /// The protected files that differ from how the run found them.
    pub(crate) tampered: Vec<String>,
    /// The workspace as the last check left it.
    pub(crate) workspace: Option<Digest>,
}

impl Round {
    /// Runs those of `names` that are commands. The agent's go first, so that nothing of its choosing
    /// runs between the operator's and the hash. `hidden` is masked beside each check's own credentials.
    pub(crate) async fn run(
        verifier: &Verifier,
        record: &Record,
        names: &[String],
        occasion: Occasion<'_>,
        hidden: &Credentials,
    ) -> io::Result<Self> {
        let added = (record.added.iter())
            .filter(|(name, _)| verifier.checks().iter().all(|own| own.name != **name))
            .map(|(name, added)| Cow::Owned(Check::command(name, &added.command)));
        let own = verifier.checks().iter().map(Cow::Borrowed);
        let checks: Vec<_> = (added.chain(own))
            .filter(|check| check.as_judge().is_none() && names.contains(&check.name))
            .collect();
        let workspace = verifier.workspace();
        let mut round = Self {
            tampered: tampering(workspace, record, occasion.run).await?,
            ..Self::default()
        };
        for check in &checks {
            round
                .add(check, workspace, record, occasion, hidden)
                .await?;
        }
        // A pass says nothing of what a later check wrote. One more run settles a formatter or a
        // generator, and only what the operator's checks write in that is taken on trust.
        for check in checks
            .iter()
            .filter(|it| !record.added.contains_key(&it.name))
        {
            let own = round.evidence.iter().find(|it| it.check == check.name);
            if round.passed() && own.map(|it| it.workspace) != round.workspace {
                round
                    .add(check, workspace, record, occasion, hidden)
                    .await?;
            }
        }
        for evidence in &mut round.evidence {
            evidence.workspace = round.workspace.unwrap_or(evidence.workspace);
        }
        for file in &mut round.tampered {
            *file = hidden.mask(file);
        }
        Ok(round)
    }

    /// The protected files are compared after each check, or one could rewrite another's tests and a
    /// third put them back.
    async fn add(
        &mut self,
        check: &Check,
        workspace: &Workspace,
        record: &Record,
        occasion: Occasion<'_>,
        hidden: &Credentials,
    ) -> io::Result<()> {
        if !self.tampered.is_empty() {
            return Ok(());
        }
        let found = check.run(workspace.root(), hidden).await;
        self.tampered = tampering(workspace, record, occasion.run).await?;
        self.evidence
            .retain(|it| it.check != check.name && self.tampered.is_empty());
        if self.tampered.is_empty() {
            let digest = workspace.snapshot().await?.digest();
            self.evidence
                .push(occasion.stamp(&check.name, found, digest));
            self.workspace = Some(digest);
        }
        Ok(())
    }

    /// Whether all passed, and one of the operator's was among them.
    pub(crate) fn verifies(&self, record: &Record) -> bool {
        self.passed()
            && self
                .evidence
                .iter()
                .any(|it| !record.added.contains_key(&it.check))
    }

    pub(crate) fn passed(&self) -> bool {
        self.tampered.is_empty() && self.evidence.iter().all(|evidence| evidence.passed)
    }

    /// For the agent. Failures come first, and share the room.
    pub(crate) fn report(&self) -> String {
        if !self.tampered.is_empty() {
            return format!(
                "No check counts while these protected files differ from how the run found them: \
                 {}. Put them back as they were, or if a check writes them, ask for them to be ignored.",
                listed(&self.tampered)
            );
        }
        let (passed, failed): (Vec<_>, Vec<_>) = self.evidence.iter().partition(|it| it.passed);
        let room = REPORT_BYTES / failed.len().max(1);
        let failed = failed.iter().map(|it| clipped(&it.to_string(), room));
        let lines: Vec<_> = (failed.chain(passed.iter().map(ToString::to_string))).collect();
        lines.join("\n")
    }

    pub(crate) fn enter(&self, record: &mut Record, occasion: Occasion<'_>) {
        // A command of the agent's may have written anything, anywhere.
        if (self.evidence.iter()).any(|it| record.added.contains_key(&it.check))
            || !self.tampered.is_empty()
        {
            record.evidence.retain(|_, evidence| !evidence.passed);
        }
        record.setback = None;
        for evidence in &self.evidence {
            (record.evidence).insert(evidence.check.clone(), evidence.clone());
        }
        if !self.passed() {
            let all = occasion.run.last_step().map_or(0, |it| it.calls().len());
            record.setback = Some(Setback {
                step: occasion.step(),
                calls: occasion.call.map_or(all, |call| call.index() + 1),
                report: self.report(),
                tampered: self.tampered.iter().take(100).cloned().collect(),
            });
        }
    }
}

/// Under other patterns than the run began with there is nothing to compare, and the claim of
/// completion is put to a person.
pub(crate) async fn tampering(
    workspace: &Workspace,
    record: &Record,
    run: &Run,
) -> io::Result<Vec<String>> {
    let recorded = record.terms.as_ref().map(|terms| &terms.protected[..]);
    let baseline = record::baseline(run).map_err(io::Error::other)?;
    match baseline.filter(|_| recorded == Some(workspace.protected_patterns())) {
        Some(baseline) => Ok(workspace.protected().await?.changes_since(&baseline)),
        None => Ok(Vec::new()),
    }
}
