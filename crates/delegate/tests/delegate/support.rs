//! A repository, a script in Codex's place, and a run that calls it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use stepgate_core::{Call, CallStatus, Decision, Gate, Next, Session, SqliteStore};
use stepgate_delegate::{Cli, Delegate, DelegateBuilder};
use stepgate_plan::{Check, Verifier, VerifierBuilder, Workspace};
use tempfile::TempDir;

pub(crate) const SESSION: &str = "01a2c18a-0ba1-7c80-98b6-a5c07ac6ba85";
pub(crate) const FIX: &str = "echo fixed >work.txt";
/// Passes once [`FIX`] has been run.
pub(crate) const CHECK: &str = "grep -q fixed work.txt";

/// Holds the repository `repo`, and beside it the script and what that leaves.
pub(crate) struct Site(TempDir);

impl Site {
    /// With one commit.
    pub(crate) fn new() -> Self {
        Self::after("git init -q; echo broken >work.txt; git add -A; git commit -qm First")
    }

    pub(crate) fn after(commands: &str) -> Self {
        let site = Self(TempDir::new().unwrap());
        fs::create_dir(site.path("repo")).unwrap();
        let script = format!(
            r#"here=${{0%/*}}; printf '%s\n' "$@" >"$here/args"; cat >"$here/input"
            echo '{{"type":"thread.started","thread_id":"{SESSION}"}}'
            . "$here/deed"
            echo '{{"type":"turn.completed"}}'"#
        );
        fs::write(site.path("cli.sh"), script).unwrap();
        site.shell(commands);
        site
    }

    pub(crate) fn root(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs `commands` in the repository.
    pub(crate) fn shell(&self, commands: &str) {
        let output = Command::new("sh")
            .args(["-ec", commands])
            .current_dir(self.path("repo"))
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("GIT_AUTHOR_NAME", "Tester")
            .env("GIT_COMMITTER_NAME", "Tester")
            .env("EMAIL", "tester@example.invalid")
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    pub(crate) fn workspace(&self) -> Workspace {
        Workspace::new(self.path("repo"))
    }

    /// A run of `coder`, held to [`CHECK`].
    pub(crate) async fn run(&self) -> Driven {
        self.run_under(checking(self.workspace(), CHECK)).await
    }

    pub(crate) async fn run_under(&self, verifier: VerifierBuilder) -> Driven {
        Driven::new(self.root(), verifier, [script(self.root(), "coder")]).await
    }
}

pub(crate) fn checking(workspace: Workspace, command: &str) -> VerifierBuilder {
    Verifier::builder(workspace).check(Check::command("works", ["sh", "-c", command]))
}

pub(crate) fn script(site: &Path, name: &str) -> DelegateBuilder {
    script_as(site, name, Cli::Codex)
}

pub(crate) fn script_as(site: &Path, name: &str, cli: Cli) -> DelegateBuilder {
    Delegate::builder(name, cli).command("sh", [site.join("cli.sh").to_str().unwrap()])
}

pub(crate) struct Driven {
    site: PathBuf,
    pub(crate) gate: Gate,
    pub(crate) session: Session,
}

impl Driven {
    pub(crate) async fn new(
        site: &Path,
        verifier: VerifierBuilder,
        delegates: impl IntoIterator<Item = DelegateBuilder>,
    ) -> Self {
        let verifier = verifier.build().unwrap();
        let tool = |it: DelegateBuilder| it.build().unwrap().tool(verifier.clone()).unwrap();
        let gate = Gate::builder(SqliteStore::in_memory().await.unwrap());
        let gate = gate.tools(delegates.into_iter().map(tool));
        let gate = (verifier.install(gate).build()).unwrap();
        Self {
            site: site.to_owned(),
            session: gate.begin("Fix it").await.unwrap(),
            gate,
        }
    }

    /// Calls `tool`, whose script then runs `deed`.
    pub(crate) async fn call(&mut self, tool: &str, args: Value, deed: &str) -> Call {
        fs::write(self.site.join("deed"), deed).unwrap();
        let Next::Turn(turn) = self.session.step().await.unwrap() else {
            panic!("the run has stopped");
        };
        let proposal = turn.propose(Decision::call(tool, args)).await.unwrap();
        proposal.execute().await.unwrap();
        let run = self.session.run().await.unwrap();
        run.calls().next_back().unwrap().clone()
    }

    pub(crate) async fn delegate(&mut self, deed: &str) -> Call {
        self.call("coder", json!({"prompt": "Fix it."}), deed).await
    }

    pub(crate) async fn resume(&mut self, earlier: &Call, deed: &str) -> Call {
        let args = json!({"prompt": "Go on.", "resume": earlier.id()});
        self.call("coder", args, deed).await
    }
}

#[track_caller]
pub(crate) fn result(call: &Call) -> Value {
    assert_eq!(call.status(), CallStatus::Succeeded, "{:?}", call.output());
    call.output().unwrap().to_json().value().clone()
}

/// The verdict and its reason, as in `failed: The CLI moved HEAD.`
#[track_caller]
pub(crate) fn ruling(call: &Call) -> String {
    let result = result(call);
    let text = |field: &str| result[field].as_str().unwrap().to_owned();
    format!("{}: {}", text("verdict"), text("reason"))
}

#[track_caller]
pub(crate) fn assert_refused(call: &Call, why: &str) {
    let said = call.output().unwrap().to_text();
    assert_eq!(call.status(), CallStatus::Failed, "{said}");
    assert!(said.contains(why), "{said}");
}
