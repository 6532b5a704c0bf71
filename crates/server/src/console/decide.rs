//! The forms that answer an approval, and what sending one does.

use std::time::Duration;

use maud::{Markup, html};
use serde::Deserialize;
use stepgate_core::{
    AfterRejection, ApprovalStatus, ApprovalView, Digest, Json, Output, Remember, Remembering,
    Resolution, RunSummary,
};
use stepgate_view::Source;

use super::editor::{Editor, FORM};
use super::path;
use super::text::{line, typed};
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
    /// The result of a call that happened.
    #[serde(default)]
    text: String,
    /// Whether the page showed the editor's fields in place of the arguments.
    #[serde(default)]
    pub(super) editing: bool,
    /// Their values.
    #[serde(default)]
    pub(super) arg: Vec<String>,
    /// What to remember with an approval, if anything.
    #[serde(default)]
    remember: String,
    /// For how many hours, or else for this conversation.
    #[serde(default)]
    hours: u32,
}

impl Form {
    /// What is approved is what the page showed: the editor's fields if it was open, and else the agent's arguments.
    pub(super) fn decision(&self, editor: &Editor) -> Result<Decision> {
        let text = typed(&self.text);
        let verdict = match self.action {
            Action::Approve if self.editing => editor
                .read(&self.arg)?
                .map_or(Verdict::Approve(None), Verdict::Edit),
            Action::Approve if self.remember.is_empty() => Verdict::Approve(None),
            Action::Approve => {
                let what: Remember = self.remember.parse().map_err(stepgate_core::Error::from)?;
                let span = (self.hours > 0).then(|| Duration::from_secs(3600) * self.hours);
                Verdict::Approve(Some(Remembering::new(what).everywhere_for(span)))
            }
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

/// Why this person cannot answer `approval`, if they cannot.
pub(super) fn obstacle(visit: &Visit, approval: &ApprovalView) -> Option<&'static str> {
    let scoped = &visit.scoped;
    if approval.status != ApprovalStatus::Pending {
        Some("There is nothing more to decide here.")
    } else if approval.expires_at.is_some_and(|end| end <= scoped.now()) {
        Some("Its time has run out, so it cannot be granted.")
    } else if !scoped.has(Role::Approver) {
        Some("You can view this call. Only an approver can decide it.")
    } else if !scoped.approvers(approval).admits(scoped.identity().name()) {
        Some("The policy asks for somebody else.")
    } else {
        None
    }
}

/// `sent` is a form that was refused, whose text is put back.
pub(super) fn form(
    visit: &Visit,
    run: &RunSummary,
    approval: &ApprovalView,
    sent: Option<&Form>,
) -> Markup {
    let fields = Fields {
        approval,
        sent,
        is_single: Source::is_single_call(run),
    };
    let note = sent.map(|form| typed(&form.note)).unwrap_or_default();
    let edits = sent
        .filter(|form| form.editing)
        .into_iter()
        .flat_map(|form| &form.arg);
    let texts = sent
        .into_iter()
        .flat_map(|form| [&form.text, &form.note])
        .chain(edits);
    html! {
        section #decision.card.stack data-live data-held[sent.is_some()] {
            @if let Some(obstacle) = obstacle(visit, approval) {
                p.faint { (obstacle) }
                @for text in texts.filter(|text| !text.is_empty()) {
                    label { "What you had typed" textarea readonly rows="2" { "\n" (text) } }
                }
            } @else {
                form.stack id=(FORM) method="post" action=(visit.form_to(path::approval(&run.id, approval.id))) {
                    // Enter in a field presses a form's first button, and must decide nothing.
                    button hidden disabled {}
                    input type="hidden" name="hash" value=(approval.hash);
                    label { "Note " span.faint { "(optional)" } textarea name="note" rows="2" { "\n" (note) } }
                    @if approval.is_interruption() { (fields.unknown_outcome(run)) }
                    @else { (fields.request(visit.scoped.is_mine(approval))) }
                }
            }
        }
    }
}

struct Fields<'a> {
    approval: &'a ApprovalView,
    sent: Option<&'a Form>,
    /// Its run is one call of a host or a caller, so there is no run to end.
    is_single: bool,
}

impl Fields<'_> {
    fn request(&self, lacks_own_vote: bool) -> Markup {
        html! {
            @if lacks_own_vote { (self.remembering()) }
            @else { p.faint.unless-editing { "You have approved it as it is." } }
            button.primary.if-editing[!lacks_own_vote] name="action" value="approve" aria-keyshortcuts="a" { "Approve" }
            @if self.is_single {
                button.danger name="action" value="reject" aria-keyshortcuts="x" { "Reject" }
            } @else {
                button name="action" value="reject_and_go_on" aria-keyshortcuts="x" { "Reject, and tell the agent" }
                button.danger name="action" value="reject" { "Reject, and end the run" }
            }
            p.faint.small { "The agent is told the note if you reject or edit." }
        }
    }

    /// The choice of what to allow from now on, which begins at nothing.
    fn remembering(&self) -> Markup {
        let (chosen, hours) = self
            .sent
            .map_or(("", 0), |form| (form.remember.as_str(), form.hours));
        html! {
            @if !self.approval.may_remember.is_empty() {
                fieldset.choices.unless-editing {
                    legend { "From now on" }
                    label { input type="radio" name="remember" value="" checked[chosen.is_empty()]; span { "Ask again" } }
                    @for offer in &self.approval.may_remember {
                        @let what = offer.remember.to_string();
                        label { input type="radio" name="remember" value=(what) checked[chosen == what]; span { "Allow " (line(&offer.allows)) } }
                    }
                    label.span {
                        "For how long"
                        select name="hours" {
                            option value="0" selected[hours == 0] { "This conversation" }
                            @for (span, words) in SPANS {
                                option value=(span) selected[hours == span] { "Every conversation, for " (words) }
                            }
                        }
                    }
                }
            }
        }
    }

    /// The answers to an unknown outcome. All start folded, because none is a safe default.
    fn unknown_outcome(&self, run: &RunSummary) -> Markup {
        let result = self.sent.map(|form| typed(&form.text)).unwrap_or_default();
        html! {
            (self.folded(Action::Happened, "h", "It happened", &html! {
                label { "Its result, if you have it" textarea.code name="text" rows="2" { "\n" (result) } }
                button.primary name="action" value="happened" { "Record that it happened" }
            }))
            (self.folded(Action::NotHappened, "n", "It did not happen", &html! {
                p.faint { "Choose this only if the call can no longer take effect. The agent may then ask for it again." }
                button.primary name="action" value="not_happened" { "Record that it did not" }
            }))
            @if !run.status.is_final() {
                (self.folded(Action::Approve, "g", "Run it once more", &html! {
                    p.notice.bad { "If the first attempt took effect, this does it twice." }
                    button.danger name="action" value="approve" { "Run it again" }
                }))
                (self.folded(Action::Reject, "x", "Stop the run", &html! {
                    p.faint { "The outcome stays in the inbox until somebody settles it." }
                    button.danger name="action" value="reject" { "End the run" }
                }))
            }
        }
    }

    fn folded(&self, action: Action, key: &str, title: &str, fields: &Markup) -> Markup {
        html! {
            details.fold id={ "answer-" (key) } open[self.sent.is_some_and(|form| form.action == action)] {
                summary aria-keyshortcuts=(key) { (title) kbd aria-hidden="true" { (key) } }
                div.stack { (fields) }
            }
        }
    }
}
