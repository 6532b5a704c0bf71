//! What common programs do to the files in their arguments.

use std::path::Path;

use super::{Examiner, Kind};
use crate::places::real;
use crate::shell::{Command, Find, Mode, Options, Stream, Word, is_among};

/// These change no file, and show no file's content.
const HARMLESS: &str = ": [ true false test cd pushd popd pwd ls ll stat file wc du df which type whoami id \
    uname hostname date sleep seq basename dirname realpath readlink tr ps pgrep lsof export unset set shift \
    local declare typeset readonly read exit return break continue wait command md5sum sha1sum sha256sum \
    shasum cmp nproc free uptime expr alias echo printf env printenv";
pub(super) const DELETERS: &str = "rm grm unlink shred srm rimraf del del-cli trash trash-put";
const EDITORS: &str = "vi vim nvim nano emacs ed ex sponge dos2unix unix2dos gzip gunzip bzip2 xz";
const INTERPRETERS: &str = "python node ruby perl php deno bun lua osascript";
/// A command that has one of these among its first words is not meant to change sources.
const TESTING: &str =
    "test tests pytest jest vitest mocha rspec tox nextest check build mypy tsc bench";
/// Package managers, and the files that they write. They often take too long to count as brief.
const MANIFESTS: [(&str, &str); 5] = [
    (
        "npm pnpm yarn bun",
        "package.json package-lock.json pnpm-lock.yaml yarn.lock bun.lock",
    ),
    ("cargo", "Cargo.toml Cargo.lock"),
    ("go", "go.mod go.sum"),
    (
        "uv poetry pdm pipenv",
        "pyproject.toml uv.lock poetry.lock pdm.lock Pipfile Pipfile.lock",
    ),
    (
        "bundle composer",
        "Gemfile Gemfile.lock composer.json composer.lock",
    ),
];
const MANAGING: &str =
    "i install add remove rm uninstall update upgrade up get mod lock sync audit require";

impl Examiner<'_> {
    pub(super) fn program(&mut self, command: &Command) {
        for redirection in &command.redirections {
            let path = command.path(&redirection.path);
            match redirection.mode {
                Mode::Read => self.read(&path),
                Mode::Append => self.edit(&path),
                Mode::Write => self.replace(&path, redirection.content.as_deref()),
            }
            if command.is_in_background && redirection.mode != Mode::Read {
                self.found
                    .reach
                    .logs
                    .push(real(Path::new(&path.text)).display().to_string());
            }
        }
        self.variables_shown_by(command);
        let program = command.program.as_str();
        let is_known = command.is_wrapper
            || program.is_empty()
            || is_among(program, HARMLESS)
            || self.text_filter(command)
            || self.file_tool(command)
            || self.git(command);
        if !is_known {
            let first_words = command.args.iter().take(2).map(|arg| arg.text.as_str());
            let mut words = first_words
                .chain([program])
                .flat_map(|it| it.split([':', '/', '.']));
            self.found.reach.may_edit |= !words.any(|word| is_among(word, TESTING));
            self.found.reach.is_opaque = true;
            self.package_manager(command);
            self.archiver(command);
            self.web_client(command);
            self.mentions_of_guarded_files(command);
        }
    }

    pub(super) fn each(&mut self, command: &Command, words: &[Word], touch: fn(&mut Self, &Word)) {
        for word in words.iter().filter(|word| !matches!(&*word.text, "-" | "")) {
            touch(self, &command.path(word));
        }
    }

    /// Says whether `command` is a program that changes the files that it names, and no others.
    fn file_tool(&mut self, command: &Command) -> bool {
        let plain = command.options("");
        if plain.has_in_full("help version") && command.args.len() == 1 {
            return true;
        }
        match &*command.program {
            "shred" => self.each(command, &command.options("n s").operands, Self::delete),
            // These expand a glob themselves.
            "rimraf" | "del" | "del-cli" => {
                let glob = |word: &Word| match word.text.rsplit_once("**/") {
                    Some((top, name)) => Word::unquoted(&format!("{top}.")).searched_for(name),
                    None if word.is_exact() => Word::unquoted(&word.text),
                    None => word.clone(),
                };
                self.each(
                    command,
                    &Vec::from_iter(plain.operands.iter().map(glob)),
                    Self::delete,
                );
            }
            program if is_among(program, DELETERS) => {
                self.each(command, &plain.operands, Self::delete)
            }
            "rmdir" => self.each(command, &plain.operands, Self::fill),
            "mkdir" => self.each(command, &command.options("m").operands, Self::make_folder),
            "touch" => self.each(command, &command.options("d r t").operands, Self::edit),
            "chmod" | "chown" | "chgrp" | "chattr" | "setfacl" => {
                // A mode such as `-x` looks like an option.
                let skipped = usize::from(plain.operands.len() > 1 && !plain.has("reference"));
                for path in plain.from(skipped) {
                    self.adjust(&command.path(path), plain.has("R recursive"));
                }
            }
            "tee" if plain.has("a append") => self.each(command, &plain.operands, Self::edit),
            "tee" => {
                let content = match &command.stdin {
                    Stream::Text(text) => Some(text.as_str()),
                    _ => None,
                };
                for path in &plain.operands {
                    self.replace(&command.path(path), content);
                }
            }
            "truncate" => {
                let paths = command.options("s r size").operands;
                self.each(command, &paths, |it, path| it.replace(path, None));
            }
            "dd" => {
                for (name, path) in command.args.iter().filter_map(|arg| arg.split_once('=')) {
                    match name {
                        "if" => self.read(&command.path(&path)),
                        "of" => self.replace(&command.path(&path), None),
                        _ => {}
                    }
                }
            }
            "find" => {
                let find = Find::read(&command.args);
                self.each(command, &find.written, |it, path| it.replace(path, None));
                if find.deletes {
                    self.each(command, &find.found, Self::delete);
                }
            }
            "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => self.copier(command),
            _ => return false,
        }
        true
    }

    fn package_manager(&mut self, command: &Command) {
        let options = command.options("");
        let files = MANIFESTS
            .iter()
            .find(|(programs, _)| is_among(&command.program, programs));
        if let Some((_, files)) = files.filter(|_| is_among(options.operand(0), MANAGING)) {
            for file in files
                .split(' ')
                .map(|name| command.path(&Word::exact(name)))
            {
                // The survey before this call notes them if they are the user's.
                self.found
                    .reach
                    .named
                    .push(real(Path::new(&file.text)).display().to_string());
            }
        }
    }

    /// For programs that also write files which they do not name.
    fn archiver(&mut self, command: &Command) {
        match &*command.program {
            "tar" => {
                let mut args = command.args.clone();
                if let Some(first) = args.first_mut().filter(|it| !it.text.starts_with('-')) {
                    *first = Word::exact("-").then(first);
                }
                let options = Options::read(&args, "f C T X file directory exclude");
                let here = Word::exact(".");
                let folder = command.path(options.value("C directory").unwrap_or(&here));
                if options.has("x extract") {
                    self.fill(&folder);
                    self.undo_through_a_pipe(command, "archive");
                } else if options.has("c r u create") {
                    let archive = Vec::from_iter(options.value("f file").cloned());
                    self.each(command, &archive, Self::edit);
                    for path in options.operands.iter().map(|it| it.starting_at(&folder)) {
                        self.read(&path);
                        if options.has_in_full("remove-files") {
                            self.delete(&path);
                        }
                    }
                }
            }
            "zip" => {
                let options = command.options("x");
                let archive = Vec::from_iter(options.operands.first().cloned());
                self.each(command, &archive, Self::edit);
                self.each(command, options.from(1), Self::read);
            }
            "unzip" | "patch" => {
                let folder = command.options("d p i").value("d").cloned();
                self.fill(&command.path(&folder.unwrap_or_else(|| Word::exact("."))));
                if command.options("").has("R reverse") {
                    self.undo_through_a_pipe(command, "diff");
                }
            }
            "ssh-keygen" => {
                let options = command.options("f t b C N P R F");
                let is_making = !options.has_in_full("y l F e");
                let key = Vec::from_iter(options.value("f").filter(|_| is_making).cloned());
                self.each(command, &key, Self::edit);
            }
            "perl" | "ruby" => {
                let options = command.options("e E I M");
                if command.args.iter().any(|arg| is_in_place_flag(&arg.text)) {
                    let files = options.from(usize::from(!options.has("e E")));
                    self.each(command, files, Self::edit);
                }
            }
            program if is_among(program, EDITORS) => {
                self.each(command, &command.options("c").operands, Self::edit);
            }
            _ => {}
        }
    }

    /// What a program that is not known here would do to one of Stepgate's files cannot be told.
    fn mentions_of_guarded_files(&mut self, command: &Command) {
        if command.program == "stepgate" {
            return;
        }
        let name = command
            .program
            .trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        let mut code = Vec::new();
        if is_among(name, INTERPRETERS) {
            code.extend(command.args.iter().map(|arg| arg.text.as_str()));
            if let Stream::Text(text) = &command.stdin {
                code.push(text);
            }
            let reads_its_code = command.args.iter().all(|arg| arg.text == "-");
            if reads_its_code && matches!(command.stdin, Stream::Unknown) {
                self.note(
                    Kind::Unclear,
                    format!("cannot tell what is piped into `{name}`"),
                );
            }
        }
        let paths = command
            .args
            .iter()
            .filter(|arg| arg.is_exact() && arg.text.len() < 4096);
        let paths = Vec::from_iter(paths.map(|arg| real(Path::new(&command.path(arg).text))));
        for file in &self.places.guarded {
            let shown = self.places.shown(file);
            let is_quoted = |code: &&str| {
                let name = shown.trim_start_matches("~/");
                code.contains(name) && (name.contains('/') || file.exists())
            };
            if paths.iter().any(|path| path.starts_with(file)) || code.iter().any(is_quoted) {
                let why = format!("cannot tell what `{}` would do to {shown}", command.program);
                self.note(Kind::Unclear, why);
            }
        }
    }
}

/// Perl's `-i`, alone or as in `-pi` and `-i.bak`.
fn is_in_place_flag(arg: &str) -> bool {
    let letters = arg.strip_prefix('-').unwrap_or_default();
    letters
        .trim_start_matches(['p', 'n', 'l', 'a', 'w', '0', '7'])
        .starts_with('i')
}
