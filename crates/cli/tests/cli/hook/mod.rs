//! `stepgate hook`, as its hosts run it. The rules themselves are tested in `crates/hook`.

mod answering;
mod in_checkout;
mod installing;
mod remote;
mod stopping;
mod trusting;

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Finished, Process, Project, eventually};

const USER_CONFIG: &str = ".config/stepgate/stepgate.toml";

/// A home with a repository in `project`, whose `notes.txt` has uncommitted changes.
struct Home(Project);

impl Home {
    fn new() -> Self {
        let home = Project::empty();
        home.write("project/app.txt", "old\n");
        let path = home.path("");
        let home = Self(home.with_variable("HOME", path));
        home.sh(
            "echo old > notes.txt; git init -q .; git add -A
            git -c user.name=u -c user.email=u@example.com commit -qm first; echo mine > notes.txt",
        );
        home
    }

    fn with_config(text: &str) -> Self {
        let home = Self::new();
        home.0.write(USER_CONFIG, text);
        home
    }

    fn project(&self) -> PathBuf {
        self.0.path("project")
    }

    /// Runs a script of the test's own in the project, and says whether it succeeded.
    fn sh(&self, script: &str) -> bool {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", script])
            .current_dir(self.project())
            .env("HOME", self.0.path(""));
        shell.output().unwrap().status.success()
    }

    /// `stepgate` in the project.
    fn command(&self, args: &str) -> Command {
        let mut command = self.0.command(args);
        command.current_dir(self.project());
        command
    }

    fn run(&self, args: &str) -> Finished {
        Process::spawn(&mut self.command(args)).finish()
    }

    fn feed(&self, args: &str, input: impl AsRef<[u8]>) -> Process {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        Process::reading(&mut self.command(args), file)
    }

    fn event(&self, name: &str, more: Value) -> String {
        let mut event = json!({"session_id": "s1", "cwd": self.project(), "hook_event_name": name});
        event
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        event.to_string()
    }

    /// Starts the hook of `host` on a shell command.
    fn ask(&self, host: &str, command: &str) -> Process {
        let (event, tool) = match host {
            "gemini" => ("BeforeTool", "run_shell_command"),
            _ => ("PreToolUse", "Bash"),
        };
        let call = json!({"tool_name": tool, "tool_input": {"command": command}});
        self.feed(&format!("hook {host}"), self.event(event, call))
    }

    /// Claude Code's answer to an event, which is `null` for silence.
    fn tell(&self, name: &str, more: Value) -> Value {
        answer(self.feed("hook claude", self.event(name, more)))
    }

    /// The agent runs a script of the test's own, which must pass.
    fn work(&self, command: &str) {
        let call = json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": "out"});
        assert_eq!(self.tell("PreToolUse", call.clone()), Value::Null);
        assert!(self.sh(command));
        assert_eq!(self.tell("PostToolUse", call), Value::Null);
    }

    fn next_approval(&self) -> Value {
        eventually(|| {
            let listed = self.run("approvals --json");
            let listed = (listed.code == Some(0)).then(|| listed.json())?;
            listed.get(0).cloned()
        })
    }

    fn approve(&self, asked: &Value, more: &str) {
        let (run, hash) = (&asked["run"], &asked["hash"]);
        self.run(&format!("approve {run} --hash {hash} {more}"))
            .exits(0);
    }

    /// The tool and the status of each call, oldest first.
    fn calls(&self) -> Vec<String> {
        let runs = self.run("runs --json").exits(0).json();
        let runs = runs.as_array().unwrap().iter().rev();
        let shown = runs.map(|run| format!("{} {}", run["goal"], run["status"]).replace('"', ""));
        shown
            .filter(|call| !call.starts_with("stepgate."))
            .collect()
    }
}

fn answer(hook: Process) -> Value {
    let done = hook.finish().exits(0);
    if done.stdout.is_empty() {
        Value::Null
    } else {
        done.json()
    }
}

/// Why the hook of `host` denies. The answer has just the fields that the host obeys.
#[track_caller]
fn denial(host: &str, hook: Process) -> String {
    let answer = answer(hook);
    let reason = answer
        .get("reason")
        .unwrap_or(&answer["hookSpecificOutput"]["permissionDecisionReason"]);
    let expected = match host {
        "gemini" => json!({"decision": "deny", "reason": reason}),
        _ => json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason,
        }}),
    };
    assert_eq!(answer, expected);
    reason.as_str().unwrap().to_owned()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
