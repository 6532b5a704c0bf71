//! What a Git command would do to the files of its working tree.

use std::path::Path;

use super::GitCommand;
use crate::impact::files::LOSS_BUDGET;
use crate::impact::{Examiner, Kind};
use crate::places::{real, real_but_last};
use crate::repository::{Git, Status};
use crate::shell::{Command, Options, PIPED_ITEMS, Word, is_among};

impl Examiner<'_> {
    /// Says whether there is nothing more to `subcommand` than what it does to these files.
    pub(super) fn working_tree_command(&mut self, subcommand: &str, git: &GitCommand<'_>) -> bool {
        let options = &git.options;
        match subcommand {
            "reset" if options.has("hard merge") => self.revert(git, &[]),
            "checkout" => self.checkout(git),
            "switch" if options.has("f force discard-changes") => self.revert(git, &[]),
            "restore" if options.has("W worktree") || !options.has("S staged") => {
                self.revert_named(git, &options.operands);
            }
            "rm" if !options.has("cached n dry-run") => {
                self.check_named(git, &options.operands);
                if options.has("f force") {
                    self.revert_named(git, &options.operands);
                }
            }
            "mv" => self.copier(&Command {
                program: subcommand.to_owned(),
                args: options.operands.clone(),
                folder: git.folder.clone(),
                ..Command::default()
            }),
            "add" if let Some(repository) = self.repository_if_known(git) => {
                self.earlier(&repository).has_added = true;
            }
            "apply" if options.has("R reverse") => self.undo_through_a_pipe(git.whole, "diff"),
            "clean" if !options.has("n dry-run") => self.clean(git),
            "checkout-index" if options.has("f force") => self.revert(git, &options.operands),
            "read-tree" if options.has("u") && options.has("reset") => self.revert(git, &[]),
            "rebase" | "merge" | "cherry-pick" | "revert" | "am" if options.has("abort skip") => {
                self.abort(subcommand, git);
            }
            "submodule" if options.operand(0) == "foreach" => {
                let words = git
                    .whole
                    .args
                    .iter()
                    .skip_while(|it| it.text != "foreach")
                    .skip(1);
                let words = words.skip_while(|it| it.text.starts_with('-'));
                let script = Vec::from_iter(words.map(|it| it.text.as_str())).join(" ");
                self.shell(&script, Word::unknown("each submodule"));
            }
            "submodule" if options.has("f force") => self.revert(git, options.from(1)),
            "worktree" if options.operand(0) == "remove" && options.has("f force") => {
                for path in options.from(1).iter().map(|it| it.starting_at(&git.folder)) {
                    let folder = real(Path::new(&path.text));
                    if !folder.exists() && !self.is_made_first(&folder) {
                        self.cannot_tell(git);
                    }
                    self.delete(&path);
                }
            }
            "clone" | "init" | "worktree" => self.new_repository(subcommand, git),
            "config" => self.configure(git),
            "restore" | "rm" | "clean" | "checkout-index" | "read-tree" | "rebase" | "merge"
            | "cherry-pick" | "revert" | "am" | "submodule" => {}
            _ => return false,
        }
        // These may move a branch too.
        !is_among(subcommand, "reset checkout switch")
    }

    fn checkout(&mut self, git: &GitCommand<'_>) {
        let options = &git.options;
        let paths = match options.dashes_at {
            Some(at) => options.from(at),
            None if options.has_in_full("b B orphan") => &[],
            None => {
                let repository = Git::at(Path::new(&git.folder.text));
                let is_commit = |name: &Word| {
                    let is_file = Path::new(&name.starting_at(&git.folder).text).exists();
                    !is_file || repository.is_some_and(|it| it.commit(&name.text).is_some())
                };
                // `git checkout "$branch"` refuses to overwrite anything.
                let first = options
                    .operands
                    .first()
                    .filter(|it| it.is_exact() || (it.is_unknown() && it.text != PIPED_ITEMS));
                options.from(usize::from(first.is_some_and(is_commit)))
            }
        };
        if !paths.is_empty() || options.has("pathspec-from-file") {
            self.revert_named(git, paths);
        } else if options.has("f force p patch") {
            self.revert(git, &[]);
        }
    }

    /// A rebase goes back as `reset --hard` does. The others keep what is not staged.
    fn abort(&mut self, subcommand: &str, git: &GitCommand<'_>) {
        let Some(repository) = self.repository(git) else {
            return;
        };
        if is_among(subcommand, "rebase am") {
            if ["rebase-merge", "rebase-apply"]
                .iter()
                .any(|it| repository.own_path(it).is_some_and(|it| it.exists()))
            {
                self.revert(git, &[]);
            }
            return;
        }
        let staged = repository
            .ask(["diff", "--cached", "--name-only", "-z"])
            .unwrap_or_default();
        let marks = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];
        if marks.iter().any(|mark| repository.commit(mark).is_some()) {
            for file in staged.split_terminator('\0') {
                self.discard_entry(&repository.top.join(file), Status::Modified);
            }
        }
    }

    /// As in `git diff | patch -R`, where `subcommand` is what Git gives to `command`.
    pub(in crate::impact) fn undo_through_a_pipe(&mut self, command: &Command, subcommand: &str) {
        let giver = self
            .found
            .commands
            .iter()
            .rev()
            .nth(1)
            .filter(|it| it.program == "git" && it.is_captured);
        let Some(giver) = giver
            .filter(|it| it.args.first().is_some_and(|it| it.text == subcommand))
            .cloned()
        else {
            return;
        };
        let git = GitCommand {
            whole: &giver,
            folder: command.folder.clone(),
            settings: Vec::new(),
            options: Options::read(&giver.args[1..], ""),
            is_elsewhere: false,
        };
        let is_path = |word: &&Word| giver.path(word).matches().iter().any(|path| path.exists());
        let is_in_place = command.folder == giver.folder && !command.options("").has("C directory");
        if is_in_place {
            self.revert(
                &git,
                &Vec::from_iter(git.options.operands.iter().filter(is_path).cloned()),
            );
        }
    }

    fn revert_named(&mut self, git: &GitCommand<'_>, paths: &[Word]) {
        if git.options.has("pathspec-from-file") {
            self.revert(git, &[]);
        } else if !paths.is_empty() {
            self.check_named(git, paths);
            self.revert(git, paths);
        }
    }

    /// Git may change Stepgate's files only as a whole branch does, and not one by name.
    fn check_named(&mut self, git: &GitCommand<'_>, paths: &[Word]) {
        for path in paths.iter().filter(|path| path.is_exact()) {
            let path = real(Path::new(&path.starting_at(&git.folder).text));
            if self
                .places
                .guarded
                .iter()
                .any(|file| path.starts_with(file))
            {
                self.note(Kind::ChangesStepgate, self.places.shown(&path));
            }
        }
    }

    /// The tracked files among `paths`, or else all of them, go back to how a commit has them.
    pub(super) fn revert(&mut self, git: &GitCommand<'_>, paths: &[Word]) {
        let Some(repository) = self.repository(git) else {
            return;
        };
        let earlier = self.earlier(&repository).clone();
        let Some(entries) = repository.status(&pathspecs(paths)) else {
            return self.cannot_tell(git);
        };
        let named = Vec::from_iter(
            paths
                .iter()
                .map(|it| real(Path::new(&it.starting_at(&git.folder).text))),
        );
        for (path, status) in entries {
            let is_tracked = match status {
                Status::Modified | Status::Added => true,
                Status::Untracked => earlier.has_added && paths.is_empty(),
                Status::Ignored => false,
            };
            if (is_tracked || named.contains(&path))
                && !earlier.stashed.contains(&(path.clone(), status))
            {
                self.discard_entry(&path, status);
            }
        }
        for file in earlier.unstashed {
            if named.is_empty() || named.iter().any(|path| file.starts_with(path)) {
                self.note(Kind::DiscardsUncommitted, self.places.shown(&file));
            }
        }
    }

    pub(super) fn discard_entry(&mut self, path: &Path, status: Status) {
        for file in self.finder.of_entry(path, status, LOSS_BUDGET) {
            self.discard(&file);
        }
    }

    /// Git itself says what it would remove.
    fn clean(&mut self, git: &GitCommand<'_>) {
        let (options, Some(repository)) = (&git.options, self.repository(git)) else {
            return;
        };
        let mut args = vec!["clean".to_owned(), "-n".to_owned()];
        let flags = ["d", "x", "X"].into_iter().filter(|flag| options.has(flag));
        args.extend(flags.map(|flag| format!("-{flag}")));
        args.extend((options.count("f force") > 1).then(|| "-ff".to_owned()));
        args.extend(
            options
                .values("e exclude")
                .map(|it| format!("--exclude={}", it.text)),
        );
        args.push("--".to_owned());
        args.extend(pathspecs(&options.operands));
        let Some(listed) = repository.ask(args) else {
            return self.cannot_tell(git);
        };
        for name in listed
            .lines()
            .filter_map(|line| line.strip_prefix("Would remove "))
        {
            let path = Word::exact(name.trim_end_matches('/')).starting_at(&git.folder);
            if name.starts_with('"') {
                self.note(Kind::DiscardsUncommitted, name);
            }
            let path = real_but_last(Path::new(&path.text));
            if !self
                .earlier(&repository)
                .stashed
                .iter()
                .any(|(file, _)| file.starts_with(&path))
            {
                self.sweep_up(&path);
            }
        }
    }
}

/// With a path that is not known, there are none, which Git takes for every file.
fn pathspecs(paths: &[Word]) -> Vec<String> {
    if paths.iter().any(Word::is_unknown) {
        return Vec::new();
    }
    let pathspec = |path: &Word| {
        if path.is_exact() {
            path.text.clone()
        } else {
            path.pattern.replace("/**/", "/*")
        }
    };
    paths.iter().map(pathspec).collect()
}
