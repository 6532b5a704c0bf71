//! A person at a terminal.

use serde_json::json;

use crate::support::{Latch, Project, Provider, Terminal, call, eventually, refund, say};

const APPROVE: &str = "Approve refund?";

fn start(project: &Project) -> Terminal {
    Terminal::open(&project.command("run --id r1 goal"))
}

#[test]
fn only_a_clear_answer_decides() {
    let project = Project::refunding();
    start(&project)
        .answer(APPROVE, "")
        .answer(APPROVE, "yeah no")
        .answer(APPROVE, "N")
        .exits(1);
    assert_eq!(project.show()["reason"], "approval_rejected");
    assert_eq!(project.read("ledger"), "");
}

#[test]
fn a_yes_that_was_typed_before_the_question_approves_nothing() {
    let project = Project::refunding();
    Terminal::with_typed_ahead(&project.command("run goal"), "y\n")
        .answer(APPROVE, "l")
        .exits(3);
    assert_eq!(project.read("ledger"), "");
}

#[test]
fn arguments_are_edited_in_place_until_they_fit() {
    let project = Project::refunding();
    start(&project)
        .answer(APPROVE, "e")
        .answer("New arguments", "{amount")
        .answer(APPROVE, "e")
        .answer("New arguments", r#"{"amount": "4"}"#)
        .expect("integer")
        .answer(APPROVE, "e")
        .answer("New arguments", r#"{"amount": 4}"#)
        .exits(0);
    assert_eq!(project.payments(), [4]);
}

#[test]
fn a_refusal_with_a_reason_goes_to_the_agent() {
    let provider = Provider::playing(&[refund(40), say("Very well.")]);
    let project = provider.project("");
    start(&project)
        .answer(APPROVE, "t")
        .answer("Why not", "Offer a voucher.")
        .exits(0);
    assert!(provider.results()[0].contains("Offer a voucher."));
    assert_eq!(project.read("ledger"), "");
}

#[test]
fn a_question_is_answered_in_place() {
    let project = Project::scripted(&[say("Which order?"), say("Anything else?")])
        .with("agent.on_text = 'ask'");
    start(&project)
        .answer("Which order?", "A17")
        .expect("Anything else?")
        .expect("› ")
        .press("\x04")
        .exits(3);
    assert_eq!(project.show()["steps"][0]["reply"], "A17");
}

#[test]
fn a_decision_made_elsewhere_ends_the_prompt() {
    let project = Project::scripted(&[refund(1), refund(2), say("Done.")]);
    let mut terminal = start(&project);
    terminal.expect(APPROVE);
    project.approve();
    terminal.expect("✓ refund").answer(APPROVE, "y").exits(0);
    assert_eq!(project.payments(), [1, 2]);
}

#[test]
fn approve_shows_the_request_asks_and_runs_nothing() {
    let project = Project::refunding();
    project.start_waiting();
    Terminal::open(&project.command("approve r1"))
        .answer(APPROVE, "n")
        .exits(3);
    Terminal::open(&project.command("approve r1"))
        .expect(r#""amount": 40"#)
        .answer(APPROVE, "y")
        .exits(0);
    assert_eq!(project.show()["status"], "queued");
    assert_eq!(project.events("approval_voted")[0]["by"], "operator");
}

#[test]
fn watching_asks_about_each_approval_as_it_comes() {
    let project = Project::refunding();
    project.start_waiting();
    let mut watcher = Terminal::open(&project.command("approvals --watch"));
    watcher.expect("run r1").answer(APPROVE, "l");
    project.run("run --id r2 goal").exits(3);
    watcher
        .expect("run r2")
        .answer(APPROVE, "y")
        .expect("resume r2")
        .ctrl_c()
        .exits(0);
    project.run("resume r1").exits(3);
    project.run("resume r2").exits(0);
}

#[test]
fn ctrl_c_at_the_prompt_leaves_the_approval_pending() {
    let project = Project::refunding();
    start(&project)
        .expect(APPROVE)
        .ctrl_c()
        .expect("resume r1")
        .exits(3);
    Terminal::open(&project.command("resume r1"))
        .answer(APPROVE, "y")
        .exits(0);
    assert_eq!(project.payments(), [40]);
}

#[test]
fn ctrl_c_drops_a_request_that_the_model_is_slow_to_answer() {
    let provider = Provider::playing(&[]);
    let project = provider.project("");
    let mut terminal = start(&project);
    terminal.expect("waiting for the model");
    eventually(|| provider.requests().pop());
    terminal.ctrl_c().expect("resume r1").exits(3);
    assert_eq!(project.show()["status"], "paused");
    assert_eq!(project.events("attempt_settled")[0]["end"], "cancelled");
}

#[test]
fn ctrl_c_lets_a_payment_finish_and_pauses_the_run() {
    let project = Project::refunding().with("policy.remote_mutation = 'allow'");
    let latch = Latch::new(&project);
    let mut terminal = start(&project);
    latch.wait_for_payment();
    terminal.ctrl_c().expect("Ctrl-C again");
    latch.release();
    terminal.exits(3);

    let run = project.show();
    assert_eq!(run["status"], "paused");
    assert_eq!(run["steps"][0]["calls"][0]["status"], "succeeded");
    project.run("resume r1").exits(0);
    assert_eq!(project.payments(), [40]);
}

#[test]
fn a_hangup_lets_a_payment_finish_however_often_it_is_sent() {
    let project = Project::refunding().with("policy.remote_mutation = 'allow'");
    let latch = Latch::new(&project);
    let mut terminal = start(&project);
    latch.wait_for_payment();
    terminal.hang_up().expect("Ctrl-C again").hang_up();
    latch.release();
    terminal.exits(3);

    assert_eq!(
        project.show()["steps"][0]["calls"][0]["status"],
        "succeeded"
    );
}

#[test]
fn a_second_ctrl_c_abandons_the_payment_as_unknown() {
    let project = Project::refunding().with("policy.remote_mutation = 'allow'");
    let latch = Latch::new(&project);
    let mut terminal = start(&project);
    latch.wait_for_payment();
    terminal.ctrl_c().expect("Ctrl-C again").ctrl_c().exits(3);

    let run = project.run("resume r1 --json").exits(3).json();
    assert_eq!(run["steps"][0]["calls"][0]["status"], "unknown");
    assert_eq!(project.payments(), [40]);
}

#[test]
fn colour_is_for_terminals_and_yields_to_no_color() {
    let project = Project::refunding();
    assert!(
        !project
            .run("run --id r1 goal")
            .exits(3)
            .stderr
            .contains('\x1b')
    );
    let mut show = project.command("show r1");
    assert!(Terminal::open(&show).exits(0).contains("\x1b[1m"));
    assert!(
        !Terminal::open(show.env("NO_COLOR", "1"))
            .exits(0)
            .contains('\x1b')
    );
}

#[test]
fn what_a_model_or_tool_wrote_never_reaches_the_terminal_raw() {
    const TRICKS: &str = "a\x1b]0;title\x07\rb\u{9b}2J\u{202e}c\u{200b}";
    let args = json!({"amount": 1, TRICKS: TRICKS});
    let provider = Provider::playing(&[
        json!({"text": format!("{TRICKS}\nApproval needed"), "calls": [{"tool": TRICKS, "args": {}}]}),
        call("lookup", args.clone()),
        call("refund", args),
        say(TRICKS),
    ]);
    let project = provider.project("stream = true");
    let mut terminal = start(&project);
    terminal
        .expect(r"│ a\u001b]0;title\u0007\rb\u009b2J\u202ec\u200b")
        .expect("│ Approval needed");
    terminal.expect(APPROVE);
    let mut screens = vec![Terminal::open(&project.command("approvals")).exits(0)];
    screens.push(terminal.press("y\n").exits(0));
    for args in [
        "show r1",
        "show r1 --json",
        "events r1",
        "events r1 --json",
        "resume r1",
    ] {
        screens.push(Terminal::open(&project.command(args)).exits(0));
    }
    for screen in screens {
        assert!(screen.contains(r"\u001b]0;"), "{screen}");
        for raw in ["\x1b]", "\x07", "\rb", "\u{9b}", "\u{202e}", "\u{200b}"] {
            assert!(!screen.contains(raw), "{raw:?} in {screen:?}");
        }
    }
    assert_eq!(project.show()["result"], TRICKS);
}
