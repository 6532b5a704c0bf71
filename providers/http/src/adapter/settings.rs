//! The settings that every adapter has.

use std::fmt;
use std::time::Duration;

use stepgate_core::model::{ModelInfo, Price};

use super::Endpoint;
use crate::builder::Header;
use crate::{ApiKey, ConfigError, TransportBuilder, prices};

/// The settings that every adapter has. Each adapter's builder converts from this, and has the same
/// methods but for the headers.
#[derive(Clone)]
#[must_use]
pub struct Settings {
    name: String,
    base_url: Option<String>,
    key: Option<ApiKey>,
    key_header: Option<String>,
    headers: Vec<Header>,
    stream: bool,
    images: bool,
    price: Option<Price>,
    connect_timeout: Option<Duration>,
    idle_timeout: Option<Duration>,
    max_reply_bytes: Option<usize>,
}

impl Settings {
    /// The defaults, for the model that the server calls `name`.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            base_url: None,
            key: None,
            key_header: None,
            headers: Vec::new(),
            stream: true,
            images: true,
            price: None,
            connect_timeout: None,
            idle_timeout: None,
            max_reply_bytes: None,
        }
    }

    /// Sets the server, as the vendor's own SDKs take it: with `/v1` for OpenAI's protocols, and
    /// without for the others.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = Some(url.into());
        self
    }

    /// Sets the key. Local servers need none, and none is taken from the environment.
    pub fn api_key(mut self, key: impl Into<ApiKey>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Names the header that carries the key, for a gateway that does not take the vendor's. In
    /// `authorization` it goes as a bearer token.
    pub fn api_key_header(mut self, name: impl Into<String>) -> Self {
        self.key_header = Some(name.into());
        self
    }

    /// Sends a further header with every request, such as `anthropic-workspace-id`.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push(Header::new(name, value, false));
        self
    }

    /// Sends a further header that holds a credential. It is kept as the key is: out of errors, and off plain HTTP.
    pub fn secret_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push(Header::new(name, value, true));
        self
    }

    /// Says whether replies are streamed to the run's observers. They are by default.
    pub fn stream(mut self, stream: bool) -> Self {
        self.stream = stream;
        self
    }

    /// Says whether the model is shown the images in tools' results, as it is by default, or only
    /// a short placeholder for each.
    pub fn images(mut self, images: bool) -> Self {
        self.images = images;
        self
    }

    /// Sets what the model costs, in place of the listed price. A model with
    /// neither is refused under a cost limit.
    pub fn price(mut self, price: impl Into<Option<Price>>) -> Self {
        self.price = price.into();
        self
    }

    /// See [`TransportBuilder::connect_timeout`].
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = Some(timeout);
        self
    }

    /// See [`TransportBuilder::idle_timeout`].
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = Some(timeout);
        self
    }

    /// See [`TransportBuilder::max_reply_bytes`].
    pub fn max_reply_bytes(mut self, bytes: usize) -> Self {
        self.max_reply_bytes = Some(bytes);
        self
    }

    /// The model's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether a server has been named.
    pub fn has_base_url(&self) -> bool {
        self.base_url.is_some()
    }

    /// Lays these settings over the `defaults` of the protocol called `provider`, and checks them.
    /// It makes no connection.
    pub fn build(
        self,
        provider: &str,
        defaults: TransportBuilder,
    ) -> Result<Endpoint, ConfigError> {
        let mut transport = defaults.headers(self.headers);
        if let Some(url) = self.base_url {
            transport = transport.base_url(url);
        }
        if let Some(key) = self.key {
            transport = transport.api_key(key);
        }
        if let Some(name) = self.key_header {
            transport = transport.api_key_header(name);
        }
        if let Some(timeout) = self.connect_timeout {
            transport = transport.connect_timeout(timeout);
        }
        if let Some(timeout) = self.idle_timeout {
            transport = transport.idle_timeout(timeout);
        }
        if let Some(bytes) = self.max_reply_bytes {
            transport = transport.max_reply_bytes(bytes);
        }
        let transport = transport.build()?;

        let price = (self.price).or_else(|| prices::listed(&transport.origin(), &self.name));
        let info = ModelInfo::new(provider, self.name).with_price(price);
        Ok(Endpoint::new(info, transport, self.stream, self.images))
    }
}

/// Leaves out the URL and the header, which have not yet been checked for credentials.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("name", &self.name)
            .field("stream", &self.stream)
            .field("price", &self.price)
            .finish_non_exhaustive()
    }
}

/// Gives a builder with a field `settings` the setters of [`Settings`] as its own, so that its
/// users need no trait in scope. `Settings` must be in scope where this is used.
///
/// The list is closed: a new name would clash in any builder that has a method of that name.
#[doc(hidden)]
#[macro_export]
macro_rules! forward_settings {
    () => {
        $crate::forward_settings! {
            base_url(url: impl Into<String>)
            api_key(key: impl Into<$crate::ApiKey>)
            api_key_header(name: impl Into<String>)
            stream(stream: bool)
            images(images: bool)
            price(price: impl Into<Option<::stepgate_core::model::Price>>)
            connect_timeout(timeout: ::std::time::Duration)
            idle_timeout(timeout: ::std::time::Duration)
            max_reply_bytes(bytes: usize)
        }
    };
    ($($setter:ident($value:ident: $kind:ty))+) => {$(
        #[doc = concat!("See [`Settings::", stringify!($setter), "`].")]
        pub fn $setter(mut self, $value: $kind) -> Self {
            self.settings = self.settings.$setter($value);
            self
        }
    )+};
}
