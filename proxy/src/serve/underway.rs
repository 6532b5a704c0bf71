//! A host's request while the gate works on it, on a task that the host cannot cancel.
//!
//! From revision 2026-07-28, a host is asked a question by an answer to its request, and sends the request
//! again with its reply. The server's call goes on meanwhile. It is [parked](super::parking), and never sent twice.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{ErrorData, InputResponses, ProtocolVersion};
use rmcp::service::RequestContext;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::DropGuard;

use super::convert::internal;
use super::outlet::Outlet;
use crate::answer::Answer;
use crate::call::Reply;
use crate::relay::{Asked, ToHost};

/// After a question, others that the server has sent with it may come within this time.
const LINGER: Duration = Duration::from_millis(50);

pub(super) struct Underway<T> {
    task: JoinHandle<T>,
    inbox: mpsc::Receiver<ToHost>,
    /// The questions that wait for the host's next request, by the keys that it is told.
    questions: BTreeMap<String, Asked>,
    /// Every key that has been used.
    keys: HashSet<String>,
    /// Tells the work that its host has stopped waiting.
    gone: DropGuard,
}

pub(super) enum Step<T> {
    Done(T),
    /// The host must answer its [`questions`](Underway::questions) first.
    NeedsInput(Underway<T>),
}

/// Whether the host's revision of the protocol lets a server send it requests.
pub(super) fn takes_requests(context: &RequestContext<RoleServer>) -> bool {
    let version = context.protocol_version();
    version.is_none_or(|version| version.as_str() < ProtocolVersion::V_2026_07_28.as_str())
}

/// What the work on a request comes to.
pub(super) trait Outcome: Sized + Send + 'static {
    /// What stands in for it if the store keeps the work waiting. With `None`, the host waits on.
    fn early(answer: Answer) -> Option<Self>;
}

impl Outcome for Reply {
    fn early(answer: Answer) -> Option<Self> {
        Some(Self::Answer(answer))
    }
}

impl<T: Send + 'static, E: Send + 'static> Outcome for Result<T, E> {
    fn early(_: Answer) -> Option<Self> {
        None
    }
}

impl<T: Outcome> Underway<T> {
    pub(super) fn new(task: JoinHandle<T>, inbox: mpsc::Receiver<ToHost>, gone: DropGuard) -> Self {
        Self {
            task,
            inbox,
            questions: BTreeMap::new(),
            keys: HashSet::new(),
            gone,
        }
    }

    /// Passes on what the work has for the host, until it is done or needs input. The sending is boxed, since
    /// rmcp copies this future several times for each request.
    pub(super) async fn follow(
        mut self,
        context: &RequestContext<RoleServer>,
        outlet: &Outlet,
    ) -> Result<Step<T>, ErrorData> {
        loop {
            self.questions.retain(|_, asked| !asked.reply.is_closed());
            let message = if self.questions.is_empty() {
                let gone = self.gone.token();
                tokio::select! {
                    biased;
                    () = context.ct.cancelled(), if !gone.is_cancelled() => {
                        gone.cancel();
                        self.inbox.close();
                        continue;
                    }
                    Some(message) = self.inbox.recv() => message,
                    done = &mut self.task => {
                        let failed = |_| internal("the gate failed; the call may have run");
                        return done.map(Step::Done).map_err(failed);
                    }
                }
            } else {
                match timeout(LINGER, self.inbox.recv()).await {
                    Ok(Some(question @ ToHost::Question(_))) => question,
                    Ok(Some(ToHost::Notice(notice))) => {
                        Box::pin(outlet.notify(notice)).await;
                        return Ok(Step::NeedsInput(self));
                    }
                    _ => return Ok(Step::NeedsInput(self)),
                }
            };
            match message {
                ToHost::Notice(notice) => Box::pin(outlet.notify(notice)).await,
                ToHost::Question(_) if self.gone.token().is_cancelled() => {}
                ToHost::Question(asked) if takes_requests(context) => {
                    Box::pin(outlet.ask(asked)).await
                }
                ToHost::Question(asked) => {
                    let mut key = asked.key.clone().unwrap_or_else(|| asked.kind.to_string());
                    // A late answer to an earlier question must not pass for this one's.
                    while !self.keys.insert(key.clone()) {
                        key = format!("{key}-{}", self.keys.len());
                    }
                    self.questions.insert(key, asked);
                }
                ToHost::Early(answer) => {
                    if let Some(done) = T::early(answer) {
                        return Ok(Step::Done(done));
                    }
                }
            }
        }
    }

    /// The open questions, as the text of MCP's `inputRequests`.
    pub(super) fn questions(&self) -> String {
        let requests = self.questions.iter().map(|(key, asked)| {
            let (key, method, params) = (json!(key), asked.kind.method(), &asked.params);
            format!(r#"{key}:{{"method":"{method}","params":{params}}}"#)
        });
        format!("{{{}}}", Vec::from_iter(requests).join(","))
    }

    /// A question that gets no answer here stays open.
    pub(super) fn answer(&mut self, responses: InputResponses) {
        for (key, response) in responses.into_iter().filter(|(_, it)| it.is_object()) {
            if let Some(asked) = self.questions.remove(&key) {
                let _ = asked.reply.send(Ok(response));
            }
        }
    }
}
