//! Reading a shell command line: which programs it runs, with what, and where. Nothing is run.
//!
//! `parse` makes a tree of the text, `walk` follows its control flow, and `expand` works out each word.
//! `wrappers` finds the command behind `sudo` or `xargs`, and `output` knows what simple programs print.

mod escapes;
mod expand;
mod find;
mod options;
mod output;
mod parse;
mod simple;
mod walk;
mod word;
mod wrappers;

use std::collections::BTreeMap;
use std::path::Path;

pub(crate) use find::Find;
pub(crate) use options::Options;
pub(crate) use output::GREP_VALUES;
pub(crate) use stepgate_text::is_among;
pub(crate) use word::{Certainty, Word};

/// The parser recurses, and its frames are large where it is not optimised.
const STACK_BYTES: usize = 256 << 20;

/// Stands for what `xargs` reads, if that is not known.
pub(crate) const PIPED_ITEMS: &str = "$input";

/// The variables that a shell starts with.
pub type Variables = BTreeMap<String, String>;

/// All that a command line may run.
#[derive(Debug, Default)]
pub(crate) struct Script {
    /// In the order in which they would start. A wrapper comes before the command that it runs.
    pub(crate) commands: Vec<Command>,
    /// What could not be read or worked out.
    pub(crate) unclear: Vec<String>,
}

/// One program with its arguments.
#[derive(Clone, Debug, Default)]
pub(crate) struct Command {
    /// Its name, with no folder. It is empty if there are only redirections.
    pub(crate) program: String,
    pub(crate) args: Vec<Word>,
    pub(crate) folder: Word,
    pub(crate) redirections: Vec<Redirection>,
    /// The names of the variables that the command line has set for it.
    pub(crate) variables: Vec<String>,
    pub(crate) stdin: Stream,
    /// Whether its output goes to another command or a file, and not to the model.
    pub(crate) is_captured: bool,
    /// Whether it does nothing but run the commands after it.
    pub(crate) is_wrapper: bool,
    /// Whether the shell goes on without waiting for it.
    pub(crate) is_in_background: bool,
    /// Whether its output only sets variables, as in `export $(cat .env)`.
    pub(crate) is_exported: bool,
    pub(crate) site: Site,
}

/// The machine that a command runs on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Site {
    #[default]
    Here,
    Container,
    Remote,
}

#[derive(Clone, Debug)]
pub(crate) struct Redirection {
    pub(crate) mode: Mode,
    pub(crate) path: Word,
    /// What is written, if that is known.
    pub(crate) content: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    Read,
    Write,
    Append,
}

/// What is known of the bytes in a pipe.
#[derive(Clone, Debug, Default)]
pub(crate) enum Stream {
    #[default]
    Nothing,
    Text(String),
    /// The names of some of these files.
    Paths(Vec<Word>),
    /// The content of a file.
    File,
    /// The shell's variables, with their values.
    Environment,
    Unknown,
}

impl Script {
    /// Reads `text` as Bash would in `folder`.
    pub(crate) fn read(text: &str, folder: Word, variables: &Variables) -> Self {
        stacker::grow(STACK_BYTES, || {
            let mut walker = walk::Walker::new(folder, variables);
            walker.script(text, &walk::Io::default());
            walker.found
        })
    }
}

impl Command {
    /// What `word` is as an absolute path.
    pub(crate) fn path(&self, word: &Word) -> Word {
        word.starting_at(&self.folder)
    }

    pub(crate) fn options(&self, with_values: &str) -> Options {
        Options::read(&self.args, with_values)
    }

    /// The command on one line, for a message.
    pub(crate) fn shown(&self) -> String {
        let args = self.args.iter().map(|arg| arg.text.as_str());
        let words = Vec::from_iter([self.program.as_str()].into_iter().chain(args));
        stepgate_text::shorten(words.join(" ").trim(), 120).to_string()
    }
}

/// Every word of a command line that may be a path, as an absolute one. Relative paths start in `folder`.
pub fn paths_in_command(command_line: &str, folder: &Path) -> Vec<std::path::PathBuf> {
    let home = std::env::home_dir().map(|home| ("HOME".into(), home.display().to_string()));
    let script = Script::read(command_line, folder.into(), &Variables::from_iter(home));
    let mut paths = Vec::new();
    for command in &script.commands {
        let redirected = command.redirections.iter().map(|it| it.path.clone());
        let values = (command.args.iter()).filter_map(|arg| Some(arg.split_once('=')?.1));
        let words = command.args.iter().cloned().chain(values).chain(redirected);
        paths.extend(words.flat_map(|word| command.path(&word).matches()));
    }
    paths
}
