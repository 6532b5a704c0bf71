//! The session logs of coding agents. One file is one conversation.
//!
//! A log says many things more than once, and has lines that are for its own program alone.

mod claude;
mod codex;
mod gemini;

use std::collections::HashSet;

use stepgate_core::Timestamp;

use super::Conversation;
use super::object::Object;
use super::piece::{Piece, Speaker};

/// A host puts these before the model in the user's name.
const NOT_THE_USERS: [&str; 9] = [
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<turn_aborted>",
    "<session_context>",
    "<system-reminder>",
    "<task-notification>",
    "<local-command-stdout>",
    "<bash-stdout>",
];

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
                Piece::Words(speaker @ Speaker::User, text)
                    if NOT_THE_USERS.iter().any(|tag| text.starts_with(tag)) =>
                {
                    *speaker = Speaker::System;
                }
                Piece::Words(..) | Piece::Result(..) => {}
            }
            self.conversation.add(piece);
        }
    }
}
