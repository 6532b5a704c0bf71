//! What passes between a host and a server beside calls of tools. Each passage is recorded as a call of a
//! read-only tool that the proxy runs itself, and so meets the policy.

use serde_json::json;
use stepgate_calls::{CallOutcome, Caller, Conversation, Request};
use stepgate_core::{Effect, Error, Json, Output, RunId, ToolError, ToolSpec};
use stepgate_mcp::QuestionKind;
use tokio::time::{Instant, interval_at};

use crate::{News, Proxy};

pub(crate) const UNAVAILABLE: &str =
    "UNAVAILABLE: The gate cannot use its records. Try again later.";

#[derive(Clone, Copy, Debug)]
pub(crate) enum Passage {
    Resource,
    Prompt,
    Question(QuestionKind),
}

impl Passage {
    pub(crate) fn spec(self, server: &str) -> ToolSpec {
        let (text, object) = (json!({"type": "string"}), json!({"type": "object"}));
        let (name, description, properties) = match self {
            Self::Resource => (
                "resource".to_owned(),
                "Read a resource",
                json!({"uri": text}),
            ),
            Self::Prompt => {
                let properties = json!({"name": text, "arguments": object});
                ("prompt".to_owned(), "Get a prompt", properties)
            }
            Self::Question(kind) => {
                let description = match kind {
                    QuestionKind::Elicitation => "Let the server ask the user",
                    QuestionKind::Sampling => "Let the server ask the host's model",
                    QuestionKind::Roots => "Tell the server which folders the user works in",
                };
                (kind.to_string(), description, json!({"request": object}))
            }
        };
        let required = Vec::from_iter(properties.as_object().into_iter().flat_map(|it| it.keys()));
        let schema = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        ToolSpec::new(
            format!("{server}__{name}"),
            description,
            Effect::ReadOnly,
            schema,
        )
    }
}

/// The tools under whose names a policy meets what passes to and from `server` beside calls:
/// `SERVER__resource`, `__prompt`, `__elicitation`, `__sampling` and `__roots`. No host is offered them.
pub fn passage_specs(server: &str) -> Vec<ToolSpec> {
    let questions = QuestionKind::ALL.map(Passage::Question);
    let all = [Passage::Resource, Passage::Prompt]
        .into_iter()
        .chain(questions);
    all.map(|passage| passage.spec(server)).collect()
}

/// Why a passage did not take place, or is not on record.
pub(crate) struct Stopped {
    pub(crate) message: String,
    /// Its run, if that waits for a person.
    pub(crate) pending: Option<RunId>,
}

impl Proxy {
    /// Does `work` with the arguments that the gate lets through. It returns a value for the caller, and
    /// what to record.
    pub(crate) async fn on_record<T, F: Future<Output = (T, Result<Output, ToolError>)>>(
        &self,
        spec: &ToolSpec,
        request: &Request,
        conversation: Option<&Conversation>,
        caller: &mut impl Caller,
        work: impl FnOnce(Json) -> F,
    ) -> Result<T, Stopped> {
        let (calls, began) = (&self.setup.calls, Instant::now());
        let begun = calls.begin(request, spec, None, caller).await;
        let handled = begun.map_err(|error| self.stopped_by(&error))?;
        let CallOutcome::Go(go) = &handled.outcome else {
            (self.shared.metrics).count_call(spec.name(), &handled, began.elapsed());
            let is_pending = matches!(handled.outcome, CallOutcome::Pending(_));
            return Err(Stopped {
                message: handled.message().unwrap_or_default(),
                pending: handled.id().filter(|_| is_pending).cloned(),
            });
        };

        let owner = conversation.map(Conversation::caller);
        let keep_lease = async {
            let mut turns = interval_at(Instant::now() + go.lease / 3, go.lease / 3);
            loop {
                turns.tick().await;
                // An answer is recorded even if the lease has lapsed.
                let _ = calls.extend(owner, &go.run, &go.ticket).await;
            }
        };
        let (value, answer) = tokio::select! {
            done = work(go.args.clone()) => done,
            never = keep_lease => never,
        };
        let finished = calls.finish(owner, &go.run, &go.ticket, answer).await;
        let finished = finished.map_err(|error| self.stopped_by(&error))?;
        (self.shared.metrics).count_call(spec.name(), &finished, began.elapsed());
        Ok(value)
    }

    fn stopped_by(&self, error: &Error) -> Stopped {
        let message = match error {
            Error::Invalid(why) => format!("INVALID: {why}"),
            _ => {
                self.report(News::Store(error));
                UNAVAILABLE.to_owned()
            }
        };
        Stopped {
            message,
            pending: None,
        }
    }
}
