//! Choosing among the servers that a URL names.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection, Row};
use tokio::time::timeout;

use crate::tls::Lookup;

/// How long one of several servers may take, if the URL does not say.
const USUAL_PATIENCE: Duration = Duration::from_secs(10);
/// Each value of `target_session_attrs`, and what must be true of a server for it.
const KINDS: [(&str, &str); 4] = [
    (
        "read-write",
        "SELECT current_setting('transaction_read_only') = 'off'",
    ),
    (
        "read-only",
        "SELECT current_setting('transaction_read_only') = 'on'",
    ),
    ("primary", "SELECT NOT pg_is_in_recovery()"),
    ("standby", "SELECT pg_is_in_recovery()"),
];

pub(crate) struct Hosts {
    /// There is at least one.
    pub(crate) all: Vec<PgConnectOptions>,
    patience: Option<Duration>,
    kind: Option<(&'static str, &'static str)>,
    /// The one that was reached last.
    current: AtomicUsize,
}

impl Hosts {
    /// An error says what to change.
    pub(crate) fn new(
        all: Vec<PgConnectOptions>,
        parameter: Lookup<'_>,
        variable: Lookup<'_>,
    ) -> Result<Self, String> {
        let has_choice = all.len() > 1;
        let patience = match parameter("connect_timeout")
            .or_else(|| variable("PGCONNECT_TIMEOUT"))
            .map(|it| it.trim().parse::<i32>())
        {
            None => has_choice.then_some(USUAL_PATIENCE),
            Some(Ok(..=0)) => None,
            Some(Ok(seconds)) => Some(Duration::from_secs(seconds.unsigned_abs().into())),
            Some(Err(_)) => {
                return Err("connect_timeout, or PGCONNECT_TIMEOUT, is a number of seconds".into());
            }
        };
        let kind = match parameter("target_session_attrs").or_else(|| variable("PGTARGETSESSIONATTRS")).as_deref() {
            // A standby could take no commit, and would answer from the past.
            None | Some("any" | "prefer-standby") => has_choice.then_some(KINDS[0]),
            Some(wanted) => Some(KINDS.into_iter().find(|(name, _)| *name == wanted).ok_or(
                "target_session_attrs, or PGTARGETSESSIONATTRS, is one of any, read-write, read-only, primary, standby and prefer-standby",
            )?),
        };
        Ok(Self {
            all,
            patience,
            kind,
            current: AtomicUsize::new(0),
        })
    }

    pub(crate) fn current(&self) -> &PgConnectOptions {
        &self.all[self.current.load(Ordering::Relaxed)]
    }

    /// Connects to the first that answers and is of the right kind, beginning with the one that was reached last.
    pub(crate) async fn connect(&self) -> sqlx::Result<PgConnection> {
        let first = self.current.load(Ordering::Relaxed);
        let mut index = first;
        loop {
            let connecting = timeout(
                self.patience.unwrap_or(Duration::MAX),
                self.connect_to(&self.all[index]),
            );
            let late = |_| {
                Err(io::Error::new(
                    io::ErrorKind::TimedOut,
                    "there was no answer within connect_timeout",
                )
                .into())
            };
            let next = (index + 1) % self.all.len();
            match connecting.await.unwrap_or_else(late) {
                Err(_) if next != first => index = next,
                outcome => {
                    return outcome.inspect(|_| self.current.store(index, Ordering::Relaxed));
                }
            }
        }
    }

    async fn connect_to(&self, host: &PgConnectOptions) -> sqlx::Result<PgConnection> {
        let mut connection = PgConnection::connect_with(host).await?;
        if let Some((name, test)) = self.kind
            && !sqlx::raw_sql(test)
                .fetch_one(&mut connection)
                .await?
                .try_get::<bool, _>(0)?
        {
            return Err(io::Error::other(format!("the server is not {name}")).into());
        }
        Ok(connection)
    }
}
