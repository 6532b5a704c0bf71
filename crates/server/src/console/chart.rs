//! Outcomes and spend over time, as bars.

use maud::{Markup, html};
use stepgate_core::{Money, RunStatus, RunSummary, Timestamp};

use super::figures::{count, counted, money, span, utc};

const BARS: i64 = 36;
const SECOND: i64 = 1_000_000;
/// The time spans that a bar may cover, in seconds. Longer spans are whole weeks.
const WIDTHS: [i64; 9] = [10, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86_400, WEEK];
const WEEK: i64 = 7 * 86_400;
/// From the bottom of a bar up: a name, and the class that colours it.
const OUTCOMES: [(&str, &str); 4] = [
    ("completed", "good"),
    ("failed or refused", "bad"),
    ("cancelled", "plain"),
    ("open", "wait"),
];

#[derive(Clone, Copy, Debug, Default)]
struct Bar {
    runs: [u64; OUTCOMES.len()],
    micros: u64,
}

impl Bar {
    fn add(&mut self, run: &RunSummary) {
        let [completed, failed, cancelled, open] = &mut self.runs;
        *match run.status {
            RunStatus::Completed => completed,
            RunStatus::Failed => failed,
            RunStatus::Cancelled => cancelled,
            _ => open,
        } += 1;
        self.micros = self.micros.saturating_add(run.usage.cost.micros());
    }

    fn total(&self) -> u64 {
        self.runs.iter().sum()
    }

    fn cost(&self) -> Money {
        money(Money::from_micros(self.micros))
    }
}

/// Runs by when they started. The last bar holds the newest.
struct Bars {
    bars: [Bar; BARS as usize],
    /// In microseconds, like `width`.
    start: i64,
    width: i64,
}

impl Bars {
    fn of(runs: &[RunSummary]) -> Self {
        let time = |run: &RunSummary| run.created_at.micros().clamp(0, i64::MAX / 4);
        let first = runs.iter().map(time).min().unwrap_or_default();
        let last = runs.iter().map(time).max().unwrap_or_default();
        let least = (last - first) / (BARS - 1) / SECOND + 1;
        let usual = WIDTHS.into_iter().find(|width| *width >= least);
        let width = usual.unwrap_or((least / WEEK + 1) * WEEK) * SECOND;
        let start = (last / width + 1 - BARS) * width;
        let mut bars = [Bar::default(); BARS as usize];
        for run in runs {
            if let Some(bar) = bars.get_mut(((time(run) - start) / width) as usize) {
                bar.add(run);
            }
        }
        Self { bars, start, width }
    }

    fn time(&self, index: usize) -> String {
        utc(Timestamp::from_micros(
            self.start + self.width * index as i64,
        ))
    }

    /// `parts` gives each bar's pieces from the bottom up, and `says` its tooltip.
    fn draw(
        &self,
        parts: impl Fn(&Bar) -> Vec<(&'static str, u64)>,
        says: impl Fn(&Bar) -> String,
    ) -> Markup {
        let size = |bar: &Bar| parts(bar).iter().map(|(_, size)| *size as f64).sum::<f64>();
        let tallest = self.bars.iter().map(size).fold(1.0, f64::max);
        let pieces = |bar: &Bar| {
            let mut top = 100.0;
            let drawn = parts(bar).into_iter().filter(|(_, size)| *size > 0);
            drawn.map(move |(tone, size)| {
                let height = 100.0 * size as f64 / tallest;
                top -= height;
                (tone, format!("{top:.1}"), format!("{height:.1}"))
            })
        };
        html! {
            svg.bars viewBox={ "0 0 " (BARS * 10) " 100" } preserveAspectRatio="none" aria-hidden="true" {
                @for (index, bar) in self.bars.iter().enumerate().filter(|(_, bar)| bar.total() > 0) {
                    g {
                        title { (self.time(index)) ": " (says(bar)) }
                        @for (tone, top, height) in pieces(bar) { rect.(tone) x=(index * 10 + 1) y=(top) width="8" height=(height) {} }
                    }
                }
            }
            p.axis {
                span { (self.time(0)) }
                span { (span(std::time::Duration::from_micros(self.width as u64))) " a bar" }
            }
        }
    }
}

/// `is_cut` says that there may be older runs than these.
pub(super) fn of(runs: &[RunSummary], is_cut: bool) -> Markup {
    let (bars, mut all) = (Bars::of(runs), Bar::default());
    runs.iter().for_each(|run| all.add(run));
    let outcomes = |bar: &Bar| {
        OUTCOMES
            .into_iter()
            .zip(bar.runs)
            .filter(|(_, runs)| *runs > 0)
    };
    let listed = |bar: &Bar| {
        Vec::from_iter(outcomes(bar).map(|((name, _), runs)| format!("{runs} {name}"))).join(", ")
    };
    let costliest = bars.bars.into_iter().max_by_key(|bar| bar.micros);
    let costliest = costliest.unwrap_or_default();
    let unpriced = runs.iter().filter(|run| run.usage.is_unpriced()).count() as u64;
    html! {
        div.charts {
            figure.card {
                figcaption {
                    span { strong { @if is_cut { "The newest " } (counted(all.total(), "run")) } }
                    span.legend { @for ((name, tone), runs) in outcomes(&all) { span.(tone) { (count(runs)) " " (name) } } }
                }
                (bars.draw(|bar| outcomes(bar).map(|((_, tone), runs)| (tone, runs)).collect(), listed))
            }
            @if all.micros > 0 { figure.card {
                figcaption {
                    span { strong { (all.cost()) } " spent on models that have a price" }
                    span.faint {
                        "at most " (costliest.cost()) " a bar"
                        @if unpriced > 0 { "; the cost of " (counted(unpriced, "run")) " is unknown" }
                    }
                }
                (bars.draw(|bar| vec![("busy", bar.micros)], |bar| bar.cost().to_string()))
            } }
        }
    }
}
