//! The forms that answer an approval, and what sending one does.

use std::time::Duration;

use maud::{Markup, html};
use serde::Deserialize;
use stepgate_core::{
    AfterRejection, ApprovalStatus, ApprovalView, Digest, Json, Output, Remember, Remembering,
    Resolution, RunSummary,
};

use super::path;
use super::text::{editable, line, typed};
use super::visit::Visit;
use crate::Role;
use crate::problem::Result;
use crate::scoped::{Decision, Verdict};

/// How long an approval can be remembered in every conversation, in hours.
const SPANS: [(u32, &str); 4] = [
    (1, "an hour"),
    (24, "a day"),
    (7 * 24, "a week"),
    (30 * 24, "30 days"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Approve,
    Edit,
    Reject,
    RejectAndGoOn,
    Happened,
    NotHappened,
}

#[derive(Debug, Deserialize)]
pub(super) struct Form {
    action: Action,
    hash: Digest,
    #[serde(default)]
    note: String,
    /// The edited arguments, or the result of a call that happened.
    #[serde(default)]
    text: String,
    /// What to remember with an approval, if anything.
    #[serde(default)]
    remember: String,
    /// For how many hours, or else for this conversation.
    #[serde(default)]
    hours: u32,
}

impl Form {
    pub(super) fn decision(&self) -> Result<Decision> {
        let text = typed(&self.text);
        let verdict = match self.action {
            Action::Approve if self.remember.is_empty() => Verdict::Approve(None),
            Action::Approve => {
                let what: Remember = self.remember.parse().map_err(stepgate_core::Error::from)?;
                let span = (self.hours > 0).then(|| Duration::from_secs(3600) * self.hours);
                Verdict::Approve(Some(Remembering::new(what).everywhere_for(span)))
            }
            Action::Edit => Verdict::Edit(text),
            Action::Reject => Verdict::Reject(AfterRejection::EndRun),
            Action::RejectAndGoOn => Verdict::Reject(AfterRejection::Continue),
            Action::NotHappened => Verdict::Resolve(Resolution::NotHappened),
            Action::Happened if text.trim().is_empty() => Verdict::Resolve(Resolution::Happened),
            Action::Happened => {
                let result =
                    Json::parse(&text).map_or_else(|_| Output::text(&text), Output::from_value);
                Verdict::Resolve(Resolution::HappenedWith(result))
            }
        };
        let note = Some(typed(&self.note)).filter(|note| !note.trim().is_empty());
        Ok(Decision::new(self.hash, note, verdict))
    }
}

/// `sent` is a form that was refused, whose text is put back.
pub(super) fn forms(
    visit: &Visit,
    run: &RunSummary,
    approval: &ApprovalView,
    sent: Option<&Form>,
) -> Markup {
    let fields = Fields {
        visit,
        approval,
        sent,
    };
    let (name, now) = (visit.scoped.identity().name(), visit.scoped.now());
    let obstacle = if approval.status != ApprovalStatus::Pending {
        Some("There is nothing more to decide here.")
    } else if approval.expires_at.is_some_and(|end| end <= now) {
        Some("Its time has run out, so it cannot be granted.")
    } else if !visit.scoped.has(Role::Approver) {
        Some("You can look, and deciding takes an approver.")
    } else if !approval.approvers.admits(name) {
        Some("The policy asks for somebody else.")
    } else {
        None
    };
    html! {
        section #decision.card.stack data-live[sent.is_none()] {
            @if let Some(obstacle) = obstacle {
                p.faint { (obstacle) }
                @for text in sent.into_iter().flat_map(|form| [&form.text, &form.note]).filter(|text| !text.is_empty()) {
                    label { "What you had typed" textarea readonly rows="4" { "\n" (text) } }
                }
                a.button data-row href=(visit.to(path::INBOX)) { "Back to the inbox" }
            } @else if approval.is_interruption() {
                (fields.unknown_outcome(run))
            } @else {
                (fields.request(approval.votes.iter().any(|vote| vote.by == name)))
            }
        }
    }
}

struct Fields<'a> {
    visit: &'a Visit,
    approval: &'a ApprovalView,
    sent: Option<&'a Form>,
}

impl Fields<'_> {
    fn request(&self, has_voted: bool) -> Markup {
        let args = (self.sent_as(&[Action::Edit]))
            .map_or_else(|| editable(&self.approval.args), |form| typed(&form.text));
        let rejections = [Action::Reject, Action::RejectAndGoOn];
        html! {
            @if has_voted {
                p.faint { "You have approved it, and it needs somebody else too." }
            } @else {
                (self.form(&html! {
                    (self.note(&[Action::Approve], "Note"))
                    (self.remembering())
                    button.primary name="action" value="approve" aria-keyshortcuts="a" { "Approve" }
                }))
            }
            @if self.approval.call.is_some() {
                (self.folded(&[Action::Edit], "e", "Edit the arguments", &html! {
                    label {
                        "Arguments, as JSON"
                        textarea.code name="text" spellcheck="false" rows=(args.lines().count().clamp(3, 20)) { "\n" (args) }
                    }
                    (self.note(&[Action::Edit], "Note, which the agent is told"))
                    p.faint { "The policy judges the new arguments before anything runs." }
                    button.primary name="action" value="edit" { "Approve as edited" }
                }))
            }
            (self.folded(&rejections, "x", "Reject", &html! {
                (self.note(&rejections, "Why"))
                button name="action" value="reject_and_go_on" { "Reject, and tell the agent" }
                button.danger name="action" value="reject" { "Reject, and end the run" }
            }))
        }
    }

    /// The choice of what to allow from now on, which begins at nothing.
    fn remembering(&self) -> Markup {
        let sent = self.sent_as(&[Action::Approve]);
        let (chosen, hours) = sent.map_or(("", 0), |form| (form.remember.as_str(), form.hours));
        html! {
            @if !self.approval.may_remember.is_empty() {
                fieldset.choices {
                    legend { "From now on" }
                    label { input type="radio" name="remember" value="" checked[chosen.is_empty()]; span { "Ask again" } }
                    @for offer in &self.approval.may_remember {
                        @let what = offer.remember.to_string();
                        label { input type="radio" name="remember" value=(what) checked[chosen == what]; span { "Allow " (line(&offer.allows)) } }
                    }
                    label.span {
                        "For how long"
                        select name="hours" {
                            option value="0" { "This conversation" }
                            @for (span, words) in SPANS {
                                option value=(span) selected[hours == span] { "Every conversation, for " (words) }
                            }
                        }
                    }
                }
            }
        }
    }

    /// The forms for an unknown outcome. All start folded, because no answer is a safe default.
    fn unknown_outcome(&self, run: &RunSummary) -> Markup {
        let result = self
            .sent_as(&[Action::Happened])
            .map(|form| typed(&form.text));
        html! {
            (self.folded(&[Action::Happened], "h", "It happened", &html! {
                label { "Its result, if you have it" textarea.code name="text" rows="2" { "\n" (result.unwrap_or_default()) } }
                (self.note(&[Action::Happened], "How you know"))
                button.primary name="action" value="happened" { "Record that it happened" }
            }))
            (self.folded(&[Action::NotHappened], "n", "It did not happen", &html! {
                p.faint { "Say so only if it cannot land any more. The agent may then ask for it again." }
                (self.note(&[Action::NotHappened], "How you know"))
                button.primary name="action" value="not_happened" { "Record that it did not" }
            }))
            @if !run.status.is_final() {
                (self.folded(&[Action::Approve], "g", "Run it once more", &html! {
                    p.notice.bad { "If the first attempt took effect, this does it twice." }
                    (self.note(&[Action::Approve], "Note"))
                    button.danger name="action" value="approve" { "Run it again" }
                }))
                (self.folded(&[Action::Reject], "x", "Stop the run", &html! {
                    p.faint { "The outcome stays in the inbox until somebody settles it." }
                    (self.note(&[Action::Reject], "Why"))
                    button.danger name="action" value="reject" { "End the run" }
                }))
            }
        }
    }

    fn sent_as(&self, actions: &[Action]) -> Option<&Form> {
        self.sent.filter(|form| actions.contains(&form.action))
    }

    /// A note field. It is a text area, so that Enter does not submit the form.
    fn note(&self, actions: &[Action], label: &str) -> Markup {
        let note = self
            .sent_as(actions)
            .map(|form| typed(&form.note))
            .unwrap_or_default();
        html! { label { (label) " " span.faint { "(optional)" } textarea name="note" rows="1" { "\n" (note) } } }
    }

    fn form(&self, fields: &Markup) -> Markup {
        let page = path::approval(&self.approval.run, self.approval.id);
        html! {
            form.stack method="post" action=(self.visit.form_to(page)) {
                input type="hidden" name="hash" value=(self.approval.hash);
                (fields)
            }
        }
    }

    fn folded(&self, actions: &[Action], key: &str, title: &str, fields: &Markup) -> Markup {
        html! {
            details.fold id={ "answer-" (key) } open[self.sent_as(actions).is_some()] {
                summary aria-keyshortcuts=(key) { (title) kbd aria-hidden="true" { (key) } }
                (self.form(fields))
            }
        }
    }
}
