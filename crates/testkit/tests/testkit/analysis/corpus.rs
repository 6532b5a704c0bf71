//! Traces and diagnoses of a real model's conversations. They need `STEPGATE_CORPUS`.

use std::collections::BTreeMap;
use std::path::Path;

use stepgate_testkit::{Diagnosis, SymptomKind, Trace};

use super::*;

/// Plays a conversation through a gate whose tools give the recorded results.
async fn replay(messages: &[Value]) -> Journal {
    let content = |message: &Value| message["content"].as_str().unwrap_or_default().to_owned();
    let of = |role| {
        messages
            .iter()
            .filter(move |message| message["role"] == role)
    };
    let results = Arc::new(Mutex::new(VecDeque::from_iter(of("tool").map(content))));
    let mut tools = BTreeMap::new();
    let mut decisions = Vec::new();
    for message in of("assistant") {
        let calls = message["tool_calls"].as_array().into_iter().flatten();
        let calls = calls
            .map(|call| ["name", "arguments"].map(|key| call["function"][key].as_str().unwrap()));
        let calls: Vec<_> = calls
            .map(|[tool, args]| ProposedCall::raw(tool, args))
            .collect();
        for call in &calls {
            let (spec, results) = (
                ToolSpec::new(&call.tool, "", Effect::LocalMutation, json!({})),
                results.clone(),
            );
            let next = move |_| {
                std::future::ready(Ok(Output::from_bytes(
                    results.lock().unwrap().pop_front().unwrap().into(),
                )))
            };
            tools.insert(call.tool.clone(), dynamic_tool(spec, next));
        }
        decisions.push(if calls.is_empty() {
            Decision::ask(content(message))
        } else {
            Decision::calls(calls)
        });
    }
    let gate = Gate::builder(SqliteStore::in_memory().await.unwrap()).tools(tools.into_values());
    let gate = gate.limits(Limits::default().with_loop_threshold(0));
    let mut said = of("user").map(content);
    let driver = start(gate, then_done(decisions), &said.next().unwrap()).await;
    for reply in said {
        driver
            .gate()
            .operator()
            .reply(&r1(), &reply, "user")
            .await
            .unwrap();
        driver.resume(&r1()).await.unwrap();
    }
    stored(&driver).await
}

#[tokio::test]
async fn the_ids_that_an_airline_agent_uses_are_traced_and_most_solved_runs_are_clean() {
    let Some(corpus) = std::env::var_os("STEPGATE_CORPUS") else {
        return eprintln!("skipped: STEPGATE_CORPUS is not set");
    };
    let file = Path::new(&corpus).join("airline/conversations.jsonl");
    let mut counts = BTreeMap::<String, usize>::new();
    let mut count =
        |what: &str, is: bool| *counts.entry(what.to_owned()).or_default() += usize::from(is);
    for line in std::fs::read_to_string(file).unwrap().lines() {
        let conversation: Value = serde_json::from_str(line).unwrap();
        let journal = replay(conversation["messages"].as_array().unwrap()).await;
        for argument in Trace::of(&journal).calls().flat_map(|call| &call.arguments) {
            let is_traced = argument
                .held_by
                .as_ref()
                .is_some_and(|holder| !holder.doubtful);
            count("arguments", true);
            count("arguments traced", is_traced);
            count("ids", argument.path.ends_with("_id"));
            count("ids traced", argument.path.ends_with("_id") && is_traced);
        }
        let diagnosis = Diagnosis::of(&journal);
        let verdict = if conversation["solved"] == true {
            "solved"
        } else {
            "unsolved"
        };
        count(verdict, true);
        count(&format!("{verdict} and clean"), diagnosis.is_clean());
        for symptom in diagnosis.findings() {
            count(symptom.kind.as_str(), true);
        }
    }
    eprintln!("{counts:#?}");
    assert!(counts["ids traced"] * 100 >= counts["ids"] * 97);
    assert!(counts["solved and clean"] * 100 >= counts["solved"] * 90);
    assert!(counts[SymptomKind::SwallowedError.as_str()] > 0);
}
