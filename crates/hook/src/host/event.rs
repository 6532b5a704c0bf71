//! Reading what a host sends to its hook.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use stepgate_core::{BoxError, Json};

use super::{Host, Intent, Moment};

/// One event of one session.
#[derive(Debug)]
pub struct Event {
    pub(crate) host: Host,
    pub(crate) session: String,
    pub(crate) folder: PathBuf,
    pub(crate) happening: Happening,
}

#[derive(Debug)]
pub(crate) enum Happening {
    Start,
    Prompt(String),
    BeforeCall(HostCall),
    AfterCall(CallEnd),
    Stop(Stop),
    /// An event that the hook has no use for.
    Other,
}

#[derive(Debug)]
pub(crate) struct HostCall {
    /// What the later event will know it by. Gemini CLI gives no id, so there it is a hash of the call.
    pub(crate) id: String,
    pub(crate) is_id_unique: bool,
    pub(crate) intent: Intent,
}

#[derive(Debug)]
pub(crate) struct CallEnd {
    pub(crate) id: String,
    /// The shell call that Codex has turned into this one.
    pub(crate) parent: Option<String>,
    pub(crate) is_error: bool,
    /// As JSON.
    pub(crate) result: String,
    pub(crate) duration: Option<Duration>,
}

#[derive(Debug)]
pub(crate) struct Stop {
    pub(crate) answer: String,
    /// A sub-agent is still at work, so another stop will come.
    pub(crate) is_early: bool,
}

/// A text that a host has cut may end in half a character. So such fields are read only where that
/// cannot stop the event.
#[derive(Deserialize)]
struct Payload<'a> {
    hook_event_name: String,
    session_id: String,
    cwd: PathBuf,
    tool_name: Option<String>,
    tool_use_id: Option<String>,
    parent_tool_use_id: Option<String>,
    duration_ms: Option<f64>,
    mcp_context: Option<Value>,
    #[serde(default)]
    background_tasks: Vec<Task>,
    #[serde(borrow)]
    tool_input: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_response: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
    #[serde(borrow)]
    prompt: Option<&'a RawValue>,
    #[serde(borrow, alias = "prompt_response")]
    last_assistant_message: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Task {
    #[serde(default, rename = "type")]
    kind: String,
}

impl Host {
    /// Reads the JSON that it gives a hook on standard input.
    pub fn read(self, input: &[u8]) -> Result<Event, BoxError> {
        let text = stepgate_text::file::decode(input)?;
        let payload: Payload<'_> = serde_json::from_str(&text)?;
        if payload.session_id.is_empty() || !payload.cwd.is_absolute() {
            return Err("it has no session, or its folder is not an absolute path".into());
        }
        let moment_in = |host: Self| {
            let mut events = host.events().iter();
            Some(events.find(|(name, _)| *name == payload.hook_event_name)?.1)
        };
        let text_of = |raw: Option<&RawValue>| {
            let text = raw.and_then(|raw| serde_json::from_str(raw.get()).ok());
            text.unwrap_or_default()
        };
        let happening = match moment_in(self) {
            Some(Moment::Start) => Happening::Start,
            Some(Moment::Prompt) => Happening::Prompt(text_of(payload.prompt)),
            Some(Moment::BeforeCall) => Happening::BeforeCall(payload.call(self)?),
            Some(Moment::AfterCall) => Happening::AfterCall(payload.end()),
            Some(Moment::Stop) => Happening::Stop(Stop {
                answer: text_of(payload.last_assistant_message),
                is_early: payload
                    .background_tasks
                    .iter()
                    .any(|task| task.kind == "subagent"),
            }),
            None if Self::ALL.map(moment_in).contains(&Some(Moment::BeforeCall)) => {
                return Err(
                    format!("this event is not one of {self}'s: name the right host").into(),
                );
            }
            None => Happening::Other,
        };
        Ok(Event {
            host: self,
            session: payload.session_id,
            folder: payload.cwd,
            happening,
        })
    }
}

impl Payload<'_> {
    fn id(&self) -> String {
        self.tool_use_id.clone().unwrap_or_else(|| {
            let input = self.tool_input.and_then(|it| Json::parse(it.get()).ok());
            let call = serde_json::json!([self.tool_name, input]);
            format!("{:.24}", Json::from(call).digest())
        })
    }

    fn call(&self, host: Host) -> Result<HostCall, BoxError> {
        let (name, input) = self
            .tool_name
            .as_deref()
            .zip(self.tool_input)
            .ok_or("it has no call")?;
        let input = serde_json::from_str(input.get())?;
        Ok(HostCall {
            id: self.id(),
            is_id_unique: self.tool_use_id.is_some(),
            intent: Intent::of(host, name, input, self.mcp_context.as_ref())?,
        })
    }

    fn end(&self) -> CallEnd {
        let response = self.tool_response.map_or("null", RawValue::get);
        // Gemini CLI wraps what the model gets in what the person sees.
        let wrapped = serde_json::from_str::<Value>(response).ok();
        let wrapped = wrapped.filter(|it| it.get("llmContent").is_some());
        let result = match (self.error, &wrapped) {
            (Some(error), _) => format!(r#"{{"error":{}}}"#, error.get()),
            (None, Some(wrapped)) => wrapped["llmContent"].to_string(),
            (None, None) => response.to_owned(),
        };
        CallEnd {
            id: self.id(),
            parent: self.parent_tool_use_id.clone(),
            is_error: self.error.is_some() || wrapped.is_some_and(|it| !it["error"].is_null()),
            result,
            duration: self
                .duration_ms
                .and_then(|it| Duration::try_from_secs_f64(it / 1e3).ok()),
        }
    }
}

impl Event {
    /// The folder that the agent is in.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether a tool is about to run, so that a failure of the hook must deny it.
    pub fn is_before_a_call(&self) -> bool {
        matches!(self.happening, Happening::BeforeCall(_))
    }

    /// Whether the hook has any use for it.
    pub fn matters(&self) -> bool {
        !matches!(self.happening, Happening::Other)
    }
}
