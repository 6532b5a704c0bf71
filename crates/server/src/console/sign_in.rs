//! Sending a person to the identity provider, and taking them back.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use maud::html;
use serde::Deserialize;
use stepgate_core::BoxError;

use super::frame::refused;
use super::login::{self, Onward};
use super::path::{self, Base};
use crate::access::session::{cookie_name, cookies};
use crate::access::{Credential, Departure};
use crate::body::Params;
use crate::problem::{Code, Result};
use crate::settings::Shared;
use crate::{OpenId, Trouble};

/// A longer link is not kept, since a cookie has little room.
const MAX_NEXT_BYTES: usize = 2000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Arrival {
    code: Option<String>,
    state: String,
}

pub(super) async fn depart(
    State(shared): State<Shared>,
    base: Base,
    headers: HeaderMap,
    Params(Onward { next, .. }): Params<Onward>,
) -> Result<Response> {
    let next = if next.len() > MAX_NEXT_BYTES {
        String::new()
    } else {
        next
    };
    let (provider, callback) = provider(&shared)?;
    let departing = async {
        let (url, departure) = provider.depart(&callback, next.clone()).await?;
        let kept = BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&departure)?);
        let mut cookie = login::cookie(&shared, &base, name(&headers), kept);
        cookie.set_max_age(cookie::time::Duration::minutes(15));
        Ok(login::redirect(url.as_str(), &cookie))
    };
    Ok(departing
        .await
        .unwrap_or_else(|error| failed(&shared, &base, &next, &error)))
}

pub(super) async fn arrive(
    State(shared): State<Shared>,
    base: Base,
    headers: HeaderMap,
    Params(arrival): Params<Arrival>,
) -> Result<Response> {
    let (provider, callback) = provider(&shared)?;
    let decoded = |kept: String| {
        serde_json::from_slice::<Departure>(&BASE64_URL_SAFE_NO_PAD.decode(kept).ok()?).ok()
    };
    let mut kept = cookies(&headers, &name(&headers))
        .into_iter()
        .filter_map(decoded);
    let Some(departure) = kept.find(|it| it.state == arrival.state) else {
        return Ok(again(
            &shared,
            &base,
            "",
            "That sign-in was not begun in this browser, or it took too long.",
        ));
    };
    let next = departure.next.clone();
    let Some(code) = arrival.code else {
        return Ok(again(
            &shared,
            &base,
            &next,
            "Your organisation did not sign you in.",
        ));
    };
    match provider.arrive(&callback, departure, code).await {
        Ok(vouched) => {
            let refusal = format!("{} is in no group that has a role here.", vouched.name);
            login::admit(
                &shared,
                (&base, &headers),
                &Credential::Provider(vouched),
                &next,
                &refusal,
            )
            .await
        }
        Err(error) => Ok(failed(&shared, &base, &next, &error)),
    }
}

/// The provider, and the address that it sends people back to.
fn provider(shared: &Shared) -> Result<(&OpenId, String)> {
    let provider = shared.openid.as_ref();
    let provider =
        provider.ok_or_else(|| Code::NotFound.because("this server has no identity provider"))?;
    Ok((
        provider,
        format!("{}{}", shared.site.root(), path::CALLBACK),
    ))
}

fn name(headers: &HeaderMap) -> String {
    cookie_name(headers) + "_sign_in"
}

fn failed(shared: &Shared, base: &Base, next: &str, error: &BoxError) -> Response {
    shared.report(Trouble::SignIn(stepgate_text::describe(&**error)));
    again(
        shared,
        base,
        next,
        "The sign-in failed. The server's log says why.",
    )
}

fn again(shared: &Shared, base: &Base, next: &str, why: &str) -> Response {
    let page = login::page(
        shared,
        base,
        next,
        &html! { p.notice.bad role="alert" { (why) } },
    );
    refused(page, Code::Forbidden.because("the sign-in failed"))
}
