//! The servers that answer callers, and their deaths.

use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use stepgate_calls::{Calls, Repeats};
use stepgate_core::journal::{Entry, Event};
use stepgate_core::{Effect, EffectPolicy, Gate, Observer, Outcome, Run};
use stepgate_postgres::PostgresStore;
use stepgate_server::{Identity, Role, Server};
use tokio::net::UnixListener;

use crate::site::{AnyStore, Site};
use crate::{runtime, supervised};

pub(super) const SERVERS: usize = 2;
pub(super) const LEASE: Duration = Duration::from_secs(1);
/// The most calls that a server starts before it is killed.
const MOST_WORK: usize = 10;

pub(super) fn socket(site: &Site, server: usize) -> PathBuf {
    site.folder().join(server.to_string())
}

pub(super) async fn open(site: &Site, url: Option<&str>) -> Result<AnyStore> {
    match url {
        Some(url) => Ok(Arc::new(PostgresStore::builder(url).open().await?)),
        None => site.open().await,
    }
}

/// Serves until it is killed, or its supervisor is gone.
pub(crate) fn serve(site: &Site, number: usize, url: Option<&str>) -> Result<()> {
    supervised::follow_supervisor();
    runtime()?.block_on(async {
        let gate = Gate::builder(open(site, url).await?)
            .policy(EffectPolicy::default().with(Effect::RemoteMutation, Outcome::Allow))
            .lease_ttl(LEASE)
            .observer(Ticking);
        // With no window, only the key stands between a call and its repeat.
        let calls = Calls::builder(gate)
            .repeats(Repeats::within(Duration::ZERO))
            .build()?;
        let server = Server::builder(calls.gate().clone())
            .takes_calls(calls)
            .build()
            .await?;
        let _ = fs::remove_file(socket(site, number));
        let listener = UnixListener::bind(socket(site, number))?;
        server
            .serve_privately(listener, Identity::new("shop", Role::Caller))
            .await;
        Ok(())
    })
}

/// Ticks when an intent is durable, which is just before its `go` is sent.
struct Ticking;

impl Observer for Ticking {
    fn event(&self, _: &Run, entry: &Entry) {
        if matches!(entry.event, Event::CallStarted(_)) {
            supervised::tick();
        }
    }
}

/// A server's process, which is killed when this is dropped.
pub(super) struct Running(Child, mpsc::Receiver<()>);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Kills and replaces the servers in turn, and returns those that are left.
pub(super) fn start_and_kill(site: &Site, url: Option<&str>, kills: usize) -> Result<Vec<Running>> {
    let start = |number: usize| {
        let mut command = Command::new(env::current_exe()?);
        command
            .arg("server")
            .arg(site.folder())
            .arg(number.to_string())
            .args(url);
        let (child, ticks) = supervised::spawn(&mut command)?;
        Ok(Running(child, ticks))
    };
    let mut servers = (0..SERVERS).map(start).collect::<Result<Vec<_>>>()?;
    for number in (0..SERVERS).cycle().take(kills) {
        let Running(child, ticks) = servers.get_mut(number).context("no such server")?;
        ticks.try_iter().for_each(drop);
        let _ = (0..fastrand::usize(1..=MOST_WORK)).try_for_each(|_| ticks.recv_timeout(2 * LEASE));
        thread::sleep(Duration::from_micros(fastrand::u64(..60).pow(2)));
        ensure!(
            child.try_wait()?.is_none(),
            "a server ended before it was killed"
        );
        child.kill()?;
        child.wait()?;
        servers[number] = start(number)?;
    }
    Ok(servers)
}
