//! One conversation, whichever form it was written in.

use std::collections::{BTreeSet, HashMap, VecDeque};

use serde::Serialize;
use stepgate_core::{Digest, InvalidInput, Json, RunId, Timestamp};

use super::piece::{Piece, Request, Speaker, ToolResult, Written};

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
    /// The coding agent that logged it.
    pub(super) host: Option<&'static str>,
    /// The folder that the coding agent began in.
    pub(super) folder: Option<String>,
    /// Whether it is a fork whose copied calls have the time of the copying.
    pub(super) has_new_times: bool,
    has_calls: bool,
    /// The calls that have no result yet, as their turn and place in it, by id.
    unanswered: HashMap<String, VecDeque<(usize, usize)>>,
    stray_results: usize,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) at: Option<Timestamp>,
    #[serde(skip)]
    pub(super) id: Option<String>,
    /// The tool's name as the file has it.
    #[serde(skip)]
    pub(super) name: String,
    #[serde(skip)]
    pub(super) folder: Option<String>,
}

impl Conversation {
    pub(super) fn at_line(line: usize) -> Self {
        Self {
            line,
            ..Self::default()
        }
    }

    /// The line of its file that it begins on, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The tool of each call, in order.
    pub fn calls(&self) -> impl Iterator<Item = &str> {
        self.made().map(|call| call.tool.as_str())
    }

    fn made(&self) -> impl Iterator<Item = &ToolCall> {
        self.turns.iter().flat_map(|turn| match turn {
            Turn::Calls(calls) => calls.as_slice(),
            Turn::User(_) | Turn::Agent(_) => &[],
        })
    }

    /// For a coding agent's session log, the agent's command: `claude`, `codex` or `gemini`.
    pub fn host(&self) -> Option<&str> {
        self.host
    }

    /// The times of its first and its last call, if the file has them.
    pub fn times(&self) -> Option<(Timestamp, Timestamp)> {
        let times = || self.made().filter_map(|call| call.at);
        times().next().zip(times().last())
    }

    /// How many valid calls have no result. They count as calls that ran.
    pub fn unanswered_calls(&self) -> usize {
        let valid = self
            .made()
            .filter(|call| matches!(call.args, Written::Json(_)));
        valid.filter(|call| call.result.is_none()).count()
    }

    /// How many results answer no call in it, and so are left out.
    pub fn stray_results(&self) -> usize {
        self.stray_results
    }

    /// How many calls have arguments that are not usable JSON. A gate would not put them to a policy.
    pub fn invalid_calls(&self) -> usize {
        self.made()
            .filter(|call| matches!(call.args, Written::Text(_)))
            .count()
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

    pub(super) fn add(&mut self, piece: Piece) {
        match piece {
            Piece::Words(Speaker::System, _) if self.has_calls => {}
            Piece::Words(Speaker::System, text) => self.instructions.extend([text.as_str(), "\n"]),
            Piece::Words(_, text) if text.trim().is_empty() => {}
            Piece::Words(Speaker::User, text) => self.turns.push(Turn::User(text)),
            Piece::Words(Speaker::Agent, text) => self.turns.push(Turn::Agent(text)),
            Piece::Call(request) => self.agent_called(request),
            Piece::Result(id, result) => self.tool_returned(id, result),
        }
    }

    /// Calls that follow one another with no result between them were asked for together.
    fn agent_called(&mut self, request: Request) {
        let Request {
            id,
            tool,
            args,
            at,
            folder,
        } = request;
        self.has_calls = true;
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
        let waiting = self
            .unanswered
            .entry(id.clone().unwrap_or_default())
            .or_default();
        if waiting.front().is_some_and(|(earlier, _)| *earlier != turn) {
            waiting.clear();
        }
        waiting.push_back((turn, calls.len()));
        let args = if args.trim().is_empty() { "{}" } else { &args };
        let args = Json::parse(args).map_or_else(|_| Written::Text(args.to_owned()), Written::Json);
        calls.push(ToolCall {
            tool: fit_name(&tool),
            args,
            result: None,
            at,
            id,
            name: tool,
            folder,
        });
    }

    fn tool_returned(&mut self, id: Option<String>, result: ToolResult) {
        let waiting = self.unanswered.get_mut(&id.unwrap_or_default());
        match waiting.and_then(VecDeque::pop_front) {
            Some((turn, index)) if let Some(Turn::Calls(calls)) = self.turns.get_mut(turn) => {
                calls[index].result = Some(result);
            }
            _ => self.stray_results += 1,
        }
    }
}

impl Extend<Piece> for Conversation {
    fn extend<I: IntoIterator<Item = Piece>>(&mut self, pieces: I) {
        pieces.into_iter().for_each(|piece| self.add(piece));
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
