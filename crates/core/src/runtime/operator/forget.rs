//! Erasing all that is recorded of one user, or under one label.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::prune::Tombstone;
use super::{Kept, Operator, Spared};
use crate::runtime::ledger::encode;
use crate::store::{RowWrite, RunQuery};
use crate::{Digest, Error, Reader, Refusal, Run, RunId, RunSummary, Timestamp, ToolSpec};

const LAST: &str = "forgotten";

/// Whose runs to [forget](Operator::forget).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Owner {
    /// Those of this [requester](crate::NewRun::requester).
    User(String),
    /// Those that have this key and value as a label.
    Label(String, String),
}

/// What [`Operator::forget`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Forgotten {
    /// The runs that it erased, those among them that had been pruned in part.
    pub erased: Vec<RunId>,
    /// The runs that it could not erase yet, and why.
    pub spared: BTreeMap<RunId, Spared>,
}

impl Owner {
    pub(super) fn hashes_of(run: &Run) -> Vec<String> {
        let user = run.requester().map(|name| Self::User(name.to_owned()));
        let labels = run
            .labels()
            .iter()
            .map(|(key, value)| Self::Label(key.clone(), value.clone()));
        user.into_iter()
            .chain(labels)
            .map(|owner| owner.hash())
            .collect()
    }

    fn hash(&self) -> String {
        let digest = match self {
            Self::User(name) => Digest::of_fields(&[b"user", name.as_bytes()]),
            Self::Label(key, value) => {
                Digest::of_fields(&[b"label", key.as_bytes(), value.as_bytes()])
            }
        };
        format!("{digest:.16}")
    }
}

impl Reader {
    /// When [`Operator::forget`] last erased anything. Whoever keeps a copy of the record should then look again.
    pub async fn last_forgetting(&self) -> Result<Option<Timestamp>, Error> {
        Ok(self.ledger.row(LAST.to_owned()).await?)
    }

    /// Whether somebody chose this id for a run that has been forgotten. Sending that run again must not repeat it.
    pub(crate) async fn was_forgotten(&self, run: &RunId) -> Result<bool, Error> {
        Ok(self.ledger.row::<bool>(retired(run)).await?.is_some())
    }
}

fn retired(run: &RunId) -> String {
    format!("forgotten/{run}")
}

impl Operator {
    /// The runs of `owner`, oldest first. A message that names no such owner belongs to those who share its scope.
    pub async fn runs_of(&self, owner: &Owner) -> Result<Vec<RunSummary>, Error> {
        let mut runs = self.reader().all_runs(RunQuery::default()).await?;
        let is_theirs = |run: &RunSummary| match owner {
            Owner::User(name) => run.requester.as_ref().map(|own| own == name),
            Owner::Label(key, value) => run.labels.get(key).map(|own| own == value),
        };
        let theirs = runs.iter().filter(|run| is_theirs(run) == Some(true));
        let scopes = HashSet::<_>::from_iter(theirs.filter_map(|run| run.scope.clone()));
        runs.retain(|run| {
            is_theirs(run).unwrap_or_else(|| {
                run.goal == ToolSpec::USER_MESSAGE
                    && run.scope.as_ref().is_some_and(|it| scopes.contains(it))
            })
        });
        Ok(runs)
    }

    /// [Prunes](Self::prune) the runs of `owner`, and keeps none of their arguments or results, even where a rule reads
    /// them. What was remembered with their approvals is revoked.
    ///
    /// Call [`erase_deleted`](crate::store::Store::erase_deleted) afterwards.
    pub async fn forget(&self, owner: &Owner, by: &str) -> Result<Forgotten, Error> {
        let mut done = Forgotten::default();
        for run in self.runs_of(owner).await? {
            match self.forget_run(&run, by).await {
                Ok(None) => done.erased.push(run.id),
                Ok(Some(why)) => _ = done.spared.insert(run.id, why),
                Err(Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }

        let (mut stones, hash) = (Tombstone::all(&self.ledger).await?, owner.hash());
        stones.retain(|stone| stone.owners.contains(&hash));
        let pruned = HashSet::<_>::from_iter(
            stones
                .iter()
                .map(|it| (it.last.run.clone(), it.last.created_at)),
        );
        if !pruned.is_empty() {
            let is_theirs =
                |call: &crate::ScopeCall| pruned.contains(&(call.run.clone(), call.run_created_at));
            self.ledger.erase_leftovers(&[], is_theirs).await?;
        }
        for mut stone in stones {
            stone.owners.clear();
            self.write(vec![RowWrite::put(stone.key(), encode(&stone)?)])
                .await?;
            done.erased.push(stone.last.run);
        }
        self.write(vec![RowWrite::put(LAST, encode(&self.ledger.clock.now())?)])
            .await?;
        Ok(done)
    }

    async fn forget_run(&self, summary: &RunSummary, by: &str) -> Result<Option<Spared>, Error> {
        let run = &summary.id;
        // The ids of single calls are made from their content, and are used again.
        let is_named = !summary
            .labels
            .keys()
            .any(|key| key.starts_with("stepgate.proxy."));
        if is_named && summary.status.is_final() {
            self.write(vec![RowWrite::put(retired(run), encode(&true)?)])
                .await?;
        }
        loop {
            let pruned = self
                .prune_keeping(run, by, &[], &mut Kept::default())
                .await?;
            if pruned != Err(Spared::Remembered) {
                return Ok(pruned.err());
            }
            match self.revoke(run, None, by).await {
                Ok(_) | Err(Error::Refused(Refusal::NothingToRevoke)) => {}
                Err(error) => return Err(error),
            }
        }
    }
}
