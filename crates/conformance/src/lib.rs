//! Grades an adapter against what it [declares](stepgate_core::model::Declaration).
//!
//! A check needs one of three things. Some only read the declaration. Some need a provider that
//! misbehaves on cue, which a [`Stage`] supplies. The rest reach the real provider, and run only
//! when the suite is [`live`](Conformance::live). A check that did not run is skipped, and a skip
//! never confirms production.
//!
//! ```
//! use stepgate_agent::ScriptedModel;
//! use stepgate_conformance::{Conformance, Verdict};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! // With `.stage(…)` and `.live(true)`, more than its declaration would be checked.
//! let report = Conformance::new(ScriptedModel::new([])).run().await?;
//! assert_eq!(report.verdict(), Verdict::Experimental, "{report}");
//! # Ok(())
//! # }
//! ```
//!
//! [`Fakes`] is the stage for the built-in protocols. For another, implement [`Stage`]. To run the
//! live checks with no real provider, point the adapter at a fake one that answers with
//! [`ideal_reply`].
//!
//! The adapter of a coding-agent CLI is a tool and not a model. It implements [`CliAdapter`], and
//! [`Conformance::of_cli`] grades it on fake programs, in throwaway Git repositories.

mod check;
mod checks;
mod cli;
mod fakes;
mod fault;
mod grading;
mod group;
mod prompts;
mod report;
mod stage;
mod suite;
mod trial;
mod verdict;
mod workspace;

pub use cli::{CliAdapter, CliSetting, Dialect, FakeCli};
pub use fakes::Fakes;
pub use group::Group;
pub use prompts::ideal_reply;
pub use report::{CheckReport, GroupReport, Means, Outcome, Report};
pub use stage::{Scene, Setting, Stage, Staged};
pub use stepgate_testkit::fake::{Protocol, Refusal};
pub use suite::{Conformance, SetupError};
pub use verdict::Verdict;
