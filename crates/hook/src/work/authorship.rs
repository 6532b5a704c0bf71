//! Telling the agent's changes from the user's.
//!
//! A change is the agent's if the file's times fall within one of its calls. A file in which the user had
//! unsaved work stays the user's, whatever the agent writes to it later. So those files are noted before each
//! call that could write them. In doubt, a change is the user's.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::Unsaved;
use crate::repository::Commit;

/// While a call takes longer than this, the user may well be editing.
const BRIEF: Duration = Duration::from_secs(10);
/// How long after a call's end its host may start the hook.
const REPORTING_DELAY: Duration = Duration::from_secs(3);
const MAX_SPANS: usize = 2000;
const MAX_UNTRACKED: usize = 2000;
const MAX_UNNOTED: usize = 100;

/// What one call of the agent's may write.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Reach {
    /// The files and folders that it says it writes.
    pub(crate) named: Vec<String>,
    /// Where it moves files to. They keep their times.
    pub(crate) moved_to: Vec<String>,
    /// The files that a program goes on writing in the background.
    pub(crate) logs: Vec<String>,
    /// Whether it runs a program that may write anything.
    pub(crate) is_opaque: bool,
    /// Whether one of those may be meant to change sources, as a test or a build is not.
    pub(crate) may_edit: bool,
}

/// When one call of the agent's ran, and what it may have written.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Span {
    start: SystemTime,
    pub(crate) end: SystemTime,
    reach: Reach,
}

impl Span {
    /// A call that has begun at `start`, as far as it counts before its end is known.
    pub(crate) fn open(start: SystemTime, reach: Reach) -> Self {
        let end = start + BRIEF;
        Self { start, end, reach }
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
        covers(&self.reach.named, path)
    }

    fn may_make(&self, path: &Path) -> bool {
        self.reach.is_opaque || self.names(path)
    }

    fn may_edit(&self, path: &Path) -> bool {
        self.names(path) || (self.reach.may_edit && self.end <= self.start + BRIEF)
    }
}

fn covers(places: &[String], path: &Path) -> bool {
    places.iter().any(|place| path.starts_with(place))
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub(crate) struct Authorship {
    spans: Vec<Span>,
    /// The files that have held the user's unsaved work, each with when it was found to hold none any more.
    users: BTreeMap<String, Option<SystemTime>>,
    /// The folders that hold more files of the user's than are noted.
    unnoted: Vec<String>,
    /// After a stash, a clean file may yet get the user's changes back.
    pub(crate) has_stashed: bool,
    /// Whether the ignored folders have been looked through.
    pub(super) is_surveyed: bool,
}

impl Authorship {
    pub(crate) fn add(&mut self, span: Span) {
        if span.reach.is_opaque || !span.reach.named.is_empty() {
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
        let Some(times) = Times::of(path).filter(|_| !self.is_users(path)) else {
            return false;
        };
        if file.is_tracked {
            // A change of mode leaves the time of the last write as it was.
            let has_changed = |span: &Span| span.holds(times.changed) && span.names(path);
            let has_edited = |span: &Span| span.holds(times.modified) && span.may_edit(path);
            return spans().any(|span| has_edited(span) || has_changed(span));
        }
        // A program that replaces a file gives it a new birth, which tells nothing where files are not noted.
        let is_new =
            || !covers(&self.unnoted, path) || path.parent().is_some_and(|it| self.has_made(it));
        let wrote = |time| {
            spans().any(|it| it.holds(time) && (it.names(path) || (it.reach.is_opaque && is_new())))
        };
        let was_moved = |span: &Span| {
            let is_untouched = times.modified <= span.end || wrote(times.modified);
            covers(&span.reach.moved_to, path) && times.born <= span.end && is_untouched
        };
        // What is unpacked or copied may keep an older time. A folder's time changes with its files.
        let is_untouched = times.modified <= times.born || path.is_dir() || wrote(times.modified);
        let is_log = || spans().any(|span| covers(&span.reach.logs, path));
        (wrote(times.born) && (is_untouched || is_log())) || spans().any(was_moved)
    }

    /// Whether the last write to the file at `path` was made while none of the agent's calls could write it.
    pub(crate) fn was_written_by_the_user(&self, path: &Path, running: &[Span]) -> bool {
        let mut spans = self.spans.iter().chain(running);
        let is_outside =
            |times: Times| !spans.any(|it| it.holds(times.changed) && it.may_make(path));
        Times::of(path).is_some_and(is_outside)
    }

    /// Whether the agent made the file at `path` in a call that named it, and nobody has written it since.
    pub(crate) fn has_written(&self, path: &Path) -> bool {
        let file = Unsaved::untracked(path.to_owned());
        self.has_made_by_name(path) && path.is_file() && self.is_agents(&file)
    }

    /// Whether the agent made what is at `path`, in a call that named just that.
    pub(crate) fn has_made_by_name(&self, path: &Path) -> bool {
        let is_named = |span: &&Span| span.reach.named.iter().any(|named| path == named);
        let born = || path.metadata().and_then(|it| it.created());
        let mut spans = self.spans.iter().filter(is_named);
        spans.any(|span| born().is_ok_and(|born| span.holds(born)))
    }

    /// Whether the agent made `folder`.
    pub(crate) fn has_made(&self, folder: &Path) -> bool {
        let born = folder.metadata().and_then(|it| it.created());
        let made = |born| {
            self.spans
                .iter()
                .any(|it| it.holds(born) && it.may_make(folder))
        };
        folder.is_dir() && born.is_ok_and(made)
    }

    /// Whether the agent made `commit`, of changes that were its own.
    ///
    /// A commit gives its time only in whole seconds, so that of its file in `objects` is used. If the two are
    /// far apart, the commit is a rewrite of an earlier one, and it is that one which counts.
    pub(crate) fn has_committed(&self, commit: &Commit, objects: &Path) -> bool {
        let file = (commit.id.split_at_checked(2)).map(|(fan, rest)| objects.join(fan).join(rest));
        let Some(written) = file.and_then(|file| Times::of(&file)).map(|it| it.modified) else {
            return false;
        };
        let authored = UNIX_EPOCH + Duration::from_secs(commit.authored_at);
        let second = authored..authored + Duration::from_secs(1);
        let (made, is_rewritten) = (written.min(second.end), !second.contains(&written));
        let has_authored = |span: &Span| span.start < second.end && second.start <= span.end;
        let held_users_work = |file: &PathBuf| {
            let noted = self.users.get(&*file.to_string_lossy());
            noted.is_some_and(|saved_at| saved_at.is_none_or(|saved_at| made < saved_at))
        };
        self.spans.iter().any(|span| span.holds(written))
            && (!is_rewritten || self.spans.iter().any(has_authored))
            && !commit.files.iter().any(held_users_work)
    }

    fn is_users(&self, path: &Path) -> bool {
        self.users.get(&*path.to_string_lossy()) == Some(&None)
    }

    /// The files at or below `path` that are noted as the user's.
    pub(crate) fn users_below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
        let start = path.to_string_lossy().into_owned();
        let near = self.users.range(start.clone()..);
        let near = near.take_while(move |(file, _)| file.starts_with(&start));
        let unsaved = near.filter(|(_, saved_at)| saved_at.is_none());
        (unsaved.map(|(file, _)| PathBuf::from(file))).filter(move |file| file.starts_with(path))
    }

    /// Those of them that the agent has moved there.
    pub(crate) fn moved_below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
        self.users_below(path).filter(|file| self.was_moved(file))
    }

    fn was_moved(&self, file: &Path) -> bool {
        self.spans
            .iter()
            .any(|span| covers(&span.reach.moved_to, file))
    }

    /// Notes the user's files, given all that is `unsaved` at or below `path`. What a call that is still
    /// `running` may have written is left open.
    pub(crate) fn survey(&mut self, path: &Path, unsaved: &[Unsaved], running: &[Span]) {
        if !self.has_stashed {
            let paths = HashSet::<&Path>::from_iter(unsaved.iter().map(|it| &*it.path));
            // A file in a generated folder is not listed, though it may have been moved there.
            let is_saved = |file: &PathBuf| {
                !self.was_moved(file) && !file.ancestors().any(|it| paths.contains(it))
            };
            for file in Vec::from_iter(self.users_below(path).filter(is_saved)) {
                self.users
                    .insert(file.to_string_lossy().into_owned(), Some(SystemTime::now()));
            }
        }
        for file in unsaved.iter().filter(|file| !file.path.is_dir()) {
            if self.is_users(&file.path) || self.is_agents_with(file, running) {
                continue;
            }
            if file.is_tracked || self.users.len() < MAX_UNTRACKED {
                self.note_as_users(&file.path);
            } else if let Some(folder) = file.path.parent() {
                self.leave_unnoted(folder);
            }
        }
    }

    pub(super) fn leave_unnoted(&mut self, folder: &Path) {
        if covers(&self.unnoted, folder) {
            return;
        }
        let is_full = self.unnoted.len() >= MAX_UNNOTED;
        self.unnoted.push(if is_full {
            "/".to_owned()
        } else {
            folder.display().to_string()
        });
    }

    pub(super) fn has_unnoted_folders(&self) -> bool {
        !self.unnoted.is_empty()
    }

    pub(crate) fn note_as_users(&mut self, file: &Path) {
        self.users.insert(file.to_string_lossy().into_owned(), None);
    }

    /// For a file whose unsaved work a person has let go.
    pub(crate) fn forget(&mut self, file: &str) {
        self.users.remove(file);
    }
}

#[derive(Clone, Copy)]
struct Times {
    /// Not every file system knows this. It is then the time of the last write.
    born: SystemTime,
    modified: SystemTime,
    /// When its content, its mode or its name last changed.
    changed: SystemTime,
}

impl Times {
    fn of(path: &Path) -> Option<Self> {
        let file = path.symlink_metadata().ok()?;
        let modified = file.modified().ok()?;
        let changed = Duration::new(
            file.ctime().try_into().ok()?,
            file.ctime_nsec().try_into().ok()?,
        );
        Some(Self {
            born: file.created().unwrap_or(modified),
            modified,
            changed: UNIX_EPOCH + changed,
        })
    }
}
