//! Tests for an agent under a gate, with no model or network.
//!
//! A [`Harness`] runs your gate and agent under [`Mocks`], and crashes them wherever it can:
//!
//! ```
//! use serde_json::json;
//! use stepgate_core::{Decision, Driver, Effect};
//! use stepgate_testkit::{Act, Harness, MockTool, Mocks, ScriptedAgent, ToolAnswer};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! let harness = Harness::new("Refund order A17", |gate| {
//!     let gate = gate.tool(MockTool::new("refund", Effect::RemoteMutation));
//!     let agent = ScriptedAgent::new([
//!         Decision::call("refund", json!({"order_id": "A17"})),
//!         Decision::complete("Refunded."),
//!     ]);
//!     Ok(Driver::new(gate.build()?, agent))
//! })
//! .mocks(
//!     Mocks::new()
//!         .tool("refund", ToolAnswer::value(json!({"receipt": "R-204"})))
//!         .person("refund", Act::approve()),
//! );
//!
//! let run = harness.run().await;
//! run.assert_completed()
//!     .assert_call_count("refund", 1)
//!     .assert_clean_diagnosis();
//!
//! harness.crash_everywhere().await.assert_passed();
//! # }
//! ```
//!
//! # Mocks
//!
//! A rule has a pattern and answers. A pattern is a glob (`*`, `?`) for a tool's or a model's name, for every step
//! or with `Pattern::new(glob).at_step(n)` for one. The first rule that matches is used.
//!
//! | | `ToolAnswer` | `ModelAnswer` |
//! |---|---|---|
//! | A value | `value` | `text`, `call`, `reply` |
//! | An error | `failed`, `unknown`, `error` | `failed(class)`, `error` |
//! | An echo | `echo`: the arguments | `echo`: the last message |
//! | From a schema | `synthesised(schema)` | `synthesised_call(tool)` |
//! | The real one | `real` | `real`, which is also how a `ScriptedModel` is reached |
//! | A delay, in virtual time | `.after(span)` | `.after(span)` |
//!
//! One answer is given every time. An array is a sequence, counted for each run; when it runs out the test fails,
//! unless it is `Answers::sequence(..).repeat_last()`. A call that runs again because a crash lost its answer gets
//! the same one, and so do the requests of a step that a harness crashed. A retry after a model's error or an
//! unknown outcome gets the next.
//!
//! `passing_on(pattern)` lets tools that are part of the agent run for real. A call or request that no rule answers
//! never reaches the real thing, and fails the test even if the agent carries on. `MockTool` and `MockModel`
//! declare ones that exist only as mocks. `log()` has every call and request in order, each with its run and step.
//!
//! `person(pattern, act)` answers approvals, unknown outcomes, questions and pauses with an `Act`. What no rule
//! answers stays pending. Rules that answer one thing 100 times with no new step, as by resuming into a lasting
//! outage, fail the test.
//!
//! Without a harness, `gate.relay(mocks.relay())` mocks tools and models in any gate. An unanswered call then
//! panics when the `Mocks` are dropped.
//!
//! # Crashes
//!
//! `crash_everywhere()` plays the run once as a baseline, and again for each point. At the point the app is
//! dropped, its handle on the store goes dead and its lease lapses. A new app then resumes the run.
//! `crash_at(name)` plays one point.
//!
//! | Point | Example |
//! |---|---|
//! | Around a commit, named by any event in it | `before commit call_started call_2_0`, `after commit decided step 1` |
//! | In a tool, around its effect | `before tool refund call_2_0`, `after tool refund call_2_0` |
//! | In a model request, with the reply lost | `during request step 1` |
//! | At a wait | `at wait for approval step 2`, `at pause step 0` |
//! | A name that recurs, or is in a child run | `after commit lease_taken #2`, `during request step 0 in child 1` |
//! | Again while recovering | `after tool refund call_2_0, then before commit lease_taken` |
//!
//! A second crash is made at every point from the restart to the next decision or programmed act. It follows each
//! first crash in a tool, in a request or after taking a lease, once all single crashes have passed. A sweep plays
//! the run about 30 times for each step, so its time grows with the square of the run's length.
//!
//! The harness keeps its own log of what reached tools and models. It settles an outcome that the crash left
//! unknown from that log: with the tool's result if there was one, as not having happened if the tool said that it
//! failed, and by running the call once more if it never arrived. Then it checks:
//!
//! | `ProblemKind` | Is reported when |
//! |---|---|
//! | `Unauthorised` | a tool ran with no durable verdict, grant or intent for its arguments |
//! | `Repeated` | a mutation ran more often than in the baseline |
//! | `Unrecorded` | a mutation succeeded and the journal says that it did not |
//! | `Unreserved` | a request left with no durable reservation |
//! | `Damaged` | the hash chain does not verify |
//! | `Diverged` | the status, reason or result is not the baseline's, or an effect is missing |
//! | `BrokenLoop` | the loop failed, panicked, returned early or began another run |
//! | `Endless` | it made over four times the baseline's commits and waits, plus 100 (with no crash, over 10,000), or did not rest within `patience` (a minute) |
//!
//! A point that the run never comes to does not count as passed, and fails the report. The exception is a second
//! crash in a sweep, whose point may exist only by the timing of reads that run side by side.
//!
//! The harness cannot drop what is outside the app, such as a `static` or a value that the closure captures, and
//! cannot stop a loop that never awaits. A crash costs a model request and the text of a mutation's failure, so a
//! run that is exactly at a limit, or whose end depends on that text or on a mutation's abort, is reported as
//! diverged.
//!
//! # A loop of your own
//!
//! Return an `App` from the closure. It needs `gate` and `drive(session)`; override `start` and `resume` to test
//! how you begin and attach.
//!
//! # Real tools
//!
//! `Harness::in_world(run, make_world, boot)` makes a new `World`, such as a temporary folder, for each trial, and
//! hands it to `boot`. `World::check` looks at it afterwards. Only that can catch a tool that says that it honours
//! the idempotency key, and does not. `World::database` puts the store in a file.

mod ask;
mod checks;
mod clock;
mod crash;
mod diagnosis;
mod excerpt;
#[cfg(feature = "fake-providers")]
pub mod fake;
mod generate;
mod harness;
mod mock;
mod script;
mod store;
mod trace;

pub use ask::{Asked, ask};
pub use checks::{ArgumentFuzz, CheckError, FuzzReport, PolicyCheck, PolicyRow};
pub use clock::VirtualClock;
pub use crash::{Crash, CrashReport, Survival};
pub use diagnosis::{Diagnosis, Symptom, SymptomKind};
pub use generate::{GenerateError, Generator, NearMiss};
pub use harness::{
    Act, App, Expectation, Harness, Problem, ProblemKind, TestFailure, TestRun, World,
};
pub use mock::{
    Answers, Logged, LoggedCall, LoggedRequest, MockModel, MockTool, Mocks, ModelAnswer, Pattern,
    ToolAnswer,
};
pub use script::ScriptedAgent;
pub use stepgate_agent::ScriptedModel;
pub use store::{MemoryStore, StoreFault, StoreFaults, check_store};
pub use trace::{
    ApprovalTrace, Argument, CallTrace, Form, Holder, Input, Source, StepTrace, Trace,
};
