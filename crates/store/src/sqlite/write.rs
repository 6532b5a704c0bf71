//! The writes. Each runs inside a transaction that it may share with others.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::read::{count, lease};
use super::{events, int};
use crate::{
    Append, ApprovalRow, Commit, Conflict, Lease, LeaseChange, RowChange, RowCondition, RowWrite,
};
use crate::{Need, Reason, RunId, Timestamp};

/// A run's row as a commit finds it.
struct Found {
    number: i64,
    revision: u64,
    status: String,
    reason: Option<String>,
    need: Option<String>,
    deadline: Option<i64>,
    lease: Option<Lease>,
}

/// A commit that writes more than this takes long, however fast the disk is.
const SMALL_BYTES: usize = 64 << 10;

pub(super) fn is_small(commit: &Commit) -> bool {
    const OVERHEAD: usize = 256;
    let records = commit.appends.iter().flat_map(|append| &append.records);
    let values = commit.rows.iter().map(|write| match &write.change {
        RowChange::Put(value) => value.len(),
        RowChange::Keep | RowChange::Delete | RowChange::Add(_) => 0,
    });
    let sizes = records.map(|record| record.payload.len()).chain(values);
    sizes.map(|size| size + OVERHEAD).sum::<usize>() <= SMALL_BYTES
}

/// Checks every condition before it writes anything, so that a conflict needs no rollback.
pub(super) fn commit(
    db: &Connection,
    commit: &Commit,
    now: Timestamp,
) -> Result<Result<(), Conflict>> {
    let mut runs = Vec::with_capacity(commit.appends.len());
    for append in &commit.appends {
        let found = find(db, &append.run)?;
        let lease = found.as_ref().and_then(|found| found.lease.as_ref());
        if !append.require.is_met(lease, now) {
            return Ok(Err(Conflict::Lease(append.run.clone(), lease.cloned())));
        }
        if found.as_ref().map_or(0, |found| found.revision) != append.revision {
            return Ok(Err(Conflict::Revision(append.run.clone())));
        }
        runs.push(found);
    }
    let mut totals = Vec::with_capacity(commit.rows.len());
    for write in &commit.rows {
        if write.require == RowCondition::Any && !matches!(write.change, RowChange::Add(_)) {
            totals.push(None);
            continue;
        }
        let (version, total) = db
            .prepare_cached("SELECT version, total FROM keyed_rows WHERE key = ?1")?
            .query_row([&write.key], |row| Ok((count(row, 0)?, row.get(1)?)))
            .optional()?
            .unwrap_or_default();
        if !write.require.is_met(version, total) {
            return Ok(Err(Conflict::Row(write.key.clone())));
        }
        totals.push(Some(total));
    }

    for (append, found) in commit.appends.iter().zip(runs) {
        let number = write_head(db, append, found.as_ref(), now)?;
        events::append(db, number, &append.records)?;
        update_approvals(db, &append.approvals, number)?;
    }
    for (write, total) in commit.rows.iter().zip(totals) {
        change_row(db, write, total)?;
    }
    Ok(Ok(()))
}

fn find(db: &Connection, run: &RunId) -> Result<Option<Found>> {
    db.prepare_cached(
        "SELECT number, revision, status, deadline, holder, fence, lease_ends_at, reason, need
         FROM runs WHERE id = ?1",
    )?
    .query_row([run.as_str()], |row| {
        Ok(Found {
            number: row.get(0)?,
            revision: count(row, 1)?,
            status: row.get(2)?,
            reason: row.get(7)?,
            need: row.get(8)?,
            deadline: row.get(3)?,
            lease: lease(row, 4)?,
        })
    })
    .optional()
}

/// Creates or updates the run's row with one statement, and gives its number.
fn write_head(
    db: &Connection,
    append: &Append,
    found: Option<&Found>,
    now: Timestamp,
) -> Result<i64> {
    let (index, old_lease) = (&append.index, found.and_then(|found| found.lease.as_ref()));
    let lease = match &append.lease {
        LeaseChange::Keep => old_lease.cloned(),
        LeaseChange::Set { holder, fence, ttl } => Some(Lease::new(holder, *fence, now.plus(*ttl))),
        LeaseChange::Clear => None,
    };
    let (status, deadline) = (index.status.as_str(), index.deadline.map(Timestamp::micros));
    let (reason, need) = (
        index.reason.map(Reason::as_str),
        index.need.map(Need::as_str),
    );
    let holder = lease.as_ref().map(|lease| &lease.holder);
    let values = params![
        found.map(|found| found.number),
        int(append.revision + append.records.len() as u64),
        index.body,
        lease.as_ref().map(|lease| int(lease.fence)),
        lease.as_ref().map(|lease| lease.expires_at.micros()),
        status,
        deadline,
        holder,
        reason,
        need,
        append.run.as_str(),
        index.agent,
        index.created_at.micros(),
    ];
    let Some(found) = found else {
        let insert =
            "INSERT INTO runs (number, revision, summary, fence, lease_ends_at, status, deadline,
                                        holder, reason, need, id, agent, created_at)
                      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let number = db.prepare_cached(insert)?.insert(values)?;
        let mut label = db.prepare_cached("INSERT INTO labels VALUES (?1, ?2, ?3)")?;
        for (key, value) in &append.labels {
            label.execute(params![number, key, value])?;
        }
        return Ok(number);
    };
    // Naming an indexed column rewrites its index's page even when the value is the same.
    let is_indexed_as_before = (found.status.as_str(), found.deadline) == (status, deadline)
        && (found.reason.as_deref(), found.need.as_deref()) == (reason, need)
        && old_lease.map(|lease| &lease.holder) == holder;
    let mut update = db.prepare_cached(if is_indexed_as_before {
        "UPDATE runs SET revision = ?2, summary = ?3, fence = ?4, lease_ends_at = ?5 WHERE number = ?1"
    } else {
        "UPDATE runs SET revision = ?2, summary = ?3, fence = ?4, lease_ends_at = ?5,
             status = ?6, deadline = ?7, holder = ?8, reason = ?9, need = ?10,
             hidden_until = iif(status = ?6 AND deadline IS ?7, hidden_until, 0)
         WHERE number = ?1"
    })?;
    let named = update.parameter_count();
    update.execute(&values[..named])?;
    Ok(found.number)
}

fn update_approvals(db: &Connection, changes: &[ApprovalRow], run: i64) -> Result<()> {
    for change in changes {
        match change {
            ApprovalRow::Put(id, body) => db
                .prepare_cached(
                    "INSERT INTO open_approvals (run, id, body) VALUES (?1, ?2, ?3)
                     ON CONFLICT DO UPDATE SET body = ?3",
                )?
                .execute(params![run, id, body])?,
            ApprovalRow::Remove(id) => db
                .prepare_cached("DELETE FROM open_approvals WHERE run = ?1 AND id = ?2")?
                .execute(params![run, id])?,
        };
    }
    Ok(())
}

/// There is no `total` if the row did not have to be read.
fn change_row(db: &Connection, write: &RowWrite, total: Option<i64>) -> Result<()> {
    let (value, total) = match &write.change {
        RowChange::Keep => return Ok(()),
        RowChange::Delete => {
            let mut delete = db.prepare_cached("DELETE FROM keyed_rows WHERE key = ?1")?;
            return delete.execute([&write.key]).map(drop);
        }
        RowChange::Put(value) => (Some(value), total),
        RowChange::Add(amount) => (None, total.map(|it| it.saturating_add(*amount))),
    };
    if write.key == crate::CAPS_KEY {
        super::successor::stop_format_1(db)?;
    }
    db.prepare_cached(
        "INSERT INTO keyed_rows VALUES (?1, 1, coalesce(?2, 0), coalesce(?3, x''))
         ON CONFLICT DO UPDATE
         SET version = version + 1, total = coalesce(?2, total), value = coalesce(?3, value)",
    )?
    .execute(params![write.key, total, value])
    .map(drop)
}

pub(super) fn renew(
    db: &Connection,
    leases: &[(RunId, u64)],
    ttl: Duration,
    now: Timestamp,
) -> Result<()> {
    let mut extend = db.prepare_cached(
        "UPDATE runs SET lease_ends_at = ?4 WHERE id = ?1 AND fence = ?2 AND lease_ends_at > ?3",
    )?;
    let (now, end) = (now.micros(), now.plus(ttl).micros());
    for (run, fence) in leases {
        extend.execute(params![run.as_str(), int(*fence), now, end])?;
    }
    Ok(())
}

pub(super) fn delete(db: &Connection, run: &RunId) -> Result<bool> {
    let deleted = db
        .prepare_cached(
            "DELETE FROM runs
             WHERE id = ?1 AND status IN ('completed', 'failed', 'cancelled')
               AND NOT EXISTS (SELECT 1 FROM open_approvals WHERE run = runs.number)
             RETURNING number",
        )?
        .query_row([run.as_str()], |row| row.get::<_, i64>(0))
        .optional()?;
    let Some(number) = deleted else {
        return Ok(false);
    };
    events::delete(db, number)?;
    db.prepare_cached("DELETE FROM labels WHERE run = ?1")?
        .execute([number])?;
    Ok(true)
}
