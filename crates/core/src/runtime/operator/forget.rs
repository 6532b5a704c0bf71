//! Erasing all that is recorded of one user, or under one label.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::prune::Tombstone;
use super::{Kept, Operator, Spared};
use crate::runtime::ledger::encode;
use crate::store::{RowWrite, RunQuery};
use crate::{Digest, Error, Refusal, Run, RunId};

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

impl Operator {
    /// The runs of `owner`, oldest first.
    pub async fn runs_of(&self, owner: &Owner) -> Result<Vec<RunId>, Error> {
        let (query, user) = match owner {
            Owner::User(name) => (RunQuery::default(), Some(name)),
            Owner::Label(key, value) => (RunQuery::default().label(key, value), None),
        };
        let runs = self.reader().all_runs(query).await?.into_iter();
        let theirs = runs.filter(|run| user.is_none() || run.requester.as_ref() == user);
        Ok(theirs.map(|run| run.id).collect())
    }

    /// [Prunes](Self::prune) the runs of `owner`, and keeps none of their arguments or results, even where a rule reads
    /// them. What was remembered with their approvals is revoked.
    ///
    /// Call [`erase_deleted`](crate::store::Store::erase_deleted) afterwards.
    pub async fn forget(&self, owner: &Owner, by: &str) -> Result<Forgotten, Error> {
        let mut done = Forgotten::default();
        for run in self.runs_of(owner).await? {
            match self.forget_run(&run, by).await {
                Ok(None) => done.erased.push(run),
                Ok(Some(why)) => _ = done.spared.insert(run, why),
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
        Ok(done)
    }

    async fn forget_run(&self, run: &RunId, by: &str) -> Result<Option<Spared>, Error> {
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
