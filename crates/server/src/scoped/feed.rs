//! Waiting for runs' events.

use std::collections::HashMap;
use std::time::Duration;

use stepgate_core::store::{Cursor, Record, StoreError, Watch};
use stepgate_core::{ApprovalView, Error, RunId, RunSummary, Timestamp};
use tokio::time::{Instant, timeout_at};

use super::ScopedStore;
use crate::Trouble;
use crate::access::StreamPermit;
use crate::decided::Decided;
use crate::problem::{Code, Problem, Result};

/// How often it looks for what other processes wrote, on a store that gives no hint of that.
const POLL: Duration = Duration::from_millis(250);
/// A stream ends after this long, so that its credential is checked again.
const LIFETIME: Duration = Duration::from_secs(300);
const BATCH: usize = 256;

/// Lets one stream wait for new events, and says when the stream must end.
pub(crate) struct StreamWaiter {
    scoped: ScopedStore,
    watch: Watch,
    ends: Instant,
    _permit: StreamPermit,
}

impl StreamWaiter {
    pub(crate) fn is_over(&self) -> bool {
        self.scoped.shared.stopping.is_cancelled() || Instant::now() >= self.ends
    }

    /// Waits until there may be new events.
    pub(crate) async fn wait(&mut self) {
        let stopping = &self.scoped.shared.stopping;
        stopping.run_until_cancelled(self.watch.wait(POLL)).await;
    }

    /// Reports an error that happens after the response has begun.
    pub(crate) fn report(&self, problem: Problem) {
        if let Some(cause) = problem.cause {
            self.scoped.shared.report(Trouble::Store(*cause));
        }
    }
}

/// The events of all the runs that somebody may see.
pub(crate) struct Feed {
    pub(crate) waiter: StreamWaiter,
    cursor: Cursor,
    is_behind: bool,
}

impl ScopedStore {
    pub(crate) fn waiter(&self) -> Result<StreamWaiter> {
        Ok(StreamWaiter {
            _permit: self.shared.quotas.open_stream(&self.identity)?,
            scoped: self.clone(),
            watch: self.shared.reader.watch(),
            ends: Instant::now() + LIFETIME,
        })
    }

    /// A feed that starts after `cursor`, or else from now.
    pub(crate) async fn feed(&self, cursor: Option<Cursor>) -> Result<Feed> {
        let (waiter, reader) = (self.waiter()?, &self.shared.reader);
        let foreign = || Code::Invalid.because(StoreError::ForeignCursor);
        let cursor = match cursor {
            Some(cursor) if cursor.as_str().contains(char::is_control) => return Err(foreign()),
            Some(cursor) => match reader.follow(&cursor, 1).await {
                Err(Error::Store(StoreError::ForeignCursor)) => return Err(foreign()),
                tried => tried.map(|_| cursor)?,
            },
            None => reader.present().await?,
        };
        Ok(Feed {
            waiter,
            cursor,
            is_behind: false,
        })
    }
}

impl Feed {
    /// The position after the last event that was returned.
    pub(crate) fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    /// Some events, or none once the stream must end.
    pub(crate) async fn next(&mut self) -> Result<Vec<(RunId, Record)>> {
        while !self.waiter.is_over() {
            let scoped = &self.waiter.scoped;
            let page = scoped.shared.reader.follow(&self.cursor, BATCH).await?;
            let found = page.records.len();
            let visible = visible(scoped, page.records).await?;
            (self.cursor, self.is_behind) = (page.cursor, found == BATCH);
            if !visible.is_empty() {
                return Ok(visible);
            }
            if found == 0 {
                self.waiter.wait().await;
            }
        }
        Ok(Vec::new())
    }

    /// The next decisions, each with its run and its time. There are none if `wait` passes first.
    pub(crate) async fn next_decisions(
        &mut self,
        wait: Duration,
    ) -> Result<Vec<(RunSummary, Timestamp, Decided, ApprovalView)>> {
        let (until, mut decisions) = (Instant::now() + wait, Vec::new());
        loop {
            let (scoped, reader) = (&self.waiter.scoped, &self.waiter.scoped.shared.reader);
            let page = reader.follow(&self.cursor, BATCH).await?;
            for (run, record) in &page.records {
                let found = async {
                    let Some(decision) = Decided::by(run, record, reader).await.transpose() else {
                        return Ok(None);
                    };
                    // What is wrong with somebody else's run must not stop this reader.
                    let own = scoped.run(run).await?;
                    let (decided, approval) = decision?;
                    Ok(Some((own, record.at, decided, approval)))
                };
                match found.await {
                    Err(Problem {
                        code: Code::NotFound,
                        ..
                    }) => {}
                    found => decisions.extend(found?),
                }
            }
            self.cursor = page.cursor;
            let is_at_end = page.records.is_empty();
            if !decisions.is_empty()
                || self.waiter.is_over()
                || (is_at_end && Instant::now() >= until)
            {
                return Ok(decisions);
            }
            if is_at_end {
                let _ = timeout_at(until, self.waiter.wait()).await;
            }
        }
    }

    /// Skips any backlog, for a client that only needs to know that something changed.
    pub(crate) async fn catch_up(&mut self) -> Result<()> {
        if self.is_behind {
            self.cursor = self.waiter.scoped.shared.reader.present().await?;
        }
        Ok(())
    }
}

async fn visible(
    scoped: &ScopedStore,
    mut records: Vec<(RunId, Record)>,
) -> Result<Vec<(RunId, Record)>> {
    if !scoped.is_confined() {
        return Ok(records);
    }
    let mut seen = HashMap::new();
    for (run, _) in &records {
        if !seen.contains_key(run) {
            let is_visible = match scoped.run(run).await {
                Err(problem) if problem.code == Code::NotFound => false,
                found => found.map(|_| true)?,
            };
            seen.insert(run.clone(), is_visible);
        }
    }
    records.retain(|(run, _)| seen.get(run) == Some(&true));
    Ok(records)
}
