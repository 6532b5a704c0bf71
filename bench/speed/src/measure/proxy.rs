//! What the proxy adds to a call.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::host::{Host, own_command, proxy_command};
use super::{CAP, median, memory_kib_of, tenths};
use crate::Scratch;

const WARM_UP_CALLS: usize = 100;
const TIMED_CALLS: usize = 200;
/// A disk's speed drifts, so all that is compared takes turns.
const ROUNDS: usize = 15;
/// Each host's calls have numbers of their own, which are this far apart.
const SERIALS: usize = 10_000;
/// How many calls are in flight while the store is filled.
const BATCH: usize = 16;

/// A rule that every call is put to.
const RULE: &str = "[[policy.rule]]\nname = 'frozen'\ntool = 'write'\noutcome = 'deny'\n\
    when = \"history.exists(c, c.tool == 'status' && c.result == 'frozen')\"\n";

/// The times are those of a call, less the same call made directly.
#[derive(Debug, Serialize)]
pub struct Proxied {
    /// How many calls the full store holds.
    pub stored: usize,
    /// What a bare relay adds, with a commit before the call and one after it.
    pub bare_us: f64,
    /// What the proxy adds to an allowed mutation under a cap, on the full store.
    pub added_us: f64,
    /// What it adds to a read there.
    pub read_us: f64,
    /// A whole call under a cap, on a new store and on the full one.
    pub capped_us: [f64; 2],
    /// The same under a rule over another tool's history.
    pub ruled_us: [f64; 2],
    /// The first call under that cap on the full store, which counts the calls on record.
    pub first_count_ms: f64,
    /// How much the database grew with each call that filled it.
    pub db_bytes: u64,
    /// The most memory that the proxy had while it was timed against the relay.
    pub peak_rss_kib: Option<u64>,
}

/// Times `cli`'s proxy over stdio, in front of [`serve`](super::serve) in this program.
pub fn proxy(stored: usize, cli: &Path, dir: &Path) -> Result<Proxied> {
    let full = Scratch::within(dir)?;
    let mut filling = Host::of(proxy_command(cli, &full, "")?, 3 * SERIALS)?;
    filling.call_tool("status", 1)?;
    let (empty, batches) = (full.bytes()?, stored.div_ceil(BATCH).max(1));
    (0..batches).try_for_each(|_| filling.call_tool("write", BATCH))?;
    filling.finish()?;
    let db_bytes = (full.bytes()? - empty) / (batches * BATCH) as u64;

    // The cap comes last, since the first calls after a cap is removed still write to the store for it.
    let (ruled_us, _) = against_a_new_store((cli, dir), &full, RULE, 0)?;
    let (capped_us, first_count_ms) = against_a_new_store((cli, dir), &full, CAP, SERIALS)?;

    let mut relay = own_command("relay")?;
    relay.arg("--dir").arg(dir);
    let [mut direct, mut relay, mut proxy] = [
        Host::of(own_command("serve")?, 0)?,
        Host::of(relay, 0)?,
        Host::of(proxy_command(cli, &full, CAP)?, 2 * SERIALS)?,
    ];
    let mut times = [const { Vec::new() }; 4];
    for _ in 0..ROUNDS {
        times[0].push(direct.time("write", TIMED_CALLS)?);
        times[1].push(relay.time("write", TIMED_CALLS)?);
        times[2].push(proxy.time("write", TIMED_CALLS)?);
        times[3].push(proxy.time("status", TIMED_CALLS)?);
    }
    let peak_rss_kib = memory_kib_of(&proxy.server.id().to_string(), "VmHWM");
    [direct, relay, proxy]
        .into_iter()
        .try_for_each(Host::finish)?;
    let [direct, relayed, mutation, read] = times.map(|mut times| median(&mut times));
    Ok(Proxied {
        stored,
        bare_us: tenths(relayed - direct),
        added_us: tenths(mutation - direct),
        read_us: tenths(read - direct),
        capped_us,
        ruled_us,
        first_count_ms,
        db_bytes,
        peak_rss_kib,
    })
}

/// A call under `policy` on a new store and on the `full` one, and the milliseconds of the first call there.
fn against_a_new_store(
    (cli, dir): (&Path, &Path),
    full: &Scratch,
    policy: &str,
    serial: usize,
) -> Result<([f64; 2], f64)> {
    let (small, mut first_us) = (Scratch::within(dir)?, 0.0);
    let mut warm = |scratch| {
        let mut host = Host::of(proxy_command(cli, scratch, policy)?, serial)?;
        host.call_tool("status", 1)?;
        first_us = host.time("write", 1)?;
        host.time("write", WARM_UP_CALLS - 2)?;
        anyhow::Ok(host)
    };
    let (mut hosts, mut times) = ([warm(&small)?, warm(full)?], [const { Vec::new() }; 2]);
    // Short turns, so that the small store stays small.
    for _ in 0..20 {
        for (host, times) in hosts.iter_mut().zip(&mut times) {
            times.push(host.time("write", 10)?);
        }
    }
    hosts.into_iter().try_for_each(Host::finish)?;
    Ok((
        times.map(|mut times| tenths(median(&mut times))),
        tenths(first_us / 1000.0),
    ))
}
