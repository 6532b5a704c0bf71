//! One run: where it stands, what it has cost, and its timeline.

use axum::response::Response;
use maud::{Markup, Render, html};
use serde::Deserialize;
use stepgate_core::{ApprovalView, RunId, RunSummary};
use stepgate_view::Source;

use super::calls::REFUSED;
use super::controls::{self, Form};
use super::figures::{
    cost, count, counted, ending_badge, labels, run_badge, source, span, subject, when, words,
};
use super::frame::{alert, refused};
use super::path;
use super::step::{Extent, StepCard};
use super::text::{line, prose, start_of, value};
use super::timeline::{Aside, Timeline};
use super::visit::Visit;
use crate::body::{FormBody, Params, PathParams};
use crate::problem::{Problem, Result};
use crate::scoped::{AtRun, Chain};

const STEPS: usize = 25;
const TITLE_BYTES: usize = 160;

#[derive(Debug, Deserialize)]
pub(super) struct From {
    /// The first step to show. With none, the page keeps to the run's end.
    from: Option<u32>,
}

pub(super) async fn page(
    visit: Visit,
    PathParams(at): PathParams<AtRun>,
    Params(range): Params<From>,
) -> Result<Response> {
    render(&visit, &at.run, range.from.map(|from| from as usize), None).await
}

pub(super) async fn render(
    visit: &Visit,
    id: &RunId,
    from: Option<usize>,
    refused: Option<(&Form, &Problem)>,
) -> Result<Response> {
    let scoped = &visit.scoped;
    let run = scoped.run(id).await?;
    let first = from
        .unwrap_or(usize::MAX)
        .min(run.step_count.saturating_sub(STEPS));
    let (goal, pending, timeline) = tokio::try_join!(
        scoped.goal(&run),
        scoped.pending(&run),
        Timeline::load(scoped, &run, first, STEPS),
    )?;
    let controls = controls::forms(visit, &run, refused.map(|(form, _)| form)).await?;
    let call = scoped.single_calls(std::slice::from_ref(&run)).await?.pop();
    let (title, _) = start_of(goal.lines().next().unwrap_or_default(), TITLE_BYTES);
    let is_cut = title.len() < goal.trim_end().len();
    let main = html! {
        (alert(refused.map(|(_, problem)| problem)))
        header #heading.heading data-live {
            p.eyebrow { "Run " span.id { (run.id) } " " @if let Some(call) = &call { (ending_badge(call.outcome)) } @else { (run_badge(&run)) } }
            h1 { (line(title)) @if is_cut { "…" } }
            @if is_cut { details #goal { summary { "The whole goal" } (prose(&goal)) } }
            @if call.is_none() { (totals(&run)) }
            @for approval in &pending { (call_to_decide(visit, approval)) }
        }
        div.split {
            section #timeline.first.long data-live {
                @if call.is_none() { (outcome(&run)) }
                h2 { "Timeline" }
                (pages(visit, &run, first))
                (entries(visit, &run, &timeline))
            }
            aside.early {
                (controls)
                section.card {
                    div #facts data-live { (facts(visit, &run)) }
                    // Checking reads the whole run, so the page does not wait for it.
                    p #chain {
                        a href=(visit.to(format_args!("{}/chain", path::run(&run.id)))) { "Check the chain" }
                    }
                }
            }
        }
    };
    Ok(visit.page(path::RUNS, &format!("Run {}", run.id), &main))
}

pub(super) async fn submit(
    visit: Visit,
    PathParams(at): PathParams<AtRun>,
    FormBody(form): FormBody<Form>,
) -> Result<Response> {
    let text = form.text();
    match visit.scoped.control(&at.run, form.control(&text)).await {
        Ok(_) => Ok(visit.go_to(path::run(&at.run))),
        Err(problem) => {
            let page = render(&visit, &at.run, None, Some((&form, &problem))).await?;
            Ok(refused(page, problem))
        }
    }
}

pub(super) async fn chain(visit: Visit, PathParams(at): PathParams<AtRun>) -> Result<Response> {
    let run = visit.scoped.run(&at.run).await?;
    let main = html! {
        header.heading {
            p.eyebrow { a href=(visit.to(path::run(&run.id))) { "Run " span.id { (run.id) } } }
            h1 { "Hash chain" }
        }
        @match visit.scoped.chain(&run).await? {
            Chain::Intact { events, hash } => p #chain.notice.good title=(hash) {
                strong { "Chain intact" } " through " (counted(events, "event"))
            },
            Chain::Damaged { position, fault } => p #chain.notice.bad role="alert" {
                strong { "Chain broken at event " (position) ": " } (line(&fault))
            },
        }
    };
    Ok(visit.page(path::RUNS, &format!("Chain of {}", run.id), &main))
}

fn totals(run: &RunSummary) -> Markup {
    let usage = &run.usage;
    html! {
        dl.totals {
            div { dt { "Steps" } dd { (count(run.step_count as u64)) } }
            div { dt { "Model calls" } dd { (count(usage.model_calls)) } }
            div { dt { "Tokens in" } dd { (count(usage.input_tokens)) } }
            div { dt { "Tokens out" } dd { (count(usage.output_tokens)) } }
            div { dt { "Cost" @if usage.estimated_calls > 0 { ", partly estimated" } } dd { (cost(usage)) } }
            div { dt { "To its last event" } dd { (span(run.updated_at.since(run.created_at))) } }
        }
    }
}

fn call_to_decide(visit: &Visit, approval: &ApprovalView) -> Markup {
    let (tone, state) = if approval.is_interruption() {
        ("unknown", " has an unknown outcome.")
    } else {
        ("wait", " waits for approval.")
    };
    html! {
        a.notice.(tone) data-row href=(visit.to(path::approval(&approval.run, approval.id))) {
            strong.tool { (line(subject(approval))) } (state) " " u { "Look at it" }
        }
    }
}

fn outcome(run: &RunSummary) -> Markup {
    html! {
        @if !run.result.is_null() {
            h2 { "Result" }
            div.card { @if let Some(text) = run.result.value().as_str() { (prose(text)) } @else { (value(&run.result)) } }
        } @else if let Some(reason) = run.reason {
            p.notice.(super::figures::tone(run.status)) {
                strong.sentence { (words(reason)) }
                @if let Some(detail) = &run.detail { ": " (prose(detail)) }
            }
        }
    }
}

fn facts(visit: &Visit, run: &RunSummary) -> Markup {
    let now = visit.scoped.now();
    html! {
        dl.facts {
            @if Source::is_single_call(run) { dt { "From" } dd { (source(&Source::of(run))) } }
            @else { dt { "Agent" } dd { (line(&run.agent.name)) " " span.faint { "version " (line(&run.agent.version)) } } }
            dt { "Started" } dd { (when(run.created_at, now)) @if let Some(who) = &run.requester { " by " (line(who)) } }
            @if !labels(run).0.is_empty() { dt { "Labels" } dd.tags { (labels(run)) } }
            @if let Some(scope) = &run.scope { dt { "Part of" } dd { a href=(visit.to(path::conversation(scope))) { (super::conversations::title(Some(&Source::of(run)))) } } }
            @if let Some(parent) = &run.parent { dt { "Parent" } dd { a.id href=(visit.to(path::run(parent))) { (parent) } } }
            @if let Some(deadline) = run.deadline { dt { "Deadline" } dd { (when(deadline, now)) } }
            @if run.imported { dt { "Imported" } dd { "It happened elsewhere." } }
            @if let Some(error) = &run.last_error { dt { "Last error" } dd { (prose(error)) } }
        }
    }
}

fn pages(visit: &Visit, run: &RunSummary, first: usize) -> Markup {
    let at = |from: usize| visit.to(format_args!("{}?from={from}", path::run(&run.id)));
    let next = first + STEPS;
    html! {
        @if run.step_count > STEPS {
            nav.pages aria-label="Steps" {
                @if first > 0 { a href=(at(0)) { "First" } a rel="prev" href=(at(first.saturating_sub(STEPS))) { "Earlier" } }
                span.faint { "Steps " (count(first as u64)) " to " (count(next as u64 - 1)) }
                @if next < run.step_count { a rel="next" href=(at(next)) { "Later" } a href=(visit.to(path::run(&run.id))) { "Latest" } }
                a href=(visit.to(format_args!("{}?run={}&outcome={REFUSED}", path::CALLS, run.id))) { "Refused calls" }
            }
        }
    }
}

fn entries(visit: &Visit, run: &RunSummary, timeline: &Timeline) -> Markup {
    let is_single = Source::is_single_call(run);
    let steps = timeline
        .steps
        .iter()
        .filter(|step| !(is_single && step.calls.is_empty()));
    let steps = steps.map(|step| {
        let shown = StepCard::new(visit, &run.id, step, Extent::Excerpt).timed(&timeline.timings);
        (step.position, shown.render())
    });
    // A single call's run ends with its call, in words that are about an agent.
    let is_of_an_agent = |aside: &&Aside| aside.by.is_none() && aside.title.starts_with("Ended");
    let asides = timeline
        .asides
        .iter()
        .filter(|it| !(is_single && is_of_an_agent(it)));
    let asides = asides.map(|one| (one.position, aside(visit, one)));
    let mut entries: Vec<_> = steps.chain(asides).collect();
    entries.sort_by_key(|(position, _)| *position);
    html! {
        @if entries.is_empty() { p.faint { "Nothing has happened yet." } }
        ol.timeline { @for (_, entry) in entries { (entry) } }
        @if timeline.is_partial { p.faint { "These steps have very many events, and the times of the later ones are left out." } }
        @if let Some(damage) = &timeline.damage { p.notice.bad { "The record cannot be read past here: " (line(&damage.to_string())) } }
    }
}

fn aside(visit: &Visit, aside: &Aside) -> Markup {
    html! {
        li.aside.(aside.tone) {
            p.meta {
                strong { (aside.title) }
                @if let Some(by) = &aside.by { span { "by " (line(by)) } }
                span.faint { (when(aside.at, visit.scoped.now())) }
            }
            @if let Some(text) = &aside.text { p.said { (prose(text)) } }
        }
    }
}
