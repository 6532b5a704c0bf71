//! The rows by which a gate finds remembered approvals. They follow from events, and commit with them.
//!
//! A row is trusted without its run being loaded, so it is sealed as the chains are.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Ledger, encode, parse};
use crate::machine::journal::{Entry, Event};
use crate::store::{MAX_PAGE, Row, RowChange, RowCondition, RowQuery, RowWrite, Stray};
use crate::{Digest, Error, Json, Remembered, Run};

const ROOT: &str = "remembered";

#[derive(Serialize, Deserialize)]
struct Sealed {
    remembered: Arc<Remembered>,
    seal: Digest,
}

impl Ledger {
    /// The row writes that go with `entries`, which lead to `run`.
    pub(super) fn remembered_rows(
        &self,
        run: &Run,
        entries: &[&Entry],
    ) -> Result<Vec<RowWrite>, Error> {
        let mut rows = Vec::new();
        for entry in entries {
            match &entry.event {
                Event::ApprovalRemembered(event) => rows.push(self.sealed_row(&event.remembered)?),
                Event::ApprovalRevoked(event) => {
                    let revoked = run
                        .remembered()
                        .filter(|(it, _)| it.approval == event.approval);
                    rows.extend(revoked.map(|(remembered, _)| removing(remembered)));
                }
                _ => {}
            }
        }
        Ok(rows)
    }

    /// Those for `tool` that may hold in `run`, each with a write that fails once it has been revoked.
    pub(crate) async fn remembered_for(
        &self,
        run: &Run,
        tool: &str,
    ) -> Result<Vec<(Arc<Remembered>, RowWrite)>, Error> {
        let mut rows = self.rows_below(&folder(tool, None)).await?;
        rows.extend(
            self.rows_below(&folder(tool, Some(&run.conversation())))
                .await?,
        );
        let held = |row: &Row| {
            RowWrite::new(
                &row.key,
                RowCondition::Version(row.version),
                RowChange::Keep,
            )
        };
        Ok(rows
            .iter()
            .filter_map(|row| Some((self.unsealed(row)?, held(row))))
            .collect())
    }

    /// All that have not been revoked.
    pub(crate) async fn all_remembered(&self) -> Result<Vec<Arc<Remembered>>, Error> {
        let rows = self.rows_below(ROOT).await?;
        Ok(rows.iter().filter_map(|row| self.unsealed(row)).collect())
    }

    /// The rows that no approver's command wrote. A gate ignores them.
    pub(crate) async fn forged_remembered(&self) -> Result<Vec<Stray>, Error> {
        let rows = self.rows_below(ROOT).await?;
        let forged = rows.iter().filter(|row| self.unsealed(row).is_none());
        let stray = |row: &Row| {
            Stray::new(
                None,
                0,
                format!("the remembered approval {} was altered", row.key),
            )
        };
        Ok(forged.map(stray).collect())
    }

    /// Whether the rows agree with `run`'s journal. One that has ended may have been pruned.
    pub(crate) async fn remembered_agree_with(&self, run: &Run) -> Result<bool, Error> {
        for (remembered, is_revoked) in run.remembered() {
            let row = self
                .store
                .rows(&RowQuery::at(&key(remembered)))
                .await?
                .pop();
            let agrees = match row {
                Some(row) => !is_revoked && self.unsealed(&row).as_ref() == Some(remembered),
                None => *is_revoked || !remembered.lasts_at(self.clock.now()),
            };
            if !agrees {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The rows of `run`'s remembered approvals, sealed with this ledger's key.
    pub(crate) fn resealing(&self, run: &Run) -> Result<Vec<RowWrite>, Error> {
        let standing = run.remembered().filter(|(_, is_revoked)| !is_revoked);
        standing
            .map(|(remembered, _)| self.sealed_row(remembered))
            .collect()
    }

    fn sealed_row(&self, remembered: &Arc<Remembered>) -> Result<RowWrite, Error> {
        let sealed = Sealed {
            remembered: remembered.clone(),
            seal: self.seal_of(remembered),
        };
        Ok(RowWrite::put(key(remembered), encode(&sealed)?))
    }

    pub(crate) async fn rows_below(&self, folder: &str) -> Result<Vec<Row>, Error> {
        let mut query = RowQuery::between(format!("{folder}/"), format!("{folder}0"));
        query.limit = MAX_PAGE;
        let mut rows = Vec::new();
        loop {
            let page = self.store.rows(&query).await?;
            let next = page.get(MAX_PAGE - 1).map(|last| format!("{}!", last.key));
            rows.extend(page);
            let Some(next) = next else { return Ok(rows) };
            query.first = next;
        }
    }

    fn unsealed(&self, row: &Row) -> Option<Arc<Remembered>> {
        let Sealed { remembered, seal } = parse(row).ok()?;
        (seal == self.seal_of(&remembered) && row.key == key(&remembered)).then_some(remembered)
    }

    fn seal_of(&self, remembered: &Remembered) -> Digest {
        let whole = Json::from(serde_json::json!(remembered));
        (self.chain).keyed(Digest::of_fields(&[
            b"stepgate.remembered.1",
            whole.as_str().as_bytes(),
        ]))
    }
}

pub(crate) fn removing(remembered: &Remembered) -> RowWrite {
    RowWrite::new(key(remembered), RowCondition::Any, RowChange::Delete)
}

/// No scope can be named `*`.
fn folder(tool: &str, conversation: Option<&str>) -> String {
    format!("{ROOT}/{tool}/{}", conversation.unwrap_or("*"))
}

fn key(remembered: &Remembered) -> String {
    let folder = folder(&remembered.tool, remembered.conversation.as_deref());
    format!("{folder}/{}/{}", remembered.run, remembered.approval)
}
