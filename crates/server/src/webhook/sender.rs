//! Delivers the notices that one endpoint is owed.
//!
//! Each notice is a keyed row, and its key says when it is due. A server takes a notice by moving its
//! due time past the end of the attempt. If that server dies, the notice falls due again.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stepgate_core::store::{
    Page, Row, RowChange, RowCondition, RowQuery, RowWrite, Store, StoreError,
};
use stepgate_core::{ApprovalId, ApprovalView, RunId, Timestamp};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::endpoint::TIMEOUT;
use super::{Endpoint, Notice, commit, encode, sortable};
use crate::Trouble;
use crate::settings::Settings;

pub(super) const AFTER_FAILURE: Duration = Duration::from_secs(2);
const AT_ONCE: usize = 16;
const POLL: Duration = Duration::from_millis(500);
/// How long a notice stays with the server that took it.
const HELD_FOR: Duration = TIMEOUT.saturating_mul(2);

#[derive(Debug, Serialize, Deserialize)]
struct Delivery {
    id: String,
    run: RunId,
    body: String,
    attempts: usize,
    /// It is dropped once this approval no longer waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    while_pending: Option<ApprovalId>,
}

#[derive(Clone)]
pub(super) struct Sender {
    pub(super) endpoint: Endpoint,
    store: Arc<dyn Store>,
    prefix: String,
    posted: Arc<Notify>,
}

impl Sender {
    pub(super) fn new(endpoint: Endpoint, store: Arc<dyn Store>) -> Self {
        Self {
            prefix: format!("webhook/{}/due/", endpoint.name()),
            endpoint,
            store,
            posted: Arc::default(),
        }
    }

    /// The rows that make `notice` due now, and any reminder of it later.
    pub(super) fn post(&self, id: String, notice: &Notice) -> Result<Vec<RowWrite>, StoreError> {
        let row = |id, notice: &Notice, while_pending, time| {
            let body = self.endpoint.body(notice).map_err(StoreError::failed)?;
            let run = notice.run().clone();
            self.due(
                &Delivery {
                    id,
                    run,
                    body,
                    attempts: 0,
                    while_pending,
                },
                time,
            )
        };
        let reminder = self
            .endpoint
            .remind_after
            .and_then(|wait| notice.reminder(wait));
        let later = reminder
            .map(|(it, approval)| row(format!("{id}_again"), &it, Some(approval), it.timestamp));
        [row(id, notice, None, self.store.now())]
            .into_iter()
            .chain(later)
            .collect()
    }

    pub(super) fn wake(&self) {
        self.posted.notify_one();
    }

    /// Sends due notices until the server stops, and then finishes the attempts in flight.
    pub(super) async fn run(&self, server: &Settings) {
        let mut sending = JoinSet::new();
        while !server.stopping.is_cancelled() {
            while sending.try_join_next().is_some() {}
            let rest = match self.start_due(&mut sending, server).await {
                Ok(0) => POLL,
                Ok(_) => continue,
                Err(error) => {
                    server.report(Trouble::Store(error.into()));
                    AFTER_FAILURE
                }
            };
            tokio::select! {
                _ = tokio::time::timeout(rest, self.posted.notified()) => {}
                Some(_) = sending.join_next() => {}
                () = server.stopping.cancelled() => {}
            }
        }
        while sending.join_next().await.is_some() {}
    }

    /// Starts as many attempts as there is room for, and says how many notices it looked at.
    async fn start_due(
        &self,
        sending: &mut JoinSet<()>,
        server: &Settings,
    ) -> Result<usize, StoreError> {
        let now = sortable(self.store.now());
        let mut query = RowQuery::between(&self.prefix, format!("{}{now}0", self.prefix));
        query.limit = AT_ONCE - sending.len();
        if query.limit == 0 {
            return Ok(0);
        }
        let due = self.store.rows(&query).await?;
        for row in &due {
            let Some((delivery, release)) = self.take(row).await? else {
                continue;
            };
            let (sender, report) = (self.clone(), server.report.clone());
            sending.spawn(async move {
                if let Err(trouble) = sender.deliver(delivery, release).await {
                    report(trouble);
                }
            });
        }
        Ok(due.len())
    }

    /// Takes a due notice, and returns it with the write that removes it. Returns `None` if another
    /// server took it first, or if it is no news any more.
    async fn take(&self, row: &Row) -> Result<Option<(Delivery, RowWrite)>, StoreError> {
        let is_unchanged = RowCondition::Version(row.version);
        let taken = RowWrite::new(&row.key, is_unchanged, RowChange::Delete);
        let Ok(mut delivery) = serde_json::from_slice::<Delivery>(&row.value) else {
            // Move the row out of the queue. Otherwise enough unreadable rows would block it for ever.
            let key = row.key.replacen("/due/", "/unreadable/", 1);
            let aside = RowWrite::put(key, row.value.clone());
            commit(&*self.store, [taken, aside]).await?;
            let problem = format!("the row {} cannot be read", row.key);
            return Err(StoreError::Format(problem));
        };
        if !self.is_still_news(&delivery).await? {
            return commit(&*self.store, [taken]).await.map(|_| None);
        }
        delivery.attempts = delivery.attempts.saturating_add(1);
        let held = self.due(&delivery, self.store.now().plus(HELD_FOR))?;
        let release = RowWrite::new(&held.key, RowCondition::Version(1), RowChange::Delete);
        let is_ours = commit(&*self.store, [taken, held]).await?;
        Ok(is_ours.then_some((delivery, release)))
    }

    async fn is_still_news(&self, delivery: &Delivery) -> Result<bool, StoreError> {
        let Some(id) = delivery.while_pending else {
            return Ok(self.store.head(&delivery.run).await?.is_some());
        };
        let rows = self
            .store
            .approvals(Some(&delivery.run), Page::default())
            .await?;
        let mut pending = rows
            .iter()
            .flat_map(|row| serde_json::from_slice::<ApprovalView>(row));
        Ok(pending.any(|it| it.id == id && it.expires_at.is_none_or(|end| self.store.now() < end)))
    }

    async fn deliver(&self, delivery: Delivery, release: RowWrite) -> Result<(), Trouble> {
        let failed = |error: StoreError| Trouble::Store(error.into());
        let (id, body) = (&delivery.id, &delivery.body);
        let Err(cause) = self.endpoint.send(id, body, self.store.now()).await else {
            return commit(&*self.store, [release])
                .await
                .map(drop)
                .map_err(failed);
        };
        let wait = self.endpoint.wait_after(delivery.attempts);
        let retry_at = self.store.now().plus(wait);
        let again = self.due(&delivery, retry_at).map_err(failed)?;
        if again.key != release.key {
            commit(&*self.store, [release, again])
                .await
                .map_err(failed)?;
        }
        Err(Trouble::Undelivered {
            endpoint: self.endpoint.name().to_owned(),
            id: delivery.id,
            attempt: delivery.attempts,
            cause,
        })
    }

    fn due(&self, delivery: &Delivery, time: Timestamp) -> Result<RowWrite, StoreError> {
        let key = format!("{}{}/{}", self.prefix, sortable(time), delivery.id);
        Ok(RowWrite::put(key, encode(delivery)?))
    }
}
