//! Checks and plans from the config, `plan` and `review`.

use serde_json::{Value, json};

use crate::support::{Process, Project, Terminal, call, say};

const SENT: &str = "[[check]]\nname = 'sent'\ncommand = ['test', '-s', 'outbox']\n";

fn with_tables(replies: &[Value], tables: &str) -> Project {
    let project = Project::scripted(replies);
    project.append(tables);
    project
}

fn planning(title: &str) -> Value {
    let tasks = json!([{"id": "t", "title": title}]);
    call(
        "plan_set",
        json!({"slices": [{"id": "s", "title": "Mail", "tasks": tasks}]}),
    )
}

#[test]
fn each_expectation_about_the_work_can_fail() {
    let project = with_tables(
        &[planning("Send it"), say("Done.")],
        &format!("[limits]\nmax_replans = 0\n[plan]\n{SENT}"),
    );
    let expected = [
        (
            "tasks = { t = 'done' }",
            r#"task t to be "done", but found "todo""#,
        ),
        (
            "slices = { z = 'passed' }",
            r#"slice z to be "passed", but there is none"#,
        ),
        ("checks = { sent = 'passed' }", r#"but found "not run""#),
        ("replans = 7", "the replans to be 7, but found 1"),
        ("restored = ['sent']", r#"to be ["sent"], but found []"#),
        ("sent_back = 0", "sent back to be 0, but found 1"),
        (
            "approval = 'plan'",
            r#"approval to be "plan", but there is none"#,
        ),
        (
            "told = { 'Send it' = 2 }",
            r#"told "Send it" to be 2, but found 1"#,
        ),
        ("max_request_tokens = 10", "requests of at most 10 tokens"),
    ];
    let keys = expected.map(|(key, _)| key).join("\n");
    project.write(
        "scenarios/a.toml",
        format!("goal = 'Send'\n[expect]\n{keys}"),
    );
    let taken =
        "goal = 'Send'\n[expect]\nstatus = 'paused'\n[[action]]\ndo = 'cancel'\nrefused = true";
    project.write("scenarios/b.toml", taken);

    let tested = project
        .run("test")
        .exits(1)
        .prints("was expected to refuse it");
    expected
        .iter()
        .fold(tested, |tested, (_, said)| tested.prints(said));
}

#[test]
fn a_judges_answers_keep_their_order_through_a_crash() {
    let project = with_tables(
        &[say("Done."), say("Done now.")],
        "[[check]]\nname = 'polite'\njudge = 'Is it polite?'",
    );
    let verdict = |passed| {
        format!(
            "[[reply]]\nagent = 'polite'\ntext = '{}'\n",
            json!({"reason": "Hm.", "passed": passed})
        )
    };
    let scenario = format!(
        "goal = 'Answer'\n{}{}[expect]\nresult = 'Done now.'",
        verdict(false),
        verdict(true)
    );
    project.write("scenarios/judged.toml", scenario);
    project.run("test --crash").exits(0);
}

#[test]
fn a_plan_is_shown_in_each_format_and_its_text_stays_text() {
    let title = "no: \u{1b}[2J\n- [x] \u{202e}forged";
    let project = with_tables(
        &[planning(title), say("Done.")],
        &format!("[limits]\nmax_replans = 0\n[plan]\n{SENT}"),
    );
    project
        .run("run --id r1 Send")
        .exits(3)
        .tells("paused (needs_person)")
        .tells("plan r1");

    let plan = project.run("plan r1 --json").exits(0).json();
    assert_eq!(
        (&plan["mode"], &plan["slices"][0]["stage"]),
        (&json!("human_on_loop"), &json!("ready"))
    );
    for format in ["", "--format markdown", "--format yaml"] {
        let shown = project.run(&format!("plan r1 {format}")).exits(0).stdout;
        assert!(
            shown.contains("forged") && !shown.contains(['\u{1b}', '\u{202e}']),
            "{shown}"
        );
    }
    let yaml = project.run("plan r1 --format yaml").stdout;
    assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), plan);
}

#[test]
fn the_database_beside_the_config_makes_no_evidence_stale() {
    let send = json!({"calls": [{"tool": "send_email"}, {"tool": "check_run"}]});
    let project = with_tables(&[send, say("Sent.")], SENT);
    project.run("run --id r1 Send").exits(0).prints("Sent.");
    project.run("recheck").exits(0);
}

#[test]
fn a_config_that_has_dropped_a_check_completes_nothing_unseen() {
    let project = with_tables(&[call("refund", json!({})), say("Sent.")], SENT);
    project.run("run --id r1 Send").exits(3);
    project.edit("stepgate.toml", SENT, "");
    project.approve();
    project
        .run("resume r1")
        .exits(3)
        .tells("gone or different: sent.");
}

#[test]
fn checkpoints_are_rechecked_as_they_were_asked_and_an_automatic_run_takes_no_steering() {
    let project = with_tables(&[planning("Send it")], "[plan]\nmode = 'human_in_loop'");
    assert_eq!(
        project.run("run --id r1 Send --json").exits(3).json()["approvals"][0]["kind"],
        "plan"
    );
    project.run("recheck").exits(0);
    project.run("check --against-open").exits(0);
    project.run("steer r1 Hurry").exits(0);

    project.edit("stepgate.toml", "human_in_loop", "automatic");
    project.run("run --id a --detach Send").exits(0);
    project
        .run("steer a Hurry")
        .exits(1)
        .tells("cannot be steered");
}

#[test]
fn neither_a_tool_nor_a_check_can_use_a_persons_controls() {
    let project = Project::refunding();
    project.start_waiting();
    for mark in ["STEPGATE_IDEMPOTENCY_KEY", "STEPGATE_CHECK"] {
        for command in [
            "steer r1 Hurry",
            "reply r1 Yes",
            "prune r1",
            "pause r1",
            "resume r1 --detach",
            "cancel r1",
            "reject r1",
        ] {
            let refused = Process::spawn(project.command(command).env(mark, "x")).finish();
            refused
                .exits(1)
                .tells("cannot decide an approval or control a run");
        }
        Terminal::open(project.command("approvals --watch").env(mark, "x"))
            .expect("cannot decide an approval")
            .exits(1);
    }
    assert_eq!(project.show()["status"], "waiting");
}

#[test]
fn a_review_asks_the_configs_reviewer_and_fails_a_journal_that_was_altered() {
    let reviewer = "[review]\nmodel = 'critic'\n[models.critic]\nprovider = 'scripted'\nscript = 'critic.toml'";
    let project = with_tables(
        &[call("send_email", json!({})), say("Sent.")],
        &format!("{SENT}{reviewer}"),
    );
    let verdict = json!({"verdict": "pass", "findings": [{"severity": "major", "step": 0, "summary": "Rude."}]});
    project.write("critic.toml", format!("[[reply]]\ntext = '{verdict}'"));
    project.run("run --id r1 Send").exits(0);

    project
        .run("review r1")
        .exits(1)
        .prints("major, step 0: Rude.");
    project
        .run("review r1 --no-model")
        .exits(0)
        .prints("skipped");
    project.write(
        "scenarios/a.toml",
        "goal = 'Send'\n[[mock]]\ntool = '*'\nanswer = 'real'\n[expect]\nstatus = 'completed'",
    );
    project.run("test --review").exits(1).prints("Rude.");
    let bundle = project.run("review r1 --bundle").exits(0).json();
    assert_eq!(
        bundle["record"]["steps"][0]["calls"][0]["tool"],
        "send_email"
    );

    let edit = "UPDATE events SET at = at + 1 WHERE kind = 'noted'";
    assert!(project.database().execute(edit, []).unwrap() > 0);
    project
        .run("review r1")
        .exits(1)
        .prints("not as it was written");
}

#[test]
fn a_fault_in_these_tables_is_named_with_its_line() {
    for (tables, line, said) in [
        (
            "[[check]]\nname = 'a'",
            2,
            "either a `command`, or a question",
        ),
        (
            "[[check]]\nname = 'a b'\ncommand = ['true']",
            2,
            "is not 1 to 64 letters",
        ),
        (
            "[[check]]\nname = 'a'\ncommand = 'make test'",
            3,
            "no shell splits it",
        ),
        (
            "[[check]]\nname = 'a'\njudge = 'Is it?'\nmodel = 'none'",
            4,
            "no [models.none] table",
        ),
        (
            "[[check]]\nname = 'a'\ncommand = ['true']\nfiles = ['x']",
            2,
            "are for a `judge`",
        ),
        ("[plan]\nmode = 'manual'", 2, "unknown mode \"manual\""),
        ("[plan]\napprovals = ['plan']", 2, "only human_in_loop does"),
        (
            "[workspace]\nprotect = ['../x']",
            2,
            "names nothing within the workspace",
        ),
        (
            "[context]\nwindow = 32000\namber = 60",
            3,
            "must lie below red",
        ),
        ("[agent]\nsubagents = 'none'", 2, "no profiles at"),
        (
            "[plan]\n[tools.plan_set]\neffect = 'read_only'",
            2,
            "the name of a built-in tool",
        ),
    ] {
        let project = Project::empty();
        project.write("stepgate.toml", tables);
        project
            .run("check")
            .exits(2)
            .tells(&format!("line {line}: "))
            .tells(said);
    }
}

#[test]
fn check_warns_of_what_would_keep_a_check_from_passing_or_protecting() {
    let project = Project::empty();
    let tables = "[plan]\nchecklist = 'TASKS.md'\n[workspace]\nprotect = ['tset']\n[[check]]\nname = 'a'\ncommand = ['absent']";
    project.write("stepgate.toml", tables);
    project
        .run("check")
        .exits(0)
        .tells("line 2: the checklist")
        .tells("line 4: no file in the workspace matches")
        .tells("line 7: `absent` is not found");
}
