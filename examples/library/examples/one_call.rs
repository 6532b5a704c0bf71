//! One call through the gate, for a program that has its own agent loop.

use serde_json::json;
use stepgate_calls::{CallOutcome, Calls};
use stepgate_core::{Answer, BoxError, Effect, Gate, SqliteStore, ToolError, tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    order_id: String,
}

async fn refund(args: Refund) -> Result<String, ToolError> {
    Ok(format!("Refunded order {}.", args.order_id))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let refund = tool("refund", "Refund an order", Effect::RemoteMutation, refund);
    let gate = Gate::builder(SqliteStore::in_memory().await?).tool(refund);
    let calls = Calls::builder(gate).build()?;

    // An agent sends the same call three times. It waits, then runs, and then is not run again.
    for _ in 0..3 {
        let args = json!({"order_id": "A17"});
        match calls.call_with_key("refund", args, "A17").await? {
            CallOutcome::Pending(asked) => {
                let answer = Answer::new("finance", asked.hash);
                calls.gate().operator().approve(&asked.run, &answer).await?;
            }
            CallOutcome::Succeeded(output) => println!("{}", output.to_text()),
            CallOutcome::Replayed(_) => println!("That was already done."),
            other => return Err(format!("{other:?}").into()),
        }
    }
    Ok(())
}
