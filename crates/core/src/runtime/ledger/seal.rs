//! Turning events into a commit: records and index rows.

use super::family::Family;
use super::{Ledger, Loaded, budget, caps, encode, scope};
use crate::machine::journal::{Entry, RunEnded, RunStarted, Tip};
use crate::machine::run::StoredHead;
use crate::store::{
    Append, ApprovalRow, Commit, Conflict, Head, Index, LeaseChange, Page, StoreError,
};
use crate::{ApprovalView, Error, Need, Reason, Run, RunId};

impl Ledger {
    /// Seals `entries`, which lead from `before` to `after`, as the first append of a commit.
    pub(crate) async fn seal(
        &self,
        before: &Loaded,
        entries: &[&Entry],
        after: &Run,
        children: Vec<(RunId, RunStarted)>,
    ) -> Result<Commit, Error> {
        let mut commit = Commit::new(
            vec![self.append(before, entries, after)?],
            scope::rows(after, entries)?,
        );
        self.catalog.add_rows(&mut commit, entries)?;
        commit.rows.extend(self.remembered_rows(after, entries)?);

        let gains_children = !children.is_empty();
        let mut family = Family::new(after.updated_at(), children);
        if after.has_ended() && !before.run.has_ended() {
            let mut ended = after.stored_head();
            // A summary is for showing. The parent's agent needs the result with its secrets.
            ended.summary.result = after.result().cloned().unwrap_or_default();
            family
                .end(self, &ended, after.secret_values(), false)
                .await?;
        } else if after.paused_by() != before.run.paused_by()
            || (gains_children && after.paused_by().is_some())
        {
            Box::pin(family.follow_pause(self, after)).await?;
        }
        let (mut budgets, mut caps) = <(budget::Changes, caps::Changes)>::default();
        budgets.add(&before.run, entries, after);
        caps.add(&before.run, entries, after);
        self.add_family(&mut commit, family, (budgets, caps))
            .await?;
        Ok(commit)
    }

    /// Sends a sealed commit. After a conflict over the list of caps, the cached list is dropped,
    /// so sealing the commit again fixes it.
    pub(crate) async fn send(&self, commit: Commit) -> Result<Result<(), Conflict>, StoreError> {
        let outcome = self.store.commit(commit).await;
        if matches!(&outcome, Ok(Err(conflict)) if Self::is_over_caps(conflict)) {
            self.registry.forget();
        }
        outcome
    }

    pub(crate) fn is_over_caps(conflict: &Conflict) -> bool {
        matches!(conflict, Conflict::Row(key) if key == crate::store::CAPS_KEY)
    }

    /// Completes `commit` with the changes to its first run's relatives, and to budgets and caps.
    async fn add_family(
        &self,
        commit: &mut Commit,
        family: Family,
        (mut budgets, mut caps): (budget::Changes, caps::Changes),
    ) -> Result<(), Error> {
        for (before, draft) in family.into_drafts() {
            let after = draft.finish()?;
            let entries: Vec<_> = after.entries.iter().collect();
            if !entries.is_empty() {
                commit
                    .appends
                    .push(self.append(&before, &entries, &after.run)?);
                commit.rows.extend(scope::rows(&after.run, &entries)?);
                self.catalog.add_rows(commit, &entries)?;
                budgets.add(&before.run, &entries, &after.run);
                caps.add(&before.run, &entries, &after.run);
            }
        }
        commit.rows.extend(budgets.into_rows());
        commit.rows.extend(caps.into_rows(self).await?);
        Ok(())
    }

    fn append(&self, before: &Loaded, entries: &[&Entry], after: &Run) -> Result<Append, Error> {
        let mut tip = before.tip;
        let seal = |entry: &&Entry| {
            self.chain
                .seal(after.id(), &mut tip, entry.at, &entry.event)
        };
        let records = entries.iter().map(seal).collect::<Result<_, _>>()?;
        let mut append = Append::new(
            after.id().clone(),
            before.tip.position,
            records,
            after.stored_head().index()?,
        );
        if append.revision == 0 {
            append.labels = after.labels().clone();
        }
        append.approvals = approval_rows(&before.run, after)?;
        if after.holder().is_none() {
            append.lease = LeaseChange::Clear;
        }
        Ok(append)
    }

    /// The commit that cancels a run from its head alone, for a journal that cannot be folded.
    pub(crate) async fn seal_blind_cancel(
        &self,
        head: &Head,
        stored_head: StoredHead,
        by: &str,
    ) -> Result<Commit, Error> {
        let id = &head.run;
        let last = self.store.read(id, head.revision, 1).await?;
        let mut tip = Tip {
            position: head.revision,
            ..last.first().map_or(Tip::EMPTY, Tip::of)
        };
        let at = self.clock.now();
        let end = RunEnded {
            reason: Reason::OperatorCancelled,
            detail: None,
            by: Some(by.to_owned()),
        };
        let record = self.chain.seal(id, &mut tip, at, &end.into())?;

        let open = self.store.approvals(Some(id), Page::default()).await?;
        // A row that was altered may have been an unknown outcome, and so is kept.
        let void: Vec<_> = open
            .iter()
            .flat_map(|body| serde_json::from_slice::<ApprovalView>(body))
            .filter(|approval| !approval.is_interruption() && approval.matches_its_hash())
            .map(|approval| ApprovalRow::Remove(approval.id.to_string()))
            .collect();
        let mut stored_head = stored_head.cancelled(at);
        stored_head.summary.pending_approvals = open.len() - void.len();
        stored_head.summary.need = (open.len() > void.len()).then_some(Need::Outcome);
        let mut append = Append::new(
            id.clone(),
            head.revision,
            vec![record],
            stored_head.index()?,
        );
        append.approvals = void;
        append.lease = LeaseChange::Clear;
        let mut commit = Commit::new(vec![append], Vec::new());
        let mut family = Family::new(at, Vec::new());
        // With an unreadable journal, nobody knows what the run did, so it counts as unsettled.
        family
            .end(self, &stored_head, &Default::default(), true)
            .await?;
        self.add_family(&mut commit, family, Default::default())
            .await?;
        Ok(commit)
    }
}

impl StoredHead {
    /// The run's index row.
    pub(crate) fn index(&self) -> Result<Index, Error> {
        let summary = &self.summary;
        let agent = summary.agent.name.clone();
        let mut index = Index::new(summary.status, agent, summary.created_at, encode(self)?);
        (index.reason, index.need, index.deadline) =
            (summary.reason, summary.need, summary.deadline);
        Ok(index)
    }
}

fn approval_rows(before: &Run, after: &Run) -> Result<Vec<ApprovalRow>, Error> {
    let mut rows = Vec::new();
    for old in before.pending_approvals() {
        if !after.pending_approvals().any(|new| new.id() == old.id()) {
            rows.push(ApprovalRow::Remove(old.id().to_string()));
        }
    }
    for new in after.pending_approvals() {
        if before.approval(new.id()) != Some(new) {
            let body = encode(&after.approval_row(new))?;
            rows.push(ApprovalRow::Put(new.id().to_string(), body));
        }
    }
    Ok(rows)
}
