//! An agent on a real model: Ollama's `qwen3:8b`, at `OLLAMA_HOST` or on this machine.
//!
//! Run it with `cargo run -p stepgate-examples --example local_model`.

use stepgate_agent::ModelAgent;
use stepgate_core::{Answer, BoxError, Driver, Effect, Gate, SqliteStore, ToolError, tool};
use stepgate_ollama::Ollama;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    /// The order to refund.
    order_id: String,
}

async fn refund(args: Refund) -> Result<String, ToolError> {
    println!("paying order {}", args.order_id);
    Ok(format!("Refunded order {}.", args.order_id))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let gate = Gate::builder(SqliteStore::in_memory().await?)
        .tool(tool(
            "refund",
            "Refund an order",
            Effect::RemoteMutation,
            refund,
        ))
        .build()?;
    let driver = Driver::new(gate.clone(), ModelAgent::new(Ollama::new("qwen3:8b")));

    let run = driver.start("Refund order A17").await?;
    if let Some(why) = run.detail() {
        return Err(why.into()); // it has paused or failed, as when the model is down
    }
    println!("the run is {}", run.status());

    for approval in run.pending_approvals() {
        println!("approving {}", approval.hash());
        let answer = Answer::new("finance", approval.hash());
        gate.operator().approve(run.id(), &answer).await?;
    }
    let run = driver.resume(run.id()).await?;
    println!("the run is {}", run.status());
    Ok(())
}
