//! A running proxy takes up its changed files.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{add_caller, await_log, decide, logging, proxied, proxied_by};
use crate::support::{Host, Project, Upstream, eventually, text};

type Change = fn(&Upstream, &Project);

const TOOK_UP: &str = "Took up the changed settings";
const KEPT: &str = "the earlier settings stay in force";
const DENY: &str = "[[policy.rule]]\nname = 'no'\ntool = 's_*'\noutcome = 'deny'";

#[test]
fn a_changed_policy_applies_to_new_and_held_calls_and_lets_a_running_one_finish() {
    let (upstream, project) = proxied("hold = '10m'");
    let mut host = Host::by(logging(&project));
    let running = host.begin("s_write", &json!({"then": "hold"}));
    let held = host.begin("s_pay", &json!({}));
    upstream.await_calls(1);
    let asked = eventually(|| project.run("approvals --json").json().get(0).cloned());
    let handshakes = upstream.seen().handshakes;

    project.append(DENY);
    await_log(&project, TOOK_UP, 1);
    host.expect("s_read", &json!({}), "DENIED");
    let approve = format!("approve {} --hash {}", asked["run"], asked["hash"]);
    project.run(&approve).exits(0);
    assert!(text(&host.result(held)).starts_with("DENIED"));
    upstream.release();
    assert!(text(&host.result(running)).starts_with("did"));
    assert_eq!(
        (upstream.calls().len(), upstream.seen().handshakes),
        (1, handshakes)
    );
}

#[test]
fn a_new_pin_is_offered_and_the_host_is_told() {
    let (upstream, project) = proxied("");
    let mut host = Host::by(logging(&project));
    assert_eq!(host.tools().len(), 4);
    upstream.seen().tools.push(Upstream::tool("count"));
    project.run("mcp pin").exits(0);
    project.append("[mcp.s.tools.count]\neffect = 'read_only'");
    host.hear(|message| message["method"] == "notifications/tools/list_changed");
    assert!(host.tools().contains(&"s_count".to_owned()));
    host.expect("s_count", &json!({}), "did");
}

#[test]
fn a_server_is_restarted_when_its_command_changes() {
    let (upstream, project) = proxied("");
    let mut host = Host::by(logging(&project));
    host.expect("s_read", &json!({}), "did");
    project.edit(
        "stepgate.toml",
        &upstream.command(""),
        &upstream.command("touch restarted"),
    );
    await_log(&project, TOOK_UP, 1);
    host.expect("s_read", &json!({}), "did");
    assert!(project.path("restarted").exists());
}

#[test]
fn files_that_cannot_be_used_leave_the_old_settings_in_force_until_they_are_mended() {
    let (_upstream, project) = proxied("");
    project.append(DENY);
    let (config, lock) = (project.read("stepgate.toml"), project.read("stepgate.lock"));
    let lenient = config.replace("'deny'", "'allow'");
    let mut host = Host::by(logging(&project));
    let set_mode = |mode| {
        let mode = std::fs::Permissions::from_mode(mode);
        std::fs::set_permissions(project.path("stepgate.toml"), mode).unwrap();
    };
    let faults: [&dyn Fn(); 4] = [
        &|| project.write("stepgate.toml", format!("{lenient}\nwhen = 'args.('")),
        &|| std::fs::remove_file(project.path("stepgate.toml")).unwrap(),
        &|| {
            project.write("stepgate.lock", &lock[..50]);
            project.write("stepgate.toml", &lenient);
        },
        &|| {
            set_mode(0o666);
            project.write("stepgate.lock", &lock);
        },
    ];
    for (count, fault) in (1..).zip(faults) {
        fault();
        await_log(&project, KEPT, count);
        host.expect("s_read", &json!({}), "DENIED");
        assert!(
            host.expect("gate_status", &json!({}), "")
                .contains("cannot be used")
        );
    }
    set_mode(0o600);
    await_log(&project, TOOK_UP, 1);
    host.expect("s_read", &json!({}), "did");
    assert_eq!(
        host.expect("gate_status", &json!({}), ""),
        "Nothing is waiting."
    );
}

#[test]
fn a_callers_token_ends_with_its_entry_and_a_setting_that_needs_a_restart_says_so() {
    let (_upstream, project) = proxied("");
    let without = project.read("stepgate.toml");
    let mut command = logging(&project);
    command.env("STEPGATE_CALLER_TOKEN", add_caller(&project));
    let mut host = Host::by(command);
    host.saying(json!({"stepgate/user": "ann"}))
        .expect("s_read", &json!({}), "did");

    project.write("stepgate.toml", format!("db = 'other.db'\n{without}"));
    await_log(&project, "the change to `db` needs a restart", 1);
    host.expect("s_read", &json!({}), "INVALID");
}

#[test]
fn a_call_whose_server_is_still_starting_meets_the_new_policy_and_its_pin() {
    let changed_tool = |upstream: &Upstream, project: &Project| {
        upstream.seen().tools[1]["description"] = "Does more.".into();
        project.edit("stepgate.toml", "[mcp.s]", "[mcp.s]\nenv.A = 'b'");
    };
    let denial = |_: &Upstream, project: &Project| project.append(DENY);
    let cases: [(Change, _); 2] = [
        (changed_tool, "changed since it was pinned"),
        (denial, "DENIED"),
    ];
    for (change, answer) in cases {
        let upstream = Upstream::new();
        let slow = upstream.command("while [ -e wait ]; do sleep 0.05; done");
        let project = proxied_by(&upstream, &slow, "");
        project.write("wait", "");
        let mut host = Host::by(logging(&project));
        let call = host.begin("s_write", &json!({}));
        eventually(|| project.run("runs --json").json().get(0).cloned());
        change(&upstream, &project);
        await_log(&project, TOOK_UP, 1);
        std::fs::remove_file(project.path("wait")).unwrap();
        let said = text(&host.result(call));
        assert!(said.contains(answer), "{said}");
        assert_eq!(upstream.calls(), [""; 0]);
    }
}

#[test]
fn an_entry_for_a_tool_that_the_running_server_lacks_does_not_restart_it() {
    let (upstream, project) = proxied("");
    upstream.seen().tools.push(Upstream::tool("count"));
    project.run("mcp pin").exits(0);
    upstream.seen().tools.pop();
    let mut host = Host::by(logging(&project));
    host.expect("s_read", &json!({}), "did");
    let handshakes = upstream.seen().handshakes;
    project.append("[mcp.s.tools.count]\neffect = 'read_only'");
    await_log(&project, TOOK_UP, 1);
    host.expect("s_read", &json!({}), "did");
    assert_eq!(upstream.seen().handshakes, handshakes);
}

#[test]
fn a_call_cannot_name_the_files_that_would_be_taken_up() {
    let (upstream, project) = proxied("");
    let mut host = Host::of(&project);
    let config = project.path("stepgate.toml");
    for path in [
        json!("stepgate.toml"),
        json!([{"to": config}]),
        json!(format!("file://{}", config.display())),
        json!("./stepgate.lock"),
        json!("stepgate.tokens/s.json"),
    ] {
        let said = host.expect("s_write", &json!({"path": path}), "INVALID");
        assert!(said.contains("the gate's own files"), "{said}");
    }
    for command in [
        "echo x >>stepgate.toml",
        "mkdir a; cd a && sed -i d ../stepgate.toml",
    ] {
        host.expect("s_write", &json!({"command": command}), "INVALID");
    }
    assert_eq!(upstream.calls(), [""; 0]);
    let prose = host.call("s_write", &json!({"command": "echo 'See stepgate.toml'"}));
    assert!(text(&prose).starts_with("did"));
    let search = host.call("s_read", &json!({"excludePatterns": ["stepgate.toml"]}));
    assert!(text(&search).starts_with("did"));
    for path in ["other/stepgate.toml", "Edit stepgate.toml by hand."] {
        assert!(text(&host.call("s_write", &json!({"path": path}))).starts_with("did"));
    }
}

#[test]
fn an_approval_outlasts_a_reload_while_its_server_is_starting() {
    let upstream = Upstream::new();
    let slow = upstream.command("while [ -e wait ]; do sleep 0.05; done");
    let project = proxied_by(&upstream, &slow, "hold = '10m'");
    project.write("wait", "");
    let mut host = Host::by(logging(&project));
    let call = host.begin("s_pay", &json!({}));
    decide(&project, "approve");
    project.append("# A remark.");
    await_log(&project, TOOK_UP, 1);
    std::fs::remove_file(project.path("wait")).unwrap();
    assert!(text(&host.result(call)).starts_with("did"));
}
