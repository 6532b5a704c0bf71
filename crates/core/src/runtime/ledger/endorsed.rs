//! Records that are older than the audit key.
//!
//! A journal is never rewritten. So a new key endorses each earlier record with a tag, and the tags are kept in keyed
//! rows. The old key is then worth nothing, and checkpoints still hold.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Ledger;
use crate::machine::journal::Tip;
use crate::store::{Record, Row, RowQuery, RowWrite};
use crate::{Error, Fault, RunId};

const TAG_BYTES: usize = 16;
const TAGS_PER_ROW: usize = 1024;

/// The row of tags that was read last.
#[derive(Clone, Default)]
pub(crate) struct Endorsements(Arc<Mutex<Option<Row>>>);

impl Ledger {
    /// Checks that `record` is the one that follows `tip`.
    pub(crate) async fn check(
        &self,
        run: &RunId,
        tip: Tip,
        record: &Record,
    ) -> Result<Result<(), Fault>, Error> {
        let checked = self.chain.check(run, tip, record);
        // Boxed, since this future is made for every event.
        let may_be_older = checked == Err(Fault::Altered) && self.chain.0.is_some();
        if may_be_older && Box::pin(self.is_endorsed(run, tip, record)).await? {
            return Ok(Ok(()));
        }
        Ok(checked)
    }

    async fn is_endorsed(&self, run: &RunId, tip: Tip, record: &Record) -> Result<bool, Error> {
        let (tag, index) = (
            self.chain.endorsement(run, tip.hash, record),
            tip.position as usize,
        );
        let key = key(run, index / TAGS_PER_ROW);
        let has_it = |row: &Row| {
            let mut tags = row.value.chunks(TAG_BYTES);
            row.key == key && tags.nth(index % TAGS_PER_ROW) == Some(&tag.as_bytes()[..TAG_BYTES])
        };
        if self.endorsements.0.lock().as_ref().is_some_and(has_it) {
            return Ok(true);
        }
        let row = self.store.rows(&RowQuery::at(&key)).await?.pop();
        let is_endorsed = row.as_ref().is_some_and(has_it);
        *self.endorsements.0.lock() = row;
        Ok(is_endorsed)
    }

    /// The rows in which this ledger's key endorses the first `events` records of `run`. Each is checked under the
    /// key of `old` as it is read.
    pub(crate) async fn endorsing(
        &self,
        old: &Self,
        run: &RunId,
        events: u64,
    ) -> Result<Result<Vec<RowWrite>, Fault>, Error> {
        let (mut tip, mut tags) = (Tip::EMPTY, Vec::new());
        while tip.position < events {
            let records = self.page_after(run, tip.position, events).await?;
            if records.is_empty() {
                return Ok(Err(Fault::Missing));
            }
            for record in &records {
                if let Err(fault) = old.check(run, tip, record).await? {
                    return Ok(Err(fault));
                }
                tags.extend(&self.chain.endorsement(run, tip.hash, record).as_bytes()[..TAG_BYTES]);
                tip = Tip::of(record);
            }
        }
        let rows = tags.chunks(TAG_BYTES * TAGS_PER_ROW).enumerate();
        Ok(Ok(rows
            .map(|(number, tags)| RowWrite::put(key(run, number), tags.to_vec()))
            .collect()))
    }

    /// The writes that remove the tags of a run that is gone.
    pub(crate) async fn removing_endorsements(&self, run: &RunId) -> Result<Vec<RowWrite>, Error> {
        let rows = self.rows_below(&format!("endorsed/{run}")).await?;
        Ok(rows
            .into_iter()
            .map(|row| RowWrite::delete(row.key))
            .collect())
    }
}

fn key(run: &RunId, number: usize) -> String {
    format!("endorsed/{run}/{number}")
}
