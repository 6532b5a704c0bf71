//! The connections, and how each kind of statement is sent on them. sqlx's pool is not used, since it
//! pings a connection after each use, which would double the round trips of a step.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgRow};
use sqlx::{Connection, PgConnection};
use stepgate_core::store::StoreError;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use crate::migrate::{self, Access};
use crate::statement::{Statement, int};

/// Whatever the server's or the role's defaults are. The commit function relies on each statement
/// seeing what was committed before it. A plan made once for every label would read all the runs of a
/// common one. An intent that is not synced could be lost after its tool has run; any setting of
/// `synchronous_commit` but `off` syncs, and is the operator's to choose.
const SESSION: &str = "
    SELECT set_config('search_path', quote_ident($1) || ', pg_temp', false),
           set_config('default_transaction_isolation', 'read committed', false),
           set_config('plan_cache_mode', 'force_custom_plan', false),
           set_config('jit', 'off', false),
           set_config('lock_timeout', $3::text, false),
           CASE WHEN $2 THEN set_config('default_transaction_read_only', 'on', false) END,
           CASE WHEN current_setting('synchronous_commit') = 'off'
                THEN set_config('synchronous_commit', 'on', false) END";

/// How long after a commit has failed it may turn up all the same.
const DOUBT: Duration = Duration::from_secs(600);

pub(crate) struct Settings {
    pub(crate) options: PgConnectOptions,
    /// What errors call the database.
    pub(crate) place: String,
    pub(crate) schema: String,
    pub(crate) access: Access,
    pub(crate) connections: usize,
    pub(crate) timeout: Duration,
    pub(crate) notifies: bool,
}

/// What a statement is for, which decides how it is sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Read,
    /// A read of records, among which the gate may find a commit that it was told had failed.
    ReadBack,
    /// A read of whole tables, which has no time limit.
    Audit,
    /// It is never sent twice. The gate finds out what became of it by reading back.
    Commit,
    /// It does not queue behind other statements, and tries a new connection after this long.
    Renew(Duration),
    /// Any other write. It does no harm twice.
    Tidy,
}

pub(crate) struct Pool {
    pub(crate) settings: Settings,
    idle: Mutex<Vec<PgConnection>>,
    turns: Semaphore,
    renewals: Semaphore,
    last_failed_commit: Mutex<Option<Instant>>,
}

impl Pool {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            idle: Mutex::default(),
            turns: Semaphore::new(settings.connections.min(Semaphore::MAX_PERMITS)),
            renewals: Semaphore::new(1),
            last_failed_commit: Mutex::default(),
            settings,
        }
    }

    /// A migration has no time limit, and neither has waiting for another process's.
    pub(crate) async fn prepare(&self) -> Result<(), StoreError> {
        let mut connection = self.in_time(self.connect()).await?;
        migrate::prepare(&mut connection, &self.settings).await?;
        self.in_time(self.realign(&mut connection)).await?;
        lock(&self.idle).push(connection);
        Ok(())
    }

    pub(crate) async fn fetch(
        &self,
        purpose: Purpose,
        statement: &Statement,
    ) -> Result<Vec<PgRow>, StoreError> {
        let reads = matches!(purpose, Purpose::Read | Purpose::ReadBack | Purpose::Audit);
        if self.settings.access == Access::Read && !reads {
            return Err(StoreError::ReadOnly);
        }
        let send = || self.send(purpose, statement);
        match purpose {
            Purpose::Audit => send().await.map_err(|error| self.settings.failure(&error)),
            Purpose::Renew(patience) => match self.within(patience, send()).await {
                Err(_) => self.in_time(send()).await,
                answer => answer,
            },
            Purpose::Commit => {
                let answer = self.in_time(send()).await;
                answer.inspect_err(|_| *lock(&self.last_failed_commit) = Some(Instant::now()))
            }
            Purpose::Read | Purpose::ReadBack | Purpose::Tidy => self.in_time(send()).await,
        }
    }

    pub(crate) fn read<T>(
        &self,
        rows: &[PgRow],
        read: impl Fn(&PgRow) -> sqlx::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        let read: sqlx::Result<_> = rows.iter().map(read).collect();
        read.map_err(|error| {
            let place = &self.settings.place;
            StoreError::Format(format!("{place} holds a row that cannot be read: {error}"))
        })
    }

    /// A connection apart from the others, for the caller's own runtime.
    pub(crate) async fn own_connection(&self) -> Result<PgConnection, StoreError> {
        self.in_time(self.connect()).await
    }

    async fn send(&self, purpose: Purpose, statement: &Statement) -> sqlx::Result<Vec<PgRow>> {
        let turns = match purpose {
            Purpose::Renew(_) => &self.renewals,
            _ => &self.turns,
        };
        let _turn = turns.acquire().await;
        let idle = lock(&self.idle).pop();
        if let Some(connection) = idle {
            match self.send_on(connection, purpose, statement).await {
                Err(_) if purpose != Purpose::Commit => {}
                answer => return answer,
            }
        }
        let mut connection = self.connect().await?;
        self.realign(&mut connection).await?;
        self.send_on(connection, purpose, statement).await
    }

    /// After any failure the idle connections are closed too. Most likely the server has restarted or
    /// failed over, and each of them would fail in its turn.
    async fn send_on(
        &self,
        mut connection: PgConnection,
        purpose: Purpose,
        statement: &Statement,
    ) -> sqlx::Result<Vec<PgRow>> {
        let mut answer = statement.fetch(&mut connection).await;
        let is_in_doubt = || lock(&self.last_failed_commit).is_some_and(|at| at.elapsed() < DOUBT);
        if purpose == Purpose::ReadBack
            && answer.as_ref().is_ok_and(|rows| !rows.is_empty())
            && is_in_doubt()
        {
            answer = Statement::new("SELECT await_standby()")
                .fetch(&mut connection)
                .await
                .and(answer);
        }
        connection.shrink_buffers();
        match answer {
            Ok(_) => lock(&self.idle).push(connection),
            Err(_) => lock(&self.idle).clear(),
        }
        answer
    }

    async fn connect(&self) -> sqlx::Result<PgConnection> {
        let Settings {
            options,
            schema,
            access,
            ..
        } = &self.settings;
        let mut connection = PgConnection::connect_with(options).await?;
        // The server gives up on a lock before the store does, so that no statement outlives its caller there.
        let lock_millis = int(self.settings.timeout.as_millis() * 2 / 3).clamp(1, i32::MAX.into());
        let session = Statement::new(SESSION)
            .with(schema)
            .with(*access == Access::Read)
            .with(lock_millis.to_string());
        session.fetch(&mut connection).await?;
        Ok(connection)
    }

    /// Any new connection may lead to a server that the database has been restored on.
    async fn realign(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        if self.settings.access != Access::Read {
            Statement::new("SELECT realign()").fetch(connection).await?;
        }
        Ok(())
    }

    async fn in_time<T>(
        &self,
        work: impl Future<Output = sqlx::Result<T>>,
    ) -> Result<T, StoreError> {
        self.within(self.settings.timeout, work).await
    }

    async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = sqlx::Result<T>>,
    ) -> Result<T, StoreError> {
        let Ok(answer) = timeout(limit, work).await else {
            lock(&self.idle).clear();
            return Err(self.settings.silence(limit));
        };
        answer.map_err(|error| self.settings.failure(&error))
    }
}

pub(crate) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Settings {
    pub(crate) fn failure(&self, error: &dyn std::fmt::Display) -> StoreError {
        let said = error.to_string();
        // sqlx ends with a line of the server's source code, which reads like one of a config.
        let parts = said.rsplit_once(" at line ");
        let parts = parts.filter(|(_, line)| line.parse::<u32>().is_ok());
        StoreError::Failed(format!(
            "{}: {}",
            self.place,
            parts.map_or(&*said, |(what, _)| what)
        ))
    }

    pub(crate) fn silence(&self, limit: Duration) -> StoreError {
        self.failure(&format_args!("there was no answer within {limit:?}"))
    }
}
