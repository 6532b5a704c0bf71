//! The queries of heads and rows. Each is one statement, so it sees one moment and holds no lock after.

use std::collections::BTreeMap;
use std::str::FromStr;

use rusqlite::types::{Type, Value};
use rusqlite::{Connection, OptionalExtension, Result, params, params_from_iter};

use super::int;
use crate::{Head, Index, Lease, MAX_PAGE, Page, Row, RowQuery, RunQuery};
use crate::{InvalidInput, Reason, RunId, RunStatus, Timestamp};

const HEAD: &str = "SELECT id, revision, status, reason, agent, created_at, deadline, summary,
                           holder, fence, lease_ends_at, need FROM";

pub(super) fn head(db: &Connection, run: &RunId) -> Result<Option<Head>> {
    let mut select = db.prepare_cached(&format!("{HEAD} runs WHERE id = ?1"))?;
    select.query_row([run.as_str()], to_head).optional()
}

pub(super) fn heads(db: &Connection, query: &RunQuery) -> Result<Vec<Head>> {
    let text = |text: &str| Value::Text(text.to_owned());
    // Open runs are few, and a label's runs may be many. So the query starts from a label only if
    // it has no narrower condition. It then uses the label's index, which is in order, and stops
    // once the page is full.
    let is_open = |status: &RunStatus| !status.is_final();
    let is_narrow = query.asking
        || query.need.is_some()
        || query.id_prefix.is_some()
        || (!query.statuses.is_empty() && query.statuses.iter().all(is_open));
    let mut labels = query.labels.iter();
    let (mut sql, mut values, number) = match labels.next().filter(|_| !is_narrow) {
        Some((key, value)) => (
            format!("{HEAD} labels CROSS JOIN runs ON number = run WHERE key = ? AND value = ?"),
            vec![text(key), text(value)],
            "run",
        ),
        None => {
            labels = query.labels.iter();
            (format!("{HEAD} runs WHERE true"), Vec::new(), "number")
        }
    };
    let mut filter = |condition: &str, bound: &[Value]| {
        sql.extend([" AND ", condition]);
        values.extend_from_slice(bound);
    };
    if !query.statuses.is_empty() {
        let statuses: Vec<_> = query.statuses.iter().map(|s| text(s.as_str())).collect();
        let more = ", ?".repeat(statuses.len() - 1);
        filter(&["status IN (?", &more, ")"].concat(), &statuses);
    }
    // Each of these is spelt so that it has an index.
    match query.reason {
        Some(Reason::GoalCompleted) => filter("status = 'completed'", &[]),
        Some(reason) => filter(
            "reason = ? AND reason <> 'goal_completed'",
            &[text(reason.as_str())],
        ),
        None => {}
    }
    if let Some(need) = query.need {
        filter("need = ?", &[text(need.as_str())]);
    }
    if let Some(agent) = &query.agent {
        filter("agent = ?", &[text(agent)]);
    }
    if query.asking {
        filter("number IN (SELECT run FROM open_approvals)", &[]);
    }
    for (key, value) in labels {
        let labelled = "EXISTS (SELECT 1 FROM labels AS its
                                WHERE its.run = runs.number AND +its.key = ? AND +its.value = ?)";
        filter(labelled, &[text(key), text(value)]);
    }
    if let Some(prefix) = &query.id_prefix {
        let last = format!("{prefix}{}", char::MAX);
        filter("id BETWEEN ? AND ?", &[text(prefix), text(&last)]);
    }
    if let Some(from) = query.created_from {
        filter("created_at >= ?", &[from.micros().into()]);
    }
    if let Some(before) = query.created_before {
        filter("created_at < ?", &[before.micros().into()]);
    }
    if let Some(run) = &query.after {
        let beyond = if query.newest_first { "<" } else { ">" };
        let later = format!("{number} {beyond} (SELECT number FROM runs WHERE id = ?)");
        filter(&later, &[text(run.as_str())]);
    }
    values.extend([query.page.limit(), query.page.offset()].map(|n| int(n).into()));
    let order = direction(query.newest_first);
    sql.extend([" ORDER BY ", number, " ", order, " LIMIT ? OFFSET ?"]);
    let mut select = db.prepare_cached(&sql)?;
    select
        .query_map(params_from_iter(values), to_head)?
        .collect()
}

pub(super) fn approvals(db: &Connection, run: Option<&RunId>, page: Page) -> Result<Vec<Vec<u8>>> {
    let filter = match run {
        Some(_) => "run = (SELECT number FROM runs WHERE id = ?1)",
        None => "?1 IS NULL",
    };
    let mut select = db.prepare_cached(&format!(
        "SELECT CAST(body AS BLOB) FROM open_approvals WHERE {filter}
         ORDER BY number LIMIT ?2 OFFSET ?3"
    ))?;
    let bounds = params![
        run.map(RunId::as_str),
        int(page.limit()),
        int(page.offset())
    ];
    select.query_map(bounds, |row| row.get(0))?.collect()
}

pub(super) fn labels(db: &Connection, run: &RunId) -> Result<BTreeMap<String, String>> {
    let mut select = db.prepare_cached(
        "SELECT CAST(key AS TEXT), CAST(value AS TEXT) FROM labels
         WHERE run = (SELECT number FROM runs WHERE id = ?1)",
    )?;
    select
        .query_map([run.as_str()], |row| row.try_into())?
        .collect()
}

pub(super) fn rows(db: &Connection, query: &RowQuery) -> Result<Vec<Row>> {
    let mut select = db.prepare_cached(&format!(
        "SELECT key, version, CAST(value AS BLOB), total FROM keyed_rows WHERE key BETWEEN ?1 AND ?2
         ORDER BY key {} LIMIT ?3",
        direction(query.descending)
    ))?;
    let bounds = params![query.first, query.last, int(query.limit.min(MAX_PAGE))];
    let to_row = |row: &rusqlite::Row<'_>| {
        Ok(Row::new(
            row.get(0)?,
            count(row, 1)?,
            row.get(2)?,
            row.get(3)?,
        ))
    };
    select.query_map(bounds, to_row)?.collect()
}

fn direction(descending: bool) -> &'static str {
    if descending { "DESC" } else { "ASC" }
}

fn to_head(row: &rusqlite::Row<'_>) -> Result<Head> {
    let word = |column| row.get::<_, String>(column);
    let (reason, need): (Option<String>, Option<String>) = (row.get(3)?, row.get(11)?);
    let index = Index {
        status: parse(&word(2)?)?,
        // A newer version may know more reasons, and its runs must still be listed.
        reason: reason.and_then(|reason| reason.parse().ok()),
        need: need.and_then(|need| need.parse().ok()),
        agent: word(4)?,
        created_at: Timestamp::from_micros(row.get(5)?),
        deadline: row.get::<_, Option<i64>>(6)?.map(Timestamp::from_micros),
        body: row.get_ref(7)?.as_bytes()?.to_vec(),
    };
    Ok(Head::new(
        parse(&word(0)?)?,
        count(row, 1)?,
        index,
        lease(row, 8)?,
    ))
}

/// The lease in three columns from `first`: holder, fence and end.
pub(super) fn lease(row: &rusqlite::Row<'_>, first: usize) -> Result<Option<Lease>> {
    let Some(holder) = row.get::<_, Option<String>>(first)? else {
        return Ok(None);
    };
    let ends_at = Timestamp::from_micros(row.get(first + 2)?);
    Ok(Some(Lease::new(holder, count(row, first + 1)?, ends_at)))
}

pub(super) fn count(row: &rusqlite::Row<'_>, column: usize) -> Result<u64> {
    let value: i64 = row.get(column)?;
    u64::try_from(value).map_err(|_| rusqlite::Error::IntegralValueOutOfRange(column, value))
}

pub(super) fn parse<T: FromStr<Err = InvalidInput>>(text: &str) -> Result<T> {
    text.parse()
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, Box::new(error)))
}
