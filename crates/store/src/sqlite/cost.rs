//! Tests that count SQLite's steps, which must not grow with the number of runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rusqlite::Connection;

use super::{claim, open, read, strays};
use crate::{ClaimQuery, RunQuery};
use crate::{Reason, RunStatus, Timestamp};

/// As many runs of another agent, paused runs and queued runs, in that order. Each has one event.
fn holding(runs: u32) -> Connection {
    let (db, _) = open::memory().unwrap();
    for (agent, status) in [("other", "queued"), ("own", "paused"), ("own", "queued")] {
        db.execute(
            "WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < ?3)
             INSERT INTO runs (id, revision, status, agent, created_at, summary)
             SELECT ?1 || '-' || ?2 || '-' || n, 1, ?2, ?1, 0, x'' FROM up",
            (agent, status, runs),
        )
        .unwrap();
    }
    db.execute_batch(
        "INSERT INTO events SELECT number, number, 1, 0, 'kind', 1, x'', x'' FROM runs;
         INSERT INTO positions SELECT run, position, number FROM events;
         UPDATE filed SET through = (SELECT max(number) FROM events);",
    )
    .unwrap();
    db
}

#[track_caller]
fn assert_flat(work: impl Fn(&Connection)) {
    let [few, many] = [100, 3_000].map(|runs| {
        let (mut db, steps) = (holding(runs), Arc::new(AtomicU64::new(0)));
        let counter = steps.clone();
        let count = move || counter.fetch_add(1, Ordering::Relaxed) == u64::MAX;
        db.progress_handler(1, Some(count)).unwrap();
        work(&db);
        steps.load(Ordering::Relaxed)
    });
    assert!(few > 0 && many == few, "{few} steps, and then {many}");
}

#[test]
fn a_claim_costs_the_same_whatever_is_queued_or_paused() {
    let now = Timestamp::from_micros(1);
    assert_flat(|db| {
        let claimed = claim::claim(db, &ClaimQuery::new(vec!["own".into()], now, 16), now).unwrap();
        assert_eq!((claimed.len(), claimed[0].as_str()), (16, "own-queued-1"));
    });
}

#[test]
fn so_does_a_workers_look_for_an_outage() {
    let query = RunQuery {
        statuses: vec![RunStatus::Paused],
        reason: Some(Reason::ModelUnavailable),
        agent: Some("own".into()),
        ..RunQuery::default()
    };
    assert_flat(|db| assert_eq!(read::heads(db, &query).unwrap(), []));
}

#[test]
fn so_does_the_search_for_one_runs_strays() {
    let run = "own-queued-7".parse().unwrap();
    assert_flat(|db| assert_eq!(strays::of_run(db, &run).unwrap(), []));
}

#[test]
fn so_does_a_list_by_any_reason() {
    for &reason in Reason::ALL {
        let query = RunQuery {
            reason: Some(reason),
            ..RunQuery::default()
        };
        assert_flat(|db| assert_eq!(read::heads(db, &query).unwrap(), []));
    }
}
