//! The quick batch of the simulation.

use stepgate_core::journal::Event;
use stepgate_sim::{Backend, Tally, simulate};

#[test]
fn a_batch_of_schedules_keeps_every_promise_and_reaches_every_fault_and_event() {
    let mut tally = Tally::default();
    // In this one, an interceptor edits a call whose earlier, made-up result lands late.
    const LATE_INJECTION: u64 = 63_397;
    // And the first in which a caller finishes after its lease has lapsed.
    const LATE_FINISH: u64 = 300;
    // An approval is remembered twice, one is revoked just before a start, and two people raise one limit.
    const RACES: [u64; 3] = [744, 8896, 19_018];
    for seed in (0..200).chain([LATE_INJECTION, LATE_FINISH]).chain(RACES) {
        let report = simulate(seed, Backend::Memory, false).unwrap();
        assert_eq!(report.violations, [], "see `cargo xtask sim --seed {seed}`");
        tally.add(&report.tally);
    }

    let rare = [
        "cap: reached",
        "lease: takeover",
        "single call: did nothing",
        "single call: duplicate",
        "single call: finished late",
        "single call: handed over",
        "single call: pending",
        "single call: replayed",
        "single call: unknown",
        "store: unsynced commit lost",
        "tool: idempotent retry",
        "tool: late result",
        "tool: run once more",
        "tool: started under a remembered approval",
    ];
    let expected = Event::KINDS
        .iter()
        .copied()
        .chain(rare)
        .chain(Tally::faults());
    let unreached: Vec<_> = expected.filter(|what| tally.of(what) == 0).collect();
    assert_eq!(unreached, [""; 0]);
}

#[test]
fn a_seed_gives_the_same_schedule_every_time_and_on_sqlite_too() {
    for seed in 200..230 {
        let [first, second] = [Backend::Memory, Backend::Sqlite]
            .map(|backend| simulate(seed, backend, true).unwrap());
        let mut lines = first.story.iter().zip(&second.story);
        assert_eq!(
            lines.find(|(first, second)| first != second),
            None,
            "seed {seed}"
        );
        assert_eq!(first, second, "seed {seed}");
        assert_eq!(
            first.tally,
            simulate(seed, Backend::Memory, false).unwrap().tally,
            "telling seed {seed} changes it"
        );
    }
}
