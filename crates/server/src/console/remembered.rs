//! The approvals that allow later calls, each with a button that takes it back.

use axum::response::Response;
use maud::{Markup, html};
use stepgate_core::Remembered;

use super::figures::when;
use super::frame::{alert, refused};
use super::path;
use super::text::line;
use super::visit::Visit;
use crate::Role;
use crate::body::FormBody;
use crate::problem::{Problem, Result};
use crate::scoped::AtApproval;

pub(super) async fn page(visit: Visit) -> Result<Response> {
    render(&visit, None).await
}

pub(super) async fn revoke(visit: Visit, FormBody(at): FormBody<AtApproval>) -> Result<Response> {
    match visit.scoped.revoke(&at).await {
        Ok(_) => Ok(visit.go_to(path::REMEMBERED)),
        Err(problem) => Ok(refused(render(&visit, Some(&problem)).await?, problem)),
    }
}

async fn render(visit: &Visit, problem: Option<&Problem>) -> Result<Response> {
    let all = visit.scoped.remembered().await?;
    let main = html! {
        (alert(problem))
        div #remembered.stack data-live {
            h1 { "Remembered approvals" }
            @if all.is_empty() {
                div.card.empty {
                    h2 { "Nothing is remembered" }
                    p.faint { "When you approve a call, you can also allow calls like it for a while." }
                }
            }
            @for remembered in all.iter().rev() { (card(visit, remembered)) }
        }
    };
    Ok(visit.page(path::REMEMBERED, "Remembered approvals", &main))
}

fn card(visit: &Visit, remembered: &Remembered) -> Markup {
    let Remembered { run, approval, .. } = remembered;
    let now = visit.scoped.now();
    html! {
        section.card.stack {
            dl.facts {
                dt { "Allows" } dd { strong { (line(&remembered.allows())) } }
                dt { "Despite" } dd { (line(&remembered.answers())) }
                dt { "Where" }
                dd {
                    @if remembered.conversation.is_some() { "In one conversation" } @else { "In every conversation" }
                    @for (key, value) in &remembered.labels { " " span.label { (line(key)) "=" (line(value)) } }
                }
                dt { "Ends" } dd { (when(remembered.until, now)) }
                dt { "Given by" }
                dd { a href=(visit.to(path::approval(run, *approval))) { (line(&remembered.by)) } " " span.faint { (when(remembered.at, now)) } }
            }
            @if visit.scoped.has(Role::Approver) {
                form method="post" action=(visit.form_to(path::REMEMBERED)) {
                    input type="hidden" name="run" value=(run);
                    input type="hidden" name="approval" value=(approval);
                    button.danger { "Revoke" }
                }
            }
        }
    }
}
