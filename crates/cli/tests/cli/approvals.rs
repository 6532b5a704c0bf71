//! Decisions made from scripts.

use serde_json::{Value, json};

use crate::support::{Project, Provider, eventually, refund, say};

#[test]
fn a_waiting_run_is_reported_in_the_documented_shape() {
    let provider = Provider::playing(&[refund(40)]);
    let project = provider.project("");
    let run = project.start_waiting();
    let documented = json!({
        "id": "r1", "status": "waiting", "waiting_for": "approval", "reason": null, "result": null,
        "usage": {"model_calls": 1, "input_tokens": 200, "output_tokens": 30, "cost_micros": 0},
        "approvals": [{"id": "ap_0_0", "kind": "remote_mutation", "status": "pending",
                       "hash": project.hash(), "tool": "refund", "args": {"amount": 40}}],
        "steps": [{"index": 0, "text": "", "calls": [{"id": "call_0_0", "tool": "refund",
                   "args": {"amount": 40}, "status": "awaiting_approval", "result": null}]}],
    });
    assert_has(&run, &documented);
    assert_eq!(run, project.show());

    let mut listed = documented;
    listed.as_object_mut().unwrap().remove("steps");
    let runs = project.run("runs --json").exits(0).json();
    assert_has(&runs, &json!([listed]));
    assert_eq!(runs[0].get("steps"), None);
    assert_eq!(
        project.run("approvals --json").exits(0).json(),
        run["approvals"]
    );
}

#[track_caller]
fn assert_has(found: &Value, wanted: &Value) {
    match (found, wanted) {
        (Value::Object(found), Value::Object(wanted)) => {
            for (key, wanted) in wanted {
                assert_has(
                    found.get(key).unwrap_or_else(|| panic!("no `{key}`")),
                    wanted,
                );
            }
        }
        (Value::Array(found), Value::Array(wanted)) if found.len() == wanted.len() => {
            found
                .iter()
                .zip(wanted)
                .for_each(|(found, wanted)| assert_has(found, wanted));
        }
        _ => assert_eq!(found, wanted),
    }
}

#[test]
fn away_from_a_terminal_only_the_right_hash_approves() {
    let project = Project::refunding();
    project.start_waiting();
    project.run("approve r1").exits(2).tells("--hash");
    project.run("approve r1 --hash abc").exits(2);
    project
        .run(&format!("approve r1 --hash {}", "0".repeat(64)))
        .exits(1)
        .tells("hash");
    project.run("resume r1").exits(3);

    let approve = format!(
        "approve r1 --hash {} --by finance --note checked",
        project.hash()
    );
    project.run(&approve).exits(0);
    assert_eq!(project.read("ledger"), "");
    project.run(&approve).exits(1);
    project.run("resume r1").exits(0).prints("Refunded.");
    assert_eq!(project.payments(), [40]);
    project
        .run("show r1")
        .exits(0)
        .prints("approved by finance: checked");
}

#[test]
fn a_tool_cannot_decide_by_running_the_command() {
    let project = Project::refunding();
    project.start_waiting();
    let command = json!([
        env!("CARGO_BIN_EXE_stepgate"),
        "approve",
        "r1",
        "--hash",
        project.hash()
    ]);
    let project = project.with(&format!(
        "[tools.shell]\ncommand = {command}\neffect = 'read_only'"
    ));
    project.write(
        "replies.toml",
        "[[reply]]\ncalls = [{ tool = 'shell' }]\n[[reply]]\ntext = 'Done.'",
    );
    project
        .run("run goal")
        .exits(0)
        .tells("a tool cannot decide");
    assert_eq!(project.show()["status"], "waiting");
}

#[test]
fn a_decision_needs_no_config_file() {
    let project = Project::refunding();
    project.start_waiting();
    std::fs::remove_file(project.path("stepgate.toml")).unwrap();
    project.run("reject r1 --note 'Too much.'").exits(0);
    assert_eq!(project.show()["reason"], "approval_rejected");
}

#[test]
fn three_gated_calls_are_decided_apart_and_answered_together_in_order() {
    let calls = [10, 10, 30].map(|amount| json!({"tool": "refund", "args": {"amount": amount}}));
    let provider = Provider::playing(&[json!({"calls": calls}), say("Done.")]);
    let project = provider.project("");
    let asked = project.start_waiting()["approvals"].take();
    let [first, second, third] = [0, 1, 2].map(|index| {
        let [id, hash] = ["id", "hash"].map(|key| asked[index][key].as_str().unwrap());
        format!("r1 --approval {id} --hash {hash}")
    });
    assert_ne!(asked[0]["hash"], asked[1]["hash"]);
    project.run("reject r1").exits(2).tells("3 approvals");
    project
        .run(&format!(
            "approve r1 --approval ap_0_0 --hash {}",
            asked[1]["hash"]
        ))
        .exits(1);

    project.run(&format!("approve {third}")).exits(0);
    project.run("resume r1").exits(3);
    project
        .run(&format!("reject {first} --continue --note duplicate"))
        .exits(0);
    project.run("resume r1").exits(3);
    assert_eq!(project.read("ledger"), "");
    project.run(&format!("approve {second}")).exits(0);
    project.run("resume r1").exits(0);

    assert_eq!(project.payments(), [10, 30]);
    assert_eq!(provider.requests().len(), 2);
    let results = provider.results();
    assert!(results[0].contains("duplicate"), "{results:?}");
    assert_eq!(
        results[1..],
        [r#"{"paid":{"amount":10}}"#, r#"{"paid":{"amount":30}}"#]
    );
}

fn edit(project: &Project, args: &str) -> crate::support::Finished {
    project.run(&format!(
        "approve r1 --hash {} --args '{args}'",
        project.hash()
    ))
}

#[test]
fn an_edit_runs_with_the_new_arguments_and_the_agent_is_told() {
    let provider = Provider::playing(&[refund(500), say("Done.")]);
    let project = provider.project("");
    project.start_waiting();
    edit(&project, r#"{"amount": 50}"#).exits(0);
    project.run("resume r1").exits(0);
    assert_eq!(project.payments(), [50]);
    assert!(
        provider.results()[0].contains("changed the arguments"),
        "{:?}",
        provider.results()
    );
}

#[test]
fn an_edit_is_judged_again_and_may_be_denied() {
    let project = Project::scripted(&[refund(500), say("Done.")]);
    project.start_waiting();
    edit(&project, r#"{"amount": 50}"#).exits(0);
    let project = project.with("policy.remote_mutation = 'deny'");
    let run = project.run("resume r1 --json").exits(0).json();
    assert_eq!(run["steps"][0]["calls"][0]["status"], "denied");
    assert_eq!(project.read("ledger"), "");
}

#[test]
fn an_edit_of_the_wrong_type_leaves_the_approval_pending() {
    let project = Project::refunding();
    let before = project.start_waiting();
    edit(&project, r#"{"amount": "50"}"#)
        .exits(1)
        .tells("integer");
    edit(&project, r#"{"amount": 5, "amount": 50}"#)
        .exits(2)
        .tells("repeated");
    assert_eq!(project.show(), before);
}

#[test]
fn an_expired_approval_cannot_be_granted() {
    let project = Project::refunding().with("limits.approval_ttl = '1s'");
    let asked = project.start_waiting()["approvals"][0].take();
    let expiry: stepgate_core::Timestamp = asked["expires_at"].as_str().unwrap().parse().unwrap();
    eventually(|| (stepgate_core::Timestamp::now() > expiry).then_some(()));
    project
        .run(&format!("approve r1 --hash {}", asked["hash"]))
        .exits(1)
        .tells("expired");
    assert_eq!(
        project.run("resume r1 --json").exits(1).json()["reason"],
        "approval_expired"
    );
}
