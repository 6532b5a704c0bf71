//! A home with a project in it, and a session of Claude Code there.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub(crate) use serde_json::{Value, json};
use stepgate_calls::Calls;
use stepgate_core::{BoxError, EffectPolicy, Gate, GateBuilder, SqliteStore, async_trait};
use stepgate_hook::{Gateway, Hook, Host, Reply, Rules, Session, Settings, Setup, Variables};
use stepgate_plan::Verifier;
use tempfile::TempDir;

pub(crate) struct Desk {
    root: TempDir,
    pub(crate) project: PathBuf,
    pub(crate) session: String,
    pub(crate) settings: Settings,
    variables: Variables,
    calls: Calls,
}

#[async_trait]
impl Setup for Desk {
    async fn gateway(&self, _: &Rules) -> Result<Gateway, BoxError> {
        Ok(Gateway::local(self.calls.clone()))
    }

    fn verifier(&self, _: &Path, _: bool) -> Result<Option<Verifier>, BoxError> {
        Ok(None)
    }

    async fn gate_for_checks(&self) -> Result<GateBuilder, BoxError> {
        Err("there are no checks".into())
    }
}

impl Desk {
    /// An empty project, in which the user has run `history`.
    pub(crate) async fn without_git(history: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap().join("home");
        let project = home.join("project");
        std::fs::create_dir_all(&project).unwrap();
        let identity = "[user]\nname = u\nemail = u@example.com\n[init]\ndefaultBranch = main\n";
        std::fs::write(home.join(".gitconfig"), identity).unwrap();
        let rules = Rules::built_in().unwrap();
        let gate = Gate::builder(SqliteStore::in_memory().await.unwrap());
        let calls = Calls::builder(gate.policy(rules.around(EffectPolicy::default())));
        let mut settings = Settings::new(rules);
        settings.hold = Duration::ZERO;
        settings.guarded = vec![
            project.join("stepgate.toml"),
            home.join(".config/stepgate/stepgate.db"),
        ];
        let variables = [
            ("HOME", home.to_str().unwrap()),
            ("TMPDIR", "/tmp"),
            ("SHOP_TOKEN", "sk-very-secret"),
        ];
        let desk = Self {
            variables: variables
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .into(),
            calls: calls.max_pending(usize::MAX).build().unwrap(),
            session: "s".to_owned(),
            root,
            project,
            settings,
        };
        desk.user(history);
        desk
    }

    /// A project with one pushed commit, in which the user has then run `history`.
    pub(crate) async fn after(history: &str) -> Self {
        let start =
            "git init -q . && git init -q --bare ../remote && git remote add origin ../remote
            mkdir src docs; echo a > src/a.py; echo b > src/b.py; echo c > docs/c.md
            printf 'build\\nnode_modules\\n*.log\\n.env\\ndata\\n' > .gitignore
            git add -A; git commit -qm first; git push -qu origin main";
        Self::without_git(&format!("{start}\n{history}")).await
    }

    /// The user runs a script of the test's own. It ends a tick of the files' clock after its last write.
    pub(crate) fn user(&self, script: &str) {
        let mut shell = Command::new("bash");
        shell
            .args(["-ec", &format!("{script}\nsleep 0.02")])
            .current_dir(&self.project)
            .env_clear();
        let done = shell
            .envs(&self.variables)
            .env("PATH", std::env::var_os("PATH").unwrap())
            .output()
            .unwrap();
        assert!(
            done.status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&done.stderr)
        );
    }

    /// The agent asks to run a script of the test's own, which must pass, and runs it.
    pub(crate) async fn agent(&self, script: &str) {
        self.agent_with("Bash", json!({"command": script}), script)
            .await;
    }

    pub(crate) async fn agent_with(&self, tool: &str, input: Value, script: &str) {
        assert_eq!(self.objection_to(tool, &input).await, None, "{input}");
        self.user(script);
        assert_eq!(self.send("PostToolUse", tool, &input).await, Reply::Pass);
        self.user("");
    }

    /// What the model is told of `command`, unless it passes. The command is never run.
    pub(crate) async fn objection(&self, command: &str) -> Option<String> {
        let input = json!({"command": command});
        let objection = self.objection_to("Bash", &input).await;
        self.send("Stop", "", &Value::Null).await;
        objection
    }

    pub(crate) async fn objection_to(&self, tool: &str, input: &Value) -> Option<String> {
        match self.send("PreToolUse", tool, input).await {
            Reply::Pass => None,
            Reply::Deny(why) => Some(why),
            other => panic!("{other:?}"),
        }
    }

    pub(crate) async fn send(&self, event: &str, tool: &str, input: &Value) -> Reply {
        let payload = json!({
            "session_id": self.session, "cwd": self.project, "hook_event_name": event,
            "tool_name": tool, "tool_input": input, "tool_response": "",
        });
        let event = Host::Claude.read(payload.to_string().as_bytes()).unwrap();
        let session = Session::open(&self.root.path().join("sessions"), &event, &self.variables);
        let hook = Hook {
            event: &event,
            settings: &self.settings,
            setup: self,
            variables: &self.variables,
        };
        hook.answer(session.unwrap()).await.unwrap()
    }

    /// The arguments of every call on record.
    pub(crate) async fn recorded(&self) -> Vec<Value> {
        let (reader, mut recorded) = (self.calls.gate().reader(), Vec::new());
        for run in reader.all_runs(Default::default()).await.unwrap() {
            let run = reader.run(&run.id).await.unwrap();
            recorded.extend(run.calls().map(|call| call.args().unwrap().value().clone()));
        }
        recorded
    }

    /// Each line of `commands` passes. `⏎` stands for a line break.
    pub(crate) async fn passes(&self, commands: &str) {
        self.expect(commands, |objection| objection.is_none()).await;
    }

    /// Each line of `commands` is held, for a reason that has `words` in it.
    pub(crate) async fn holds(&self, words: &str, commands: &str) {
        self.expect(commands, |objection| {
            objection.is_some_and(|it| it.contains(words))
        })
        .await;
    }

    async fn expect(&self, commands: &str, is_right: impl Fn(Option<&str>) -> bool) {
        let mut wrong = Vec::new();
        for command in commands
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
        {
            let objection = self.objection(&command.replace('⏎', "\n")).await;
            if !is_right(objection.as_deref()) {
                let why = objection
                    .as_deref()
                    .map(|it| it.rsplit("approved. ").next());
                wrong.push(format!("{command}    => {why:?}"));
            }
        }
        assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
    }
}

pub(crate) const UNCOMMITTED: &str = "discard uncommitted work";
pub(crate) const OUTSIDE: &str = "outside the project";
pub(crate) const UNCLEAR: &str = "cannot work out";
