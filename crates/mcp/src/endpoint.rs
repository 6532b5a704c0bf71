//! Where a server is.

use std::collections::HashMap;
use std::fmt;

use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use stepgate_core::InvalidInput;
use stepgate_http::client::{is_loopback, tokens_in};
use stepgate_process::{Credentials, Program};
use url::Url;

use crate::secrets::Given;

/// A program that speaks MCP on its stdin and stdout, or a URL that speaks streamable HTTP.
#[derive(Clone)]
pub struct Endpoint {
    pub(crate) place: Place,
    pub(crate) given: Given,
}

#[derive(Clone)]
pub(crate) enum Place {
    Command(Program),
    Url(Url, HashMap<HeaderName, HeaderValue>),
}

impl Endpoint {
    /// A program, which is started when it is first needed, and again if it has ended.
    pub fn command(program: Program) -> Self {
        Self {
            given: Given::new(program.credentials()),
            place: Place::Command(program),
        }
    }

    /// A URL, with headers such as `Authorization`. Those go over plain HTTP only to loopback, and no
    /// redirect is followed.
    pub fn url<'a>(
        url: &str,
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, InvalidInput> {
        let url = Url::parse(url)
            .map_err(|error| InvalidInput::new(format!("the URL cannot be read: {error}")))?;
        let header = |(name, value): (&str, &str)| {
            let pair = HeaderName::try_from(name)
                .ok()
                .zip(HeaderValue::try_from(value.trim()).ok());
            let (name, mut value) = pair.ok_or_else(|| {
                InvalidInput::new(format!("the header {name:?} or its value is malformed"))
            })?;
            value.set_sensitive(true);
            Ok((name, value))
        };
        let headers: HashMap<_, _> = headers
            .into_iter()
            .map(header)
            .collect::<Result<_, InvalidInput>>()?;
        let problem = match url.scheme() {
            _ if !url.username().is_empty() || url.password().is_some() => {
                "the URL has credentials in it: send them in a header"
            }
            "http" if !headers.is_empty() && !is_loopback(&url) => {
                "headers go over plain HTTP only to this machine: use https"
            }
            "http" | "https" => {
                let mut given = Given::new(secrets_in(&url, &headers));
                let login = headers.get(&AUTHORIZATION).and_then(|it| it.to_str().ok());
                if let Some(token) = login.and_then(|it| it.split_whitespace().next_back()) {
                    given.authorization.get_or_insert_default().add(token);
                }
                return Ok(Self {
                    place: Place::Url(url, headers),
                    given,
                });
            }
            _ => "the URL is neither http nor https",
        };
        Err(InvalidInput::new(problem))
    }

    /// Has `value` taken out of the server's errors, as its program's variables, the words of its headers
    /// and the values in its URL's query are anyway. One that is shorter than 8 bytes, or begins with `/`,
    /// is left in.
    #[must_use]
    pub fn with_credential(mut self, value: &str) -> Self {
        self.given.credentials.add(value);
        self
    }
}

fn secrets_in(url: &Url, headers: &HashMap<HeaderName, HeaderValue>) -> Credentials {
    let mut secrets = Credentials::default();
    let words = headers
        .values()
        .flat_map(HeaderValue::to_str)
        .flat_map(str::split_whitespace);
    words.for_each(|word| secrets.add(word));
    tokens_in(url).for_each(|token| secrets.add(&token));
    secrets
}

/// Leaves out arguments, paths and headers, any of which may hold a credential.
impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Command(program) => f.debug_tuple("Command").field(&program.path()).finish(),
            Place::Url(url, _) => f.debug_tuple("Url").field(&url.host_str()).finish(),
        }
    }
}
