//! What a Git command would do to the files of its working tree.

use std::path::{Path, PathBuf};

use super::files::LOSS_BUDGET;
use super::{Examiner, Kind};
use crate::places::real;
use crate::repository::{Git, Status};
use crate::shell::{Command, Options, Word, is_among};

const READING: &str = "status diff log show blame grep ls-files ls-tree ls-remote rev-parse rev-list \
    describe shortlog cat-file merge-base for-each-ref show-ref name-rev check-ignore help version";
/// These discard nothing, and are no aliases.
const OTHER_BUILT_IN: &str = "add commit fetch pull remote apply format-patch bisect notes lfs archive \
    bundle fsck repack maintenance sparse-checkout symbolic-ref update-index credential";

/// One Git command, with what comes before its subcommand worked out.
pub(super) struct GitCommand<'a> {
    pub(super) whole: &'a Command,
    pub(super) folder: Word,
    /// The values of `-c`, in lower case.
    pub(super) settings: Vec<String>,
    pub(super) options: Options,
    /// Its repository or working tree is named by an option or a variable.
    is_elsewhere: bool,
}

impl Examiner<'_> {
    /// Says whether `command` is Git.
    pub(super) fn git(&mut self, command: &Command) -> bool {
        if command.program != "git" {
            return false;
        }
        let global = Options::leading(&command.args, "C c git-dir work-tree namespace config-env");
        let subcommand = global.operand(0);
        let folders = global.values("C");
        let is_moved = |name: &String| is_among(name, "GIT_DIR GIT_WORK_TREE");
        let git = GitCommand {
            whole: command,
            folder: folders.fold(command.folder.clone(), |from, to| to.starting_at(&from)),
            settings: global
                .values("c")
                .map(|it| it.text.to_lowercase())
                .collect(),
            options: Options::read(global.from(1), with_values(subcommand)),
            is_elsewhere: global.has("git-dir work-tree") || command.variables.iter().any(is_moved),
        };
        let asks_for_help = global.has("help version") || is_among(global.operand(1), "--help -h");
        if subcommand.is_empty() || asks_for_help || is_among(subcommand, READING) {
            return true;
        }
        self.found.is_opaque = true;
        let is_known = self.working_tree_command(subcommand, &git)
            || self.history_command(subcommand, &git)
            || is_among(subcommand, OTHER_BUILT_IN);
        if !is_known {
            self.alias(&global, &git);
        }
        true
    }

    fn working_tree_command(&mut self, subcommand: &str, git: &GitCommand<'_>) -> bool {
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
            "mv" => self.check_named(git, &options.operands),
            "clean" if !options.has("n dry-run") => self.clean(git),
            "checkout-index" if options.has("f force") => self.revert(git, &options.operands),
            "read-tree" if options.has("u") && options.has("reset") => self.revert(git, &[]),
            "rebase" | "merge" | "cherry-pick" | "revert" | "am" if options.has("abort skip") => {
                self.revert(git, &[]);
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
                    if !Path::new(&path.text).exists() {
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
                    .filter(|it| it.is_exact() || it.is_unknown());
                options.from(usize::from(first.is_some_and(is_commit)))
            }
        };
        if !paths.is_empty() || options.has("pathspec-from-file") {
            self.revert_named(git, paths);
        } else if options.has("f force p patch") {
            self.revert(git, &[]);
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
        if self.stashed.contains(&repository.top) {
            return;
        }
        let Some(entries) = repository.status(&pathspecs(paths)) else {
            return self.cannot_tell(git);
        };
        let named = Vec::from_iter(
            paths
                .iter()
                .map(|it| real(Path::new(&it.starting_at(&git.folder).text))),
        );
        for (path, status) in entries {
            if matches!(status, Status::Modified | Status::Added) || named.contains(&path) {
                self.discard_entry(&path, status);
            }
        }
    }

    fn discard_entry(&mut self, path: &Path, status: Status) {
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
            self.delete(&path);
        }
    }

    fn new_repository(&mut self, subcommand: &str, git: &GitCommand<'_>) {
        let operands = &git.options.operands;
        let folder = match (subcommand, &operands[..]) {
            ("clone", [source]) => Word::exact(source.name().trim_end_matches(".git")),
            ("clone", [_, folder]) | ("init", [folder]) => folder.clone(),
            ("init", []) => Word::exact("."),
            ("worktree", [verb, folder, ..]) if verb.text == "add" => folder.clone(),
            _ => return,
        };
        self.make_folder(&folder.starting_at(&git.folder));
    }

    fn configure(&mut self, git: &GitCommand<'_>) {
        let options = &git.options;
        let reads = options.has_in_full("get get-all get-regexp l list")
            || is_among(options.operand(0), "get list");
        let writes = options.has("unset unset-all remove-section") || options.operands.len() > 1;
        if options.has("global system") && writes && !reads {
            self.note(Kind::ChangesOutside, "Git's settings for every repository");
        }
    }

    fn alias(&mut self, global: &Options, git: &GitCommand<'_>) {
        let Some(name) = global.operands.first().filter(|name| name.is_exact()) else {
            return self.cannot_tell(git);
        };
        let key = format!("alias.{}", name.text);
        let given = global.values("c").filter_map(|it| it.split_once('='));
        let given = given.filter(|(it, _)| it.eq_ignore_ascii_case(&key)).last();
        let stored = || Git::at(Path::new(&git.folder.text))?.ask(["config", "--get", &key]);
        let Some(meaning) = given.map(|(_, it)| it.text).or_else(stored) else {
            return;
        };
        let start = match meaning.trim().strip_prefix('!') {
            Some(script) => script.to_owned(),
            None => format!("git {}", meaning.trim()),
        };
        let args = global
            .from(1)
            .iter()
            .map(|it| format!(" '{}'", it.text.replace('\'', r"'\''")));
        self.shell(&(start + &String::from_iter(args)), git.folder.clone());
    }

    /// The repository that `git` works on. There is none to lose anything if the command line makes it.
    pub(super) fn repository(&mut self, git: &GitCommand<'_>) -> Option<Git> {
        let folder: PathBuf = real(Path::new(&git.folder.text));
        let is_known = git.folder.is_exact() && !git.is_elsewhere;
        let is_new = !folder.exists() && self.found.named.iter().any(|it| folder.starts_with(it));
        let repository = Git::at(&folder).filter(|_| is_known);
        if repository.is_none() && !(is_known && is_new) {
            self.cannot_tell(git);
        }
        repository
    }

    pub(super) fn cannot_tell(&mut self, git: &GitCommand<'_>) {
        self.note(
            Kind::Unclear,
            format!("cannot tell what `{}` would discard", git.whole.shown()),
        );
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

/// The options of `subcommand` that take the next word as their value.
fn with_values(subcommand: &str) -> &'static str {
    match subcommand {
        "checkout" => "b B orphan conflict pathspec-from-file unified inter-hunk-context",
        "switch" => "c C create force-create orphan conflict",
        "restore" | "rm" | "reset" => "s source conflict pathspec-from-file",
        "clean" => "e exclude",
        "push" => "o repo push-option receive-pack exec",
        "clone" | "init" | "worktree" => {
            "b B c j o branch config depth filter origin reason reference separate-git-dir template"
        }
        "stash" | "tag" | "update-ref" => "m message",
        _ => "",
    }
}
