//! Where a server is.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use serde_json::json;
use stepgate_core::{Digest, InvalidInput, Json};
use stepgate_http::client::{is_loopback, tokens_in};
use stepgate_process::{Credentials, Program, is_secret_name};
use url::Url;

use crate::OAuth;
use crate::secrets::ServerSecrets;

/// A program that speaks MCP on its stdin and stdout, or a URL that speaks streamable HTTP.
#[derive(Clone)]
pub struct Endpoint {
    pub(crate) place: Target,
    pub(crate) secrets: ServerSecrets,
    pub(crate) identity: Digest,
    pub(crate) oauth: Option<OAuth>,
    pub(crate) bar: Option<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Target {
    Command(Program),
    Url(Url, HashMap<HeaderName, HeaderValue>),
}

impl Endpoint {
    /// A program, which is started when it is first needed, and again if it has ended.
    pub fn command(program: Program) -> Self {
        Self {
            secrets: ServerSecrets::new(program.credentials(), program.keys()),
            identity: program.identity(),
            place: Target::Command(program),
            oauth: None,
            bar: None,
        }
    }

    /// A URL, with headers such as `Authorization`. Those go over plain HTTP only to loopback, and no
    /// redirect to another host is followed.
    pub fn url<'a>(
        url: &str,
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, InvalidInput> {
        let url = Url::parse(url)
            .map_err(|error| InvalidInput::new(format!("the URL cannot be read: {error}")))?;
        let header = |(name, value): (&str, &str)| {
            let malformed =
                || InvalidInput::new(format!("the header {name:?} or its value is malformed"));
            let name = HeaderName::try_from(name).map_err(|_| malformed())?;
            let mut value = HeaderValue::try_from(value.trim()).map_err(|_| malformed())?;
            value.set_sensitive(true);
            Ok((name, value))
        };
        let headers = headers.into_iter().map(header);
        let headers = headers.collect::<Result<HashMap<_, _>, InvalidInput>>()?;
        let problem = match url.scheme() {
            _ if !url.username().is_empty() || url.password().is_some() => {
                "the URL has credentials in it: send them in a header"
            }
            "http" if !headers.is_empty() && !is_loopback(&url) => {
                "headers go over plain HTTP only to this machine: use https"
            }
            "http" | "https" => {
                let secrets = secrets_in(&url, &headers);
                let login = headers.get(&AUTHORIZATION).and_then(|it| it.to_str().ok());
                if let Some(token) = login.and_then(|it| it.split_whitespace().next_back()) {
                    secrets.note_token(token);
                }
                let texts = (headers.iter())
                    .map(|(name, value)| (name.as_str(), value.to_str().unwrap_or_default()));
                return Ok(Self {
                    identity: Self::identity_of_url(url.as_str(), texts),
                    place: Target::Url(url, headers),
                    secrets,
                    oauth: None,
                    bar: None,
                });
            }
            _ => "the URL is neither http nor https",
        };
        Err(InvalidInput::new(problem))
    }

    /// A hash of a URL and its headers, without the values of the headers and parameters that are
    /// [named as secrets](is_secret_name).
    pub fn identity_of_url<'a>(
        url: &'a str,
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Digest {
        let public = |(name, value): (&str, &'a str)| {
            let value = (!is_secret_name(name)).then_some(value);
            (name.to_ascii_lowercase(), value)
        };
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        let parameters = query
            .split('&')
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let parameters = Vec::from_iter(parameters.map(public));
        let headers = BTreeMap::from_iter(headers.into_iter().map(public));
        Json::from(json!([place, parameters, headers])).digest()
    }

    /// Binds approvals of the server's calls to `identity`, in place of its
    /// [program's](Program::identity) or its [URL's](Self::identity_of_url). This is for a caller who
    /// knows better which parts of those are secrets.
    #[must_use]
    pub fn known_as(mut self, identity: Digest) -> Self {
        self.identity = identity;
        self
    }

    /// Lets a URL that has no `Authorization` header be [signed in to](crate::Server::sign_in).
    #[must_use]
    pub fn with_oauth(mut self, oauth: OAuth) -> Self {
        self.oauth = Some(oauth);
        self
    }

    /// Keeps it from being started or reached. Each attempt fails, and tells the operator `why`.
    #[must_use]
    pub fn barred(mut self, why: impl Into<String>) -> Self {
        self.bar = Some(why.into());
        self
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (&self.place, self.identity) == (&other.place, other.identity)
            && (&self.oauth, &self.bar) == (&other.oauth, &other.bar)
    }

    /// Masks `value` in the server's errors. The program's variables, the words of headers and the
    /// values in the URL's query are always masked. A value that is shorter than 8 bytes, or begins with
    /// `/`, is not.
    #[must_use]
    pub fn with_credential(mut self, value: &str) -> Self {
        self.secrets.credentials.add(value);
        self
    }

    /// As [`with_credential`](Self::with_credential), for a variable that was filled into its command or URL.
    /// Any [key](Credentials::add_keys) in it is masked in results too.
    #[must_use]
    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.secrets.keys.add_keys(name, value);
        self.with_credential(value)
    }
}

fn secrets_in(url: &Url, headers: &HashMap<HeaderName, HeaderValue>) -> ServerSecrets {
    let (mut credentials, mut keys) = (Credentials::default(), Credentials::default());
    for (name, value) in headers {
        let value = value.to_str().unwrap_or_default();
        (value.split_whitespace()).for_each(|word| credentials.add(word));
        keys.add_keys(name.as_str(), value);
    }
    tokens_in(url).for_each(|token| credentials.add(&token));
    (url.query_pairs()).for_each(|(name, value)| keys.add_keys(&name, &value));
    ServerSecrets::new(credentials, keys)
}

/// Leaves out arguments, paths and headers, any of which may hold a credential.
impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Target::Command(program) => f.debug_tuple("Command").field(&program.path()).finish(),
            Target::Url(url, _) => f.debug_tuple("Url").field(&url.host_str()).finish(),
        }
    }
}
