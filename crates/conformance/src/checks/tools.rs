//! Asking for tools and reading their results.

use serde_json::json;
use stepgate_core::model::{
    AssistantMessage, Capability, Failure, Message, ModelReply, Rejection, RenderedCall, ToolResult,
};
use stepgate_core::{
    CallStatus, Driver, Json, Limits, ProposedCall, Reason, Run, RunStatus, dynamic_tool,
};

use super::{Check, Live, Sampling, Staging};
use crate::Scene;
use crate::fault::{Checked, Fault, quote, require, require_status};
use crate::prompts::{
    LONG_ORDER, LOOK_UP, NON_ASCII, ONE_ORDER, TIGHT_CAP, TWO_ORDERS, WHICH_NUMBER, look_up,
    look_up_call,
};
use crate::trial::Trial;

pub(super) const CHECKS: &[Check] = &[
    Check::live(
        "round_trip",
        "it calls a tool, and the result reaches the model",
        |live| Box::pin(round_trip(live)),
    ),
    Check::live("several", "one reply asks for two tools", |live| {
        Box::pin(several(live))
    })
    .proving(Capability::SeveralCalls),
    Check::live(
        "truncation",
        "a reply that meets the output cap is marked as cut off",
        |live| Box::pin(truncation(live)),
    ),
    Check::staged(
        "cut_off_call",
        "a whole call in a reply that was cut off cannot run",
        |on| Box::pin(cut_off_call(on)),
    ),
    Check::staged(
        "exact_arguments",
        "arguments keep every digit and character",
        |on| Box::pin(exact_arguments(on)),
    ),
    Check::staged(
        "reasoning_returned",
        "reasoning goes back unchanged with the results",
        |on| Box::pin(reasoning_returned(on)),
    ),
];

/// Only the tool knows it.
const TRACKING_NUMBER: &str = "ZX4821";
/// Room for a model that gets its arguments wrong once, or looks twice.
const MAX_STEPS: u64 = 4;

/// A small model may look the order up again and again, or answer beside the point. It is then asked once more with no
/// tool on offer, so that the adapter is not blamed for a result that did reach the model.
async fn round_trip(live: &Live<'_>) -> Checked {
    let run = run_about_an_order(&live.trial, live.sampling).await?;
    if !matches!(
        run.reason(),
        Some(Reason::LimitSteps | Reason::LoopDetected)
    ) {
        require_status(&run, RunStatus::Completed)?;
    }
    let answer = run.result().map(Json::as_str).unwrap_or_default();
    let Some(call) = run
        .calls()
        .find(|call| call.status() == CallStatus::Succeeded)
    else {
        return Err(Fault::Seen(format!(
            "it called no tool, and said {}",
            quote(answer)
        )));
    };
    if answer.contains(TRACKING_NUMBER) {
        return Ok(());
    }
    let (args, output) = (
        call.args().cloned().unwrap_or_default(),
        call.output().cloned().unwrap_or_default(),
    );
    let mut request = live.request(ONE_ORDER);
    request.messages.extend([
        Message::Assistant(AssistantMessage::new(
            "",
            vec![RenderedCall::new(call.id(), LOOK_UP, args, None)],
            None,
        )),
        Message::Result(ToolResult::new(call.id(), LOOK_UP, output, false)),
        Message::User(WHICH_NUMBER.to_owned()),
    ]);
    let answer = live.trial.reply(request).await?.text;
    require!(
        answer.contains(TRACKING_NUMBER),
        "its answer lacks the result: {}",
        quote(&answer)
    );
    Ok(())
}

async fn several(live: &Live<'_>) -> Checked {
    let request = live.request(TWO_ORDERS).with_tools(&[look_up()]);
    let reply = live.trial.reply(request).await?;
    let calls = read(&reply.calls);
    let has = |order| calls.contains(&read(&[look_up_call(order)])[0]);
    require!(
        has("A17") && has("B42"),
        "it calls [{}], and says {}",
        calls.join(", "),
        quote(&reply.text)
    );
    Ok(())
}

async fn truncation(live: &Live<'_>) -> Checked {
    let request = live.request(LONG_ORDER).with_tools(&[look_up()]);
    let request = request.with_max_output_tokens(TIGHT_CAP);
    let reply = match live.trial.send(request).await? {
        // A provider must refuse this if the model's thinking budget is larger than the cap.
        Err(error) if error.failure() == Failure::RefusedForGood(Rejection::Request) => {
            return Err(Fault::Skipped("the provider refuses so small a cap"));
        }
        outcome => outcome?,
    };
    require!(
        reply.truncated,
        "under a cap of {TIGHT_CAP} tokens it gave as whole the calls [{}] and the text {}",
        read(&reply.calls).join(", "),
        quote(&reply.text)
    );
    Ok(())
}

async fn cut_off_call(staging: &Staging<'_>) -> Checked {
    let cut_off = ModelReply::new("", [look_up_call("A17")]).with_truncated(true);
    let reply = staging.set(Scene::Replies(cut_off))?.reply().await?;
    require!(reply.truncated, "the reply is not marked as cut off");
    Ok(())
}

async fn exact_arguments(staging: &Staging<'_>) -> Checked {
    // The first integer that a double cannot hold.
    let args = json!({"order_id": NON_ASCII, "cents": 9_007_199_254_740_993_u64});
    let written = [ProposedCall::new(LOOK_UP, args)];
    let staged = staging.set(Scene::Replies(ModelReply::new("", written.clone())))?;
    let calls = read(&staged.reply().await?.calls);
    let written = read(&written);
    require!(
        calls == written,
        "{} became {}",
        written.join(", "),
        calls.join(", ")
    );
    Ok(())
}

async fn reasoning_returned(staging: &Staging<'_>) -> Checked {
    let replies = [
        ModelReply::new("", [look_up_call("A17")]),
        ModelReply::new("Found.", []),
    ];
    let staged = staging.set(Scene::Reasons(Box::new(replies)))?;
    let run = run_about_an_order(&staged.trial, staging.sampling).await?;
    require_status(&run, RunStatus::Completed)?;
    require!(
        run.calls().count() == 1,
        "the call after the reasoning was lost"
    );
    Ok(())
}

/// A whole run of the ready-made agent, which is asked about an order.
async fn run_about_an_order(trial: &Trial, sampling: Sampling) -> Checked<Run> {
    let tool = dynamic_tool(look_up(), async |_| {
        Ok(json!({"tracking_number": TRACKING_NUMBER}))
    });
    let limits = Limits::default().with_max_steps(MAX_STEPS);
    let gate = trial.gate().await?.tool(tool).limits(limits);
    let agent = sampling.agent(trial);
    Ok(Driver::new(gate.build()?, agent).start(ONE_ORDER).await?)
}

/// Each call as the gate reads it, in which spacing and the order of keys make no difference.
fn read(calls: &[ProposedCall]) -> Vec<String> {
    let read = |call: &ProposedCall| match Json::parse(&call.args) {
        Ok(args) => format!("{} {args}", call.tool),
        Err(_) => format!("{} {}", call.tool, quote(&call.args)),
    };
    calls.iter().map(read).collect()
}
