//! What an import has done, and what its user should know.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use stepgate_core::{Imported, ToolSet};
use stepgate_policy::transcript::Conversation;

use crate::display::counted;
use crate::exit::Failure;
use crate::terminal;

/// How many errors are printed. A file of the wrong kind would have one on every line.
const MAX_SHOWN: usize = 100;

#[derive(Debug, Default, Serialize)]
pub(super) struct Tally {
    imported: usize,
    /// The number of calls in the imported conversations.
    calls: usize,
    already: usize,
    errors: Vec<BadLine>,
    unknown_tools: BTreeSet<String>,
    stray_results: usize,
    /// Calls whose arguments are not usable JSON. No policy is asked about them.
    invalid_calls: usize,
    /// Calls with no result, which count as calls that ran.
    unanswered_calls: usize,
    /// Calls that a forked session's log has copied from another of the files.
    copied_calls: usize,
    /// Conversations that are only an earlier state of another in the files.
    snapshots: usize,
}

#[derive(Debug, Serialize)]
struct BadLine {
    file: String,
    line: usize,
    problem: String,
}

impl Tally {
    /// Notes what is odd about a conversation, from which `copied_calls` have been taken out.
    pub(super) fn look_over(
        &mut self,
        conversation: &Conversation,
        copied_calls: usize,
        tools: &ToolSet,
    ) {
        // A session log's tools are the hook's.
        if conversation.host().is_none() {
            let unknown = conversation
                .calls()
                .filter(|name| tools.get(name).is_none());
            self.unknown_tools.extend(unknown.map(str::to_owned));
        }
        self.stray_results += conversation.stray_results();
        self.invalid_calls += conversation.invalid_calls();
        self.unanswered_calls += conversation.unanswered_calls();
        self.copied_calls += copied_calls;
    }

    pub(super) fn add(&mut self, imported: Imported, calls: usize) {
        if imported == Imported::New {
            self.imported += 1;
            self.calls += calls;
        } else {
            self.already += 1;
        }
    }

    pub(super) fn add_snapshot(&mut self) {
        self.snapshots += 1;
    }

    pub(super) fn add_error(&mut self, file: &Path, line: usize, problem: String) {
        let file = file.display().to_string();
        if self.errors.len() < MAX_SHOWN {
            Failure::error(format!("{file}, line {line}: {problem}")).report();
        }
        self.errors.push(BadLine {
            file,
            line,
            problem,
        });
    }

    pub(super) fn is_whole(&self) -> bool {
        self.errors.is_empty()
    }

    pub(super) fn counts(&self) -> String {
        let conversations = counted(self.imported, "conversation");
        let mut counts = format!("{conversations} with {}", counted(self.calls, "call"));
        for (count, what) in [
            (self.already, "already there"),
            (self.errors.len(), "not read"),
        ] {
            counts.extend((count > 0).then(|| format!(", {count} {what}")));
        }
        counts
    }

    pub(super) fn warn(&self) {
        if self.errors.len() > MAX_SHOWN {
            terminal::warn(format!(
                "only the first {MAX_SHOWN} errors are shown; --json has all"
            ));
        }
        if !self.unknown_tools.is_empty() {
            let names =
                Vec::from_iter(self.unknown_tools.iter().take(MAX_SHOWN).cloned()).join(", ");
            terminal::warn(format!(
                "the config lacks these tools, so they count as destructive: {names}"
            ));
            terminal::remark("Add them to the config, and then run `recheck --specs current`.");
        }
        if self.invalid_calls > 0 {
            let calls = counted(self.invalid_calls, "call");
            terminal::warn(format!(
                "kept {calls} as invalid, for arguments that are not usable JSON: `recheck` skips them"
            ));
        }
        if self.unanswered_calls > 0 {
            let calls = counted(self.unanswered_calls, "call");
            terminal::warn(format!("counted {calls} with no result as having run"));
        }
        if self.copied_calls > 0 {
            let calls = counted(self.copied_calls, "call");
            terminal::remark(format!(
                "Left out {calls} that a forked session had copied from its parent."
            ));
        }
        if self.snapshots > 0 {
            let states = counted(self.snapshots, "conversation");
            terminal::remark(format!(
                "Left out {states} that a longer one repeats from the start."
            ));
        }
        if self.stray_results > 0 {
            let results = counted(self.stray_results, "result");
            terminal::warn(format!("left out {results} with no call before it"));
        }
    }
}
