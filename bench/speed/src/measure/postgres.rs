//! Measurements on a PostgreSQL server. Each works in schemas of its own, which it drops.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use stepgate_core::journal::{Entry, Event};
use stepgate_core::store::{ClaimQuery, Store};
use stepgate_core::{Agent, Answer, Driver, Observer, Run, Timestamp, Worker};
use stepgate_postgres::PostgresStore;
use tokio::sync::mpsc;

use super::api::{Crowd, on_two_servers};
use super::steps::{at_once, per_step};
use super::{median, millis, tenths};
use crate::Workload;

/// Enough for a connection to have prepared its statements and settled on their plans.
const WARM_UP: usize = 10;
const RESULT_BYTES: usize = 64;
const QUEUED_RUNS: usize = 200;
const RUNS_A_CLAIM: usize = 16;
const CLAIMS: usize = 500;

/// What a step or a commit costs.
#[derive(Debug, Serialize)]
pub struct Pace {
    /// The wall time, over the steps of all runs.
    pub us_per_step: f64,
    /// How much the schema grew.
    pub db_bytes: i64,
}

/// From the start of an approval to the durable intent of its call.
#[derive(Debug, Serialize)]
pub struct Wake {
    /// The median.
    pub ms: f64,
    /// The longest.
    pub slowest_ms: f64,
}

/// The median time of a claim.
#[derive(Debug, Serialize)]
pub struct Claiming {
    /// With only queued runs stored.
    pub claim_us: f64,
    /// With the finished ones too.
    pub claim_us_when_full: f64,
}

struct Schema {
    name: String,
    url: String,
    connection: PgConnection,
}

impl Schema {
    async fn new(url: &str) -> Result<Self> {
        let name = format!("bench_{:016x}", fastrand::u64(..));
        let (url, connection) = (url.to_owned(), PgConnection::connect(url).await?);
        let mut schema = Self {
            name,
            url,
            connection,
        };
        let create = format!("CREATE SCHEMA {0}; SET search_path = {0}", schema.name);
        schema.run(&create).await?;
        Ok(schema)
    }

    async fn run(&mut self, sql: &str) -> Result<()> {
        sqlx::raw_sql(AssertSqlSafe(sql))
            .execute(&mut self.connection)
            .await?;
        Ok(())
    }

    async fn store(&self) -> Result<PostgresStore> {
        Ok(PostgresStore::builder(&self.url)
            .schema(&self.name)
            .open()
            .await?)
    }

    async fn bytes(&mut self) -> Result<i64> {
        let sql = "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
                   WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace";
        Ok(sqlx::query_scalar(sql)
            .fetch_one(&mut self.connection)
            .await?)
    }

    async fn remove(mut self) -> Result<()> {
        self.run(&format!("DROP SCHEMA {} CASCADE", self.name))
            .await
    }
}

/// Calls through two of `cli`'s servers.
pub async fn calls(cli: &Path, dir: &Path, url: &str) -> Result<Crowd> {
    let schema = Schema::new(url).await?;
    let joint = if url.contains('?') { '&' } else { '?' };
    let crowd = on_two_servers(&format!("{url}{joint}schema={}", schema.name), cli, dir);
    schema.remove().await.and(crowd)
}

/// Makes `commits` bare commits of one integer, with a prepared statement on one connection.
pub async fn floor(commits: usize, url: &str) -> Result<Pace> {
    let mut schema = Schema::new(url).await?;
    schema.run("CREATE TABLE log (step bigint)").await?;
    let mut commit = async |count| -> Result<Duration> {
        let began = Instant::now();
        for step in (0_i64..).take(count) {
            sqlx::query("INSERT INTO log VALUES ($1)")
                .bind(step)
                .execute(&mut schema.connection)
                .await?;
        }
        Ok(began.elapsed())
    };
    commit(WARM_UP).await?;
    let us_per_step = per_step(commit(commits).await?, commits);
    let db_bytes = schema.bytes().await?;
    schema.remove().await?;
    Ok(Pace {
        us_per_step,
        db_bytes,
    })
}

/// Drives `runs` runs at once through one store.
pub async fn steps(steps: usize, runs: usize, url: &str) -> Result<Pace> {
    let mut schema = Schema::new(url).await?;
    let store = schema.store().await?;
    let [warm_up, workload] = [WARM_UP, steps].map(|steps| Workload::new(steps, RESULT_BYTES));
    at_once(runs, warm_up, &warm_up.driver(store.clone())?).await?;
    let before = schema.bytes().await?;
    let took = at_once(runs, workload, &workload.driver(store)?).await?;
    let db_bytes = schema.bytes().await? - before;
    schema.remove().await?;
    Ok(Pace {
        us_per_step: per_step(took, steps.saturating_mul(runs)),
        db_bytes,
    })
}

struct Starts(mpsc::UnboundedSender<Instant>);

impl Observer for Starts {
    fn event(&self, _: &Run, entry: &Entry) {
        if matches!(entry.event, Event::CallStarted(_)) {
            let _ = self.0.send(Instant::now());
        }
    }
}

/// Approves runs one after another through one store, for an idle worker on another that never polls.
pub async fn wake(approvals: usize, url: &str) -> Result<Wake> {
    let schema = Schema::new(url).await?;
    let workload = Workload::new(0, RESULT_BYTES).ending_in_a_wait();
    let (started, mut starts) = mpsc::unbounded_channel();
    let gate = Workload::gate(schema.store().await?)
        .observer(Starts(started))
        .build()?;
    let worker = Worker::builder(Driver::new(gate, workload))
        .poll(Duration::from_secs(3600))
        .build()?;
    let interrupt = worker.interrupt();
    let working = tokio::spawn(async move { worker.run().await });

    let (elsewhere, mut waits) = (workload.driver(schema.store().await?)?, Vec::new());
    for _ in 0..WARM_UP + approvals {
        let run = workload.run(&elsewhere).await?;
        let asked = run.pending_approvals().next().context("nothing waits")?;
        tokio::time::sleep(Duration::from_millis(10)).await;
        let began = Instant::now();
        elsewhere
            .gate()
            .operator()
            .approve(run.id(), &Answer::new("bench", asked.hash()))
            .await?;
        let start = tokio::time::timeout(Duration::from_secs(60), starts.recv()).await?;
        waits.push(start.context("the worker has ended")? - began);
    }
    interrupt.finish();
    working.await??;
    schema.remove().await?;
    let waits = &mut waits[WARM_UP..];
    Ok(Wake {
        ms: millis(median(waits)),
        slowest_ms: millis(waits[waits.len() - 1]),
    })
}

/// Claims in turn from two schemas with the same queue, behind `finished` runs in one of them. Those
/// are copies of one run's index row, which is all that a claim could read of them.
pub async fn claim(finished: u32, url: &str) -> Result<Claiming> {
    let workload = Workload::new(1, RESULT_BYTES);
    let mut sides = Vec::new();
    for copies in [0, finished] {
        let mut schema = Schema::new(url).await?;
        let store = schema.store().await?;
        let driver = workload.driver(store.clone())?;
        workload.run(&driver).await?;
        let columns = "revision, status, reason, agent, created_at, stamp, summary";
        let fill = format!(
            "INSERT INTO runs (id, {columns}) SELECT md5(n::text), {columns} FROM runs, generate_series(1, {copies}) AS n"
        );
        schema.run(&fill).await?;
        for _ in 0..QUEUED_RUNS {
            driver.enqueue(Workload::new_run()).await?;
        }
        schema.run("VACUUM ANALYZE runs").await?;
        sides.push((schema, store, Vec::new()));
    }
    let mut claim = ClaimQuery::new(vec![workload.id().name], Timestamp::now(), RUNS_A_CLAIM);
    claim.hide_for = Duration::ZERO;
    for _ in 0..CLAIMS {
        for (_, store, times) in &mut sides {
            let began = Instant::now();
            ensure!(
                store.claim(&claim).await?.len() == RUNS_A_CLAIM,
                "a claim came up short"
            );
            times.push(began.elapsed());
        }
    }
    let mut medians = Vec::new();
    for (schema, _, mut times) in sides {
        medians.push(tenths(median(&mut times).as_secs_f64() * 1e6));
        schema.remove().await?;
    }
    Ok(Claiming {
        claim_us: medians[0],
        claim_us_when_full: medians[1],
    })
}
