//! Reading journals back into state: whole, or a window on some steps.

use futures_util::future::join;

use super::Ledger;
use crate::machine::journal::{Entry, Event, Tip};
use crate::machine::run::StoredHead;
use crate::store::{Head, MAX_PAGE, Record};
use crate::{Damage, Error, Fault, Run, RunId};

/// How many records the search for a step reads at a time.
const PROBE: usize = 16;

/// A run and the last record that it was folded from.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub(crate) run: Run,
    pub(crate) tip: Tip,
}

/// Whether hashes are checked on the way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trust {
    /// For anything that will write or execute.
    Verify,
    /// For showing, which needs no audit key.
    AsStored,
}

impl Loaded {
    pub(crate) fn blank(id: RunId) -> Self {
        Self {
            run: Run::blank(id),
            tip: Tip::EMPTY,
        }
    }

    pub(crate) fn apply(&mut self, entry: &Entry, record: &Record) -> Result<(), Damage> {
        let applied = self.run.apply(entry);
        applied.map_err(|why| self.damage(Fault::Impossible(why.to_owned())))?;
        self.tip = Tip::of(record);
        Ok(())
    }

    pub(crate) fn damage(&self, fault: Fault) -> Damage {
        Damage {
            run: self.run.id().clone(),
            position: self.tip.position + 1,
            fault,
        }
    }
}

impl Ledger {
    pub(crate) async fn head(&self, id: &RunId) -> Result<Head, Error> {
        let head = self.store.head(id).await?;
        head.ok_or_else(|| Error::NotFound(id.clone()))
    }

    /// Folds the whole journal as of `head`, checking its chain.
    pub(crate) async fn load(&self, head: &Head) -> Result<Loaded, Error> {
        let mut loaded = Loaded::blank(head.run.clone());
        self.fold_to(&mut loaded, head.revision.max(1), Trust::Verify)
            .await?;
        Ok(loaded)
    }

    /// Folds only the last step, which is enough for a command that executes nothing.
    pub(crate) async fn load_tail(&self, head: &Head) -> Result<Loaded, Error> {
        let Some(stored_head) = Self::stored_head(head) else {
            return self.load(head).await;
        };
        let Some(position) = stored_head.step_position else {
            return self.load(head).await;
        };
        let step = stored_head.summary.step_count.saturating_sub(1);
        let mut loaded = self
            .window(&head.run, step, position, Trust::Verify)
            .await?;
        self.fold_to(&mut loaded, head.revision, Trust::Verify)
            .await?;
        loaded.run.inherit(stored_head);
        Ok(loaded)
    }

    pub(crate) fn stored_head(head: &Head) -> Option<StoredHead> {
        serde_json::from_slice(&head.index.body).ok()
    }

    /// Loads a run's first event and skips ahead to `position`, where `step` was decided.
    pub(crate) async fn window(
        &self,
        id: &RunId,
        step: usize,
        position: u64,
        trust: Trust,
    ) -> Result<Loaded, Error> {
        let mut loaded = Loaded::blank(id.clone());
        self.fold_to(&mut loaded, 1, trust).await?;
        let before = self.store.read(id, position.saturating_sub(1), 1).await?;
        let before = before
            .first()
            .ok_or_else(|| loaded.damage(Fault::Missing))?;
        loaded.tip = Tip::of(before);
        loaded.run.open_window(step, position);
        Ok(loaded)
    }

    /// Folds records up to `revision`. After an error, `loaded` holds all that came before it.
    pub(crate) async fn fold_to(
        &self,
        loaded: &mut Loaded,
        revision: u64,
        trust: Trust,
    ) -> Result<(), Error> {
        self.fold_showing(loaded, revision, trust, |_, _| {}).await
    }

    /// As [`fold_to`](Self::fold_to), and shows `see` each entry with the run that it follows.
    pub(crate) async fn fold_showing(
        &self,
        loaded: &mut Loaded,
        revision: u64,
        trust: Trust,
        mut see: impl FnMut(&Run, &Entry),
    ) -> Result<(), Error> {
        let id = loaded.run.id().clone();
        let page_after = |position| self.page_after(&id, position, revision);
        let mut records = page_after(loaded.tip.position).await?;
        while !records.is_empty() {
            // The store reads the next page while this one is folded.
            let next = page_after(loaded.tip.position + records.len() as u64);
            let fold = async {
                for record in &records {
                    let entry = self.next_entry(loaded, record, trust).await?;
                    see(&loaded.run, &entry);
                    loaded.apply(&entry, record)?;
                }
                Ok::<_, Error>(())
            };
            let (next, folded) = join(next, fold).await;
            folded?;
            records = next?;
        }
        if loaded.tip.position < revision {
            return Err(loaded.damage(Fault::Missing).into());
        }
        Ok(())
    }

    /// Some of the records after `position`, up to `revision`. There are none only at the end.
    pub(crate) async fn page_after(
        &self,
        id: &RunId,
        position: u64,
        revision: u64,
    ) -> Result<Vec<Record>, Error> {
        Ok(
            match revision.saturating_sub(position).min(MAX_PAGE as u64) {
                0 => Vec::new(),
                limit => self.store.read(id, position + 1, limit as usize).await?,
            },
        )
    }

    pub(crate) async fn fold(
        &self,
        loaded: &mut Loaded,
        record: &Record,
        trust: Trust,
    ) -> Result<Entry, Error> {
        let entry = self.next_entry(loaded, record, trust).await?;
        loaded.apply(&entry, record)?;
        Ok(entry)
    }

    /// The event in the record that follows `loaded`, with the specs of any tools that it names.
    pub(crate) async fn next_entry(
        &self,
        loaded: &Loaded,
        record: &Record,
        trust: Trust,
    ) -> Result<Entry, Error> {
        let damage = |fault| loaded.damage(fault);
        if trust == Trust::Verify {
            let checked = self.check(loaded.run.id(), loaded.tip, record).await?;
            checked.map_err(damage)?;
        }
        let mut entry = Entry::decode(record).map_err(damage)?;
        if let Some(tools) = entry.event.tools_mut() {
            // Boxed, since this future is made for every event and few of them name tools.
            match Box::pin(self.tool_set(tools.digest())).await? {
                Some(stored) => *tools = stored,
                None if trust == Trust::AsStored => {}
                None => return Err(damage(Fault::Specs).into()),
            }
        }
        Ok(entry)
    }

    /// Finds the position where `step` was decided, by binary search. Unreadable records are
    /// skipped.
    pub(crate) async fn find_step(&self, head: &Head, step: usize) -> Result<Option<u64>, Error> {
        let (mut low, mut high) = (1, head.revision + 1);
        while low < high {
            let middle = low + (high - low) / 2;
            match self.next_decision(&head.run, middle, high).await? {
                Some((found, position)) if found == step => return Ok(Some(position)),
                Some((found, position)) if found < step => low = position + 1,
                _ => high = middle,
            }
        }
        Ok(None)
    }

    async fn next_decision(
        &self,
        id: &RunId,
        mut from: u64,
        before: u64,
    ) -> Result<Option<(usize, u64)>, Error> {
        while from < before {
            let records = self.store.read(id, from, PROBE).await?;
            let Some(last) = records.last() else { break };
            from = last.position + 1;
            for entry in records.iter().flat_map(Entry::decode) {
                if let Event::Decided(decided) = entry.event {
                    return Ok((entry.position < before).then_some((decided.step, entry.position)));
                }
            }
        }
        Ok(None)
    }
}
