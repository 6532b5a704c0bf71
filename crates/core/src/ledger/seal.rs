//! Turning events into a commit: records, index rows, and what they mean for related runs.

use serde::Serialize;

use super::{Ledger, Loaded, scope};
use crate::journal::{Entry, RunEnded, RunStarted, Tip};
use crate::run::Synopsis;
use crate::store::{Append, ApprovalRow, Commit, Head, Index, LeaseChange, Page};
use crate::transition::{Draft, fact, lifecycle};
use crate::{ApprovalView, CallStatus, Error, Reason, Run, RunId};

impl Ledger {
    /// Seals `entries`, which lead from `before` to `after`, as the first append of a commit.
    pub(super) async fn seal(
        &self,
        before: &Loaded,
        entries: &[Entry],
        after: &Run,
        children: Vec<(RunId, RunStarted)>,
    ) -> Result<Commit, Error> {
        let mut commit = Commit::new(
            vec![self.append(before, entries, after)?],
            scope::rows(after, entries)?,
        );

        for (before, draft) in self.draft_relatives(&before.run, after, children).await? {
            let after = draft.finish()?;
            if !after.entries.is_empty() {
                commit
                    .appends
                    .push(self.append(&before, &after.entries, &after.run)?);
                commit.rows.extend(scope::rows(&after.run, &after.entries)?);
            }
        }
        Ok(commit)
    }

    fn append(&self, before: &Loaded, entries: &[Entry], after: &Run) -> Result<Append, Error> {
        let mut tip = before.tip;
        let seal = |entry: &Entry| {
            self.chain
                .seal(after.id(), &mut tip, entry.at, &entry.event)
        };
        let records = entries.iter().map(seal).collect::<Result<_, _>>()?;
        let mut append = Append::new(
            after.id().clone(),
            before.tip.position,
            records,
            index(&after.synopsis())?,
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

    /// A child is created with the event that starts it. A run's end wakes its parent and cancels
    /// its descendants in the same commit, so that no crash can come between.
    async fn draft_relatives(
        &self,
        before: &Run,
        after: &Run,
        children: Vec<(RunId, RunStarted)>,
    ) -> Result<Vec<(Loaded, Draft)>, Error> {
        let with_draft = |loaded: Loaded| {
            let draft = Draft::new(loaded.run.clone(), after.updated_at());
            (loaded, draft)
        };
        let mut drafts = Vec::new();
        for (id, started) in children {
            let (blank, mut draft) = with_draft(Loaded::blank(id));
            draft.emit(started);
            drafts.push((blank, draft));
        }
        if before.has_ended() || !after.has_ended() {
            return Ok(drafts);
        }

        if let Some(parent) = after.parent()
            && let Some(loaded) = self.relative(&parent.run).await?
        {
            let (loaded, mut draft) = with_draft(loaded);
            fact::child_ended(&mut draft, parent.call, after);
            drafts.push((loaded, draft));
        }
        let mut orphans = unfinished_children(after);
        while let Some(id) = orphans.pop() {
            let found = match drafts.iter().position(|(new, _)| *new.run.id() == id) {
                Some(index) => Some(drafts.swap_remove(index)),
                None => self.relative(&id).await?.map(with_draft),
            };
            if let Some((loaded, mut draft)) = found.filter(|(child, _)| !child.run.has_ended()) {
                let detail = Some("its parent ended".to_owned());
                lifecycle::end(&mut draft, Reason::OperatorCancelled, detail, None);
                orphans.extend(unfinished_children(draft.run()));
                drafts.push((loaded, draft));
            }
        }
        Ok(drafts)
    }

    /// A relative that is gone or damaged can never continue, and must not keep this run from
    /// ending.
    async fn relative(&self, id: &RunId) -> Result<Option<Loaded>, Error> {
        let Some(head) = self.store.head(id).await? else {
            return Ok(None);
        };
        match self.load_tail(&head).await {
            Err(Error::Damaged(_)) => Ok(None),
            loaded => loaded.map(Some),
        }
    }

    /// The commit that cancels a run from its head alone, for a journal that cannot be folded.
    pub(crate) async fn seal_blind_cancel(
        &self,
        head: &Head,
        synopsis: Synopsis,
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
        let void: Vec<_> = open
            .iter()
            .flat_map(|body| serde_json::from_slice::<ApprovalView>(body))
            .filter(|approval| !approval.is_interruption())
            .map(|approval| ApprovalRow::Remove(approval.id.to_string()))
            .collect();
        let mut synopsis = synopsis.cancelled(at);
        synopsis.summary.pending_approvals = open.len() - void.len();
        let mut append = Append::new(id.clone(), head.revision, vec![record], index(&synopsis)?);
        append.approvals = void;
        append.lease = LeaseChange::Clear;
        Ok(Commit::new(vec![append], Vec::new()))
    }
}

fn unfinished_children(ended: &Run) -> Vec<RunId> {
    let calls = ended.current_calls().iter();
    let skipped = calls.filter(|call| call.status() == CallStatus::Skipped);
    skipped.filter_map(|call| call.child().cloned()).collect()
}

fn index(synopsis: &Synopsis) -> Result<Index, Error> {
    let summary = &synopsis.summary;
    Ok(Index {
        status: summary.status,
        reason: summary.reason,
        agent: summary.agent.name.clone(),
        created_at: summary.created_at,
        deadline: summary.deadline,
        body: encode(synopsis)?,
    })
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
            let body = encode(&after.view_approval(new))?;
            rows.push(ApprovalRow::Put(new.id().to_string(), body));
        }
    }
    Ok(rows)
}

pub(super) fn encode(row: &impl Serialize) -> Result<Vec<u8>, Error> {
    serde_json::to_vec(row)
        .map_err(|error| Error::Internal(format!("a row did not encode: {error}")))
}
