//! How the process ends: the exit codes that scripts rely on, and the errors that lead to them.

use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use stepgate_config::{ConfigError, OpenError};
use stepgate_core::store::StoreError;
use stepgate_core::{Error, InvalidInput, RunStatus};
use stepgate_debug::{DebugError, ErrorCode};

use crate::terminal::{self, Line, Tone};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    /// The run failed or was cancelled, a check found a fault, or there was an error.
    Failed = 1,
    /// Bad usage or a bad config. Nothing was started.
    Usage = 2,
    /// The run is waiting or paused.
    Waiting = 3,
    /// Another process holds the run.
    Held = 4,
}

impl Exit {
    /// `Done` if the command's check passed, and `Failed` if not.
    pub(crate) fn done_if(passed: bool) -> Self {
        if passed { Self::Done } else { Self::Failed }
    }
    /// The exit code of a command that leaves its run in this state.
    pub(crate) fn for_run(status: RunStatus) -> Self {
        match status {
            RunStatus::Completed => Self::Done,
            RunStatus::Running => Self::Held,
            _ if status.is_final() => Self::Failed,
            _ => Self::Waiting,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a command could not do its work, and what to do about it.
#[derive(Debug, derive_more::Display)]
#[display("{message}")]
pub(crate) struct Failure {
    exit: Exit,
    message: String,
    help: Option<String>,
}

impl Failure {
    pub(crate) fn new(exit: Exit, message: impl Display) -> Self {
        Self {
            exit,
            message: message.to_string(),
            help: None,
        }
    }

    pub(crate) fn error(message: impl Display) -> Self {
        Self::new(Exit::Failed, message)
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self::new(Exit::Usage, message)
    }

    /// A file that the user named cannot be used.
    pub(crate) fn bad_file(path: &std::path::Path, why: impl Display) -> Self {
        Self::usage(format!("{}: {why}", path.display()))
    }

    pub(crate) fn with_help(mut self, help: impl Display) -> Self {
        self.help = Some(help.to_string());
        self
    }

    pub(crate) fn report(self) -> Exit {
        let mut lines = vec![Line::new(Tone::Bad, "error: ").plain(self.message)];
        if let Some(help) = self.help {
            lines.push(Line::new(Tone::Command, " help: ").plain(help));
        }
        terminal::tell(lines);
        self.exit
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(_) => Self::usage(error),
            Error::AlreadyExists(_) => {
                Self::usage(error).with_help("`resume` it, or choose another --id")
            }
            Error::WrongAgent { .. } => {
                Self::usage(error).with_help("pass the config that started it with --config")
            }
            Error::Held { .. } => Self::new(Exit::Held, error).with_help(
                "if that process has died, `resume --wait` takes over when its lease ends",
            ),
            Error::LeaseLost(_) => Self::new(Exit::Held, error),
            Error::Damaged(_) => Self::error(error)
                .with_help("the run cannot go on; `events` shows its journal and `cancel` ends it"),
            _ => Self::error(error),
        }
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::usage(error)
    }
}

impl From<OpenError> for Failure {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::Gate(error) => error.into(),
            error => Self::usage(error),
        }
    }
}

impl From<InvalidInput> for Failure {
    fn from(error: InvalidInput) -> Self {
        Self::usage(error)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::error(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::error(error)
    }
}

impl std::error::Error for Failure {}

impl From<DebugError> for Failure {
    fn from(error: DebugError) -> Self {
        match error.code() {
            ErrorCode::InvalidBreakpoint => Self::usage(error),
            _ => Self::error(error),
        }
    }
}
