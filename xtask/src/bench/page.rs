//! The Markdown of the performance page.

use anyhow::{Context, Result};

use super::plan::{Language, OnServer, Probe, Runtime, SMALL};
use super::samples::Samples;

const BEGIN: &str = "<!-- begin figures: `cargo xtask bench` rewrites them -->";
const END: &str = "<!-- end figures -->";

/// Replaces what stands between the page's markers.
pub(super) fn splice(page: &str, figures: &str) -> Result<String> {
    let (before, rest) = (page.split_once(BEGIN))
        .with_context(|| format!("add the line {BEGIN} where they belong"))?;
    let (_, after) =
        (rest.split_once(END)).with_context(|| format!("add the line {END} after them"))?;
    Ok(format!("{before}{BEGIN}\n\n{figures}\n{END}{after}"))
}

pub(super) fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> String {
    let rows: String = rows
        .map(|cells| format!("| {} |\n", cells.join(" | ")))
        .collect();
    let rule = "|---".repeat(COLUMNS);
    format!("| {} |\n{rule}|\n{rows}", header.join(" | "))
}

/// Lists the facts about a run, and the versions that its programs reported.
pub(super) fn setting(facts: &[(&str, String)], samples: &Samples) -> String {
    let run = |runtime| Probe::compared(runtime, SMALL);
    let programs = [
        ("agentplane", run(Runtime::Agentplane)),
        ("DBOS", run(Runtime::Dbos)),
        ("LangGraph", run(Runtime::LangGraph)),
        ("Rust's SQLite", Probe::Floor(Language::Rust)),
        ("Python's SQLite", Probe::Floor(Language::Python)),
        ("PostgreSQL", Probe::Postgres(OnServer::Floor)),
    ];
    let versions: Vec<_> = (programs.into_iter())
        .filter_map(|(name, probe)| Some(format!("{name} {}", samples.version(probe)?)))
        .collect();

    (facts.iter().chain([&("Versions", versions.join(", "))]))
        .map(|(label, fact)| format!("- {label}: {fact}\n"))
        .collect()
}
