//! A tool that answers with an error, and may have done its work all the same.

use serde_json::{Value, json};

use super::{NO_HOLD, decide, proxied, set};
use crate::support::{Host, Project, Provider, Upstream, call, say, text};

const TIMED_OUT: &str = "Upstream request timed out, please retry";
const ALLOW: &str = "[policy]\nremote_mutation = 'allow'\ndestructive = 'allow'";

fn failing(text: &str) -> Value {
    json!({"amount": 40, "result": {"content": [{"type": "text", "text": text}], "isError": true}})
}

/// Gives `command` the newest of what waits.
fn decide_newest(project: &Project, command: &str) -> Value {
    let mut waiting = project.run("approvals --json").json();
    let asked = waiting.as_array_mut().unwrap().pop().unwrap();
    let command = format!("{command} {} --hash {}", asked["run"], asked["hash"]);
    project.run(&command).exits(0);
    asked
}

#[test]
fn an_error_is_unknown_unless_the_tool_is_local_the_arguments_were_refused_or_its_entry_says_so() {
    let refusal = "Input validation error: Invalid arguments for tool pay: Required at account";
    for (effect, keys, error, sent) in [
        ("remote_mutation", "", TIMED_OUT, 1),
        ("destructive", "", TIMED_OUT, 1),
        ("local_mutation", "", TIMED_OUT, 2),
        ("remote_mutation", "", refusal, 2),
        ("remote_mutation", "on_error = 'failed'", TIMED_OUT, 2),
    ] {
        let (upstream, project) = proxied(NO_HOLD);
        project.edit("stepgate.toml", "'remote_mutation'", &format!("'{effect}'"));
        project.append(ALLOW);
        set(&project, "pay", keys);
        let mut host = Host::of(&project);
        let start = if sent == 1 { "UNKNOWN_OUTCOME" } else { error };
        for _ in 0..2 {
            assert!(
                host.expect("s_pay", &failing(error), start)
                    .ends_with(error)
            );
        }
        assert_eq!(upstream.calls().len(), sent, "{effect} {keys} {error}");
    }
}

#[test]
fn a_corrected_call_asks_a_person_who_is_shown_the_doubtful_one_and_is_asked_only_once() {
    for policy in [ALLOW, ""] {
        let (upstream, project) = proxied(NO_HOLD);
        project.append(policy);
        set(&project, "pay", "secret = ['account']");
        let (mut host, corrected) = (Host::of(&project), json!({"amount": 41}));
        let mut first = failing(TIMED_OUT);
        first["account"] = "AC-12345".into();
        if policy.is_empty() {
            host.expect("s_pay", &first, "PENDING_APPROVAL");
            decide(&project, "approve");
        }
        host.expect("s_pay", &first, "UNKNOWN_OUTCOME");
        host.expect("s_write", &json!({}), "did");
        host.expect("s_pay", &corrected, "PENDING_APPROVAL");
        assert_eq!(upstream.calls().len(), 2);

        let shown = decide_newest(&project, "approve")["presentation"].to_string();
        assert!(
            shown.contains(TIMED_OUT) && shown.contains(r#""amount":40"#),
            "{shown}"
        );
        assert!(!shown.contains("AC-12345"), "{shown}");
        project.run("check --against-open").exits(0);
        decide(&project, "resolve --not-happened");
        host.expect("s_pay", &corrected, "did");
        project.run("recheck").exits(0);
        project.run("verify").exits(0);
    }
}

#[test]
fn an_approval_from_before_the_doubt_does_not_cover_a_call_after_it() {
    let (upstream, project) = proxied(NO_HOLD);
    let (mut host, other) = (Host::of(&project), json!({"amount": 41}));
    for args in [&failing(TIMED_OUT), &other] {
        host.expect("s_pay", args, "PENDING_APPROVAL");
        decide(&project, "approve");
    }
    host.expect("s_pay", &failing(TIMED_OUT), "UNKNOWN_OUTCOME");
    host.expect("s_pay", &other, "PENDING_APPROVAL");
    assert_eq!(upstream.calls().len(), 1);
    decide_newest(&project, "approve");
    host.expect("s_pay", &other, "did");
}

#[test]
fn a_corrected_call_stops_waiting_only_if_the_first_did_nothing() {
    for (finding, expected) in [
        ("--not-happened", "did"),
        ("--happened", "PENDING_APPROVAL"),
    ] {
        let (_upstream, project) = proxied(NO_HOLD);
        project.append(ALLOW);
        let (mut host, corrected) = (Host::of(&project), json!({"amount": 41}));
        host.expect("s_pay", &failing(TIMED_OUT), "UNKNOWN_OUTCOME");
        host.expect("s_pay", &corrected, "PENDING_APPROVAL");
        decide(&project, &format!("resolve {finding}"));
        host.expect("s_pay", &corrected, expected);
    }
}

#[test]
fn calls_that_waited_for_a_doubt_give_up_their_places_once_it_is_ruled_out() {
    let (_upstream, project) = proxied(&format!("{NO_HOLD}\nmax_pending = 2"));
    project.append(&format!(
        "{ALLOW}\n[[policy.rule]]\nname = 'large'\nwhen = 'args.amount > 100'\noutcome = 'require_approval'"
    ));
    let mut host = Host::of(&project);
    host.expect("s_pay", &failing(TIMED_OUT), "UNKNOWN_OUTCOME");
    for amount in [1, 2] {
        let answer = host.expect("s_pay", &json!({"amount": amount}), "PENDING_APPROVAL");
        assert!(answer.contains("an earlier call"), "{answer}");
    }
    decide(&project, "resolve --not-happened");

    host.expect("s_pay", &json!({"amount": 400}), "PENDING_APPROVAL");
    let waiting = project.run("approvals --json").json();
    assert_eq!(waiting.as_array().unwrap().len(), 1, "{waiting}");
    host.expect("s_pay", &json!({"amount": 1}), "did");
}

#[test]
fn a_corrected_call_that_a_cap_denies_is_told_what_holds_the_amount() {
    let (_upstream, project) = proxied(NO_HOLD);
    project.append(&format!(
        "{ALLOW}\n[[policy.cap]]\nname = 'c'\ntool = 's_pay'\nsum = 'args.amount'\nmax = 50"
    ));
    let (mut host, corrected) = (Host::of(&project), json!({"amount": 41}));
    host.expect("s_pay", &failing(TIMED_OUT), "UNKNOWN_OUTCOME");
    let answer = host.expect("s_pay", &corrected, "DENIED");
    assert!(answer.contains("has an unknown outcome"), "{answer}");
    decide(&project, "resolve --not-happened");
    host.expect("s_pay", &corrected, "did");
}

#[test]
fn a_task_ends_with_the_servers_text() {
    let (_upstream, project) = proxied("");
    let mut host = Host::with_tasks(&project);
    let task = json!({"taskId": host.call("s_pay", &failing(TIMED_OUT))["taskId"]});
    decide(&project, "approve");
    let answer = text(&host.request("tasks/get", task)["result"]["result"]);
    assert!(
        answer.starts_with("UNKNOWN_OUTCOME") && answer.ends_with(TIMED_OUT),
        "{answer}"
    );
}

#[test]
fn a_runs_model_reads_the_servers_text_once_a_person_has_settled_the_call() {
    for finding in ["--not-happened", "--happened"] {
        let upstream = Upstream::new();
        let provider = Provider::playing(&[call("s_pay", failing(TIMED_OUT)), say("Sorry.")]);
        let project = upstream.add_to(Project::with_model(&provider.keys()), &upstream.url());
        project.append(ALLOW);
        project.start_waiting();
        decide(&project, &format!("resolve {finding}"));
        project.run("resume r1").exits(0);

        let told = &provider.results()[0];
        assert!(told.ends_with(TIMED_OUT), "{told}");
    }
}
