//! The session logs of coding agents. One file is one conversation.
//!
//! A log says many things more than once, and has lines that are for its own program alone.

mod claude;
mod codex;
mod gemini;

use std::collections::HashSet;

use stepgate_core::Timestamp;
use stepgate_text::is_among;

use super::Conversation;
use super::object::Object;
use super::piece::{Piece, Speaker};

/// A host gives the model these instructions in the user's name.
const INSTRUCTIONS: [&str; 4] = [
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<session_context>",
];
/// The elements in which a host puts a command's output or a file's text before the user's words.
const PASTED: &str = "system-reminder task-notification local-command-stdout local-command-stderr \
    bash-stdout bash-stderr user_shell_command turn_aborted";
/// Gemini CLI puts the text of the files that the user has named after this.
const PASTED_FILES: &str = "--- Content from referenced files ---";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Host {
    Claude,
    Codex,
    Gemini,
}

impl Host {
    /// The host that wrote `line`, if the line alone shows that.
    pub(super) fn of(line: &Object<'_>) -> Option<Self> {
        let is_claudes = line.members().any(|(name, _)| name == "sessionId")
            || (line.has("session_id") && line.has("uuid"))
            || line.has("leaf_uuid is_snapshot_update");
        if line.has("project_hash") && line.has("session_id") {
            Some(Self::Gemini)
        } else if !line.has("type") || line.has("role messages") {
            None
        } else if line.has("payload") && line.has("timestamp") {
            Some(Self::Codex)
        } else {
            is_claudes.then_some(Self::Claude)
        }
    }

    fn command(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }
}

/// A log, as far as it has been read.
#[derive(Debug)]
pub(super) struct Log {
    host: Host,
    conversation: Conversation,
    /// Where the agent is now.
    folder: Option<String>,
    /// What has been taken from the log: the kind of each thing, and its id.
    taken: HashSet<(&'static str, String)>,
    /// Whether Codex logs the calls that its scripts make.
    lists_inner_calls: bool,
}

impl Log {
    pub(super) fn new(host: Host, line: usize) -> Self {
        let mut conversation = Conversation::at_line(line);
        conversation.host = Some(host.command());
        Self {
            host,
            conversation,
            folder: None,
            taken: HashSet::new(),
            lists_inner_calls: false,
        }
    }

    pub(super) fn host(&self) -> Host {
        self.host
    }

    pub(super) fn read(&mut self, line: &Object<'_>) -> Result<(), String> {
        match self.host {
            Host::Claude => claude::read(self, line),
            Host::Codex => codex::read(self, line),
            Host::Gemini => gemini::read(self, line),
        }
    }

    pub(super) fn finish(self) -> Conversation {
        self.conversation
    }

    /// Whether this is the first time that the log has the thing with this `id`.
    fn is_new(&mut self, kind: &'static str, id: Option<String>) -> bool {
        id.is_none_or(|id| self.taken.insert((kind, id)))
    }

    fn move_to(&mut self, folder: Option<String>) {
        if let Some(folder) = folder {
            (self.conversation.folder).get_or_insert_with(|| folder.clone());
            self.folder = Some(folder);
        }
    }

    fn add(&mut self, pieces: impl IntoIterator<Item = Piece>, at: Option<Timestamp>) {
        for mut piece in pieces {
            match &mut piece {
                Piece::Call(call) => (call.at, call.folder) = (at, self.folder.clone()),
                Piece::Words(speaker @ Speaker::User, text) => {
                    *text = own_words(text).to_owned();
                    if INSTRUCTIONS.iter().any(|tag| text.starts_with(tag)) {
                        *speaker = Speaker::System;
                    }
                }
                Piece::Words(..) | Piece::Result(..) => {}
            }
            self.conversation.add(piece);
        }
    }
}

/// A user's message without what the host has pasted into it, which may be secret and is not trusted.
fn own_words(mut text: &str) -> &str {
    while let Some((name, rest)) = text.strip_prefix('<').and_then(|it| it.split_once('>'))
        && is_among(name, PASTED)
    {
        let after = rest.split_once(&format!("</{name}>"));
        text = after.map_or("", |(_, after)| after.trim_start());
    }
    let before = text.split_once(PASTED_FILES);
    before.map_or(text, |(before, _)| before.trim_end())
}
