//! The targets on PostgreSQL, and DBOS on the same server.

use super::calls;
use super::plan::{APPROVALS, CONCURRENT_RUNS, FINISHED_RUNS, ONE_RUN_STEPS, OnServer, Probe};
use super::samples::{Reading, Samples};
use super::units::{bytes, number, whole};
use super::verdict::{self, Bound, Figure, Target};

pub(super) fn section(samples: &Samples) -> String {
    let read = |probe, of: fn(&Reading) -> Option<f64>| samples.median(Probe::Postgres(probe), of);
    let micros = |probe| samples.micros(Probe::Postgres(probe));
    let Some(floor) = micros(OnServer::Floor) else {
        return "PostgreSQL is not installed, so nothing was measured on it.\n".to_owned();
    };
    let wakes =
        read(OnServer::Wake, |wake| wake.slowest_ms).zip(read(OnServer::Wake, |wake| wake.ms));
    let claim_when_full = read(OnServer::Claim, |claim| claim.claim_us_when_full);
    let claim_when_empty = read(OnServer::Claim, |claim| claim.claim_us);
    let targets = [
        Target::new(
            "A step of one run".to_owned(),
            Bound::AtMost(3.0),
            "× floor",
            Figure::ratio(micros(OnServer::OneRun), Some(floor)),
        ),
        Target::new(
            format!("Steps per floor commit, {CONCURRENT_RUNS} concurrent runs"),
            Bound::AtLeast(2.0),
            "",
            Figure::speed_up(micros(OnServer::Concurrent), Some(floor)),
        ),
        Target::new(
            format!("From an approval to its call's start on a worker, slowest of {APPROVALS}"),
            Bound::AtMost(50.0),
            "ms",
            wakes.map(|(slowest, median)| {
                Figure::based_on(slowest, format!("median {} ms", number(median)))
            }),
        ),
        Target::new(
            format!(
                "A claim with {} finished runs against none (no slower, within noise)",
                whole(FINISHED_RUNS.into())
            ),
            Bound::AtMost(1.1),
            "×",
            Figure::ratio(claim_when_full, claim_when_empty),
        ),
        calls::crowd(
            samples,
            Probe::Postgres(OnServer::Calls),
            ", on two servers",
        ),
    ];
    let stored = read(OnServer::OneRun, |run| run.db_bytes)
        .map(|grown| format!("A step stores {}.", bytes(grown / f64::from(ONE_RUN_STEPS))));
    let peer = micros(OnServer::Dbos).map(|step| {
        format!(
            "A step of DBOS on the same server takes {} × floor ({} µs).",
            number(step / floor),
            number(step)
        )
    });
    let remarks = Vec::from_iter(stored.into_iter().chain(peer)).join(" ");
    format!(
        "On PostgreSQL, against a bare commit of one row there:\n\n{}\n{remarks}\n",
        verdict::table(targets)
    )
}
