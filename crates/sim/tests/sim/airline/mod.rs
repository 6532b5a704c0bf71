//! Recorded conversations through the whole stack: agent, adapter, gate and SQLite.

mod provider;
mod recording;
mod replay;

use serde_json::json;
use stepgate_core::{Effect, ToolSpec};

use recording::Recording;
use replay::{Tally, replay};

/// Keeps the replay itself under test where the corpus is not to be had.
#[tokio::test]
async fn a_conversation_whose_call_ids_repeat_runs_with_its_write_approved() {
    let call = |name: &str| {
        let function = json!({"name": name, "arguments": r#"{"seat": "7é", "fee": 20.0}"#});
        json!({"role": "assistant", "tool_calls": [{"id": "same", "function": function}]})
    };
    let messages = vec![
        json!({"role": "system", "content": "You change seats."}),
        json!({"role": "user", "content": "A window, please."}),
        call("find_seat"),
        json!({"role": "tool", "content": "free"}),
        json!({"role": "assistant", "content": "It costs $20. Go ahead?"}),
        json!({"role": "user", "content": "Yes."}),
        call("book_seat"),
        json!({"role": "tool", "content": ""}),
    ];
    let tools = [
        ("find_seat", Effect::ReadOnly),
        ("book_seat", Effect::RemoteMutation),
    ]
    .map(|(name, effect)| ToolSpec::new(name, "", effect, json!({"type": "object"})));

    for stream in [false, true] {
        let recording = Recording {
            id: json!("seats"),
            messages: messages.clone(),
        };
        assert_eq!(
            replay(recording, &tools, stream).await,
            Tally {
                calls: 2,
                approvals: 1
            }
        );
    }
}

mod corpus {
    use std::path::Path;
    use std::{env, fs};

    use futures_util::{StreamExt, stream};
    use serde_json::Value;

    use super::*;

    fn spec(tool: &Value) -> ToolSpec {
        const WRITES: [&str; 4] = ["book_", "cancel_", "send_", "update_"];
        let function = &tool["function"];
        let text = |field: &str| function[field].as_str().unwrap();
        let is_write = WRITES.iter().any(|verb| text("name").starts_with(verb));
        let effect = if is_write {
            Effect::RemoteMutation
        } else {
            Effect::ReadOnly
        };
        ToolSpec::new(
            text("name"),
            text("description"),
            effect,
            &function["parameters"],
        )
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn every_recorded_call_runs_once_with_every_write_approved() {
        let Some(corpus) = env::var_os("STEPGATE_CORPUS").filter(|path| !path.is_empty()) else {
            println!("skipped: STEPGATE_CORPUS is not set");
            return;
        };
        let read =
            |name| fs::read_to_string(Path::new(&corpus).join("airline").join(name)).unwrap();
        let tools: Vec<Value> = serde_json::from_str(&read("tools.json")).unwrap();
        let tools: Vec<_> = tools.iter().map(spec).collect();
        let conversations = read("conversations.jsonl");

        let replays = conversations.lines().enumerate().map(|(number, line)| {
            let is_streamed = number % 2 == 0;
            replay(serde_json::from_str(line).unwrap(), &tools, is_streamed)
        });
        let tallies: Vec<_> = stream::iter(replays).buffer_unordered(4).collect().await;

        assert_eq!(tallies.len(), 100);
        assert_eq!(tallies.iter().map(|tally| tally.calls).sum::<usize>(), 572);
        assert_eq!(
            tallies.iter().map(|tally| tally.approvals).sum::<usize>(),
            121
        );
    }
}
