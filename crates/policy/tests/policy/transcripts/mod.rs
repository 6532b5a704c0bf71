//! Reading transcripts as people save them, and what becomes of them as runs.

mod forms;
mod logs;
mod scopes;
mod spans;

use std::io::{self, Read};

use stepgate_policy::transcript::{Conversation, Conversations, Importer, ReadError};

use crate::support::*;

fn openai(id: &str) -> Value {
    let call = |id, name, args: &str| json!({"id": id, "type": "function", "function": {"name": name, "arguments": args}});
    json!({"id": id, "messages": [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": "Pay é"},
        {"role": "assistant", "content": "Looking.", "tool_calls": [call("a", "look", ""), call("b", "fetch", r#"{"n": 1.0}"#)]},
        {"role": "tool", "tool_call_id": "b", "content": [{"type": "text", "text": "page"}]},
        {"role": "tool", "tool_call_id": "a", "content": r#"{"owed": 40}"#},
        {"role": "assistant", "content": "Pay 40?", "tool_calls": null},
        {"role": "user", "content": [{"type": "text", "text": "Yes, kindly"}, {"type": "image_url", "image_url": {}}]},
        {"role": "assistant", "content": null, "tool_calls": [call("a", "pay", r#"{"amount": 40}"#)]},
        {"role": "tool", "tool_call_id": "a", "content": "Error: closed"},
        {"role": "assistant", "content": "It is closed."},
    ]})
}

fn anthropic() -> Value {
    let call =
        |id, name, input| json!({"type": "tool_use", "id": id, "name": name, "input": input});
    let result = |id, content, is_error| json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error});
    json!({"id": 7, "system": "Be kind.", "messages": [
        {"role": "user", "content": "Pay é"},
        {"role": "assistant", "content": [
            {"type": "thinking", "thinking": "Hm.", "signature": "s"},
            {"type": "text", "text": "Looking."},
            call("a", "look", json!({})),
            call("b", "fetch", json!({"n": 1})),
        ]},
        {"role": "user", "content": [result("a", json!(r#"{"owed": 40}"#), false), result("b", json!([{"type": "text", "text": "page"}]), false)]},
        {"role": "assistant", "content": [{"type": "text", "text": "Pay 40?"}]},
        {"role": "user", "content": "Yes, kindly"},
        {"role": "assistant", "content": [call("c", "pay", json!({"amount": 40}))]},
        {"role": "user", "content": [result("c", json!("Error: closed"), true)]},
        {"role": "assistant", "content": "It is closed."},
    ]})
}

fn one(record: &Value) -> Conversation {
    Conversations::new(record.to_string().as_bytes())
        .next()
        .unwrap()
        .unwrap()
}

/// Each conversation as `id@line`, and each fault as `!line`.
fn outline(file: impl Read) -> String {
    let each = Conversations::new(file).map(|read| match read {
        Ok(conversation) => format!("{}@{}", conversation.run_id().unwrap(), conversation.line()),
        Err(ReadError::Bad { line, .. }) => format!("!{line}"),
        Err(error) => error.to_string(),
    });
    Vec::from_iter(each).join(" ")
}

async fn operator() -> Operator {
    Operator::new(SqliteStore::in_memory().await.unwrap())
}

fn importer() -> Importer {
    Importer::new(specs().into_iter().collect()).error_prefix("Error")
}

async fn imported(operator: &Operator, record: &Value) -> Run {
    let id = one(record).run_id().unwrap();
    assert_eq!(
        importer().import(operator, one(record)).await.unwrap(),
        Imported::New
    );
    operator.reader().verify(&id).await.unwrap();
    operator.reader().run(&id).await.unwrap()
}

fn calls(run: &Run) -> Vec<String> {
    let views = run.calls().map(|call| run.view_call(call));
    views
        .map(|call| {
            format!(
                "{} {} {} {}",
                call.tool, call.args, call.status, call.result
            )
        })
        .collect()
}

/// The run of each conversation in `file`, all of which must be read.
async fn runs_of(file: &str) -> Vec<Run> {
    let (operator, mut runs) = (operator().await, Vec::new());
    let importer = Importer::new(specs().into_iter().collect());
    for conversation in Conversations::new(file.as_bytes()) {
        let conversation = conversation.unwrap_or_else(|error| panic!("{error}\n{file}"));
        let id = conversation.run_id().unwrap();
        assert_eq!(conversation.stray_results(), 0, "{file}");
        importer.import(&operator, conversation).await.unwrap();
        operator.reader().verify(&id).await.unwrap();
        runs.push(operator.reader().run(&id).await.unwrap());
    }
    runs
}

async fn run_of(file: impl ToString) -> Run {
    let [run] = runs_of(&file.to_string()).await.try_into().unwrap();
    run
}

/// What is wrong with `file`, of which nothing may be read.
fn errors_in(file: impl ToString) -> String {
    let file = file.to_string();
    let each = Conversations::new(file.as_bytes()).map(|read| read.unwrap_err().to_string());
    Vec::from_iter(each).join("\n")
}

fn lines(records: &Value) -> String {
    let records = records.as_array().unwrap().iter();
    Vec::from_iter(records.map(Value::to_string)).join("\n")
}

/// The calls that most files here have, each in its own form.
const STORY: [&str; 3] = [
    r#"look {} succeeded {"owed":40}"#,
    r#"pay {"amount":40} failed "closed""#,
    r#"pay {"amount":41} succeeded "The transcript has no result for this call.""#,
];

#[tokio::test]
async fn both_forms_become_the_same_finished_run() {
    let operator = operator().await;
    for record in [openai("c1"), anthropic()] {
        let run = imported(&operator, &record).await;
        assert_eq!(
            (run.goal(), run.is_imported(), run.status()),
            ("Pay é", true, RunStatus::Completed)
        );
        assert_eq!(
            calls(&run),
            [
                r#"look {} succeeded {"owed":40}"#,
                r#"fetch {"n":1} succeeded "page""#,
                r#"pay {"amount":40} failed "Error: closed""#
            ]
        );
        let said: Vec<_> = run
            .steps()
            .map(|step| (step.decision().text(), step.reply()))
            .collect();
        assert_eq!(
            said,
            [
                ("Looking.", None),
                ("Pay 40?", Some("Yes, kindly")),
                ("", None),
                ("It is closed.", None)
            ]
        );

        let when = "tool = 'pay'\nwhen = \"history[0].result.owed == args.amount && origin('Yes, kindly') == 'user'\"";
        let found = Recheck::new(policy(&rule("r", "deny", when)))
            .run(&operator.reader(), run.id())
            .await
            .unwrap();
        let differences: Vec<_> = found
            .differences
            .iter()
            .map(|call| (call.was, call.now, call.policy_failed))
            .collect();
        assert_eq!(
            (found.checked, differences),
            (
                3,
                vec![(Outcome::Allow, Ruling::Judged(Outcome::Deny), false)]
            )
        );
    }
}

#[tokio::test]
async fn an_untidy_conversation_loses_no_call() {
    let asks = |name, args: Value| json!({"role": "assistant", "tool_calls": [{"function": {"name": name, "arguments": args}}]});
    let record = json!({"id": "tickets/#7 é", "messages": [
        {"role": "tool", "tool_call_id": "gone", "content": "stray"},
        asks("un.listed", json!({"n": 1})),
        {"role": "tool", "content": [{"type": "order", "id": 1}]},
        asks("pay", json!("{\"amount\": ")),
        {"role": "tool", "content": "bad JSON"},
        {"role": "assistant", "function_call": {"name": "functions.look", "args": {"n": 2}}},
        {"role": "user", "content": "Still there?"},
        {"type": "function_call", "id": "item", "call_id": "k", "name": "fetch", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "k", "output": "yes"},
    ]});
    let run = imported(&operator().await, &record).await;

    assert!(run.id().as_str().starts_with("tickets-7-"), "{}", run.id());
    assert_eq!(
        (one(&record).stray_results(), one(&record).invalid_calls()),
        (1, 1)
    );
    assert_eq!(
        run.calls().next().unwrap().effect(),
        Some(Effect::Destructive)
    );
    assert_eq!(
        calls(&run),
        [
            r#"un_listed {"n":1} succeeded [{"id":1,"type":"order"}]"#,
            r#"pay "{\"amount\": " invalid null"#,
            r#"look {"n":2} succeeded "The transcript has no result for this call.""#,
            r#"fetch {} succeeded "yes""#,
        ]
    );
}

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved_and_is_imported_once() {
    let mut nameless = anthropic();
    nameless["id"] = Value::Null;
    let (a, b) = (openai("c1"), nameless);
    let (lines, both) = (format!("{a}\n{b}\n"), json!([a, b]));
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{lines}")
            .encode_utf16()
            .flat_map(order)
            .collect()
    };
    let files: [Vec<u8>; _] = [
        lines.clone().into(),
        format!("\u{feff}{a}\r\n\r\n  \r\n\u{feff}{b}").into(),
        format!("{a:#}{b:#}").into(),
        format!("{a},\n{b},\n").into(),
        both.to_string().into(),
        format!("{both:#}\n")
            .replace('\n', "\r\n")
            .replace('é', "\\u00e9")
            .into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    let operator = operator().await;
    for (index, file) in files.iter().enumerate() {
        let mut done = Vec::new();
        for conversation in Conversations::new(&file[..]) {
            done.push(
                importer()
                    .import(&operator, conversation.unwrap())
                    .await
                    .unwrap(),
            );
        }
        assert_eq!(
            done,
            [if index == 0 {
                Imported::New
            } else {
                Imported::Already
            }; 2],
            "file {index}"
        );
    }

    let mut other = openai("c1");
    other["messages"][1]["content"] = "Something else".into();
    assert!(matches!(
        importer().import(&operator, one(&other)).await,
        Err(Error::AlreadyExists(_))
    ));
}

#[test]
fn a_line_that_is_cut_short_anywhere_costs_only_itself() {
    let (a, whole, c) = (openai("a"), openai("b").to_string(), openai("c"));
    for end in 1..whole.len() {
        let cut = &whole.as_bytes()[..end];
        let file = [
            format!("{a}\n").as_bytes(),
            cut,
            format!("\n{c}\n").as_bytes(),
            cut,
        ]
        .concat();
        assert_eq!(outline(&file[..]), "a@1 !2 c@3 !4", "cut at {end}");
    }
}

#[test]
fn each_bad_part_is_reported_by_its_line() {
    let (a, b) = (openai("a"), openai("b"));
    let bad = [
        "[INFO] started",
        "42",
        r#"{"id": "x"}"#,
        r#"{"messages": [{"role": "robot"}]}"#,
        r#"{"messages": [1]}"#,
        r#"{"messages": NaN}"#,
    ];
    assert_eq!(
        outline(format!("{}\n{a}", bad.join("\n")).as_bytes()),
        "!1 !2 !3 !4 !5 !6 a@7"
    );

    let latin1: Vec<_> = format!("{a}\n").chars().map(|c| c as u8).collect();
    assert_eq!(outline(latin1.chain(b.to_string().as_bytes())), "!1 b@2");

    let (pretty, length) = (
        format!("{:#}", json!([a, b])),
        format!("{a:#}").lines().count(),
    );
    assert_eq!(
        outline(pretty.replacen("\"Be kind.\"", "Be kind", 1).as_bytes()),
        format!("!2 b@{}", length + 2)
    );
    assert_eq!(
        outline(pretty.trim_end_matches(']').as_bytes()),
        format!("a@2 b@{} !1", length + 2)
    );
}

#[test]
fn it_streams_and_passes_over_a_conversation_that_is_too_long() {
    let (a, b) = (
        format!("{}\n{{\"id\": \"", openai("a")),
        format!("\"}}\n{}", openai("b")),
    );
    let mut flood = io::repeat(b'x').take(65 << 20);
    assert!(
        Conversations::new(a.as_bytes().chain(&mut flood))
            .next()
            .unwrap()
            .is_ok()
    );
    assert!(flood.limit() > 64 << 20);

    assert_eq!(
        outline(a.as_bytes().chain(flood).chain(b.as_bytes())),
        "a@1 !2 b@3"
    );
}

#[test]
fn a_conversation_keeps_the_id_that_the_first_release_gave_it() {
    let ids = [openai(""), anthropic()].map(|mut record| {
        record["id"] = Value::Null;
        one(&record).run_id().unwrap().to_string()
    });
    assert_eq!(
        ids,
        ["import-d702be4760806e5511e7", "import-1d4d7bb1200f1e8b21c2"]
    );
}

#[tokio::test]
async fn each_list_of_messages_is_one_conversation() {
    let (a, b) = (&openai("")["messages"], &anthropic()["messages"]);
    let both = json!([a, b]);
    for (file, count) in [
        (format!("{a:#}"), 1),
        (lines(a), 1),
        (lines(&both), 2),
        (format!("{both:#}"), 2),
    ] {
        let runs = runs_of(&file).await;
        let counts = Vec::from_iter(runs.iter().map(|run| run.calls().count()));
        assert_eq!(counts, vec![3; count], "{file}");
    }
}

#[test]
fn a_list_of_messages_that_is_cut_short_anywhere_is_left_out_whole() {
    let whole = openai("")["messages"].to_string();
    for end in (2..whole.len()).filter(|end| whole.is_char_boundary(*end)) {
        let read = outline(format!("{}\n{whole}", &whole[..end]).as_bytes());
        let (errors, last) = read.rsplit_once(' ').unwrap();
        assert!(
            errors.split(' ').all(|it| it == "!1"),
            "cut at {end}: {read}"
        );
        assert!(last.ends_with("@2"), "cut at {end}: {read}");
    }
}
