//! `[delegate.NAME]`, with a script in a coding CLI's place.

use std::process::Command;

use serde_json::json;

use crate::support::{Project, say};

const CONFIG: &str = r#"
[plan]
checklist = "TASKS.md"

[[check]]
name = "tests"
command = ["grep", "-q", "good", "work"]

[delegate.coder]
cli = "codex"
command = ["sh", "codex.sh"]
"#;

/// It writes what it is asked to, and always reports success.
const CODEX: &str = r#"
cat >work
test -n "$STEPGATE_IDEMPOTENCY_KEY" || exit 9
echo '{"type":"item.completed","item":{"type":"agent_message","text":"All tests pass."}}'
echo '{"type":"turn.completed"}'
"#;

#[test]
fn only_verified_work_completes_a_task_and_ticks_its_box() {
    let take_up = json!({"tool": "plan_task", "args": {"task": "t1", "state": "doing"}});
    let code = |prompt| json!({"tool": "coder", "args": {"task": "t1", "prompt": prompt}});
    let project = Project::scripted(&[
        json!({"calls": [take_up, code("bad"), code("good")]}),
        say("Done."),
    ]);
    let config = project.read("stepgate.toml");
    project.write(
        "stepgate.toml",
        format!("{config}\n[limits]\nmax_replans = 0\n{CONFIG}"),
    );
    project.write("codex.sh", CODEX);
    project.write("TASKS.md", "- [ ] First\n- [ ] Second\n");
    let mut git = Command::new("git");
    git.args(["init", "--quiet"])
        .current_dir(project.path(""))
        .env_remove("GIT_DIR");
    assert!(git.status().unwrap().success());

    let run = project.run("run --id r1 Work --json").exits(3).json();
    let verdicts = [1, 2].map(|call| &run["steps"][0]["calls"][call]["result"]["verdict"]);
    assert_eq!(verdicts, ["unverified", "verified"], "{run}");
    assert_eq!(project.read("TASKS.md"), "- [x] First\n- [ ] Second\n");
    project.run("review r1").exits(0);
}

#[test]
fn a_flag_that_bypasses_a_safeguard_is_refused_with_its_line() {
    let project = Project::empty();
    project.write(
        "stepgate.toml",
        "[delegate.c]\ncli = 'claude'\nargs = ['--dangerously-skip-permissions']",
    );
    project
        .run("check")
        .exits(2)
        .tells("line 3: `--dangerously-skip-permissions` is refused");
}

#[test]
fn conformance_grades_one_on_fakes_with_no_program_installed() {
    let project = Project::empty();
    project.write(
        "stepgate.toml",
        "[delegate.c]\ncli = 'gemini'\ncommand = ['./absent']\n[delegate.a]\ncli = 'antigravity'",
    );
    project
        .run("check")
        .exits(0)
        .tells("line 1: ")
        .tells("line 4: ");
    for (name, verdict) in [("c", "preview"), ("a", "experimental")] {
        assert_eq!(
            project
                .run(&format!("conformance {name} --json"))
                .exits(0)
                .json()["verdict"],
            verdict
        );
    }
}

#[test]
fn a_sub_agent_is_given_no_delegate() {
    let project = Project::empty();
    project.write(
        "stepgate.toml",
        "[agent]\nsubagents = 'a.md'\n[delegate.coder]\ncli = 'codex'",
    );
    project.write("a.md", "---\nname: a\ntools: coder\n---\nCode.");
    project
        .run("check")
        .exits(2)
        .tells("no tool matches `coder`");
}
