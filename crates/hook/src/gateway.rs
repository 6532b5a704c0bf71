//! The way to the gate: one in this process, or a server's API.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use stepgate_calls::{CallOutcome, CallState, Caller, CallerId, Calls, Conversation, Wait};
use stepgate_core::{BoxError, Json, Output, RunId, ToolError, async_trait};
use stepgate_http::client;
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use crate::calls::Call;
use crate::vocabulary::{self, HOST_LABEL};
use crate::{Event, Host};

/// Nothing can extend the lease while a host runs its tool.
const LEASE: Duration = Duration::from_secs(3600);
/// How long the gate may take to answer, beyond any wait for a person.
pub(crate) const PATIENCE: Duration = Duration::from_secs(15);
pub(crate) const POLL: Duration = Duration::from_millis(100);

/// A gate that a hook can ask.
#[derive(Debug)]
pub struct Gateway(Way);

#[derive(Debug)]
enum Way {
    Local(Calls),
    Remote(Server),
}

#[derive(Debug)]
struct Server {
    client: reqwest::Client,
    api: Url,
}

/// Whose calls they are.
pub(crate) struct Speaker {
    host: Host,
    conversation: String,
    user: Option<String>,
}

/// How a call is asked about.
#[derive(Clone, Copy)]
pub(crate) enum Asking<'a> {
    /// To run it now if it may. Asking again with this nonce gives the same answer.
    ToStart(&'a str),
    /// Only to learn whether it still waits, for up to this long.
    ToWait(Duration),
}

/// Where a call stands. This is the part of the API's answer that a hook needs.
#[derive(Debug, Deserialize)]
pub(crate) struct Answer {
    pub(crate) id: Option<RunId>,
    pub(crate) state: CallState,
    pub(crate) code: Option<String>,
    pub(crate) reason: Option<String>,
    pub(crate) message: Option<String>,
    pub(crate) ticket: Option<String>,
    /// Whether an approver has edited `args`.
    #[serde(default)]
    pub(crate) edited: bool,
    pub(crate) args: Option<Value>,
}

impl Speaker {
    pub(crate) fn of(event: &Event, user: Option<&String>) -> Self {
        Self {
            host: event.host,
            conversation: format!("{}:{}", event.host.name(), event.session),
            user: user.filter(|name| !name.is_empty()).cloned(),
        }
    }

    fn labels(&self) -> BTreeMap<String, String> {
        [(HOST_LABEL.to_owned(), self.host.name().to_owned())].into()
    }

    fn conversation(&self) -> Conversation {
        let conversation = Conversation::new(caller(), Some(self.conversation.clone()));
        conversation.user(self.user.clone()).labels(self.labels())
    }

    /// `body` with the fields that say who sends it.
    fn sign(&self, mut body: Value) -> Value {
        body["conversation"] = self.conversation.as_str().into();
        body["user"] = json!(self.user);
        body["labels"] = json!(self.labels());
        body
    }
}

fn caller() -> CallerId {
    CallerId::new("hook", BTreeMap::new())
}

impl Gateway {
    /// A gate in this process. Its policy should have [the rules](crate::Rules::around).
    pub fn local(calls: Calls) -> Self {
        Self(Way::Local(calls))
    }

    /// The server at `url`, asked with a caller's `token`.
    pub fn remote(url: &str, token: &str) -> Result<Self, BoxError> {
        let api: Url = format!("{}/api/v1/", url.trim_end_matches('/')).parse()?;
        if api.scheme() != "https" && !(api.scheme() == "http" && client::is_loopback(&api)) {
            return Err("a token is sent only over https, or over http to this machine".into());
        }
        let mut bearer = reqwest::header::HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| "its token is not one line of text: give the token alone")?;
        bearer.set_sensitive(true);
        let headers = [(reqwest::header::AUTHORIZATION, bearer)]
            .into_iter()
            .collect();
        let client = client::builder(&api)?.default_headers(headers).build()?;
        Ok(Self(Way::Remote(Server { client, api })))
    }

    /// Says why a server would not answer a hook, if it would not. This records nothing.
    pub async fn check(&self) -> Result<(), BoxError> {
        match &self.0 {
            Way::Local(_) => Ok(()),
            Way::Remote(server) => {
                let request = server.client.get(server.api.join("calls/none")?);
                let status = request.timeout(PATIENCE).send().await?.status();
                // Only a caller is told that there is no such call.
                if status == reqwest::StatusCode::NOT_FOUND {
                    return Ok(());
                }
                Err(format!("the server answered {status}: the hook needs a caller's token").into())
            }
        }
    }

    pub(crate) async fn ask(
        &self,
        who: &Speaker,
        call: &Call,
        asking: Asking<'_>,
    ) -> Result<Answer, BoxError> {
        let (nonce, wait) = match asking {
            Asking::ToStart(nonce) => (Some(nonce), Duration::ZERO),
            Asking::ToWait(wait) => (None, wait),
        };
        let calls = match &self.0 {
            Way::Local(calls) => calls,
            Way::Remote(server) => {
                let body = json!({
                    "tool": call.tool, "args": call.args, "effect": call.effect,
                    "description": vocabulary::description(&call.tool),
                    "nonce": nonce, "start": nonce.is_some(), "wait": wait.as_secs(),
                    "lease_seconds": LEASE.as_secs(), "destinations": call.destinations(),
                });
                return Ok(serde_json::from_slice(
                    &server.post("calls", who.sign(body), wait).await?,
                )?);
            }
        };
        let request = calls.request(&call.tool, &serde_json::to_string(&call.args)?);
        let mut request = request.within(who.conversation()).leased_for(LEASE);
        if nonce.is_none() {
            request = request.without_starting();
        }
        let declared = call.spec();
        let mut waiting = Until(Instant::now() + wait);
        let handled =
            in_time(wait, calls.begin(&request, &declared, nonce, &mut waiting)).await??;
        let go = match &handled.outcome {
            CallOutcome::Go(go) => Some(go),
            _ => None,
        };
        Ok(Answer {
            id: handled.id().cloned(),
            state: handled.state(),
            code: handled.code().map(str::to_owned),
            reason: handled.reason(),
            message: handled.message(),
            ticket: go.map(|go| go.ticket.clone()),
            edited: handled
                .run
                .iter()
                .flat_map(|run| run.calls())
                .any(|it| it.edit().is_some()),
            args: go.map(|go| go.args.value().clone()),
        })
    }

    /// Records that a call ran and gave `result`, or that it did nothing and why.
    pub(crate) async fn finish(
        &self,
        run: &RunId,
        ticket: &str,
        result: Result<Json, &str>,
    ) -> Result<(), BoxError> {
        let calls = match &self.0 {
            Way::Local(calls) => calls,
            Way::Remote(server) => {
                let body = match result {
                    Ok(result) => {
                        json!({"ticket": ticket, "outcome": "succeeded", "result": result})
                    }
                    Err(why) => json!({"ticket": ticket, "outcome": "failed", "result": why}),
                };
                return server
                    .post(&format!("calls/{run}/finish"), body, Duration::ZERO)
                    .await
                    .map(drop);
            }
        };
        let answer = result.map(Output::from_value).map_err(ToolError::failed);
        in_time(
            Duration::ZERO,
            calls.finish(Some(&caller()), run, ticket, answer),
        )
        .await??;
        Ok(())
    }

    pub(crate) async fn add_message(&self, who: &Speaker, text: &str) -> Result<(), BoxError> {
        let calls = match &self.0 {
            Way::Local(calls) => calls,
            Way::Remote(server) => {
                return server
                    .post("messages", who.sign(json!({"text": text})), Duration::ZERO)
                    .await
                    .map(drop);
            }
        };
        Ok(in_time(
            Duration::ZERO,
            calls.add_message(who.conversation(), None, text),
        )
        .await??)
    }
}

impl Server {
    async fn post(&self, route: &str, body: Value, wait: Duration) -> Result<Vec<u8>, BoxError> {
        let request = self
            .client
            .post(self.api.join(route)?)
            .header("content-type", "application/json");
        let response = request
            .timeout(wait + PATIENCE)
            .body(body.to_string())
            .send()
            .await?;
        let (status, bytes) = (response.status(), response.bytes().await?);
        if !status.is_success() {
            let said = stepgate_text::shorten(&String::from_utf8_lossy(&bytes), 300);
            return Err(format!("the server answered {status}: {said}").into());
        }
        Ok(bytes.into())
    }
}

/// `work` is boxed at once. The gate's futures are large, and each caller's would hold another copy.
pub(crate) fn in_time<T>(
    wait: Duration,
    work: impl Future<Output = T>,
) -> impl Future<Output = Result<T, BoxError>> {
    let work = Box::pin(work);
    let late = |_| "the database does not answer; another process may have locked it".into();
    async move { timeout(wait + PATIENCE, work).await.map_err(late) }
}

struct Until(Instant);

#[async_trait]
impl Caller for Until {
    async fn hold(&mut self, _: Wait) -> bool {
        let may_wait = Instant::now() < self.0;
        if may_wait {
            sleep(POLL).await;
        }
        may_wait
    }
}
