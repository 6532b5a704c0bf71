//! A folder with a config, tools and a script.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Finished, Process};

const TOOLS: &str = r#"
[tools.lookup]
command = ["cat"]
description = "Gives its arguments back."
effect = "read_only"
schema = { type = "object" }

[tools.send_email]
command = ["sh", "-c", "echo $(cat) >>outbox; echo sent"]
description = "Adds a line to the outbox."
effect = "local_mutation"
schema = { type = "object" }

[tools.refund]
command = ["sh", "refund.sh"]
description = "Adds a line to the ledger."
effect = "remote_mutation"
timeout = "5m"
schema = { type = "object", properties = { amount = { type = "integer" } } }
"#;

const REFUND: &str = r#"
args=$(cat)
printf '%s\n' "$args" >>ledger
if [ -p latch ]; then
    exec 3<latch
    : >reached
    read -r _ <&3
fi
printf '{"paid":%s}' "$args"
"#;

/// A reply that asks for one tool.
pub(crate) fn call(tool: &str, args: Value) -> Value {
    json!({"calls": [{"tool": tool, "args": args}]})
}

/// A reply that asks for a refund.
pub(crate) fn refund(amount: u32) -> Value {
    call("refund", json!({"amount": amount}))
}

/// A reply with no call.
pub(crate) fn say(text: &str) -> Value {
    json!({"text": text})
}

pub(crate) struct Project {
    folder: TempDir,
    variables: Vec<(&'static str, OsString)>,
}

impl Project {
    pub(crate) fn empty() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            variables: Vec::new(),
        }
    }

    /// The usual tools, and a model with these keys.
    pub(crate) fn with_model(keys: &str) -> Self {
        let project = Self::empty();
        project.write("stepgate.toml", format!("[model]\n{keys}\n{TOOLS}"));
        project.write("refund.sh", REFUND);
        project
    }

    pub(crate) fn scripted(replies: &[Value]) -> Self {
        let project = Self::with_model("provider = 'scripted'\nscript = 'replies.toml'");
        project.write(
            "replies.toml",
            toml::to_string(&json!({"reply": replies})).unwrap(),
        );
        project
    }

    /// One refund of 40, and then the end.
    pub(crate) fn refunding() -> Self {
        Self::scripted(&[refund(40), say("Refunded.")])
    }

    /// Puts `settings` at the top of the config.
    pub(crate) fn with(self, settings: &str) -> Self {
        self.write(
            "stepgate.toml",
            format!("{settings}\n{}", self.read("stepgate.toml")),
        );
        self
    }

    /// Puts `tables` at the end of the config.
    pub(crate) fn append(&self, tables: &str) {
        self.write(
            "stepgate.toml",
            format!("{}\n{tables}", self.read("stepgate.toml")),
        );
    }

    /// Gives every command this variable.
    pub(crate) fn with_variable(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    /// Copies the files under `original` to `folder`, but for those that a run leaves.
    pub(crate) fn copy_in(&self, original: &Path, folder: &str) {
        for entry in walkdir::WalkDir::new(original)
            .into_iter()
            .map(Result::unwrap)
        {
            let name = entry.file_name().to_str().unwrap();
            let is_left_by_a_run = name == "ledger.jsonl" || name.starts_with("stepgate.db");
            if entry.path().is_file() && !is_left_by_a_run {
                let copy = Path::new(folder).join(entry.path().strip_prefix(original).unwrap());
                self.write(copy.to_str().unwrap(), fs::read(entry.path()).unwrap());
            }
        }
    }

    pub(crate) fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "no {old:?} in {file}");
        self.write(file, text.replace(old, new));
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub(crate) fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// A file's text, which is empty if there is no such file.
    pub(crate) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_default()
    }

    /// The amount of each refund that was paid.
    pub(crate) fn payments(&self) -> Vec<u64> {
        let amount = |line| serde_json::from_str::<Value>(line).unwrap()["amount"].as_u64();
        self.read("ledger")
            .lines()
            .map(amount)
            .map(Option::unwrap)
            .collect()
    }

    pub(crate) fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("stepgate.db")).unwrap()
    }

    /// `stepgate` with `args`, which are split as a shell would, and none of the caller's settings.
    pub(crate) fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stepgate"));
        command
            .args(shlex::split(args).unwrap())
            .current_dir(self.folder.path());
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("USER", "operator")
            .envs(self.variables.clone());
        command
    }

    pub(crate) fn spawn(&self, args: &str) -> Process {
        Process::spawn(&mut self.command(args))
    }

    pub(crate) fn run(&self, args: &str) -> Finished {
        self.spawn(args).finish()
    }

    /// Starts the run `r1`, which must come to wait.
    #[track_caller]
    pub(crate) fn start_waiting(&self) -> Value {
        self.run("run --id r1 --json goal").exits(3).json()
    }

    #[track_caller]
    pub(crate) fn show(&self) -> Value {
        self.run("show r1 --json").exits(0).json()
    }

    /// The hash of the first pending approval of `r1`.
    #[track_caller]
    pub(crate) fn hash(&self) -> String {
        self.show()["approvals"][0]["hash"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    #[track_caller]
    pub(crate) fn approve(&self) {
        self.run(&format!("approve r1 --hash {}", self.hash()))
            .exits(0);
    }

    /// The payloads of the events of `r1` that are of one kind.
    pub(crate) fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.run("events r1 --json").exits(0).json_lines();
        let wanted = events.iter().filter(|event| event["kind"] == kind);
        wanted.map(|event| event["payload"].clone()).collect()
    }
}
