//! Telling a person that a run waits for them.

use std::time::Duration;

use serde_json::json;
use stepgate_config::{Config, ConfigError};
use stepgate_core::{ApprovalView, Need, Run, RunId, Timestamp, WaitingFor};
use stepgate_process::Program;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::display::approval::subject;
use crate::terminal;

const TIMEOUT: Duration = Duration::from_secs(10);
const DESKTOP_VARIABLES: [&str; 4] = [
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XDG_RUNTIME_DIR",
];

/// Tells a person of each call that begins to wait, without holding the call up.
#[derive(Clone)]
pub(crate) struct Announcer(mpsc::UnboundedSender<Option<ApprovalView>>);

impl Announcer {
    /// The task ends once [`close`](Self::close) is called and all is told.
    pub(crate) fn start(notifier: Notifier) -> (Self, JoinHandle<()>) {
        let (sender, mut waits) = mpsc::unbounded_channel::<Option<ApprovalView>>();
        let telling = tokio::spawn(async move {
            while let Some(Some(asked)) = waits.recv().await {
                notifier.tell(&asked.run, Some(&asked)).await;
            }
        });
        (Self(sender), telling)
    }

    pub(crate) fn announce(&self, asked: &ApprovalView) {
        let state = if asked.is_interruption() {
            "has an unknown outcome"
        } else {
            "waits for approval"
        };
        terminal::remark(format!("{} {state}, in run {}", subject(asked), asked.run));
        self.notify(asked);
    }

    /// As [`announce`](Self::announce), with nothing on the terminal.
    pub(crate) fn notify(&self, asked: &ApprovalView) {
        let _ = self.0.send(Some(asked.clone()));
    }

    pub(crate) fn close(&self) {
        let _ = self.0.send(None);
    }
}

pub(crate) struct Notifier {
    desktop: bool,
    command: Option<Program>,
    warn: Box<dyn Fn(String) + Send + Sync>,
}

impl Notifier {
    pub(crate) fn of(config: &Config) -> Result<Self, ConfigError> {
        Ok(Self {
            desktop: config.notifies_desktop().unwrap_or(false),
            command: config.notify_command()?,
            warn: Box::new(terminal::warn),
        })
    }

    /// For a hook, which can show nothing while it waits. It uses the desktop unless the config says not to.
    pub(crate) fn of_hook(config: &Config) -> Result<Self, ConfigError> {
        let has_desktop = DESKTOP_VARIABLES
            .iter()
            .any(|name| std::env::var_os(name).is_some());
        let desktop =
            (config.notifies_desktop()).unwrap_or(has_desktop || cfg!(target_os = "macos"));
        Ok(Self {
            desktop,
            ..Self::of(config)?
        }
        .on_warning(drop))
    }

    /// Sends its warnings to `warn`, and not to the terminal.
    pub(crate) fn on_warning(self, warn: impl Fn(String) + Send + Sync + 'static) -> Self {
        let warn = Box::new(warn);
        Self { warn, ..self }
    }

    /// Tells of the waits of `run` that began at or after `since`.
    pub(crate) async fn notify_waits(&self, run: &Run, since: Timestamp) {
        for approval in run.pending_approvals() {
            let asked = run.view_approval(approval);
            if asked.requested_at >= since {
                self.tell(run.id(), Some(&asked)).await;
            }
        }
        if run.waiting_for() == Some(WaitingFor::Reply) && run.updated_at() >= since {
            self.tell(run.id(), None).await;
        }
    }

    /// Sends one notification. With no `approval`, the run is waiting for a reply. A failure is only a
    /// warning.
    pub(crate) async fn tell(&self, run: &RunId, approval: Option<&ApprovalView>) {
        if self.desktop {
            // A tool's name and a run's id hold nothing that a desktop could take for markup.
            let text = match approval {
                Some(asked) if asked.is_interruption() => {
                    format!("The outcome of {} is unknown", subject(asked))
                }
                Some(asked) => format!("Approval is needed for {}", subject(asked)),
                None => "The agent has a question".to_owned(),
            };
            self.deliver(&desktop(format!("{text} (run {run})")), b"")
                .await;
        }
        if let Some(command) = &self.command {
            // An unknown outcome is reported as such, because approving it runs the call again.
            let need = match approval {
                Some(asked) if asked.is_interruption() => Need::Outcome,
                Some(_) => Need::Approval,
                None => Need::Reply,
            };
            let news = json!({"run": run, "need": need, "approval": approval});
            self.deliver(command, format!("{news}\n").as_bytes()).await;
        }
    }

    async fn deliver(&self, program: &Program, input: &[u8]) {
        let running = async { program.spawn()?.finish(input, 0).await };
        let problem = match tokio::time::timeout(TIMEOUT, running).await {
            Ok(Ok(finished)) if finished.status.success() => return,
            Ok(Ok(finished)) => finished.status.to_string(),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it did not end in time".to_owned(),
        };
        let path = program.path().display();
        (self.warn)(format!("[notify]: {path} failed: {problem}"));
    }
}

fn desktop(text: String) -> Program {
    let program = if cfg!(target_os = "macos") {
        Program::new("osascript").args([
            "-e",
            "on run argv",
            "-e",
            r#"display notification (item 1 of argv) with title "Stepgate""#,
            "-e",
            "end run",
        ])
    } else {
        Program::new("notify-send").args(["--", "Stepgate"])
    };
    DESKTOP_VARIABLES
        .into_iter()
        .fold(program.args([text]), Program::inherit_env)
}
