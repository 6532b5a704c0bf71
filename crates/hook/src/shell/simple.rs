//! One simple command: its assignments, words and redirections, and the shell's own commands.

use std::path::Path;

use brush_parser::ast::{
    self, AssignmentName, AssignmentValue, CommandPrefixOrSuffixItem as Item,
    IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect,
};

use super::walk::{Io, Walker};
use super::{Certainty, Command, Mode, Redirection, Stream, Word, is_among, output};

/// The commands that take `NAME=VALUE` as an assignment.
const DECLARING: &str = "export local declare typeset readonly";
/// The programs that are often named by a variable, as in `$PYTHON -m pytest`.
const NAMED_BY_VARIABLES: &str =
    "python pip cc cxx make cmake node npm go cargo java ruby editor pager shell";
/// The words in a command such as `pyenv init -`, which prints settings for the shell to run.
const SETTING_UP: &str = "init shellenv env hook activate completion completions shell.bash \
                          ssh-agent dircolors docker-env export";

impl Walker<'_> {
    pub(super) fn simple(&mut self, simple: &ast::SimpleCommand, io: &Io) -> Stream {
        let (mut command, mut words, mut assigned) = (self.new_command(io), Vec::new(), Vec::new());
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            match item {
                Item::AssignmentWord(assignment, _) => assigned.push(self.assignment(assignment)),
                other => self.item(other, &mut command, &mut words),
            }
            // With no program, each assignment sees those before it.
            if simple.word_or_name.is_none() {
                self.shell.variables.extend(assigned.drain(..));
            }
        }
        if let Some(name) = &simple.word_or_name {
            words.extend(self.words(&name.value));
        }
        let declares = words
            .first()
            .is_some_and(|it| is_among(&it.text, DECLARING));
        let before = self.found.commands.len();
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            match item {
                Item::AssignmentWord(assignment, _) if declares => {
                    let (name, value) = self.assignment(assignment);
                    words.push(Word::exact(&name));
                    self.shell.variables.insert(name, value);
                }
                other => self.item(other, &mut command, &mut words),
            }
        }
        if declares && words.iter().any(Word::is_unknown) {
            for inner in &mut self.found.commands[before..] {
                inner.is_exported = true;
            }
        }
        let outer = Vec::from_iter(assigned.into_iter().map(|(name, value)| {
            let before = self.shell.variables.insert(name.clone(), value);
            (name, before)
        }));
        let printed = self.run(command, &words);
        for (name, before) in outer {
            self.shell.variables.remove(&name);
            self.shell.variables.extend(before.map(|it| (name, it)));
        }
        printed
    }

    fn assignment(&mut self, assignment: &ast::Assignment) -> (String, Vec<Word>) {
        let value = match &assignment.value {
            AssignmentValue::Scalar(word) => self.value(&word.value),
            AssignmentValue::Array(items) => items
                .iter()
                .flat_map(|(_, it)| self.words(&it.value))
                .collect(),
        };
        match &assignment.name {
            AssignmentName::VariableName(name) if !assignment.append => (name.clone(), value),
            AssignmentName::VariableName(name) | AssignmentName::ArrayElementName(name, _) => {
                (name.clone(), vec![Word::unknown(format!("${name}"))])
            }
        }
    }

    fn item(&mut self, item: &Item, command: &mut Command, words: &mut Vec<Word>) {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => {
                words.extend(self.words(&word.value))
            }
            Item::IoRedirect(redirect) => self.redirect(redirect, command),
            Item::ProcessSubstitution(_, inner) => {
                let printed = self.process_substitution(inner);
                // The two are the same to a program that reads it, as in `bash <(curl …)`.
                if let Stream::Nothing = command.stdin {
                    command.stdin = printed;
                }
                words.push(Word::exact("/dev/stdin"));
            }
        }
    }

    fn process_substitution(&mut self, inner: &ast::SubshellCommand) -> Stream {
        let io = Io {
            is_captured: true,
            ..Io::default()
        };
        self.in_subshell(|walker| walker.list(&inner.list, &io))
    }

    pub(super) fn redirect(&mut self, redirect: &IoRedirect, command: &mut Command) {
        let (mode, written, is_stdout) = match redirect {
            IoRedirect::HereDocument(_, document) if document.requires_expansion => {
                return command.stdin = Stream::Text(self.document(&document.doc.value));
            }
            IoRedirect::HereDocument(_, document) => {
                return command.stdin = Stream::Text(document.doc.value.clone());
            }
            IoRedirect::HereString(_, word) => {
                return command.stdin = output::line(&self.value(&word.value));
            }
            IoRedirect::File(_, kind, Target::ProcessSubstitution(_, inner)) => {
                let printed = self.process_substitution(inner);
                if matches!(kind, Kind::Read) {
                    command.stdin = printed;
                }
                return;
            }
            IoRedirect::File(_, _, Target::Fd(_)) => return,
            IoRedirect::File(_, _, Target::Duplicate(word))
                if word
                    .value
                    .trim_end_matches('-')
                    .chars()
                    .all(|it| it.is_ascii_digit()) =>
            {
                return;
            }
            IoRedirect::File(number, kind, Target::Filename(word) | Target::Duplicate(word)) => {
                let mode = match kind {
                    Kind::Read | Kind::DuplicateInput => Mode::Read,
                    Kind::Append | Kind::ReadAndWrite => Mode::Append,
                    Kind::Write | Kind::Clobber | Kind::DuplicateOutput => Mode::Write,
                };
                (mode, word, number.is_none_or(|number| number == 1))
            }
            IoRedirect::OutputAndError(word, true) => (Mode::Append, word, true),
            IoRedirect::OutputAndError(word, false) => (Mode::Write, word, true),
        };
        if mode == Mode::Read {
            command.stdin = Stream::File;
        } else {
            command.is_captured |= is_stdout;
        }
        for path in self.words(&written.value) {
            command.redirections.push(Redirection {
                mode,
                path,
                content: None,
            });
        }
    }

    /// Lists the command that `words` spell, and all that it runs in turn.
    pub(super) fn run(&mut self, mut command: Command, words: &[Word]) -> Stream {
        if let Some((program, args)) = words.split_first() {
            let by_variable = program.text.trim_matches(['$', '{', '}']).to_lowercase();
            let is_usual = program.is_unknown() && is_among(&by_variable, NAMED_BY_VARIABLES);
            let name = if is_usual {
                &by_variable
            } else {
                program.name()
            };
            // A glob there stands for scripts, which are not looked into.
            let is_script = program.certainty == Certainty::Glob && !program.text.starts_with('/');
            let is_named =
                program.is_exact() || is_script || !name.contains(['$', '`', '*', '?', '[', ')']);
            if !is_named && !sets_up_the_shell(program) {
                self.give_up(format!("cannot tell which program `{}` is", program.text));
            }
            command.program = name.to_owned();
            command.args = args.to_vec();
        } else if command.redirections.is_empty() {
            return Stream::Nothing;
        }
        let printed = output::of(&command, &self.shell.folders, self.variable("TMPDIR"));
        if let Stream::Text(text) = &printed {
            for redirection in &mut command.redirections {
                redirection.content = Some(text.clone());
            }
        }
        let first = self.found.commands.len();
        self.add(&command);
        let listed = first..self.found.commands.len();
        let inner = self.nested(|walker| walker.run_inside(&command)).flatten();
        if inner.is_some() && command.program != "find" {
            for wrapper in &mut self.found.commands[listed] {
                wrapper.is_wrapper = true;
            }
        }
        inner.unwrap_or(printed)
    }

    /// What the commands inside `command` print, if it has any.
    fn run_inside(&mut self, command: &Command) -> Option<Stream> {
        let Some(function) = self.shell.functions.get(&command.program).cloned() else {
            self.change_the_shell(command);
            return self.unwrap(command);
        };
        let outer = std::mem::replace(&mut self.shell.arguments, command.args.clone());
        let printed = self.redirected(&function.0, &function.1, &command.io());
        self.shell.arguments = outer;
        Some(printed)
    }

    fn change_the_shell(&mut self, command: &Command) {
        let options = command.options(match &*command.program {
            "read" | "mapfile" | "readarray" => "d n N p t u",
            "mkdir" => "m",
            _ => "",
        });
        match &*command.program {
            "cd" | "pushd" if options.operand(0) == "-" => self.go_back(),
            "popd" => self.go_back(),
            "cd" | "pushd" => {
                let home = self.variable("HOME").and_then(|mut home| home.pop());
                let folder = options.operands.first().cloned().or(home);
                self.change_folder(&folder.unwrap_or_else(|| Word::unknown("~")));
            }
            "mkdir" => {
                for folder in &self.shell.folders {
                    let made = options
                        .operands
                        .iter()
                        .map(|it| it.starting_at(folder).tidied());
                    self.made.extend(made);
                }
            }
            "set" if options.dashes_at.is_some() => self.shell.arguments = options.operands,
            "set" => self.shell.ends_on_failure |= options.has("e"),
            "shift" if !self.shell.arguments.is_empty() => drop(self.shell.arguments.remove(0)),
            "unset" => {
                for name in options.operands {
                    self.shell.variables.insert(name.text, Vec::new());
                }
            }
            "read" | "mapfile" | "readarray" => {
                for name in command.args.iter().filter(|arg| !arg.text.starts_with('-')) {
                    let value = match &command.stdin {
                        Stream::Paths(paths) => paths.clone(),
                        _ => vec![Word::unknown(format!("${}", name.text))],
                    };
                    self.shell.variables.insert(name.text.clone(), value);
                }
            }
            _ => {}
        }
    }

    pub(super) fn change_folder(&mut self, folder: &Word) {
        let before = std::mem::take(&mut self.shell.folders);
        for from in &before {
            let to = folder.starting_at(from).tidied();
            let is_made = |made: &Word| Path::new(&made.text).starts_with(&to.text);
            let may_fail = to.is_exact()
                && !Path::new(&to.text).is_dir()
                && !self.made.iter().any(is_made)
                && !to.text.ends_with(output::TEMPORARY_NAME);
            if may_fail {
                self.shell.if_cd_failed.push(from.clone());
            }
            if !self.shell.folders.contains(&to) {
                self.shell.folders.push(to);
            }
        }
        self.shell.earlier_folders.push(before);
    }

    fn go_back(&mut self) {
        let earlier = self.shell.earlier_folders.pop();
        self.shell.folders = earlier.unwrap_or_else(|| vec![Word::unknown("$OLDPWD")]);
    }
}

/// Whether `program` is the output of a tool that sets up a shell, as in `eval "$(pyenv init -)"`.
fn sets_up_the_shell(program: &Word) -> bool {
    let inside = program.text.trim_matches(['$', '(', ')', '`']);
    let mut words = inside
        .split_whitespace()
        .map(|word| word.rsplit('/').next());
    program.certainty == Certainty::Unknown
        && !inside.contains(['|', ';', ':'])
        && inside.len() + 1 < program.text.len()
        && words.any(|word| word.is_some_and(|word| is_among(word, SETTING_UP)))
}
