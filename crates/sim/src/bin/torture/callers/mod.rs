//! Callers over HTTP, whose servers are killed between and during their requests.
//!
//! Several callers race for each key, in different conversations. The one that gets `go` may vanish, stall
//! past its lease or report twice. No tool fails and no person settles anything, so no key may get a
//! second `go`.

mod client;
mod server;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use stepgate_core::Reader;
use stepgate_core::store::RunQuery;
use stepgate_scratch_postgres::{Disk, Server};

use crate::runtime;
use crate::site::Site;
use client::Client;
pub(crate) use server::serve;
use server::{LEASE, SERVERS};

const CALLERS: usize = 24;
/// About this many callers ask about each key.
const RIVALS: u64 = 3;

/// What a caller did with its `go`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Finished,
    FinishedTwice,
    FinishedLate,
    Vanished,
}

/// What the callers know, without Stepgate: each `go` for each key.
type Ledger = Mutex<BTreeMap<u64, Vec<Fate>>>;

pub(crate) fn run(site: &Site, kills: usize, is_on_postgres: bool) -> Result<()> {
    let began = Instant::now();
    let postgres = is_on_postgres.then(|| {
        Server::start(&std::env::temp_dir(), Disk::Unsynced)?.context("PostgreSQL is not installed")
    });
    let postgres = postgres.transpose()?;
    let url = postgres.as_ref().map(|server| server.url().to_owned());
    let (url, ledger) = (url.as_deref(), Ledger::default());
    let (next, is_calm) = (AtomicU64::new(0), AtomicBool::new(false));

    let faults = thread::scope(|scope| {
        let killing = scope.spawn(|| {
            let survivors = server::start_and_kill(site, url, kills);
            is_calm.store(true, Ordering::Relaxed);
            survivors
        });
        runtime()?.block_on(async {
            let client = Client::new(site)?;
            let caller = async || {
                while !is_calm.load(Ordering::Relaxed) {
                    let key = next.fetch_add(1, Ordering::Relaxed) / RIVALS;
                    make_call(&client, key, &ledger).await?;
                }
                anyhow::Ok(())
            };
            let called = try_join_all((0..CALLERS).map(|_| caller())).await;
            let _survivors = killing
                .join()
                .map_err(|_| anyhow!("the killer panicked"))??;
            called?;
            let known = ledger.lock().clone();
            audit(
                &client,
                &known,
                &Reader::new(server::open(site, url).await?),
            )
            .await
        })
    })?;

    let fates = Vec::from_iter(ledger.into_inner().into_values().flatten());
    let count = |fate| fates.iter().filter(|it| **it == fate).count();
    println!(
        "{kills} SIGKILLs of {SERVERS} servers in {:.0?}: {} calls got `go`, of which {} vanished, {} finished late and {} twice: {} faults",
        began.elapsed(),
        fates.len(),
        count(Fate::Vanished),
        count(Fate::FinishedLate),
        count(Fate::FinishedTwice),
        faults.len(),
    );
    faults.iter().for_each(|fault| println!("  {fault}"));
    ensure!(
        faults.is_empty() && !fates.is_empty(),
        "a promise is broken, or no call ran"
    );
    Ok(())
}

fn begin(key: u64) -> Value {
    json!({
        "tool": "pay",
        "args": {"order": key},
        "key": key.to_string(),
        "conversation": fastrand::u64(..).to_string(),
        "nonce": fastrand::u64(..).to_string(),
    })
}

async fn make_call(client: &Client, key: u64, ledger: &Ledger) -> Result<()> {
    let answer = client.post("calls", &begin(key)).await?;
    if answer["state"] != "go" {
        return Ok(());
    }
    let fate = match fastrand::u8(..20) {
        0 => Fate::Vanished,
        1 => Fate::FinishedLate,
        2..6 => Fate::FinishedTwice,
        _ => Fate::Finished,
    };
    ledger.lock().entry(key).or_default().push(fate);
    let (work, reports) = match fate {
        Fate::Vanished => return Ok(()),
        Fate::FinishedLate => (LEASE + LEASE / 4, 1),
        Fate::FinishedTwice => (Duration::ZERO, 2),
        Fate::Finished => (Duration::from_millis(fastrand::u64(..100)), 1),
    };
    tokio::time::sleep(work).await;
    // A rival finds the lease lapsed, so the result then has an unknown outcome to settle.
    if fate == Fate::FinishedLate && client.post("calls", &begin(key)).await?["state"] == "go" {
        ledger.lock().entry(key).or_default().push(Fate::Vanished);
    }
    let route = format!("calls/{}/finish", answer["id"].as_str().unwrap_or_default());
    let finish = json!({"ticket": answer["ticket"], "outcome": "succeeded", "result": key});
    for _ in 0..reports {
        client.post(&route, &finish).await?;
    }
    Ok(())
}

async fn audit(
    client: &Client,
    ledger: &BTreeMap<u64, Vec<Fate>>,
    reader: &Reader,
) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    for (key, fates) in ledger {
        let mut again = begin(*key);
        again["wait"] = 30.into();
        let answer = client.post("calls", &again).await?;
        let is_right = match fates[..] {
            [Fate::Vanished] => answer["state"] == "unknown",
            [_] => answer["state"] == "done" && answer["result"] == *key,
            _ => false,
        };
        if !is_right {
            faults.push(format!(
                "key {key} had {fates:?}, and is now answered {answer}"
            ));
        }
    }
    for run in reader.all_runs(RunQuery::default()).await? {
        faults.extend(
            reader
                .verify(&run.id)
                .await
                .err()
                .map(|error| error.to_string()),
        );
    }
    Ok(faults)
}
