//! The messages of each vendor and framework.

use super::*;

async fn check(file: Value) -> Run {
    let run = run_of(&file).await;
    assert_eq!(run.goal(), "Pay", "{file}");
    assert_eq!(calls(&run), STORY, "{file}");
    run
}

fn amount(amount: u32) -> Value {
    json!({"amount": amount})
}

#[tokio::test]
async fn the_ai_sdks_model_messages_are_read_in_both_spellings() {
    let old = [
        json!({"result": {"owed": 40}}),
        json!({"result": "closed", "isError": true}),
    ];
    let new = [
        json!({"output": {"type": "json", "value": {"owed": 40}}}),
        json!({"output": {"type": "error-text", "value": "closed"}}),
    ];
    for (key, [mut owed, mut closed]) in [("args", old), ("input", new)] {
        let call = |id, tool, args| json!({"type": "tool-call", "toolCallId": id, "toolName": tool, key: args});
        for (result, id, tool) in [(&mut owed, "a", "look"), (&mut closed, "b", "pay")] {
            result["type"] = "tool-result".into();
            (result["toolCallId"], result["toolName"]) = (id.into(), tool.into());
        }
        check(json!([
            {"role": "user", "content": "Pay"},
            {"role": "assistant", "content": [call("a", "look", json!({})), call("b", "pay", amount(40)),
                {"type": "tool-approval-request", "approvalId": "p", "toolCallId": "b"}]},
            {"role": "tool", "content": [{"type": "tool-approval-response", "approvalId": "p", "approved": true}]},
            {"role": "tool", "content": [closed, owed]},
            {"role": "assistant", "content": [call("c", "pay", amount(41))]},
        ]))
        .await;
    }
}

#[tokio::test]
async fn the_ai_sdks_ui_messages_are_read_in_each_state() {
    let run = check(json!([
        {"id": "u", "role": "user", "parts": [{"type": "text", "text": "Pay"}]},
        {"id": "m", "role": "assistant", "parts": [
            {"type": "step-start"},
            {"type": "reasoning", "text": "Hm."},
            {"type": "tool-look", "toolCallId": "a", "state": "output-available", "input": {}, "output": {"owed": 40}},
            {"type": "data-tool-progress", "data": 1},
            {"type": "step-start"},
            {"type": "text", "text": "Paying."},
            {"type": "dynamic-tool", "toolName": "pay", "toolCallId": "b", "state": "output-error", "input": amount(40), "errorText": "closed"},
            {"type": "tool-pay", "toolCallId": "c", "state": "input-available", "input": amount(41)},
        ]},
    ]))
    .await;
    let said = Vec::from_iter(run.steps().map(|step| step.decision().text()));
    assert_eq!(said[..2], ["", "Paying."]);

    let done = json!({"state": "result", "toolCallId": "a", "toolName": "look", "args": {}, "result": {"owed": 40}});
    let open = json!({"state": "call", "toolCallId": "c", "toolName": "pay", "args": amount(41)});
    let parts = [&done, &open].map(|it| json!({"type": "tool-invocation", "toolInvocation": it}));
    for message in [
        json!({"role": "assistant", "content": "", "toolInvocations": [done, open]}),
        json!({"role": "assistant", "content": "", "toolInvocations": [done, open], "parts": parts}),
    ] {
        assert_eq!(calls(&run_of(json!([message])).await), [STORY[0], STORY[2]]);
    }
}

#[tokio::test]
async fn bedrocks_messages_are_read() {
    let call =
        |id, name, input| json!({"toolUse": {"toolUseId": id, "name": name, "input": input}});
    check(json!({"system": [{"text": "Be kind."}], "messages": [
        {"role": "user", "content": [{"text": "Pay"}, {"cachePoint": {"type": "default"}}]},
        {"role": "assistant", "content": [call("a", "look", json!({})), call("b", "pay", amount(40))]},
        {"role": "user", "content": [
            {"toolResult": {"toolUseId": "b", "status": "error", "content": [{"text": "closed"}]}},
            {"toolResult": {"toolUseId": "a", "content": [{"json": {"owed": 40}}]}},
        ]},
        {"role": "assistant", "content": [call("c", "pay", amount(41))]},
    ]}))
    .await;
}

#[tokio::test]
async fn geminis_results_find_their_calls_by_name() {
    for [call, answer] in [
        ["functionCall", "functionResponse"],
        ["function_call", "function_response"],
    ] {
        check(json!({"systemInstruction": {"parts": [{"text": "Be kind."}]}, "contents": [
            {"parts": [{"text": "Pay", call: null}]},
            {"role": "model", "parts": [{call: {"name": "look"}}, {call: {"name": "pay", "args": amount(40)}}]},
            {"role": "user", "parts": [
                {answer: {"name": "pay", "response": {"error": "closed"}}},
                {answer: {"name": "look", "response": {"owed": 40}}},
            ]},
            {"role": "model", "parts": [{call: {"name": "pay", "args": amount(41)}}]},
        ]}))
        .await;
    }
}

#[tokio::test]
async fn the_items_of_the_responses_api_and_the_agents_sdk_are_read() {
    let items = json!([
        {"role": "user", "content": "Pay"},
        {"type": "reasoning", "id": "r", "summary": []},
        {"type": "function_call", "id": "f", "call_id": "a", "name": "look", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": "{\"owed\": 40}"},
        {"type": "mcp_approval_request", "id": "p", "name": "pay", "arguments": "{\"amount\": 40}"},
        {"type": "mcp_call", "id": "b", "name": "pay", "arguments": "{\"amount\": 40}", "error": "closed"},
        {"type": "function_call", "callId": "c", "name": "pay", "arguments": "{\"amount\": 41}"},
    ]);
    let (input, output) = items.as_array().unwrap().split_at(6);
    check(json!({"input": input, "output": output})).await;
    check(items).await;

    let run = run_of(json!([
        {"type": "custom_tool_call", "call_id": "a", "name": "sql", "input": "DROP TABLE t"},
        {"type": "custom_tool_call_output", "call_id": "a", "output": "ok"},
        {"type": "shell_call", "call_id": "b", "action": {"commands": ["ls"]}, "status": "completed"},
        {"type": "shell_call_output", "call_id": "b", "output": "a.txt"},
        {"type": "code_interpreter_call", "id": "c", "code": "1/0", "status": "completed"},
        {"type": "function_call", "callId": "d", "name": "look", "arguments": "{}"},
        {"type": "function_call_result", "callId": "d", "output": {"type": "text", "text": "seen"}},
    ]));
    assert_eq!(
        calls(&run.await),
        [
            r#"sql {"input":"DROP TABLE t"} succeeded "ok""#,
            r#"shell {"commands":["ls"]} succeeded "a.txt""#,
            r#"code_interpreter {"code":"1/0"} succeeded """#,
            r#"look {} succeeded "seen""#,
        ]
    );
}

#[tokio::test]
async fn langchains_calls_count_once_however_its_messages_are_saved() {
    let messages = [
        ("HumanMessage", json!({"type": "human", "content": "Pay"})),
        (
            "AIMessage",
            json!({
                "type": "ai",
                "content": [{"type": "tool_use", "id": "a", "name": "look", "input": {"before": "an edit"}}],
                "tool_calls": [{"id": "a", "name": "look", "args": {}}, {"id": "b", "name": "pay", "args": amount(40)}],
                "additional_kwargs": {
                    "tool_calls": [{"id": "b", "function": {"name": "pay", "arguments": "{\"amount\":40}"}}],
                    "function_call": {"name": "pay", "arguments": "{\"amount\": 40.0}"},
                },
            }),
        ),
        (
            "ToolMessage",
            json!({"type": "tool", "tool_call_id": "a", "content": "{\"owed\": 40}", "status": "success"}),
        ),
        (
            "ToolMessage",
            json!({"type": "tool", "tool_call_id": "b", "content": "closed", "status": "error"}),
        ),
        (
            "AIMessageChunk",
            json!({"type": "AIMessageChunk", "content": "", "tool_calls": [], "additional_kwargs": {
                "tool_calls": [{"id": "c", "function": {"name": "pay", "arguments": "{\"amount\":41}"}}],
            }}),
        ),
    ];
    let saved = |wrap: fn(&str, &Value) -> Value| {
        Value::from_iter(messages.iter().map(|(class, it)| wrap(class, it)))
    };
    let dumped = saved(|_, it| it.clone());
    check(saved(|_, it| json!({"type": it["type"], "data": it}))).await;
    check(saved(|class, it| json!({"lc": 1, "type": "constructor", "id": ["langchain", class], "kwargs": it}))).await;
    check(json!({"messages": dumped, "step": 3})).await;
    check(json!({"values": {"messages": dumped}, "next": []})).await;
    check(dumped).await;
}

#[tokio::test]
async fn two_calls_in_one_list_are_two_even_if_they_are_alike() {
    let call = json!({"id": "same", "name": "pay", "args": amount(41)});
    let message = json!({"type": "ai", "tool_calls": [call, call], "additional_kwargs": {"tool_calls": [call, call]}});
    assert_eq!(calls(&run_of(json!([message])).await), [STORY[2]; 2]);
}

#[tokio::test]
async fn pydantic_ais_messages_are_read_with_their_times() {
    let call = |id, tool, args| json!({"part_kind": "tool-call", "tool_call_id": id, "tool_name": tool, "args": args});
    for closed in [
        json!({"part_kind": "retry-prompt", "tool_call_id": "b", "tool_name": "pay", "content": "closed"}),
        json!({"part_kind": "tool-return", "tool_call_id": "b", "tool_name": "pay", "content": "closed", "outcome": "failed"}),
    ] {
        let run = check(json!([
            {"kind": "request", "parts": [
                {"part_kind": "system-prompt", "content": "Be kind."},
                {"part_kind": "user-prompt", "content": ["Pay", {"kind": "image-url", "url": "u"}]},
            ]},
            {"kind": "response", "timestamp": "2030-01-31T10:00:00+0100",
                "parts": [call("a", "look", Value::Null), call("b", "pay", json!("{\"amount\": 40}"))]},
            {"kind": "request", "parts": [
                {"part_kind": "tool-return", "tool_call_id": "a", "tool_name": "look", "content": {"owed": 40}},
                closed,
            ]},
            {"kind": "response", "timestamp": "2030-01-31T09:05:00Z", "parts": [call("c", "pay", amount(41))]},
        ]))
        .await;
        let times = ["2030-01-31T09:00:00Z", "2030-01-31T09:05:00Z"].map(|it| it.parse().unwrap());
        assert_eq!([run.created_at(), run.updated_at()], times);
    }
}

#[tokio::test]
async fn a_long_number_is_never_rounded_and_half_a_character_costs_nothing() {
    let file = r#"[{"role": "assistant", "content": [
        {"toolUse": {"toolUseId": "a", "name": "pay", "input": {"to": 12345678901234567890123}}},
        {"toolUse": {"toolUseId": "b", "name": "look", "input": {}}}]},
        {"role": "user", "content": [{"text": "cut \ud83d"},
        {"toolResult": {"toolUseId": "b", "content": [{"json": {"n": 12345678901234567890123}}]}}]}]"#;
    let made = calls(&run_of(file).await);
    assert_eq!(made.len(), 2);
    assert!(
        made.iter().all(|it| it.contains("12345678901234567890123")),
        "{made:?}"
    );
}

#[test]
fn what_looks_like_a_call_and_is_not_known_is_an_error() {
    for (part, name) in [
        (
            json!({"type": "tool-request", "toolName": "pay"}),
            "tool-request",
        ),
        (
            json!({"type": "action", "name": "pay", "input": {}}),
            "action",
        ),
        (json!({"toolRequest": {"name": "pay"}}), "toolRequest"),
    ] {
        for place in ["content", "parts"] {
            assert_eq!(
                errors_in(json!({"messages": [{"role": "assistant", place: [part]}]})),
                format!(
                    "line 1: message 1: a part with {name:?} looks like a call or a result, and its form is not known"
                )
            );
        }
    }
    assert_eq!(
        errors_in(
            json!([{"role": "user", "content": "Pay"}, {"type": "item_reference", "id": "f"}])
        ),
        "line 1: it has no `role`, and the type \"item_reference\" is not known\n\
         line 1: this conversation is left out, since a part of it cannot be read"
    );
}

#[test]
fn a_list_of_tools_is_no_conversation() {
    let errors = errors_in(json!([{"type": "function", "function": {"name": "pay"}}]));
    assert!(
        errors.starts_with("line 1: a part with \"function\""),
        "{errors}"
    );
}

#[tokio::test]
async fn a_reply_that_is_saved_beside_its_request_is_read_once() {
    let call = json!({"id": "c", "function": {"name": "pay", "arguments": amount(41)}});
    let reply = json!({"role": "assistant", "tool_calls": [call]});
    let item =
        json!({"type": "function_call", "call_id": "c", "name": "pay", "arguments": amount(41)});
    for (name, beside) in [
        ("choices", json!([{"message": reply}, {"message": reply}])),
        ("candidates", json!([{"content": reply}])),
        ("response", json!({"choices": [{"message": reply}]})),
        ("response", reply.clone()),
        ("output", json!({"message": reply})),
        ("output", json!([{"type": "reasoning"}, item])),
    ] {
        let user = json!({"role": "user", "content": "Pay"});
        for messages in [json!([user]), json!([user, reply])] {
            let run = run_of(json!({"messages": messages, name: beside})).await;
            assert_eq!(calls(&run), STORY[2..], "{beside}");
        }
    }
    let scored = json!({"messages": [reply], "output": [1, {"type": "score"}], "response": "Paid"});
    assert_eq!(calls(&run_of(scored).await), STORY[2..]);
}

#[tokio::test]
async fn a_call_is_found_wherever_a_message_keeps_it() {
    let args = amount(41);
    let part = json!({"type": "tool-call", "toolCallId": "c", "toolName": "pay", "input": args});
    let shown = json!({"state": "call", "toolCallId": "c", "toolName": "pay", "args": args});
    let geminis = json!({"type": "functionCall", "functionCall": {"name": "pay", "args": args}});
    for mut message in [
        json!({"contents": [part]}),
        json!({"content": json!([part]).to_string()}),
        json!({"content": {"parts": [], "toolInvocations": [shown]}}),
        json!({"content": {"toolUse": {"name": "pay", "input": args}}}),
        json!({"content": [geminis], "tool_calls": [{"id": "c", "name": "pay", "args": args}]}),
        json!({"blocks": [{"block_type": "tool_call", "tool_name": "pay", "tool_kwargs": args}]}),
        json!({"toolExecutionRequests": [{"name": "pay", "arguments": args}]}),
        json!({"tool_calls": [{"tool_name": "pay", "tool_args": args}]}),
        json!({"content": "", "tool_name": "pay", "tool_input": args}),
    ] {
        message["role"] = "assistant".into();
        assert_eq!(
            calls(&run_of(json!([message])).await),
            STORY[2..],
            "{message}"
        );
    }
    let elsewhere = json!({"role": "assistant", "steps": [{"tool": "pay", "input": args}]});
    let errors = errors_in(json!({"messages": [elsewhere]}));
    assert!(errors.contains("\"steps\" looks like a call"), "{errors}");
}

#[tokio::test]
async fn only_an_error_that_shows_nothing_was_done_is_a_failure() {
    for (error, status) in [
        (json!("closed"), "failed"),
        (json!("ReadTimeout"), "succeeded"),
        (json!("The request timed out"), "succeeded"),
        (json!(""), "succeeded"),
        (json!(false), "succeeded"),
    ] {
        let made =
            json!({"type": "mcp_call", "name": "pay", "arguments": amount(41), "error": error});
        let calls = calls(&run_of(json!([made])).await);
        assert!(calls[0].contains(status), "{calls:?}");
    }
}
