//! A host as its servers see it. Their notices pass on as they are, and their questions on the record.

use std::path::PathBuf;
use std::time::Duration;

use rmcp::model::ErrorData;
use serde_json::{Map, Value, json};
use stepgate_calls::{Caller, Conversation, Request, Wait};
use stepgate_core::{Json, Output, ToolError, async_trait};
use stepgate_mcp::{
    Notice, Offer, Party, Question, QuestionKind, Response, Server, ServerError, ToolResult, wire,
};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::answer::Answer;
use crate::record::Passage;
use crate::{News, POLL, Proxy};

/// How long a question waits for its approval and its answer.
pub(crate) const QUESTION_TIMEOUT: Duration = Duration::from_secs(600);
/// The members of a question's `_meta` that mean something only on the server's connection.
const LOCAL_META: [&str; 2] = ["progressToken", "io.modelcontextprotocol/related-task"];

/// What is to reach a host before the answer to its request.
pub(crate) enum ToHost {
    Notice(Notice),
    Question(Asked),
    /// An answer in place of the call's own, since the store keeps the call waiting.
    Early(Answer),
}

/// A question on its way to a host.
pub(crate) struct Asked {
    pub(crate) kind: QuestionKind,
    pub(crate) params: ToolResult,
    pub(crate) key: Option<String>,
    /// It is closed once the question has been withdrawn.
    pub(crate) reply: oneshot::Sender<Result<Value, ErrorData>>,
}

#[derive(Clone, derive_more::Debug)]
pub(crate) struct Relay {
    #[debug(skip)]
    pub(crate) proxy: Proxy,
    pub(crate) offer: Offer,
    pub(crate) party: Party,
    #[debug(skip)]
    pub(crate) meta: Map<String, Value>,
    pub(crate) conversation: Option<Conversation>,
    /// What the host calls itself.
    pub(crate) host_name: Option<String>,
    /// It is closed once the host's request is over.
    #[debug(skip)]
    pub(crate) outbox: mpsc::Sender<ToHost>,
}

impl Relay {
    /// `request` as one of this host's.
    pub(crate) fn adopt(&self, mut request: Request) -> Request {
        if let Some(conversation) = &self.conversation {
            request = request.within(conversation.clone());
        }
        request.through(self.host_name.as_deref().unwrap_or_default())
    }
}

#[async_trait]
impl stepgate_mcp::Host for Relay {
    fn offer(&self) -> Offer {
        self.offer
    }

    fn party(&self) -> Party {
        self.party
    }

    fn meta(&self) -> Map<String, Value> {
        self.meta.clone()
    }

    /// A slow host misses some.
    fn notify(&self, notice: Notice) {
        let _ = self.outbox.try_send(ToHost::Notice(notice));
    }

    async fn ask(&self, server: &str, question: &Question) -> Response {
        if self.outbox.is_closed() {
            return Response::Unreachable;
        }
        // On a task of its own, so that a question which is withdrawn is recorded as that.
        let asking = Asking {
            relay: self.clone(),
            server: server.to_owned(),
            withdrawn: self.proxy.shared.stopping.child_token(),
        };
        let _when_dropped = asking.withdrawn.clone().drop_guard();
        let task = (self.proxy.shared.in_flight).spawn(asking.on_record(question.clone()));
        let answered = tokio::time::timeout(QUESTION_TIMEOUT, task).await;
        (answered.ok().and_then(Result::ok)).unwrap_or_else(unanswered)
    }

    fn note_trouble(&self, server: &Server, error: &ServerError) {
        self.proxy.report(News::Server { server, error });
    }
}

fn unanswered() -> Response {
    let why = "the host gave no answer";
    Response::Error(ErrorData::internal_error(why, None))
}

/// One question, from the server to the host and back.
#[derive(Clone)]
struct Asking {
    relay: Relay,
    server: String,
    withdrawn: CancellationToken,
}

#[async_trait]
impl Caller for Asking {
    async fn hold(&mut self, _: Wait) -> bool {
        let wait = tokio::time::sleep(POLL);
        self.withdrawn.run_until_cancelled(wait).await.is_some()
    }

    fn is_gone(&self) -> bool {
        self.withdrawn.is_cancelled()
    }
}

impl Asking {
    async fn on_record(self, question: Question) -> Response {
        let (proxy, server) = (self.relay.proxy.current(), self.server.as_str());
        let spec = Passage::Question(question.kind).spec(server);
        let args = format!(r#"{{"request":{}}}"#, question.params.as_written());
        let work = |args: Json| async {
            let response = self.put(&question, args).await;
            let answer = match &response {
                Response::Result(result) => Ok(Output::json(result)),
                Response::Error(error) => Err(ToolError::failed(error.message.clone())),
                Response::Unreachable => Err(ToolError::failed("the host's request was over")),
            };
            (response, answer)
        };
        let request = self
            .relay
            .adopt(proxy.setup.calls.request(spec.name(), &args));
        let (conversation, mut caller) = (self.relay.conversation.as_ref(), self.clone());
        let stopped = match proxy
            .on_record(&spec, &request, conversation, &mut caller, work)
            .await
        {
            Ok(response) => return response,
            Err(stopped) => stopped,
        };
        if let Some(run) = &stopped.pending
            && let Err(error) = proxy.setup.calls.withdraw(run).await
        {
            proxy.report(News::Store(&error));
        }
        let why = &stopped.message;
        proxy.report(News::QuestionRefused { server, why });
        Response::Error(ErrorData::internal_error(stopped.message, None))
    }

    async fn put(&self, question: &Question, args: Json) -> Response {
        let kind = question.kind;
        let request = wire::Object::parse(args.as_written()).and_then(|it| it.get("request"));
        let params = request.and_then(ToolResult::parse).unwrap_or_default();
        let params = (LOCAL_META.iter()).fold(params, |params, key| params.with_meta(key, None));
        let (reply, replied) = oneshot::channel();
        let asked = ToHost::Question(Asked {
            kind,
            params,
            key: question.key.clone(),
            reply,
        });
        let asking = async {
            self.relay.outbox.send(asked).await.ok()?;
            replied.await.ok()
        };
        match self.withdrawn.run_until_cancelled(asking).await {
            None => unanswered(),
            Some(None) => Response::Unreachable,
            Some(Some(Err(error))) => Response::Error(error),
            Some(Some(Ok(roots))) if kind == QuestionKind::Roots => {
                Response::Result(self.without_withheld(&roots))
            }
            Some(Some(Ok(result))) => Response::Result(result),
        }
    }

    fn without_withheld(&self, answer: &Value) -> Value {
        let (proxy, server) = (self.relay.proxy.current(), self.server.as_str());
        let may_pass = |root: &&Value| {
            let folders = folders_of(root["uri"].as_str().unwrap_or_default());
            let is_withheld = |folder: &&_| (proxy.setup.settings.is_withheld)(server, folder);
            let withheld = folders.iter().map(|it| it.as_path()).find(is_withheld);
            withheld
                .inspect(|root| proxy.report(News::RootWithheld { server, root }))
                .is_none()
        };
        let roots = answer["roots"].as_array().into_iter().flatten();
        json!({"roots": Vec::from_iter(roots.filter(may_pass))})
    }
}

/// The folders that a server might take `uri` to mean. Some decode it, and some only cut off its scheme.
fn folders_of(uri: &str) -> Vec<PathBuf> {
    let decoded = Url::parse(uri).ok().and_then(|url| url.to_file_path().ok());
    let cut = uri.strip_prefix("file://").unwrap_or(uri);
    decoded.into_iter().chain([cut.into()]).collect()
}
