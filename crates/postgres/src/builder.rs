//! A store's settings, and the three ways of opening it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use stepgate_core::store::StoreError;
use url::Url;

use crate::PostgresStore;
use crate::link::{Link, Settings};
use crate::migrate::Access;

const MAX_NAME_BYTES: usize = 63;

/// Builds a [`PostgresStore`].
#[derive(Clone)]
#[must_use]
pub struct PostgresBuilder {
    url: String,
    schema: Option<String>,
    connections: usize,
    timeout: Duration,
}

impl PostgresBuilder {
    pub(crate) fn new(url: &str) -> Self {
        Self {
            url: url.to_owned(),
            schema: None,
            connections: 10,
            timeout: Duration::from_secs(30),
        }
    }

    /// Names the schema, which holds nothing else: lower-case letters, digits and `_`. Otherwise it is
    /// the URL's parameter `schema`, or `stepgate`.
    pub fn schema(mut self, name: impl Into<String>) -> Self {
        self.schema = Some(name.into());
        self
    }

    /// Sets how many connections it may open: 10 by default. It keeps one more for renewing leases.
    pub fn max_connections(mut self, count: usize) -> Self {
        self.connections = count.max(1);
        self
    }

    /// Sets how long it waits for a connection and an answer: 30 seconds by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Creates the schema if there is none, and migrates it. Many processes may do so at once.
    pub async fn open(self) -> Result<PostgresStore, StoreError> {
        self.open_for(Access::Create).await
    }

    /// As [`open`](Self::open), but a missing schema is an error.
    pub async fn open_existing(self) -> Result<PostgresStore, StoreError> {
        self.open_for(Access::Write).await
    }

    /// Opens the schema without ever creating, migrating or writing it.
    pub async fn open_read_only(self) -> Result<PostgresStore, StoreError> {
        self.open_for(Access::Read).await
    }

    async fn open_for(self, access: Access) -> Result<PostgresStore, StoreError> {
        let link = Link::open(self.settings(access)?).await?;
        Ok(PostgresStore {
            link: Arc::new(link),
            clock: None,
        })
    }

    /// Its URL, for showing. This reaches no server.
    pub fn url_without_password(&self) -> Result<String, StoreError> {
        let (mut url, _) = self.read_url()?;
        let is_secret = |pair: &&str| {
            let mut decoded = url::form_urlencoded::parse(pair.as_bytes());
            decoded.any(|(name, _)| name.contains("password") || name.contains("key"))
        };
        let pairs = url.query().into_iter().flat_map(|query| query.split('&'));
        let query = Vec::from_iter(pairs.filter(|pair| !is_secret(pair))).join("&");
        url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
        let _ = url.set_password(None);
        Ok(url.into())
    }

    /// The error does not quote the URL. A password with a `/`, `?` or `#` in it would be taken for some
    /// other part, and be shown as that.
    fn read_url(&self) -> Result<(Url, PgConnectOptions), StoreError> {
        let read = || {
            let (scheme, rest) = self.url.split_once("://")?;
            let login = rest.rsplit_once('@').map_or("", |(login, _)| login);
            let is_ambiguous = login.contains(['/', '?', '#']) && login.contains(':');
            let url = Url::parse(&self.url).ok()?;
            let options = PgConnectOptions::from_url(&url).ok()?;
            (["postgres", "postgresql"].contains(&scheme) && !is_ambiguous)
                .then_some((url, options))
        };
        read().ok_or_else(|| {
            StoreError::Format(
                "the database's URL cannot be read: write it as in postgres://user@host:5432/name, \
                 with any `/`, `?`, `#` or `@` in a password or a parameter percent-encoded"
                    .to_owned(),
            )
        })
    }

    fn settings(self, access: Access) -> Result<Settings, StoreError> {
        let (url, options) = self.read_url()?;
        let Self {
            schema,
            connections,
            timeout,
            ..
        } = self;
        let in_url = url.query_pairs().find(|(name, _)| name == "schema");
        let schema = schema.unwrap_or_else(|| {
            in_url
                .map_or("stepgate".into(), |(_, name)| name)
                .into_owned()
        });
        let is_plain = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '_');
        if !(1..=MAX_NAME_BYTES).contains(&schema.len()) || !schema.chars().all(is_plain) {
            return Err(StoreError::Format(format!(
                "a schema's name is 1 to {MAX_NAME_BYTES} lower-case letters, digits or `_`"
            )));
        }
        let place = format!(
            "postgres://{}:{}/{} (schema {schema})",
            options.get_host(),
            options.get_port(),
            options.get_database().unwrap_or_default()
        );
        let options = match options.get_application_name() {
            Some(_) => options,
            None => options.application_name("stepgate"),
        };
        Ok(Settings {
            options: options.disable_statement_logging(),
            place,
            schema,
            access,
            connections,
            timeout,
        })
    }
}

/// Leaves out the URL, which may hold a password.
impl fmt::Debug for PostgresBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresBuilder")
            .field("schema", &self.schema)
            .finish_non_exhaustive()
    }
}
