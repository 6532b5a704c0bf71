//! The `reqwest` client under a [`Transport`](crate::Transport), for protocols that need their own.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use reqwest::{Client, ClientBuilder, redirect, retry};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use stepgate_core::BoxError;
use url::{Host, Url};

/// A client for `url` that sends each request once, and follows no redirect.
pub fn builder(url: &Url) -> Result<ClientBuilder, BoxError> {
    let client = Client::builder()
        .tls_backend_preconfigured(tls(url)?)
        .user_agent(concat!("stepgate/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .retry(retry::never());
    if !is_loopback(url) {
        return Ok(client);
    }
    // Neither a proxy from the environment nor a resolver may take it off this machine.
    let loopback = [
        SocketAddr::from((Ipv4Addr::LOCALHOST, 0)),
        SocketAddr::from((Ipv6Addr::LOCALHOST, 0)),
    ];
    Ok(client.no_proxy().resolve_to_addrs("localhost", &loopback))
}

/// Reads `Retry-After` as seconds or a date, or the finer `Retry-After-Ms` of OpenAI and Azure.
pub fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let number = |name| Duration::try_from_secs_f64(header(name)?.parse().ok()?).ok();
    let date = |name| httpdate::parse_http_date(header(name)?).ok();
    let until_date = || {
        // The date is by the server's clock, which need not agree with ours.
        let now = date("date").unwrap_or(now);
        Some(date("retry-after")?.duration_since(now).unwrap_or_default())
    };
    let millis = number("retry-after-ms").or_else(|| number("x-ms-retry-after-ms"));
    (millis.map(|thousandfold| thousandfold / 1000))
        .or_else(|| number("retry-after"))
        .or_else(until_date)
}

/// Whether what a client from [`builder`] sends to `url` stays on this machine.
pub fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.to_canonical().is_loopback(),
    })
}

/// Names its own cryptography, because the process-wide default belongs to the application.
fn tls(url: &Url) -> Result<ClientConfig, rustls::Error> {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but spares every user the build of aws-lc"
    )]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let config = ClientConfig::builder_with_provider(ring).with_safe_default_protocol_versions()?;
    let config = match url.scheme() {
        "https" => config.with_platform_verifier()?,
        // A local server must be reachable from a container that has no certificates.
        _ => config.with_root_certificates(RootCertStore::empty()),
    };
    Ok(config.with_no_client_auth())
}

/// The values in `url`'s query that may be credentials, as they are sent and decoded. Azure's
/// `api-version` is none, and its errors would make no sense without it.
pub fn tokens_in(url: &Url) -> impl Iterator<Item = String> {
    const SHORTEST: usize = 8;
    let pairs = url.query().into_iter().flat_map(|query| query.split('&'));
    let sent = pairs.filter_map(|pair| pair.split_once('='));
    (sent.map(|(name, value)| (name.into(), value.into())))
        .chain(url.query_pairs())
        .filter(|(name, value)| name != "api-version" && value.len() >= SHORTEST)
        .map(|(_, value)| value.into_owned())
}
