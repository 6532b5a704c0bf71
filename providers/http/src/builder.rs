//! Checks an address and a key, and sets up a client that keeps the rules.

use std::fmt;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::client::{self, is_loopback};
use crate::{ApiKey, Transport};

/// Why a transport cannot be built. No variant repeats the URL, which may hold a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The base URL is not an HTTP one.
    #[error("the base URL is not valid ({0}): begin it as in http://127.0.0.1:8080")]
    BaseUrl(String),
    /// The base URL has a user name or a password.
    #[error("the base URL holds a user name or password: remove it and give an API key")]
    CredentialsInUrl,
    /// The key could not be a key.
    #[error("the API key is empty, or holds a space or a character that is not printable ASCII")]
    MalformedKey,
    /// A header could not be a header. It is not quoted, in case a key was put in its place.
    #[error("a header is not valid: write its name as in api-key, and its value on one line")]
    MalformedHeader,
    /// The key would cross a network unencrypted.
    #[error(
        "the API key, or a secret header, would go to {host} unencrypted: use https, or a loopback address"
    )]
    #[non_exhaustive]
    KeyInTheClear {
        /// Where it would go.
        host: String,
    },
    /// This system cannot make HTTP or TLS connections, as when it has no root certificates.
    #[error("cannot set up an HTTP client: {0}")]
    Client(String),
}

#[derive(Clone)]
pub(crate) struct Header {
    name: String,
    value: String,
    is_secret: bool,
}

impl Header {
    pub(crate) fn new(name: impl Into<String>, value: impl Into<String>, is_secret: bool) -> Self {
        Self {
            name: name.into(),
            value: value.into(),
            is_secret,
        }
    }
}

/// Builds a [`Transport`].
#[derive(Clone)]
#[must_use]
pub struct TransportBuilder {
    base_url: String,
    key: Option<ApiKey>,
    key_header: Option<String>,
    headers: Vec<Header>,
    connect_timeout: Duration,
    idle_timeout: Duration,
    max_reply_bytes: usize,
}

impl TransportBuilder {
    pub(crate) fn new(base_url: String) -> Self {
        Self {
            base_url,
            key: None,
            key_header: None,
            headers: vec![Header::new("content-type", "application/json", false)],
            connect_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(600),
            max_reply_bytes: 16 << 20,
        }
    }

    /// Replaces the base URL.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = url.into();
        self
    }

    /// Sends `key` with every request.
    pub fn api_key(mut self, key: impl Into<ApiKey>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Names the header that carries the key. By default that is `api-key` at Azure and elsewhere
    /// `authorization`, where the key goes as a bearer token.
    pub fn api_key_header(mut self, name: impl Into<String>) -> Self {
        self.key_header = Some(name.into());
        self
    }

    /// Adds a header that the protocol asks for, such as its version.
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers([Header::new(name, value, false)])
    }

    pub(crate) fn headers(mut self, headers: impl IntoIterator<Item = Header>) -> Self {
        self.headers.extend(headers);
        self
    }

    /// Sets how long connecting may take. 10 seconds by default.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// Sets how long the server may stay silent. 10 minutes by default, since a reply that is not
    /// streamed is silent until it is whole.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = timeout;
        self
    }

    /// Sets the most that one reply may hold. What a stream wraps its pieces in does not count. 16 MiB by default.
    pub fn max_reply_bytes(mut self, bytes: usize) -> Self {
        self.max_reply_bytes = bytes;
        self
    }

    /// Checks the settings. It makes no connection.
    pub fn build(self) -> Result<Transport, ConfigError> {
        let base = parse_base(&self.base_url)?;
        let (mut headers, mut secrets) = (HeaderMap::new(), Vec::new());
        for header in &self.headers {
            let mut value =
                HeaderValue::try_from(header.value.trim()).or(Err(ConfigError::MalformedHeader))?;
            value.set_sensitive(header.is_secret);
            headers.insert(header_name(&header.name)?, value);
            if header.is_secret {
                secrets.extend(secrets_in(&header.value).map(ApiKey::new));
            }
        }
        let has_secret = self.key.is_some() || self.headers.iter().any(|header| header.is_secret);
        if has_secret && base.scheme() != "https" && !is_loopback(&base) {
            let host = base.host_str().unwrap_or_default().to_owned();
            return Err(ConfigError::KeyInTheClear { host });
        }
        let key_header = match &self.key_header {
            Some(name) => header_name(name)?,
            None if is_azure(&base) => HeaderName::from_static("api-key"),
            None => AUTHORIZATION,
        };
        if let Some(key) = &self.key {
            headers.insert(&key_header, key.value_for(&key_header)?);
        }

        let client = client::builder(&base)
            .map_err(|error| ConfigError::Client(error.to_string()))?
            .default_headers(headers)
            .connect_timeout(self.connect_timeout);
        Ok(Transport {
            client: (client.build()).map_err(|error| ConfigError::Client(error.to_string()))?,
            base,
            key: self.key,
            secrets,
            idle_timeout: self.idle_timeout,
            max_reply_bytes: self.max_reply_bytes,
        })
    }
}

/// Leaves out the URL, which has not yet been checked for credentials.
impl fmt::Debug for TransportBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TransportBuilder")
            .field("connect_timeout", &self.connect_timeout)
            .field("idle_timeout", &self.idle_timeout)
            .field("max_reply_bytes", &self.max_reply_bytes)
            .finish_non_exhaustive()
    }
}

fn parse_base(text: &str) -> Result<Url, ConfigError> {
    let url = Url::parse(text).map_err(|error| ConfigError::BaseUrl(error.to_string()))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(ConfigError::BaseUrl(
            "it is neither http nor https".to_owned(),
        ));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(ConfigError::CredentialsInUrl);
    }
    Ok(url)
}

/// What a server may quote of a header such as `Bearer TOKEN`, `session=TOKEN; v=1` or `user:TOKEN`.
fn secrets_in(value: &str) -> impl Iterator<Item = &str> {
    let is_scheme = |word: &str| {
        ["bearer", "basic", "token"]
            .iter()
            .any(|it| word.eq_ignore_ascii_case(it))
    };
    let words = value.split(|c: char| c.is_whitespace() || ";,\"".contains(c));
    let parts = words.flat_map(|word| [Some(word), word.split_once(['=', ':']).map(|it| it.1)]);
    parts
        .flatten()
        .filter(move |it| it.len() > 3 && !is_scheme(it))
}

fn header_name(name: &str) -> Result<HeaderName, ConfigError> {
    HeaderName::try_from(name).or(Err(ConfigError::MalformedHeader))
}

pub(crate) fn is_azure(url: &Url) -> bool {
    const DOMAINS: [&str; 5] = [
        ".openai.azure.com",
        ".openai.azure.us",
        ".openai.azure.cn",
        ".cognitiveservices.azure.com",
        ".services.ai.azure.com",
    ];
    (url.domain()).is_some_and(|host| DOMAINS.iter().any(|domain| host.ends_with(domain)))
}
