//! Read models of runs. Nothing here writes.

use crate::journal::Journal;
use crate::ledger::{Ledger, Trust};
use crate::run::Synopsis;
use crate::store::{Head, Lease, MAX_PAGE, Page, Record, RunQuery, Store, StoreError};
use crate::{ApprovalView, AuditKey, Damage, Error, Fault, Run, RunId, RunSummary, StepView};

/// Looks at the runs in a store.
///
/// Lists and pages come from index rows and stretches of the journal as they are stored, so their
/// cost does not grow with a run's length. Only [`run`](Self::run) and [`verify`](Self::verify)
/// check the chain.
#[derive(Clone, Debug)]
pub struct Reader {
    pub(crate) ledger: Ledger,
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
        Self {
            ledger: Ledger::new(store),
        }
    }

    /// Gives it the key of a store whose chains are keyed.
    #[must_use]
    pub fn with_audit_key(mut self, key: AuditKey) -> Self {
        self.ledger.chain.0 = Some(key);
        self
    }

    /// The runs that match `query`.
    pub async fn runs(&self, query: &RunQuery) -> Result<Vec<RunSummary>, Error> {
        let heads = self.ledger.store.heads(query).await?;
        Ok(heads.iter().map(|head| synopsis(head).summary).collect())
    }

    /// One run at a glance.
    pub async fn summary(&self, run: &RunId) -> Result<RunSummary, Error> {
        Ok(synopsis(&self.ledger.head(run).await?).summary)
    }

    /// A run's lease, which may have expired.
    pub async fn lease(&self, run: &RunId) -> Result<Option<Lease>, Error> {
        Ok(self.ledger.head(run).await?.lease)
    }

    /// The pending approvals of one run or of all, oldest first, unknown outcomes included.
    /// Each is checked against its hash, so that nobody is shown one thing and approves another.
    /// One that fails is taken from its run's journal instead, or left out if that is damaged too.
    pub async fn approvals(
        &self,
        run: Option<&RunId>,
        page: Page,
    ) -> Result<Vec<ApprovalView>, Error> {
        let bodies = self.ledger.store.approvals(run, page).await?;
        let mut views = Vec::new();
        for body in bodies {
            let view: ApprovalView = serde_json::from_slice(&body).map_err(|error| {
                StoreError::Format(format!("an open approval cannot be read: {error}"))
            })?;
            if view.matches_its_hash() {
                views.push(view);
                continue;
            }
            match self.run(&view.run).await {
                Ok(run) => {
                    let recorded = run.pending_approvals().find(|asked| asked.id() == view.id);
                    views.extend(recorded.map(|asked| run.view_approval(asked)));
                }
                Err(Error::Damaged(_) | Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(views)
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
            None if page.offset() == 0 => Ok(crate::ledger::Loaded::blank(run.clone())),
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

    /// A page of a run's records, as they are stored. It may be shorter than asked without being
    /// the last. [`Entry::decode`](crate::journal::Entry::decode) reads each.
    pub async fn events(&self, run: &RunId, page: Page) -> Result<Vec<Record>, Error> {
        let from = (page.offset() as u64).saturating_add(1);
        let records = self.ledger.store.read(run, from, page.limit()).await?;
        if records.is_empty() {
            self.ledger.head(run).await?;
        }
        Ok(records)
    }

    /// All of a run's events and its state, as they are stored.
    pub async fn journal(&self, run: &RunId) -> Result<Journal, Error> {
        let head = self.ledger.head(run).await?;
        let mut records: Vec<Record> = Vec::new();
        loop {
            let from = records.last().map_or(0, |last| last.position);
            if from >= head.revision {
                break;
            }
            let page = self.ledger.store.read(run, from + 1, MAX_PAGE).await?;
            if page.is_empty() {
                break;
            }
            records.extend(page);
        }
        Ok(Journal::fold(run, &records).expecting(head.revision))
    }

    /// The whole run, with its chain checked.
    pub async fn run(&self, run: &RunId) -> Result<Run, Error> {
        let head = self.ledger.head(run).await?;
        Ok(self.ledger.load(&head).await?.run)
    }

    /// Checks a run's chain, and its index rows against its journal, and returns how many events it
    /// has. A fault is an [`Error::Damaged`] that names the first record concerned.
    pub async fn verify(&self, id: &RunId) -> Result<u64, Error> {
        let head = self.ledger.head(id).await?;
        let run = self.ledger.load(&head).await?.run;
        let beyond = self.ledger.store.read(id, head.revision + 1, 1).await?;
        let rows = self
            .ledger
            .store
            .approvals(Some(id), Page::default())
            .await?;
        let listed = rows.iter().map(|row| serde_json::from_slice(row).ok());
        let pending = run.pending_approvals().take(MAX_PAGE);
        let rows_agree =
            beyond.is_empty() && listed.eq(pending.map(|a| Some(run.view_approval(a))));
        let head_agrees =
            Ledger::synopsis(&head) == Some(run.synopsis()) && head.index.status == run.status();
        // The rows were read after the head, so they prove nothing if the run has moved on since.
        let has_moved = self.ledger.head(id).await?.revision != head.revision;
        if !head_agrees || !(rows_agree || has_moved) {
            return Err(Damage {
                run: id.clone(),
                position: head.revision,
                fault: Fault::Index,
            }
            .into());
        }
        Ok(run.revision())
    }
}

fn damage(error: Error) -> Result<Damage, Error> {
    match error {
        Error::Damaged(damage) => Ok(damage),
        other => Err(other),
    }
}

/// The stored synopsis, or what the index columns say when that cannot be read.
pub(super) fn synopsis(head: &Head) -> Synopsis {
    Ledger::synopsis(head).unwrap_or_else(|| {
        let mut synopsis = Run::blank(head.run.clone()).synopsis();
        let summary = &mut synopsis.summary;
        summary.status = head.index.status;
        summary.reason = head.index.reason;
        summary.agent.name.clone_from(&head.index.agent);
        summary.created_at = head.index.created_at;
        summary.updated_at = head.index.created_at;
        summary.last_error = Some("its summary cannot be read by this version".to_owned());
        synopsis
    })
}
