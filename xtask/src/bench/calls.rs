//! The targets for single calls, through the proxy and through the HTTP API.

use super::plan::{CONCURRENT_RUNS, Probe, STORED_RUNS};
use super::samples::{Reading, Samples};
use super::units::{KIB, whole};
use super::verdict::{Bound, Figure, Target};

type Field = fn(&Reading) -> Option<f64>;

pub(super) fn targets(samples: &Samples) -> Vec<Target> {
    let stored = whole(STORED_RUNS.into());
    let ratio = |probe, measure: &str, (most, unit), of: Field, against: Field| {
        let figure = Figure::ratio(samples.median(probe, of), samples.median(probe, against));
        Target::new(measure.to_owned(), Bound::AtMost(most), unit, figure)
    };
    let mutation = |probe, measure, unit| {
        ratio(
            probe,
            measure,
            (1.35, unit),
            |it| it.added_us,
            |it| it.bare_us,
        )
    };
    let read = |probe, measure| {
        ratio(
            probe,
            measure,
            (0.5, "× a mutation"),
            |it| it.read_us,
            |it| it.added_us,
        )
    };
    let flat = |under: &str, full, small| {
        let measure = format!("A call under {under}, with {stored} calls stored");
        ratio(Probe::Proxy, &measure, (1.2, "× with 100"), full, small)
    };
    let size = |measure: &str, bound, unit, of: Field| {
        let figure = samples
            .median(Probe::Proxy, of)
            .map(|it| Figure::plain(it / KIB));
        Target::new(measure.to_owned(), bound, unit, figure)
    };
    let through_the_proxy = format!(
        "What the proxy adds to an allowed mutation, under a cap, with {stored} calls stored"
    );
    vec![
        mutation(Probe::Proxy, &through_the_proxy, "× a bare relay"),
        read(Probe::Proxy, "What it adds to a read"),
        mutation(
            Probe::Api,
            "The same mutation through the HTTP API",
            "× a bare server",
        ),
        read(Probe::Api, "A read through the HTTP API"),
        crowd(samples, Probe::Api, ""),
        flat(
            "a cap",
            |it| Some(it.capped_us?[1]),
            |it| Some(it.capped_us?[0]),
        ),
        flat(
            "a rule over another tool's history",
            |it| Some(it.ruled_us?[1]),
            |it| Some(it.ruled_us?[0]),
        ),
        size(
            "Storage for a call with small arguments",
            Bound::AtMost(1.5),
            "KiB",
            |it| it.db_bytes,
        ),
        size(
            "Peak memory of the proxy",
            Bound::Under(30.0),
            "MiB",
            |it| it.peak_rss_kib,
        ),
    ]
}

pub(super) fn crowd(samples: &Samples, probe: Probe, setting: &str) -> Target {
    let alone = samples.median(probe, |it| Some(it.crowd_us?[0]));
    let at_once = samples.median(probe, |it| Some(it.crowd_us?[1]));
    let measure = format!("Calls a second from {CONCURRENT_RUNS} conversations{setting}");
    Target::new(
        measure,
        Bound::AtLeast(3.0),
        "× from one",
        Figure::speed_up(at_once, alone),
    )
}
