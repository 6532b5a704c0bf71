//! The tracers of all runs: kept for the runs that are busy, and made anew from the journal for
//! the rest.

use std::collections::HashMap;

use stepgate_core::journal::{Entry, Event, Parent, RunStarted};
use stepgate_core::store::{MAX_PAGE, Page, Record};
use stepgate_core::{Error, Reader, RunId};

use super::ids::{Lineage, Trace, remote_span};
use super::tracer::{Telemetry, Tracer};
use crate::attributes::Content;

/// How many tracers outlast a batch. Each holds its run's state.
const KEPT: usize = 1024;
/// Far more than runs can nest, so that a damaged journal cannot lead in a circle.
const MAX_ANCESTORS: usize = 64;

#[derive(Debug)]
pub(crate) struct Runs {
    reader: Reader,
    content: Content,
    /// Each tracer, with the value of `records` when it was last used.
    tracers: HashMap<RunId, (Tracer, u64)>,
    records: u64,
}

impl Runs {
    pub(crate) fn new(reader: Reader, content: Content) -> Self {
        Self {
            reader,
            content,
            tracers: HashMap::new(),
            records: 0,
        }
    }

    /// What `batch` gives rise to, whatever batches came before it.
    pub(crate) async fn trace(&mut self, batch: &[(RunId, Record)]) -> Result<Telemetry, Error> {
        let mut out = Telemetry::default();
        for (run, record) in batch {
            let mut tracer = match self.tracers.remove(run) {
                Some((tracer, _)) if tracer.position() + 1 == record.position => tracer,
                _ => self.tracer_before(run, record).await?,
            };
            self.feed(&mut tracer, record, &mut out).await?;
            self.records += 1;
            self.tracers.insert(run.clone(), (tracer, self.records));
        }
        self.forget_idle();
        Ok(out)
    }

    fn forget_idle(&mut self) {
        self.tracers.retain(|_, (tracer, _)| !tracer.has_ended());
        if self.tracers.len() > KEPT {
            let mut uses: Vec<_> = self.tracers.values().map(|(_, used)| *used).collect();
            let (_, oldest_kept, _) = uses.select_nth_unstable(self.tracers.len() - KEPT);
            self.tracers.retain(|_, (_, used)| used >= oldest_kept);
        }
    }

    async fn feed(
        &self,
        tracer: &mut Tracer,
        record: &Record,
        out: &mut Telemetry,
    ) -> Result<(), Error> {
        let entry = self.reader.decode(record).await?.ok();
        tracer.take(record, entry.as_ref(), out);
        Ok(())
    }

    /// A tracer that has replayed the run's stored records before `next`.
    async fn tracer_before(&self, run: &RunId, next: &Record) -> Result<Tracer, Error> {
        let mut page = self.records(run, 0, next.position).await?;
        let lineage = self.lineage(run, page.first().unwrap_or(next)).await?;
        let mut tracer = Tracer::new(run.clone(), lineage, self.content);
        while !page.is_empty() {
            let mut already_sent = Telemetry::default();
            for record in &page {
                self.feed(&mut tracer, record, &mut already_sent).await?;
            }
            page = self.records(run, tracer.position(), next.position).await?;
        }
        Ok(tracer)
    }

    /// A run whose parent has been pruned begins a trace of its own.
    async fn lineage(&self, run: &RunId, first: &Record) -> Result<Lineage, Error> {
        let mut lineage = Lineage {
            trace: Trace::of(run, first.at),
            caller: None,
            remote: started(first).and_then(|started| remote_span(&started.labels)),
        };
        let mut next = parent(first);
        for _ in 0..MAX_ANCESTORS {
            let Some(Parent { run, call, .. }) = next else {
                break;
            };
            let Some(first) = self.records(&run, 0, 2).await?.pop() else {
                break;
            };
            lineage.trace = Trace::of(&run, first.at);
            lineage.caller.get_or_insert((run, call));
            next = parent(&first);
        }
        Ok(lineage)
    }

    /// A page of the records between two positions. A pruned run has none.
    async fn records(&self, run: &RunId, after: u64, before: u64) -> Result<Vec<Record>, Error> {
        let count = before.saturating_sub(after).saturating_sub(1);
        if count == 0 {
            return Ok(Vec::new());
        }
        let page = Page::new(
            usize::try_from(after).unwrap_or(usize::MAX),
            usize::try_from(count).unwrap_or(MAX_PAGE),
        );
        match self.reader.events(run, page).await {
            Err(Error::NotFound(_)) => Ok(Vec::new()),
            records => records,
        }
    }
}

fn parent(first: &Record) -> Option<Parent> {
    started(first)?.parent
}

fn started(first: &Record) -> Option<RunStarted> {
    match Entry::decode(first).ok()?.event {
        Event::RunStarted(started) => Some(started),
        _ => None,
    }
}
