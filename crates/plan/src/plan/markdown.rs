//! A plan as a Markdown checklist.

use std::fmt::Write;

use super::{CheckStatus, Plan, TaskState};

impl Plan {
    /// The plan as a checklist, with a heading for each slice. What the agent wrote is escaped, so it
    /// can add no box, link or tag.
    pub fn to_markdown(&self) -> String {
        let mut page = String::new();
        for slice in &self.slices {
            let (id, title) = (escaped(&slice.id), escaped(&slice.title));
            let _ = writeln!(page, "## {id}: {title} ({})\n", slice.stage);
            for task in &slice.tasks {
                let (mark, state) = match task.state {
                    TaskState::Done => ('x', String::new()),
                    TaskState::Todo => (' ', String::new()),
                    state => (' ', format!(" ({state})")),
                };
                let (id, title) = (escaped(&task.id), escaped(&task.title));
                let note = task.note.as_ref().map(|it| format!(": {}", escaped(it)));
                let note = note.unwrap_or_default();
                let _ = writeln!(page, "- [{mark}] {id}: {title}{state}{note}");
            }
            page.push('\n');
        }
        if !self.checks.is_empty() {
            page.push_str("## Checks\n\n");
        }
        for check in &self.checks {
            let _ = writeln!(page, "- {}: {}", escaped(&check.name), check.standing());
        }
        page.trim_end().to_owned() + "\n"
    }
}

impl CheckStatus {
    /// Where it stands, in a word or two.
    pub fn standing(&self) -> &'static str {
        match self.evidence.as_ref().map(|it| (it.passed, self.stale)) {
            None => "not run",
            Some((true, false)) => "passed",
            Some((true, true)) => "stale",
            Some((false, _)) => "failed",
        }
    }
}

fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for word in text.split_whitespace() {
        if !escaped.is_empty() {
            escaped.push(' ');
        }
        for character in word.chars() {
            if r"\`*_[]<>#&~|!$".contains(character) {
                escaped.push('\\');
            }
            escaped.push(character);
        }
    }
    escaped
}
