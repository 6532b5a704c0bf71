//! From readings to the page, with no program run.

use serde_json::{Value, json};

use super::plan::{Language, Probe, Runtime};
use super::syncs::Syncs;
use super::*;

fn samples(readings: impl IntoIterator<Item = (Probe, Value)>) -> Samples {
    let mut samples = Samples::default();
    for (probe, reading) in readings {
        samples.add(probe, serde_json::from_value(reading).unwrap());
    }
    samples
}

fn timed(probe: Probe, micros: f64) -> (Probe, Value) {
    (probe, json!({"us_per_step": micros}))
}

fn floor(language: Language, micros: f64) -> (Probe, Value) {
    timed(Probe::Floor(language), micros)
}

#[track_caller]
fn check(readings: impl IntoIterator<Item = (Probe, Value)>, expected: &str) {
    let table = targets::table(&samples(readings));
    assert!(table.contains(expected), "{table}");
}

/// Every probe of a round, in which only LangGraph is slower than the floor.
fn whole_round(field: Contestants) -> Samples {
    samples(plan::round(0, field).into_iter().chain(plan::round_on_server(0, field)).map(|probe| {
        let slow = probe == Probe::compared(Runtime::LangGraph, 64);
        let reading = json!({
            "us_per_step": if slow { 3000 } else { 300 }, "db_bytes": 51_200, "peak_rss_kib": 2048,
            "bare_us": 300, "added_us": 600, "read_us": 150, "crowd_us": [900, 225], "per_step": 8, "per_call": 9,
            "capped_us": [900, 900], "ruled_us": [900, 900], "slow_us": [900, 900],
            "hook_ms": [9, 9], "guards_ms": [90, 90],
            "slowest_ms": 51, "claim_us": 400, "claim_us_when_full": 400,
            "inbox_ms": 1, "runs_ms": 1, "run_ms": 1, "approval_ms": 1, "calls_ms": 1, "search_ms": 1,
            "ms": 1, "runs": 1, "rss_kib_before": 1, "rss_kib_after": 1,
            "syncs_per_step": 1, "all_syncs_per_step": 1,
        });
        (probe, reading)
    }))
}

#[test]
fn a_median_ignores_an_outlier_and_splits_an_even_count() {
    let probe = Probe::Resume;
    let median = |all: &[f64]| samples(all.iter().map(|&us| timed(probe, us))).micros(probe);
    assert_eq!(median(&[900.0, 1.0, 2.0]), Some(2.0));
    assert_eq!(median(&[4.0, 900.0, 1.0, 2.0]), Some(3.0));
    assert_eq!(median(&[]), None);
}

#[test]
fn a_step_is_judged_by_the_faster_floor() {
    let readings = [
        floor(Language::Rust, 400.0),
        floor(Language::Python, 300.0),
        timed(Probe::stepgate(1000, 64), 600.0),
        timed(Probe::stepgate(1000, 8192), 600.0),
    ];
    let figure = "× floor | 2.00 × floor (600 µs against 300 µs)";
    check(readings.clone(), &format!("1.6 {figure} | **missed** |"));
    check(readings, &format!("at most 2.4 {figure} | met |"));
}

#[test]
fn concurrent_runs_must_reach_their_bound_from_above() {
    let at = |us| {
        let step = timed(Probe::Concurrent { runs: 64 }, us);
        [floor(Language::Rust, 450.0), step]
    };
    check(at(100.0), "4.50 (100 µs against 450 µs) | met");
    check(at(200.0), "2.25 (200 µs against 450 µs) | **missed**");
}

#[test]
fn a_call_is_judged_by_its_bare_counterpart_and_a_read_by_the_mutation() {
    let table = targets::table(&whole_round(Contestants::WithPeers));
    for expected in [
        "2.00 × a bare relay (600 µs against 300 µs) | **missed**",
        "0.25 × a mutation (150 µs against 600 µs) | met",
        "4.00 × from one (225 µs against 900 µs) | met",
        "1.00 × the release (9 against 9) | **missed**",
    ] {
        assert!(table.contains(expected), "{table}");
    }
}

#[test]
fn a_command_is_as_slow_as_its_slowest_form() {
    let took = |form, ms| (Probe::Command(form), json!({"ms": ms}));
    check(
        [took("runs", 5), took("runs --status waiting", 30)],
        "30.0 ms (`runs --status waiting`, the slowest of 5) | **missed**",
    );
}

#[test]
fn too_few_syncs_miss_and_uncounted_ones_say_why() {
    let none = json!({"syncs_per_step": 0, "all_syncs_per_step": 0});
    let probe = Probe::Syncs { model: false };
    check([(probe, none)], "| 1 | 0.00 (0.00 with them) | **missed**");
    check(
        [],
        "strace is missing, or may not trace here | not measured",
    );
}

#[test]
fn a_round_takes_every_probe_that_a_target_needs() {
    for field in [Contestants::Alone, Contestants::WithPeers] {
        let table = targets::table(&whole_round(field));
        assert!(!table.contains("not measured"), "{table}");
    }
}

#[test]
fn on_a_server_the_slowest_wake_is_judged_and_a_missing_server_is_said() {
    let section = fleet::section(&whole_round(Contestants::WithPeers));
    assert!(
        !section.contains("not measured") && section.contains("DBOS"),
        "{section}"
    );
    assert!(
        section.contains("51.0 ms (median 1.00 ms) | **missed**"),
        "{section}"
    );
    assert!(fleet::section(&Samples::default()).contains("not installed"));
}

#[test]
fn a_checkpoint_is_set_aside_and_an_interrupted_call_counts_once() {
    let trace = "\
7 fsync(4</d/bench.db-wal> <unfinished ...>
8 +++ exited with 0 +++
7 <... fsync resumed>) = 0
7 fsync(4</d/bench.db-wal>) = 0
7 fdatasync(3</d/bench.db>) = 0
7 fsync(4</d/bench.db-wal>) = 0";
    let syncs = Syncs::count(trace);
    assert_eq!((syncs.all, syncs.outside_checkpoints), (4.0, 1.0));
}

#[test]
fn the_table_and_the_chart_show_peers_as_multiples_of_the_floor() {
    let rankings = comparison::compare(&whole_round(Contestants::WithPeers)).unwrap();
    let section = comparison::section(&rankings);
    assert!(section.contains("| LangGraph | 10.0 | 3,000 | 512 B | 2 MiB |"));

    let chart = chart::draw(&rankings);
    let bars = |width| chart.matches(&format!("width=\"{width}\"")).count();
    assert_eq!((bars("430.0"), bars("43.0")), (1, 9));
}

#[test]
fn splicing_replaces_the_figures_and_nothing_else() {
    let page = include_str!("../../../docs/performance.md");
    let once = page::splice(page, "STALE\n").unwrap();
    let twice = page::splice(&once, "FRESH\n").unwrap();
    assert_eq!(twice, once.replace("STALE", "FRESH"));
    assert!(twice.starts_with("# Performance") && twice.contains("## Method"));

    let error = page::splice("# Bare", "").unwrap_err().to_string();
    assert!(error.starts_with("add the line <!-- begin figures"));
}

#[test]
fn the_recorded_command_names_no_path() {
    let options = Options::parse(&["--dir", "/home/ada", "--rounds", "2"]).unwrap();
    assert_eq!(options.command(), "cargo xtask bench --rounds 2 --dir DIR");
}
