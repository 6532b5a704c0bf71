//! A server's questions to its host: elicitation, sampling and roots.

use serde_json::{Value, json};

use super::{NO_HOLD, add_caller, await_log, decide, logging, proxied, proxied_by, recorded};
use crate::support::{Host, Project, Upstream, eventually, text};

const FORM: &str = r#""id":"q","method":"elicitation/create","params":{"message":"Who?","requestedSchema":{"type":"object","properties":{"name":{"type":"string","pattern":"^a"},"age":{"type":"integer"}}}}"#;
const SAMPLE: &str =
    r#""id":"q","method":"sampling/createMessage","params":{"messages":[],"maxTokens":5}"#;
const ROOTS: &str = r#""id":"q","method":"roots/list""#;

fn everything() -> Value {
    json!({"elicitation": {}, "sampling": {}, "roots": {}})
}

fn ada() -> Value {
    json!({"action": "accept", "content": {"name": "ada"}})
}

fn held() -> Value {
    json!({"then": "hold"})
}

#[test]
fn a_question_reaches_the_host_whole_and_is_recorded_with_its_answer() {
    let (upstream, project) = proxied("");
    let mut host = Host::offering(logging(&project), json!({"elicitation": {}}));
    let call = host.begin("s_write", &held());
    upstream.await_calls(1);
    let offer = upstream.seen().offers.pop();
    assert_eq!(offer, Some(json!({"elicitation": {"form": {}}})));

    upstream.send(FORM);
    let asked = host.answer("elicitation/create", ada());
    assert_eq!(
        asked["params"]["requestedSchema"]["properties"]["name"]["pattern"],
        "^a"
    );
    assert_eq!(upstream.reply()["result"], ada());
    upstream.send(SAMPLE);
    let refusal = upstream.reply()["error"]["message"].take();
    assert_eq!(refusal, "the host does not offer this sampling");
    upstream.release();
    assert!(text(&host.result(call)).starts_with("did"));

    let [call] = &recorded(&project, "s__elicitation")[..] else {
        panic!()
    };
    assert_eq!(call["args"]["request"]["message"], "Who?");
    assert_eq!(
        (&call["status"], &call["result"]),
        (&json!("succeeded"), &ada())
    );
}

#[test]
fn a_rule_can_deny_a_question_or_have_a_person_approve_it() {
    let (upstream, project) = proxied("");
    project.append("[[policy.rule]]\nname = 'no-forms'\ntool = 's__elicitation'\noutcome = 'deny'");
    project.append(
        "[[policy.rule]]\nname = 'ask'\ntool = '*__sampling'\noutcome = 'require_approval'",
    );
    let mut host = Host::offering(logging(&project), everything());
    host.tools();

    upstream.send(FORM);
    assert!(
        upstream.reply()["error"]["message"]
            .to_string()
            .contains("DENIED")
    );
    await_log(
        &project,
        "a question of the server `s` was not passed on",
        1,
    );
    upstream.send(SAMPLE);
    decide(&project, "approve");
    let reply =
        json!({"role": "assistant", "model": "m", "content": {"type": "text", "text": "Hi"}});
    host.answer("sampling/createMessage", reply.clone());
    assert_eq!(upstream.reply()["result"], reply);
    assert!(
        host.backlog
            .iter()
            .all(|it| it["method"] != "elicitation/create")
    );
}

#[test]
fn a_root_that_holds_the_config_is_kept_from_the_server() {
    let (upstream, project) = proxied("");
    let root = |folder: &str| json!({"uri": format!("file://{}", project.path(folder).display())});
    let mut host = Host::offering(logging(&project), everything());
    host.tools();
    upstream.send(ROOTS);
    let roots = [
        root(""),
        root("work"),
        root("work/%2E%2E"),
        json!({"uri": "file:///"}),
    ];
    host.answer("roots/list", json!({"roots": roots}));
    assert_eq!(upstream.reply()["result"], json!({"roots": [root("work")]}));
    await_log(&project, "is kept from the server `s`", 3);

    let changed = "notifications/roots/list_changed";
    host.write(&json!({"jsonrpc": "2.0", "method": changed}));
    eventually(|| {
        upstream
            .seen()
            .notices
            .contains(&changed.to_owned())
            .then_some(())
    });
}

#[test]
fn a_stateless_host_is_asked_by_its_answer_and_the_call_is_sent_once() {
    let (upstream, project) = proxied("");
    let mut host = Host::stateless(&project, everything());
    let call = host.begin("s_write", &held());
    upstream.await_calls(1);
    upstream.send(FORM);
    let asked = host.result(call);
    assert_eq!(asked["resultType"], "input_required");
    assert_eq!(asked["inputRequests"]["q"]["params"]["message"], "Who?");

    let again = |tool: &str, state: &Value, responses: Value| json!({"name": tool, "arguments": held(), "requestState": state, "inputResponses": responses});
    for (tool, state) in [
        ("s_pay", &asked["requestState"]),
        ("s_write", &json!("forged")),
    ] {
        let refused = host.request("tools/call", again(tool, state, json!({"q": ada()})));
        assert_eq!(refused["error"]["code"], -32602);
    }
    let asked = host.call("s_write", &held());
    let unanswered = again("s_write", &asked["requestState"], json!({}));
    let asked = host.request("tools/call", unanswered)["result"].take();
    assert!(asked["inputRequests"]["q"].is_object(), "{asked}");

    let answered = again("s_write", &asked["requestState"], json!({"q": ada()}));
    let call = host.send("tools/call", answered.clone());
    assert_eq!(upstream.reply()["result"], ada());
    upstream.release();
    assert!(text(&host.result(call)).starts_with("did"));
    assert_eq!(
        host.request("tools/call", answered)["error"]["code"],
        -32602
    );
    assert_eq!(upstream.calls().len(), 1);
}

fn stateless_server() -> (Upstream, Project) {
    let upstream = Upstream::new();
    upstream.seen().is_modern = true;
    let project = proxied_by(&upstream, &upstream.url(), NO_HOLD);
    (upstream, project)
}

fn needing_a_name() -> Value {
    let form: Value = format!("{{{FORM}}}").parse().unwrap();
    json!({"first": {"resultType": "input_required", "requestState": "r", "inputRequests": {"who": form}}})
}

#[test]
fn a_stateless_server_gets_the_answer_with_its_own_state() {
    let (upstream, project) = stateless_server();
    let mut host = Host::offering(project.command("proxy"), everything());
    let call = host.begin("s_write", &needing_a_name());
    host.answer("elicitation/create", ada());
    assert!(text(&host.result(call)).starts_with("did"));
    let sent = upstream.last_call();
    assert_eq!(sent["requestState"], "r");
    assert_eq!(sent["inputResponses"], json!({"who": ada()}));
    assert_eq!(recorded(&project, "s_write").len(), 1);
}

#[test]
fn a_mutation_whose_question_nobody_can_answer_is_unknown() {
    let (upstream, project) = stateless_server();
    let said = Host::of(&project).expect("s_write", &needing_a_name(), "UNKNOWN_OUTCOME");
    assert!(said.contains("does not offer this elicitation"), "{said}");
    assert_eq!(upstream.calls().len(), 1);
}

#[test]
fn a_page_that_must_be_opened_first_is_passed_on_and_the_call_may_be_made_again() {
    let (upstream, project) = proxied("");
    let page =
        json!({"mode": "url", "url": "https://example.com/a", "message": "", "elicitationId": "e"});
    let error = json!({"code": -32042, "message": "Sign in.", "data": {"elicitations": [page]}});
    let args = json!({"error": error});
    let call = json!({"name": "s_write", "arguments": args});
    assert_eq!(
        Host::of(&project).request("tools/call", call)["error"],
        error
    );
    let said = text(&Host::stateless(&project, everything()).call("s_write", &args));
    assert!(
        said.contains("must first open https://example.com/a"),
        "{said}"
    );
    assert_eq!(upstream.calls().len(), 2);
}

#[test]
fn an_error_after_a_question_does_not_show_that_nothing_happened() {
    let (upstream, project) = proxied("");
    let mut host = Host::of(&project);
    let error = json!({"code": -32601, "message": "the host cannot be asked"});
    let args = json!({"then": "hold", "error": error});
    let call = host.begin("s_write", &args);
    upstream.await_calls(1);
    upstream.send(FORM);
    upstream.reply();
    upstream.release();
    assert!(text(&host.result(call)).starts_with("UNKNOWN_OUTCOME"));
    host.expect("s_write", &args, "UNKNOWN_OUTCOME");
    assert_eq!(upstream.calls().len(), 1);
}

#[test]
fn nothing_that_may_be_one_users_is_put_to_another() {
    let (upstream, project) = proxied("");
    let mut command = project.command("proxy");
    command.env("STEPGATE_CALLER_TOKEN", add_caller(&project));
    let mut host = Host::offering(command, everything());
    for (count, user) in (1..).zip(["ann", "bob"]) {
        host.saying(json!({"stepgate/user": user}))
            .begin("s_read", &held());
        upstream.await_calls(count);
    }
    upstream.send(FORM);
    let refusal = upstream.reply()["error"]["message"].take();
    assert_eq!(refusal, "several hosts' or users' requests are under way");
}
