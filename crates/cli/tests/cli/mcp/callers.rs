//! A host that holds a caller's token, and the gate's answers as data.

use serde_json::{Value, json};

use super::{NO_HOLD, add_caller, decide, proxied};
use crate::support::{Host, Project, text};

fn host_with(token: &str, project: &Project) -> Host {
    let mut command = project.command("proxy");
    command.env("STEPGATE_CALLER_TOKEN", token);
    Host::by(command)
}

fn state(result: &Value) -> &Value {
    &result["_meta"]["stepgate/call"]
}

#[test]
fn a_key_outlasts_every_window_and_each_answer_has_its_state_as_data() {
    let (upstream, project) = proxied("hold = '0s'\nrepeat_window = '0s'");
    let mut host = host_with(&add_caller(&project), &project);
    host.saying(json!({
        "stepgate/key": "A17",
        "stepgate/user": "hank",
        "stepgate/conversation": "chat",
        "stepgate/labels": {"tenant": "acme"},
    }));
    let (args, other) = (json!({"amount": 40}), json!({"amount": 41}));
    let pending = host.call("s_pay", &args);
    let run = project.run("runs --label tenant=acme --json").json()[0].take();
    assert_eq!(run["requester"], "hank");
    let told = |state: &str, code: Value| json!({"id": run["id"], "state": state, "code": code});
    assert_eq!(*state(&pending), told("pending", Value::Null));

    decide(&project, "approve");
    let paid = host.call("s_pay", &args);
    let replayed = host.call("s_pay", &args);
    assert_eq!(
        (text(&replayed), state(&replayed)),
        (text(&paid), &told("done", Value::Null))
    );
    assert_eq!(
        *state(&host.call("s_pay", &other)),
        told("refused", json!("key_taken"))
    );
    assert_eq!(upstream.calls().len(), 1);
}

#[test]
fn a_conversation_sees_and_holds_back_only_its_own_calls() {
    let (_upstream, project) = proxied(NO_HOLD);
    let mut host = host_with(&add_caller(&project), &project);
    let [one, two] = ["one", "two"].map(|name| json!({"stepgate/conversation": name}));
    host.saying(one.clone());
    host.expect("s_write", &json!({"then": "drop"}), "UNKNOWN_OUTCOME");
    host.expect("s_write", &json!({}), "PENDING_APPROVAL");

    host.saying(two).expect("s_write", &json!({}), "did");
    host.expect("gate_status", &json!({}), "Nothing is waiting.");
    Host::of(&project).expect("gate_status", &json!({}), "Nothing is waiting.");
    let status = host.saying(one).call("gate_status", &json!({}));
    let calls = status["_meta"]["stepgate/calls"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(calls.iter().map(|call| &call["state"])),
        ["unknown", "pending"]
    );
}

#[test]
fn no_other_host_may_say_whose_call_it_is_and_no_server_passes_for_the_gate() {
    let (upstream, project) = proxied("");
    let mut host = Host::of(&project);
    let forged = json!({"content": [], "_meta": {"stepgate/call": {"state": "refused"}, "own": 1}});
    assert_eq!(
        host.call("s_read", &json!({"result": forged}))["_meta"],
        json!({"own": 1})
    );

    let answer = host
        .saying(json!({"stepgate/user": "cfo"}))
        .call("s_write", &json!({}));
    assert!(text(&answer).contains("caller's token") && state(&answer)["code"] == "invalid");
    assert_eq!(upstream.calls().len(), 1);

    let project = project.with_variable("STEPGATE_CALLER_TOKEN", "not a token");
    project.run("proxy").exits(2).tells("--role caller");
}
