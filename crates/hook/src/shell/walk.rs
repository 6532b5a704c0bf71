//! Following a command line's control flow. Every branch is taken to run, unless it plainly cannot.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use brush_parser::ast::{self, AndOr, CompoundCommand, ExtendedTestExpr, SeparatorOperator};

use super::{Command, Script, Site, Stream, Variables, Word, is_among, parse};

const MAX_DEPTH: usize = 24;
/// A loop's body is read once for each value. With more values, the variable is unknown.
const MAX_TURNS: usize = 100;
const MAX_COMMANDS: usize = 5000;
const MAX_FOLDERS: usize = 4;

pub(super) struct Walker<'a> {
    pub(super) environment: &'a Variables,
    pub(super) shell: Shell,
    pub(super) found: Script,
    /// The folders that earlier commands of the line make.
    pub(super) made: Vec<Word>,
    depth: usize,
    steps: usize,
    /// How much text its words have come to.
    pub(super) bytes: usize,
}

/// The state that a subshell gets a copy of.
#[derive(Clone, Default)]
pub(super) struct Shell {
    /// Where it may be. There are several if a `cd` may not have happened.
    pub(super) folders: Vec<Word>,
    /// Where it is if a `cd` of the current `&&` chain has failed.
    pub(super) if_cd_failed: Vec<Word>,
    pub(super) earlier_folders: Vec<Vec<Word>>,
    pub(super) variables: BTreeMap<String, Vec<Word>>,
    pub(super) arguments: Vec<Word>,
    pub(super) functions: BTreeMap<String, Rc<ast::FunctionBody>>,
    /// `set -e` is on.
    pub(super) ends_on_failure: bool,
    pub(super) site: Site,
    is_in_background: bool,
}

/// What a command's input and output are connected to.
#[derive(Clone, Default)]
pub(super) struct Io {
    pub(super) stdin: Stream,
    pub(super) is_captured: bool,
}

impl<'a> Walker<'a> {
    pub(super) fn new(folder: Word, environment: &'a Variables) -> Self {
        Self {
            environment,
            shell: Shell {
                folders: vec![folder],
                ..Shell::default()
            },
            found: Script::default(),
            made: Vec::new(),
            depth: 0,
            steps: 0,
            bytes: 0,
        }
    }

    /// Reads `text`, and gives what it prints.
    pub(super) fn script(&mut self, text: &str, io: &Io) -> Stream {
        let program = match parse::program(text) {
            Ok(program) => program,
            Err(why) => return self.give_up(format!("cannot parse the command: {why}")),
        };
        let lists = program.complete_commands.iter();
        let printed = self.nested(|it| lists.map(|list| it.list(list, io)).reduce(Stream::then));
        printed.flatten().unwrap_or_default()
    }

    pub(super) fn give_up(&mut self, why: String) -> Stream {
        if !self.found.unclear.contains(&why) {
            self.found.unclear.push(why);
        }
        Stream::Unknown
    }

    /// Goes one level deeper, unless that is past a limit.
    pub(super) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.steps += 1;
        if self.depth >= MAX_DEPTH || self.steps.max(self.found.commands.len()) > MAX_COMMANDS {
            self.give_up("the command is too long or too deeply nested to follow".to_owned());
            return None;
        }
        self.depth += 1;
        let done = work(self);
        self.depth -= 1;
        Some(done)
    }

    pub(super) fn in_subshell<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.shell.clone();
        let done = work(self);
        self.shell = outer;
        done
    }

    /// For what may or may not run. Afterwards the shell may be in either folder, and a variable that had
    /// another value is unknown.
    fn perhaps(&mut self, work: impl FnOnce(&mut Self) -> Stream) -> Stream {
        let before = self.shell.clone();
        work(self);
        self.may_also_be_in(before.folders);
        for (name, value) in &mut self.shell.variables {
            if before.variables.get(name).is_some_and(|was| was != value) {
                *value = vec![Word::unknown(format!("${name}"))];
            }
        }
        Stream::Unknown
    }

    fn may_also_be_in(&mut self, folders: Vec<Word>) {
        for folder in folders {
            if !self.shell.folders.contains(&folder) {
                self.shell.folders.push(folder);
            }
        }
        if self.shell.folders.len() > MAX_FOLDERS {
            self.shell.folders = vec![Word::unknown("$PWD")];
        }
    }

    pub(super) fn list(&mut self, list: &ast::CompoundList, io: &Io) -> Stream {
        let items = list
            .0
            .iter()
            .map(|ast::CompoundListItem(chain, end)| match end {
                SeparatorOperator::Async => self.in_subshell(|walker| {
                    walker.shell.is_in_background = true;
                    walker.chain(chain, io)
                }),
                SeparatorOperator::Sequence => self.chain(chain, io),
            });
        items.reduce(Stream::then).unwrap_or_default()
    }

    fn chain(&mut self, chain: &ast::AndOrList, io: &Io) -> Stream {
        let mut printed = self.pipeline(&chain.first, io);
        let mut succeeds = self.result_of_a_file_test(&chain.first);
        for next in &chain.additional {
            let is_skipped = succeeds == Some(matches!(next, AndOr::Or(_)));
            succeeds = succeeds.filter(|_| is_skipped);
            printed = printed.then(match next {
                _ if is_skipped => Stream::Nothing,
                AndOr::And(pipeline) => self.pipeline(pipeline, io),
                AndOr::Or(pipeline) => {
                    let before = self.found.commands.len();
                    self.perhaps(|walker| walker.pipeline(pipeline, io));
                    let mut instead = self.found.commands[before..].iter();
                    if instead.any(|command| matches!(&*command.program, "exit" | "return")) {
                        self.shell.if_cd_failed.clear();
                    }
                    Stream::Nothing
                }
            });
        }
        let stayed = std::mem::take(&mut self.shell.if_cd_failed);
        if !self.shell.ends_on_failure {
            self.may_also_be_in(stayed);
        }
        printed
    }

    /// For `[ -f FILE ]` and its negation, if that has just been read and the file is there to stay. So
    /// `[ -f .env ] || cp .env.example .env` overwrites nothing.
    fn result_of_a_file_test(&self, pipeline: &ast::Pipeline) -> Option<bool> {
        let (test, earlier) = self.found.commands.split_last()?;
        let words = test
            .args
            .strip_suffix(&[Word::exact("]")])
            .unwrap_or(&test.args);
        let negated = words.strip_prefix(&[Word::exact("!")]);
        let [flag, file] = negated.unwrap_or(words) else {
            return None;
        };
        let may_go = earlier
            .iter()
            .any(|it| is_among(&it.program, "rm mv git find unlink"));
        let is_test = matches!(&pipeline.seq[..], [ast::Command::Simple(_)])
            && is_among(&test.program, "[ test")
            && is_among(&flag.text, "-f -e")
            && self.shell.folders.len() == 1
            && self.shell.site == Site::Here;
        let is_there = is_test && !may_go && Path::new(&test.path(file).text).is_file();
        is_there.then_some(negated.is_some() == pipeline.bang)
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, io: &Io) -> Stream {
        if let [only] = &pipeline.seq[..] {
            return self.command(only, io);
        }
        let mut stream = io.stdin.clone();
        for (index, command) in pipeline.seq.iter().enumerate() {
            let io = Io {
                stdin: stream,
                is_captured: io.is_captured || index + 1 < pipeline.seq.len(),
            };
            stream = self.in_subshell(|walker| walker.command(command, &io));
        }
        stream
    }

    fn command(&mut self, command: &ast::Command, io: &Io) -> Stream {
        match command {
            ast::Command::Simple(simple) => self.simple(simple, io),
            ast::Command::Compound(compound, redirects) => self.redirected(compound, redirects, io),
            ast::Command::Function(function) => {
                let body = Rc::new(function.body.clone());
                (self.shell.functions).insert(function.fname.value.clone(), body);
                Stream::Nothing
            }
            ast::Command::ExtendedTest(test, redirects) => {
                self.test(&test.expr);
                self.redirect_group(redirects, io);
                Stream::Nothing
            }
        }
    }

    pub(super) fn redirected(
        &mut self,
        compound: &CompoundCommand,
        redirects: &Option<ast::RedirectList>,
        io: &Io,
    ) -> Stream {
        let io = self.redirect_group(redirects, io);
        let printed = self.nested(|walker| walker.compound(compound, &io));
        printed.unwrap_or(Stream::Unknown)
    }

    fn redirect_group(&mut self, redirects: &Option<ast::RedirectList>, io: &Io) -> Io {
        let mut group = self.new_command(io);
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            self.redirect(redirect, &mut group);
        }
        if !group.redirections.is_empty() {
            self.add(&group);
        }
        group.io()
    }

    fn compound(&mut self, compound: &CompoundCommand, io: &Io) -> Stream {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list, io),
            CompoundCommand::Subshell(inner) => self.in_subshell(|it| it.list(&inner.list, io)),
            CompoundCommand::Coprocess(inner) => self.in_subshell(|it| it.command(&inner.body, io)),
            CompoundCommand::Arithmetic(sum) => {
                self.run_substitutions_in(&sum.expr.value);
                Stream::Nothing
            }
            CompoundCommand::ArithmeticForClause(turns) => {
                let sums = [&turns.initializer, &turns.condition, &turns.updater];
                for sum in sums.into_iter().flatten() {
                    self.run_substitutions_in(&sum.value);
                }
                self.perhaps(|walker| walker.list(&turns.body.list, io))
            }
            CompoundCommand::ForClause(turns) => self.for_each(turns, io),
            CompoundCommand::WhileClause(turns) | CompoundCommand::UntilClause(turns) => {
                self.list(&turns.0, io);
                self.perhaps(|walker| walker.list(&turns.1.list, io))
            }
            CompoundCommand::IfClause(choice) => {
                self.list(&choice.condition, io);
                let is_skipped = match &choice.condition.0[..] {
                    [only] if only.0.additional.is_empty() => {
                        self.result_of_a_file_test(&only.0.first) == Some(false)
                    }
                    _ => false,
                };
                if !is_skipped {
                    self.perhaps(|walker| walker.list(&choice.then, io));
                }
                for other in choice.elses.iter().flatten() {
                    for list in other.condition.iter().chain([&other.body]) {
                        self.perhaps(|walker| walker.list(list, io));
                    }
                }
                Stream::Unknown
            }
            CompoundCommand::CaseClause(choice) => {
                self.value(&choice.value.value);
                for list in choice.cases.iter().flat_map(|case| &case.cmd) {
                    self.perhaps(|walker| walker.list(list, io));
                }
                Stream::Unknown
            }
        }
    }

    fn for_each(&mut self, turns: &ast::ForClauseCommand, io: &Io) -> Stream {
        let name = &turns.variable_name;
        let mut values = match &turns.values {
            Some(written) => written
                .iter()
                .flat_map(|it| self.words(&it.value))
                .collect(),
            None => self.shell.arguments.clone(),
        };
        if values.is_empty() || values.len() > MAX_TURNS {
            values = vec![Word::unknown(format!("${name}"))];
        }
        for value in values {
            self.shell.variables.insert(name.clone(), vec![value]);
            self.nested(|walker| walker.list(&turns.body.list, io));
        }
        Stream::Unknown
    }

    fn test(&mut self, test: &ExtendedTestExpr) {
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.test(left);
                self.test(right);
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => {
                self.test(inner)
            }
            ExtendedTestExpr::UnaryTest(_, word) => self.run_substitutions_in(&word.value),
            ExtendedTestExpr::BinaryTest(_, left, right) => {
                self.run_substitutions_in(&left.value);
                self.run_substitutions_in(&right.value);
            }
        }
    }

    pub(super) fn new_command(&self, io: &Io) -> Command {
        Command {
            stdin: io.stdin.clone(),
            is_captured: io.is_captured,
            ..Command::default()
        }
    }

    /// Lists `command`, once for each folder that the shell may be in.
    pub(super) fn add(&mut self, command: &Command) {
        for folder in &self.shell.folders {
            self.found.commands.push(Command {
                folder: folder.clone(),
                variables: self.shell.variables.keys().cloned().collect(),
                site: self.shell.site,
                is_in_background: self.shell.is_in_background,
                ..command.clone()
            });
        }
    }
}

impl Command {
    pub(super) fn io(&self) -> Io {
        Io {
            stdin: self.stdin.clone(),
            is_captured: self.is_captured,
        }
    }
}

impl Stream {
    /// This and then `next`.
    fn then(self, next: Self) -> Self {
        match (self, next) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            (Self::Text(first), Self::Text(second)) => Self::Text(first + &second),
            (Self::Paths(first), Self::Paths(second)) => Self::Paths([first, second].concat()),
            _ => Self::Unknown,
        }
    }
}
