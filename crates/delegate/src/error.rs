//! Why a delegate cannot be set up.

use stepgate_core::InvalidInput;

use crate::Cli;

/// What [`DelegateBuilder::build`](crate::DelegateBuilder::build) refuses.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The gate would not take the name for a tool.
    #[error(transparent)]
    Name(InvalidInput),
    /// A word in `args` or `command` might switch off one of the CLI's safeguards.
    #[error("`{flag}` is refused: {why}")]
    #[non_exhaustive]
    Flag {
        /// The word, without its value.
        flag: String,
        /// What would be taken.
        why: String,
    },
    /// A variable switches off one of the CLI's safeguards.
    #[error("the variable {0} is refused: it switches off one of the CLI's safeguards")]
    Variable(String),
    /// The model's name is empty, or could be taken for a flag.
    #[error("{0:?} is not a valid model name")]
    Model(String),
    /// A delegate that may write was given the effect of a read.
    #[error("a delegate that may write cannot have the effect read_only: set read_only as well")]
    Effect,
    /// The setting of this name is zero.
    #[error("{0} must be more than zero")]
    Zero(&'static str),
    /// Flags were given for a CLI that is never run.
    #[error("{0} has no headless mode, so it is never run and takes no args")]
    NotHeadless(Cli),
}
