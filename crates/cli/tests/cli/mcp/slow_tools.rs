//! Calls that outlast their timeout.

use std::time::Duration;

use serde_json::json;

use super::{NO_HOLD, decide, make_remote, proxied, recorded, set};
use crate::support::{Host, Project, Upstream, eventually, text};

fn with_timeout(timeout: &str) -> (Upstream, Project) {
    let (upstream, project) = proxied(NO_HOLD);
    make_remote(&project);
    project.edit(
        "stepgate.toml",
        "[mcp.s]",
        &format!("[mcp.s]\ntimeout = '{timeout}'"),
    );
    (upstream, project)
}

#[test]
fn progress_keeps_a_call_alive_past_its_timeout() {
    let (upstream, project) = with_timeout("1h");
    set(&project, "write", "timeout = '2s'");
    let mut host = Host::of(&project);
    let call = host.begin("s_write", &json!({"then": "hold"}));
    upstream.await_calls(1);
    let token = upstream.last_call()["_meta"]["progressToken"].take();
    for done in 0..30 {
        let params = json!({"progressToken": token, "progress": done});
        upstream.send(&format!(
            r#""method":"notifications/progress","params":{params}"#
        ));
        std::thread::sleep(Duration::from_millis(100));
    }
    upstream.release();
    assert!(text(&host.result(call)).starts_with("did"));
}

#[test]
fn a_late_result_settles_the_unknown_outcome() {
    let (upstream, project) = with_timeout("100ms");
    let (mut host, args) = (Host::of(&project), json!({"then": "hold"}));
    host.expect("s_write", &args, "UNKNOWN_OUTCOME");
    upstream.release();
    eventually(|| (project.run("approvals --json").json() == json!([])).then_some(()));
    assert!(host.expect("s_write", &args, "DUPLICATE").contains("did"));
    assert_eq!(recorded(&project, "s_write")[0]["status"], "succeeded");
    host.expect("s_write", &json!({}), "did");
    assert_eq!(upstream.calls().len(), 2);
    project.run("verify").exits(0);
}

#[test]
fn a_late_result_counts_though_a_person_has_said_that_nothing_happened() {
    let (upstream, project) = with_timeout("100ms");
    let (mut host, args) = (Host::of(&project), json!({"then": "hold"}));
    host.expect("s_write", &args, "UNKNOWN_OUTCOME");
    decide(&project, "resolve --not-happened");
    upstream.release();
    eventually(|| {
        recorded(&project, "s_write")[0]
            .to_string()
            .contains("did {")
            .then_some(())
    });
    host.expect("s_write", &args, "DUPLICATE");
    assert_eq!(upstream.calls().len(), 1);
}

#[test]
fn a_late_result_of_a_local_mutation_goes_to_the_retry_and_a_later_repeat_runs() {
    let (upstream, project) = proxied("");
    set(&project, "write", "timeout = '100ms'");
    let (mut host, args) = (Host::of(&project), json!({"then": "hold"}));
    host.expect("s_write", &args, "UNKNOWN_OUTCOME");
    upstream.release();
    eventually(|| (project.run("approvals --json").json() == json!([])).then_some(()));
    host.expect("s_write", &args, "DUPLICATE");
    host.begin("s_write", &args);
    upstream.await_calls(2);
}
