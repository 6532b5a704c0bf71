//! Reading a Git command: its subcommand, its repository and its aliases.

mod history;
mod push;
mod stash;
mod working_tree;

use std::path::{Path, PathBuf};

use super::{Examiner, Kind};
use crate::places::real;
use crate::repository::{Git, Status};
use crate::shell::{Command, Options, Word, is_among};

const READING: &str = "status diff log show blame grep ls-files ls-tree ls-remote rev-parse rev-list \
    describe shortlog cat-file merge-base for-each-ref show-ref name-rev check-ignore help version";
/// These discard nothing, and are no aliases.
const OTHER_BUILT_IN: &str = "add remote apply format-patch bisect notes lfs archive \
    bundle fsck repack maintenance sparse-checkout symbolic-ref update-index credential";

/// The endings of the settings that name a program, or say where hooks are.
const RUNNING_SETTINGS: [&str; 8] = [
    "hookspath",
    "fsmonitor",
    "command",
    "pager",
    "helper",
    ".clean",
    ".smudge",
    "textconv",
];

/// One Git command, with what comes before its subcommand worked out.
struct GitCommand<'a> {
    whole: &'a Command,
    folder: Word,
    /// The values of `-c`, in lower case.
    settings: Vec<String>,
    options: Options,
    /// Its repository or working tree is named by an option or a variable.
    is_elsewhere: bool,
}

/// What earlier commands of a line do to a repository. They have not run when the line is examined.
#[derive(Clone, Debug, Default)]
pub(super) struct Earlier {
    /// The branch that they switch to.
    branch: Option<String>,
    /// The commit that they reset it to.
    tip: Option<String>,
    /// The files that they stash, if they make a stash.
    stashed: Vec<(PathBuf, Status)>,
    /// The user's files that they take out of a stash.
    unstashed: Vec<PathBuf>,
    has_added: bool,
    has_fetched: bool,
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
        if git.options.has_in_full("no-index") {
            self.each(command, &git.options.operands, Self::read);
        }
        let only_reads = is_among(subcommand, READING) && !git.options.has_in_full("output");
        if subcommand.is_empty() || asks_for_help || only_reads {
            return true;
        }
        self.may_write_anything();
        let is_known = self.working_tree_command(subcommand, &git)
            || self.history_command(subcommand, &git)
            || is_among(subcommand, OTHER_BUILT_IN);
        if !is_known {
            self.alias(&global, &git);
        }
        true
    }

    fn earlier(&mut self, repository: &Git) -> &mut Earlier {
        self.earlier.entry(repository.top.clone()).or_default()
    }

    fn is_made_first(&self, folder: &Path) -> bool {
        self.found
            .reach
            .named
            .iter()
            .any(|made| folder.starts_with(made))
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
        let runs_something = |word: &Word| {
            let key = word.text.to_lowercase();
            key.starts_with("alias.") || RUNNING_SETTINGS.iter().any(|ending| key.ends_with(ending))
        };
        if !writes || reads {
            return;
        }
        if options.has("global system") {
            self.note(Kind::ChangesOutside, "Git's settings for every repository");
        } else if options.operands.iter().take(2).any(runs_something) {
            self.note(Kind::Writes, ".git/config");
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
    fn repository(&mut self, git: &GitCommand<'_>) -> Option<Git> {
        let (repository, folder) = (
            self.repository_if_known(git),
            real(Path::new(&git.folder.text)),
        );
        if repository.is_none() && (folder.exists() || !self.is_made_first(&folder)) {
            self.cannot_tell(git);
        }
        repository
    }

    fn repository_if_known(&self, git: &GitCommand<'_>) -> Option<Git> {
        let is_known = git.folder.is_exact() && !git.is_elsewhere;
        Git::at(&real(Path::new(&git.folder.text))).filter(|_| is_known)
    }

    fn cannot_tell(&mut self, git: &GitCommand<'_>) {
        self.note(
            Kind::Unclear,
            format!("cannot tell what `{}` would discard", git.whole.shown()),
        );
    }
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
