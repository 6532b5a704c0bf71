//! What common programs do to the files in their arguments.

use std::path::Path;

use stepgate_process::is_secret_name;

use super::files::text_of;
use super::{Examiner, Kind};
use crate::places::real;
use crate::shell::{Command, Find, GREP_VALUES, Mode, Options, Stream, Word, is_among};

/// These change no file, and show no file's content.
const HARMLESS: &str = ": [ true false test cd pushd popd pwd ls ll tree stat file wc du df which type \
    whoami id uname hostname date sleep seq basename dirname realpath readlink tr ps pgrep lsof export \
    unset set shift local declare typeset readonly read exit return break continue wait command \
    md5sum sha1sum sha256sum shasum cmp nproc free uptime expr alias";
/// These show the files that are their operands, and change none.
const READERS: &str = "cat head tail less more nl tac rev od xxd hexdump strings base64 base32 cut paste \
    column fold comm diff bat zcat";
const DELETERS: &str = "rm unlink shred srm rimraf trash trash-put";
const EDITORS: &str = "vi vim nvim nano emacs ed ex sponge dos2unix unix2dos gzip gunzip bzip2 xz";
const INTERPRETERS: &str = "python node ruby perl php deno bun lua osascript";

impl Examiner<'_> {
    pub(super) fn program(&mut self, command: &Command) {
        for redirection in &command.redirections {
            let path = command.path(&redirection.path);
            match redirection.mode {
                Mode::Read => self.read(&path),
                Mode::Append => self.edit(&path),
                Mode::Write => self.replace(&path, redirection.content.as_deref()),
            }
        }
        self.variables_shown_by(command);
        let program = command.program.as_str();
        let is_known = command.is_wrapper
            || program.is_empty()
            || is_among(program, HARMLESS)
            || is_among(program, "echo printf env printenv")
            || self.text_filter(command)
            || self.file_tool(command)
            || self.git(command);
        if !is_known {
            self.found.is_opaque = true;
            self.archiver(command);
            self.web_client(command);
            self.mentions_of_guarded_files(command);
        }
    }

    /// On another machine, every file is outside the project.
    pub(super) fn remote_program(&mut self, command: &Command) {
        let changes = is_among(&command.program, DELETERS)
            || is_among(&command.program, "dd truncate")
            || (command.program == "find" && Find::read(&command.args).deletes);
        if changes {
            self.note(
                Kind::ChangesOutside,
                format!("`{}` on another machine", command.shown()),
            );
        }
    }

    fn each(&mut self, command: &Command, words: &[Word], touch: fn(&mut Self, &Word)) {
        for word in words.iter().filter(|word| !matches!(&*word.text, "-" | "")) {
            touch(self, &command.path(word));
        }
    }

    /// Says whether `command` is a program that reads files and prints what it makes of them.
    fn text_filter(&mut self, command: &Command) -> bool {
        // The operands after the expression, which an option may give in place of the first.
        let files = |options: &Options, giving: &str| {
            options
                .from(usize::from(!options.has_in_full(giving)))
                .to_vec()
        };
        let (files, is_in_place) = match &*command.program {
            "grep" | "egrep" | "fgrep" | "rg" | "ag" => {
                let options = command.options(GREP_VALUES);
                let shows_lines =
                    !options.has_in_full("l L c q files files-with-matches count quiet");
                let files = files(&options, "e f regexp file");
                (if shows_lines { files } else { Vec::new() }, false)
            }
            "sed" | "gsed" => {
                let mut options = command.options("e f l expression file");
                options.operands.retain(|word| !word.text.is_empty());
                (
                    files(&options, "e f expression file"),
                    options.has("i I in-place"),
                )
            }
            "awk" | "gawk" | "mawk" => {
                let options = command.options("F v f i");
                (
                    files(&options, "f"),
                    options.values("i").any(|it| it.text == "inplace"),
                )
            }
            "jq" | "yq" => {
                let options = command.options("");
                (
                    files(&options, ""),
                    options.has_in_full("i inplace in-place"),
                )
            }
            "sort" | "uniq" => {
                let options = command.options("o k t T S output");
                let is_sort = command.program == "sort";
                let written = if is_sort {
                    options.value("o output")
                } else {
                    options.operands.get(1)
                };
                self.each(command, &Vec::from_iter(written.cloned()), Self::edit);
                (options.operands.clone(), false)
            }
            "head" | "tail" => (command.options("n c").operands, false),
            "cut" => (command.options("d f c b").operands, false),
            program if is_among(program, READERS) => (command.options("").operands, false),
            _ => return false,
        };
        self.each(
            command,
            &files,
            if is_in_place { Self::edit } else { Self::read },
        );
        true
    }

    /// Says whether `command` is a program that changes the files that it names, and no others.
    fn file_tool(&mut self, command: &Command) -> bool {
        let plain = command.options("");
        if plain.has_in_full("help version") && command.args.len() == 1 {
            return true;
        }
        match &*command.program {
            "shred" => self.each(command, &command.options("n s").operands, Self::delete),
            program if is_among(program, DELETERS) => {
                self.each(command, &plain.operands, Self::delete)
            }
            "rmdir" => self.each(command, &plain.operands, |it, path| it.adjust(path, false)),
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
                self.each(command, &paths, |it, path| it.empty(path));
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

    fn empty(&mut self, word: &Word) {
        for path in word.matches() {
            self.replace(&path.as_path().into(), None);
        }
        if word.search().is_some() || word.is_unknown() {
            self.delete(word);
        }
    }

    fn copier(&mut self, command: &Command) {
        let program = command.program.as_str();
        let options = command.options(match program {
            "rsync" => "e f exclude include filter rsh exclude-from files-from",
            "scp" => "i P o F J l c",
            "install" => "t m o g target-directory",
            _ => "t S target-directory suffix",
        });
        let here = Word::exact(".");
        let (into, sources) = match (options.value("t target-directory"), &options.operands[..]) {
            (_, folders) if program == "install" && options.has("d") => {
                return self.each(command, folders, Self::make_folder);
            }
            _ if program == "rsync" && options.has("n dry-run") => return,
            (Some(folder), sources) => (folder, sources),
            (None, link @ [_]) if program == "ln" => (&here, link),
            (None, [sources @ .., last]) if !sources.is_empty() => (last, sources),
            _ => return,
        };
        let is_remote = |word: &Word| {
            let first = word.text.split('/').next().unwrap_or_default();
            is_among(program, "rsync scp") && first.contains(':')
        };
        let deletes =
            program == "rsync" && command.args.iter().any(|it| it.text.starts_with("--del"));
        let is_sent = is_remote(into);
        if is_sent {
            self.note(Kind::ChangesOutside, &into.text);
        }
        let into = command.path(into);
        let is_folder =
            Path::new(&into.text).is_dir() || into.text.ends_with('/') || sources.len() > 1;
        let is_into_folder = is_folder && !options.has("T no-target-directory");
        for written in sources {
            let source = command.path(written);
            let is_contents = program == "rsync" && written.text.ends_with('/');
            let mut to = into.clone();
            if is_into_folder && !is_contents {
                let name = source.pattern.trim_end_matches('/').rsplit('/').next();
                let name = if source.is_exact() {
                    Word::exact(source.name())
                } else {
                    Word::unquoted(name.unwrap_or("*"))
                };
                to = to.then(&Word::exact("/")).then(&name);
            }
            if program == "mv" || options.has_in_full("remove-source-files") {
                self.move_away(&source, &to);
            } else if program != "ln" && !is_remote(written) {
                self.read(&source);
            }
            let keeps = match program {
                "ln" => !options.has("f force"),
                _ => options.has("n b no-clobber backup ignore-existing"),
            };
            if is_sent {
                continue;
            } else if deletes {
                self.delete(&to);
            }
            if keeps || into.is_unknown() && program != "mv" && !deletes {
                self.edit(&to);
            } else {
                let from = Path::new(&source.text);
                // A file that an earlier command of the line writes is most likely a new version.
                let is_new = self.found.named.iter().any(|named| real(from) == *named);
                let content = text_of(if is_new { Path::new(&to.text) } else { from });
                self.replace(&to, content.as_deref());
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
                    self.adjust(&folder, false);
                } else if options.has("c r u create") {
                    let archive = Vec::from_iter(options.value("f file").cloned());
                    self.each(command, &archive, Self::edit);
                    for path in options.operands.iter().map(|it| it.starting_at(&folder)) {
                        self.read(&path);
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
                self.adjust(
                    &command.path(&folder.unwrap_or_else(|| Word::exact("."))),
                    false,
                );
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

    /// Lists the variables with secrets whose values `command` would show to the model.
    fn variables_shown_by(&mut self, command: &Command) {
        let (program, options) = (command.program.as_str(), command.options(GREP_VALUES));
        let is_fed = matches!(command.stdin, Stream::Environment);
        let is_bare = command.args.iter().all(|arg| is_among(&arg.text, "-p -0"));
        let is_shown: &dyn Fn(&str) -> bool = match program {
            _ if command.is_captured && !is_fed => return,
            "grep" | "egrep" | "rg" if is_fed && options.has("c q") => return,
            "grep" | "egrep" | "rg" if is_fed && !options.has("v") => &|name| {
                let patterns = options.values("e").chain(options.operands.first());
                let mut sought =
                    patterns.flat_map(|it| it.text.split(|it: char| !it.is_alphanumeric()));
                sought.any(|it| !it.is_empty() && name.to_lowercase().contains(&it.to_lowercase()))
            },
            _ if is_fed && (command.is_captured || is_among(program, "wc cut")) => return,
            _ if is_fed => &|_| true,
            "env" | "printenv" | "set" | "export" if is_bare => &|_| true,
            "printenv" => &|name| command.args.iter().any(|arg| arg.text == name),
            "echo" | "printf" => &|name| {
                let spellings = [format!("${name}"), format!("${{{name}}}")];
                let mut unknown = command.args.iter().filter(|arg| !arg.is_exact());
                unknown.any(|arg| spellings.iter().any(|it| arg.text.contains(it)))
            },
            _ => return,
        };
        for (name, value) in self.variables {
            if is_secret_name(name) && !value.is_empty() && is_shown(name) {
                self.note(Kind::RevealsVariables, name);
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
