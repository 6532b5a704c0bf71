//! HTTP to the addresses that a server names for its login. A server on the internet must not be able to
//! point these requests at this machine or its network.

use std::net::SocketAddr;
use std::time::Duration;

use oauth2::http::Request;
use oauth2::http::header::CONTENT_LENGTH;
use oauth2::{HttpRequest, HttpResponse};
use parking_lot::Mutex;
use rmcp::transport::auth::{
    AuthorizationMetadata, OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientFuture,
    OAuthHttpRequest,
};
use serde_json::{Map, Value, json};
use stepgate_core::BoxError;
use stepgate_http::client::{builder, is_loopback};
use tokio::net::lookup_host;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1 << 20;

pub(super) struct Client {
    policy: OAuthAddressPolicy,
    /// How a client that was registered through this is to give its secret. rmcp does not keep that.
    pub(super) registered_method: Mutex<Option<String>>,
}

impl Client {
    /// A server that is in a private network itself may name others there.
    pub(super) async fn new(server: &Url) -> Self {
        let mut policy = OAuthAddressPolicy::new(server);
        let own = addresses_of(server).await;
        if !own.is_empty() && own.iter().all(|it| !policy.allows_resolved_ip(it.ip())) {
            policy = policy.allowing_private_addresses();
        }
        Self {
            policy,
            registered_method: Mutex::default(),
        }
    }

    pub(super) async fn metadata_at_root(&self, server: &Url) -> Option<AuthorizationMetadata> {
        let url = server
            .join("/.well-known/oauth-authorization-server")
            .ok()?;
        let request = Request::get(url.as_str()).body(Vec::new()).ok()?;
        serde_json::from_slice(self.send(request).await.ok()?.body()).ok()
    }

    /// It follows no redirect.
    pub(super) async fn send(&self, request: HttpRequest) -> Result<HttpResponse, BoxError> {
        let request = reqwest::Request::try_from(request)?;
        let url = request.url().clone();
        check_private(&url)?;
        let mut addresses = addresses_of(&url).await;
        let is_known = !addresses.is_empty();
        addresses.retain(|address| self.policy.allows_resolved_ip(address.ip()));
        if !self.policy.allows_url(&url) || (is_known && addresses.is_empty()) {
            let host = url.host_str().unwrap_or_default();
            return Err(format!("{host} is an address that this server may not name").into());
        }
        let mut client = builder(&url)?.timeout(TIMEOUT);
        // If the name is not known here, an HTTP proxy may know it.
        if let Some(name) = url.domain().filter(|_| is_known) {
            client = client.resolve_to_addrs(name, &addresses);
        }
        let sent = client.build()?.execute(request).await;
        let mut response = sent.map_err(reqwest::Error::without_url)?;

        let mut answer = HttpResponse::default();
        *answer.status_mut() = response.status();
        *answer.headers_mut() = response.headers().clone();
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(reqwest::Error::without_url)?
        {
            answer.body_mut().extend_from_slice(&chunk);
            if answer.body().len() > MAX_BODY_BYTES {
                return Err("an answer is larger than the limit of 1 MiB".into());
            }
        }
        if let Ok(Value::Object(fields)) = serde_json::from_slice(answer.body()) {
            if let Some(Value::String(method)) = fields.get("token_endpoint_auth_method") {
                *self.registered_method.lock() = Some(method.clone());
            }
            if fields.contains_key("access_token") {
                *answer.body_mut() = serde_json::to_vec(&as_the_standard_has_it(fields))?;
                answer.headers_mut().remove(CONTENT_LENGTH);
            }
        }
        Ok(answer)
    }
}

impl OAuthHttpClient for Client {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(self.send(request.request))
    }
}

/// Real servers give a token's life as text or as a fraction, and its scopes as a list.
fn as_the_standard_has_it(mut tokens: Map<String, Value>) -> Map<String, Value> {
    if let Some(life) = tokens.get_mut("expires_in") {
        let seconds = life.as_f64().or_else(|| life.as_str()?.parse().ok());
        *life = json!(seconds.map(|seconds| seconds as u64));
    }
    if let Some(scope) = tokens.get_mut("scope")
        && let Some(scopes) = scope.as_array()
    {
        *scope = Vec::from_iter(scopes.iter().filter_map(Value::as_str))
            .join(" ")
            .into();
    }
    tokens
}

/// Refuses a URL at which others could read a token or a password on its way.
pub(super) fn check_private(url: &Url) -> Result<(), &'static str> {
    match url.scheme() {
        "https" => Ok(()),
        "http" if is_loopback(url) => Ok(()),
        _ => Err("a login needs https, unless the server is on this machine"),
    }
}

async fn addresses_of(url: &Url) -> Vec<SocketAddr> {
    let Some(name) = url.domain() else {
        return Vec::new();
    };
    let found = lookup_host((name, url.port_or_known_default().unwrap_or_default())).await;
    found.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tokens_life_and_scopes_are_read_as_real_servers_write_them() {
        for life in [json!("3600"), json!(3600.5), json!(3600)] {
            let given = json!({"expires_in": life, "scope": ["read", "write"]});
            let read = as_the_standard_has_it(given.as_object().unwrap().clone());
            assert_eq!(
                json!(read),
                json!({"expires_in": 3600, "scope": "read write"})
            );
        }
    }
}
