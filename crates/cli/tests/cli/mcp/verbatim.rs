//! Arguments and results pass as they were written, and nothing in them is taken for anything else.

use serde_json::json;

use super::{NO_HOLD, decide, make_remote, proxied, proxied_by, set};
use crate::support::{Host, Project, Upstream, call, say};

const SORT: &str = r#"{"sort":{"width":1,"area":-1},"amount":2}"#;

fn compact(text: &str) -> String {
    text.replace(char::is_whitespace, "")
}

#[test]
fn keys_keep_their_order_and_numbers_their_digits_both_ways_and_on_record() {
    let upstream = Upstream::new();
    for server in [upstream.command(""), upstream.url()] {
        let project = proxied_by(&upstream, &server, "");
        make_remote(&project);
        let mut host = Host::of(&project);
        for (amount, data) in [
            ("1e20", r#"{"width":1,"area":{"z":1,"a":2}}"#),
            (
                "100000000000000000000.0e1",
                r#"{"z":123456789012345678901234567890,"a":0.12345678901234567890123}"#,
            ),
            (
                "3",
                r#"{"z":{"$serde_json::private::RawValue":"1"},"stepgate/whole":"{}"}"#,
            ),
        ] {
            let result = format!(r#"{{"structuredContent":{data},"content":[]}}"#);
            upstream.seen().raw.clone_from(&result);
            let args =
                format!(r#"{{"result":"RAW","sort":{{"width":1,"area":-1}},"amount":{amount}}}"#);
            let answer = host.call_verbatim("s_write", &args);
            assert!(answer.contains(&result), "{answer}");
            let sent = upstream.seen().texts.pop().unwrap();
            assert!(
                sent.contains(r#"{"result":"RAW","sort":{"width":1,"area":-1},"amount":"#),
                "{sent}"
            );

            let again = host.call_verbatim("s_write", &args);
            assert!(
                again.contains("DUPLICATE") && again.contains(data),
                "{again}"
            );
        }
    }
}

#[test]
fn the_approver_sees_the_order_that_runs_and_another_order_is_no_second_call() {
    let (upstream, project) = proxied(NO_HOLD);
    set(
        &project,
        "pay",
        "secret = ['pin']\nfixed = { account = 'A' }",
    );
    let mut host = Host::of(&project);
    assert!(
        host.call_verbatim("s_pay", SORT)
            .contains("PENDING_APPROVAL")
    );
    let run = project.run("approvals --json").json()[0]["run"].take();
    for command in [
        "approvals",
        "approvals --json",
        &format!("show {run}"),
        &format!("show {run} --json"),
    ] {
        let shown = compact(&project.run(command).stdout);
        assert!(
            shown.contains(r#""sort":{"width":1,"area":-1}"#)
                && shown.find("sort") < shown.find("amount")
                && !shown.contains(r#"{"area""#),
            "{command}: {shown}"
        );
    }
    decide(&project, "approve");

    for word in ["did", "DUPLICATE"] {
        let answer = host.call_verbatim("s_pay", r#"{"amount":2,"sort":{"area":-1,"width":1}}"#);
        assert!(
            answer.contains(word) && answer.contains("in another order"),
            "{answer}"
        );
    }
    let sent = &upstream.seen().texts;
    let expected = r#"{"sort":{"width":1,"area":-1},"amount":2,"account":"A"}"#;
    assert!(sent.len() == 1 && sent[0].contains(expected), "{sent:?}");
}

#[test]
fn a_command_gets_an_edit_in_its_order_and_its_result_is_shown_in_its_own() {
    let project = Project::scripted(&[call("refund", SORT.into()), say("Done.")]);
    project.start_waiting();
    let edit = r#"{"z":1e20,"amount":3}"#;
    project
        .run(&format!(
            "approve r1 --hash {} --args '{edit}'",
            project.hash()
        ))
        .exits(0);
    project.run("resume r1").exits(0);

    let ran = r#"{"z":100000000000000000000,"amount":3}"#;
    assert_eq!(project.read("ledger").trim(), ran);
    let shown = compact(&project.run("show r1 --json").stdout);
    assert!(shown.contains(&format!(r#"{{"paid":{ran}}}"#)), "{shown}");
}

#[test]
fn an_imported_call_keeps_its_order_and_its_result_its_digits() {
    let project = Project::refunding();
    let messages = |args| {
        format!(
            r#"{{"id":"r1","messages":[{{"role":"assistant","content":[{{"type":"tool_use","name":"lookup","input":{args}}}]}},
            {{"role":"user","content":[{{"type":"tool_result","content":[0.12345678901234567890123]}}]}}]}}"#
        )
    };
    project.write("first", messages(r#"{"z":1e20,"a":2}"#));
    project.write("again", messages(r#"{"a":2,"z":1e20}"#));
    project.run("import first").exits(0);
    project
        .run("import again")
        .exits(0)
        .prints("1 already there");

    let shown = compact(&project.run("show r1 --json").stdout);
    assert!(
        shown.contains(r#"{"z":100000000000000000000,"a":2}"#),
        "{shown}"
    );
    assert!(shown.contains("[0.12345678901234567890123]"), "{shown}");
}

#[test]
fn no_key_makes_other_arguments_run_than_were_sent() {
    let (upstream, project) = proxied("");
    let mut host = Host::of(&project);
    let args = json!({"stepgate/as-written": r#"{"amount":9}"#});
    host.call("s_write", &args);
    let disguised = json!({"$serde_json::private::RawValue": r#"{"amount":9}"#});
    host.expect("s_write", &disguised, "INVALID");
    let call = json!({"name": "s_write", "arguments": {"amount": 9}}).to_string();
    let params = json!({"$serde_json::private::RawValue": call});
    host.write(&json!({"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": params}));
    assert_eq!(
        host.hear(|message| message["id"] == "a")["error"]["code"],
        -32700
    );

    assert_eq!(upstream.calls(), [format!("write {args}")]);
}

#[test]
fn a_request_that_is_not_json_or_is_too_long_is_answered_and_the_next_is_served() {
    let (upstream, project) = proxied("");
    let mut host = Host::of(&project);
    let long = format!(r#""{}""#, "x".repeat(16 << 20));
    for (value, code) in [
        ("NaN", -32700),
        ("-Infinity", -32700),
        ("\"a\0b\"", -32700),
        ("\0", -32700),
        (&long, -32600),
    ] {
        let answer = host.call_verbatim("s_write", &format!(r#"{{"force":{value}}}"#));
        assert!(answer.contains(&format!(r#""code":{code}"#)), "{answer}");
    }
    for (line, code) in [("{\"id\": 1, \"meth", -32700), ("[]", -32600)] {
        host.write(&line);
        let answer = host.hear(|message| message["error"].is_object());
        assert_eq!(
            (&answer["id"], &answer["error"]["code"]),
            (&json!(null), &json!(code))
        );
    }
    host.write(&r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":NaN}}"#);
    host.expect("s_write", &json!({}), "did");
    assert!(
        host.backlog
            .iter()
            .all(|message| message["error"].is_null())
    );
    assert_eq!(upstream.calls().len(), 1);
}
