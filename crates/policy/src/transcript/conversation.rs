//! One conversation, whichever form it was written in.

use std::collections::{BTreeSet, HashMap, VecDeque};

use serde::{Serialize, Serializer};
use stepgate_core::{Digest, InvalidInput, Json, Output, Part, RunId};

const MAX_ID_STEM: usize = 100;
const MAX_TOOL_CHARS: usize = 64;

/// A conversation that was read from a file.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    pub(super) line: usize,
    pub(super) id: Option<String>,
    pub(super) turns: Vec<Turn>,
    /// Its system messages, up to its first call. A later one may quote a result.
    pub(super) instructions: String,
    pub(super) task_tools: Option<Vec<String>>,
    /// The calls that have no result yet, as their turn and place in it, by id.
    unanswered: HashMap<String, VecDeque<(usize, usize)>>,
    stray_results: usize,
    invalid_calls: usize,
}

#[derive(Clone, Debug, Serialize)]
pub(super) enum Turn {
    User(String),
    Agent(String),
    Calls(Vec<ToolCall>),
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct ToolCall {
    pub(super) tool: String,
    pub(super) args: Written,
    pub(super) result: Option<ToolResult>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct ToolResult {
    pub(super) text: Written,
    pub(super) is_error: bool,
}

/// A call's arguments or result. The conversation's hash uses the canonical form, while the run keeps
/// the original text.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Written {
    Text(String),
    Json(#[serde(serialize_with = "canonical")] Json),
    /// JSON with a number that its canonical form rounds.
    Rounded(#[serde(serialize_with = "canonical_of_first")] (Json, String)),
}

impl Written {
    /// A result that is JSON in the file.
    pub(super) fn result(json: &str) -> Self {
        match Output::from_bytes(json.into()).parts() {
            [Part::Json(exact)] => Self::Json(exact.clone()),
            _ => match Json::parse(json) {
                Ok(rounded) => Self::Rounded((rounded, json.to_owned())),
                Err(_) => Self::Text(json.to_owned()),
            },
        }
    }

    pub(super) fn into_text(self) -> String {
        match self {
            Self::Text(text) | Self::Rounded((_, text)) => text,
            Self::Json(json) => json.as_written().to_owned(),
        }
    }
}

fn canonical<S: Serializer>(json: &Json, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(json.as_str())
}

fn canonical_of_first<S: Serializer>((json, _): &(Json, String), to: S) -> Result<S::Ok, S::Error> {
    canonical(json, to)
}

impl Conversation {
    /// The line of its file that it begins on, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The tool of each call, in order.
    pub fn calls(&self) -> impl Iterator<Item = &str> {
        let made = self.turns.iter().flat_map(|turn| match turn {
            Turn::Calls(calls) => calls.as_slice(),
            Turn::User(_) | Turn::Agent(_) => &[],
        });
        made.map(|call| call.tool.as_str())
    }

    /// How many results answer no call in it, and so are left out.
    pub fn stray_results(&self) -> usize {
        self.stray_results
    }

    /// How many calls have arguments that are not usable JSON. A gate would not put them to a policy.
    pub fn invalid_calls(&self) -> usize {
        self.invalid_calls
    }

    /// The id of the conversation's run. This is its own `id` if that is a valid run id. An invalid one
    /// is sanitised and gets a hash. With no `id`, it is a hash of the messages.
    pub fn run_id(&self) -> Result<RunId, InvalidInput> {
        let Some(id) = &self.id else {
            return RunId::new(format!("import-{:.20}", self.digest()));
        };
        RunId::new(id).or_else(|_| {
            let words = id.split(|c: char| !c.is_ascii_alphanumeric());
            let words = words.filter(|word| !word.is_empty());
            let stem: String = words.flat_map(|word| [word, "-"]).collect();
            RunId::new(format!(
                "{stem:.MAX_ID_STEM$}{:.12}",
                Digest::of(id.as_bytes())
            ))
        })
    }

    /// A hash of the turns, which does not depend on the file's layout or encoding.
    pub(super) fn digest(&self) -> Digest {
        Digest::of(&serde_json::to_vec(&self.turns).unwrap_or_default())
    }

    pub(super) fn tools(&self) -> BTreeSet<&str> {
        self.calls().collect()
    }

    pub(super) fn user_said(&mut self, text: String) {
        self.turns
            .extend((!text.trim().is_empty()).then_some(Turn::User(text)));
    }

    pub(super) fn system_said(&mut self, text: String) {
        if self.calls().next().is_none() {
            self.instructions.extend([text.as_str(), "\n"]);
        }
    }

    pub(super) fn agent_said(&mut self, text: String) {
        self.turns
            .extend((!text.trim().is_empty()).then_some(Turn::Agent(text)));
    }

    /// Calls that follow one another with no result between them were asked for together.
    pub(super) fn agent_called(&mut self, id: Option<String>, tool: String, args: &str) {
        let is_open = |calls: &[ToolCall]| {
            calls.first().is_some_and(|first| first.result.is_none())
                && calls.last().is_some_and(|last| last.result.is_none())
        };
        if !matches!(self.turns.last(), Some(Turn::Calls(calls)) if is_open(calls)) {
            self.turns.push(Turn::Calls(Vec::new()));
        }
        let turn = self.turns.len() - 1;
        let Some(Turn::Calls(calls)) = self.turns.last_mut() else {
            return;
        };

        // Call ids may be reused or missing. A result belongs to the latest turn that is waiting for it.
        let waiting = self.unanswered.entry(id.unwrap_or_default()).or_default();
        if waiting.front().is_some_and(|(earlier, _)| *earlier != turn) {
            waiting.clear();
        }
        waiting.push_back((turn, calls.len()));
        let args = if args.trim().is_empty() { "{}" } else { args };
        let parsed = Json::parse(args).inspect_err(|_| self.invalid_calls += 1);
        let args = parsed.map_or_else(|_| Written::Text(args.to_owned()), Written::Json);
        let tool = fit_name(&tool);
        calls.push(ToolCall {
            tool,
            args,
            result: None,
        });
    }

    pub(super) fn tool_returned(&mut self, id: Option<String>, result: ToolResult) {
        let waiting = self.unanswered.get_mut(&id.unwrap_or_default());
        match waiting.and_then(VecDeque::pop_front) {
            Some((turn, index)) if let Some(Turn::Calls(calls)) = self.turns.get_mut(turn) => {
                calls[index].result = Some(result);
            }
            _ => self.stray_results += 1,
        }
    }
}

/// Turns `name` into a valid tool name, so that the call is judged. Some models add the prefix
/// `functions.`.
fn fit_name(name: &str) -> String {
    let name = name.trim().trim_start_matches("functions.");
    let name = name.trim_start_matches('-');
    if name.is_empty() {
        return "_".to_owned();
    }
    let mut fit = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    fit.truncate(MAX_TOOL_CHARS);
    fit
}
