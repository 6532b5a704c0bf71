//! The relay between the gate and its tools and models.

use std::sync::{Arc, Mutex};

use stepgate_core::model::*;

use crate::support::*;

/// Logs each hop. It answers for `look`, panics in place of `write`, and passes the rest on.
#[derive(Clone, Default)]
struct Switchboard(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Relay for Switchboard {
    async fn call(&self, tool: &dyn Tool, call: Invocation) -> Result<Reply, ToolError> {
        let name = tool.spec().name();
        self.0.lock().unwrap().push(format!("{name} {}", call.id()));
        match name {
            "look" => Ok(Output::text("relayed").into()),
            "write" => panic!("in the relay"),
            _ => tool.call(call).await,
        }
    }

    async fn reconcile(&self, _: &dyn Tool, call: &UnknownCall<'_>) -> Result<Finding, BoxError> {
        self.0
            .lock()
            .unwrap()
            .push(format!("reconcile {}", call.call().id()));
        Ok(Finding::NotHappened)
    }

    async fn send(
        &self,
        model: &dyn Model,
        attempt: Attempt<'_>,
    ) -> Result<ModelReply, ModelError> {
        let hop = format!("model {} {}", attempt.run_id(), attempt.step());
        self.0.lock().unwrap().push(hop);
        model.send(attempt).await
    }
}

#[tokio::test]
async fn a_relay_carries_each_attempt_that_the_gate_lets_through_and_no_other() {
    let (w, relay) = (World::new().await, Switchboard::default());
    let calls = ["wipe", "look", "write", "pay"].map(|tool| ProposedCall::new(tool, json!({})));
    let busy = ModelError::new(Failure::RefusedForNow, "busy");
    let model = Arc::new(FakeModel::new([Err(busy), Ok(ModelReply::new("", calls))]));
    let driver = Asker::driver(w.gate().relay(relay.clone()), &model);

    driver.start(goal()).await.unwrap();
    w.approve().await;
    let run = driver.resume(&id()).await.unwrap();

    assert_eq!(
        *relay.0.lock().unwrap(),
        [
            "model r1 0",
            "model r1 0",
            "look call_0_1",
            "write call_0_2",
            "reconcile call_0_2",
            "pay call_0_3",
            "model r1 1",
        ]
    );
    assert_eq!(statuses(&run), "denied succeeded failed succeeded");
    assert_eq!(w.ran(), ["pay {}"]);
    assert!(!run.calls().any(Call::is_injected));
}
