//! The list of runs, with its filters, and starting one.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::response::Response;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use stepgate_core::store::{MAX_PAGE, RunQuery};
use stepgate_core::{RunId, RunStatus, RunSummary, Timestamp};
use stepgate_view::{CallLine, Source};
use stepgate_visible::escape;

use super::figures::{cost, count, ending_badge, labels, run_badge, source, when, words};
use super::frame::{alert, refused};
use super::text::{glimpse, line, start_of, typed, unescape};
use super::visit::Visit;
use super::{chart, path};
use crate::body::{FormBody, Params};
use crate::problem::{Code, Problem, Result};
use crate::scoped::label;

const ROWS: usize = 50;
const AGES: [(&str, u64); 4] = [
    ("hour", 1),
    ("day", 24),
    ("week", 7 * 24),
    ("month", 30 * 24),
];

/// As the form holds them, where empty means any.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Filters {
    goal: String,
    status: String,
    label: String,
    agent: String,
    id: String,
    within: String,
    after: Option<RunId>,
}

impl Filters {
    fn query(&self, now: Timestamp) -> Result<RunQuery> {
        let given = |text: &str| Some(unescape(text.trim())).filter(|text| !text.is_empty());
        let mut query = RunQuery::default().newest_first();
        if let Some(word) = given(&self.status) {
            query = query.status(word.parse()?);
        }
        if let Some(text) = given(&self.label) {
            let (key, value) = label(&text)?;
            query = query.label(key, value);
        }
        query.agent = given(&self.agent);
        query.id_prefix = given(&self.id);
        if let Some(within) = given(&self.within) {
            let age = AGES.iter().find(|(name, _)| *name == within);
            let (_, hours) =
                age.ok_or_else(|| Code::Invalid.because("`within` is hour, day, week or month"))?;
            query.created_from = Some(now.minus(Duration::from_secs(hours * 3600)));
        }
        Ok(query)
    }
}

pub(super) async fn page(visit: Visit, Params(filters): Params<Filters>) -> Result<Response> {
    let (found, problem) = match results(&visit, &filters).await {
        Err(problem) if problem.code == Code::Invalid => (html! {}, Some(problem)),
        found => (found?, None),
    };
    Ok(render(&visit, &filters, &found, problem, ""))
}

#[derive(Debug, Deserialize)]
pub(super) struct Start {
    goal: String,
}

pub(super) async fn start(visit: Visit, FormBody(form): FormBody<Start>) -> Result<Response> {
    let goal = typed(&form.goal);
    let page = match visit.scoped.start(&goal, None, BTreeMap::new(), None).await {
        Ok(run) => visit.go_to(path::run(&run.id)),
        Err(problem) => render(&visit, &Filters::default(), &html! {}, Some(problem), &goal),
    };
    Ok(page)
}

fn render(
    visit: &Visit,
    filters: &Filters,
    found: &Markup,
    problem: Option<Problem>,
    goal: &str,
) -> Response {
    let main = html! {
        (alert(problem.as_ref()))
        h1 { "Runs" }
        form.filters method="get" action=(visit.to(path::RUNS)) role="search" {
            label.broad { "Text in the goal" input name="goal" value=(escape(&filters.goal)) aria-keyshortcuts="/"; }
            label { "Status" select name="status" {
                option value="" { "any" }
                @for status in RunStatus::ALL { option selected[filters.status == status.as_str()] { (status) } }
            } }
            label { "Started" select name="within" {
                option value="" { "at any time" }
                @for (age, _) in AGES { option value=(age) selected[filters.within == age] { "in the last " (age) } }
            } }
            label { "Label" input name="label" value=(escape(&filters.label)) placeholder="key=value"; }
            label { "Agent" input name="agent" value=(escape(&filters.agent)); }
            label { "Id begins with" input name="id" value=(escape(&filters.id)); }
            button { "Filter" }
        }
        @if visit.scoped.may_start() {
            details.fold.start open[!goal.is_empty()] {
                summary { "Start a run" }
                form.stack method="post" action=(visit.form_to(path::RUNS)) {
                    label { "Its goal" textarea name="goal" rows="2" required { "\n" (goal) } }
                    button.primary { "Queue it for a worker" }
                }
            }
        }
        (found)
    };
    let page = visit.page(path::RUNS, "Runs", &main);
    match problem {
        Some(problem) => refused(page, problem),
        None => page,
    }
}

async fn results(visit: &Visit, filters: &Filters) -> Result<Markup> {
    let now = visit.scoped.now();
    let query = filters.query(now)?;
    let (goal, page) = (
        unescape(filters.goal.trim()),
        query.clone().after(filters.after.clone()).limit(ROWS + 1),
    );
    let (runs, charts) = if goal.is_empty() {
        let newest = visit.scoped.runs(query).await?;
        (visit.scoped.runs(page).await?, Some(newest))
    } else {
        (visit.scoped.find_goals(&goal, &page).await?, None)
    };
    let calls = visit.scoped.single_calls(&runs).await?;
    let mut older = None;
    if runs.len() > ROWS {
        let mut next = filters.clone();
        next.after = Some(runs[ROWS - 1].id.clone());
        older = serde_html_form::to_string(next).ok();
    }
    Ok(html! {
        div #runs data-live {
            @if runs.is_empty() {
                div.card.empty { h2 { "No runs" } p.faint { "None matches, or none has been started yet." } }
            } @else {
                @if let Some(newest) = &charts { (chart::of(newest, newest.len() == MAX_PAGE)) }
                table.runs {
                    thead { tr { th { "Goal" } th { "Status" } th.number { "Steps" } th.number { "Tokens" } th.number { "Cost" } th.number { "Started" } } }
                    tbody { @for run in runs.iter().take(ROWS) { (row(visit, run, calls.iter().find(|call| call.run == run.id), now)) } }
                }
            }
            @if let Some(query) = older {
                nav.pages aria-label="Runs" { a rel="next" href=(visit.to(format_args!("{}?{query}", path::RUNS))) { "Older" } }
            }
        }
    })
}

/// `call` is there if the run stands for a single call.
fn row(visit: &Visit, run: &RunSummary, call: Option<&CallLine>, now: Timestamp) -> Markup {
    html! {
        tr {
            td {
                a data-row href=(visit.to(path::run(&run.id))) {
                    @if let Some(text) = call.and_then(CallLine::message) { "The user said: " (line(start_of(text, 200).0)) }
                    @else { (line(&run.goal)) @if let Some(call) = call { " " (glimpse(&call.args)) } }
                }
                span.tags { span.id.faint { (run.id) } span.label { (source(&Source::of(run))) } (labels(run)) }
            }
            td {
                @if let Some(call) = call { (ending_badge(call.outcome)) } @else { (run_badge(run)) }
                @if call.is_none() && run.status.is_final() && run.pending_approvals > 0 { " " span.badge.unknown { "unknown outcome" } }
                @if let Some(reason) = run.reason.filter(|_| call.is_none() && matches!(run.status, RunStatus::Failed | RunStatus::Paused)) {
                    div.faint { (words(reason)) }
                }
            }
            td.number.wide { (count(run.step_count as u64)) }
            td.number.wide { (count(run.usage.tokens())) }
            td.number { @if run.usage.model_calls > 0 { (cost(&run.usage)) } }
            td.number { (when(run.created_at, now)) }
        }
    }
}
