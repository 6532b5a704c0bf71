//! The connections, and the thread that they live on.
//!
//! A socket makes progress only while the runtime that opened it does, and leases must be renewed
//! while a tool blocks the application's. So the store has a runtime of its own. sqlx's pool is not
//! used, since it pings a connection after each use, which would double the round trips of a step.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgRow};
use sqlx::{Connection, PgConnection};
use stepgate_core::store::StoreError;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Semaphore, oneshot};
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

pub(crate) struct Link {
    pool: Arc<Pool>,
    runtime: Handle,
    /// Dropping this ends the thread.
    _alive: oneshot::Sender<()>,
}

struct Pool {
    settings: Settings,
    idle: Mutex<Vec<PgConnection>>,
    turns: Semaphore,
    renewals: Semaphore,
    last_failed_commit: Mutex<Option<Instant>>,
}

impl Link {
    pub(crate) async fn open(settings: Settings) -> Result<Self, StoreError> {
        let (runtime, alive) = start_thread().await?;
        let pool = Arc::new(Pool {
            idle: Mutex::default(),
            turns: Semaphore::new(settings.connections.min(Semaphore::MAX_PERMITS)),
            renewals: Semaphore::new(1),
            last_failed_commit: Mutex::default(),
            settings,
        });
        let link = Self {
            pool: pool.clone(),
            runtime,
            _alive: alive,
        };
        link.run(async move { pool.prepare().await }).await?;
        Ok(link)
    }

    pub(crate) fn place(&self) -> &str {
        &self.pool.settings.place
    }

    /// The statement goes on to its end even if this future is dropped.
    pub(crate) async fn fetch<T>(
        &self,
        purpose: Purpose,
        statement: Statement,
        read: impl Fn(&PgRow) -> sqlx::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        let pool = self.pool.clone();
        let reads = matches!(purpose, Purpose::Read | Purpose::ReadBack | Purpose::Audit);
        if pool.settings.access == Access::Read && !reads {
            return Err(StoreError::ReadOnly);
        }
        let rows = self
            .run(async move { pool.fetch(purpose, &statement).await })
            .await?;
        let read: sqlx::Result<_> = rows.iter().map(read).collect();
        read.map_err(|error| {
            StoreError::Format(format!(
                "{} holds a row that cannot be read: {error}",
                self.place()
            ))
        })
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, StoreError>> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.runtime.spawn(work).await.map_err(StoreError::failed)?
    }
}

impl Pool {
    /// A migration has no time limit, and neither has waiting for another process's.
    async fn prepare(&self) -> Result<(), StoreError> {
        let mut connection = self.in_time(self.connect()).await?;
        migrate::prepare(&mut connection, &self.settings).await?;
        self.in_time(self.realign(&mut connection)).await?;
        lock(&self.idle).push(connection);
        Ok(())
    }

    async fn fetch(
        &self,
        purpose: Purpose,
        statement: &Statement,
    ) -> Result<Vec<PgRow>, StoreError> {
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
            return Err(self
                .settings
                .failure(&format_args!("there was no answer within {limit:?}")));
        };
        answer.map_err(|error| self.settings.failure(&error))
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Settings {
    pub(crate) fn failure(&self, error: &dyn std::fmt::Display) -> StoreError {
        StoreError::Failed(format!("{}: {error}", self.place))
    }
}

/// A runtime that runs until the sender is dropped. It is made and dropped on its own thread, since
/// neither may happen inside another.
async fn start_thread() -> Result<(Handle, oneshot::Sender<()>), StoreError> {
    let ((report, started), (alive, ended)) = (oneshot::channel(), oneshot::channel());
    let serve = move || match Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let _ = report.send(Ok(runtime.handle().clone()));
            let _ = runtime.block_on(ended);
        }
        Err(error) => drop(report.send(Err(error))),
    };
    let thread = std::thread::Builder::new().name("stepgate-postgres".into());
    thread.spawn(serve).map_err(StoreError::failed)?;
    let runtime = started.await.map_err(StoreError::failed)?;
    Ok((runtime.map_err(StoreError::failed)?, alive))
}
