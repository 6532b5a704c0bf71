//! The middleware around every route. It refuses cross-site requests, and adds security headers to every
//! response.

use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::problem::{Code, Problem, Result};
use crate::settings::{Shared, Trouble};
use crate::site::Site;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const OPENER_POLICY: HeaderName = HeaderName::from_static("cross-origin-opener-policy");
const RESOURCE_POLICY: HeaderName = HeaderName::from_static("cross-origin-resource-policy");

const HEADERS: [(HeaderName, &str); 6] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // Under `no-referrer` a browser would send `Origin: null` with the console's own forms.
    (REFERRER_POLICY, "same-origin"),
    (CACHE_CONTROL, "no-store"),
    (OPENER_POLICY, "same-origin"),
    (RESOURCE_POLICY, "same-origin"),
];

pub(crate) async fn guard(State(shared): State<Shared>, request: Request, next: Next) -> Response {
    let mut response = match check(&shared.site, &request) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    let problem = response.extensions().get::<Problem>();
    if let Some(cause) = problem.and_then(|problem| problem.cause.as_deref()) {
        shared.report(Trouble::Store(cause.clone()));
    }
    shared.metrics.count_response(response.status());
    for (name, value) in HEADERS {
        let usual = HeaderValue::from_static(value);
        response.headers_mut().entry(name).or_insert(usual);
    }
    response
}

fn check(site: &Site, request: &Request) -> Result<()> {
    let header = |name: &str| {
        let value = request.headers().get(name)?;
        Some(value.to_str().unwrap_or_default())
    };
    let authority = || Some(request.uri().authority()?.as_str());
    let host = header(HOST.as_str()).or_else(authority).unwrap_or_default();
    if !site.accepts_host(host) {
        return Err(Code::WrongHost
            .because("this server does not answer to that host name: set `url` in [server]"));
    }
    let is_foreign =
        header(ORIGIN.as_str()).is_some_and(|origin| !site.is_own_origin(origin, host));
    let is_cross_site = !request.method().is_safe()
        && header("sec-fetch-site").is_some_and(|from| !matches!(from, "same-origin" | "none"));
    if is_foreign || is_cross_site {
        return Err(Code::CrossOrigin.because(
            "the request came from another site; if it did not, the server's `url` is not this one",
        ));
    }
    Ok(())
}
