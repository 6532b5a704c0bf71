//! What a review came to.

use stepgate_plan::{Finding, Opinion, Report, Severity};

use crate::terminal::{Line, Tone};

pub(crate) fn lines(report: &Report) -> Vec<Line> {
    let mut lines = vec![Line::new(Tone::Strong, "Checks of the journal")];
    lines.extend(report.audit.iter().flat_map(opinion));
    lines.push(
        Line::new(Tone::Strong, "Reviewers").faint(match &report.skipped {
            Some(why) => format!("  skipped: {why}"),
            None => format!("  {}", super::run::usage(report.usage)),
        }),
    );
    lines.extend(report.reviewers.iter().flat_map(opinion));
    let verdict = if report.passed { "passes" } else { "fails" };
    lines.push(mark(report.passed).plain(format!("Run {} {verdict} its review", report.run)));
    lines
}

/// What follows the name of something that has passed.
pub(crate) fn brief(report: &Report) -> String {
    let opinions = report.audit.iter().chain(&report.reviewers);
    let findings = super::counted(opinions.flat_map(|it| &it.findings).count(), "finding");
    match report.skipped {
        Some(_) => format!("  review passed, {findings}, reviewers skipped"),
        None => format!("  review passed, {findings}"),
    }
}

fn opinion(opinion: &Opinion) -> Vec<Line> {
    let heading = mark(opinion.passed).plain(opinion.dimension).indented(2);
    [heading]
        .into_iter()
        .chain(opinion.findings.iter().map(finding))
        .collect()
}

fn finding(finding: &Finding) -> Line {
    let tone = match finding.severity {
        Severity::Info => Tone::Faint,
        Severity::Minor => Tone::Attention,
        _ => Tone::Bad,
    };
    let step = finding.step.map(|step| format!(", step {step}"));
    Line::new(tone, finding.severity)
        .faint(step.unwrap_or_default())
        .plain(format!(": {}", finding.summary))
        .indented(6)
}

pub(crate) fn mark(passed: bool) -> Line {
    match passed {
        true => Line::new(Tone::Good, "✓ "),
        false => Line::new(Tone::Bad, "✗ "),
    }
}
