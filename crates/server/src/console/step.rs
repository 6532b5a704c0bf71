//! One step: what the agent said, and what became of each call.

use std::time::Duration;

use axum::response::Response;
use maud::{Markup, Render, html};
use serde::Deserialize;
use stepgate_core::{ApprovalStatus, ApprovalView, CallId, CallView, Json, Money, RunId, StepView};

use super::figures::{approval_badge, call_tone, count, counted, money, span, when, words};
use super::path;
use super::text::{glimpse, line, prose, start_of, value};
use super::timeline::{Timeline, Timings};
use super::visit::Visit;
use crate::body::PathParams;
use crate::problem::{Code, Result};

/// How much of each text and value a list of steps shows.
const EXCERPT_BYTES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Extent {
    Whole,
    /// What is long is cut, with a link to the whole.
    Excerpt,
    /// An excerpt under an approval of this call, with the results open to be read.
    LeadingTo(Option<CallId>),
}

#[derive(Debug, Deserialize)]
pub(super) struct AtStep {
    run: RunId,
    step: u32,
}

pub(super) async fn page(visit: Visit, PathParams(at): PathParams<AtStep>) -> Result<Response> {
    let run = visit.scoped.run(&at.run).await?;
    let timeline = Timeline::load(&visit.scoped, &run, at.step as usize, 1).await?;
    let Some(step) = timeline.steps.first() else {
        return Err(Code::NotFound.because("the run has no such step"));
    };
    let main = html! {
        header.heading {
            p.eyebrow { a href=(visit.to(format_args!("{}?from={}", path::run(&run.id), at.step))) { "Run " span.id { (run.id) } } }
            h1 { "Step " (at.step) ", in full" }
        }
        ol.timeline { (StepCard::new(&visit, &run.id, step, Extent::Whole).timed(&timeline.timings)) }
    };
    let title = format!("Step {} of {}", at.step, run.id);
    Ok(visit.page(path::RUNS, &title, &main))
}

pub(super) struct StepCard<'a> {
    visit: &'a Visit,
    run: &'a RunId,
    step: &'a StepView,
    extent: Extent,
    timings: Option<&'a Timings>,
    /// The longest of the `timings`, which fills a whole bar.
    longest: Duration,
}

impl<'a> StepCard<'a> {
    pub(super) fn new(
        visit: &'a Visit,
        run: &'a RunId,
        step: &'a StepView,
        extent: Extent,
    ) -> Self {
        Self {
            visit,
            run,
            step,
            extent,
            timings: None,
            longest: Duration::ZERO,
        }
    }

    pub(super) fn timed(mut self, timings: &'a Timings) -> Self {
        self.timings = Some(timings);
        self.longest = timings.longest();
        self
    }

    fn thinking(&self) -> Markup {
        let thinking = self
            .timings
            .and_then(|all| all.thinking.get(&self.step.index));
        html! {
            @if let Some(thinking) = thinking {
                span.faint { (line(&thinking.model)) }
                span.faint title="Tokens in and out" { (count(thinking.input_tokens)) " → " (count(thinking.output_tokens)) " tokens" }
                span.faint { @if thinking.cost == Money::ZERO { "cost unknown" } @else { (money(thinking.cost)) } }
                (self.bar(thinking.took))
            }
        }
    }

    fn call(&self, call: &CallView) -> Markup {
        let took = self.timings.and_then(|all| all.calls.get(&call.id));
        let is_subject = self.extent == Extent::LeadingTo(Some(call.id));
        html! {
            details.call id=(call.id) open[self.extent != Extent::Excerpt && !is_subject] {
                summary data-row[self.extent == Extent::Excerpt] {
                    strong.tool { (line(start_of(&call.tool, 200).0)) }
                    span.badge.(call_tone(call.status)) { (words(call.status)) }
                    @if is_subject { span.faint { "this request" } } @else { (glimpse(&call.args)) }
                    @if let Some(took) = took { (self.bar(*took)) }
                }
                dl.facts {
                    dt { "Arguments" } dd { @if is_subject { (value(&call.args)) } @else { (self.value(&call.args)) } }
                    @if !call.result.is_null() { dt { "Result" } dd { (self.value(&call.result)) } }
                    @if let Some(late) = &call.late_result { dt { "Late result" } dd { (self.value(late)) } }
                    @if let Some(reason) = &call.reason { dt { "Reason" } dd { (self.text(reason)) } }
                    @if let Some(rule) = &call.rule { dt { "Rule" } dd { code { (line(rule)) } } }
                    @for remembered in &call.remembered {
                        dt { "Remembered" }
                        dd { a href=(self.visit.to(path::approval(&remembered.run, remembered.approval))) { (line(&remembered.by)) " allowed " (line(&remembered.allows())) } }
                    }
                    @if let Some(editor) = &call.edited_by { dt { "Edited by" } dd { (line(editor)) } }
                    @if call.attempts > 1 { dt { "Attempts" } dd { (call.attempts) } }
                    @if !call.repeats.is_empty() { dt { "Repeats" } dd { "It was asked for " (counted(call.repeats.len() as u64, "more time")) ", and did not run again." } }
                    @if call.injected { dt { "Injected" } dd { "This result is not the tool's." } }
                    @if let Some(child) = &call.child { dt { "Child run" } dd { a.id href=(self.visit.to(path::run(child))) { (child) } } }
                }
            }
            @if call.contradicted { p.notice.bad { "A late answer says that this call succeeded after all." } }
            (self.waits(Some(call.id)))
        }
    }

    fn waits(&self, call: Option<CallId>) -> Markup {
        let is_subject = |approval: &ApprovalView| {
            self.extent == Extent::LeadingTo(call) && approval.status == ApprovalStatus::Pending
        };
        let approvals = self.step.approvals.iter();
        let approvals = approvals.filter(|it| it.call == call && !is_subject(it));
        html! {
            @for approval in approvals {
                p.waited {
                    a href=(self.visit.to(path::approval(self.run, approval.id))) {
                        @if approval.is_interruption() { "Unknown outcome" } @else { "Approval" }
                    }
                    (approval_badge(approval))
                    @for vote in approval.rejection.iter().chain(approval.votes.iter().filter(|_| approval.rejection.is_none())) {
                        span { "by " (line(&vote.by)) }
                    }
                    @if let Some(by) = approval.closing.as_ref().and_then(|it| it.by.as_ref()) { span { "by " (line(by)) } }
                    @if approval.status == ApprovalStatus::Pending {
                        span.took { "asked " (when(approval.requested_at, self.visit.scoped.now())) }
                    } @else if let Some(wait) = self.timings.and_then(|all| all.waits.get(&approval.id)) {
                        span.took { "waited " (span(*wait)) }
                    }
                }
            }
        }
    }

    /// A length of time, drawn against the longest on the page.
    fn bar(&self, took: Duration) -> Markup {
        let longest = self.longest.max(Duration::from_millis(1));
        let width = (60.0 * took.div_duration_f64(longest)).clamp(1.5, 60.0);
        html! {
            span.took {
                (span(took))
                svg width="60" height="6" aria-hidden="true" {
                    rect.track width="60" height="6" rx="3" {}
                    rect width=(format!("{width:.1}")) height="6" rx="3" {}
                }
            }
        }
    }

    fn text(&self, text: &str) -> Markup {
        match start_of(text, EXCERPT_BYTES) {
            (start, rest @ 1..) if self.extent != Extent::Whole => html! {
                (prose(start)) "… "
                a href=(self.visit.to(path::step(self.run, self.step.index))) { (count(rest as u64)) " more bytes" }
            },
            _ => prose(text),
        }
    }

    fn value(&self, json: &Json) -> Markup {
        match json.as_str() {
            text if text.len() > EXCERPT_BYTES && self.extent != Extent::Whole => {
                html! { code { (self.text(text)) } }
            }
            _ => value(json),
        }
    }
}

impl Render for StepCard<'_> {
    fn render(&self) -> Markup {
        let step = self.step;
        html! {
            li.step id={ "step-" (step.index) } {
                p.meta {
                    strong { "Step " (step.index) }
                    @match step.action {
                        "ask" => span.badge.wait { "asks" },
                        "complete" => span.badge.plain { "says it is done" },
                        "fail" => span.badge.bad { "gives up" },
                        _ => {}
                    }
                    span.faint { (when(step.at, self.visit.scoped.now())) }
                    (self.thinking())
                }
                @if !step.text.is_empty() { p.said { (self.text(&step.text)) } }
                @for call in &step.calls { (self.call(call)) }
                (self.waits(None))
                @if let Some(reply) = &step.reply { p.reply { span.eyebrow { "Reply" } (self.text(reply)) } }
                @if let Some(feedback) = &step.feedback { p.notice.bad { "Not acted on: " (self.text(feedback)) } }
            }
        }
    }
}
