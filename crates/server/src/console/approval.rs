//! One approval: all that its hash covers, what led to it, and who has voted.
//!
//! An approval's id always means the same request. So the page can refresh itself without changing what
//! its buttons approve.

use axum::response::Response;
use maud::{Markup, html};
use stepgate_core::store::Page;
use stepgate_core::{ApprovalStatus, ApprovalView, Interruption, RunSummary, StepView, Vote};

use super::decide::{self, Form};
use super::figures::{approval_badge, counted, labels, run_badge, when, words};
use super::frame::{alert, refused};
use super::path;
use super::step::{Extent, StepCard};
use super::text::{line, prose, value};
use super::visit::Visit;
use crate::body::{FormBody, PathParams};
use crate::problem::{Problem, Result};
use crate::scoped::AtApproval;

/// How many steps of the lead-up are shown, its own included.
const LEAD_UP: usize = 6;

pub(super) fn subject(approval: &ApprovalView) -> &str {
    approval.tool.as_deref().unwrap_or("the result")
}

pub(super) async fn page(visit: Visit, PathParams(at): PathParams<AtApproval>) -> Result<Response> {
    render(&visit, &at, None).await
}

/// Renders the page. `refused` is the form that was just refused, if any.
pub(super) async fn render(
    visit: &Visit,
    at: &AtApproval,
    refused: Option<(&Form, &Problem)>,
) -> Result<Response> {
    let scoped = &visit.scoped;
    let (run, approval) = scoped.approval(at).await?;
    let first = (approval.id.step() + 1).saturating_sub(LEAD_UP);
    let lead_up = Page::new(first, approval.id.step() + 1 - first);
    let steps = scoped.steps(&run, lead_up).await?.steps;
    let goal = scoped.goal(&run).await?;
    let is_unknown = approval.is_interruption();
    let heading = if is_unknown {
        "Outcome unknown"
    } else {
        "Approval"
    };
    let main = html! {
        (alert(refused.map(|(_, problem)| problem)))
        header #heading.heading.hazard[is_unknown] data-live {
            p.eyebrow { (heading) " " (approval_badge(approval.status)) }
            h1 {
                @if is_unknown { "Did " span.tool { (line(subject(&approval))) } " happen?" }
                @else if approval.tool.is_some() { "Run " span.tool { (line(subject(&approval))) } "?" }
                @else { "Accept the result?" }
            }
            @if is_unknown {
                p { "The call was started and gave no answer. Look in the system that it acts on before you decide." }
            }
        }
        div.split {
            section #request.card.first { (request(&approval)) div #edit data-live { (edit(&approval, &steps)) } }
            aside {
                section #standing.card data-live { (standing(visit, &run, &approval, &steps)) }
                (decide::forms(visit, &run, &approval, refused.map(|(form, _)| form)))
            }
            section #lead-up.last {
                h2 { "What led to it" }
                div.card.goal {
                    p.eyebrow { "Goal" @if let Some(who) = &run.requester { ", from " (line(who)) } }
                    (prose(&goal))
                    p.tags { span.label { (line(&run.agent.name)) } (labels(&run)) }
                }
                @if first > 0 {
                    p { a href=(visit.to(path::run(&run.id))) { (counted(first as u64, "earlier step")) } }
                }
                ol #steps.timeline data-live {
                    @for step in &steps { (StepCard::new(visit, &run.id, step, Extent::LeadingTo(approval.call))) }
                }
            }
        }
    };
    let title = format!("{heading}: {}", subject(&approval));
    Ok(visit.page(path::INBOX, &title, &main))
}

fn request(approval: &ApprovalView) -> Markup {
    let interruption = approval.presentation.decode::<Interruption>().ok();
    let interruption = interruption.filter(|_| approval.is_interruption());
    html! {
        @if let Some(found) = &interruption {
            h2 { "What is known" }
            dl.facts {
                dt { "Cause" } dd { (prose(&found.cause)) }
                dt { "Attempts" } dd { (found.attempts) }
                dt { "Idempotency key" } dd { code { (line(&found.idempotency_key)) } }
                @if let Some(end) = found.late_end {
                    dt { "Late answer" }
                    dd { strong { (end) } @if !found.late_result.is_null() { (value(&found.late_result)) } }
                }
            }
        }
        h2 { @if approval.tool.is_some() { "Arguments" } @else { "Result" } }
        (value(&approval.args))
        @if !approval.capability.is_null() { h2 { "What it grants" } (value(&approval.capability)) }
        @if interruption.is_none() && !approval.presentation.is_null() { h2 { "Details" } (value(&approval.presentation)) }
        h2 { "Why you are asked" }
        dl.facts {
            @if let Some(reason) = &approval.reason { dt { "Reason" } dd { (prose(reason)) } }
            @if let Some(rule) = &approval.rule { dt { "Rule" } dd { code { (line(rule)) } } }
            dt { "Kind" } dd { (line(&words(&approval.kind))) }
            dt { "Hash" } dd { code.faint { (approval.hash) } }
        }
    }
}

/// The call's new arguments, if it was edited after this approval was requested.
fn edit(approval: &ApprovalView, steps: &[StepView]) -> Markup {
    let mut calls = steps.iter().flat_map(|step| &step.calls);
    let edited = calls.find(|call| Some(call.id) == approval.call && call.args != approval.args);
    html! {
        @if let Some(call) = edited {
            p.notice.wait { "The call was edited after this was asked. Its arguments are now:" }
            (value(&call.args))
        }
    }
}

fn standing(
    visit: &Visit,
    run: &RunSummary,
    approval: &ApprovalView,
    steps: &[StepView],
) -> Markup {
    let now = visit.scoped.now();
    let vote = |vote: &Vote| {
        html! {
            strong { (line(&vote.by)) } " " span.faint { (when(vote.at, now)) }
            @if let Some(note) = &vote.note { div { (prose(note)) } }
        }
    };
    let own_step = steps.last().filter(|step| step.index == approval.id.step());
    let successor = (own_step.iter().flat_map(|step| &step.approvals))
        .rfind(|other| other.call == approval.call)
        .filter(|other| other.id != approval.id);
    let mut calls = own_step.iter().flat_map(|step| &step.calls);
    let call = calls.find(|call| Some(call.id) == approval.call);
    html! {
        dl.facts {
            dt { "Run" }
            dd { a.id href=(visit.to(path::run(&run.id))) { (run.id) } " " (run_badge(run)) }
            dt { "Asked" } dd { (when(approval.requested_at, now)) }
            @if let (Some(end), ApprovalStatus::Pending) = (approval.expires_at, approval.status) {
                dt { @if end > now { "Expires" } @else { "Expired" } } dd { (when(end, now)) }
            }
            dt { "Needs" } dd { (line(&approval.approvers.to_string())) }
            dt { @if approval.is_interruption() { "Answered by" } @else { "Approved by" } }
            dd { @for one in &approval.votes { div { (vote(one)) } } @if approval.votes.is_empty() { span.faint { "nobody" } } }
            @if let Some(rejection) = &approval.rejection { dt { "Rejected by" } dd { (vote(rejection)) } }
            @if let Some(editor) = call.and_then(|call| call.edited_by.as_ref()) { dt { "Edited by" } dd { strong { (line(editor)) } } }
        }
        @if let Some(newer) = successor {
            p { a href=(visit.to(path::approval(&run.id, newer.id))) { "See the newer request for this call" } }
        }
    }
}

pub(super) async fn submit(
    visit: Visit,
    PathParams(at): PathParams<AtApproval>,
    FormBody(form): FormBody<Form>,
) -> Result<Response> {
    match async { visit.scoped.decide(&at, form.decision()?).await }.await {
        Ok(_) => Ok(visit.go_to(path::approval(&at.run, at.approval))),
        Err(problem) => {
            let page = render(&visit, &at, Some((&form, &problem))).await?;
            Ok(refused(page, problem))
        }
    }
}
