//! Trading a token for a session, and ending one.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, SameSite};
use maud::html;
use serde::Deserialize;
use stepgate_core::Error;

use super::frame::{bare, refused};
use super::path::{self, Base};
use super::visit::FromOwnPage;
use crate::access::Sessions;
use crate::body::{Filled, Params};
use crate::problem::{Code, Result};
use crate::server::Shared;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Onward {
    next: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Login {
    token: String,
    next: String,
}

pub(super) async fn form(base: Base, Params(onward): Params<Onward>) -> Response {
    page(&base, &onward.next, false)
}

fn page(base: &Base, next: &str, has_failed: bool) -> Response {
    let main = html! {
        h1 { "Log in" }
        @if has_failed {
            p.notice.bad role="alert" { "That token is not known here. A login link ends with the process that printed it." }
        }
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
    Filled(login): Filled<Login>,
) -> Result<Response> {
    let Some(identity) = shared.owner_of(&login.token) else {
        let problem = Code::Forbidden.because("the token is not known");
        return Ok(refused(page(&base, &login.next, true), problem));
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
    Ok((
        [(SET_COOKIE, cookie.to_string())],
        Redirect::to(&base.to(next)),
    )
        .into_response())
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
    (
        [(SET_COOKIE, cookie.to_string())],
        Redirect::to(&base.to(path::LOGIN)),
    )
        .into_response()
}

/// `Lax`, so that a link from a chat finds its reader logged in.
fn cookie<'a>(shared: &Shared, base: &Base, headers: &HeaderMap, value: &'a str) -> Cookie<'a> {
    Cookie::build((Sessions::cookie_name(headers), value))
        .path(base.to("/"))
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(shared.site.is_https())
        .build()
}

fn is_own_page(next: &str) -> bool {
    [path::INBOX, path::RUNS]
        .iter()
        .any(|section| next.starts_with(section))
        && next.chars().all(|c| c.is_ascii_graphic())
}
