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
    /// The calls that have no result yet, as their turn and place in it, by id.
    unanswered: HashMap<String, VecDeque<(usize, usize)>>,
    stray_results: usize,
    invalid_calls: usize,
}

#[derive(Clone, Debug, Serialize)]
pub(super) enum Turn {
    User(String),
    Agent(String),
    Calls(Vec<Made>),
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Made {
    pub(super) tool: String,
    pub(super) args: Written,
    pub(super) result: Option<Returned>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Returned {
    pub(super) text: Written,
    pub(super) is_error: bool,
}

/// Arguments or a result. A conversation is known by their canonical form, and a run keeps them as they
/// were written.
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

    /// The id of its run. That is its own `id`, made fit and told apart by a hash where a run's id
    /// cannot hold it, or if it has none, a hash of what was said.
    pub fn run_id(&self) -> Result<RunId, InvalidInput> {
        let Some(id) = &self.id else {
            return RunId::new(format!("import-{:.20}", self.digest()));
        };
        RunId::new(id).or_else(|_| {
            let words = id
                .split(|c: char| !c.is_ascii_alphanumeric())
                .filter(|word| !word.is_empty());
            let stem: String = words
                .flat_map(|word| word.chars().chain(['-']))
                .take(MAX_ID_STEM)
                .collect();
            RunId::new(format!("{stem}{:.12}", Digest::of(id.as_bytes())))
        })
    }

    /// The same however its file is laid out or encoded.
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

    pub(super) fn agent_said(&mut self, text: String) {
        self.turns
            .extend((!text.trim().is_empty()).then_some(Turn::Agent(text)));
    }

    /// Calls that follow one another with no result between them were asked for together.
    pub(super) fn agent_called(&mut self, id: Option<String>, tool: String, args: &str) {
        let is_open = |calls: &[Made]| {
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

        // Ids are used again, or left out. A result is for the latest turn that lacks it.
        let waiting = self.unanswered.entry(id.unwrap_or_default()).or_default();
        if waiting.front().is_some_and(|(earlier, _)| *earlier != turn) {
            waiting.clear();
        }
        waiting.push_back((turn, calls.len()));
        let args = if args.trim().is_empty() { "{}" } else { args };
        let parsed = Json::parse(args).inspect_err(|_| self.invalid_calls += 1);
        let args = parsed.map_or_else(|_| Written::Text(args.to_owned()), Written::Json);
        let tool = fit_name(&tool);
        calls.push(Made {
            tool,
            args,
            result: None,
        });
    }

    pub(super) fn tool_returned(&mut self, id: Option<String>, result: Returned) {
        let waiting = self.unanswered.get_mut(&id.unwrap_or_default());
        match waiting.and_then(VecDeque::pop_front) {
            Some((turn, index)) if let Some(Turn::Calls(calls)) = self.turns.get_mut(turn) => {
                calls[index].result = Some(result);
            }
            _ => self.stray_results += 1,
        }
    }
}

/// A name that a tool can have, so that the call is judged. `functions.` is a prefix that some models
/// add.
fn fit_name(name: &str) -> String {
    let is_fit = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let name = name
        .trim()
        .trim_start_matches("functions.")
        .trim_start_matches('-');
    let fit = name
        .chars()
        .map(|c| if is_fit(c) { c } else { '_' })
        .take(MAX_TOOL_CHARS);
    Some(String::from_iter(fit))
        .filter(|fit| !fit.is_empty())
        .unwrap_or_else(|| "_".to_owned())
}
