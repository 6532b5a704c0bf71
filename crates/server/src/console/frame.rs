//! What is around every page.

use axum::extract::{Request, State};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::{DOCTYPE, Markup, html};
use url::form_urlencoded::byte_serialize;

use super::assets;
use super::path::{self, Base};
use super::text::line;
use super::visit::{Visit, mark};
use crate::problem::{Code, Problem};
use crate::settings::Shared;

/// Its path, the key that leads there, and its name.
pub(super) const SECTIONS: [(&str, &str, &str); 5] = [
    (path::INBOX, "i", "Inbox"),
    (path::CONVERSATIONS, "v", "Conversations"),
    (path::CALLS, "c", "Calls"),
    (path::RUNS, "r", "Runs"),
    (path::REMEMBERED, "m", "Remembered"),
];

impl Visit {
    /// A page within the section at `section`.
    pub(super) fn page(&self, section: &str, title: &str, main: &Markup) -> Response {
        let identity = self.scoped.identity();
        let body = html! {
            a.skip href="#main" { "Skip to the content" }
            header.top {
                a.brand href=(self.to(path::INBOX)) aria-label="Stepgate" { (brand(&self.base)) }
                nav aria-label="Sections" {
                    @for (path, key, name) in SECTIONS {
                        a href=(self.to(path)) aria-keyshortcuts=(key)
                            aria-current=[(path == section).then_some("page")] { (name) }
                    }
                }
                span #connection role="status" data-source=(self.to(path::LIVE)) {}
                span #who.who data-live {
                    strong { (line(identity.name())) }
                    span.faint { (identity.role()) }
                    @for (key, value) in identity.labels() { span.label { (line(key)) "=" (line(value)) } }
                }
                @if self.has_session {
                    form method="post" action=(self.to(path::LOGOUT)) { button.quiet { "Log out" } }
                }
            }
            main #main data-for=(mark(identity)) { (main) }
            footer.keys {
                kbd { "j" } kbd { "k" } " move" @for (_, key, name) in SECTIONS { kbd { (key) } " " (name.to_lowercase()) }
            }
        };
        document(&self.base, title, &body)
    }
}

/// A page without navigation, for a visitor who may not be logged in.
pub(super) fn bare(base: &Base, title: &str, main: &Markup) -> Response {
    let body = html! { main.bare { div.card { p.brand { (brand(base)) } (main) } } };
    document(base, title, &body)
}

fn brand(base: &Base) -> Markup {
    html! { img src=(base.to(assets::path("icon.svg"))) alt="" width="24" height="24"; span { "Stepgate" } }
}

fn document(base: &Base, title: &str, body: &Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (stepgate_visible::escape(title)) " · Stepgate" }
                link rel="icon" href=(base.to(assets::path("icon.svg")));
                link rel="stylesheet" href=(base.to(assets::path("console.css")));
                script type="module" src=(base.to(assets::path("console.js"))) {}
            }
            body { (body) }
        }
    };
    Html(page.into_string()).into_response()
}

/// Says why a form that was just sent changed nothing.
pub(super) fn alert(problem: Option<&Problem>) -> Markup {
    html! {
        @if let Some(problem) = problem {
            p.notice.bad role="alert" {
                strong { @if problem.code == Code::Unavailable { "Not confirmed: " } @else { "Not done: " } }
                (line(&problem.message))
            }
        }
    }
}

/// Sets the status of a page that shows `problem`, and attaches the problem for logging.
pub(super) fn refused(mut page: Response, problem: Problem) -> Response {
    *page.status_mut() = problem.code.status();
    page.extensions_mut().insert(problem);
    page
}

pub(super) async fn problems_as_pages(
    State(shared): State<Shared>,
    base: Base,
    request: Request,
    next: Next,
) -> Response {
    let wanted = request.uri().path_and_query().map(ToString::to_string);
    let wanted = wanted.unwrap_or_default();
    let is_form = !request.method().is_safe();
    let lost = if is_form { "&lost=true" } else { "" };
    let response = next.run(request).await;
    let media_type = response.headers().get(CONTENT_TYPE);
    let is_json = media_type.is_some_and(|kind| kind == "application/json");
    let Some(problem) = response.extensions().get::<Problem>().filter(|_| is_json) else {
        return response;
    };
    let has_logins = !shared.operators.is_empty() || shared.openid.is_some();
    if problem.code == Code::Unauthenticated && has_logins && wanted != path::LIVE {
        let next: String = byte_serialize(wanted.as_bytes()).collect();
        return Redirect::to(&base.to(format_args!("{}?next={next}{lost}", path::LOGIN)))
            .into_response();
    }
    let title = response.status().canonical_reason().unwrap_or_default();
    let main = html! {
        h1 { (title) }
        p.sentence { (line(&problem.message)) "." }
        @if is_form { p { a href=(base.to(&wanted)) { "Go back to the page" } } }
        p { a href=(base.to(path::INBOX)) { "Go to the inbox" } }
    };
    let (page, body) = bare(&base, title, &main).into_parts();
    let (mut parts, _) = response.into_parts();
    parts.headers.remove(CONTENT_LENGTH);
    parts.headers.extend(page.headers);
    Response::from_parts(parts, body)
}
