//! Telling the agent's changes from the user's.
//!
//! A change is the agent's if the file's times fall within one of its calls. A file in which the user had
//! unsaved work stays the user's, whatever the agent writes to it later. So those files are noted before each
//! call that could write them. In doubt, a change is the user's.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::Unsaved;
use crate::repository::Commit;

/// While a call takes longer than this, as tests do, the user may well be editing.
const BRIEF: Duration = Duration::from_secs(10);
/// How long after a call's end its host may start the hook.
const REPORTING_DELAY: Duration = Duration::from_secs(3);
const MAX_SPANS: usize = 2000;
const MAX_UNTRACKED: usize = 2000;

/// When one call of the agent's ran, and what it may have written.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Span {
    pub(crate) start: SystemTime,
    pub(crate) end: SystemTime,
    /// The files and folders that it says it writes.
    pub(crate) named: Vec<String>,
    /// Whether it ran a program that may write anything.
    pub(crate) is_opaque: bool,
}

impl Span {
    /// A call that has begun at `start`, as far as it counts before its end is known.
    pub(crate) fn open(start: SystemTime, named: Vec<String>, is_opaque: bool) -> Self {
        Self {
            start,
            end: start + BRIEF,
            named,
            is_opaque,
        }
    }

    /// The call has ended at `end`. If the host says how long it `ran`, the time before that was spent at the
    /// host's own prompt, where the user may have been editing.
    pub(crate) fn ending(self, end: SystemTime, ran: Option<Duration>) -> Self {
        let began = ran.and_then(|ran| end.checked_sub(ran.saturating_add(REPORTING_DELAY)));
        Self {
            start: began.map_or(self.start, |began| began.max(self.start)),
            end,
            ..self
        }
    }

    fn holds(&self, time: SystemTime) -> bool {
        (self.start..=self.end).contains(&time)
    }

    fn names(&self, path: &Path) -> bool {
        self.named.iter().any(|named| path.starts_with(named))
    }
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub(crate) struct Authorship {
    spans: Vec<Span>,
    /// The files that have held the user's unsaved work, and whether each still does.
    users: BTreeMap<String, bool>,
    /// The user has more untracked files than are noted.
    pub(crate) is_incomplete: bool,
    /// After a stash, a clean file may yet get the user's changes back.
    pub(crate) has_stashed: bool,
}

impl Authorship {
    pub(crate) fn add(&mut self, span: Span) {
        if span.is_opaque || !span.named.is_empty() {
            self.spans.push(span);
            self.spans
                .drain(..self.spans.len().saturating_sub(MAX_SPANS));
        }
    }

    /// Whether all that is unsaved in `file` is the agent's doing.
    pub(crate) fn is_agents(&self, file: &Unsaved) -> bool {
        self.is_agents_with(file, &[])
    }

    fn is_agents_with(&self, file: &Unsaved, running: &[Span]) -> bool {
        let (path, spans) = (&file.path, || self.spans.iter().chain(running));
        let Some((born, modified)) = times(path).filter(|_| !self.is_users(path)) else {
            return false;
        };
        if file.is_tracked {
            let is_brief = |span: &Span| span.end <= span.start + BRIEF;
            let may_write = |span: &Span| span.names(path) || (span.is_opaque && is_brief(span));
            return spans().any(|span| span.holds(modified) && may_write(span));
        }
        // A program that replaces a file gives it a new birth, and not every file of the user's is noted.
        let is_new = || !self.is_incomplete || path.parent().is_some_and(|it| self.has_made(it));
        let wrote = |time| {
            spans().any(|it| it.holds(time) && (it.names(path) || (it.is_opaque && is_new())))
        };
        // What is unpacked or copied may keep an older time. A folder's time changes with its files.
        wrote(born) && (modified <= born || path.is_dir() || wrote(modified))
    }

    /// Whether the agent made the file at `path` in a call that named it, and nobody has written it since.
    pub(crate) fn has_written(&self, path: &Path) -> bool {
        let file = Unsaved {
            path: path.to_owned(),
            is_tracked: false,
        };
        self.has_made_by_name(path) && path.is_file() && self.is_agents(&file)
    }

    /// Whether the agent made what is at `path`, in a call that named just that.
    pub(crate) fn has_made_by_name(&self, path: &Path) -> bool {
        let is_named = |span: &&Span| span.named.iter().any(|named| path == named);
        let born = || path.metadata().and_then(|it| it.created());
        let mut spans = self.spans.iter().filter(is_named);
        spans.any(|span| born().is_ok_and(|born| span.holds(born)))
    }

    /// Whether the agent made `folder`.
    pub(crate) fn has_made(&self, folder: &Path) -> bool {
        let born = folder.metadata().and_then(|it| it.created());
        let made = |span: &Span, born| span.holds(born) && (span.is_opaque || span.names(folder));
        born.is_ok_and(|born| folder.is_dir() && self.spans.iter().any(|span| made(span, born)))
    }

    /// Whether the agent made `commit`, of changes that were its own. A commit gives its time only in whole
    /// seconds, so that of its file in `objects` decides.
    pub(crate) fn has_committed(&self, commit: &Commit, objects: &Path) -> bool {
        let file = (commit.id.split_at_checked(2)).map(|(fan, rest)| objects.join(fan).join(rest));
        let Some((_, written)) = file.and_then(|file| times(&file)) else {
            return false;
        };
        let authored = UNIX_EPOCH + Duration::from_secs(commit.authored_at + 1);
        let is_users = |file: &PathBuf| self.users.contains_key(&*file.to_string_lossy());
        self.spans
            .first()
            .is_some_and(|first| first.start <= authored)
            && self.spans.iter().any(|span| span.holds(written))
            && !commit.files.iter().any(is_users)
    }

    fn is_users(&self, path: &Path) -> bool {
        self.users.get(&*path.to_string_lossy()) == Some(&true)
    }

    /// The files at or below `path` that are noted as the user's.
    pub(crate) fn users_below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
        let start = path.to_string_lossy().into_owned();
        let near = self.users.range(start.clone()..);
        let near = near.take_while(move |(file, _)| file.starts_with(&start));
        let unsaved = near.filter(|(_, is_unsaved)| **is_unsaved);
        (unsaved.map(|(file, _)| PathBuf::from(file))).filter(move |file| file.starts_with(path))
    }

    /// Notes the user's files, given all that is `unsaved` at or below `path`. What a call that is still
    /// `running` may have written is left open.
    pub(crate) fn survey(&mut self, path: &Path, unsaved: &[Unsaved], running: &[Span]) {
        if !self.has_stashed {
            let paths = HashSet::<&Path>::from_iter(unsaved.iter().map(|it| &*it.path));
            let is_saved = |file: &PathBuf| !file.ancestors().any(|it| paths.contains(it));
            for file in Vec::from_iter(self.users_below(path).filter(is_saved)) {
                self.users
                    .insert(file.to_string_lossy().into_owned(), false);
            }
        }
        for file in unsaved.iter().filter(|file| !file.path.is_dir()) {
            if self.is_users(&file.path) || self.is_agents_with(file, running) {
                continue;
            }
            if file.is_tracked || self.users.len() < MAX_UNTRACKED {
                self.note_as_users(&file.path);
            } else {
                self.is_incomplete = true;
            }
        }
    }

    pub(crate) fn note_as_users(&mut self, file: &Path) {
        self.users.insert(file.to_string_lossy().into_owned(), true);
    }

    /// For a file whose unsaved work a person has let go.
    pub(crate) fn forget(&mut self, file: &str) {
        self.users.remove(file);
    }
}

/// When a file was made and last written. Not every file system knows the first.
fn times(path: &Path) -> Option<(SystemTime, SystemTime)> {
    let file = path.symlink_metadata().ok()?;
    let modified = file.modified().ok()?;
    Some((file.created().unwrap_or(modified), modified))
}
