//! One host's session, or over stateless HTTP one request: who it is, and how its requests are begun and
//! taken up again.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use rmcp::model::{ClientCapabilities, ErrorData, InputRequiredResult, InputResponses};
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer};
use serde_json::json;
use stepgate_core::{Digest, Error, Run, RunId};
use stepgate_mcp::{Offer, Party};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::convert::internal;
use super::origin::{Origin, meta_for_server};
use super::outlet::{LogLevel, Outlet};
use super::parking::Parking;
use super::underway::{Outcome, Step, Underway, takes_requests};
use super::whole;
use crate::Proxy;
use crate::call::{Progress, Reply};
use crate::caller::{Deadlines, Host};
use crate::lookups::Found;
use crate::relay::{Relay, ToHost};

/// How many messages wait for a slow host before further notices are dropped.
const BACKLOG: usize = 256;

const NO_SUCH_STATE: &str = "this `requestState` is not this request's, has been used, or has expired. \
    The request that it continues may have run";

pub(super) type Context = RequestContext<RoleServer>;

/// The requests of all of a transport's sessions that wait for input.
#[derive(Default)]
pub(super) struct Parked {
    pub(super) calls: Parking<Reply>,
    pub(super) lookups: Parking<Found>,
    pub(super) tasks: Parking<Result<(Run, Progress), Error>>,
}

pub(super) struct Session {
    proxy: Proxy,
    number: u64,
    pub(super) parked: Arc<Parked>,
    pub(super) log_level: LogLevel,
    /// On stdio, the host as its servers see it between its requests.
    sole_host: Option<OnceLock<Arc<dyn stepgate_mcp::Host>>>,
    pub(super) ended: DropGuard,
}

pub(super) enum Advanced<T> {
    Done(T),
    NeedsInput(InputRequiredResult),
}

/// What makes a request the continuation of an earlier one.
pub(super) struct Continuation {
    /// The tool, resource or prompt that the request is for.
    pub(super) subject: Digest,
    /// All that a mutation asks for. A host that has dropped its question, and makes the same call anew,
    /// is asked that question again.
    pub(super) content: Option<Digest>,
    pub(super) state: Option<String>,
    pub(super) responses: Option<InputResponses>,
}

impl Session {
    /// One of many.
    pub(super) fn new(proxy: Proxy, parked: Arc<Parked>) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self {
            ended: proxy.shared.stopping.child_token().drop_guard(),
            proxy,
            number: COUNT.fetch_add(1, Ordering::Relaxed),
            parked,
            log_level: LogLevel::default(),
            sole_host: None,
        }
    }

    /// The only one that its proxy has.
    pub(super) fn sole(proxy: Proxy) -> Self {
        Self {
            sole_host: Some(OnceLock::new()),
            ..Self::new(proxy, Arc::default())
        }
    }

    pub(super) fn is_sole(&self) -> bool {
        self.sole_host.is_some()
    }

    /// The proxy, under the settings that are in force now.
    pub(super) fn proxy(&self) -> Proxy {
        self.proxy.current()
    }

    /// Starts the servers for the host of this request, and returns its offer.
    pub(super) fn greet(&self, context: &Context) -> Offer {
        let peer = takes_requests(context).then_some(&context.peer);
        self.greet_host(context.client_capabilities().as_ref(), peer)
    }

    /// There is no `peer` for a host that can be reached only during its requests.
    pub(super) fn greet_host(
        &self,
        capabilities: Option<&ClientCapabilities>,
        peer: Option<&Peer<RoleServer>>,
    ) -> Offer {
        let offer = Offer::of(&json!(capabilities));
        if let Some(sole) = &self.sole_host {
            sole.get_or_init(|| self.stand_by(offer, peer));
        }
        self.proxy().start_servers(offer);
        offer
    }

    fn stand_by(
        &self,
        offer: Offer,
        peer: Option<&Peer<RoleServer>>,
    ) -> Arc<dyn stepgate_mcp::Host> {
        let (outbox, mut inbox) = mpsc::channel(BACKLOG);
        if let Some(peer) = peer {
            let outlet = Outlet::of_session(peer.clone(), self.log_level.clone());
            tokio::spawn(async move {
                while let Some(message) = inbox.recv().await {
                    match message {
                        ToHost::Notice(notice) => outlet.notify(notice).await,
                        ToHost::Question(asked) => outlet.ask(asked).await,
                        ToHost::Early(_) => {}
                    }
                }
            });
        }
        let host: Arc<dyn stepgate_mcp::Host> = Arc::new(Relay {
            host_name: None,
            proxy: self.proxy(),
            offer,
            party: Party::default(),
            meta: Default::default(),
            conversation: None,
            outbox,
        });
        *self.proxy.shared.sole_host.lock() = Some(Arc::downgrade(&host));
        host
    }

    /// Starts `work` for a request.
    pub(super) fn begin<F>(
        &self,
        context: &Context,
        origin: Origin,
        work: impl FnOnce(Proxy, Host) -> F,
    ) -> Result<Underway<F::Output>, ErrorData>
    where
        F: Future<Output: Outcome> + Send + 'static,
    {
        let proxy = self.proxy();
        if proxy.shared.in_flight.is_closed() {
            return Err(internal("the gate is shutting down, and nothing was run"));
        }
        let name = context.client_info().map(|host| host.name);
        let (outbox, inbox) = mpsc::channel(BACKLOG);
        let relay = Arc::new(Relay {
            proxy: proxy.clone(),
            offer: self.greet(context),
            party: Party {
                person: origin.person,
                session: self.number,
            },
            meta: meta_for_server(context),
            conversation: origin.conversation,
            host_name: name.clone(),
            outbox,
        });
        let gone = CancellationToken::new();
        if context.ct.is_cancelled() {
            gone.cancel();
        }
        let host = Host {
            proxy: proxy.clone(),
            relay,
            gone: gone.clone(),
            takes_tasks: (context.client_capabilities()).is_some_and(|it| it.supports_tasks()),
            deadlines: Deadlines::new(Instant::now(), name.as_deref(), proxy.setup.settings.hold),
            result: None,
            demand: None,
            was_held_back: false,
        };
        // Boxed, since a task is copied several times as it is spawned.
        let task = proxy
            .shared
            .in_flight
            .spawn(Box::pin(work(proxy.clone(), host)));
        Ok(Underway::new(task, inbox, gone.drop_guard()))
    }

    /// Takes a request as far as it goes: to its result, or to the answer that asks its host for input.
    pub(super) async fn advance<F>(
        &self,
        context: &Context,
        origin: Origin,
        continuation: Continuation,
        parking: &Parking<F::Output>,
        work: impl FnOnce(Proxy, Host) -> F,
    ) -> Result<Advanced<F::Output>, ErrorData>
    where
        F: Future<Output: Outcome> + Send + 'static,
    {
        let (subject, person) = (continuation.subject, origin.person);
        let key = |state: &str| Digest::of(json!([state, subject, person]).to_string().as_bytes());
        let twin = continuation
            .content
            .map(|content| Digest::of(json!([content, person]).to_string().as_bytes()));
        let underway = match &continuation.state {
            None if let Some(parked) = twin.and_then(|twin| parking.take(&twin)) => parked,
            None => self.begin(context, origin, work)?,
            Some(state) => {
                let parked = parking.take(&key(state));
                let mut parked =
                    parked.ok_or_else(|| ErrorData::invalid_params(NO_SUCH_STATE, None))?;
                parked.answer(continuation.responses.unwrap_or_default());
                parked
            }
        };
        let outlet = Outlet::of_request(context, &self.log_level);
        let waiting = match underway.follow(context, &outlet).await? {
            Step::Done(done) => return Ok(Advanced::Done(done)),
            Step::NeedsInput(waiting) => waiting,
        };
        let state = RunId::random().map_err(|error| internal(error.to_string()))?;
        let questions = format!(r#"{{"inputRequests":{}}}"#, waiting.questions());
        let keys = twin.into_iter().chain([key(state.as_str())]);
        parking.park(keys.collect(), waiting)?;
        let carrier = InputRequiredResult::from_request_state(state.as_str());
        Ok(Advanced::NeedsInput(
            carrier.with_meta(whole::carrying(questions)),
        ))
    }
}
