//! Giving a store an audit key, or another one.

use serde::Serialize;

use super::prune::Tombstone;
use super::{Flaw, Operator};
use crate::runtime::ledger::encode;
use crate::store::{RowWrite, RunQuery};
use crate::{AuditKey, Error, InvalidInput, Reader, RunId};

/// What [`Operator::rekey`] did.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rekeyed {
    /// How many runs it put under the new key.
    pub runs: usize,
    /// The runs that verify under neither key, and were left as they are.
    pub faults: Vec<Flaw>,
}

impl Operator {
    /// Puts all that verifies under the `old` key, or under none, under [this operator's](Self::with_audit_key).
    ///
    /// Stop every process that has the old key first. No event changes, so earlier [marks](crate::Mark) still hold.
    /// If this is cut short, call it again.
    pub async fn rekey(&self, old: Option<AuditKey>) -> Result<Rekeyed, Error> {
        if self.ledger.chain.0.is_none() {
            return Err(InvalidInput::new("there is no new audit key").into());
        }
        let (reader, mut done) = (self.reader(), Rekeyed::default());
        let mut before = reader.clone();
        before.ledger.chain.0 = old;
        for run in reader.all_runs(RunQuery::default()).await? {
            match self.rekey_run(&before, &run.id).await {
                Ok(has_changed) => done.runs += usize::from(has_changed),
                Err(Error::Damaged(damage)) => done.faults.push(damage.into()),
                Err(Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        for mut stone in Tombstone::all(&before.ledger).await? {
            stone.seal = stone.sealed(&self.ledger);
            self.write(vec![RowWrite::put(stone.key(), encode(&stone)?)])
                .await?;
        }
        Ok(done)
    }

    async fn rekey_run(&self, before: &Reader, id: &RunId) -> Result<bool, Error> {
        // Its oldest records still verify under no key, but it has had one since.
        let skips_a_key = before.ledger.chain.0.is_none()
            && !self.ledger.removing_endorsements(id).await?.is_empty();
        match self.reader().verify(id).await {
            Err(Error::Damaged(_)) if !skips_a_key => {}
            verified => return verified.map(|_| false),
        }
        let (run, mark) = before.audit().load(id).await?;
        let rows = self
            .ledger
            .endorsing(&before.ledger, id, mark.events)
            .await?;
        let mut rows = rows.map_err(|fault| super::audit::damage(id, mark.events, fault))?;
        rows.extend(self.ledger.resealing(&run)?);
        self.write(rows).await?;
        // This fails if a process with the old key has written meanwhile.
        self.reader().verify(id).await.map(|_| true)
    }
}
