//! Trading a token for a session, and ending one.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, SameSite};
use maud::{Markup, html};
use serde::Deserialize;
use stepgate_core::Error;

use super::frame::{bare, refused};
use super::path::{self, Base};
use super::text::line;
use super::visit::FromOwnPage;
use crate::access::Sessions;
use crate::body::{FormBody, Params};
use crate::problem::{Code, Result};
use crate::settings::Shared;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Onward {
    next: String,
    /// Whether a form was sent with no session.
    lost: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Login {
    token: String,
    next: String,
}

pub(super) async fn form(
    State(shared): State<Shared>,
    base: Base,
    headers: HeaderMap,
    Params(onward): Params<Onward>,
) -> Response {
    let remark = html! {
        @if let Some(current) = shared.sessions.find(&headers, shared.store.now()) {
            p #current.notice.wait {
                "You are " a href=(base.to(path::INBOX)) { "logged in" } " as " strong { (line(current.name())) }
                ". Logging in again changes that in every tab."
            }
        } @else if onward.lost {
            p.notice.bad role="alert" { "You had been logged out, so nothing was recorded. Log in, and do it again." }
        }
    };
    page(&base, &onward.next, &remark)
}

fn page(base: &Base, next: &str, remark: &Markup) -> Response {
    let main = html! {
        h1 { "Log in" }
        (remark)
        form #login.stack method="post" action=(base.to(path::LOGIN)) {
            input type="hidden" name="next" value=(next);
            label { "Your token" input type="password" name="token" required autofocus autocomplete="current-password"; }
            button.primary { "Log in" }
        }
    };
    bare(base, "Log in", &main)
}

pub(super) async fn enter(
    State(shared): State<Shared>,
    _: FromOwnPage,
    base: Base,
    headers: HeaderMap,
    FormBody(login): FormBody<Login>,
) -> Result<Response> {
    let Some(identity) = shared.owner_of(&login.token) else {
        let problem = Code::Forbidden.because("the token is not known");
        let remark = html! {
            p.notice.bad role="alert" { "That token is not known here. A login link ends with the process that printed it." }
        };
        return Ok(refused(page(&base, &login.next, &remark), problem));
    };
    shared.sessions.close(&headers);
    let session = shared.sessions.open(identity, shared.store.now());
    let session = session.map_err(|error| Error::Internal(error.to_string()))?;
    let cookie = cookie(&shared, &base, &headers, session.expose());
    let next = if is_own_page(&login.next) {
        &login.next
    } else {
        path::INBOX
    };
    Ok(redirect(&base.to(next), &cookie))
}

pub(super) async fn leave(
    State(shared): State<Shared>,
    _: FromOwnPage,
    base: Base,
    headers: HeaderMap,
) -> Response {
    shared.sessions.close(&headers);
    let mut cookie = cookie(&shared, &base, &headers, "");
    cookie.make_removal();
    redirect(&base.to(path::LOGIN), &cookie)
}

fn redirect(to: &str, cookie: &Cookie<'_>) -> Response {
    ([(SET_COOKIE, cookie.to_string())], Redirect::to(to)).into_response()
}

/// The session cookie. It is `SameSite=Lax`, so that a person who follows a link from a chat is still
/// logged in.
fn cookie<'a>(shared: &Shared, base: &Base, headers: &HeaderMap, value: &'a str) -> Cookie<'a> {
    Cookie::build((Sessions::cookie_name(headers), value))
        .path(base.to("/"))
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(shared.site.is_https())
        .build()
}

fn is_own_page(next: &str) -> bool {
    [path::INBOX, path::RUNS, path::REMEMBERED]
        .iter()
        .any(|it| next.starts_with(it))
        && next.chars().all(|c| c.is_ascii_graphic())
}
