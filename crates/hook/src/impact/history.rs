//! What a Git command would do to commits, stashes and a remote's branches.

use std::path::PathBuf;

use super::git::GitCommand;
use super::{Examiner, Kind};
use crate::repository::{Git, Status};
use crate::shell::{Word, is_among};

impl Examiner<'_> {
    /// Says whether `subcommand` is one of those that can lose commits.
    pub(super) fn history_command(&mut self, subcommand: &str, git: &GitCommand<'_>) -> bool {
        let options = &git.options;
        let (first, head) = (options.operands.first(), Word::exact("HEAD"));
        match subcommand {
            "reset" if options.has("hard merge keep") && first.is_some() => {
                self.move_branch(git, None, first);
            }
            "checkout" | "switch" if let Some(branch) = options.value("B C force-create") => {
                self.move_branch(git, Some(branch), first.or(Some(&head)));
            }
            "branch" if options.has("r remotes") => {}
            "branch" if options.has("D") || (options.has("d delete") && options.has("f force")) => {
                for branch in &options.operands {
                    self.delete_ref(git, "branches", branch);
                }
            }
            "branch"
                if options.has("M C")
                    || (options.has("m c move copy") && options.has("f force")) =>
            {
                let from = first
                    .filter(|_| options.operands.len() > 1)
                    .unwrap_or(&head);
                self.move_branch(git, options.operands.last(), Some(from));
            }
            "branch" if options.has("f force") && first.is_some() => {
                self.move_branch(git, first, options.operands.get(1).or(Some(&head)));
            }
            "tag" if options.has("d delete") => {
                for tag in &options.operands {
                    self.delete_ref(git, "tags", tag);
                }
            }
            "update-ref" => {
                let branch = first.and_then(|it| it.without("refs/heads/"));
                match (branch, options.has("d")) {
                    (Some(branch), true) => self.delete_ref(git, "branches", &branch),
                    (Some(branch), false) => {
                        self.move_branch(git, Some(&branch), options.operands.get(1))
                    }
                    (None, _) => self.cannot_tell(git),
                }
            }
            "stash" => self.stash(git),
            "push" if !options.has("n dry-run") => self.push(git),
            "filter-branch" | "filter-repo" if !options.has("analyze dry-run") => self.erase(git),
            "reflog" if is_among(options.operand(0), "expire delete drop") => self.erase(git),
            "prune" => self.erase(git),
            "gc" => {
                let is_soon = |when: &str| !when.ends_with("never") && !when.contains("week");
                let mut expiries = git.settings.iter().filter(|it| it.contains("expire"));
                if options.values("prune").any(|it| is_soon(&it.text))
                    || expiries.any(|it| is_soon(it))
                {
                    self.erase(git);
                }
            }
            _ => return is_among(subcommand, "reset checkout switch branch tag push reflog"),
        }
        true
    }

    fn erase(&mut self, git: &GitCommand<'_>) {
        if !git.options.has_in_full("n dry-run") {
            self.note(Kind::ErasesHistory, format!("`{}`", git.whole.shown()));
        }
    }

    /// `branch`, or else the current one, is made to point at `to`.
    fn move_branch(&mut self, git: &GitCommand<'_>, branch: Option<&Word>, to: Option<&Word>) {
        let Some(repository) = self.repository(git) else {
            return;
        };
        let current = || {
            Some(
                repository
                    .ask(["symbolic-ref", "--short", "HEAD"])?
                    .trim()
                    .to_owned(),
            )
        };
        let name = branch.map(|it| it.text.clone()).or_else(current);
        let tip = name
            .as_ref()
            .map_or("HEAD".to_owned(), |it| format!("refs/heads/{it}"));
        let Some(tip) = repository.commit(&tip) else {
            return;
        };
        // With a target that is not known, any commit of the branch may be left behind.
        let kept = to
            .filter(|it| it.is_exact())
            .and_then(|it| repository.commit(&it.text));
        let other = format!("--exclude={}", name.unwrap_or_default());
        let mut selection = vec![&*tip, "--not", &other, "--branches", "--tags", "--remotes"];
        selection.extend(kept.as_deref());
        self.drop_commits(&repository, &selection, "");
    }

    /// `kind` is `branches` or `tags`.
    fn delete_ref(&mut self, git: &GitCommand<'_>, kind: &str, name: &Word) {
        let Some(repository) = self.repository(git) else {
            return;
        };
        let folder = if kind == "tags" { "tags" } else { "heads" };
        let tip = repository.commit(&format!("refs/{folder}/{}", name.text));
        let Some(tip) = tip.filter(|_| name.is_exact()) else {
            return self.cannot_tell(git);
        };
        // Those that the same command deletes keep nothing.
        let names = git
            .options
            .operands
            .iter()
            .map(|it| it.text.trim_start_matches("refs/heads/"));
        let excluded = Vec::from_iter(names.map(|name| format!("--exclude={name}")));
        let (own, mut selection) = (format!("--{kind}"), vec![&*tip, "--not"]);
        selection.extend(excluded.iter().map(String::as_str));
        selection.extend([
            &*own,
            "--remotes",
            if kind == "tags" {
                "--branches"
            } else {
                "--tags"
            },
        ]);
        self.drop_commits(&repository, &selection, &name.text);
    }

    /// Lists the user's commits among those that `selection` gives. `place` says where they are.
    pub(super) fn drop_commits(&mut self, repository: &Git, selection: &[&str], place: &str) {
        for commit in self.users_commits(repository, selection) {
            self.note(Kind::DiscardsCommits, format!("{place} {commit}").trim());
        }
    }

    fn users_commits(&self, repository: &Git, selection: &[&str]) -> Vec<String> {
        let Some(mut commits) = repository.log(selection) else {
            return vec!["(Git cannot list them)".to_owned()];
        };
        if !commits.is_empty()
            && let Some(objects) = repository.objects()
        {
            commits.retain(|commit| !self.authorship.has_committed(commit, &objects));
        }
        let shown = commits
            .iter()
            .map(|it| format!("{:.7} \"{:.60}\"", it.id, it.subject));
        shown.collect()
    }

    fn stash(&mut self, git: &GitCommand<'_>) {
        let (options, verb) = (&git.options, git.options.operand(0));
        if is_among(verb, "list show create store") {
            return;
        }
        let Some(repository) = self.repository(git) else {
            return;
        };
        let entry = match options.operand(if verb == "branch" { 2 } else { 1 }) {
            "" => "stash@{0}".to_owned(),
            number if number.parse::<u32>().is_ok() => format!("stash@{{{number}}}"),
            name => name.to_owned(),
        };
        let was_just_made = self.stashed.contains(&repository.top);
        match verb {
            "drop" | "clear" if was_just_made => {
                self.stashed.clear();
                self.revert(git, &[]);
            }
            "drop" => self.drop_stashes(git, &repository, &[entry]),
            "clear" => {
                let listed = repository
                    .ask(["stash", "list", "--format=%gd"])
                    .unwrap_or_default();
                let mut entries = Vec::from_iter(listed.lines().map(str::to_owned));
                if entries.is_empty() {
                    entries.push(entry);
                }
                self.drop_stashes(git, &repository, &entries);
            }
            "pop" | "apply" | "branch" if was_just_made => self.stashed.clear(),
            "pop" | "apply" | "branch" => {
                for file in self
                    .users_files_in_stash(&repository, &entry)
                    .into_iter()
                    .flatten()
                {
                    self.authorship.note_as_users(&file);
                }
                self.authorship.has_stashed = true;
            }
            _ => self.make_stash(git, &repository),
        }
    }

    fn make_stash(&mut self, git: &GitCommand<'_>, repository: &Git) {
        let options = &git.options;
        let paths = options.from(usize::from(options.operand(0) == "push"));
        let is_whole = paths.is_empty() || options.operand(0) == "save";
        self.authorship.has_stashed = true;
        if is_whole && !options.has("p k S patch keep-index staged") {
            self.stashed.push(repository.top.clone());
        }
        let takes = |status| match status {
            Status::Untracked => options.has("u a include-untracked all"),
            Status::Ignored => options.has("a all"),
            _ => false,
        };
        if !is_whole || !takes(Status::Untracked) {
            return;
        }
        for (path, status) in repository.status(&[]).into_iter().flatten() {
            let is_taken =
                |file: &&PathBuf| takes(status) && file.starts_with(&path) && file.exists();
            if let Some(file) = self.places.guarded.iter().find(is_taken) {
                self.note(Kind::ChangesStepgate, self.places.shown(file));
            }
        }
    }

    fn drop_stashes(&mut self, git: &GitCommand<'_>, repository: &Git, entries: &[String]) {
        for entry in entries {
            match self.users_files_in_stash(repository, entry) {
                None => self.cannot_tell(git),
                Some(files) => {
                    for file in files {
                        let shown = format!("{} in {entry}", self.places.shown(&file));
                        self.note(Kind::DiscardsUncommitted, shown);
                    }
                }
            }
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
            .has_committed(&stash, &repository.objects()?)
        {
            stash.files.clear();
        }
        Some(stash.files)
    }

    fn push(&mut self, git: &GitCommand<'_>) {
        let options = &git.options;
        let refspecs = options.from(usize::from(!options.has_in_full("repo")));
        let is_set = |it: &String| it.contains(".mirror") || it.contains(".push=+");
        let is_forced = options.has_in_full("f force")
            || options.has("d delete mirror prune")
            || git.settings.iter().any(is_set)
            || refspecs
                .iter()
                .any(|it| it.text.len() > 1 && it.text.starts_with(['+', ':']));
        if is_forced {
            return self.note(
                Kind::RewritesSharedHistory,
                format!("`{}`", git.whole.shown()),
            );
        }
        if options.has("force-with-lease")
            && let Some(repository) = self.repository(git)
        {
            self.push_with_lease(&repository, options.operand(0), refspecs);
        }
    }

    /// The lease makes sure that the remote is as it was last fetched. So what would be lost is known: its
    /// commits whose changes the pushed branch does not have, as it does after a rebase.
    fn push_with_lease(&mut self, repository: &Git, remote: &str, refspecs: &[Word]) {
        let mut pairs = Vec::new();
        for refspec in refspecs.iter().map(|it| it.text.as_str()) {
            let (from, to) = refspec.split_once(':').unwrap_or((refspec, refspec));
            let current = || repository.ask(["symbolic-ref", "--short", to]);
            let to = (to == "HEAD")
                .then(current)
                .flatten()
                .unwrap_or_else(|| to.to_owned());
            let to = to.trim().trim_start_matches("refs/heads/");
            pairs.push((from, format!("refs/remotes/{remote}/{to}")));
        }
        if refspecs.is_empty() {
            pairs.push(("HEAD", "@{push}".to_owned()));
        }
        for (from, to) in pairs {
            let (Some(from), Some(to)) = (repository.commit(from), repository.commit(&to)) else {
                continue;
            };
            let lost = ["--cherry-pick", "--right-only", &format!("{from}...{to}")];
            for commit in self.users_commits(repository, &lost) {
                self.note(Kind::RewritesSharedHistory, commit);
            }
        }
    }
}
