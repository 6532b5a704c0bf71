//! What `git stash` would do.

use std::path::PathBuf;

use super::GitCommand;
use crate::impact::{Examiner, Kind};
use crate::repository::{Git, Status};
use crate::shell::is_among;

const NEWEST: &str = "stash@{0}";

impl Examiner<'_> {
    pub(super) fn stash(&mut self, git: &GitCommand<'_>) {
        let (options, verb) = (&git.options, git.options.operand(0));
        if is_among(verb, "list show create store") {
            return;
        }
        if !is_among(verb, "drop clear pop apply branch") {
            return self.make_stash(git);
        }
        let Some(repository) = self.repository(git) else {
            return;
        };
        let entry = match options.operand(if verb == "branch" { 2 } else { 1 }) {
            "" => NEWEST.to_owned(),
            number if number.parse::<u32>().is_ok() => format!("stash@{{{number}}}"),
            name => name.to_owned(),
        };
        let just_made = std::mem::take(&mut self.earlier(&repository).stashed);
        if !is_among(verb, "drop clear") {
            if just_made.is_empty() {
                self.take_from_stash(&repository, &entry);
            }
            return;
        }
        for (path, status) in just_made.iter().filter(|_| entry == NEWEST) {
            self.discard_entry(path, *status);
        }
        // After a new stash each older one has another number, so any of them may be meant.
        let mut older = Vec::new();
        if verb == "clear" || (entry != NEWEST && !just_made.is_empty()) {
            let listed = repository
                .ask(["stash", "list", "--format=%gd"])
                .unwrap_or_default();
            older.extend(listed.lines().map(str::to_owned));
        }
        if older.is_empty() && just_made.is_empty() {
            older.push(entry);
        }
        for entry in older {
            self.drop_stash(git, &repository, &entry);
        }
    }

    fn make_stash(&mut self, git: &GitCommand<'_>) {
        self.authorship.has_stashed = true;
        let (options, verb) = (&git.options, git.options.operand(0));
        let is_whole = verb == "save" || options.from(usize::from(verb == "push")).is_empty();
        let Some(repository) = self.repository_if_known(git).filter(|_| is_whole) else {
            return;
        };
        let mut taken = repository.status(&[]).unwrap_or_default();
        taken.retain(|(_, status)| match status {
            Status::Modified | Status::Added => true,
            Status::Untracked => options.has("u a include-untracked all"),
            Status::Ignored => options.has("a all"),
        });
        for (path, _) in taken
            .iter()
            .filter(|(_, status)| *status != Status::Modified)
        {
            self.check_swept(path);
        }
        if !options.has("p k S patch keep-index staged") {
            self.earlier(&repository).stashed = taken;
        }
    }

    fn take_from_stash(&mut self, repository: &Git, entry: &str) {
        let files = self
            .users_files_in_stash(repository, entry)
            .unwrap_or_default();
        files
            .iter()
            .for_each(|file| self.authorship.note_as_users(file));
        self.authorship.has_stashed = true;
        self.earlier(repository).unstashed.extend(files);
    }

    fn drop_stash(&mut self, git: &GitCommand<'_>, repository: &Git, entry: &str) {
        let Some(files) = self.users_files_in_stash(repository, entry) else {
            return self.cannot_tell(git);
        };
        let is_applied =
            files.iter().all(|file| file.exists()) && repository.agree_on(&[entry], &files);
        for file in files.iter().filter(|_| !is_applied) {
            self.note(
                Kind::DiscardsUncommitted,
                format!("{} in {entry}", self.places.shown(file)),
            );
        }
    }

    /// All the files of a stash, unless the agent made it of its own changes.
    fn users_files_in_stash(&self, repository: &Git, entry: &str) -> Option<Vec<PathBuf>> {
        let id = repository.commit(entry)?;
        let mut stash = repository
            .log(&["-n1", "-m", "--first-parent", &id])?
            .pop()?;
        // A third parent holds the untracked files.
        let untracked = repository
            .log(&["-n1", &format!("{id}^3")])
            .into_iter()
            .flatten();
        stash
            .files
            .extend(untracked.flat_map(|commit| commit.files));
        if self
            .authorship
            .has_committed(&stash, &repository.own_path("objects")?)
        {
            stash.files.clear();
        }
        Some(stash.files)
    }
}
