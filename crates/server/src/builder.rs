//! Setting a server up.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::num::NonZeroU32;
use std::sync::{Arc, Once};

use stepgate_calls::Calls;
use stepgate_core::{Approvers, Digest, Error, Gate, Groups, InvalidInput, NewRun, Secrets};
use stepgate_view::Log;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::access::Quotas;
use crate::settings::{Prepare, Report, Settings};
use crate::site::Site;
use crate::webhook::{Endpoint, Outbox, Secret};
use crate::{Identity, OpenId, Server, StartRequest, Trouble};

/// Checking a chain reads a whole run, so few are checked at once.
const AUDITS_AT_ONCE: usize = 2;

/// Builds a [`Server`].
#[must_use]
pub struct ServerBuilder {
    gate: Gate,
    calls: Option<Calls>,
    secrets: Secrets,
    url: Option<String>,
    operators: Vec<(Identity, Digest)>,
    signers: Vec<(Identity, Secret)>,
    endpoints: Vec<Endpoint>,
    openid: Option<OpenId>,
    groups: Groups,
    prepare: Option<Box<Prepare>>,
    report: Arc<Report>,
    max_body: usize,
    per_minute: NonZeroU32,
}

impl ServerBuilder {
    pub(crate) fn new(gate: Gate) -> Self {
        Self {
            gate,
            calls: None,
            secrets: Secrets::default(),
            url: None,
            operators: Vec::new(),
            signers: Vec::new(),
            endpoints: Vec::new(),
            openid: None,
            groups: Groups::new(),
            prepare: None,
            report: Arc::new(drop),
            max_body: 1 << 20,
            per_minute: NonZeroU32::MIN.saturating_add(1199),
        }
    }

    /// Sets the public URL, as in `https://ops.example/stepgate`. Links point there, and the server
    /// accepts that host name. Without a URL, it accepts only `localhost` and IP addresses.
    pub fn url(mut self, url: impl Into<String>) -> Self {
        self.url = Some(url.into());
        self
    }

    /// Admits whoever has the token with this [digest](crate::Token::digest).
    pub fn operator(mut self, identity: Identity, token: Digest) -> Self {
        self.operators.push((identity, token));
        self
    }

    /// Lets people sign in to the console through `provider`. This needs a [`url`](Self::url).
    pub fn openid(mut self, provider: OpenId) -> Self {
        self.openid = Some(provider);
        self
    }

    /// Says who is in each group of approvers today. See [`Operator::with_groups`](stepgate_core::Operator::with_groups).
    pub fn groups(mut self, groups: Groups) -> Self {
        self.groups = groups;
        self
    }

    /// Takes decisions that are signed with `secret`, at `/api/v1/webhooks/NAME`.
    pub fn signer(mut self, identity: Identity, secret: Secret) -> Self {
        self.signers.push((identity, secret));
        self
    }

    /// Tells `endpoint` when a run waits, pauses or ends. This needs a [`url`](Self::url).
    pub fn webhook(mut self, endpoint: Endpoint) -> Self {
        self.endpoints.push(endpoint);
        self
    }

    /// Lets admins queue runs. `prepare` has the last word on each: it must name the agent, and may
    /// set limits, a scope and a context.
    pub fn starts_runs(
        mut self,
        prepare: impl Fn(NewRun, &StartRequest) -> Result<NewRun, InvalidInput> + Send + Sync + 'static,
    ) -> Self {
        self.prepare = Some(Box::new(prepare));
        self
    }

    /// Lets [callers](crate::Role::Caller) ask `calls` about the calls that they run themselves. It must be
    /// on the same store.
    pub fn takes_calls(mut self, calls: Calls) -> Self {
        self.calls = Some(calls);
        self
    }

    /// Masks these fields, beside those that the gate's tools and the runs' records name.
    pub fn masking(mut self, secrets: Secrets) -> Self {
        self.secrets = secrets;
        self
    }

    /// Refuses a body past this size. The default is 1 MiB.
    pub fn max_body_bytes(mut self, bytes: usize) -> Self {
        self.max_body = bytes;
        self
    }

    /// Limits the requests of each identity, with bursts of up to a minute's worth. The default is
    /// 1,200. A caller's requests are not limited.
    pub fn requests_per_minute(mut self, requests: NonZeroU32) -> Self {
        self.per_minute = requests;
        self
    }

    /// Calls `report` with each server-side error. Clients are never told the details.
    pub fn on_trouble(mut self, report: impl Fn(Trouble) + Send + Sync + 'static) -> Self {
        self.report = Arc::new(report);
        self
    }

    /// Checks the settings and builds the server. A new webhook endpoint gets notices of events from now
    /// on.
    pub async fn build(self) -> Result<Server, Error> {
        self.build_after(None).await
    }

    /// The server takes over what `earlier` has gathered in memory.
    pub(crate) async fn build_after(self, earlier: Option<&Settings>) -> Result<Server, Error> {
        let site = match &self.url {
            Some(url) => Site::at(url)?,
            None => Site::default(),
        };
        let mut operators = HashMap::new();
        for (identity, token) in self.operators {
            Approvers::check_name(identity.name())?;
            if let Some(other) = operators.insert(token, identity) {
                let name = other.name();
                return Err(invalid(format!("{name} shares a token with another")));
            }
        }
        let mut signers: BTreeMap<String, (Identity, Secret)> = BTreeMap::new();
        for (identity, secret) in self.signers {
            let name = identity.name().to_owned();
            Approvers::check_name(&name)?;
            // The path is not signed, so with a shared secret one signer's message could be replayed as
            // another's.
            if signers.contains_key(&name) || signers.values().any(|(_, other)| *other == secret) {
                return Err(invalid(format!(
                    "{name} needs one webhook secret of their own"
                )));
            }
            signers.insert(name, (identity, secret));
        }
        if !self.endpoints.is_empty() && !site.is_known() {
            return Err(invalid(
                "a webhook links to the console, so the server needs a `url`",
            ));
        }
        if self.openid.is_some() && !site.is_known() {
            return Err(invalid(
                "a sign-in comes back to the console, so the server needs a `url`",
            ));
        }
        let (store, groups) = (self.gate.store(), Arc::new(self.groups));
        let operator = self
            .gate
            .operator()
            .masking(&self.secrets)
            .with_groups(groups.clone());
        let log = match earlier {
            Some(earlier) => earlier.log.read_by(operator.reader()),
            None => Log::new(operator.reader()),
        };
        let mut outboxes: Vec<Outbox> = Vec::new();
        for endpoint in self.endpoints {
            let name = endpoint.name();
            if outboxes.iter().any(|other| other.name() == name) {
                return Err(invalid(format!("two webhooks are called {name}")));
            }
            outboxes.push(Outbox::open(endpoint, store.clone()).await?);
        }
        Ok(Server(
            Arc::new(Settings {
                gate: self.gate,
                calls: self.calls,
                waits: Semaphore::new(stepgate_listen::most_connections() / 2).into(),
                store,
                reader: operator.reader(),
                operator,
                site,
                operators,
                removed: Default::default(),
                signers,
                prepare: self.prepare,
                report: self.report,
                max_body: self.max_body,
                quotas: Quotas::new(self.per_minute),
                openid: self.openid,
                groups,
                log,
                indexing: Once::new(),
                last_forms: Default::default(),
                metrics: earlier.map(|it| it.metrics.clone()).unwrap_or_default(),
                audits: Semaphore::new(AUDITS_AT_ONCE),
                stopping: CancellationToken::new(),
            }),
            outboxes.into(),
        ))
    }
}

fn invalid(message: impl Into<String>) -> Error {
    InvalidInput::new(message).into()
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder")
            .field("url", &self.url)
            .finish_non_exhaustive()
    }
}
