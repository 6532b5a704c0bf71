//! Turns the events of all runs into the notices that one endpoint is owed.
//!
//! The notices and the cursor are keyed rows that change in one commit. So a crash loses no notice, and
//! only one of several servers creates each.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stepgate_core::store::{Cursor, RowQuery, RowWrite, Store, StoreError};
use stepgate_core::{Error, Timestamp};

use super::sender::{AFTER_FAILURE, Sender};
use super::{Endpoint, Notice, commit, encode};
use crate::Trouble;
use crate::settings::Settings;

const POLL: Duration = Duration::from_millis(250);
/// How long events are left to gather, so that a busy store is read in batches.
const BATCH_DELAY: Duration = Duration::from_millis(20);
const BATCH: usize = 256;
/// How many events that led to no notice may be read again after a restart.
const MAX_UNSAVED: usize = 4096;
/// How far writers' clocks may differ, where the place is known only by its time.
const SKEW: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Place {
    cursor: Cursor,
    /// The time of the last event before the cursor, for when the runs move to another store.
    reached: Timestamp,
    /// After such a move, the events before this were dealt with in the old store.
    ignore_before: Option<Timestamp>,
}

/// The current place, which may be ahead of the stored one.
struct Progress {
    place: Place,
    version: u64,
    unsaved: usize,
}

pub(crate) struct Outbox {
    store: Arc<dyn Store>,
    key: String,
    sender: Sender,
}

impl Outbox {
    pub(crate) async fn open(endpoint: Endpoint, store: Arc<dyn Store>) -> Result<Self, Error> {
        let outbox = Self {
            key: format!("webhook/{}/place", endpoint.name()),
            sender: Sender::new(endpoint, store.clone()),
            store,
        };
        outbox.load().await?;
        Ok(outbox)
    }

    pub(crate) fn name(&self) -> &str {
        self.sender.endpoint.name()
    }

    pub(crate) async fn run(&self, server: &Settings) {
        let filling = async {
            loop {
                let Err(error) = self.fill(server).await;
                server.report(Trouble::Store(error));
                tokio::time::sleep(AFTER_FAILURE).await;
            }
        };
        tokio::join!(
            server.stopping.run_until_cancelled(filling),
            self.sender.run(server)
        );
    }

    async fn fill(&self, server: &Settings) -> Result<std::convert::Infallible, Error> {
        let mut watch = server.reader.watch();
        let mut progress = self.load().await?;
        loop {
            let place = &mut progress.place;
            let page = match server.reader.follow(&place.cursor, BATCH).await {
                Err(Error::Store(StoreError::ForeignCursor))
                    if place.cursor != Cursor::default() =>
                {
                    place.cursor = Cursor::default();
                    place.ignore_before = Some(place.reached.minus(SKEW));
                    continue;
                }
                page => page?,
            };
            let mut notices = BTreeMap::new();
            for (run, record) in &page.records {
                if place.ignore_before.is_some_and(|time| record.at < time) {
                    continue;
                }
                place.reached = record.at;
                match Notice::all_of(run, record, &self.sender.endpoint, server).await {
                    Err(Error::NotFound(_)) => {}
                    // Skip it: a retry would fail again, and hold up the notices of every other run.
                    Err(error @ (Error::Damaged(_) | Error::Store(StoreError::Format(_)))) => {
                        server.report(Trouble::Store(error))
                    }
                    notice => notices.extend(notice?),
                }
            }
            place.cursor = page.cursor;
            progress.unsaved += page.records.len();
            if !notices.is_empty() || progress.unsaved >= MAX_UNSAVED {
                progress = self.save(progress, notices).await?;
            }
            if page.records.is_empty() && watch.wait(POLL).await {
                tokio::time::sleep(BATCH_DELAY).await;
            }
        }
    }

    /// Saves the place and the notices. If another server saved first, this continues from that server's
    /// place.
    async fn save(
        &self,
        progress: Progress,
        notices: BTreeMap<String, Notice>,
    ) -> Result<Progress, Error> {
        let mut rows = vec![self.write(&progress.place, progress.version)?];
        for (id, notice) in notices {
            rows.extend(self.sender.post(id, &notice)?);
        }
        if !commit(&*self.store, rows).await? {
            return self.load().await;
        }
        self.sender.wake();
        Ok(Progress {
            version: progress.version + 1,
            unsaved: 0,
            ..progress
        })
    }

    /// Loads the stored place. A new endpoint starts from now.
    async fn load(&self) -> Result<Progress, Error> {
        loop {
            if let Some(row) = self.store.rows(&RowQuery::at(&self.key)).await?.pop() {
                let unreadable = |error| {
                    StoreError::Format(format!("the row {} cannot be read: {error}", row.key))
                };
                return Ok(Progress {
                    place: serde_json::from_slice(&row.value).map_err(unreadable)?,
                    version: row.version,
                    unsaved: 0,
                });
            }
            let now = Place {
                reached: self.store.now(),
                cursor: self.store.present().await?,
                ignore_before: None,
            };
            commit(&*self.store, [self.write(&now, 0)?]).await?;
        }
    }

    fn write(&self, place: &Place, version: u64) -> Result<RowWrite, StoreError> {
        Ok(RowWrite::replace(&self.key, version, encode(place)?))
    }
}
