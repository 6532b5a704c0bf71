//! What a server sends of its own accord. Notifications are seen here in the order that they were sent:
//! rmcp hands each to a task of its own, which a result could overtake.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rmcp::model::{
    ClientConfig, ClientJsonRpcMessage, ClientResult, CustomResult, ErrorCode, ErrorData,
    GetExtensions, GetMeta, ServerJsonRpcMessage, ServerNotification, ServerRequest,
};
use rmcp::service::{InboundStreamOrigin, NotificationContext, RequestContext};
use rmcp::transport::Transport;
use rmcp::{RoleClient, Service};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::message;
use crate::attendance::{Attendance, Attendee, Suspects};
use crate::secrets::{ServerSecrets, mask_json};
use crate::{Notice, QuestionKind, Response};

pub(crate) struct Tap {
    pub(crate) server: String,
    pub(crate) attendance: Attendance,
    pub(crate) secrets: ServerSecrets,
    /// Raised when the server says that its resources or prompts have changed.
    pub(crate) lookups_changed: watch::Sender<()>,
    /// Raised when it says that its tools have.
    pub(crate) tools_changed: watch::Sender<()>,
    /// Its tools must be listed before the next call.
    pub(crate) is_stale: AtomicBool,
    pub(crate) is_closed: AtomicBool,
    /// The server has asked for roots at a time when its sole host could not be asked.
    pub(crate) lacks_roots: AtomicBool,
}

impl Tap {
    /// `params`, with the server's secrets masked in the field `key`, and its tokens everywhere.
    fn masked(&self, mut params: Value, key: &str) -> Value {
        if let Some(said) = params.get_mut(key) {
            mask_json(said, &|text| self.secrets.mask(text));
        }
        self.secrets.without_tokens(params)
    }

    fn on_notification(&self, notification: &ServerNotification) {
        if let ServerNotification::ProgressNotification(progress) = notification {
            let attendee = self.attendance.with_token(&progress.params.progress_token);
            attendee.iter().for_each(|attendee| attendee.note_sign());
            if let Some(host) = attendee.as_ref().and_then(|attendee| attendee.host()) {
                let params = self.masked(json!(progress.params), "message");
                host.notify(Notice::Progress(params));
            }
            return;
        }
        let mut message = json!(notification);
        let params = message["params"].take();
        match message["method"].as_str().unwrap_or_default() {
            "notifications/tools/list_changed" => {
                self.is_stale.store(true, Ordering::SeqCst);
                self.tools_changed.send_replace(());
            }
            "notifications/resources/list_changed" | "notifications/prompts/list_changed" => {
                self.lookups_changed.send_replace(());
            }
            "notifications/message" => self.tell(Notice::Log(self.masked(params, "data"))),
            "notifications/elicitation/complete" => self.tell(Notice::ElicitationComplete(
                self.secrets.without_tokens(params),
            )),
            _ => {}
        }
    }

    fn tell(&self, notice: Notice) {
        if let Some(host) = self.attendance.listener() {
            host.notify(notice);
        }
    }
}

/// Answers a server's requests.
pub(crate) struct Client(pub(crate) Arc<Tap>, pub(crate) ClientConfig);

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        mut context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let tap = &self.0;
        if matches!(request, ServerRequest::PingRequest(_)) {
            return Ok(ClientResult::empty(()));
        }
        let no_such = || ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None);
        let question = message::question(&request, &tap.secrets).ok_or_else(no_such)?;
        let suspects = context
            .extensions
            .remove::<Suspects>()
            .ok_or_else(no_such)?;
        let asking = tap.attendance.ask(&tap.server, &question, suspects);
        match context.ct.run_until_cancelled(asking).await {
            Some(Response::Result(result)) => Ok(ClientResult::CustomResult(CustomResult(result))),
            Some(Response::Error(error)) => Err(error),
            Some(Response::Unreachable) | None => {
                if question.kind == QuestionKind::Roots && tap.attendance.sole_host().is_some() {
                    tap.lacks_roots.store(true, Ordering::SeqCst);
                }
                let why = "the host can be asked only during one of its requests";
                Err(ErrorData::internal_error(why, None))
            }
        }
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        self.1.clone()
    }
}

pub(crate) struct Tapped<T>(pub(crate) T, pub(crate) Arc<Tap>);

impl<T: Transport<RoleClient>> Transport<RoleClient> for Tapped<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        mut message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let ClientJsonRpcMessage::Request(sent) = &mut message
            && let Some(attendee) = sent.request.extensions_mut().remove::<Arc<Attendee>>()
        {
            let token = sent.request.get_meta().get_progress_token();
            (self.1.attendance).note_sent(&attendee, sent.id.clone(), token);
        }
        self.0.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let mut message = self.0.receive().await;
        match &mut message {
            Some(ServerJsonRpcMessage::Notification(sent)) => {
                self.1.on_notification(&sent.notification)
            }
            Some(ServerJsonRpcMessage::Request(sent))
                if !matches!(sent.request, ServerRequest::PingRequest(_)) =>
            {
                let extensions = sent.request.extensions_mut();
                let cause = match extensions.get() {
                    Some(InboundStreamOrigin::OutboundRequest(id)) => Some(id),
                    _ => None,
                };
                let suspects = self.1.attendance.suspects(cause);
                extensions.insert(suspects);
            }
            Some(_) => {}
            None => self.1.is_closed.store(true, Ordering::SeqCst),
        }
        message
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.0.close()
    }
}
