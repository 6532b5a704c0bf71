//! One approval: all that its hash covers, what led to it, and who has voted.
//!
//! An approval's id always means the same request. So the page can refresh itself without changing what
//! its buttons approve.

use axum::response::Response;
use maud::{Markup, html};
use stepgate_core::store::Page;
use stepgate_core::{
    ApprovalStatus, ApprovalView, CapUse, Closed, Interruption, Outlook, RunSummary, StepView,
    Timestamp,
};
use stepgate_view::{Brief, Source};

use super::arguments::laid_out;
use super::decide::{self, Form};
use super::editor::{Editor, FORM};
use super::figures::{approval_badge, counted, labels, run_badge, source, subject, when, words};
use super::frame::{alert, refused};
use super::step::{Extent, StepCard};
use super::text::{line, prose, start_of, value};
use super::visit::Visit;
use super::{calls, inbox, outcome, path};
use crate::body::{FormBody, PathParams};
use crate::problem::{Problem, Result};
use crate::scoped::AtApproval;

/// How many steps of the lead-up are shown, its own included.
const LEAD_UP: usize = 6;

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
    let brief = scoped.brief(&run, &approval).await?;
    let own_step = steps.last().filter(|step| step.index == approval.id.step());
    let outlook = scoped.outlook(&run, &approval).await?;
    let outcome = outcome::of(visit, &run, &approval, own_step, outlook.as_ref());
    let is_my_turn = decide::obstacle(visit, &approval).is_none() && scoped.is_mine(&approval);
    let next = match outcome {
        Some(_) if !is_my_turn => inbox::next_of_mine(visit, &approval).await?,
        _ => None,
    };
    let (is_unknown, sent) = (approval.is_interruption(), refused.map(|(form, _)| form));
    let heading = if is_unknown {
        "Unknown outcome"
    } else {
        "Approval"
    };
    let main = html! {
        (alert(refused.map(|(_, problem)| problem)))
        header #heading.heading.hazard[is_unknown] data-live {
            p.eyebrow { (heading) " " (approval_badge(&approval)) }
            h1 {
                @if is_unknown { "Did " span.tool { (line(subject(&approval))) } " happen?" }
                @else if approval.tool.is_some() { "Run " span.tool { (line(subject(&approval))) } "?" }
                @else { "Accept the result?" }
            }
            (description(&brief.description))
            @if let Some(outcome) = outcome {
                div #outcome {
                    (outcome)
                    @if !is_my_turn { p.tags {
                        @if let Some(next) = &next {
                            a.button.primary data-row href=(visit.to(path::approval(&next.run, next.id))) { "Next: " (line(subject(next))) }
                        }
                        a.button data-row href=(visit.to(path::INBOX)) { "Back to the inbox" }
                    } }
                }
            } @else if is_unknown {
                p { "The call was started and gave no answer. Look in the system that it acts on before you decide." }
            }
        }
        div.split {
            section #request.card.first {
                (grounds(&approval, &brief, outlook.as_ref()))
                div #edit data-live { (edited(&approval, own_step, &brief)) }
                (arguments(visit, &approval, &brief, sent))
            }
            aside {
                (decide::form(visit, &run, &approval, sent))
                section #standing.card data-live { (standing(visit, &run, &approval)) }
            }
            section #lead-up.last {
                h2 { "What led to it" }
                @if Source::is_single_call(&run) { (conversation(visit, &run, &brief)) }
                @else {
                    @if first > 0 {
                        p { a href=(visit.to(path::run(&run.id))) { (counted(first as u64, "earlier step")) } }
                    }
                    ol #steps.timeline data-live {
                        @for step in &steps { (StepCard::new(visit, &run.id, step, Extent::LeadingTo(approval.call))) }
                    }
                }
            }
        }
    };
    let title = format!("{heading}: {}", subject(&approval));
    Ok(visit.page(path::INBOX, &title, &main))
}

/// A long text as its start, which opens to the whole.
fn folded(id: &str, text: &str) -> Markup {
    const SHOWN_BYTES: usize = 240;
    let (start, _) = start_of(text.lines().next().unwrap_or_default(), SHOWN_BYTES);
    html! {
        @if start == text.trim_end() { (line(start)) }
        @else { details id=(id) { summary { (line(start)) "…" } (prose(text)) } }
    }
}

fn description(text: &str) -> Markup {
    html! { @if !text.is_empty() { div.faint { (folded("description", text)) } } }
}

/// Why a person is asked, and what they should know before they read the arguments.
fn grounds(approval: &ApprovalView, brief: &Brief, outlook: Option<&Outlook>) -> Markup {
    let is_open = approval.status == ApprovalStatus::Pending && !approval.is_interruption();
    let (caps, when) = outlook.map_or((&brief.caps, "was used when this was asked"), |it| {
        (&it.caps, "is used now")
    });
    let interruption = approval.presentation.decode::<Interruption>().ok();
    html! {
        dl.facts.grounds {
            @if let Some(reason) = Brief::reason_for(approval) { dt { "Why you are asked" } dd { (prose(&reason)) } }
            @for (index, text) in brief.asked_for.iter().enumerate() { dt { "The user asked" } dd { (folded(&format!("asked-{index}"), text)) } }
            @if is_open { div #caps.contents data-live {
                @for cap in caps { dt { "Cap " (line(&cap.name)) } dd { (cap_use(cap, when)) } }
                @if let Some(why) = outlook.and_then(outcome::refusal) { dt { "If you approve" } dd { strong { (why) } } }
            } }
            @if let Some(found) = interruption.filter(|_| approval.is_interruption()) {
                dt { "Cause" } dd { (prose(&found.cause)) }
                dt { "Attempts" } dd { (found.attempts) }
                dt { "Idempotency key" } dd { code { (line(&found.idempotency_key)) } }
                @if let Some(end) = found.late_end {
                    dt { "Late answer" }
                    dd { strong { (end) } @if !found.late_result.is_null() { (value(&found.late_result)) } }
                }
            }
        }
    }
}

fn cap_use(cap: &CapUse, when: &str) -> Markup {
    html! {
        (cap.used) " of " (cap.max) " " (when) ", and it adds " (cap.amount) "."
        @if !cap.fits() { " " strong { "That is over the cap." } }
    }
}

/// The page shows either the agent's arguments or the editor's fields, and never both.
fn arguments(visit: &Visit, approval: &ApprovalView, brief: &Brief, sent: Option<&Form>) -> Markup {
    let is_edited = approval
        .closing
        .as_ref()
        .is_some_and(|it| it.how == Closed::Edited);
    let may_edit = approval.call.is_some()
        && !approval.is_interruption()
        && decide::obstacle(visit, approval).is_none();
    html! {
        div.titled {
            h2 { @if is_edited { "Arguments, before the edit" } @else if approval.tool.is_some() { "Arguments" } @else { "Result" } }
            @if may_edit {
                label.switch {
                    input #editing type="checkbox" form=(FORM) name="editing" value="true" aria-keyshortcuts="e"
                        autocomplete="off" checked[sent.is_some_and(|form| form.editing)];
                    "Edit the arguments"
                }
            }
        }
        div.unless-editing { (laid_out(&approval.args, &brief.schema)) }
        @if may_edit {
            div.if-editing.stack {
                (Editor::of(&approval.args, &brief.schema).fields(sent.map_or(&[], |form| &form.arg)))
                p.faint.small { "Approve then approves these. The policy judges them before anything runs." }
            }
        }
        @if !approval.capability.is_null() { h2 { "What it grants" } (value(&approval.capability)) }
        @if !approval.is_interruption() && !Brief::covers(&approval.presentation) { h2 { "Details" } (value(&approval.presentation)) }
    }
}

/// The call's new arguments, if it was edited after this approval was requested.
fn edited(approval: &ApprovalView, step: Option<&StepView>, brief: &Brief) -> Markup {
    let mut calls = step.into_iter().flat_map(|step| &step.calls);
    html! {
        @if let Some(call) = calls.find(|call| Some(call.id) == approval.call && call.args != approval.args) {
            h2 { "Arguments, as edited" }
            (laid_out(&call.args, &brief.schema))
            p.faint.small { "Those below are what was asked for before the edit." }
        }
    }
}

fn conversation(visit: &Visit, run: &RunSummary, brief: &Brief) -> Markup {
    html! {
        @if brief.earlier.is_empty() { p.faint { "No call came before it." } }
        (calls::timeline(visit, &brief.earlier))
        @if let Some(scope) = &run.scope { p { a href=(visit.to(path::conversation(scope))) { "The whole conversation" } } }
    }
}

fn standing(visit: &Visit, run: &RunSummary, approval: &ApprovalView) -> Markup {
    let (now, approvers) = (visit.scoped.now(), visit.scoped.approvers(approval));
    let say = |by: &str, at: Timestamp, note: &Option<String>| {
        html! {
            strong { (line(by)) } " " span.faint { (when(at, now)) }
            @if let Some(note) = note { div { (prose(note)) } }
        }
    };
    let is_pending = approval.status == ApprovalStatus::Pending;
    html! {
        dl.facts {
            dt { "From" } dd { (source(&Source::of(run))) " " (labels(run)) }
            dt { "Run" }
            dd { a.id href=(visit.to(path::run(&run.id))) { (run.id) } @if !Source::is_single_call(run) { " " (run_badge(run)) } }
            dt { "Asked" } dd { (when(approval.requested_at, now)) }
            @if let Some(end) = approval.expires_at.filter(|_| is_pending) {
                dt { @if end > now { "Expires" } @else { "Expired" } } dd { (when(end, now)) }
            }
            @if let Some(who) = approvers.still_needed(&approval.votes).filter(|_| is_pending) { dt { "Needs" } dd { (line(&who)) } }
            @for vote in &approval.votes {
                dt { "Approved by" }
                dd { (say(&vote.by, vote.at, &vote.note)) @if !approvers.admits(&vote.by) { div { "They have left the group, so this does not count." } } }
            }
            @if let Some(no) = &approval.rejection { dt { "Rejected by" } dd { (say(&no.by, no.at, &no.note)) } }
            @if let Some(closing) = &approval.closing {
                dt { @if closing.how == Closed::Edited { "Edited by" } @else { "Settled by" } }
                dd { (say(closing.by.as_deref().unwrap_or("a check"), closing.at, &closing.note)) }
            }
            @if let Some(rule) = &approval.rule { dt { "Rule" } dd { code { (line(rule)) } } }
            dt { "Kind" } dd { (line(&words(&approval.kind))) }
            dt { "Hash" } dd { code.faint { (approval.hash) } }
        }
    }
}

pub(super) async fn submit(
    visit: Visit,
    PathParams(at): PathParams<AtApproval>,
    FormBody(form): FormBody<Form>,
) -> Result<Response> {
    let deciding = async {
        let (run, approval) = visit.scoped.approval(&at).await?;
        let editor = Editor::of(
            &approval.args,
            &visit.scoped.brief(&run, &approval).await?.schema,
        );
        visit.scoped.decide(&at, form.decision(&editor)?).await
    };
    match deciding.await {
        Ok(_) => Ok(visit.go_to(path::approval(&at.run, at.approval))),
        Err(problem) => {
            let page = render(&visit, &at, Some((&form, &problem))).await?;
            Ok(refused(page, problem))
        }
    }
}
