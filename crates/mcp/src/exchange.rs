//! One request from its first message to its result, through any questions or task on the way.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::try_join_all;
use rmcp::ServiceError;
use rmcp::model::{CustomRequest, GetMeta};
use serde_json::{Map, Value, json};
use stepgate_core::Json;
use tokio::time::{Instant, sleep};

use crate::attendance::Attendee;
use crate::connection::Connection;
use crate::error::of_request;
use crate::transport::message::{Arguments, SetAside, question_in, tool_result};
use crate::wire::Object;
use crate::{Response, ServerError, ToolResult};

/// How often a server may come back for more input.
const MAX_ROUNDS: usize = 32;
/// The wait before a request is sent on with no input, as a server may ask for.
const ROUND_PAUSE: Duration = Duration::from_millis(100);
/// Signs of life keep a request alive for this long at most, or for its timeout if that is longer.
const LONGEST: Duration = Duration::from_secs(3600);
/// How long a server has to ask for roots again, and then to act on them. MCP confirms neither.
const ROOTS_PATIENCE: Duration = Duration::from_millis(300);

pub(crate) struct Exchange {
    pub(crate) connection: Arc<Connection>,
    pub(crate) attendee: Arc<Attendee>,
}

pub(crate) enum Setback {
    /// The request was never written whole, so the server cannot have acted on it.
    NotSent,
    /// Its first message met this.
    AtFirst(ServerError),
    /// The server had taken the request up before this happened.
    Midway(ServerError),
}

impl From<Setback> for ServerError {
    fn from(setback: Setback) -> Self {
        match setback {
            Setback::NotSent => Self::new("the server had ended"),
            Setback::AtFirst(error) | Setback::Midway(error) => error,
        }
    }
}

impl Exchange {
    /// Sends a request, with `args` as they are written in place of any in `params`.
    pub(crate) async fn complete(
        &self,
        method: &str,
        mut params: Value,
        args: Option<&Json>,
    ) -> Result<ToolResult, Setback> {
        let mut result = self.send(method, &params, args).await?;
        let midway = |setback: Setback| Setback::Midway(setback.into());
        if params.get("task").is_some()
            && let Some(task) = result.get("task").and_then(Object::parse)
        {
            let task = json!({"taskId": task.string("taskId")});
            let result = self.send("tasks/result", &task, None).await;
            let related = "io.modelcontextprotocol/related-task";
            return Ok(result.map_err(midway)?.with_meta(related, None));
        }
        for _ in 0..MAX_ROUNDS {
            match result.kind().as_str() {
                "complete" => return Ok(result),
                // A server of an earlier revision would take the next message for a second call.
                "input_required" if self.connection.is_stateless() => {
                    Box::pin(self.add_input(&result, &mut params)).await?;
                }
                _ => return Err(Setback::Midway(no_result())),
            }
            result = self.send(method, &params, args).await.map_err(midway)?;
        }
        Err(Setback::Midway(ServerError::new(format!(
            "the server asked for more input over {MAX_ROUNDS} times"
        ))))
    }

    async fn send(
        &self,
        method: &str,
        params: &Value,
        args: Option<&Json>,
    ) -> Result<ToolResult, Setback> {
        let mut request = CustomRequest::new(method, Some(params.clone()));
        if let Some(host) = self.attendee.host() {
            request.get_meta_mut().0.0.extend(host.meta());
        }
        request.extensions.insert(self.attendee.clone());
        if let Some(args) = args {
            request.extensions.insert(Arguments(args.clone()));
        }
        let aside = SetAside::default();
        request.extensions.insert(aside.clone());
        let answer = self.connection.send(request).await;
        self.attendee.note_answer();
        match answer {
            Ok(answer) => tool_result(answer, &aside).ok_or_else(|| Setback::Midway(no_result())),
            Err(ServiceError::TransportSend(_)) if self.connection.is_stdio() => {
                Err(Setback::NotSent)
            }
            Err(error) if self.attendee.has_shown_work() => Err(Setback::Midway(of_request(error))),
            Err(error) => Err(Setback::AtFirst(of_request(error))),
        }
    }

    /// Asks the host for what `result` wants, and puts that in the request's `params`.
    async fn add_input(&self, result: &ToolResult, params: &mut Value) -> Result<(), Setback> {
        let wanted = result.get("inputRequests").and_then(Object::parse);
        let Object(wanted) = wanted.unwrap_or_default();
        let state = result.get("requestState");
        let state = state.and_then(|state| serde_json::from_str::<String>(state).ok());
        if wanted.is_empty() {
            // Without either, the next message would be the same call again.
            state.as_ref().ok_or_else(|| Setback::Midway(no_result()))?;
            sleep(ROUND_PAUSE).await;
        }
        let _pause = self.attendee.pause();
        let asking = wanted.into_iter().map(|(key, text)| self.input(key, text));
        let input = try_join_all(asking).await.map_err(Setback::Midway)?;
        if let Some(params) = params.as_object_mut() {
            params.retain(|key, _| key != "inputResponses" && key != "requestState");
            params.extend(state.map(|state| ("requestState".to_owned(), state.into())));
            if !input.is_empty() {
                params.insert("inputResponses".to_owned(), Map::from_iter(input).into());
            }
        }
        Ok(())
    }

    async fn input(&self, key: String, request: &str) -> Result<(String, Value), ServerError> {
        let tap = &self.connection.tap;
        let mut question = question_in(request, &tap.secrets).ok_or_else(no_result)?;
        question.key = Some(key.clone());
        let why = match self.attendee.ask(&tap.server, &question).await {
            Response::Result(answer) => return Ok((key, answer)),
            Response::Error(error) => error.message,
            Response::Unreachable => "there is no host to ask".into(),
        };
        Err(ServerError::new(format!(
            "the server asked for more input ({}), and got none: {why}",
            question.kind
        )))
    }

    /// Has the server ask for roots again, if it did so when the host could not be asked.
    pub(crate) async fn catch_up_on_roots(&self, may_wait: impl Fn(Duration) -> bool) {
        let tap = &self.connection.tap;
        if self.attendee.host().is_none() || !tap.lacks_roots.swap(false, Ordering::SeqCst) {
            return;
        }
        tap.attendance.admit(&self.attendee);
        Box::pin(self.connection.announce_roots()).await;
        let quiet = std::future::pending::<()>();
        self.patiently(quiet, ROOTS_PATIENCE, may_wait).await;
    }

    /// Awaits `work`, unless the server shows no sign of life for `limit`. Before each wait it asks
    /// `may_wait`, with the length of that wait.
    pub(crate) async fn patiently<T>(
        &self,
        work: impl Future<Output = T>,
        limit: Duration,
        may_wait: impl Fn(Duration) -> bool,
    ) -> Option<T> {
        let (mut work, began) = (std::pin::pin!(work), Instant::now());
        let mut wait = limit;
        while !wait.is_zero() && may_wait(wait) {
            if let Ok(done) = tokio::time::timeout(wait, &mut work).await {
                return Some(done);
            }
            let silence = self.attendee.last_sign().max(began).elapsed();
            let left = limit.max(LONGEST).saturating_sub(began.elapsed());
            wait = limit.saturating_sub(silence).min(left);
        }
        None
    }
}

fn no_result() -> ServerError {
    ServerError::new("the server answered with something other than a result")
}
