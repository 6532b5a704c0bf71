//! A refund waits for approval, outlives its process, and is paid once.
//!
//! Run it with `cargo run -p stepgate-examples --example driver`. The model's replies are
//! scripted; hand `ModelAgent::new` an adapter such as `stepgate_openai`'s to use a real one.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;
use stepgate_agent::{ModelAgent, ScriptedModel};
use stepgate_core::model::ModelReply;
use stepgate_core::{
    Answer, BoxError, Driver, Effect, Gate, Operator, ProposedCall, SqliteStore, ToolError, tool,
};

static CENTS_PAID: AtomicU32 = AtomicU32::new(0);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    /// The order to refund.
    order_id: String,
    /// How much, in cents.
    cents: u32,
}

async fn refund(args: Refund) -> Result<String, ToolError> {
    CENTS_PAID.fetch_add(args.cents, Ordering::SeqCst);
    Ok(format!("Refunded order {}.", args.order_id))
}

/// All that a process needs in order to start or resume a run.
async fn driver(database: &Path) -> Result<Driver, BoxError> {
    let gate = Gate::builder(SqliteStore::open(database).await?)
        .tool(tool(
            "refund",
            "Refund an order",
            Effect::RemoteMutation,
            refund,
        ))
        .build()?;
    let call = ProposedCall::new("refund", json!({"order_id": "A17", "cents": 4000}));
    let model = ScriptedModel::new([
        ModelReply::new("", [call]),
        ModelReply::new("Order A17 is refunded.", []),
    ]);
    Ok(Driver::new(gate, ModelAgent::new(model)))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let database = folder.path().join("runs.db");

    let run = driver(&database).await?.start("Refund order A17").await?;
    println!("run {} is {}", run.id(), run.status());

    // A console or a chat bot would do this part. It needs the database and nothing else.
    let operator = Operator::new(SqliteStore::open_existing(&database).await?);
    for approval in operator
        .reader()
        .approvals(None, Default::default())
        .await?
    {
        println!(
            "approving {} {}",
            approval.tool.unwrap_or_default(),
            approval.args
        );
        operator
            .approve(&approval.run, &Answer::new("finance", approval.hash))
            .await?;
    }

    for _ in 0..2 {
        let run = driver(&database).await?.resume(run.id()).await?;
        let paid = CENTS_PAID.load(Ordering::SeqCst);
        println!("resumed: {}, {paid} cents paid in all", run.status());
    }
    Ok(())
}

#[test]
fn the_refund_is_paid_once() {
    main().unwrap();
    assert_eq!(CENTS_PAID.load(Ordering::SeqCst), 4000);
}
