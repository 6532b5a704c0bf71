//! Stepgate beside its peers, as multiples of the floor.

use anyhow::{Context, Result};

use super::page;
use super::plan::{LARGE, Probe, Runtime, SHORT_STEPS, SMALL};
use super::samples::Samples;
use super::units::{KIB, bytes, number};

/// The runtimes on results of one size, fastest first.
pub(super) struct Ranking {
    pub(super) result_bytes: u32,
    pub(super) floor_micros: f64,
    pub(super) entries: Vec<Entry>,
}

pub(super) struct Entry {
    pub(super) runtime: Runtime,
    pub(super) floors: f64,
    micros: f64,
    stored_bytes: f64,
    peak_rss_kib: Option<f64>,
}

pub(super) fn compare(samples: &Samples) -> Result<Vec<Ranking>> {
    let floor_micros = samples.floor().context("the floor reported no time")?;
    let mut rankings = Vec::new();
    for result_bytes in [SMALL, LARGE] {
        let mut entries = Vec::new();
        for runtime in Runtime::ALL {
            let entry = entry(samples, runtime, result_bytes, floor_micros);
            entries.push(entry.with_context(|| format!("{runtime} reported no cost"))?);
        }
        entries.sort_by(|one, other| one.floors.total_cmp(&other.floors));
        rankings.push(Ranking {
            result_bytes,
            floor_micros,
            entries,
        });
    }
    Ok(rankings)
}

fn entry(samples: &Samples, runtime: Runtime, result_bytes: u32, floor: f64) -> Option<Entry> {
    let probe = Probe::compared(runtime, result_bytes);
    let micros = samples.micros(probe)?;
    Some(Entry {
        runtime,
        floors: micros / floor,
        micros,
        stored_bytes: samples.median(probe, |run| run.db_bytes)? / f64::from(SHORT_STEPS),
        peak_rss_kib: samples.median(probe, |run| run.peak_rss_kib),
    })
}

pub(super) fn section(rankings: &[Ranking]) -> String {
    let chart = "![The time of a durable step in each runtime](performance.svg)\n";
    let tables: String = rankings.iter().map(table).collect();
    format!("{chart}{tables}")
}

/// A call through the Python client, beside a step of the durable runtimes that Python has.
pub(super) fn from_python(samples: &Samples) -> Option<String> {
    let floor = samples.floor()?;
    let step = |runtime| samples.micros(Probe::compared(runtime, SMALL));
    let rows = [
        (
            "A gated call",
            samples.median(Probe::Client, |it| it.added_us)?,
        ),
        ("A DBOS step", step(Runtime::Dbos)?),
        ("A LangGraph step", step(Runtime::LangGraph)?),
    ];
    let rows = rows.map(|(what, micros)| [what.to_owned(), number(micros / floor), number(micros)]);
    Some(page::table(
        ["From Python", "× floor", "µs"],
        rows.into_iter(),
    ))
}

fn table(ranking: &Ranking) -> String {
    let rows = ranking.entries.iter().map(|entry| {
        let memory = entry.peak_rss_kib.map(|kib| bytes(kib * KIB));
        [
            entry.runtime.to_string(),
            number(entry.floors),
            number(entry.micros),
            bytes(entry.stored_bytes),
            memory.unwrap_or_else(|| "not measured".to_owned()),
        ]
    });
    let header = [
        "Runtime",
        "× floor",
        "µs per step",
        "Storage per step",
        "Peak memory",
    ];
    format!(
        "\nOne run of {SHORT_STEPS} steps with {} results, against a floor of {} µs:\n\n{}",
        bytes(ranking.result_bytes.into()),
        number(ranking.floor_micros),
        page::table(header, rows)
    )
}
