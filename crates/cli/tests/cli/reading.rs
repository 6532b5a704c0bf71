//! The commands that only look.

use serde_json::{Value, json};

use crate::support::{Project, call, say};

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[key].clone())
        .collect()
}

#[test]
fn only_run_creates_a_database() {
    let project = Project::refunding();
    for args in [
        "runs",
        "show r1",
        "events r1",
        "approvals",
        "verify",
        "cancel r1",
        "reject r1",
        "resume r1",
    ] {
        project.run(args).exits(1).tells("no database");
    }
    assert!(!project.path("stepgate.db").exists());
}

#[test]
fn a_run_is_named_by_any_prefix_that_is_its_alone() {
    let project = Project::refunding();
    for id in ["order-1", "order-12", "other"] {
        project
            .run(&format!("run --detach --id {id} goal"))
            .exits(0);
    }
    for (prefix, id) in [("ot", "other"), ("order-1", "order-1")] {
        assert_eq!(
            project
                .run(&format!("show {prefix} --json"))
                .exits(0)
                .json()["id"],
            id
        );
    }
    project.run("cancel ord").exits(2).tells("order-12");
    project.run("show o_").exits(1).tells("there is no run o_");
}

#[test]
fn runs_are_filtered_and_paged_newest_first() {
    let project = Project::refunding();
    for id in ["c", "a", "b"] {
        project
            .run(&format!("run --detach --id {id} --label name={id} goal"))
            .exits(0);
    }
    project.run("cancel a").exits(0);
    for (flags, ids) in [
        ("", json!(["b", "a", "c"])),
        ("--limit 1 --offset 1", json!(["a"])),
        ("--status queued", json!(["b", "c"])),
        ("--reason operator_cancelled", json!(["a"])),
        ("--label name=c", json!(["c"])),
        ("--older-than 1h", json!([])),
        ("--newer-than 1h --status cancelled", json!(["a"])),
    ] {
        let runs = project.run(&format!("runs --json {flags}")).exits(0).json();
        assert_eq!(column(&runs, "id"), ids, "{flags}");
    }
    project.run("runs --limit 2").exits(0).tells("--offset 2");
    project
        .run("runs --status done")
        .exits(2)
        .tells("completed");
}

#[test]
fn steps_and_events_are_paged() {
    let replies = [
        call("lookup", json!({"page": 0})),
        call("absent", json!({})),
        say("Done."),
    ];
    let project = Project::scripted(&replies);
    project.run("run --id r1 goal").exits(0);
    let shown = project
        .run("show r1 --json --offset 1 --limit 1")
        .exits(0)
        .json();
    assert_eq!(column(&shown["steps"], "index"), json!([1]));
    let events = project
        .run("events r1 --json --offset 2 --limit 3")
        .exits(0)
        .json_lines();
    assert_eq!(column(&events.into(), "position"), json!([3, 4, 5]));
    project
        .run("show r1")
        .exits(0)
        .prints("last error")
        .prints("absent");
}

#[test]
fn a_closed_stdout_is_no_error_even_while_following() {
    let project = Project::refunding();
    project.start_waiting();
    for args in [
        "runs",
        "show r1",
        "events r1 --follow",
        "approvals --watch",
        "completions bash",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = project.command(args).stdout(writer).output().unwrap();
        assert!(output.status.success(), "{args}: {output:?}");
    }
}

#[test]
fn a_broken_config_does_not_stand_between_an_operator_and_a_named_database() {
    let project = Project::refunding();
    project.start_waiting();
    let project = project.with("oops");
    project.run("cancel r1").exits(2).tells("line 1");
    project
        .run("cancel r1 --db stepgate.db")
        .exits(0)
        .tells("warning");
}

#[test]
fn completions_cover_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        Project::empty()
            .run(&format!("completions {shell}"))
            .exits(0)
            .prints("not-happened");
    }
}

#[test]
fn a_result_keeps_its_tabs_and_an_empty_database_variable_names_nothing() {
    let project = Project::scripted(&[crate::support::say("all:\n\tcc x.c")]);
    let mut command = project.command("run --quiet Build");
    let output = command.env("STEPGATE_DB", "").output().unwrap();

    assert_eq!(String::from_utf8_lossy(&output.stdout), "all:\n\tcc x.c\n");
}

#[test]
fn a_list_of_the_whole_store_is_a_page_long_and_a_longer_one_misses_nothing() {
    let project = Project::refunding();
    project.run("run --id r0 goal").exits(3);
    let copies = "
        WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < 1100)
        INSERT INTO runs (id, revision, status, agent, created_at, summary)
        SELECT 'r' || n, 1, 'failed', 'agent', n, x'' FROM copy;
        INSERT INTO open_approvals (run, id, body)
        SELECT runs.number, 'copy', body FROM runs, open_approvals WHERE runs.number <= 210;";
    let db = rusqlite::Connection::open(project.path("stepgate.db")).unwrap();
    db.execute_batch(copies).unwrap();

    for list in ["runs", "approvals"] {
        project.run(list).exits(0).tells("--offset 50");
        let page = project
            .run(&format!("{list} --json"))
            .exits(0)
            .tells("--offset 200")
            .json();
        assert_eq!(page.as_array().unwrap().len(), 200);
    }
    let all = project
        .run("runs --json --offset 3 --limit 5000")
        .exits(0)
        .json();
    let ids = (0..=1097).rev().map(|n| format!("r{n}"));
    assert_eq!(column(&all, "id"), Value::from_iter(ids));
}
