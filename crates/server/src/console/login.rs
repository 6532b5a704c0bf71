//! Trading a token for a session, and ending one.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, SameSite};
use maud::{Markup, html};
use serde::Deserialize;
use stepgate_core::Error;

use super::frame::{SECTIONS, bare, refused};
use super::path::{self, Base};
use super::text::line;
use super::visit::FromOwnPage;
use crate::access::Credential;
use crate::access::session::cookie_name;
use crate::body::{FormBody, Params};
use crate::problem::{Code, Result};
use crate::settings::Shared;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Onward {
    pub(super) next: String,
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
) -> Result<Response> {
    let current = shared.session(&headers).await.map_err(Error::from)?;
    let remark = html! {
        @if let Some(current) = current {
            p #current.notice.wait {
                "You are " a href=(base.to(path::INBOX)) { "logged in" } " as " strong { (line(current.name())) }
                ". Logging in again changes that in every tab."
            }
        } @else if onward.lost {
            p.notice.bad role="alert" { "You had been logged out, so nothing was recorded. Log in, and send it again." }
        }
    };
    Ok(page(&shared, &base, &onward.next, &remark))
}

pub(super) fn page(shared: &Shared, base: &Base, next: &str, remark: &Markup) -> Response {
    let has_provider = shared.openid.is_some();
    let main = html! {
        h1 { "Log in" }
        (remark)
        @if has_provider {
            a.button.primary href=(base.to(path::with(path::SIGN_IN, "next", next))) { "Sign in with your organisation" }
        }
        form #login.stack method="post" action=(base.to(path::LOGIN)) {
            input type="hidden" name="next" value=(next);
            label { "Your token" input type="password" name="token" required autofocus[!has_provider] autocomplete="current-password"; }
            button.primary[!has_provider] { "Log in" }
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
    let unknown =
        "That token is not known here. A login link ends with the process that printed it.";
    admit(
        &shared,
        (&base, &headers),
        &Credential::Token(login.token),
        &login.next,
        unknown,
    )
    .await
}

/// Opens a session and goes on to `next`. If `credential` stands for nobody, this shows `refusal`.
pub(super) async fn admit(
    shared: &Shared,
    (base, headers): (&Base, &HeaderMap),
    credential: &Credential,
    next: &str,
    refusal: &str,
) -> Result<Response> {
    let Some(identity) = shared.identify(credential) else {
        let remark = html! { p.notice.bad role="alert" { (line(refusal)) } };
        let problem = Code::Forbidden.because("the credential is not known");
        return Ok(refused(page(shared, base, next, &remark), problem));
    };
    shared.quotas.count_request(&identity)?;
    let session = shared
        .open_session(credential, headers)
        .await
        .map_err(Error::from)?;
    let next = if is_own_page(next) { next } else { path::INBOX };
    Ok(redirect(
        &base.to(next),
        &cookie(shared, base, cookie_name(headers), session),
    ))
}

pub(super) async fn leave(
    State(shared): State<Shared>,
    _: FromOwnPage,
    base: Base,
    headers: HeaderMap,
) -> Result<Response> {
    shared.close_session(&headers).await.map_err(Error::from)?;
    let mut cookie = cookie(&shared, &base, cookie_name(&headers), String::new());
    cookie.make_removal();
    Ok(redirect(&base.to(path::LOGIN), &cookie))
}

pub(super) fn redirect(to: &str, cookie: &Cookie<'_>) -> Response {
    ([(SET_COOKIE, cookie.to_string())], Redirect::to(to)).into_response()
}

/// It is `SameSite=Lax`, so that a person who follows a link from a chat is still logged in.
pub(super) fn cookie(shared: &Shared, base: &Base, name: String, value: String) -> Cookie<'static> {
    Cookie::build((name, value))
        .path(base.to("/"))
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(shared.site.is_https())
        .build()
}

fn is_own_page(next: &str) -> bool {
    SECTIONS
        .iter()
        .any(|(section, ..)| next.starts_with(section))
        && next.chars().all(|c| c.is_ascii_graphic())
}
