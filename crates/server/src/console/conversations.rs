//! The list of conversations.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use stepgate_core::store::Page;
use stepgate_view::{ConversationLine, Source};

use super::figures::{counted, source, when};
use super::path;
use super::text::line;
use super::visit::Visit;
use crate::body::Params;
use crate::problem::Result;

const ROWS: usize = 50;

#[derive(Debug, Deserialize)]
pub(super) struct From {
    #[serde(default)]
    skip: u32,
}

pub(super) async fn page(visit: Visit, Params(From { skip }): Params<From>) -> Result<Response> {
    let skip = skip as usize;
    let found = visit
        .scoped
        .conversations(Page::new(skip, ROWS + 1))
        .await?;
    let main = html! {
        div #conversations.stack data-live {
            h1 { "Conversations" }
            @if found.is_empty() {
                div.card.empty {
                    h2 { "No conversations" }
                    p.faint { "Conversations appear here once an MCP host, a coding agent or a program makes a call." }
                }
            }
            div.rows { @for one in found.iter().take(ROWS) { (row(&visit, one)) } }
            @if found.len() > ROWS {
                p { a rel="next" href=(visit.to(format_args!("{}?skip={}", path::CONVERSATIONS, skip + ROWS))) { "Older" } }
            }
        }
    };
    Ok(visit.page(path::CONVERSATIONS, "Conversations", &main))
}

/// A conversation that its caller did not name has only a hash.
pub(super) fn title(of: Option<&Source>) -> Markup {
    html! { @if let Some(name) = of.and_then(|it| it.conversation.as_ref()) { "Conversation " (line(name)) } @else { "Conversation with no name" } }
}

fn row(visit: &Visit, one: &ConversationLine) -> Markup {
    let scope = one.source.scope.as_deref().unwrap_or_default();
    html! {
        a.row data-row href=(visit.to(path::conversation(scope))) {
            span.what {
                strong { (source(&one.source)) }
                span { (counted(one.calls as u64, "call")) }
                @if one.refused > 0 { span.badge.bad { (one.refused) " refused" } }
            }
            span.origin.faint { (title(Some(&one.source))) }
            span.age { (when(one.last, visit.scoped.now())) }
        }
    }
}
