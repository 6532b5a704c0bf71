//! Removing finished runs, and leaving a tombstone for each.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use stepgate_text::words;

use super::{Audit, Mark, Operator, Owner, Reader};
use crate::runtime::ledger::{Ledger, encode, parse, removing};
use crate::store::{Commit, RowQuery, RowWrite};
use crate::{Digest, Effect, Error, HistoryQuery, Run, RunId, Timestamp};

words! {
    /// Why a run is not pruned.
    Spared as "reason" {
        /// It has not ended.
        Open = "open",
        /// It has an unknown outcome that nobody has settled.
        Unsettled = "unsettled",
        /// It does not verify, and pruning it would remove the evidence.
        Damaged = "damaged",
        /// Its parent has not ended, or has an outcome to settle.
        ParentOpen = "parent_open",
        /// A cap that this process does not have has yet to count its calls.
        Uncounted = "uncounted",
        /// One of its approvals is remembered, and still allows calls.
        Remembered = "remembered",
    }
}

/// What scopes still hold of pruned runs, because a policy reads it. For each tool it lists the parts,
/// such as `args.amount` or `result`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Kept(BTreeMap<String, BTreeSet<String>>);

impl Kept {
    /// Each tool with its parts, by name.
    pub fn tools(&self) -> impl Iterator<Item = (&str, &BTreeSet<String>)> {
        self.0.iter().map(|(tool, parts)| (tool.as_str(), parts))
    }

    pub(crate) fn add(&mut self, tool: &str, parts: Vec<String>) {
        for part in parts {
            self.0.entry(tool.to_owned()).or_default().insert(part);
        }
    }
}

/// What is left of a pruned run.
#[derive(Serialize, Deserialize)]
pub(super) struct Tombstone {
    pub(super) last: Mark,
    by: String,
    at: Timestamp,
    /// It is known that no mutation of the run's took effect.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    changed_nothing: bool,
    /// When the run ended, if a mutation of its may have taken effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    acted_until: Option<Timestamp>,
    /// Covers all of the above, and is keyed as the chains are.
    pub(super) seal: Digest,
    /// If its scope still holds some of its content, the hashes by which [`Operator::forget`] finds that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) owners: Vec<String>,
}

impl Tombstone {
    /// The last mark of the run that `mark` is of, if that run was pruned.
    pub(super) async fn of(ledger: &Ledger, mark: &Mark) -> Result<Option<Mark>, Error> {
        let stone = Self::load(ledger, &key(&mark.run, mark.created_at)).await?;
        Ok(stone.map(|stone| stone.last))
    }

    async fn load(ledger: &Ledger, key: &str) -> Result<Option<Self>, Error> {
        let stone = ledger.row::<Self>(key.to_owned()).await?;
        Ok(stone.filter(|stone| stone.key() == key && stone.seal == stone.sealed(ledger)))
    }

    /// Those that are sealed with the key of `ledger`.
    pub(super) async fn all(ledger: &Ledger) -> Result<Vec<Self>, Error> {
        let rows = ledger.rows_below("pruned").await?;
        let stones = rows.iter().flat_map(parse::<Self>);
        Ok(stones
            .filter(|stone| stone.seal == stone.sealed(ledger))
            .collect())
    }

    pub(super) fn key(&self) -> String {
        key(&self.last.run, self.last.created_at)
    }

    pub(super) fn sealed(&self, ledger: &Ledger) -> Digest {
        let key = self.key();
        let (events, at) = (
            self.last.events.to_be_bytes(),
            self.at.micros().to_be_bytes(),
        );
        let mut fields: Vec<&[u8]> = vec![
            b"stepgate.pruned.1",
            key.as_bytes(),
            &events,
            self.last.hash.as_bytes(),
            self.by.as_bytes(),
            &at,
        ];
        if self.changed_nothing {
            fields.push(b"changed nothing");
        }
        let acted_until = self.acted_until.map(|time| time.micros().to_be_bytes());
        fields.extend(acted_until.as_ref().map(|time| &time[..]));
        ledger.chain.keyed(Digest::of_fields(&fields))
    }
}

fn key(run: &RunId, created_at: Timestamp) -> String {
    format!("pruned/{run}/{}", created_at.micros())
}

impl Reader {
    /// Whether the run that was created at this time has been pruned, and is known to have had no
    /// mutation that took effect.
    pub async fn was_pruned_without_effect(
        &self,
        run: &RunId,
        created_at: Timestamp,
    ) -> Result<bool, Error> {
        let stone = Tombstone::load(&self.ledger, &key(run, created_at)).await?;
        Ok(stone.is_some_and(|stone| stone.changed_nothing))
    }

    /// Whether a run whose id is `stem`, a hyphen and more has been pruned, that ended after `time` and whose mutation
    /// may have taken effect.
    pub async fn has_pruned_effect(&self, stem: &str, time: Timestamp) -> Result<bool, Error> {
        let rows = self
            .ledger
            .store
            .rows(&RowQuery::between(
                format!("pruned/{stem}-"),
                format!("pruned/{stem}."),
            ))
            .await?;
        Ok(rows
            .iter()
            .flat_map(parse::<Tombstone>)
            .any(|stone| stone.acted_until > Some(time)))
    }
}

impl Audit {
    /// What [`Operator::prune`] would answer, if it has all caps. This removes nothing.
    pub async fn prunable(&self, run: &RunId) -> Result<Result<Mark, Spared>, Error> {
        Ok(self.load_prunable(run).await?.map(|(_, mark)| mark))
    }

    async fn load_prunable(&self, run: &RunId) -> Result<Result<(Run, Mark), Spared>, Error> {
        let (run, mark) = match self.load(run).await {
            Err(Error::Damaged(_)) => return Ok(Err(Spared::Damaged)),
            loaded => loaded?,
        };
        if !run.has_ended() {
            return Ok(Err(Spared::Open));
        }
        if run.pending_approvals().next().is_some() {
            return Ok(Err(Spared::Unsettled));
        }
        let now = self.ledger.clock.now();
        if (run.remembered())
            .any(|(remembered, is_revoked)| !is_revoked && remembered.lasts_at(now))
        {
            return Ok(Err(Spared::Remembered));
        }
        if let Some(parent) = run.parent()
            && let Some(head) = self.ledger.store.head(&parent.run).await?
            && let parent = super::reader::stored_head(&head).summary
            && (!parent.status.is_final() || parent.pending_approvals > 0)
        {
            return Ok(Err(Spared::ParentOpen));
        }
        Ok(Ok((run, mark)))
    }
}

impl Operator {
    /// Verifies a finished run and removes it, leaving a record of its last mark and of who did so.
    ///
    /// Its unique keys and what it spent stay, so budgets and caps still hold. Its calls stay in its scope's
    /// history, with only those arguments and results that the [policy](Self::with_policy)
    /// [reads](crate::Policy::reads). With no policy, they stay whole.
    pub async fn prune(&self, run: &RunId, by: &str) -> Result<Result<Mark, Spared>, Error> {
        self.prune_noting(run, by, &mut Kept::default()).await
    }

    /// As [`prune`](Self::prune), and adds to `kept` what stays of the run's calls.
    pub async fn prune_noting(
        &self,
        run: &RunId,
        by: &str,
        kept: &mut Kept,
    ) -> Result<Result<Mark, Spared>, Error> {
        self.prune_keeping(run, by, &self.reads(), kept).await
    }

    pub(super) async fn prune_keeping(
        &self,
        run: &RunId,
        by: &str,
        reads: &[HistoryQuery],
        kept: &mut Kept,
    ) -> Result<Result<Mark, Spared>, Error> {
        super::check_identity(by)?;
        let ledger = self.ledger.clone();
        let (whole, last) = match (Audit { ledger }).load_prunable(run).await? {
            Ok(loaded) => loaded,
            Err(spared) => return Ok(Err(spared)),
        };
        let caps = Vec::from_iter(self.policy.iter().flat_map(|policy| policy.caps()));
        for cap in &caps {
            self.ledger.count(cap, self.ledger.clock.now()).await?;
        }
        if self.ledger.awaits_a_count(&whole, &caps).await? {
            return Ok(Err(Spared::Uncounted));
        }
        let mut own = Kept::default();
        let mut rows = self.ledger.erasing_entries(&whole, reads, &mut own).await?;
        own.tools()
            .for_each(|(tool, parts)| kept.add(tool, parts.iter().cloned().collect()));
        rows.extend(
            whole
                .remembered()
                .map(|(remembered, _)| removing(remembered)),
        );
        let has_acted = whole
            .calls()
            .any(|call| call.may_have_effect() && call.effect().is_none_or(Effect::is_mutation));
        let mut stone = Tombstone {
            last,
            by: by.to_owned(),
            at: self.ledger.clock.now(),
            changed_nothing: !has_acted,
            acted_until: has_acted.then(|| whole.updated_at()),
            seal: Digest::ZERO,
            owners: if own.0.is_empty() {
                Vec::new()
            } else {
                Owner::hashes_of(&whole)
            },
        };
        stone.seal = stone.sealed(&self.ledger);
        // The record comes first: a crash between the two then leaves a run to be pruned again.
        rows.push(RowWrite::put(stone.key(), encode(&stone)?));
        self.write(rows).await?;
        let store = &self.ledger.store;
        let is_gone = store.delete(run).await? || store.head(run).await?.is_none();
        if !is_gone {
            return Ok(Err(Spared::Unsettled));
        }
        self.write(self.ledger.removing_endorsements(run).await?)
            .await?;
        Ok(Ok(stone.last))
    }

    /// Commits rows that have no conditions.
    pub(super) async fn write(&self, rows: Vec<RowWrite>) -> Result<(), Error> {
        if rows.is_empty() {
            return Ok(());
        }
        let recorded = self.ledger.store.commit(Commit::of_rows(rows)).await?;
        recorded
            .map_err(|conflict| Error::Internal(format!("the store refused a row: {conflict:?}")))
    }

    /// Goes through what scopes hold of all runs that were ever pruned, erases what the policy no
    /// longer reads, and says what is left.
    pub async fn erase_leftovers(&self) -> Result<Kept, Error> {
        self.ledger.erase_leftovers(&self.reads(), |_| true).await
    }

    fn reads(&self) -> Vec<HistoryQuery> {
        (self.policy.as_ref()).map_or_else(|| vec![HistoryQuery::everything()], |it| it.reads())
    }
}
