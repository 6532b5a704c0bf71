//! How the workspace was before the agent's work, which its checks compare against.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stepgate_core::{BoxError, Digest};
use stepgate_plan::{Snapshot, Verifier};

use super::Hook;
use crate::impact::Findings;
use crate::{Session, Setup, repository};

#[derive(Deserialize, Serialize)]
pub(super) struct Baseline {
    /// There is none if the workspace could not be read. The checks then say why.
    pub(super) workspace: Option<Digest>,
    pub(super) protected: Snapshot,
    /// Whether the checks still failed when the agent was last let go.
    pub(super) was_failing: bool,
    /// Whether protected files still differed then.
    pub(super) was_tampered: bool,
}

impl Baseline {
    pub(super) async fn of(verifier: &Verifier) -> io::Result<Self> {
        let workspace = verifier.workspace();
        Ok(Self {
            workspace: workspace.snapshot().await.ok().map(|files| files.digest()),
            protected: workspace.protected().await?,
            was_failing: false,
            was_tampered: false,
        })
    }
}

/// By the top folder of the project, or of a worktree. They can be large, so they have a file of their own.
pub(super) struct Baselines(pub(super) BTreeMap<PathBuf, Baseline>);

impl Baselines {
    pub(super) fn read(session: &Session) -> Self {
        let bytes = std::fs::read(session.baseline_path()).unwrap_or_default();
        Self(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    pub(super) fn save(&self, session: &Session) -> io::Result<()> {
        let write = |file: &mut dyn io::Write| Ok(serde_json::to_writer(file, &self.0)?);
        stepgate_text::file::replace(&session.baseline_path(), 0o600, write)
    }
}

impl<S: Setup> Hook<'_, S> {
    /// Notes how the workspace is before the agent's first change. So what the user changed between two turns
    /// is not the agent's doing.
    pub(super) async fn before_work(
        &self,
        findings: &Findings,
        session: &mut Session,
    ) -> Result<(), BoxError> {
        let project = session.project().to_owned();
        let folders = findings.commands.iter().map(|command| &command.folder.text);
        let paths = folders
            .chain(&findings.reach.named)
            .map(Path::new)
            .chain([self.event.folder()]);
        let worktrees = paths.filter_map(|path| repository::worktree_of(path, &project));
        for top in [&*project].into_iter().chain(worktrees) {
            if session.state.working_in.iter().any(|known| known == top) {
                continue;
            }
            let Some(verifier) = self.setup.verifier(top, false)? else {
                return Ok(());
            };
            let (mut baselines, mut baseline) =
                (Baselines::read(session), Baseline::of(&verifier).await?);
            if let Some(earlier) = baselines.0.remove(top) {
                baseline.was_failing = earlier.was_failing;
                if earlier.was_tampered {
                    (baseline.protected, baseline.was_tampered) = (earlier.protected, true);
                }
            }
            baselines.0.insert(top.to_owned(), baseline);
            baselines.save(session)?;
            session.state.working_in.push(top.to_owned());
        }
        Ok(())
    }

    /// The user speaks, and the agent's last turn was cut short or left protected files changed. Those that the
    /// user has written meanwhile count as they are now.
    pub(super) async fn accept_the_users_changes(&self, session: &Session) -> Result<(), BoxError> {
        let (mut baselines, state) = (Baselines::read(session), &session.state);
        let mut has_changed = false;
        for (top, baseline) in &mut baselines.0 {
            let is_in_use =
                top.exists() && (baseline.was_tampered || state.working_in.contains(top));
            let Some(verifier) = self.setup.verifier(top, false)?.filter(|_| is_in_use) else {
                continue;
            };
            let (workspace, running) = (verifier.workspace(), state.running());
            let now = workspace.protected().await?;
            for name in now.changes_since(&baseline.protected) {
                if state
                    .authorship
                    .was_written_by_the_user(&workspace.root().join(&name), &running)
                {
                    baseline.protected.accept(&name, &now);
                    has_changed = true;
                }
            }
        }
        if has_changed {
            baselines.save(session)?;
        }
        Ok(())
    }
}
