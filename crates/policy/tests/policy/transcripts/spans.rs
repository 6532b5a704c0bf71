//! OpenTelemetry's GenAI messages, bare and in spans.

use super::*;

fn messages() -> Vec<Value> {
    let call = |id, name, args| json!({"role": "assistant", "parts": [{"type": "tool_call", "id": id, "name": name, "arguments": args}]});
    let result = |id, response| json!({"role": "tool", "parts": [{"type": "tool_call_response", "id": id, "response": response}]});
    vec![
        json!({"role": "user", "parts": [{"type": "text", "content": "Pay"}]}),
        call("a", "look", json!({})),
        result("a", json!({"owed": 40})),
        call("b", "pay", json!({"amount": 40})),
        result("b", json!("closed")),
        call("c", "pay", json!("{\"amount\": 41}")),
    ]
}

fn span(trace: &str, end: u64, attributes: &[(&str, String)]) -> Value {
    let pair = |(key, value): &(&str, String)| json!({"key": key, "value": {"stringValue": value}});
    let attributes = Vec::from_iter(attributes.iter().map(pair));
    json!({"traceId": trace, "spanId": format!("s{end}"), "endTimeUnixNano": format!("{end}000000000"), "attributes": attributes})
}

fn exchange(trace: &str, end: u64, operation: &str, input: &[Value], output: &[Value]) -> Value {
    let attributes = [
        ("gen_ai.operation.name", operation.to_owned()),
        ("gen_ai.input.messages", json!(input).to_string()),
        ("gen_ai.output.messages", json!(output).to_string()),
    ];
    span(trace, end, &attributes)
}

/// The span of the request whose reply is the message at `place`.
fn chat(trace: &str, place: usize) -> Value {
    let all = messages();
    exchange(
        trace,
        10 * place as u64,
        "chat",
        &all[..place],
        &all[place..=place],
    )
}

fn execution(end: u64, id: &str, more: &[(&str, &str)]) -> Value {
    let own = [
        ("gen_ai.operation.name", "execute_tool"),
        ("gen_ai.tool.name", "pay"),
        ("gen_ai.tool.call.id", id),
    ];
    let attributes = own
        .iter()
        .chain(more)
        .map(|(key, value)| (*key, (*value).to_owned()));
    span("t", end, &Vec::from_iter(attributes))
}

fn export(spans: &[Value]) -> Value {
    json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
}

/// A message does not say that a call has failed.
const UNMARKED: [&str; 3] = [
    STORY[0],
    r#"pay {"amount":40} succeeded "closed""#,
    STORY[2],
];

#[tokio::test]
async fn bare_messages_are_read() {
    let all = messages();
    let attributes = json!({"gen_ai.input.messages": all[..5], "gen_ai.output.messages": all[5..]});
    let printed = json!({"context": {"trace_id": "0x1"}, "attributes": attributes});
    for file in [json!(all), attributes, printed] {
        let run = run_of(file).await;
        assert_eq!(
            (run.goal(), calls(&run)),
            ("Pay", UNMARKED.map(String::from).into())
        );
    }
}

#[tokio::test]
async fn a_call_counts_once_however_many_spans_have_it() {
    let all = messages();
    let agent = exchange("t", 60, "invoke_agent", &all[..1], &all[1..]);
    let failure = execution(
        35,
        "b",
        &[
            ("error.type", "Closed"),
            ("gen_ai.tool.call.result", "closed"),
        ],
    );
    let file = lines(&json!([
        export(&[agent, chat("t", 5), span("t", 70, &[])]),
        export(&[chat("t", 3), failure, chat("t", 1)]),
        export(&[chat("t", 5)]),
    ]));
    let run = run_of(file).await;
    assert_eq!(calls(&run), STORY);
    assert_eq!(
        (run.id().as_str(), run.created_at().micros()),
        ("t", 10_000_000)
    );
}

#[tokio::test]
async fn a_trace_goes_on_with_the_conversation_whose_calls_it_repeats() {
    let file = export(&[
        chat("t1", 1),
        chat("t2", 3),
        chat("t3", 5),
        exchange("other", 90, "chat", &messages()[..1], &messages()[5..]),
    ]);
    let runs = runs_of(&file.to_string()).await;
    assert_eq!(
        Vec::from_iter(runs.iter().map(calls)),
        [&UNMARKED[..], &STORY[2..]]
    );
}

#[tokio::test]
async fn an_id_that_is_used_again_hides_no_call() {
    let pay = |amount| {
        [
            json!({"role": "assistant", "parts": [{"type": "tool_call", "id": "0", "name": "pay", "arguments": {"amount": amount}}]}),
        ]
    };
    let file = export(&[
        exchange("t", 1, "chat", &[], &pay(1)),
        exchange("t", 2, "chat", &pay(1), &pay(1)),
        exchange("t", 3, "chat", &[], &pay(2)),
    ]);
    let run = run_of(file).await;
    let amounts = Vec::from_iter(
        run.calls()
            .map(|call| call.args().unwrap().value()["amount"].clone()),
    );
    assert_eq!(amounts, [1, 1, 2]);
}

#[tokio::test]
async fn typed_attributes_and_the_spans_of_tools_alone_are_read() {
    let mut alone = execution(1, "c", &[]);
    let amount =
        json!({"kvlistValue": {"values": [{"key": "amount", "value": {"intValue": "41"}}]}});
    (alone["attributes"].as_array_mut().unwrap())
        .push(json!({"key": "gen_ai.tool.call.arguments", "value": amount}));
    assert_eq!(calls(&run_of(export(&[alone])).await), STORY[2..]);
}

#[test]
fn spans_that_lack_their_content_are_an_error() {
    let cut = span(
        "t",
        2,
        &[("gen_ai.output.messages", "[{\"role\": \"assi".to_owned())],
    );
    for (spans, problem) in [
        (
            vec![span("t", 1, &[])],
            "no span has `gen_ai.input.messages`",
        ),
        (
            vec![execution(1, "a", &[])],
            "has no `gen_ai.tool.call.arguments`",
        ),
        (vec![chat("t", 1), cut], "`gen_ai.output.messages`: EOF"),
    ] {
        let errors = errors_in(export(&spans));
        assert!(errors.contains(problem), "{errors}");
    }
}

fn paying(id: Option<&str>, amount: u32) -> Value {
    json!({"role": "assistant", "parts": [{"type": "tool_call", "id": id, "name": "pay", "arguments": {"amount": amount}}]})
}

/// The span of the tool itself.
fn paid(end: u64, id: Option<&str>, amount: u32) -> Value {
    let mut attributes = vec![
        ("gen_ai.tool.name", "pay".to_owned()),
        (
            "gen_ai.tool.call.arguments",
            json!({"amount": amount}).to_string(),
        ),
        ("gen_ai.tool.call.result", "ok".to_owned()),
    ];
    attributes.extend(id.map(|id| ("gen_ai.tool.call.id", id.to_owned())));
    span("t", end, &attributes)
}

fn within(conversation: &str, mut span: Value) -> Value {
    let id = json!({"key": "gen_ai.conversation.id", "value": {"stringValue": conversation}});
    span["attributes"].as_array_mut().unwrap().push(id);
    span
}

/// The amounts that were paid, in all conversations.
async fn amounts(spans: &[Value]) -> Vec<Value> {
    let runs = runs_of(&export(spans).to_string()).await;
    let calls = runs.iter().flat_map(Run::calls);
    Vec::from_iter(calls.map(|call| call.args().unwrap().value()["amount"].clone()))
}

#[tokio::test]
async fn a_call_counts_once_even_if_some_of_its_spans_lack_its_id() {
    let (user, a) = (messages().remove(0), Some("a"));
    let result = messages().remove(2);
    let asks = |end, id| exchange("t", end, "chat", &messages()[..1], &[paying(id, 1)]);
    let goes_on = exchange("t", 9, "chat", &[user, paying(a, 1), result], &[]);
    for mut spans in [
        vec![paid(1, None, 1), asks(2, a)],
        vec![asks(1, None), asks(2, None)],
        vec![asks(1, None), paid(2, a, 1)],
        vec![asks(1, a), paid(2, None, 1), paid(3, a, 1)],
        vec![asks(1, a), paid(2, None, 1), paid(3, None, 1)],
    ] {
        spans.push(goes_on.clone());
        assert_eq!(amounts(&spans).await, [1], "{spans:?}");
    }
    assert_eq!(amounts(&[paid(1, None, 1), paid(2, None, 1)]).await, [1, 1]);
}

#[tokio::test]
async fn a_tools_span_says_what_was_run_and_finds_the_conversation_that_asked() {
    let asks = exchange("t", 1, "chat", &messages()[..1], &[paying(Some("a"), 1)]);
    let other = exchange("t", 2, "chat", &messages()[..1], &[]);
    let spans = [
        within("c1", asks),
        within("c2", other),
        paid(3, Some("a"), 900),
    ];
    assert_eq!(amounts(&spans).await, [900]);
}

#[tokio::test]
async fn a_later_trace_may_use_an_id_again_for_the_same_call() {
    let asks = |trace, end| {
        let user = [json!({"role": "user", "content": trace})];
        within(
            "c",
            exchange(trace, end, "chat", &user, &[paying(Some("0"), 1)]),
        )
    };
    assert_eq!(amounts(&[asks("t1", 1), asks("t2", 2)]).await, [1, 1]);
}

#[test]
fn a_trace_whose_calls_were_not_recorded_is_an_error() {
    for sign in [
        (
            "gen_ai.response.finish_reasons",
            "[\"tool_calls\"]".to_owned(),
        ),
        ("gen_ai.completion.0.tool_calls.0.name", "pay".to_owned()),
    ] {
        let signs = [sign];
        let file = export(&[chat("t", 1), span("t", 11, &signs), span("u", 12, &signs)]);
        assert_eq!(outline(file.to_string().as_bytes()), "t@1 !1");
    }
}
