//! Mocks, assertions and crashes, around one small shop.

mod assertions;
mod crashes;
mod loops;
mod mocks;
mod people;
mod requests;
mod worlds;

use serde_json::json;
use stepgate_agent::ModelAgent;
use stepgate_core::{BoxError, Decision, Driver, Effect, Gate, GateBuilder};
use stepgate_testkit::*;

/// A read that is allowed, a payment that needs approval, and a deletion that is denied.
fn shop(gate: GateBuilder) -> Result<Gate, BoxError> {
    let tools = [
        ("lookup", Effect::ReadOnly),
        ("pay", Effect::RemoteMutation),
        ("erase", Effect::Destructive),
    ];
    Ok(gate
        .tools(tools.map(|(name, effect)| MockTool::new(name, effect)))
        .build()?)
}

fn lookup(order: u8) -> Decision {
    Decision::call("lookup", json!({"order": order}))
}

fn pay() -> Decision {
    Decision::call("pay", json!({"amount": 40}))
}

/// An agent that makes these decisions and then completes.
fn script(decisions: impl IntoIterator<Item = Decision>) -> ScriptedAgent {
    ScriptedAgent::new(decisions.into_iter().chain([Decision::complete("Done.")]))
}

fn scripted(decisions: impl IntoIterator<Item = Decision>, mocks: Mocks) -> Harness {
    let agent = script(decisions);
    Harness::new("Refund order 17", move |gate| {
        Ok(Driver::new(shop(gate)?, agent.clone()))
    })
    .mocks(mocks)
}

fn modelled(mocks: Mocks) -> Harness {
    let boot = |gate| {
        Ok(Driver::new(
            shop(gate)?,
            ModelAgent::new(MockModel::new("clerk")),
        ))
    };
    Harness::new("Refund order 17", boot).mocks(mocks)
}

/// Tools that echo, and a person who approves.
fn obliging() -> Mocks {
    Mocks::new()
        .tool("*", ToolAnswer::echo())
        .person("*", Act::approve())
}

/// A model that looks up, pays and is done.
fn refunding() -> Mocks {
    let replies = [
        ModelAnswer::call("lookup", json!({"order": 17})),
        ModelAnswer::call("pay", json!({"amount": 40})),
        ModelAnswer::text("Done."),
    ];
    obliging().model("clerk", replies)
}

/// The status of each call, with its result if it has one.
fn results(run: &TestRun) -> Vec<String> {
    let calls = run.run().calls();
    let result = |call: &stepgate_core::Call| match call.output() {
        Some(output) => format!("{}: {}", call.status(), output.to_text()),
        None => call.status().to_string(),
    };
    calls.map(result).collect()
}

#[track_caller]
fn assert_problem(failure: &TestFailure, kind: ProblemKind, text: &str) {
    let mut problems = failure.problems().iter();
    assert!(
        problems.any(|problem| problem.kind() == kind && problem.to_string().contains(text)),
        "{failure}"
    );
}

#[track_caller]
fn failure_at<'r>(report: &'r CrashReport, point: &str) -> &'r TestFailure {
    assert!(!report.is_passed());
    let crash = report.crashes().iter().find(|crash| crash.point() == point);
    match crash.map(Crash::survival) {
        Some(Survival::Failed(failure)) => failure,
        other => panic!("{point}: {other:?}\n{report}"),
    }
}
