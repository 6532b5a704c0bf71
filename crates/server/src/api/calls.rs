//! Calls that a caller runs itself.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::routing::MethodFilter;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use stepgate_calls::{CallOutcome, CallState, Conversation, Handled};
use stepgate_core::{Destinations, Effect, FlowLabels, Output, RunId, ToolError, ToolSpec};

use super::fields::Wait;
use super::table::{Input, Root};
use crate::body::{self, JsonBody, Params};
use crate::problem::{Problem, Result};
use crate::scoped::{Begin, ScopedStore};
use crate::settings::Shared;

/// Room for the largest result that is kept by default, even if JSON doubles its size.
const MAX_BODY_BYTES: usize = 17 << 20;

/// A caller's body, which may be larger than a person's, with the request's `traceparent`.
pub(super) struct CallerBody<T>(T, Option<String>);

impl<T: DeserializeOwned> FromRequest<Shared> for CallerBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, shared: &Shared) -> Result<Self> {
        body::refuse_query(request.uri())?;
        let header = request.headers().get("traceparent");
        let traceparent = header.and_then(|value| Some(value.to_str().ok()?.to_owned()));
        let bytes = body::read(request.into_body(), shared.max_body.max(MAX_BODY_BYTES)).await?;
        Ok(Self(body::json(&bytes)?, traceparent))
    }
}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for CallerBody<T> {
    const METHOD: (&str, MethodFilter) = JsonBody::<T>::METHOD;

    fn describe(operation: &mut Value, schemas: &mut SchemaGenerator) {
        JsonBody::<T>::describe(operation, schemas);
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct AtCall {
    /// The call's id, which is its run's.
    id: RunId,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BeginCall {
    /// The tool's name.
    tool: String,
    /// Its arguments.
    #[schemars(with = "Value")]
    args: Box<RawValue>,
    /// Your name for this one effect of this tool, such as an order number. It lasts for ever.
    key: Option<String>,
    /// The chat, thread or session that the call belongs to.
    conversation: Option<String>,
    /// The person whom the agent acts for. Rules see this as `run.requester`.
    user: Option<String>,
    /// Names for rules, approvers and searches. No key may begin with `stepgate.`.
    labels: Option<BTreeMap<String, String>>,
    /// A value for rules, which see it as `run.context`.
    context: Option<stepgate_core::Json>,
    /// The tools that the task needs, by name or glob. A mutation by any other tool then needs a person.
    task_tools: Option<BTreeSet<String>>,
    /// A random text. If the answer is lost, send the request again with the same one.
    nonce: Option<String>,
    /// How long to hold the request while the call is pending or in progress.
    wait: Option<Wait>,
    /// With false, the call is only judged. It is then `approved` where it would be `go`.
    start: Option<bool>,
    /// A longer first lease than the config's, of up to a day, for a caller that cannot extend it.
    lease_seconds: Option<u32>,
    /// What the tool can do. It is `remote_mutation` by default. The config wins over this and the rest of
    /// the declaration.
    effect: Option<Effect>,
    /// What the tool is for.
    description: Option<String>,
    /// The JSON Schema of its arguments.
    schema: Option<stepgate_core::Json>,
    /// False if no outsider can write what the tool returns.
    untrusted: Option<bool>,
    /// The arguments that say where a call goes, or to whom. False if the tool sends nothing anywhere.
    destinations: Option<Destinations>,
    /// The fields of an untrusted result that no outsider can write.
    trusted_fields: Option<Vec<String>>,
    /// The fields of a result whose values should not leave unasked.
    private_fields: Option<Vec<String>>,
    /// The fields of its arguments and results that are masked wherever they are shown.
    secret: Option<Vec<String>>,
}

/// Where a call stands.
#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct CallAnswer {
    /// The call's id, which is its run's. A call that was refused unrecorded has none.
    id: Option<RunId>,
    state: CallState,
    /// A word for the particulars, such as `denied`, `rejected` or `duplicate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<&'static str>,
    /// Why it waits, is refused or has an unknown outcome.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// What to tell the model, before any result.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    /// For `done`, what the call gave.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    result: Option<Box<RawValue>>,
    #[serde(flatten)]
    go: Option<Go>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Go {
    /// For `go`, what to extend and finish the call with.
    ticket: String,
    /// For `go`, the arguments to run. An approver may have edited them.
    #[schemars(with = "Value")]
    args: Option<Box<RawValue>>,
    /// For `go`, whether an approver has edited the arguments.
    edited: bool,
    /// For `go`, a key to pass on to a service that can ignore repeats.
    idempotency_key: String,
    /// For `go`, how long the lease lasts. Extend it every third of that.
    lease_seconds: f64,
}

impl CallAnswer {
    fn of(handled: &Handled) -> Self {
        let raw = |json: &stepgate_core::Json| RawValue::from_string(json.as_written().into()).ok();
        let mut calls = handled.run.iter().flat_map(|run| run.calls());
        let go = match &handled.outcome {
            CallOutcome::Go(go) => Some(Go {
                ticket: go.ticket.clone(),
                args: raw(&go.args),
                edited: calls.any(|call| call.edit().is_some()),
                idempotency_key: go.idempotency_key.clone(),
                lease_seconds: go.lease.as_secs_f64(),
            }),
            _ => None,
        };
        Self {
            id: handled.id().cloned(),
            state: handled.state(),
            code: handled.code(),
            reason: handled.reason(),
            message: handled.message(),
            result: handled.result().and_then(|output| raw(&output.to_json())),
            go,
        }
    }
}

pub(super) async fn begin_call(
    scoped: ScopedStore,
    _: Root,
    CallerBody(call, traceparent): CallerBody<BeginCall>,
) -> Result<Json<CallAnswer>> {
    let conversation = Conversation::new(scoped.caller()?, call.conversation)
        .user(call.user)
        .labels(call.labels.unwrap_or_default())
        .context(call.context.unwrap_or_default())
        .task_tools(call.task_tools)
        .traceparent(traceparent);
    let flow = (FlowLabels::default().with_destinations(call.destinations.unwrap_or_default()))
        .with_trusted_fields(call.trusted_fields.unwrap_or_default())
        .with_private_fields(call.private_fields.unwrap_or_default());
    let mut declared = ToolSpec::new(
        call.tool,
        call.description.unwrap_or_default(),
        call.effect.unwrap_or(Effect::RemoteMutation),
        call.schema.unwrap_or_else(|| json!({}).into()),
    )
    .with_foreign_schema()
    .with_flow(flow);
    if call.untrusted == Some(false) {
        declared = declared.trusted();
    }
    let begin = Begin {
        declared: (call.secret.into_iter().flatten()).fold(declared, ToolSpec::with_secret),
        args: call.args.into(),
        conversation,
        key: call.key,
        nonce: call.nonce,
        may_start: call.start.unwrap_or(true),
        lease: Duration::from_secs(call.lease_seconds.unwrap_or_default().into()),
        wait: call.wait.unwrap_or_default().0,
    };
    Ok(Json(CallAnswer::of(&scoped.begin(begin).await?)))
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FinishCall {
    /// The ticket that came with `go`.
    ticket: String,
    outcome: CallEnd,
    /// What the tool gave, or else what went wrong.
    #[schemars(with = "Option<Value>")]
    result: Option<Box<RawValue>>,
}

/// What came of running a tool.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum CallEnd {
    /// It did its work.
    Succeeded,
    /// It surely did nothing, so the call may be made again.
    Failed,
    /// It may or may not have taken effect.
    Unknown,
}

pub(super) async fn finish_call(
    scoped: ScopedStore,
    at: AtCall,
    CallerBody(call, _): CallerBody<FinishCall>,
) -> Result<Json<CallAnswer>> {
    let output = call.result.map_or_else(Output::default, |result| {
        // A result is never refused. One that has no canonical form is kept as its text.
        stepgate_core::Json::parse(result.get())
            .map_or_else(|_| Output::text(result.get()), Output::from_value)
    });
    let answer = match call.outcome {
        CallEnd::Succeeded => Ok(output),
        CallEnd::Failed => Err(ToolError::failed_with(output)),
        CallEnd::Unknown if output.parts().is_empty() => {
            Err(ToolError::unknown("its caller could not tell"))
        }
        CallEnd::Unknown => Err(ToolError::unknown(output.to_text())),
    };
    let handled = scoped.finish(&at.id, &call.ticket, answer).await?;
    // The caller has the result.
    Ok(Json(CallAnswer {
        result: None,
        ..CallAnswer::of(&handled)
    }))
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ExtendCall {
    /// The ticket that came with `go`.
    ticket: String,
}

pub(super) async fn extend_call(
    scoped: ScopedStore,
    at: AtCall,
    JsonBody(call): JsonBody<ExtendCall>,
) -> Result<Json<CallAnswer>> {
    let handled = scoped.extend(&at.id, &call.ticket).await?;
    Ok(Json(CallAnswer::of(&handled)))
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Patience {
    /// How long to hold the request while the call is pending or in progress.
    wait: Wait,
}

pub(super) async fn show_call(
    scoped: ScopedStore,
    at: AtCall,
    Params(patience): Params<Patience>,
) -> Result<Json<CallAnswer>> {
    let handled = scoped.call(&at.id, patience.wait.0).await?;
    Ok(Json(CallAnswer::of(&handled)))
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UserMessage {
    /// What the user said.
    text: String,
    #[serde(default)]
    role: Speaker,
    /// With an id, sending the message twice adds it once.
    id: Option<String>,
    /// The conversation that it was said in.
    conversation: Option<String>,
    /// Who said it.
    user: Option<String>,
    /// As for a call.
    labels: Option<BTreeMap<String, String>>,
}

/// Whose words a message holds.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Speaker {
    /// The user's.
    #[default]
    User,
    /// It is the agent's system prompt. The same one is added once.
    System,
}

/// The message is on record.
#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Added {}

pub(super) async fn add_message(
    scoped: ScopedStore,
    _: Root,
    CallerBody(message, _): CallerBody<UserMessage>,
) -> Result<Json<Added>> {
    let conversation = Conversation::new(scoped.caller()?, message.conversation)
        .user(message.user)
        .labels(message.labels.unwrap_or_default());
    match message.role {
        Speaker::User => {
            scoped
                .add_message(conversation, message.id.as_deref(), &message.text)
                .await?
        }
        Speaker::System => {
            scoped
                .add_system_prompt(conversation, &message.text)
                .await?
        }
    }
    Ok(Json(Added {}))
}
