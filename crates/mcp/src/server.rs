//! One server, through any number of connections.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use futures_util::future::join_all;
use parking_lot::Mutex;
use stepgate_core::{Digest, InvalidInput, ToolSpec};
use tokio::sync::watch;

use crate::attendance::{Attendance, SoleHost};
use crate::connection::Connection;
use crate::endpoint::Target;
use crate::listing::Listing;
use crate::oauth::Login;
use crate::secrets::ServerSecrets;
use crate::slot::{Freshness, Slot};
use crate::transport::tap::Tap;
use crate::{Definition, Endpoint, Host, Offer, ServerError};

const MAX_NAME_CHARS: usize = 32;

/// An MCP server. It connects when it is needed, and again after a connection is lost. Cloning is
/// cheap. A program is ended when the last clone is dropped, or this process dies.
#[derive(Clone)]
pub struct Server {
    inner: Arc<Inner>,
    offer: Offer,
    host: Option<Arc<dyn Host>>,
}

struct Inner {
    name: String,
    endpoint: Endpoint,
    login: Option<Arc<Login>>,
    /// A server learns at its start what it may ask, so each offer has a connection of its own.
    slots: Mutex<BTreeMap<Offer, Arc<Slot>>>,
    is_retired: AtomicBool,
    sole_host: SoleHost,
    tools_changed: watch::Sender<()>,
    lookups_changed: watch::Sender<()>,
}

impl Server {
    /// `name` begins the names of its tools. It is 1 to 32 letters, digits, `_` or `-`.
    pub fn new(name: impl Into<String>, endpoint: Endpoint) -> Result<Self, InvalidInput> {
        let name = name.into();
        Self::check_name(&name)?;
        let inner = Arc::new(Inner {
            login: Login::of(&name, &endpoint).map(Arc::new),
            name,
            endpoint,
            slots: Mutex::default(),
            is_retired: AtomicBool::new(false),
            sole_host: SoleHost::default(),
            tools_changed: watch::Sender::default(),
            lookups_changed: watch::Sender::default(),
        });
        Ok(Self {
            inner,
            offer: Offer::default(),
            host: None,
        })
    }

    /// Says why a server cannot have this name, if it cannot.
    pub fn check_name(name: &str) -> Result<(), InvalidInput> {
        if name.len() > MAX_NAME_CHARS || ToolSpec::check_name(name).is_err() {
            return Err(InvalidInput::new(format!(
                "a server's name is 1 to {MAX_NAME_CHARS} letters, digits, `_` or `-`"
            )));
        }
        Ok(())
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.inner.name
    }

    /// Whether it is a program that this process starts.
    pub fn is_program(&self) -> bool {
        matches!(self.endpoint().place, Target::Command(_))
    }

    /// This server as a host with this offer meets it. By default nothing is offered.
    #[must_use]
    pub fn offering(&self, offer: Offer) -> Self {
        Self {
            offer,
            ..self.clone()
        }
    }

    /// This server as `host` meets it. The questions that its requests cause go to that host.
    #[must_use]
    pub fn for_host(&self, host: Arc<dyn Host>) -> Self {
        Self {
            inner: self.inner.clone(),
            offer: host.offer(),
            host: Some(host),
        }
    }

    /// Says that all requests are one host's, which then also gets what the server sends between them.
    pub fn serve_only(&self, host: Weak<dyn Host>) {
        *self.inner.sole_host.lock() = Some(host);
    }

    /// Whether `other` has the same name, and is reached in the same way with the same secrets.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.name() == other.name() && self.endpoint().is_same_as(other.endpoint())
    }

    /// Its tools as it lists them now, by name.
    pub async fn definitions(&self) -> Result<Vec<Definition>, ServerError> {
        let (_, listing) = self.ready(Freshness::Now).await?;
        Ok(listing
            .tools
            .values()
            .map(|(tool, _)| tool.clone())
            .collect())
    }

    /// Whether it has listed its tools under this offer.
    pub fn has_listed(&self) -> bool {
        self.listing().is_some()
    }

    /// What it tells a model about its tools. This is known once it has listed them.
    pub fn instructions(&self) -> Option<String> {
        self.listing()?.instructions.clone()
    }

    /// Whether it is running, and its last list of tools is in doubt, as after it has said that they changed.
    pub fn is_stale(&self) -> bool {
        let slot = self.inner.slots.lock().get(&self.offer).cloned();
        slot.is_some_and(|slot| slot.is_stale())
    }

    /// Resolves the next time that the server's list of tools is said or found to have changed.
    pub fn changed(&self) -> impl Future<Output = ()> + Send + use<> {
        self.next(&self.inner.tools_changed)
    }

    /// Resolves the next time that the server says that its resources or prompts have changed.
    pub fn lookups_changed(&self) -> impl Future<Output = ()> + Send + use<> {
        self.next(&self.inner.lookups_changed)
    }

    fn next(&self, changes: &watch::Sender<()>) -> impl Future<Output = ()> + Send + use<> {
        let (mut changes, own) = (changes.subscribe(), self.inner.clone());
        async move {
            let _ = changes.changed().await;
            drop(own);
        }
    }

    /// Tells it that its host's roots have changed, if it is running.
    pub async fn announce_roots(&self) {
        if let Some(connection) = self.slot().connection().await {
            connection.announce_roots().await;
        }
    }

    /// Ends its sessions, or ends its program: that has its stdin closed, then gets `SIGTERM`, and is then
    /// killed, with two seconds for each step.
    pub async fn close(&self) {
        join_all(self.slots().iter().map(|slot| slot.close())).await;
    }

    /// As [`close`](Self::close), but it lets the calls that are under way finish, and does not wait.
    pub fn retire(&self) {
        let mut slots = self.inner.slots.lock();
        self.inner.is_retired.store(true, Ordering::Relaxed);
        slots.clear();
    }

    /// What it last listed under this offer.
    pub(crate) fn listing(&self) -> Option<Arc<Listing>> {
        let (listing, _) = self.inner.slots.lock().get(&self.offer)?.listing()?;
        Some(listing)
    }

    /// Its latest listing that has `tool`, under any offer. If none has, it is the latest of all.
    pub(crate) fn listing_with(&self, tool: &str) -> Option<Arc<Listing>> {
        let slots = self.inner.slots.lock();
        let listings = slots.values().filter_map(|slot| slot.listing());
        let latest = listings.max_by_key(|(listing, at)| (listing.tools.contains_key(tool), *at));
        latest.map(|(listing, _)| listing)
    }

    /// Whether it lists a tool with this fingerprint under any offer, or has not listed any yet.
    pub(crate) fn may_have(&self, fingerprint: &Digest) -> bool {
        let listings = Vec::from_iter(self.slots().iter().filter_map(|slot| slot.listing()));
        let mut tools = listings
            .iter()
            .flat_map(|(listing, _)| listing.tools.values());
        listings.is_empty() || tools.any(|(_, own)| own == fingerprint)
    }

    /// A connection, and what it lists, which is as fresh as asked.
    pub(crate) async fn ready(
        &self,
        freshness: Freshness,
    ) -> Result<(Arc<Connection>, Arc<Listing>), ServerError> {
        let connected = self.slot().connect(self, freshness).await;
        connected.map_err(|error| self.masked(error))
    }

    pub(crate) fn note_call(&self) {
        self.slot().note_call();
    }

    pub(crate) fn note_new_tools(&self) {
        self.inner.tools_changed.send_replace(());
    }

    pub(crate) fn masked(&self, error: ServerError) -> ServerError {
        error.masked(|text| self.secrets().mask(text))
    }

    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.inner.endpoint
    }

    pub(crate) fn secrets(&self) -> &ServerSecrets {
        &self.inner.endpoint.secrets
    }

    pub(crate) fn login(&self) -> Option<Arc<Login>> {
        self.inner.login.clone()
    }

    pub(crate) fn offer(&self) -> Offer {
        self.offer
    }

    pub(crate) fn host(&self) -> Option<Arc<dyn Host>> {
        self.host.clone()
    }

    pub(crate) fn new_tap(&self) -> Tap {
        Tap {
            server: self.name().to_owned(),
            attendance: Attendance::new(self.inner.sole_host.clone()),
            secrets: self.secrets().clone(),
            lookups_changed: self.inner.lookups_changed.clone(),
            tools_changed: self.inner.tools_changed.clone(),
            is_stale: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            lacks_roots: AtomicBool::new(false),
        }
    }

    fn slot(&self) -> Arc<Slot> {
        let mut slots = self.inner.slots.lock();
        // A connection of a retired server ends with the request that needed it.
        if self.inner.is_retired.load(Ordering::Relaxed) {
            return Arc::default();
        }
        slots.entry(self.offer).or_default().clone()
    }

    /// The slot for hosts that offer nothing.
    pub(crate) fn plain_slot(&self) -> Option<Arc<Slot>> {
        self.inner.slots.lock().get(&Offer::default()).cloned()
    }

    fn slots(&self) -> Vec<Arc<Slot>> {
        self.inner.slots.lock().values().cloned().collect()
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("name", &self.inner.name)
            .field("endpoint", &self.inner.endpoint)
            .finish()
    }
}
