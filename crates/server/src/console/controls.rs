//! The forms that reply to, steer, pause and cancel a run, and what sending one does.

use maud::{Markup, html};
use serde::Deserialize;
use stepgate_core::store::Page;
use stepgate_core::{RunStatus, RunSummary, WaitingFor};

use super::path;
use super::text::{prose, typed};
use super::visit::Visit;
use crate::Role;
use crate::problem::Result;
use crate::scoped::{Control, Limit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Reply,
    Steer,
    Pause,
    Resume,
    Cancel,
    Raise,
}

#[derive(Debug, Deserialize)]
pub(super) struct Form {
    action: Action,
    /// The run's last step when the page was made.
    step: usize,
    #[serde(default)]
    text: String,
}

impl Form {
    pub(super) fn text(&self) -> String {
        typed(&self.text)
    }

    /// What it asks for. `text` is its [text](Self::text).
    pub(super) fn control<'a>(&self, text: &'a str) -> Control<'a> {
        match self.action {
            Action::Reply => Control::Reply(Some(self.step), text),
            Action::Steer => Control::Steer(text),
            Action::Pause => Control::Pause,
            Action::Resume => Control::Resume,
            Action::Cancel => Control::Cancel,
            Action::Raise => Control::Raise(text),
        }
    }
}

/// `sent` is a form that was refused, whose text is put back.
pub(super) async fn forms(visit: &Visit, run: &RunSummary, sent: Option<&Form>) -> Result<Markup> {
    let may_reply = run.waiting_for == Some(WaitingFor::Reply) && visit.scoped.has(Role::Approver);
    let may_control = !run.status.is_final() && visit.scoped.has(Role::Admin);
    // Zero unless a reply is due, so that a running run's forms are not replaced at each step.
    let step = if may_reply {
        run.step_count.saturating_sub(1)
    } else {
        0
    };
    let form = |fields: Markup| {
        html! {
            form.stack method="post" action=(visit.form_to(path::run(&run.id))) {
                input type="hidden" name="step" value=(step);
                (fields)
            }
        }
    };
    let question = if may_reply {
        visit
            .scoped
            .steps(run, Page::new(step, 1))
            .await?
            .steps
            .pop()
    } else {
        None
    };
    let limit = if may_control {
        visit.scoped.limit_reached(run).await?
    } else {
        None
    };
    let lost = sent.map(Form::text).filter(|text| !text.trim().is_empty());
    Ok(html! {
        section #controls.card.stack data-live data-held[lost.is_some()] {
            @if let Some(text) = lost { label { "What you had typed" textarea readonly rows="3" { "\n" (text) } } }
            @if may_reply {
                (form(html! {
                    @if let Some(question) = &question { p.reply { span.eyebrow { "The agent asks" } (prose(&question.text)) } }
                    label { "Your reply" textarea name="text" rows="3" required {} }
                    button.primary name="action" value="reply" { "Reply" }
                }))
            }
            @if let Some(Limit { name, now, .. }) = &limit {
                (form(html! {
                    label { (name) ": the limit is " (now) ". Raise it to" input name="text" required autocomplete="off"; }
                    button.primary name="action" value="raise" { "Raise it, and resume" }
                }))
            }
            @if may_control {
                (form(html! {
                    @if run.status == RunStatus::Paused { button.primary[limit.is_none()] name="action" value="resume" { "Resume" } }
                    @else { button name="action" value="pause" { "Pause" } }
                }))
                details #steer.fold {
                    summary { "Send the agent a message" }
                    (form(html! {
                        label { "It is read at the next step" textarea name="text" rows="3" required {} }
                        button.primary name="action" value="steer" { "Send" }
                    }))
                }
                details #cancel.fold {
                    summary { "Cancel" }
                    (form(html! {
                        p.faint { "This is final. A call that has already started is not stopped." }
                        button.danger name="action" value="cancel" { "Cancel the run" }
                    }))
                }
            }
        }
    })
}
