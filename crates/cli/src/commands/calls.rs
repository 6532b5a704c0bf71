//! `calls`: one line for each call.

use std::io::{self, Write};
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use stepgate_config::Span;
use stepgate_core::{RunId, Timestamp};
use stepgate_view::{CallLine, Ending, Filter, Log};

use super::flags::label;
use crate::context::{Context, find_run};
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{self, Line, Tone, table};

/// How many calls a terminal is shown when nothing narrows the list.
const LATEST: usize = 200;
const PAGE: usize = 1000;
const COLUMNS: [&str; 14] = [
    "time",
    "user",
    "host",
    "conversation",
    "tool",
    "arguments",
    "verdict",
    "rule",
    "decided_by",
    "outcome",
    "reason",
    "run",
    "caller",
    "decisions",
];

#[derive(Debug, Args)]
pub(super) struct Calls {
    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Only N, from the runs that began last [default: all, or 200 of an unfiltered list that is printed as text]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten, next_help_heading = "Filters")]
    wanted: Wanted,
}

#[derive(Debug, Args)]
struct Wanted {
    /// Only those of the conversation or the scope with this name
    #[arg(long, value_name = "NAME")]
    conversation: Option<String>,
    /// Only those with this text in their arguments or their run's goal, in any case. It also finds what users said
    #[arg(long)]
    text: Option<String>,
    /// Only those of this tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only those made for this user
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Only those that this person decided
    #[arg(long, value_name = "NAME")]
    approver: Option<String>,
    /// Only those with one of these outcomes; `refused` is denied, rejected or invalid
    #[arg(long, value_delimiter = ',', value_parser = outcomes())]
    outcome: Vec<Vec<Ending>>,
    /// Only those of this run
    #[arg(long)]
    run: Option<RunId>,
    /// Only those whose run has this label; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// From this day in UTC (2026-05-01), this time (2026-05-01T09:00:00Z), or this long ago (7d)
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, Duration::ZERO))]
    since: Option<Timestamp>,
    /// Up to the end of this day, or up to this time
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, Duration::from_secs(24 * 3600)))]
    until: Option<Timestamp>,
}

fn outcomes() -> impl TypedValueParser<Value = Vec<Ending>> {
    let words = Ending::ALL.iter().map(|it| it.as_str()).chain(["refused"]);
    PossibleValuesParser::new(words)
        .map(|word| word.parse().map_or(Ending::REFUSED.into(), |one| vec![one]))
}

/// A day stands for the time that is `into_day` after its start.
fn moment(text: &str, into_day: Duration) -> Result<Timestamp, &'static str> {
    let day = format!("{text}T00:00:00Z")
        .parse()
        .map(|start: Timestamp| start.plus(into_day));
    let ago = || {
        text.parse()
            .ok()
            .map(|Span(age)| Timestamp::now().minus(age))
    };
    (day.or_else(|_| text.parse()).ok().or_else(ago)).ok_or(
        "write a day such as 2026-05-01, a time such as 2026-05-01T09:00:00Z, or an age such as 7d",
    )
}

impl Calls {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let (reader, wanted, mut filter) =
            (context.reader().await?, self.wanted, Filter::default());
        if wanted
            .since
            .zip(wanted.until)
            .is_some_and(|(since, until)| until <= since)
        {
            return Err(Failure::usage("--until is not after --since"));
        }
        if let Some(name) = &wanted.run {
            filter.run = Some(find_run(&reader, name).await?);
        }
        (filter.conversation, filter.text, filter.tool) =
            (wanted.conversation, wanted.text, wanted.tool);
        (filter.user, filter.approver, filter.outcomes) =
            (wanted.user, wanted.approver, wanted.outcome.concat());
        (filter.since, filter.until) = (wanted.since, wanted.until);
        filter.labels.extend(wanted.label);

        let is_a_glance = !self.csv && !context.json && filter == Filter::default();
        let limit = self
            .limit
            .unwrap_or(if is_a_glance { LATEST } else { usize::MAX });
        let (log, mut calls, mut place) = (Log::new(reader), Vec::new(), None);
        loop {
            let page = log.calls(&filter, place.as_ref(), PAGE.min(limit)).await?;
            calls.extend(page.calls.into_iter().map(|mut call| {
                call.result = Default::default();
                call
            }));
            place = page.next;
            if place.is_none() || calls.len() >= limit {
                break;
            }
        }
        calls.reverse();
        calls.sort_by_key(|call| call.time);
        let has_more = place.is_some() || calls.len() > limit;
        let calls = &calls[calls.len().saturating_sub(limit)..];
        if self.csv {
            write_csv(calls).or_else(|error| {
                if error.kind() == io::ErrorKind::BrokenPipe {
                    Ok(())
                } else {
                    Err(error)
                }
            })?;
        } else {
            context.print(&calls, || lines(calls))?;
        }
        if has_more {
            terminal::remark("There are older calls. Raise --limit, or add a filter.");
        }
        Ok(Exit::Done)
    }
}

fn lines(calls: &[CallLine]) -> Vec<Line> {
    if calls.is_empty() {
        return vec![Line::new(Tone::Faint, "No calls")];
    }
    let heading = [
        "TIME (UTC)",
        "USER",
        "HOST",
        "TOOL",
        "VERDICT",
        "DECISIONS",
        "OUTCOME",
        "ARGUMENTS",
    ];
    let row = |call: &CallLine| {
        let tone = match call.outcome {
            Ending::Succeeded => Tone::Good,
            Ending::Waiting | Ending::Unknown => Tone::Attention,
            Ending::Failed | Ending::Denied | Ending::Rejected | Ending::Invalid => Tone::Bad,
            _ => Tone::Plain,
        };
        vec![
            Line::new(Tone::Faint, format!("{:.19}", call.time).replace('T', " ")),
            Line::new(Tone::Plain, call.source.user.as_deref().unwrap_or("-")).clipped(32),
            Line::new(Tone::Plain, &call.source.host).clipped(24),
            Line::new(Tone::Strong, &call.tool).clipped(64),
            Line::new(Tone::Plain, call.verdict.map_or("-", |it| it.as_str())),
            Line::new(Tone::Plain, call.decisions.join(". ")).clipped(48),
            Line::new(tone, call.outcome),
            Line::new(Tone::Plain, call.args.as_written()).clipped(100),
        ]
    };
    let heading = heading.map(|it| Line::new(Tone::Faint, it)).to_vec();
    table([heading].into_iter().chain(calls.iter().map(row)))
}

fn write_csv(calls: &[CallLine]) -> io::Result<()> {
    let mut csv = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .from_writer(Vec::new());
    csv.write_record(COLUMNS)?;
    for call in calls {
        let (source, time, deciders) = (
            &call.source,
            call.time.to_string(),
            call.decided_by.join(", "),
        );
        let cells = [
            Some(time.as_str()),
            source.user.as_deref(),
            Some(&source.host),
            source.conversation.as_deref(),
            Some(&call.tool),
            Some(call.args.as_written()),
            call.verdict.map(|it| it.as_str()),
            call.rule.as_deref(),
            Some(&deciders),
            Some(call.outcome.as_str()),
            call.reason.as_deref(),
            Some(call.run.as_str()),
            source.caller.as_deref(),
            Some(&call.decisions.join(". ")),
        ];
        csv.write_record(cells.map(|text| inert(text.unwrap_or_default())))?;
    }
    io::stdout().write_all(&csv.into_inner().map_err(|error| error.into_error())?)
}

/// `text` on one line, with an apostrophe before whatever a spreadsheet would take for a formula. Where cells are
/// parted by `;`, as in much of Europe, a cell can also begin after one of those.
fn inert(text: &str) -> String {
    const SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let guard = |part: &str| {
        let is_formula = part
            .trim_start_matches(|c: char| c.is_whitespace() || c == '"')
            .starts_with(SIGNS);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    stepgate_visible::escape(text)
        .split_inclusive(';')
        .map(guard)
        .collect()
}
