//! Conversations from other systems, as runs that a policy can be tried on.
//!
//! ```
//! use stepgate_core::{Imported, Operator, SqliteStore, ToolSet};
//! use stepgate_policy::transcript::{Conversations, Importer};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! let file = r#"{"id": "c1", "messages": [{"role": "user", "content": "Hello"}]}"#;
//! let operator = Operator::new(SqliteStore::in_memory().await?);
//! let importer = Importer::new(ToolSet::default());
//! for conversation in Conversations::new(file.as_bytes()) {
//!     assert_eq!(importer.import(&operator, conversation?).await?, Imported::New);
//! }
//! # Ok(())
//! # }
//! ```

mod conversation;
mod copies;
mod forms;
mod importer;
mod logs;
mod object;
mod piece;
mod reader;
mod records;
mod spans;

use std::io::{self, Read};

pub use conversation::Conversation;
pub use copies::{Forks, Snapshots};
pub use importer::{Importer, LoggedCall, Translator};
use reader::Reader;
pub use spans::Spans;

/// The conversations in a file, read one at a time.
///
/// The file is JSON Lines, a JSON array, or JSON objects one after another, in UTF-8 or, with a byte
/// order mark, UTF-16. It holds any of these:
///
/// - Objects with `messages`, each of which may have an `id`, a `system` prompt and a list of `task_tools`.
/// - Lists of messages, each of which is one conversation.
/// - OpenTelemetry's GenAI spans.
/// - The session log of Claude Code, Codex or Gemini CLI.
///
/// Messages are in the form of OpenAI, Anthropic, Gemini, Bedrock, the AI SDK, LangChain or Pydantic AI.
/// Reading goes on after a [`ReadError::Bad`].
#[derive(Debug)]
pub struct Conversations<R>(Reader<R>);

/// Why a conversation was not read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// One part of the file is no conversation.
    #[error("line {line}: {problem}")]
    #[non_exhaustive]
    Bad {
        /// Where that part begins, from 1.
        line: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// The rest of the file cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl ReadError {
    fn bad(line: usize, problem: impl Into<String>) -> Self {
        let problem = problem.into();
        Self::Bad { line, problem }
    }
}

impl<R: Read> Conversations<R> {
    /// Reads from `file`, which need not be buffered.
    pub fn new(file: R) -> Self {
        Self(Reader::new(file))
    }

    /// Sets the file's spans aside, since a conversation may go on in another file. Once the file is read, take
    /// them with [`into_spans`](Self::into_spans), and [join](Spans::join) those of all files.
    #[must_use]
    pub fn without_spans(mut self) -> Self {
        self.0.joins_spans = false;
        self
    }

    /// The spans that were set aside.
    pub fn into_spans(self) -> Spans {
        self.0.spans
    }
}

impl<R: Read> Iterator for Conversations<R> {
    type Item = Result<Conversation, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }
}
