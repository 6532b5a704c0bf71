//! Whose call a host's request is. A host that holds a caller's token may say more, in `_meta` or in
//! headers. No other host may, since rules and approvers trust what it says.

use std::collections::{BTreeMap, BTreeSet};

use axum::http::request::Parts;
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use stepgate_calls::{CallerId, Conversation};
use stepgate_core::{Digest, Json};

use crate::Proxy;

/// What a host that holds a caller's token has said about a call.
#[derive(Debug, Default)]
pub(super) struct Origin {
    pub(super) conversation: Option<Conversation>,
    pub(super) key: Option<String>,
    /// A hash of the caller, the user and the conversation.
    pub(super) person: Option<Digest>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Stated {
    key: Option<String>,
    user: Option<String>,
    conversation: Option<String>,
    labels: BTreeMap<String, String>,
    task_tools: Option<BTreeSet<String>>,
}

impl Proxy {
    /// The caller whose token the host holds.
    pub(super) fn caller_of<'a>(
        &'a self,
        context: &'a RequestContext<RoleServer>,
    ) -> Option<&'a CallerId> {
        match context.extensions.get::<Parts>() {
            Some(head) => head.extensions.get(),
            None => {
                let settings = &self.setup.settings;
                settings.callers.get(settings.stdio_token.as_ref()?)
            }
        }
    }

    /// An error says why the call is invalid.
    pub(super) fn origin_of(&self, context: &RequestContext<RoleServer>) -> Result<Origin, String> {
        let fields = stated_fields(context)?;
        let Some(caller) = self.caller_of(context) else {
            return match fields.keys().next() {
                Some(name) => Err(format!(
                    "only a host that holds a caller's token may give a call's `{name:.40}`"
                )),
                None => Ok(Origin::default()),
            };
        };
        let stated = Stated::deserialize(Value::Object(fields)).map_err(|error| {
            format!("what the host says about the call cannot be used: {error}")
        })?;
        let header =
            |head: &Parts| Some(head.headers.get("traceparent")?.to_str().ok()?.to_owned());
        let traceparent = (context
            .meta
            .get("traceparent")
            .and_then(Value::as_str)
            .map(str::to_owned))
        .or_else(|| header(context.extensions.get()?));
        let person = json!([caller.name(), stated.user, stated.conversation]);
        let conversation = Conversation::new(caller.clone(), stated.conversation);
        Ok(Origin {
            conversation: Some(
                conversation
                    .user(stated.user)
                    .labels(stated.labels)
                    .task_tools(stated.task_tools)
                    .traceparent(traceparent),
            ),
            key: stated.key,
            person: Some(Json::from(person).digest()),
        })
    }
}

/// The headers `Stepgate-NAME` and the members `stepgate/NAME` of `_meta`, which win.
fn stated_fields(context: &RequestContext<RoleServer>) -> Result<Map<String, Value>, String> {
    let mut fields = Map::new();
    let head = context.extensions.get::<Parts>();
    for (header, value) in head.into_iter().flat_map(|head| &head.headers) {
        let Some(name) = header.as_str().strip_prefix("stepgate-") else {
            continue;
        };
        let name = name.replace('-', "_");
        let value = match (name.as_str(), str::from_utf8(value.as_bytes())) {
            ("task_tools", Ok(text)) => {
                text.split([',', ' ']).filter(|it| !it.is_empty()).collect()
            }
            ("labels", Ok(text)) => serde_json::from_str(text)
                .map_err(|_| "the header Stepgate-Labels must hold a JSON object")?,
            (_, Ok(text)) => text.into(),
            (_, Err(_)) => return Err(format!("the header {header} is not UTF-8")),
        };
        fields.insert(name, value);
    }
    let members = context.meta.iter();
    fields.extend(members.filter_map(|(key, value)| {
        Some((key.strip_prefix("stepgate/")?.to_owned(), value.clone()))
    }));
    Ok(fields)
}

/// The members of a request's `_meta` that are for the server: all but the gate's, and those that are
/// about the host's own connection.
pub(super) fn meta_for_server(context: &RequestContext<RoleServer>) -> Map<String, Value> {
    let is_local = |key: &str| {
        key == "progressToken"
            || key.starts_with("stepgate/")
            || key.starts_with("io.modelcontextprotocol/")
    };
    let members = context.meta.iter().filter(|(key, _)| !is_local(key));
    members
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
