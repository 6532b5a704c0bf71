//! A worker's log on stderr: an event and its fields on each line, as JSON unless a person reads it.

use std::io::{self, IsTerminal};

use serde::Serialize;
use serde_json::{Value, json};
use stepgate_core::{Reason, RunStatus, Timestamp, WorkerNews};

use crate::terminal::{self, Line, Tone};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Level {
    Info,
    Warn,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Log {
    is_json: bool,
}

#[derive(Serialize)]
struct Entry<'a> {
    at: Timestamp,
    level: Level,
    event: &'a str,
    #[serde(flatten)]
    fields: &'a Value,
}

impl Log {
    pub(super) fn new(json: bool) -> Self {
        let is_json = json || !io::stderr().is_terminal();
        Self { is_json }
    }

    /// A summary has its secrets masked, and nothing else of a run is logged.
    pub(super) fn news(self, news: WorkerNews<'_>) {
        let (level, event, fields) = match news {
            WorkerNews::Took { run, .. } if run.status == RunStatus::Running => {
                (Level::Warn, "took_over", json!({"run": run.id}))
            }
            WorkerNews::Took { run, .. } => (Level::Info, "took", json!({"run": run.id})),
            WorkerNews::Left { run, since, .. } => {
                let run = run.summary();
                let is_usual = matches!(run.reason, None | Some(Reason::GoalCompleted));
                let fields = json!({
                    "run": run.id,
                    "status": run.status,
                    "waiting_for": run.waiting_for,
                    "reason": run.reason,
                    "detail": run.detail,
                    "step_count": run.step_count,
                    "took_ms": Timestamp::now().since(since).as_millis(),
                });
                (
                    if is_usual { Level::Info } else { Level::Warn },
                    "left",
                    fields,
                )
            }
            WorkerNews::Lost { run, error, .. } => (
                Level::Warn,
                "lost",
                json!({"run": run, "error": error.to_string()}),
            ),
            WorkerNews::Skipped { run, error, .. } => (
                Level::Warn,
                "skipped",
                json!({"run": run, "error": error.to_string()}),
            ),
            WorkerNews::Probing { run, .. } => (Level::Info, "probing", json!({"run": run})),
            WorkerNews::Recovered { runs, .. } => (Level::Info, "recovered", json!({"runs": runs})),
            WorkerNews::StoreDown { error, .. } => (
                Level::Warn,
                "store_down",
                json!({"error": error.to_string()}),
            ),
            WorkerNews::StoreBack => (Level::Info, "store_back", json!({})),
            _ => return,
        };
        self.write(level, event, fields);
    }

    /// `fields` is an object, whose nulls are left out.
    pub(super) fn write(self, level: Level, event: &str, mut fields: Value) {
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let entry = Entry {
            at: Timestamp::now(),
            level,
            event,
            fields: &fields,
        };
        terminal::tell([match self.is_json {
            true => Line::new(
                Tone::Plain,
                serde_json::to_string(&entry).unwrap_or_default(),
            ),
            false => entry.line(),
        }]);
    }
}

impl Entry<'_> {
    fn line(&self) -> Line {
        let tone = match self.level {
            Level::Info => Tone::Strong,
            Level::Warn => Tone::Attention,
        };
        let mut fields: Vec<_> = self.fields.as_object().into_iter().flatten().collect();
        fields.sort_by_key(|(key, _)| *key != "run");
        let start = Line::new(Tone::Faint, format!("{:.19}Z ", self.at)).with(tone, self.event);
        fields.into_iter().fold(start, |line, (key, value)| {
            let word = value.as_str().filter(|text| !text.contains([' ', '"']));
            line.faint(format!(" {key}="))
                .plain(word.map_or_else(|| value.to_string(), str::to_owned))
        })
    }
}
