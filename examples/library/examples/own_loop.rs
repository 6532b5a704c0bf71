//! Your loop decides, and the gate still checks, runs and records each call.
//!
//! Run it with `cargo run -p stepgate-examples --example own_loop`.

use serde_json::json;
use stepgate_core::{
    AgentInput, BoxError, CallStatus, Decision, Effect, Gate, Next, Run, SqliteStore, Verdict,
    policy_fn, tool,
};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Scale {
    replicas: u8,
}

/// Asks for 32 replicas, and for half as many after each refusal. The input is exactly what an
/// `Agent` would get, so this could as well render it for a model and call `input.generate`.
fn decide(input: &AgentInput<'_>) -> Decision {
    match input.run().calls().next_back() {
        Some(last) if last.status() == CallStatus::Succeeded => Decision::complete("Scaled."),
        _ => Decision::call("scale", json!({"replicas": 32 >> input.step()})),
    }
}

async fn scale_up() -> Result<Run, BoxError> {
    let scale = async |args: Scale| Ok(format!("{} replicas are running", args.replicas));
    let at_most_ten = policy_fn("at-most-ten", |request| {
        Ok(match request.args().decode::<Scale>()?.replicas {
            0..=10 => Verdict::allow(),
            _ => Verdict::deny("Ten replicas at most."),
        })
    });
    let gate = Gate::builder(SqliteStore::in_memory().await?)
        .tool(tool(
            "scale",
            "Scale the service",
            Effect::RemoteMutation,
            scale,
        ))
        .policy(at_most_ten)
        .build()?;

    let mut session = gate.begin("Scale up as far as allowed").await?;
    loop {
        match session.step().await? {
            Next::Turn(turn) => {
                let decision = decide(&turn.input().await?);
                turn.propose(decision).await?.execute().await?;
            }
            Next::Stopped(run) => return Ok(run),
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let run = scale_up().await?;
    for call in run.calls() {
        println!(
            "{} {}: {}",
            call.tool(),
            call.proposed().args,
            call.status()
        );
    }
    println!("the run {}", run.status());
    Ok(())
}

#[tokio::test]
async fn it_is_denied_until_it_asks_for_few_enough() {
    let run = scale_up().await.unwrap();
    let statuses: Vec<_> = run.calls().map(|call| call.status().as_str()).collect();
    assert_eq!(statuses, ["denied", "denied", "succeeded"]);
}
