//! A form that is sent twice in a moment acts once, and both are told that it went well.
//!
//! The page's script keeps a double click from sending twice. This covers a page whose script has not run.

use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, LOCATION, ORIGIN};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use stepgate_core::{Digest, Error};

use crate::last_forms::{A_MOMENT, Accepted};
use crate::problem::Result;
use crate::settings::Shared;
use crate::{Identity, body};

pub(super) async fn once(
    State(shared): State<Shared>,
    request: Request,
    next: Next,
) -> Result<Response> {
    if request.method() != Method::POST {
        return Ok(next.run(request).await);
    }
    let (parts, sent) = request.into_parts();
    let (identity, headers) = (parts.extensions.get::<Identity>(), &parts.headers);
    let credentials = [AUTHORIZATION, COOKIE, ORIGIN]
        .map(|name| headers.get(name).map_or(&[][..], HeaderValue::as_bytes));
    let sender = Digest::of(format!("{:?}", (credentials, identity.map(Identity::key))).as_bytes());
    let sent = body::read_form(sent, &shared).await?;
    let form = Digest::of_fields(&[parts.uri.to_string().as_bytes(), &sent]);
    let mut last = shared.last_forms.of(sender).lock_owned().await;
    if let Some(first) = last
        .as_ref()
        .filter(|it| it.form == form && it.at.elapsed() < A_MOMENT)
    {
        return Ok((StatusCode::SEE_OTHER, [(LOCATION, first.led_to.clone())]).into_response());
    }
    // A browser hangs up on the first request as it sends the second.
    let acting = tokio::spawn(async move {
        let response = next.run(Request::from_parts(parts, sent.into())).await;
        let led_to = response.headers().get(LOCATION).cloned();
        *last = led_to.map(|led_to| Accepted {
            form,
            at: Instant::now(),
            led_to,
        });
        response
    });
    Ok(acting
        .await
        .map_err(|error| Error::Internal(error.to_string()))?)
}
