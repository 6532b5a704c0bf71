//! What Stepgate has started ends when Stepgate is killed.

use std::fs::File;
use std::io::Read;
use std::process::Command;

use crate::support::{Project, say};

/// It and its child hold the pipe `alive` open until they end.
const SLOW_TO_PAY: &str =
    "trap '' TERM; cat >/dev/null; exec 3>alive; sleep 30; echo '{\"amount\": 40}' >>ledger";

fn kill_while_it_sleeps(project: &Project) {
    project.write("refund.sh", SLOW_TO_PAY);
    let made = Command::new("mkfifo").arg(project.path("alive")).status();
    assert!(made.unwrap().success());

    let stepgate = project.spawn("run goal");
    let mut alive = File::open(project.path("alive")).unwrap();
    stepgate.kill();
    alive.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(project.read("ledger"), "");
}

#[test]
fn a_command_tool_does_not_pay_after_stepgate_was_killed() {
    kill_while_it_sleeps(&Project::refunding().with("policy.remote_mutation = 'allow'"));
}

#[test]
fn nor_does_a_check_go_on() {
    let project = Project::scripted(&[say("Done.")]);
    project.append("[[check]]\nname = 'slow'\ncommand = ['sh', 'refund.sh']");
    kill_while_it_sleeps(&project);
}
