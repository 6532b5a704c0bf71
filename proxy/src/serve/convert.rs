//! Converting between rmcp's types and the proxy's own values.

use std::borrow::Cow;
use std::sync::Arc;

use axum::http::request::Parts;
use rmcp::RoleServer;
use rmcp::model::{CallToolRequestParams, ErrorData, Task, TaskStatus};
use rmcp::service::RequestContext;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stepgate_core::Run;

use super::screen::Arguments;

const TASK_POLL_MILLIS: u64 = 1000;

/// A call's arguments as the host wrote them. Over HTTP they are among the extensions of the request's head.
pub(super) fn take_arguments(
    request: &CallToolRequestParams,
    context: &mut RequestContext<RoleServer>,
) -> Arc<str> {
    let written = match context.extensions.get_mut::<Parts>() {
        Some(head) => head.extensions.remove(),
        None => context.extensions.remove(),
    };
    let as_read = || {
        json!(request.arguments.clone().unwrap_or_default())
            .to_string()
            .into()
    };
    written.map_or_else(as_read, |Arguments(text)| text)
}

pub(super) fn task(run: &Run) -> Task {
    let (created, updated) = (run.created_at().to_string(), run.updated_at().to_string());
    Task::new(run.id().as_str(), TaskStatus::Working, created, updated)
        .with_poll_interval_ms(TASK_POLL_MILLIS)
}

pub(super) fn well_formed<T: DeserializeOwned>(items: Vec<Value>) -> Vec<T> {
    items.into_iter().flat_map(serde_json::from_value).collect()
}

pub(super) fn internal(message: impl Into<Cow<'static, str>>) -> ErrorData {
    ErrorData::internal_error(message, None)
}
