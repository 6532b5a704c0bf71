//! A store's settings, and the three ways of opening it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use sqlx::ConnectOptions;
use stepgate_store::StoreError;

use crate::PostgresStore;
use crate::address::Address;
use crate::link::Link;
use crate::settings::{Access, OnWait, Settings};

const MAX_NAME_BYTES: usize = 63;

/// Builds a [`PostgresStore`].
#[derive(Clone)]
#[must_use]
pub struct PostgresBuilder {
    url: String,
    schema: Option<String>,
    connections: usize,
    timeout: Duration,
    notifies: bool,
    on_wait: Option<OnWait>,
}

impl PostgresBuilder {
    pub(crate) fn new(url: &str) -> Self {
        Self {
            url: url.to_owned(),
            schema: None,
            connections: 10,
            timeout: Duration::from_secs(30),
            notifies: true,
            on_wait: None,
        }
    }

    /// Names the schema, which holds nothing else: lower-case letters, digits and `_`. Otherwise it is
    /// the URL's parameter `schema`, or `stepgate`.
    pub fn schema(mut self, name: impl Into<String>) -> Self {
        self.schema = Some(name.into());
        self
    }

    /// Sets how many connections it may open: 10 by default. It keeps one more for renewing leases,
    /// and one for listening once it is watched.
    pub fn max_connections(mut self, count: usize) -> Self {
        self.connections = count.max(1);
        self
    }

    /// Sets how long it waits for a connection and an answer: 30 seconds by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Turns off `LISTEN` and `NOTIFY`. Processes then see each other's commits at their next poll.
    pub fn without_notifications(mut self) -> Self {
        self.notifies = false;
        self
    }

    /// Calls `tell` whenever the store has waited two seconds for the server. Its text completes the
    /// phrase "waiting for".
    pub fn on_wait(mut self, tell: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.on_wait = Some(Arc::new(tell));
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
        Address::read(&self.url).map(|address| address.without_password)
    }

    fn settings(self, access: Access) -> Result<Settings, StoreError> {
        let address = Address::read(&self.url)?;
        let mut hosts = address.hosts;
        let schema = self.schema.or(address.schema);
        let schema = schema.unwrap_or_else(|| "stepgate".to_owned());
        let is_plain = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '_');
        if !(1..=MAX_NAME_BYTES).contains(&schema.len()) || !schema.chars().all(is_plain) {
            return Err(StoreError::Format(format!(
                "a schema's name is 1 to {MAX_NAME_BYTES} lower-case letters, digits or `_`"
            )));
        }
        let each = Vec::from_iter(
            hosts
                .all
                .iter()
                .map(|it| format!("{}:{}", it.get_host(), it.get_port())),
        );
        let database = hosts.current().get_database().unwrap_or_default();
        let place = format!("postgres://{}/{database} (schema {schema})", each.join(","));
        for options in &mut hosts.all {
            let name = options.get_application_name().unwrap_or("stepgate");
            // PgBouncer refuses a client that sets the digits, and no float is ever read.
            *options = options
                .clone()
                .application_name(name)
                .extra_float_digits(None)
                .disable_statement_logging();
        }
        Ok(Settings {
            hosts,
            place,
            schema,
            access,
            connections: self.connections,
            timeout: self.timeout,
            notifies: self.notifies,
            on_wait: self.on_wait,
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
