//! Where one signal goes, from the `OTEL_EXPORTER_OTLP_*` variables.

use std::fmt;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::{Position, Url};

use super::variables::{SettingsError, Variable, Variables};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    Traces,
    Metrics,
}

impl Signal {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Traces => "traces",
            Self::Metrics => "metrics",
        }
    }

    /// The variable that turns it off.
    pub(crate) fn switch(self) -> String {
        format!("OTEL_{}_EXPORTER", self.as_str().to_uppercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Http,
    Grpc,
}

#[derive(Clone)]
pub(crate) struct Destination {
    pub(crate) signal: Signal,
    pub(crate) protocol: Protocol,
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) timeout: Duration,
    pub(crate) gzip: bool,
    /// Certificates to trust in place of the system's, as PEM.
    pub(crate) roots: Option<Vec<u8>>,
    pub(crate) identity: Option<Identity>,
}

/// A client's certificate and its key, as PEM.
#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) certificate: Vec<u8>,
    pub(crate) key: Vec<u8>,
}

impl Destination {
    /// There is none if the signal is turned off.
    pub(super) fn read(all: &Variables, signal: Signal) -> Result<Option<Self>, SettingsError> {
        let is_on = |it: &Variable| it.one_of(&[("otlp", true), ("none", false)]);
        if all.read(&signal.switch(), is_on)? == Some(false) {
            return Ok(None);
        }
        let options = Options { all, signal };
        let protocols = [("http/protobuf", Protocol::Http), ("grpc", Protocol::Grpc)];
        let protocol = options.read("PROTOCOL", |it| it.one_of(&protocols))?;
        let protocol = protocol.unwrap_or(Protocol::Http);
        let is_gzip = |it: &Variable| it.one_of(&[("gzip", true), ("none", false)]);
        Ok(Some(Self {
            signal,
            protocol,
            url: options.url(protocol)?,
            headers: options.read("HEADERS", headers)?.unwrap_or_default(),
            timeout: options.read("TIMEOUT", timeout)?.unwrap_or(DEFAULT_TIMEOUT),
            gzip: options.read("COMPRESSION", is_gzip)?.unwrap_or(false),
            roots: options.read("CERTIFICATE", Variable::file)?,
            identity: options.identity()?,
        }))
    }
}

/// Its address, without a query, which may hold a credential.
impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.url[..Position::AfterPath].trim_end_matches('/'))
    }
}

impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({:?})", self.protocol)
    }
}

/// Each option has a variable for one signal, which wins, and one for all.
struct Options<'a> {
    all: &'a Variables<'a>,
    signal: Signal,
}

impl Options<'_> {
    fn own(&self, option: &str) -> Option<Variable> {
        let signal = self.signal.as_str().to_uppercase();
        self.shared(&format!("{signal}_{option}"))
    }

    fn shared(&self, option: &str) -> Option<Variable> {
        self.all.get(&format!("OTEL_EXPORTER_OTLP_{option}"))
    }

    fn read<T>(
        &self,
        option: &str,
        read: impl FnOnce(&Variable) -> Result<T, SettingsError>,
    ) -> Result<Option<T>, SettingsError> {
        let variable = self.own(option).or_else(|| self.shared(option));
        variable.as_ref().map(read).transpose()
    }

    fn url(&self, protocol: Protocol) -> Result<Url, SettingsError> {
        let insecure = self.read("INSECURE", Variable::flag)? == Some(true);
        let given = self.read("ENDPOINT", |endpoint| {
            let scheme = match protocol {
                Protocol::Grpc if endpoint.value.contains("://") => "",
                Protocol::Grpc if insecure => "http://",
                Protocol::Grpc => "https://",
                Protocol::Http => "",
            };
            parse_url(&[scheme, &endpoint.value].concat()).map_err(|why| endpoint.error(why))
        })?;
        let default = || match protocol {
            Protocol::Http => parse_url("http://localhost:4318"),
            Protocol::Grpc => parse_url("http://localhost:4317"),
        };
        let url = given.map_or_else(default, Ok);
        let mut url = url.map_err(|why| SettingsError::new("the default endpoint", why))?;
        if protocol == Protocol::Http && self.own("ENDPOINT").is_none() {
            let base = url.path().trim_end_matches('/');
            url.set_path(&format!("{base}/v1/{}", self.signal.as_str()));
        }
        Ok(url)
    }

    fn identity(&self) -> Result<Option<Identity>, SettingsError> {
        let certificate = self.read("CLIENT_CERTIFICATE", Variable::file)?;
        match (certificate, self.read("CLIENT_KEY", Variable::file)?) {
            (Some(certificate), Some(key)) => Ok(Some(Identity { certificate, key })),
            (None, None) => Ok(None),
            _ => Err(SettingsError::new(
                "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY",
                "set both or neither",
            )),
        }
    }
}

fn parse_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("expected a URL such as https://collector.example:4318")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("give credentials in OTEL_EXPORTER_OTLP_HEADERS, not in the URL");
    }
    Ok(url)
}

fn headers(variable: &Variable) -> Result<HeaderMap, SettingsError> {
    let header = |(name, value): (String, String)| {
        let mut value = HeaderValue::try_from(value).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name).ok()?, value))
    };
    let headers: Option<_> = variable.pairs()?.into_iter().map(header).collect();
    headers.ok_or_else(|| variable.error("a name or a value cannot be sent in a header"))
}

/// Zero stands for no limit.
fn timeout(variable: &Variable) -> Result<Duration, SettingsError> {
    match variable.value.parse::<u32>() {
        Ok(0) => Ok(Duration::from_millis(u32::MAX.into())),
        Ok(millis) => Ok(Duration::from_millis(millis.into())),
        Err(_) => Err(variable.error("expected a number of milliseconds, such as 10000")),
    }
}
