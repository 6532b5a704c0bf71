//! `examples/refunds`, on a copy, so that the tests leave the original as it was.

use serde_json::json;

use crate::support::{Project, Provider, Terminal, call, say};

const RUN: &str = "-c refunds/stepgate.toml run 'Order A17 arrived broken. Refund it.'";

fn example() -> Project {
    let project = Project::empty();
    project.copy_in(&super::root().join("examples/refunds"), "refunds");
    project
}

#[test]
fn a_read_is_allowed_a_deletion_denied_and_an_approved_refund_paid_once_each_time() {
    let project = example();
    let orders = project.read("refunds/orders.jsonl");
    for runs in 1..=2 {
        Terminal::open(&project.command(RUN))
            .expect("replies are scripted")
            .expect("✓ lookup_order")
            .expect("✗ delete_order denied")
            .expect(r#""amount": 40"#)
            .answer("Approve refund?", "y")
            .expect("✓ refund")
            .exits(0);
        assert_eq!(project.read("refunds/ledger.jsonl").lines().count(), runs);
    }
    assert_eq!(project.read("refunds/orders.jsonl"), orders);
    project
        .run("-c refunds/stepgate.toml verify")
        .exits(0)
        .prints("2 runs");
}

#[test]
fn without_a_terminal_the_printed_commands_finish_the_run() {
    let project = example();
    let follow = |advice: &str, verb: &str| {
        let program = env!("CARGO_BIN_EXE_stepgate");
        let line = advice
            .lines()
            .find(|line| line.contains(program) && line.contains(verb));
        project
            .run(line.unwrap().trim().split_once(' ').unwrap().1)
            .exits(0)
    };
    let waiting = project.run(RUN).exits(3);
    let approved = follow(&waiting.stderr, " approve ");
    assert_eq!(project.read("refunds/ledger.jsonl"), "");
    follow(&approved.stderr, " resume ").prints("finished with order A17");
    assert_eq!(project.read("refunds/ledger.jsonl").lines().count(), 1);
}

#[test]
fn another_model_table_points_it_at_a_server() {
    let lookup = |id| call("lookup_order", json!({"order_id": id}));
    let provider = Provider::playing(&[lookup("B42"), lookup("Z9"), say("It was an armchair.")]);
    let project = example();
    let scripted = "provider = \"scripted\"\nscript = \"replies.toml\"";
    project.edit("refunds/stepgate.toml", scripted, &provider.keys());

    let run = project.run(RUN).exits(0).prints("It was an armchair.");
    assert!(!run.stderr.contains("scripted"));
    let results = provider.results();
    assert!(results[0].contains(r#""paid":620"#), "{results:?}");
    assert!(results[1].contains("There is no order Z9."), "{results:?}");
}

#[test]
fn its_scenarios_survive_every_crash_and_leave_the_folder_as_it_was() {
    let project = example();
    project.write("refunds/ledger.jsonl", "a real payment\n");
    let test = |flags: &str| project.run(&format!("-c refunds/stepgate.toml test --json {flags}"));
    let listed = test("--list").exits(0).json()["scenarios"].take();
    assert_eq!(listed.as_array().unwrap().len(), 6);
    // One at a time, so that a busy machine does not pass for a hang.
    for scenario in listed.as_array().unwrap() {
        let report = test(&format!("--crash --only {}", scenario["name"]))
            .exits(0)
            .json();
        let crashes = &report["scenarios"][0]["crashes"];
        assert!(crashes["trials"].as_u64().unwrap() > 10, "{report}");
        assert_eq!(crashes["passed"], crashes["points"]);
    }
    assert_eq!(project.read("refunds/ledger.jsonl"), "a real payment\n");
    assert!(!project.path("refunds/stepgate.db").exists());
}
