//! A host that sends a mutation again.

use serde_json::json;

use super::{NO_HOLD, decide, make_remote, proxied, proxied_by, set};
use crate::support::{Host, Upstream, eventually, text};

#[test]
fn a_call_whose_answer_was_lost_is_sent_once_and_is_unknown_until_a_person_settles_it() {
    for (is_http, then) in [(false, "drop"), (true, "drop"), (true, "forget")] {
        let upstream = Upstream::new();
        let server = if is_http {
            upstream.url()
        } else {
            upstream.command("")
        };
        let project = proxied_by(&upstream, &server, "repeat_window = '0s'\nhold = '0s'");
        let (mut host, args) = (Host::of(&project), json!({"then": then}));
        (0..2).for_each(|_| drop(host.expect("s_write", &args, "UNKNOWN_OUTCOME")));
        host.expect("s_write", &json!({"amount": 1}), "PENDING_APPROVAL");
        host.expect("s_read", &json!({}), "did");

        let run = project.run("approvals --json").json()[0]["run"].take();
        project.run(&format!("cancel {run}")).exits(0);
        host.expect("s_write", &args, "UNKNOWN_OUTCOME");
        host.expect("s_write", &json!({"amount": 1}), "PENDING_APPROVAL");
        assert_eq!(upstream.calls().len(), 2);
        let hash = project.run(&format!("show {run} --json")).json()["approvals"][0]["hash"].take();
        project
            .run(&format!("resolve {run} --not-happened --hash {hash}"))
            .exits(0);
        host.expect("s_write", &json!({"amount": 1}), "did");
    }
}

#[test]
fn a_proxy_that_is_killed_in_a_call_leaves_a_question_and_no_second_effect() {
    let (upstream, project) = proxied(NO_HOLD);
    make_remote(&project);
    let (project, args) = (project.with("lease_ttl = '1s'"), json!({"then": "hold"}));
    let mut host = Host::of(&project);
    host.begin("s_write", &args);
    upstream.await_calls(1);
    drop(host);

    let mut host = Host::of(&project);
    let answer = eventually(|| {
        Some(text(&host.call("s_write", &args))).filter(|text| !text.starts_with("IN_PROGRESS"))
    });
    assert!(answer.starts_with("UNKNOWN_OUTCOME"), "{answer}");
    host.expect("s_write", &json!({}), "PENDING_APPROVAL");
    decide(&project, r#"resolve --happened --result '{"receipt": 7}'"#);
    assert!(
        host.expect("s_write", &args, "DUPLICATE")
            .ends_with(r#"{"receipt":7}"#)
    );
    assert_eq!(upstream.calls().len(), 1);
}

#[test]
fn two_proxies_run_an_identical_concurrent_call_once() {
    let (upstream, project) = proxied("");
    make_remote(&project);
    let mut hosts = [(); 2].map(|()| Host::of(&project));
    for amount in 0..20 {
        let begun = hosts
            .each_mut()
            .map(|host| [(); 2].map(|()| host.begin("s_write", &json!({"amount": amount}))));
        let answers: Vec<_> = hosts
            .iter_mut()
            .zip(begun)
            .flat_map(|(host, ids)| ids.map(|id| text(&host.result(id))))
            .collect();
        let count = |start| {
            answers
                .iter()
                .filter(|text| text.starts_with(start))
                .count()
        };
        assert_eq!(
            (count("did"), count("DUPLICATE") + count("IN_PROGRESS")),
            (1, 3),
            "{answers:?}"
        );
    }
    assert_eq!(upstream.calls().len(), 20);
    project.run("verify").exits(0);
}

#[test]
fn a_host_that_cancels_or_hangs_up_does_not_keep_the_outcome_from_being_recorded() {
    let (upstream, project) = proxied("");
    let (mut host, args) = (Host::of(&project), json!({"then": "hold"}));
    let id = host.begin("s_write", &args);
    upstream.await_calls(1);
    host.expect("s_write", &args, "IN_PROGRESS");
    host.write(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
    host.request("ping", json!({}));
    host.close_stdin();
    project.run("runs --status running").prints("s_write");
    upstream.release();
    host.finish();

    assert!(
        Host::of(&project)
            .expect("s_write", &args, "DUPLICATE")
            .contains("did {")
    );
}

#[test]
fn a_then_b_then_a_is_never_passed_off_as_done() {
    let (upstream, project) = proxied("");
    make_remote(&project);
    let [a, b] = ["A", "B"].map(|account| json!({"account": account}));
    let mut host = Host::of(&project);
    host.expect("s_write", &a, "did");
    host.expect("s_read", &a, "did");
    host.expect("s_read", &a, "did");
    assert_eq!(host.call("s_write", &a)["isError"], false);
    host.expect("s_write", &b, "did");
    let again = host.call("s_write", &a);
    assert!(
        again["isError"] == true && text(&again).contains("NOT run again"),
        "{again}"
    );

    let request = text(&again)
        .split(['(', ')'])
        .nth(1)
        .unwrap()
        .replace("request ", "");
    project.run(&format!("repeat {request}")).exits(0);
    project
        .run(&format!("repeat {request}"))
        .exits(2)
        .tells("still open");
    host.expect("s_write", &a, "did");
    host.expect("s_write", &a, "DUPLICATE");

    set(&project, "write", "overwrites = true");
    let mut host = Host::of(&project);
    host.expect("s_write", &a, "DUPLICATE");
    host.expect("s_write", &b, "did");
    set(&project, "write", "repeat_window = '0s'");
    Host::of(&project).expect("s_write", &b, "did");
    assert_eq!(upstream.calls().len(), 7);
}

#[test]
fn a_store_that_fails_is_reported_with_whether_anything_ran_and_gets_the_result_later() {
    let (upstream, project) = proxied("");
    let (mut host, args) = (Host::of(&project), json!({"then": "hold"}));
    let id = host.begin("s_write", &args);
    upstream.await_calls(1);
    let broken = "ALTER TABLE events RENAME TO gone";
    project.database().execute_batch(broken).unwrap();
    upstream.release();

    let answer = text(&host.result(id));
    assert!(
        answer.starts_with("UNAVAILABLE") && answer.contains("did run") && answer.contains("did {"),
        "{answer}"
    );
    assert!(
        host.expect("s_write", &json!({}), "UNAVAILABLE")
            .contains("Nothing was run")
    );

    let mended = "ALTER TABLE gone RENAME TO events";
    project.database().execute_batch(mended).unwrap();
    host.finish();
    assert!(
        Host::of(&project)
            .expect("s_write", &args, "DUPLICATE")
            .contains("did {")
    );
    assert_eq!(upstream.calls().len(), 1);
}

#[test]
fn a_write_that_ends_later_overtakes_one_that_started_later() {
    let (upstream, project) = proxied("");
    make_remote(&project);
    set(&project, "write", "overwrites = true");
    let (mut host, quick) = (Host::of(&project), json!({"account": "C"}));
    let slow = host.begin("s_write", &json!({"then": "hold"}));
    upstream.await_calls(1);
    host.expect("s_write", &quick, "did");
    upstream.release();
    host.result(slow);

    host.expect("s_write", &quick, "did");
    host.expect("s_write", &quick, "DUPLICATE");
}

#[test]
fn a_permit_for_a_repeat_can_be_withdrawn_and_given_again() {
    let (upstream, project) = proxied("");
    make_remote(&project);
    let (mut host, args) = (Host::of(&project), json!({}));
    host.expect("s_write", &args, "did");
    let newest = || project.run("runs --json").json()[0]["id"].take();
    let first = newest();
    project.run(&format!("repeat {first}")).exits(0);
    project.run(&format!("cancel {}", newest())).exits(0);
    host.expect("s_write", &args, "DUPLICATE");

    project.run(&format!("repeat {first}")).exits(0);
    host.expect("s_write", &args, "did");
    assert_eq!(upstream.calls().len(), 2);
}

#[test]
fn a_new_name_is_no_way_round_an_unknown_outcome() {
    let (upstream, project) = proxied(NO_HOLD);
    let args = json!({"then": "drop"});
    Host::of(&project).expect("s_write", &args, "UNKNOWN_OUTCOME");
    set(&project, "write", "name = 'put'");

    Host::of(&project).expect("put", &args, "PENDING_APPROVAL");
    assert_eq!(upstream.calls().len(), 1);
}

#[test]
fn a_store_that_stays_locked_is_reported_while_the_calls_go_on() {
    let (upstream, project) = proxied("");
    make_remote(&project);
    let project = project.with("lease_ttl = '10m'");
    let (mut host, sent, unsent) = (Host::of(&project), json!({"then": "hold"}), json!({}));
    let id = host.begin("s_write", &sent);
    upstream.await_calls(1);
    let lock = project.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    upstream.release();

    assert!(
        host.expect("s_write", &unsent, "UNAVAILABLE")
            .contains("may yet run")
    );
    let answer = text(&host.result(id));
    assert!(
        answer.starts_with("UNAVAILABLE") && answer.contains("did {"),
        "{answer}"
    );
    drop(lock);
    for args in [sent, unsent] {
        eventually(|| {
            text(&host.call("s_write", &args))
                .starts_with("DUPLICATE")
                .then_some(())
        });
    }
    assert_eq!(upstream.calls().len(), 2);
}

#[test]
fn a_local_mutation_runs_again_unless_its_host_never_got_the_result() {
    let (upstream, project) = proxied("");
    let (mut host, args) = (Host::of(&project), json!({"then": "hold"}));
    for round in 1..=2 {
        upstream.release();
        host.expect("s_write", &args, "did");
        assert_eq!(upstream.calls().len(), round);
    }

    let id = host.begin("s_write", &args);
    upstream.await_calls(3);
    host.write(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
    host.request("ping", json!({}));
    upstream.release();
    host.finish();

    let mut host = Host::of(&project);
    host.expect("s_write", &args, "DUPLICATE");
    upstream.release();
    host.expect("s_write", &args, "did");
}

#[test]
fn a_local_mutation_that_a_killed_proxy_left_is_closed_and_holds_back_only_its_retry() {
    let (upstream, project) = proxied(NO_HOLD);
    let (project, args) = (project.with("lease_ttl = '1s'"), json!({"then": "hold"}));
    let mut host = Host::of(&project);
    host.begin("s_write", &args);
    upstream.await_calls(1);
    drop(host);

    let mut host = Host::of(&project);
    eventually(|| {
        text(&host.call("s_write", &args))
            .starts_with("UNKNOWN_OUTCOME")
            .then_some(())
    });
    host.expect("s_write", &json!({}), "did");
    project.run("runs --status cancelled").prints("s_write");
    assert_eq!(upstream.calls().len(), 2);
}

#[test]
fn a_server_that_follows_the_host_has_its_own_repeats_and_reach_in_each_project() {
    let (upstream, project) = proxied("");
    make_remote(&project);
    let here = upstream.command("").replace(']', ",\".\"]");
    let entry = "tools.write.effect = 'remote_mutation'";
    project.append(&format!("[mcp.here]\n{here}\ncwd = '${{PWD}}'\n{entry}"));
    let command_in = |folder: &str, args: &str| {
        project.write(&format!("{folder}/readme"), "");
        let config = project.path("stepgate.toml");
        let mut command = project.command(&format!("--config {} {args}", config.display()));
        command.current_dir(project.path(folder));
        command
    };
    assert!(
        command_in("shop", "mcp pin")
            .output()
            .unwrap()
            .status
            .success()
    );

    for (folder, elsewhere, here) in [
        ("shop", "did", "did"),
        ("blog", "DUPLICATE", "did"),
        ("shop", "DUPLICATE", "DUPLICATE"),
        (
            ".",
            "DUPLICATE",
            "The call was not sent: the server may not be started in this folder.",
        ),
    ] {
        let mut host = Host::by(command_in(folder, "proxy"));
        host.expect("s_write", &json!({}), elsewhere);
        host.expect("here_write", &json!({}), here);
    }
}
