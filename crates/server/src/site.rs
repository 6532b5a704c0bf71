//! Where the server is, as its visitors see it.

use std::net::SocketAddr;

use stepgate_core::InvalidInput;
use url::{Host, Url};

/// The public address, if one was given.
#[derive(Clone, Debug, Default)]
pub(crate) struct Site(Option<Url>);

impl Site {
    pub(crate) fn at(text: &str) -> Result<Self, InvalidInput> {
        let is_plain = |url: &Url| {
            let is_segment = |segment: &str| {
                let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.~".contains(c);
                !segment.is_empty() && segment.chars().all(is_safe)
            };
            let mut segments = url.path().trim_end_matches('/').split('/').skip(1);
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().or(url.query()).or(url.fragment()).is_none()
                && segments.all(is_segment)
        };
        match Url::parse(text).ok().filter(is_plain) {
            Some(url) => Ok(Self(Some(url))),
            None => Err(InvalidInput::new(
                "the server's URL is one such as https://ops.example/stepgate, with no user, query or \
                 fragment",
            )),
        }
    }

    /// The path that all others lie under, with no slash at its end.
    pub(crate) fn base(&self) -> &str {
        (self.0.as_ref()).map_or("", |url| url.path().trim_end_matches('/'))
    }

    pub(crate) fn is_known(&self) -> bool {
        self.0.is_some()
    }

    /// Whether people reach it from other machines.
    pub(crate) fn is_published(&self) -> bool {
        self.0
            .as_ref()
            .is_some_and(|url| !stepgate_http::client::is_loopback(url))
    }

    pub(crate) fn is_https(&self) -> bool {
        self.0.as_ref().is_some_and(|url| url.scheme() == "https")
    }

    /// What to put before a path to make a link. It is empty if the address is not known.
    pub(crate) fn root(&self) -> &str {
        (self.0.as_ref()).map_or("", |url| url.as_str().trim_end_matches('/'))
    }

    pub(crate) fn root_or(&self, address: SocketAddr) -> String {
        match self.root() {
            "" => format!("http://{address}"),
            root => root.to_owned(),
        }
    }

    /// Whether to accept this `Host`. This prevents DNS rebinding: an attacker can point their own name
    /// at this machine, but cannot do that with an IP address or `localhost`.
    pub(crate) fn accepts_host(&self, host: &str) -> bool {
        let asked = Url::parse(&format!("http://{host}"));
        match asked.as_ref().ok().and_then(Url::host) {
            Some(Host::Domain(name)) => {
                name == "localhost" || self.0.as_ref().and_then(Url::host_str) == Some(name)
            }
            Some(Host::Ipv4(_) | Host::Ipv6(_)) => true,
            None => false,
        }
    }

    /// Whether a page of `origin` is one of this server's, when it is asked for as `host`.
    pub(crate) fn is_own_origin(&self, origin: &str, host: &str) -> bool {
        let is_public = |url: &Url| url.origin().ascii_serialization() == origin;
        // If the public URL is HTTPS, a plain HTTP origin with that name may be an attacker on the
        // network.
        let is_downgrade =
            self.is_https() && (self.0.as_ref().and_then(Url::host_str)) == host.split(':').next();
        self.0.as_ref().is_some_and(is_public)
            || (origin.strip_prefix("http://") == Some(host) && !is_downgrade)
    }
}
