//! The findings as a Markdown table, with what failed or what to install under it.

use super::finding::{Check, Culprit, Finding, Outcome};

pub(super) fn write(url: &str, model: &str, findings: &[Finding]) -> String {
    let probe = (findings.first()).and_then(|native| native.report.detection.as_ref());
    let version = probe.and_then(|probe| probe.version.as_deref());
    let mut notes: Vec<_> = findings.iter().flat_map(notes_on).collect();
    if !findings.iter().any(Finding::was_live) {
        notes.push("The live checks were skipped. To run them:".to_owned());
        if version.is_none() {
            notes.push("  install Ollama from https://ollama.com/download".to_owned());
            notes.push("  start it with `ollama serve`, or set OLLAMA_HOST".to_owned());
        }
        notes.push(format!(
            "  get a model that calls tools with `ollama pull {model}`, or name one with --model"
        ));
    }
    let heading = match version {
        Some(version) => format!("{model} on Ollama {version} at {url}"),
        None => format!("No Ollama at {url}"),
    };
    let paragraphs = [vec![heading], table(&rows(findings)), notes];
    let filled = paragraphs.iter().filter(|lines| !lines.is_empty());
    filled.flat_map(|lines| paragraph(lines)).collect()
}

/// A server and a model wrote some of it, so control characters are shown as escapes.
fn paragraph(lines: &[String]) -> impl Iterator<Item = String> {
    let show = |character: char| match character {
        '"' | '\'' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    let lines = (lines.iter()).map(move |line| line.chars().map(show).collect::<String>() + "\n");
    ["\n".to_owned()].into_iter().chain(lines)
}

fn notes_on(finding: &Finding) -> impl Iterator<Item = String> {
    let provider = &finding.report.provider;
    let problem = finding.report.problem().map(|problem| ("probe", problem));
    let failures = finding
        .outcomes()
        .filter_map(|(name, outcome)| match outcome {
            Outcome::Failed { detail } | Outcome::Beyond { detail, .. } => {
                Some((name, detail.as_str()))
            }
            _ => None,
        });
    (problem.into_iter().chain(failures))
        .map(move |(name, seen)| format!("{provider}, {name}: {seen}"))
}

/// A row for each live check, and one for all the others.
fn rows(findings: &[Finding]) -> Vec<Vec<String>> {
    let row = |label: &str, cell: &dyn Fn(&Finding) -> String| {
        let cells = findings.iter().map(cell);
        [label.to_owned()].into_iter().chain(cells).collect()
    };
    let mut rows = vec![row("Check", &|found| found.report.provider.clone())];
    let checks = (findings.iter().take(1)).flat_map(|native| native.report.checks());
    for Check { id, .. } in checks.filter(|check| is_live(check)) {
        rows.push(row(id, &|found| {
            let check = found.report.checks().find(|check| check.id == *id);
            word(check.map_or(&Outcome::NotApplicable, |check| &check.outcome))
        }));
    }
    rows.extend([
        row("gated run", &|found| word(&found.gated_run)),
        row("plan cycle", &|found| word(&found.plan_cycle)),
        row("Python client", &|found| word(&found.python_run)),
        row("checks that need no server", &tally_of_the_rest),
        row("verdict", &|found| found.report.verdict.clone()),
    ]);
    rows
}

fn is_live(check: &Check) -> bool {
    check.means == "live"
}

fn tally_of_the_rest(finding: &Finding) -> String {
    let rest = || finding.report.checks().filter(|check| !is_live(check));
    let passed = rest().filter(|check| check.outcome == Outcome::Passed);
    format!("{} of {}", passed.count(), rest().count())
}

fn word(outcome: &Outcome) -> String {
    let word = match outcome {
        Outcome::Passed => "passed",
        Outcome::Failed { .. } => "FAILED",
        Outcome::Beyond {
            culprit: Culprit::Model,
            ..
        } => "model cannot",
        Outcome::Beyond {
            culprit: Culprit::Server,
            ..
        } => "server cannot",
        Outcome::Skipped => "skipped",
        Outcome::NotApplicable => "n/a",
    };
    word.to_owned()
}

fn table(rows: &[Vec<String>]) -> Vec<String> {
    let columns = rows.first().map_or(0, Vec::len);
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max();
    let widths: Vec<_> = (0..columns).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = (row.iter().zip(&widths)).map(|(cell, &width)| format!("| {cell:width$} "));
        cells.collect::<String>() + "|"
    };
    let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    lines.insert(1, line(&rule));
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::finding::all_is_well;
    use super::*;

    const URL: &str = "http://127.0.0.1:1";

    /// One live check, which had the same `outcome` as the gated run.
    fn finding(provider: &str, detection: Value, outcome: &str) -> Finding {
        let live = json!({"id": "a.b", "means": "live", "outcome": outcome, "detail": "\u{1b}[2J"});
        let staged = json!({"id": "a.c", "means": "stage", "outcome": "passed"});
        let report = json!({
            "provider": provider,
            "detection": detection,
            "verdict": "some",
            "groups": [{"checks": [live, staged]}],
        });
        Finding {
            report: serde_json::from_value(report).unwrap(),
            gated_run: serde_json::from_value(live).unwrap(),
            plan_cycle: Outcome::NotApplicable,
            python_run: Outcome::NotApplicable,
        }
    }

    #[test]
    fn a_failure_is_in_the_table_and_explained_under_it() {
        let findings = [
            finding("one", json!({"version": "1.0"}), "passed"),
            finding("two", json!({}), "failed"),
        ];
        let expected = r"
small on Ollama 1.0 at http://127.0.0.1:1

| Check                      | one    | two    |
| -------------------------- | ------ | ------ |
| a.b                        | passed | FAILED |
| gated run                  | passed | FAILED |
| plan cycle                 | n/a    | n/a    |
| Python client              | n/a    | n/a    |
| checks that need no server | 1 of 1 | 1 of 1 |
| verdict                    | some   | some   |

two, a.b: \u{1b}[2J
two, gated run: \u{1b}[2J
";
        assert_eq!(write(URL, "small", &findings), expected);
        assert!(all_is_well(&findings[..1]) && !all_is_well(&findings));
    }

    #[test]
    fn what_the_model_cannot_do_is_shown_and_is_no_failure() {
        let mut found = finding("one", json!({"version": "1.0"}), "passed");
        found.plan_cycle = Outcome::Beyond {
            culprit: Culprit::Model,
            detail: "it wrote no plan".to_owned(),
        };
        let findings = [found];
        let page = write(URL, "small", &findings);
        assert!(
            page.contains("| model cannot |")
                && page.ends_with("one, plan cycle: it wrote no plan\n"),
            "{page}"
        );
        assert!(all_is_well(&findings));
    }

    #[test]
    fn without_a_server_or_a_model_it_skips_and_says_which_to_get() {
        for (version, lacks_ollama) in [(None, true), (Some("1.0"), false)] {
            let probe = json!({"problem": "not there", "version": version});
            let findings = [
                finding("one", probe, "skipped"),
                finding("two", Value::Null, "skipped"),
            ];
            let page = write(URL, "small", &findings);
            assert!(page.contains("| skipped | skipped |"), "{page}");
            assert!(page.contains("`ollama pull small`"), "{page}");
            assert_eq!(page.contains("install Ollama"), lacks_ollama, "{page}");
            assert!(all_is_well(&findings));
        }
    }

    #[test]
    fn a_probe_that_misses_a_model_which_is_there_is_a_failure() {
        let findings = [
            finding("one", json!({"version": "1.0"}), "passed"),
            finding("two", json!({"problem": "no such model"}), "skipped"),
        ];
        assert!(write(URL, "small", &findings).ends_with("two, probe: no such model\n"));
        assert!(!all_is_well(&findings));
    }
}
