//! Puts a coding CLI's own tools behind a gate, through the hooks of Claude Code, Codex and Gemini CLI.
//!
//! A host starts a process for each event. The process does this:
//!
//! 1. [`Host`] reads the event, and puts its tool call in one [vocabulary] for all hosts.
//! 2. The call is examined. A shell command is parsed, and what it would change or lose is looked up on disk.
//! 3. The call goes to the gate with those facts, where [`Rules`] and the user's policy judge it.
//! 4. [`Host`] writes the [`Reply`] in the form that it obeys.
//!
//! ```
//! use stepgate_hook::{Host, Reply};
//!
//! let payload = r#"{"session_id": "s1", "cwd": "/work", "hook_event_name": "BeforeTool",
//!     "tool_name": "run_shell_command", "tool_input": {"command": "git reset --hard"}}"#;
//! assert!(Host::Gemini.read(payload.as_bytes())?.is_before_a_call());
//!
//! let answer = Host::Gemini.write(&Reply::Deny("Not now.".to_owned()));
//! assert_eq!(answer, r#"{"decision":"deny","reason":"Not now."}"#);
//! # Ok::<(), stepgate_core::BoxError>(())
//! ```
//!
//! This guards against mistakes. It is no sandbox, and it does not see inside a script.

mod calls;
mod gateway;
mod hook;
mod host;
mod impact;
mod local;
mod past;
mod places;
mod record;
mod repository;
mod rules;
mod session;
mod setup;
mod shell;
pub mod vocabulary;
mod work;

pub use gateway::Gateway;
pub use hook::Hook;
pub use host::{Event, Host, Moment, Reply};
pub use past::PastSession;
pub use places::project_of;
pub use rules::{Rule, Rules, stricter};
pub use session::Session;
pub use setup::{Settings, Setup};
pub use shell::{Variables, paths_in_command};
