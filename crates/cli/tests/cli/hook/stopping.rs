//! Checks, when the agent says that it is done.

use super::*;

const CHECK: &str = r#"
[[check]]
name = "mended"
command = ["sh", "-c", "echo >> ../checked; grep -q mended app.txt || { echo STILL BROKEN; exit 1; }"]
[workspace]
protect = ["tests"]
"#;

impl Home {
    pub(super) fn stop(&self) -> Value {
        self.tell("Stop", json!({"last_assistant_message": "Done."}))
    }

    #[track_caller]
    pub(super) fn is_sent_back(&self, why: &str) {
        let answer = self.stop();
        assert_eq!(answer["decision"], "block", "{answer}");
        assert_has(answer["reason"].as_str().unwrap(), why);
    }
}

#[test]
fn a_false_done_is_sent_back_until_it_is_true() {
    let home = Home::with_config(CHECK);
    home.work("echo tried >> app.txt");
    let busy = json!({"background_tasks": [{"type": "subagent"}]});
    assert_eq!(home.tell("Stop", busy), Value::Null);
    home.is_sent_back("STILL BROKEN");
    home.work("echo mended >> app.txt");
    assert_eq!([home.stop(), home.stop()], [Value::Null, Value::Null]);

    assert_eq!(home.0.read("checked"), "\n\n");
    assert_eq!(
        home.calls(),
        [
            "shell completed",
            "checks failed",
            "shell completed",
            "checks completed"
        ]
    );
    home.run("verify").exits(0);
}

#[test]
fn no_check_runs_unless_the_session_has_changed_the_workspace() {
    let home = Home::with_config(CHECK);
    home.work("cat app.txt");
    home.sh("echo user >> app.txt");
    assert_eq!(home.stop(), Value::Null);
    home.work("touch scratch && rm scratch");
    assert_eq!(home.stop(), Value::Null);
    assert!(!home.0.path("checked").exists());
}

#[test]
fn after_so_many_returns_the_person_is_told() {
    let home = Home::with_config(&format!("limits.max_replans = 2\n{CHECK}"));
    home.work("echo tried >> app.txt");
    for _ in 0..2 {
        let reason = home.stop()["reason"].take();
        // Gemini CLI passes it on as a prompt, which must not start the count anew.
        home.tell(
            "UserPromptSubmit",
            json!({"prompt": reason.as_str().unwrap()}),
        );
    }
    let answer = home.stop();
    assert_eq!(answer.as_object().unwrap().len(), 1, "{answer}");
    for part in ["sent back 2 times", "STILL BROKEN"] {
        assert_has(answer["systemMessage"].as_str().unwrap(), part);
    }
    assert_eq!(home.stop(), Value::Null);
}

#[test]
fn no_check_counts_while_a_protected_file_differs() {
    let home = Home::with_config(&format!("limits.max_replans = 1\n{CHECK}"));
    home.0.write("project/tests/case", "strict\n");
    home.work("echo mended >> app.txt; echo lax >> tests/case");
    home.is_sent_back("tests/case");
    assert!(home.stop()["systemMessage"].is_string());
    home.work("echo more >> app.txt");
    home.is_sent_back("tests/case");
    home.work("echo strict > tests/case");
    assert_eq!(home.stop(), Value::Null);

    home.0
        .write("project/tests/case", "the user's own change\n");
    home.work("echo more >> app.txt");
    assert_eq!(home.stop(), Value::Null);
}

#[test]
fn a_judge_is_asked_too() {
    let home = Home::with_config(
        "[model]\nprovider = 'scripted'\nscript = 'no.toml'\n[[check]]\nname = 'tidy'\njudge = 'Is it tidy?'",
    );
    home.0.write(
        ".config/stepgate/no.toml",
        r#"reply = [{ text = '{"passed": false, "reason": "It is a mess."}' }]"#,
    );
    home.work("echo tried >> app.txt");
    home.is_sent_back("It is a mess.");
}

#[test]
fn a_fault_at_a_stop_is_told_to_the_person_and_does_not_keep_the_agent_going() {
    let home = Home::with_config("[[check]");
    assert_has(
        home.stop()["systemMessage"].as_str().unwrap(),
        "stepgate.toml, line 1",
    );
}

#[test]
fn a_failure_that_stays_is_told_again_after_a_turn_that_changes_nothing() {
    let home = Home::with_config(&format!("limits.max_replans = 0\n{CHECK}"));
    for command in ["awk '{print > \"app.txt\"}' notes.txt", "git gc -q"] {
        home.work(command);
        assert_has(
            home.stop()["systemMessage"].as_str().unwrap(),
            "STILL BROKEN",
        );
    }
}

#[test]
fn what_the_user_changes_after_cutting_a_turn_short_is_not_held_against_the_agent() {
    let home = Home::with_config(CHECK);
    home.0.write("project/tests/agents", "strict\n");
    home.work("echo mended >> app.txt; echo lax >> tests/agents");
    home.sh("sleep 0.02; echo new > tests/users");
    home.tell("UserPromptSubmit", json!({"prompt": "Go on."}));
    home.is_sent_back("found them: tests/agents. Put");
}

#[test]
fn work_in_a_worktree_or_in_the_home_folder_is_checked_there() {
    let home = Home::with_config(CHECK);
    home.sh("git worktree add -q .trees/one; echo .trees >> .git/info/exclude");
    home.work("cd .trees/one && echo tried >> app.txt");
    home.is_sent_back("STILL BROKEN");

    let at_home = |name| {
        let call = json!({"tool_name": "Write", "tool_input": {"file_path": "new"}});
        let mut event: Value = serde_json::from_str(&home.event(name, call)).unwrap();
        (event["cwd"], event["session_id"]) = (json!(home.0.path("")), json!("s2"));
        answer(home.feed("hook claude", event.to_string()))
    };
    assert_eq!(at_home("PreToolUse"), Value::Null);
    home.0.write("new", "");
    assert_eq!(at_home("Stop")["decision"], "block");
}
