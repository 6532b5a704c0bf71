//! Examining a host's call, and making the call that the gate is asked about.

use std::path::Path;

use serde_json::{Map, Value, json};
use stepgate_core::{Destinations, Digest, Effect, FlowLabels, ToolSpec};

use crate::host::{Change, Intent};
use crate::impact::{Examiner, Findings, Kind};
use crate::local::sends_nothing;
use crate::places::real;
use crate::rules::is_for_reading;
use crate::shell::{Command, Word, is_among};
use crate::{Variables, vocabulary};

/// A longer text is cut in the middle, so that a call of any size fits `max_argument_bytes`.
pub(crate) const MAX_TEXT_BYTES: usize = 128 << 10;
const MAX_WORD_BYTES: usize = 1024;

/// A call as the gate is asked about it.
#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) tool: String,
    pub(crate) effect: Effect,
    /// An address in its arguments is only text, and no place that it sends to.
    pub(crate) is_local: bool,
    pub(crate) args: Map<String, Value>,
}

impl Call {
    /// The tool, as the hook declares it for this call.
    pub(crate) fn spec(&self) -> ToolSpec {
        let description = vocabulary::description(&self.tool);
        ToolSpec::new(&self.tool, description, self.effect, json!({}))
            .with_flow(FlowLabels::default().with_destinations(self.destinations()))
    }

    pub(crate) fn destinations(&self) -> Destinations {
        if self.is_local {
            Destinations::Nowhere
        } else {
            Destinations::default()
        }
    }

    pub(crate) fn remove_impact(&mut self, kinds: &[Kind]) {
        let is_mcp = vocabulary::mcp_tool_in(&self.tool).is_some();
        let name = if is_mcp {
            vocabulary::MCP_IMPACT
        } else {
            "impact"
        };
        if let Some(Value::Object(impact)) = self.args.get_mut(name) {
            impact.retain(|name, _| kinds.iter().all(|kind| json!(kind) != *name));
        }
    }
}

/// Where a call's paths start.
pub(crate) struct Origin<'a> {
    pub(crate) folder: &'a Path,
    pub(crate) variables: &'a Variables,
}

impl Origin<'_> {
    fn path(&self, written: &str) -> Word {
        let home = written.strip_prefix("~/").zip(self.variables.get("HOME"));
        let path = home.map_or(written.to_owned(), |(rest, home)| format!("{home}/{rest}"));
        Word::exact(path).starting_at(&self.folder.into())
    }

    fn real_path(&self, written: &str) -> String {
        real(Path::new(&self.path(written).text))
            .display()
            .to_string()
    }
}

pub(crate) fn examine(
    intent: &Intent,
    at: &Origin<'_>,
    mut examiner: Examiner<'_>,
) -> (Call, Findings) {
    let mut args = Map::new();
    let mut add = |key: &str, value: Value| args.insert(key.to_owned(), value);
    let tool = match intent {
        Intent::Shell { command, folder } => {
            let folder = at.path(folder.as_deref().unwrap_or(".")).tidied();
            add("command", clipped(command, MAX_TEXT_BYTES).into());
            add("folder", folder.text.clone().into());
            examiner.shell(command, folder);
            vocabulary::SHELL
        }
        Intent::Read {
            paths,
            pattern,
            shows_content,
        } => {
            add(
                "paths",
                paths.iter().map(|path| at.real_path(path)).collect(),
            );
            add("pattern", pattern.as_deref().unwrap_or_default().into());
            for path in paths.iter().filter(|_| *shows_content) {
                examiner.read(&at.path(path));
            }
            vocabulary::READ
        }
        Intent::Write { changes, texts } => {
            let paths = changes
                .iter()
                .map(|change| at.real_path(examine_change(change, at, &mut examiner)));
            add("paths", paths.collect());
            for (key, text) in texts {
                add(key, clipped(text, MAX_TEXT_BYTES).into());
            }
            vocabulary::WRITE
        }
        Intent::Fetch { urls, query } => {
            add("urls", json!(urls));
            add("query", query.as_deref().unwrap_or_default().into());
            vocabulary::FETCH
        }
        Intent::Other { name, input } => {
            add("name", name.as_str().into());
            let whole = input.to_string();
            let is_long = whole.len() > MAX_TEXT_BYTES;
            add(
                "input",
                if is_long {
                    clipped(&whole, MAX_TEXT_BYTES).into()
                } else {
                    input.clone()
                },
            );
            vocabulary::OTHER
        }
        Intent::Mcp {
            server,
            tool,
            input,
        } => return mcp_call(server, tool, input, at, examiner),
    };
    let findings = examiner.finish();
    if tool == vocabulary::SHELL {
        add("commands", facts_of(&findings.commands).into());
    }
    if [vocabulary::SHELL, vocabulary::READ, vocabulary::WRITE].contains(&tool) {
        add("impact", json!(findings.impact));
    }
    let is_read =
        findings.is_read_only() && ![vocabulary::WRITE, vocabulary::OTHER].contains(&tool);
    let effect = if is_read {
        Effect::ReadOnly
    } else {
        Effect::LocalMutation
    };
    let is_local = sends_nothing(intent, &findings.commands);
    let tool = tool.to_owned();
    (
        Call {
            tool,
            effect,
            is_local,
            args,
        },
        findings,
    )
}

/// Gives the path that is changed.
fn examine_change<'a>(change: &'a Change, at: &Origin<'_>, examiner: &mut Examiner<'_>) -> &'a str {
    match change {
        Change::Edit(path) => {
            let file = at.path(path);
            if let Some(folder) = Path::new(&file.text).parent().filter(|it| !it.exists()) {
                examiner.make_folder(&folder.into());
            }
            examiner.edit(&file);
            path
        }
        Change::Delete(path) => {
            examiner.delete(&at.path(path));
            path
        }
        Change::Move { from, to } => {
            examiner.move_away(&at.path(from), &at.path(to));
            examiner.replace(&at.path(to), None);
            to
        }
    }
}

/// An MCP tool is known only by the names of its arguments. Its paths may be another machine's, so they
/// count only if they are on this one.
fn mcp_call(
    server: &str,
    tool: &str,
    input: &Map<String, Value>,
    at: &Origin<'_>,
    mut examiner: Examiner<'_>,
) -> (Call, Findings) {
    let (name, is_read) = (vocabulary::mcp_name(server, tool), is_for_reading(tool));
    let is_judged_elsewhere = vocabulary::mcp_tool_in(&name) == Some("");
    for (key, value) in input.iter().filter(|_| !is_judged_elsewhere) {
        let key = key.to_ascii_lowercase();
        let listed = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        for text in listed.iter().filter_map(Value::as_str) {
            if is_among(&key, "command cmd") && runs_commands(tool) {
                examiner.shell(text, at.folder.into());
            } else if is_among(&key, "sql statement statements")
                || (key == "query" && !tool.contains("search"))
            {
                examiner.sql(text);
            } else if key.ends_with("path")
                || is_among(&key, "paths file filename source destination")
            {
                examiner.mention(&at.path(text), is_read);
            }
        }
    }
    // A name is too weak a sign to skip the checks on.
    examiner.may_write_anything();
    let mut findings = examiner.finish();
    findings
        .impact
        .retain(|kind, _| !matches!(kind, Kind::Writes | Kind::Deletes));
    let mut args = input.clone();
    if !findings.impact.is_empty() {
        args.insert(vocabulary::MCP_IMPACT.to_owned(), json!(findings.impact));
    }
    let effect = if is_read {
        Effect::ReadOnly
    } else {
        Effect::LocalMutation
    };
    (
        Call {
            is_local: false,
            tool: name,
            effect,
            args,
        },
        findings,
    )
}

fn runs_commands(tool: &str) -> bool {
    let signs = ["shell", "bash", "command", "terminal", "process", "exec"];
    signs
        .iter()
        .any(|sign| tool.to_ascii_lowercase().contains(sign))
}

fn facts_of(commands: &[Command]) -> Vec<Value> {
    let short = |word: &Word| clipped(&word.text, MAX_WORD_BYTES);
    let mut facts = Vec::from_iter(commands.iter().map(|command| {
        let redirections = command.redirections.iter();
        let redirections = redirections.map(|it| json!({"mode": it.mode, "path": short(&it.path)}));
        json!({
            "program": command.program,
            "args": Vec::from_iter(command.args.iter().map(short)),
            "folder": short(&command.folder),
            "redirections": Vec::from_iter(redirections),
        })
    }));
    facts.dedup();
    facts
}

/// `text`, or if that is too long its two ends, with a hash of the whole between them.
pub(crate) fn clipped(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let hash = Digest::of(text.as_bytes());
    let mark =
        |bytes| format!("\n[{bytes} bytes are left out. The SHA-256 of the whole is {hash}]\n");
    stepgate_text::clip(text, most / 2, most / 2, mark)
}
