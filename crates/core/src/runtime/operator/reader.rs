//! Read models of runs. Nothing here writes.

use std::collections::{HashSet, VecDeque};

use crate::machine::journal::{Entry, Event, Journal};
use crate::machine::run::StoredHead;
use crate::machine::secret::EventMask;
use crate::runtime::ledger::{Ledger, Loaded, Trust};
use crate::store::{Head, Lease, Page, Record, RunQuery, Store, Topic, Watch};
use crate::{
    ApprovalView, Audit, AuditKey, Damage, Error, Mark, Run, RunId, RunSummary, Secrets, StepView,
};

/// Looks at the runs in a store.
///
/// Lists and pages are read from index rows and short stretches of the journal, so their cost does
/// not grow with a run's length. The exception is a run with [`Secrets`], which is read once to
/// find the values to mask. Only [`run`](Self::run) and [`verify`](Self::verify) check the chain.
#[derive(Clone, Debug)]
pub struct Reader {
    pub(crate) ledger: Ledger,
    pub(super) secrets: Secrets,
    pub(super) searched: super::secrets::Searched,
}

/// Some steps of a run.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct StepPage {
    /// The steps, oldest first. A late result that came after the page's last step is not in them.
    pub steps: Vec<StepView>,
    /// The record that cut the page short, if one could not be read.
    pub damage: Option<Damage>,
}

impl Reader {
    /// A reader of `store`.
    pub fn new(store: impl Store) -> Self {
        Self::of(Ledger::new(store))
    }

    pub(super) fn of(ledger: Ledger) -> Self {
        Self {
            ledger,
            secrets: Secrets::default(),
            searched: Default::default(),
        }
    }

    /// Gives it the key of a store whose chains are keyed.
    #[must_use]
    pub fn with_audit_key(mut self, key: AuditKey) -> Self {
        self.ledger.chain.0 = Some(key);
        self
    }

    /// Masks these fields too, in runs that were recorded before they were marked as secret. To
    /// list such a run, it reads its whole journal.
    #[must_use]
    pub fn masking(mut self, secrets: &Secrets) -> Self {
        self.secrets = self.secrets.union(secrets);
        self
    }

    /// Hints that some run has new events. Take it before the first look.
    pub fn watch(&self) -> Watch {
        self.ledger.store.watch(Topic::Events)
    }

    /// The runs that match `query`.
    pub async fn runs(&self, query: &RunQuery) -> Result<Vec<RunSummary>, Error> {
        let heads = self.ledger.store.heads(query).await?;
        let mut runs = Vec::with_capacity(heads.len());
        for head in &heads {
            runs.push(self.summarise(head).await?);
        }
        Ok(runs)
    }

    /// All the runs that match `query`, however many pages that takes.
    pub async fn all_runs(&self, query: RunQuery) -> Result<Vec<RunSummary>, Error> {
        self.runs_up_to(query, usize::MAX).await
    }

    /// As [`all_runs`](Self::all_runs), but at most `limit`. Only the offset of the query's page counts.
    pub async fn runs_up_to(
        &self,
        mut query: RunQuery,
        limit: usize,
    ) -> Result<Vec<RunSummary>, Error> {
        let (first, offset) = (query.after.take(), query.page.offset());
        let mut runs: Vec<RunSummary> = Vec::new();
        while runs.len() < limit {
            query.after = runs.last().map(|run| run.id.clone()).or(first.clone());
            query.page = Page::new(if runs.is_empty() { offset } else { 0 }, limit - runs.len());
            let found = self.runs(&query).await?;
            if let (Some(last), []) = (runs.last(), found.as_slice())
                && self.ledger.store.head(&last.id).await?.is_none()
            {
                // It was pruned meanwhile, so the one before it marks the place.
                runs.pop();
                continue;
            }
            let is_last = found.len() < query.page.limit();
            runs.extend(found);
            if is_last {
                break;
            }
        }
        Ok(runs)
    }

    /// The pending approvals of each of `runs`, such as a run's [open descendants](Self::open_descendants).
    pub async fn approvals_of(&self, runs: &[RunSummary]) -> Result<Vec<ApprovalView>, Error> {
        let mut approvals = Vec::new();
        for run in runs.iter().filter(|run| run.pending_approvals > 0) {
            approvals.extend(self.approvals(Some(&run.id), Page::default()).await?);
        }
        Ok(approvals)
    }

    /// One run at a glance.
    pub async fn summary(&self, run: &RunId) -> Result<RunSummary, Error> {
        self.summarise(&self.ledger.head(run).await?).await
    }

    /// All of a run's goal, of which a summary has only the start.
    pub async fn goal(&self, run: &RunSummary) -> Result<String, Error> {
        let first = self.ledger.store.read(&run.id, 1, 1).await?;
        let first = first.first().and_then(|record| Entry::decode(record).ok());
        Ok(match first.map(|entry| entry.event) {
            Some(Event::RunStarted(started)) => {
                let head = self.ledger.head(&run.id).await?;
                let values = self.secret_values(&head).await?;
                values.redactor(&self.secrets_of(&head)).text(&started.goal)
            }
            _ => run.goal.clone(),
        })
    }

    /// The children that a run waits for, and theirs in turn, each after its parent.
    pub async fn open_descendants(&self, run: &RunId) -> Result<Vec<RunSummary>, Error> {
        let mut next = VecDeque::from(stored_head(&self.ledger.head(run).await?).children);
        let (mut open, mut seen) = (Vec::new(), HashSet::new());
        while let Some(id) = next.pop_front() {
            // A summary is read as it is stored, and may name anything.
            if seen.insert(id.clone())
                && let Some(head) = self.ledger.store.head(&id).await?
                && !head.index.status.is_final()
            {
                next.extend(stored_head(&head).children);
                open.push(self.summarise(&head).await?);
            }
        }
        Ok(open)
    }

    /// A run's lease, which may have expired.
    pub async fn lease(&self, run: &RunId) -> Result<Option<Lease>, Error> {
        Ok(self.ledger.head(run).await?.lease)
    }

    /// A page of a run's steps.
    pub async fn steps(&self, run: &RunId, page: Page) -> Result<StepPage, Error> {
        let ledger = &self.ledger;
        let head = ledger.head(run).await?;
        let first = ledger.find_step(&head, page.offset()).await?;
        let window = match first {
            Some(position) => {
                ledger
                    .window(run, page.offset(), position, Trust::AsStored)
                    .await
            }
            None if page.offset() == 0 => Ok(Loaded::blank(run.clone())),
            None => return Ok(StepPage::default()),
        };
        let mut window = match window {
            Ok(window) => window,
            Err(error) => {
                return Ok(StepPage {
                    steps: Vec::new(),
                    damage: Some(damage(error)?),
                });
            }
        };
        window.run.hide(&self.secrets_of(&head));
        window.run.hide_values(self.secret_values(&head).await?);
        let next = ledger
            .find_step(&head, page.offset().saturating_add(page.limit()))
            .await?;
        let end = next.map_or(head.revision, |position| position - 1);
        let folded = ledger.fold_to(&mut window, end, Trust::AsStored).await;
        let steps = window.run.steps().take(page.limit());
        Ok(StepPage {
            steps: steps.map(|step| window.run.view_step(step)).collect(),
            damage: folded.err().map(damage).transpose()?,
        })
    }

    /// A page of a run's records, as they are stored but for their secrets. It may be shorter than
    /// asked without being the last. [`Entry::decode`] reads each.
    pub async fn events(&self, run: &RunId, page: Page) -> Result<Vec<Record>, Error> {
        let from = (page.offset() as u64).saturating_add(1);
        let records = self.ledger.store.read(run, from, page.limit()).await?;
        // Made after the read, so that it knows of every secret that these records may hold.
        let mask = self.mask_of(run).await?;
        Ok(records
            .into_iter()
            .map(|record| mask.record(record))
            .collect())
    }

    /// A mask for those of a run's records that were read before this call.
    pub(super) async fn mask_of(&self, run: &RunId) -> Result<EventMask, Error> {
        let head = self.ledger.head(run).await?;
        let values = self.secret_values(&head).await?;
        Ok(EventMask::new(&self.secrets_of(&head), &values))
    }

    /// All of a run's events and its state, as they are stored. See [`Journal::masked`].
    pub async fn journal(&self, run: &RunId) -> Result<Journal, Error> {
        self.journal_of(&self.ledger.head(run).await?).await
    }

    async fn journal_of(&self, head: &Head) -> Result<Journal, Error> {
        let blank = self.blank(head);
        let mut entries = Vec::new();
        for record in self.records(&head.run, 0, head.revision).await? {
            entries.push(
                match self
                    .ledger
                    .next_entry(&blank, &record, Trust::AsStored)
                    .await
                {
                    Ok(entry) => Ok(entry),
                    Err(error) => Err(damage(error)?.fault),
                },
            );
        }
        Ok(Journal::of(blank.run, entries).expecting(head.revision))
    }

    /// The whole run, with its chain checked.
    pub async fn run(&self, run: &RunId) -> Result<Run, Error> {
        let head = self.ledger.head(run).await?;
        let mut loaded = Loaded::blank(head.run);
        loaded.run.hide(&self.secrets);
        let revision = head.revision.max(1);
        self.ledger
            .fold_to(&mut loaded, revision, Trust::Verify)
            .await?;
        Ok(loaded.run)
    }

    /// Whether some other mutation of `run`'s scope may have taken effect after its last call did: one
    /// that started later, or that had not ended by then.
    pub async fn is_overtaken(&self, run: &Run) -> Result<bool, Error> {
        self.ledger.is_overtaken(run).await
    }

    /// Makes an [`Audit::verify`] of one run.
    pub async fn verify(&self, run: &RunId) -> Result<Mark, Error> {
        self.audit().verify(run).await
    }

    /// Begins an audit. It uses no cached data.
    pub fn audit(&self) -> Audit {
        let mut ledger = self.ledger.clone();
        (ledger.catalog, ledger.endorsements) = Default::default();
        Audit { ledger }
    }

    pub(super) fn secrets_of(&self, head: &Head) -> Secrets {
        stored_head(head).secrets.union(&self.secrets)
    }

    fn blank(&self, head: &Head) -> Loaded {
        let mut blank = Loaded::blank(head.run.clone());
        blank.run.hide(&self.secrets_of(head));
        blank
    }

    async fn summarise(&self, head: &Head) -> Result<RunSummary, Error> {
        let StoredHead {
            summary,
            secrets,
            is_masked,
            ..
        } = stored_head(head);
        if secrets.union(&self.secrets) == secrets && (is_masked || secrets.is_empty()) {
            return Ok(summary);
        }
        let masked = self.journal_of(head).await?.run().summary();
        Ok(RunSummary {
            goal: masked.goal,
            result: masked.result,
            detail: masked.detail,
            last_error: masked.last_error,
            ..summary
        })
    }

    /// The records after position `after`, up to `last`.
    async fn records(&self, run: &RunId, mut after: u64, last: u64) -> Result<Vec<Record>, Error> {
        let mut records = Vec::new();
        loop {
            let page = self.ledger.page_after(run, after, last).await?;
            let Some(end) = page.last() else {
                return Ok(records);
            };
            after = end.position;
            records.extend(page);
        }
    }
}

fn damage(error: Error) -> Result<Damage, Error> {
    match error {
        Error::Damaged(damage) => Ok(damage),
        other => Err(other),
    }
}

/// The run's stored head. If that cannot be read, one is made from the index columns.
pub(crate) fn stored_head(head: &Head) -> StoredHead {
    let own = Ledger::stored_head(head).filter(|stored| stored.summary.id == head.run);
    own.unwrap_or_else(|| {
        let mut stored_head = Run::blank(head.run.clone()).stored_head();
        let summary = &mut stored_head.summary;
        summary.status = head.index.status;
        summary.reason = head.index.reason;
        summary.need = head.index.need;
        summary.agent.name.clone_from(&head.index.agent);
        summary.created_at = head.index.created_at;
        summary.updated_at = head.index.created_at;
        summary.last_error = Some("its summary cannot be read by this version".to_owned());
        stored_head
    })
}
