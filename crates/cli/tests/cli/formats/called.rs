//! A caller's calls, whose keys last for ever.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Sample, approve};
use crate::support::{Host, Project};

pub(super) const SAMPLE: Sample = Sample {
    folder: "called",
    configs: &["stepgate.toml"],
    files: &["checkpoint"],
    fill,
    go_on,
};

/// The first format that has callers.
pub(super) const SINCE: u32 = 2;
const TOKEN: &str = "a-caller-token-that-guards-nothing-at-all";

fn caller(project: &Project) -> Host {
    let mut command = project.command("proxy");
    command.env("STEPGATE_CALLER_TOKEN", TOKEN);
    Host::by(command)
}

/// Gives what the gate says of the call, if it did not just run.
fn refund(host: &mut Host, key: &str, amount: u32) -> Value {
    let about =
        json!({"stepgate/key": key, "stepgate/user": "hank", "stepgate/conversation": "chat"});
    let mut result = host
        .saying(about)
        .call("refund", &json!({"amount": amount}));
    result["_meta"]["stepgate/call"].take()
}

fn fill(project: &Project) {
    let mut host = caller(project);
    let [_, pruned] = [("paid", 10), ("pruned", 20)].map(|(key, amount)| {
        let id = refund(&mut host, key, amount)["id"].take();
        approve(project, id.as_str().unwrap(), "");
        refund(&mut host, key, amount);
        id
    });
    assert_eq!(refund(&mut host, "paid", 10)["state"], "done");
    assert_eq!(refund(&mut host, "pending", 30)["state"], "pending");
    host.finish();
    assert_eq!(project.payments(), [10, 20]);
    project.run("verify --checkpoint checkpoint").exits(0);
    project.run(&format!("prune {pruned}")).exits(0);
    std::fs::remove_file(project.path("ledger")).unwrap();
}

fn go_on(project: &Project) -> BTreeSet<String> {
    project.run("verify --against checkpoint").exits(0);
    let exported = project.run("export jsonl").json_lines();
    let waiting = project.run("approvals --json").json()[0]["run"].take();

    let mut host = caller(project);
    assert_eq!(refund(&mut host, "paid", 10)["state"], "done");
    assert_eq!(refund(&mut host, "paid", 11)["code"], "key_taken");
    assert_eq!(refund(&mut host, "pruned", 20)["code"], "result_gone");
    assert_eq!(refund(&mut host, "pending", 30)["id"], waiting);
    approve(project, waiting.as_str().unwrap(), "");
    refund(&mut host, "pending", 30);
    host.finish();
    assert_eq!(project.payments(), [30]);

    project.run("verify --against checkpoint").exits(0);
    let kind = |event: &Value| event["kind"].as_str().unwrap().to_owned();
    exported.iter().map(kind).collect()
}
