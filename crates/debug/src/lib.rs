//! Stop a run, look, and change what happens next.
//!
//! A [`Debugger`] lends a gate its interceptor, and a [`Session`] drives one run under it:
//!
//! ```
//! use serde_json::json;
//! use stepgate_core::{Decision, Driver, Effect, Gate, RunStatus, SqliteStore};
//! use stepgate_debug::{Action, Debugger, Session, Standing};
//! use stepgate_testkit::{MockTool, ScriptedAgent};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! let debugger = Debugger::new();
//! let gate = Gate::builder(SqliteStore::in_memory().await?)
//!     .tool(MockTool::new("lookup", Effect::ReadOnly))
//!     .interceptor(debugger.interceptor())
//!     .build()?;
//! let script = [Decision::call("lookup", json!({})), Decision::complete("Done.")];
//! let driver = Driver::new(gate, ScriptedAgent::new(script));
//! let run = driver.enqueue("Look it up").await?;
//!
//! let session = Session::start(driver, debugger, run.id(), ["lookup".parse()?]).await?;
//! let Standing::Paused(pause) = session.wait().await else { panic!("it did not stop") };
//! session.debugger().act(pause.id, Action::Override(json!({"total": 40}).into())).await?;
//! let Standing::Resting(run) = session.wait().await else { panic!("it stopped again") };
//! assert_eq!(run.status(), RunStatus::Completed);
//! # Ok(())
//! # }
//! ```
//!
//! A [`Fork`] goes on from a step of a stored run, on its recorded results. A [`Toolkit`] offers all of
//! this as ten tools that take and give JSON.
//!
//! # The toolkit
//!
//! A fork answers a call with the recorded result of one that had the same tool and arguments, and fails any other.
//! A result that was injected is replayed as the tool's own. Its clock runs on from the time of that step. It has
//! the config's limits, the usage so far and no scope. It inherits no approval: `{"approve": NAME}`, `{"reject":
//! WHY}`, `{"happened": BOOL}` and `{"reply": TEXT}` answer for a person, in `debug_release` or in `test_run`'s
//! `actions`.
//!
//! A tool's schema is closed and enforced. A failure is `{"error": {"code", "message"}}`:
//!
//! | Codes | Meaning |
//! |---|---|
//! | `invalid_arguments`, `invalid_breakpoint`, `invalid_edit`, `unknown_tool` | The request is wrong |
//! | `no_such_session`, `no_such_run`, `no_such_step`, `no_such_breakpoint` | |
//! | `not_paused`, `stale_pause`, `wrong_action` | The run is not where the action expects it |
//! | `not_allowed`, `too_many_sessions` | It needs `--live` or a person; 16 are open |
//! | `setup_failed`, `unavailable` | The config, or opening the store, failed; the store failed later |

mod action;
mod breakpoint;
mod debugger;
mod error;
mod fork;
mod intercept;
mod pause;
mod session;
mod shared;
mod stops;
mod toolkit;

pub use action::Action;
pub use breakpoint::{Breakpoint, Point};
pub use debugger::Debugger;
pub use error::{DebugError, ErrorCode};
pub use fork::Fork;
pub use pause::{Pause, Released, ReleasedBy};
pub use session::{Session, Standing};
pub use stops::Placed;
pub use toolkit::{Setup, Subject, Toolkit};
