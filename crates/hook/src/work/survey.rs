//! Noting the user's unsaved files in a whole project. No verdict depends on that, so it is done while the gate
//! is asked.

use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use super::{Authorship, Finder, Span, Unsaved};
use crate::repository;

/// How many entries of folders are read where Git does not list them.
pub(crate) const SURVEY_BUDGET: usize = 4000;

pub(crate) struct Survey {
    project: PathBuf,
    is_deep: bool,
    finding: JoinHandle<Vec<Unsaved>>,
}

impl Survey {
    /// There is none for a folder that has proved too large.
    pub(crate) fn start(project: &Path, disposable: &[String], known: &Authorship) -> Option<Self> {
        let has_git = repository::is_top(project);
        let (mut finder, top) = (Finder::new(project, disposable), project.to_owned());
        // Git lists an ignored folder as one entry. Its files are read once in a session.
        let is_deep = !(has_git && known.is_surveyed);
        let budget = if is_deep { SURVEY_BUDGET } else { 0 };
        (has_git || !known.has_unnoted_folders()).then(|| Self {
            project: project.to_owned(),
            is_deep,
            finding: thread::spawn(move || finder.below(&top, budget)),
        })
    }

    pub(crate) fn finish(self, authorship: &mut Authorship, running: &[Span]) {
        let joined = self.finding.join();
        let unsaved = joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        authorship.survey(&self.project, &unsaved, running);
        let is_unread =
            |file: &&Unsaved| self.is_deep && !file.is_repository() && file.path.is_dir();
        for folder in unsaved.iter().filter(is_unread) {
            authorship.leave_unnoted(&folder.path);
        }
        authorship.is_surveyed = true;
    }
}
