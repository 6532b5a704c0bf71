//! The three hosts: their events, their answers, and where they keep their settings.

mod event;
mod tools;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use serde_json::{Value, json};

use crate::Variables;
pub use event::Event;
pub(crate) use event::{CallEnd, Happening, HostCall, Stop};
pub(crate) use tools::{Change, Intent};

/// A coding CLI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
}

/// A point at which a host runs the hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// A session begins, or is resumed.
    Start,
    /// The user has said something.
    Prompt,
    /// A tool is about to run.
    BeforeCall,
    /// A tool has run.
    AfterCall,
    /// The agent says that it is done.
    Stop,
}

/// What the hook answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// Nothing stands in the way. The host's own permissions still apply.
    Pass,
    /// The call must not run. The model is told this.
    Deny(String),
    /// The agent is not done. The model is told this.
    SendBack(String),
    /// Nothing is stopped, and the person is told this.
    Tell(String),
}

impl Host {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    /// The name of its command.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    /// The events that the hook is installed for, by the host's names for them.
    pub fn events(self) -> &'static [(&'static str, Moment)] {
        const CLAUDE: [(&str, Moment); 6] = [
            ("SessionStart", Moment::Start),
            ("UserPromptSubmit", Moment::Prompt),
            ("PreToolUse", Moment::BeforeCall),
            ("PostToolUse", Moment::AfterCall),
            ("Stop", Moment::Stop),
            ("PostToolUseFailure", Moment::AfterCall),
        ];
        match self {
            Self::Claude => &CLAUDE,
            Self::Codex => &CLAUDE[..5],
            Self::Gemini => &[
                ("SessionStart", Moment::Start),
                ("BeforeAgent", Moment::Prompt),
                ("BeforeTool", Moment::BeforeCall),
                ("AfterTool", Moment::AfterCall),
                ("AfterAgent", Moment::Stop),
            ],
        }
    }

    /// What to write to standard output, and nothing else may be written there. To let a call pass, that is
    /// nothing: "allow" would skip Claude Code's own prompt, and is an error to Codex.
    pub fn write(self, reply: &Reply) -> String {
        let answer = match (reply, self) {
            (Reply::Pass, _) => return String::new(),
            (Reply::Deny(reason), Self::Gemini) => json!({"decision": "deny", "reason": reason}),
            // Codex runs the call if this has a field that it does not know.
            (Reply::Deny(reason), _) => json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            }}),
            (Reply::SendBack(reason), _) => json!({"decision": "block", "reason": reason}),
            (Reply::Tell(message), _) => json!({"systemMessage": message}),
        };
        answer.to_string()
    }

    /// The entry of its settings that runs the shell command `command` at `moment`, for up to `timeout`.
    /// Before a call, it stops the call if the command fails in any way.
    pub fn entry(self, moment: Moment, command: &str, timeout: Duration) -> Value {
        let units = timeout.as_millis() / self.unit_of_timeouts().as_millis();
        // Every host takes exit code 2 for a refusal, and Gemini CLI any higher one too. A stop that is refused
        // for a fault would be refused for ever.
        let on_failure = match moment {
            Moment::BeforeCall => {
                "{ echo 'Stepgate could not check this call, so it has not run.' >&2; exit 2; }"
            }
            _ => "exit 1",
        };
        let command = format!("{command} || {on_failure}");
        let mut entry = json!({"type": "command", "command": command, "timeout": units as u64});
        if moment == Moment::BeforeCall && self != Self::Gemini {
            entry["onFailure"] = "block".into();
            entry["statusMessage"] =
                "Stepgate (if it waits, run `stepgate approvals --watch`)".into();
        }
        entry
    }

    /// How long it waits for the hook of `entry`. After that it runs the call.
    pub fn timeout_of(self, entry: &Value) -> Duration {
        let stated = entry["timeout"]
            .as_f64()
            .map(|it| it * self.unit_of_timeouts().as_secs_f64());
        let usual = Duration::from_secs(if self == Self::Gemini { 60 } else { 600 });
        stated
            .and_then(|it| Duration::try_from_secs_f64(it).ok())
            .unwrap_or(usual)
    }

    fn unit_of_timeouts(self) -> Duration {
        Duration::from_millis(if self == Self::Gemini { 1 } else { 1000 })
    }

    /// The folder of the user's own settings.
    pub fn home_folder(self, variables: &Variables) -> Option<PathBuf> {
        let stated = |name| Some(PathBuf::from(variables.get(name)?)).filter(|it| it.is_absolute());
        let moved = match self {
            Self::Claude => stated("CLAUDE_CONFIG_DIR"),
            Self::Codex => stated("CODEX_HOME"),
            Self::Gemini => stated("GEMINI_CLI_HOME").map(|home| self.folder_in(&home)),
        };
        moved.or_else(|| Some(self.folder_in(&stated("HOME")?)))
    }

    /// The folder of a project's settings.
    pub fn folder_in(self, project: &Path) -> PathBuf {
        project.join(format!(".{}", self.name()))
    }

    /// The files of such a folder that hold hooks. The last is one that is not shared with a team, if the
    /// host has one.
    pub fn hook_files(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["settings.json", "settings.local.json"],
            Self::Codex => &["hooks.json"],
            Self::Gemini => &["settings.json"],
        }
    }

    /// The files through which the hook could be removed or switched off, for a session in `folders`.
    pub(crate) fn settings_files(self, folders: &[&Path], variables: &Variables) -> Vec<PathBuf> {
        let switches: &[&str] = match self {
            Self::Claude => &[],
            Self::Codex => &["config.toml"],
            Self::Gemini => &["trustedFolders.json"],
        };
        let folders = folders.iter().map(|folder| self.folder_in(folder));
        let mut files = Vec::new();
        for folder in folders.chain(self.home_folder(variables)) {
            files.extend(
                self.hook_files()
                    .iter()
                    .chain(switches)
                    .map(|name| folder.join(name)),
            );
        }
        files
    }
}

/// The product's name.
impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
        })
    }
}

impl FromStr for Host {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let host = Self::ALL.into_iter().find(|host| host.name() == name);
        host.ok_or("expected claude, codex or gemini")
    }
}
