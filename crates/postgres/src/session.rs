//! One connection, with the settings that the store's statements rely on.
//!
//! A direct connection is given them once. A pooler may lend the session behind a connection to
//! another application after each transaction, so through one nothing may outlast a transaction:
//! no setting, prepared statement, lock or `LISTEN`.

use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};

use crate::settings::{Access, Settings};
use crate::statement::{Statement, int};

/// sqlx sends these three as it connects. A pooler has its own connections to the server, and can
/// pass them on only with `SET`, which the server records as another source.
const IS_DIRECT: &str = "
    SELECT count(*) = 3 FROM pg_settings
    WHERE name IN ('application_name', 'DateStyle', 'TimeZone') AND source = 'client'";

pub(crate) struct Session {
    connection: PgConnection,
    is_direct: bool,
    /// What begins a transaction.
    begin: String,
}

impl Session {
    pub(crate) async fn open(settings: &Settings) -> sqlx::Result<Self> {
        let mut connection = settings.hosts.connect().await?;
        let found = sqlx::raw_sql(IS_DIRECT).fetch_one(&mut connection).await?;
        let mut session = Self {
            connection,
            is_direct: found.try_get(0)?,
            begin: "BEGIN".to_owned(),
        };
        if session.is_direct {
            session.run(&set(settings, false)).await?;
        } else {
            session.begin = format!("BEGIN; {}", set(settings, true));
        }
        Ok(session)
    }

    /// Whether there is no pooler between it and the server.
    pub(crate) fn is_direct(&self) -> bool {
        self.is_direct
    }

    /// Sends a statement as a transaction of its own.
    pub(crate) async fn fetch(&mut self, statement: &Statement) -> sqlx::Result<Vec<PgRow>> {
        if self.is_direct {
            return statement.fetch(&mut self.connection, true).await;
        }
        let mut transaction = self.begin().await?;
        let rows = transaction.fetch(statement).await?;
        transaction.commit().await.map(|()| rows)
    }

    /// Unless the transaction is committed, the session must be dropped, which rolls it back.
    pub(crate) async fn begin(&mut self) -> sqlx::Result<Transaction<'_>> {
        self.run(&self.begin.clone()).await?;
        Ok(Transaction(self))
    }

    pub(crate) fn shrink_buffers(&mut self) {
        self.connection.shrink_buffers();
    }

    async fn run(&mut self, sql: &str) -> sqlx::Result<()> {
        let script = sqlx::raw_sql(AssertSqlSafe(sql));
        script.execute(&mut self.connection).await.map(drop)
    }
}

pub(crate) struct Transaction<'a>(&'a mut Session);

impl Transaction<'_> {
    pub(crate) async fn fetch(&mut self, statement: &Statement) -> sqlx::Result<Vec<PgRow>> {
        statement.fetch(&mut self.0.connection, false).await
    }

    /// Runs any number of statements, which hold no text from outside but the schema's name.
    pub(crate) async fn run(&mut self, sql: &str) -> sqlx::Result<()> {
        self.0.run(sql).await
    }

    pub(crate) async fn commit(self) -> sqlx::Result<()> {
        self.0.run("COMMIT").await
    }
}

/// Makes the settings, whatever the server's or the role's defaults are.
///
/// The commit function relies on each statement seeing what was committed before it. A plan made
/// once for every label would read all the runs of a common one. An intent that is not synced could
/// be lost after its tool has run; any setting of `synchronous_commit` but `off` syncs, and is the
/// operator's to choose.
fn set(settings: &Settings, is_local: bool) -> String {
    let (scope, transactions) = if is_local {
        ("LOCAL", "TRANSACTION")
    } else {
        ("SESSION", "SESSION CHARACTERISTICS AS TRANSACTION")
    };
    let read_only = if settings.access == Access::Read {
        ", READ ONLY"
    } else {
        ""
    };
    // The server gives up on a lock before the store does, so that no statement outlives its caller there.
    let lock_millis = int(settings.timeout.as_millis() * 2 / 3).clamp(1, i32::MAX.into());
    // The builder has let only letters, digits and `_` into the schema's name.
    let schema = &settings.schema;
    format!(
        "SET {transactions} ISOLATION LEVEL READ COMMITTED{read_only};
         SET {scope} search_path = \"{schema}\", pg_temp;
         SET {scope} plan_cache_mode = force_custom_plan;
         SET {scope} jit = off;
         SET {scope} lock_timeout = {lock_millis};
         SELECT set_config('synchronous_commit', 'on', {is_local})
         WHERE current_setting('synchronous_commit') = 'off'"
    )
}
