//! What the probes read, and its medians.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::plan::{Language, Probe};

/// The line of JSON that a probe prints. Each kind of probe fills its own few fields.
#[derive(Clone, Default, Deserialize)]
pub(super) struct Reading {
    pub(super) version: Option<String>,
    pub(super) us_per_step: Option<f64>,
    pub(super) db_bytes: Option<f64>,
    pub(super) peak_rss_kib: Option<f64>,
    pub(super) ms: Option<f64>,
    pub(super) slowest_ms: Option<f64>,
    pub(super) claim_us: Option<f64>,
    pub(super) claim_us_when_full: Option<f64>,
    pub(super) bare_us: Option<f64>,
    pub(super) added_us: Option<f64>,
    pub(super) read_us: Option<f64>,
    /// In one conversation, and in many at once.
    pub(super) crowd_us: Option<[f64; 2]>,
    pub(super) per_step: Option<f64>,
    pub(super) per_call: Option<f64>,
    pub(super) capped_us: Option<[f64; 2]>,
    pub(super) ruled_us: Option<[f64; 2]>,
    pub(super) slow_us: Option<[f64; 2]>,
    /// Before a call, and after it.
    pub(super) hook_ms: Option<[f64; 2]>,
    pub(super) guards_ms: Option<[f64; 2]>,
    pub(super) inbox_ms: Option<f64>,
    pub(super) calls_ms: Option<f64>,
    pub(super) search_ms: Option<f64>,
    pub(super) runs_ms: Option<f64>,
    pub(super) run_ms: Option<f64>,
    pub(super) approval_ms: Option<f64>,
    pub(super) runs: Option<f64>,
    pub(super) rss_kib_before: Option<f64>,
    pub(super) rss_kib_after: Option<f64>,
    pub(super) syncs_per_step: Option<f64>,
    pub(super) all_syncs_per_step: Option<f64>,
}

#[derive(Default)]
pub(super) struct Samples(BTreeMap<Probe, Vec<Reading>>);

impl Samples {
    pub(super) fn add(&mut self, probe: Probe, reading: Reading) {
        self.0.entry(probe).or_default().push(reading);
    }

    /// There is none if the probe was never taken, or if this system does not give the quantity.
    pub(super) fn median(&self, probe: Probe, of: fn(&Reading) -> Option<f64>) -> Option<f64> {
        let mut values: Vec<_> = self.0.get(&probe)?.iter().filter_map(of).collect();
        values.sort_by(f64::total_cmp);
        let upper = values.get(values.len() / 2)?;
        Some(upper.midpoint(values[(values.len() - 1) / 2]))
    }

    pub(super) fn micros(&self, probe: Probe) -> Option<f64> {
        self.median(probe, |reading| reading.us_per_step)
    }

    /// The time of a commit in the faster of the two languages.
    pub(super) fn floor(&self) -> Option<f64> {
        (Language::ALL.into_iter())
            .filter_map(|language| self.micros(Probe::Floor(language)))
            .min_by(f64::total_cmp)
    }

    pub(super) fn version(&self, probe: Probe) -> Option<&str> {
        self.0.get(&probe)?.first()?.version.as_deref()
    }
}
