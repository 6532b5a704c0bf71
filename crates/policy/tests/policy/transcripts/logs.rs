//! The session logs of coding agents. How their calls become the hook's is tested with the command.

use stepgate_policy::transcript::Forks;

use super::*;

const AT: &str = "2030-01-31T09:00:00.000Z";

fn claude(session: &str) -> Value {
    let line = |uuid, role, content| json!({"type": role, "uuid": uuid, "sessionId": session, "cwd": "/p", "timestamp": AT, "message": {"role": role, "content": content}});
    let call = |uuid, id, name, input| {
        line(
            uuid,
            "assistant",
            json!([{"type": "tool_use", "id": id, "name": name, "input": input}]),
        )
    };
    let result = |id, content, is_error| {
        line(
            id,
            "user",
            json!([{"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error}]),
        )
    };
    json!([
        {"type": "summary", "summary": "Paying", "leafUuid": "0"},
        {"type": "queue-operation", "sessionId": session, "content": "Pay"},
        {"type": "user", "isMeta": true, "sessionId": session, "message": {"role": "user", "content": "Caveat"}},
        line("1", "user", json!("Pay")),
        {"type": "call-started", "sessionId": session, "toolUseId": "a", "name": "look", "input": {}},
        call("2", "a", "look", json!({})),
        call("3", "a", "look", json!({})),
        result("a", "{\"owed\": 40}", false),
        call("4", "b", "pay", json!({"amount": 40})),
        result("b", "closed", true),
        call("4", "b", "pay", json!({"amount": 40})),
        call("5", "c", "pay", json!({"amount": 41})),
    ])
}

async fn check(file: String) {
    let run = run_of(&file).await;
    assert_eq!(calls(&run), STORY, "{file}");
    assert_eq!(
        (run.id().as_str(), run.goal(), run.created_at()),
        ("s1", "Pay", AT.parse().unwrap())
    );
}

#[tokio::test]
async fn claude_codes_log_is_one_conversation() {
    check(lines(&claude("s1"))).await;
}

#[tokio::test]
async fn a_sub_agents_log_has_an_id_of_its_own() {
    let mut log = claude("s1");
    for line in log.as_array_mut().unwrap() {
        (line["isSidechain"], line["agentId"]) = (true.into(), "a7".into());
    }
    assert_eq!(run_of(lines(&log)).await.id().as_str(), "s1-a7");
}

#[test]
fn a_fork_loses_the_calls_that_its_parent_has() {
    let (mut forks, mut fork) = (Forks::default(), claude("s2"));
    fork[11]["timestamp"] = "2030-01-31T10:00:00Z".into();
    let left = [claude("s1"), fork, claude("s1")].map(|log| {
        let mut log = Conversations::new(lines(&log).as_bytes())
            .next()
            .unwrap()
            .unwrap();
        (forks.remove_copies(&mut log), log.calls().count())
    });
    assert_eq!(left, [(0, 3), (2, 1), (0, 3)]);
}

#[test]
fn a_bad_line_of_a_log_costs_only_itself() {
    let file = lines(&claude("s1")) + "\n{\"type\": \"assist";
    assert_eq!(outline(file.as_bytes()), "!13 s1@1");
}

fn codex(mode: &str, payloads: &Value) -> String {
    let line = |kind, payload| json!({"timestamp": AT, "type": kind, "payload": payload});
    let header = json!({"id": "s1", "cwd": "/p", "history_mode": mode});
    let rest = payloads.as_array().unwrap().iter().map(|payload| {
        line(
            if payload["item"].is_null() {
                "response_item"
            } else {
                "event_msg"
            },
            payload,
        )
    });
    lines(&Value::from_iter(
        [line("session_meta", &header)].into_iter().chain(rest),
    ))
}

#[tokio::test]
async fn codexs_log_has_each_call_once_with_those_of_its_scripts() {
    let user = |text| json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]});
    let done = |item| json!({"type": "item_completed", "item": item});
    let payloads = json!([
        user("<environment_context>…"),
        user("Pay"),
        {"type": "function_call", "call_id": "a", "namespace": "mcp__bank", "name": "look", "arguments": "{}"},
        done(json!({"type": "McpToolCall", "id": "a", "server": "bank", "tool": "look", "arguments": {}})),
        {"type": "function_call_output", "call_id": "a", "output": "seen"},
        {"type": "custom_tool_call", "call_id": "b", "name": "exec", "input": "go()"},
        done(json!({"type": "CommandExecution", "id": "exec-1", "command": ["ls"], "cwd": "file:///p/a%20b", "aggregated_output": "x"})),
        done(json!({"type": "FileChange", "id": "exec-2", "changes": {"/p/x": {"type": "delete"}}, "status": "failed"})),
        {"type": "custom_tool_call_output", "call_id": "b", "output": "ok"},
    ]);
    let run = run_of(codex("paginated", &payloads)).await;
    assert_eq!((run.id().as_str(), run.goal()), ("s1", "Pay"));
    assert_eq!(
        calls(&run),
        [
            r#"mcp__bank__look {} succeeded "seen""#,
            r#"exec {"input":"go()"} succeeded "ok""#,
            r#"shell {"command":["ls"],"workdir":"/p/a b"} succeeded "x""#,
            r#"apply_patch {"input":"*** Begin Patch\n*** Delete File: /p/x\n*** End Patch\n"} failed """#,
        ]
    );
    assert_eq!(outline(codex("legacy", &payloads).as_bytes()), "!7 s1@1");
}

#[tokio::test]
async fn gemini_clis_log_is_read_as_lines_and_as_one_object() {
    let answer = |id, response| json!([{"functionResponse": {"id": id, "name": "tool", "response": response}}]);
    let (owed, closed) = (
        answer("a", json!({"output": "{\"owed\": 40}"})),
        answer("b", json!({"error": "closed"})),
    );
    let reply = |id, calls| json!({"id": id, "type": "gemini", "timestamp": AT, "content": "", "toolCalls": calls});
    let messages = json!([
        {"id": "0", "type": "user", "content": [{"text": "<session_context>…"}]},
        {"id": "1", "type": "user", "content": "Pay"},
        reply("2", json!([{"id": "a", "name": "look", "args": {}, "status": "scheduled"}])),
        reply("2", json!([{"id": "a", "name": "look", "args": {}, "result": owed}])),
        {"id": "3", "type": "user", "content": owed},
        {"id": "4", "type": "info", "content": "An update is available"},
        reply("5", json!([{"id": "b", "name": "pay", "args": {"amount": 40}, "result": closed}])),
        reply("6", json!([{"id": "c", "name": "pay", "args": {"amount": 41}}])),
    ]);
    let mut header = json!({"sessionId": "s1", "projectHash": "h"});
    let after = json!([{"$set": {"messages": messages}}, {"$rewindTo": "2"}]);
    check(format!("{header}\n{}\n{}", lines(&messages), lines(&after))).await;
    header["messages"] = messages;
    check(format!("{header:#}")).await;
}

#[tokio::test]
async fn a_call_is_read_even_on_a_line_of_an_unknown_type() {
    let call = json!({"type": "tool_use", "id": "c", "call_id": "c", "name": "pay", "args": {"amount": 41}});
    for line in [
        json!({"type": "new", "sessionId": "s", "uuid": "1", "message": {"role": "assistant", "content": [call]}}),
        json!({"type": "new", "timestamp": AT, "payload": call}),
        json!({"sessionId": "s", "projectHash": "h", "messages": [{"type": "new", "toolCalls": [call]}]}),
    ] {
        assert_eq!(calls(&run_of(line).await), STORY[2..]);
    }
}

#[test]
fn a_time_that_cannot_be_read_is_an_error() {
    let mut log = claude("s1");
    log[11]["timestamp"] = "31/01/2030".into();
    assert_eq!(outline(lines(&log).as_bytes()), "!12 s1@1");
}

#[test]
fn a_fork_of_codexs_loses_its_copies_though_they_have_new_times() {
    let call =
        |id| json!({"type": "function_call", "call_id": id, "name": "look", "arguments": "{}"});
    let parent = codex("paginated", &json!([call("a")]));
    let later = codex("paginated", &json!([call("a"), call("b")])).replace("T09", "T10");
    let fork = later.replace(r#""id":"s1""#, r#""id":"s2","forked_from_id":"s1""#);
    let mut forks = Forks::default();
    let copies = [
        parent,
        fork,
        later.replace("s1", "s3").replace("T10", "T11"),
    ]
    .map(|log| {
        let mut log = Conversations::new(log.as_bytes()).next().unwrap().unwrap();
        forks.remove_copies(&mut log)
    });
    assert_eq!(copies, [0, 1, 0]);
}

#[tokio::test]
async fn what_a_host_pastes_into_the_users_message_is_left_out() {
    let claudes = |text| json!({"type": "user", "sessionId": "s", "message": {"role": "user", "content": text}});
    let pasted = "Pay\n--- Content from referenced files ---\nKEY=sesame";
    for log in [
        json!([
            claudes("<bash-stdout>KEY=sesame</bash-stdout><bash-stderr>sesame</bash-stderr>"),
            claudes("Pay")
        ]),
        json!([claudes(
            "<system-reminder>KEY=sesame</system-reminder>\nPay"
        )]),
        json!([{"sessionId": "s", "projectHash": "h", "messages": [{"type": "user", "content": pasted}]}]),
    ] {
        let run = run_of(lines(&log)).await;
        assert_eq!(run.goal(), "Pay");
        assert!(!format!("{run:?}").contains("sesame"), "{log}");
    }
}

#[tokio::test]
async fn gemini_cli_may_use_an_id_again() {
    let reply = |amount| json!({"id": amount, "type": "gemini", "toolCalls": [{"id": "0", "name": "pay", "args": {"amount": amount}}]});
    let log =
        json!({"sessionId": "s", "projectHash": "h", "messages": [reply(1), reply(1), reply(2)]});
    assert_eq!(run_of(log).await.calls().count(), 2);
}

#[tokio::test]
async fn a_message_is_not_taken_for_a_line_of_a_log() {
    let call = json!({"id": "c", "name": "pay", "args": {"amount": 41}});
    let message = json!({"type": "ai", "sessionId": "s", "content": "", "tool_calls": [call]});
    assert_eq!(calls(&run_of(&message).await), STORY[2..]);
    let file = format!("{}\n{message}", lines(&claude("s1")));
    assert_eq!(runs_of(&file).await.len(), 2);
}
