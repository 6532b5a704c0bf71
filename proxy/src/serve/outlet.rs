//! Sending a host what its servers have for it: notices, and in the revisions that allow that, questions.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rmcp::model::{
    CustomNotification, CustomRequest, ErrorData, GetMeta, ProgressToken, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{Peer, RoleServer, ServiceError};
use serde_json::{Value, json};
use stepgate_core::RunId;
use stepgate_mcp::wire::Object;
use stepgate_mcp::{Notice, QuestionKind};

use super::whole;
use crate::relay::Asked;

const LOG_LEVELS: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

/// The lowest level of logs that a host wants. At first it wants none.
#[derive(Clone)]
pub(super) struct LogLevel(Arc<AtomicUsize>);

impl Default for LogLevel {
    fn default() -> Self {
        Self(Arc::new(AtomicUsize::new(LOG_LEVELS.len())))
    }
}

impl LogLevel {
    pub(super) fn set(&self, level: &Value) {
        self.0.store(rank_of(level), Ordering::Relaxed);
    }

    fn admits(&self, level: &Value) -> bool {
        rank_of(level) >= self.0.load(Ordering::Relaxed)
    }
}

fn rank_of(level: &Value) -> usize {
    let rank = LOG_LEVELS.iter().position(|known| level == known);
    rank.unwrap_or(0)
}

pub(super) struct Outlet {
    peer: Peer<RoleServer>,
    log_level: LogLevel,
    progress_token: Option<ProgressToken>,
}

impl Outlet {
    /// For what comes between a host's requests.
    pub(super) fn of_session(peer: Peer<RoleServer>, log_level: LogLevel) -> Self {
        Self {
            peer,
            log_level,
            progress_token: None,
        }
    }

    /// For what comes during one request, which may name a level of its own.
    pub(super) fn of_request(context: &RequestContext<RoleServer>, usual: &LogLevel) -> Self {
        let mut log_level = usual.clone();
        if let Some(own) = context.meta.get("io.modelcontextprotocol/logLevel") {
            log_level = LogLevel::default();
            log_level.set(own);
        }
        Self {
            progress_token: context.meta.get_progress_token(),
            ..Self::of_session(context.peer.clone(), log_level)
        }
    }

    pub(super) async fn notify(&self, notice: Notice) {
        let (method, params) = match notice {
            Notice::Progress(mut params) if self.progress_token.is_some() => {
                params["progressToken"] = json!(self.progress_token);
                ("notifications/progress", params)
            }
            Notice::Log(params) if self.log_level.admits(&params["level"]) => {
                ("notifications/message", params)
            }
            Notice::ElicitationComplete(params) => ("notifications/elicitation/complete", params),
            _ => return,
        };
        // rmcp puts a notification on its request's stream only if it has its own type.
        let typed = serde_json::from_value(json!({"method": method, "params": params}));
        let notification = typed.unwrap_or(CustomNotification::new(method, Some(params)).into());
        let _ = self.peer.send_notification(notification).await;
    }

    /// Sends a question as a request, and leaves a task to wait for its answer. rmcp knows which of the
    /// host's requests it belongs to by the task that calls this.
    pub(super) async fn ask(&self, asked: Asked) {
        let Asked {
            kind,
            mut params,
            mut reply,
            ..
        } = asked;
        // These revisions want an id for each page, which a server of a later one does not give.
        if kind == QuestionKind::Elicitation && params.get("url").is_some() {
            let id = json!({"elicitationId": RunId::random().ok()}).to_string();
            params = params.completed_by(&Object::parse(&id).unwrap_or_default());
        }
        let mut request = ServerRequest::from(CustomRequest::new(kind.method(), Some(json!({}))));
        request.get_meta_mut().0.0.extend(whole::carrying(params).0);
        let options = PeerRequestOptions::no_options();
        let Ok(mut sent) = self.peer.send_cancellable_request(request, options).await else {
            return;
        };
        tokio::spawn(async move {
            let answer = tokio::select! {
                answer = &mut sent.rx => answer,
                () = reply.closed() => return drop(sent.cancel(None).await),
            };
            let _ = reply.send(match answer {
                Ok(Ok(result)) => Ok(json!(result)),
                Ok(Err(ServiceError::McpError(error))) => Err(error),
                _ => Err(ErrorData::internal_error("the host has gone", None)),
            });
        });
    }
}
