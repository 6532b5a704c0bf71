//! Reasoning and signatures that a server wants back.

use serde_json::{Value, json};
use stepgate_core::Effect;

use crate::harness::Desk;
use crate::server::{Answer, DONE, STOP, Server};

fn function() -> Value {
    json!({"name": "refund", "arguments": r#"{"amount":40}"#})
}

fn signed_call(id: &str) -> Value {
    let signature = json!({"google": {"thought_signature": "c2ln/+=="}});
    json!({"id": id, "type": "function", "function": function(), "extra_content": signature})
}

fn signed_message(call_id: &str) -> Value {
    json!({
        "role": "assistant",
        "content": null,
        "reasoning_content": "First\u{0} é, then 🦀.",
        "reasoning_details": [
            {"type": "reasoning.text", "index": 0, "text": "Hm, yes.", "signature": "one"},
            {"type": "reasoning.encrypted", "index": 1, "data": "two"},
            {"type": "reasoning.encrypted", "index": 1, "data": "three"},
        ],
        "tool_calls": [signed_call(call_id)],
    })
}

/// What `next` is sent of `first`'s reply, after an approval and a restart.
async fn returned(first: &Server, next: &Server) -> Value {
    let desk = Desk::open(Effect::RemoteMutation).await;
    let run = desk.start(first.model()).await;
    desk.approve_and_resume(&run, next.model()).await;
    assert_eq!(desk.refunds(), [40]);
    next.requests().last().unwrap()["messages"][1].clone()
}

#[tokio::test]
async fn opaque_fields_come_back_unchanged_and_annotations_do_not() {
    let mut message = signed_message("theirs");
    message["annotations"] = json!([]);
    let server =
        Server::giving([Answer::whole(message, "tool_calls"), Answer::text("Done.")]).await;
    assert_eq!(
        returned(&server, &server).await,
        signed_message("s0000c000")
    );
}

#[tokio::test]
async fn streamed_ones_come_back_whole() {
    let text = |text: &str, signature: Option<&str>| {
        let block =
            json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
        json!({"reasoning_details": [block]})
    };
    let whole = signed_message("theirs");
    let deltas = [
        json!({"reasoning_content": "First\u{0} é, ", "channel": "analysis"}),
        json!({"reasoning_content": "then 🦀."}),
        text("Hm, ", None),
        text("yes.", None),
        text("", Some("one")),
        json!({"reasoning_content": null, "reasoning_details": [whole["reasoning_details"][1]]}),
        json!({"reasoning_details": [whole["reasoning_details"][2]]}),
        json!({"tool_calls": [{"id": "theirs", "function": function()}]}),
        json!({"tool_calls": [{"extra_content": signed_call("")["extra_content"]}]}),
    ];
    let server = Server::giving([
        Answer::stream(&deltas, &[STOP, DONE]),
        Answer::text("Done."),
    ])
    .await;
    assert_eq!(
        returned(&server, &server).await,
        signed_message("s0000c000")
    );
}

#[tokio::test]
async fn another_server_is_given_none_of_them() {
    let first = Server::giving([Answer::whole(signed_message("theirs"), "tool_calls")]).await;
    let other = Server::giving([Answer::text("Done.")]).await;
    let call = json!({"id": "s0000c000", "type": "function", "function": function()});
    let bare = json!({"role": "assistant", "content": null, "tool_calls": [call]});
    assert_eq!(returned(&first, &other).await, bare);
}

#[tokio::test]
async fn a_call_keeps_the_id_that_its_signature_cites_unless_that_would_repeat() {
    let mut message = signed_message("theirs");
    message["reasoning_details"][1]["id"] = json!("theirs");
    let calling = Answer::whole(message, "tool_calls");
    let server = Server::giving([calling.clone(), calling, Answer::text("Done.")]).await;
    Desk::open(Effect::LocalMutation)
        .await
        .start(server.model())
        .await;

    let messages = &server.requests()[2]["messages"];
    for (at, id) in [(1, "theirs"), (3, "s0001c000")] {
        assert_eq!(messages[at]["tool_calls"], json!([signed_call(id)]));
        assert_eq!(messages[at + 1]["tool_call_id"], id);
    }
}
