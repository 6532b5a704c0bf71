//! Keeping one connection to a server open, and its list of tools fresh.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::connection::Connection;
use crate::listing::Listing;
use crate::{Server, ServerError};

/// How long a server has to start and to list its tools. `npx` may have to install it first.
pub(crate) const STARTUP_TIMEOUT: Duration = Duration::from_secs(60);
/// A server need not say that its tools changed, so a list is believed only this long.
const LIST_LIFETIME: Duration = Duration::from_secs(5);

/// How fresh the list of tools must be for a caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Freshness {
    Recent,
    /// Lists again over HTTP, which also detects an expired session before a mutation is sent.
    NowOverHttp,
    Now,
}

#[derive(Default)]
pub(crate) struct Slot {
    link: Mutex<Option<Link>>,
    listing: parking_lot::Mutex<Option<(Arc<Listing>, Instant)>>,
    /// A call has been sent, so the server may have state that a restart would lose.
    is_in_use: AtomicBool,
}

struct Link {
    connection: Arc<Connection>,
    listed_at: Option<Instant>,
}

impl Link {
    fn is_busy(&self) -> bool {
        Arc::strong_count(&self.connection) > 1
    }
}

impl Slot {
    /// What the server last listed, and when.
    pub(crate) fn listing(&self) -> Option<(Arc<Listing>, Instant)> {
        self.listing.lock().clone()
    }

    pub(crate) fn note_call(&self) {
        self.is_in_use.store(true, Ordering::Relaxed);
    }

    /// While the link is locked, its tools are being listed anyway.
    pub(crate) fn is_stale(&self) -> bool {
        let is_stale = |link: &Link| link.connection.is_stale() && !link.connection.is_closed();
        (self.link.try_lock()).is_ok_and(|link| link.as_ref().is_some_and(is_stale))
    }

    /// Its connection, if it has one.
    pub(crate) async fn connection(&self) -> Option<Arc<Connection>> {
        Some(self.link.lock().await.as_ref()?.connection.clone())
    }

    pub(crate) async fn connect(
        &self,
        server: &Server,
        freshness: Freshness,
    ) -> Result<(Arc<Connection>, Arc<Listing>), ServerError> {
        let deadline = Instant::now() + STARTUP_TIMEOUT;
        let mut place = within(deadline, async { Ok(self.link.lock().await) }).await?;
        if let Some(link) = place.as_mut().filter(|link| !link.connection.is_closed()) {
            match within(deadline, self.refresh(server, link, freshness)).await {
                Ok(listing) => return Ok((link.connection.clone(), listing)),
                // Reconnecting would cut a call short, or start a second server beside it.
                Err(error)
                    if link.connection.is_stdio()
                        && !link.connection.is_closed()
                        && link.is_busy() =>
                {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        *place = None;
        // A program may not be able to run twice, and may have been started before any host came.
        if let Some(plain) = server.plain_slot() {
            Box::pin(plain.close_if_unused()).await;
        }
        // Boxed, or its size would be part of every call's future.
        let opening = Box::pin(Connection::open(server));
        let mut link = Link {
            connection: Arc::new(within(deadline, opening).await?),
            listed_at: None,
        };
        let listing = within(deadline, self.refresh(server, &mut link, freshness)).await?;
        Ok((place.insert(link).connection.clone(), listing))
    }

    pub(crate) async fn close(&self) {
        let link = self.link.lock().await.take();
        if let Some(link) = link {
            link.connection.close().await;
        }
    }

    async fn close_if_unused(&self) {
        let is_unused =
            |link: &mut Link| !self.is_in_use.load(Ordering::Relaxed) && !link.is_busy();
        let place = self.link.try_lock().ok();
        if let Some(link) = place.and_then(|mut place| place.take_if(is_unused)) {
            link.connection.close().await;
        }
    }

    async fn refresh(
        &self,
        server: &Server,
        link: &mut Link,
        freshness: Freshness,
    ) -> Result<Arc<Listing>, ServerError> {
        let connection = &link.connection;
        let may_do = freshness == Freshness::Recent
            || (freshness == Freshness::NowOverHttp && connection.is_stdio());
        let age = link.listed_at.map(|at| at.elapsed());
        if !connection.take_staleness()
            && may_do
            && age.is_some_and(|age| age < LIST_LIFETIME)
            && let Some((listing, _)) = self.listing()
        {
            return Ok(listing);
        }
        link.listed_at = None;
        let listing = Arc::new(Box::pin(Listing::of(connection)).await?);
        let now = *link.listed_at.insert(Instant::now());
        let before = self.listing.lock().replace((listing.clone(), now));
        if before.is_none_or(|(before, _)| before != listing) {
            server.note_new_tools();
        }
        Ok(listing)
    }
}

pub(crate) async fn within<T>(
    deadline: Instant,
    work: impl Future<Output = Result<T, ServerError>>,
) -> Result<T, ServerError> {
    let done = timeout_at(deadline, work).await;
    done.unwrap_or_else(|_| Err(timed_out()))
}

pub(crate) fn timed_out() -> ServerError {
    ServerError::new("the server did not answer in time")
}
