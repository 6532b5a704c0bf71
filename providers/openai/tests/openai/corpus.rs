//! Replies recorded from real servers.

use std::path::PathBuf;
use std::{env, fs};

use serde_json::{Value, json};
use stepgate_core::model::{Failure, ModelError, ModelReply, Rejection};

use crate::harness::read;
use crate::server::Answer;

fn folder(name: &str) -> Option<PathBuf> {
    let corpus = env::var_os("STEPGATE_CORPUS").filter(|path| !path.is_empty());
    if corpus.is_none() {
        println!("skipped: STEPGATE_CORPUS is not set");
    }
    Some(PathBuf::from(corpus?).join(name))
}

fn answer(status: u16, is_stream: bool, body: &str) -> Answer {
    let media_type = if is_stream {
        "text/event-stream"
    } else {
        "application/json"
    };
    Answer::new(status, media_type, body)
}

fn summary(reply: &ModelReply) -> Value {
    let calls = reply.calls.iter().map(|call| {
        json!({"name": call.tool, "args": serde_json::from_str::<Value>(&call.args).unwrap()})
    });
    json!({
        "text": reply.text,
        "calls": calls.collect::<Value>(),
        "truncated": reply.truncated,
        "input_tokens": reply.tokens.map(|tokens| tokens.input),
        "output_tokens": reply.tokens.map(|tokens| tokens.output),
    })
}

fn vendors_message(body: &str) -> String {
    let events = body.lines().filter_map(|line| line.strip_prefix("data:"));
    let message = events.chain([body]).find_map(|text| {
        let json: Value = serde_json::from_str(text).ok()?;
        json["error"]["message"].as_str().map(str::to_owned)
    });
    message.unwrap()
}

#[tokio::test]
async fn every_vendors_replies_are_read_as_expected_however_they_are_cut() {
    let Some(folder) = folder("provider-replies") else {
        return;
    };
    let recordings: Vec<Value> = (fs::read_to_string(folder.join("replies.jsonl"))
        .unwrap()
        .lines())
    .map(|line| serde_json::from_str(line).unwrap())
    .filter(|recording: &Value| recording["protocol"] == "openai-chat")
    .collect();
    assert_eq!(recordings.len(), 174);

    for recording in recordings {
        let (id, body) = (&recording["id"], recording["body"].as_str().unwrap());
        let status = recording["status"].as_u64().unwrap().try_into().unwrap();
        let is_stream = recording["stream"] == true;
        let whole = answer(status, is_stream, body);
        let seeds = if is_stream { 0..3 } else { 0..0 };
        for answer in seeds
            .map(|seed| whole.clone().cut_at_random(seed))
            .chain([whole.clone()])
        {
            match read(answer).await {
                Ok(reply) => assert_eq!(summary(&reply), recording["expect"], "{id}"),
                Err(error) => {
                    assert_eq!(recording["expect"], json!({"error": true}), "{id}: {error}");
                    assert!(
                        error.to_string().contains(&vendors_message(body)),
                        "{id}: {error}"
                    );
                }
            }
        }
    }
}

#[tokio::test]
async fn ollamas_replies_are_read_as_expected() {
    let Some(folder) = folder("ollama") else {
        return;
    };
    let replay = async |name: &str| -> Result<ModelReply, ModelError> {
        let file = |part| fs::read_to_string(folder.join(format!("openai-{name}.response.{part}")));
        let (head, body) = (file("headers").unwrap(), file("body").unwrap());
        let status = head.split_whitespace().nth(3).unwrap().parse().unwrap();
        read(answer(status, head.contains("text/event-stream"), &body).cut_at_random(0)).await
    };

    for (name, has_text, call_count, truncated) in [
        ("text", true, 0, false),
        ("tool-call", false, 1, false),
        ("tool-call-stream", false, 1, false),
        ("tool-result", true, 0, false),
        ("truncated", true, 0, true),
        ("truncated-tool-call", false, 0, true),
    ] {
        let reply = replay(name).await.unwrap();
        let weather = json!({"name": "get_weather", "args": {"city": "Paris"}});
        assert_eq!(
            summary(&reply)["calls"],
            json!(vec![weather; call_count]),
            "{name}"
        );
        assert_eq!(
            (!reply.text.is_empty(), reply.truncated),
            (has_text, truncated),
            "{name}"
        );
        assert!(
            reply.tokens.is_some_and(|tokens| tokens.output > 0),
            "{name}"
        );
    }
    let error = replay("unknown-model").await.unwrap_err();
    assert_eq!(
        error.failure(),
        Failure::RefusedForGood(Rejection::NoSuchModel)
    );
    assert!(error.to_string().contains("not found"), "{error}");
}
