//! What the proxy adds to an allowed mutation.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::{floor, memory_kib_of, tenths};
use crate::Scratch;

/// More than fill the window of history that the proxy keeps in memory.
const WARM_UP_CALLS: usize = 1100;
const TIMED_CALLS: usize = 1000;
/// A disk's speed drifts, so the floor and the two stores take turns.
const ROUNDS: usize = 5;
/// How many calls are in flight while the store is filled.
const BATCH: usize = 16;

/// A call through the proxy, less the same call made directly.
#[derive(Debug, Serialize)]
pub struct Proxied {
    /// How many calls were stored before the second timing.
    pub stored: usize,
    /// One bare commit.
    pub floor_us: f64,
    /// What the proxy adds on a new store.
    pub added_us: f64,
    /// What it adds on the full one.
    pub added_us_when_full: f64,
    /// The most memory that the proxy had there.
    pub peak_rss_kib: Option<u64>,
}

/// Times `cli`'s proxy over stdio, in front of [`serve`] in this program.
pub fn proxy(stored: usize, cli: &Path, dir: &Path) -> Result<Proxied> {
    let own = std::env::current_exe()?;
    let config = format!(
        "[mcp.s]\ncommand = {}\n[mcp.s.tools.write]\nname = 'write'\neffect = 'local_mutation'\n",
        json!([own, "serve"])
    );
    let stepgate = |scratch: &Scratch, args: &[&str]| {
        let mut command = Command::new(cli);
        command
            .arg("--config")
            .arg(scratch.path().with_file_name("stepgate.toml"))
            .args(args);
        command
    };
    let [new, full] = [Scratch::within(dir)?, Scratch::within(dir)?];
    for scratch in [&new, &full] {
        std::fs::write(scratch.path().with_file_name("stepgate.toml"), &config)?;
        ensure!(
            stepgate(scratch, &["mcp", "pin"])
                .output()?
                .status
                .success(),
            "the server could not be pinned"
        );
    }
    let mut filling = Host::of(
        stepgate(&full, &["proxy"]),
        WARM_UP_CALLS + ROUNDS * TIMED_CALLS,
    )?;
    (0..stored.div_ceil(BATCH)).try_for_each(|_| filling.call(BATCH))?;
    filling.finish()?;

    let mut direct = Command::new(&own);
    direct.arg("serve");
    let mut hosts = Vec::new();
    for server in [
        direct,
        stepgate(&new, &["proxy"]),
        stepgate(&full, &["proxy"]),
    ] {
        let mut host = Host::of(server, 0)?;
        host.time(WARM_UP_CALLS)?;
        hosts.push(host);
    }
    let mut times: [Vec<f64>; 4] = Default::default();
    for _ in 0..ROUNDS {
        times[0].push(floor(TIMED_CALLS, dir)?.us_per_step);
        for (host, times) in hosts.iter_mut().zip(&mut times[1..]) {
            times.push(host.time(TIMED_CALLS)?);
        }
    }
    let peak_rss_kib = memory_kib_of(&hosts[2].server.id().to_string(), "VmHWM");
    hosts.into_iter().try_for_each(Host::finish)?;

    let [floor_us, direct, when_new, when_full] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    Ok(Proxied {
        stored,
        floor_us,
        added_us: tenths(when_new - direct),
        added_us_when_full: tenths(when_full - direct),
        peak_rss_kib,
    })
}

struct Host {
    server: Child,
    answers: BufReader<ChildStdout>,
    /// It makes each call's arguments its own.
    serial: usize,
}

impl Host {
    fn of(mut server: Command, serial: usize) -> Result<Self> {
        let mut server = server
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(server.stdout.take().context("no stdout")?);
        let mut host = Self {
            server,
            answers,
            serial,
        };
        let own = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
        host.send(
            &json!({"jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": own}),
        )?;
        host.answers.read_line(&mut String::new())?;
        host.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(host)
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        Ok(self
            .server
            .stdin
            .as_mut()
            .context("no stdin")?
            .write_all(format!("{message}\n").as_bytes())?)
    }

    /// Makes `count` calls at once, and fails unless each reached the server.
    fn call(&mut self, count: usize) -> Result<()> {
        for _ in 0..count {
            self.serial += 1;
            let params = json!({"name": "write", "arguments": {"key": self.serial}});
            self.send(&json!({"jsonrpc": "2.0", "id": self.serial, "method": "tools/call", "params": params}))?;
        }
        for _ in 0..count {
            let mut line = String::new();
            self.answers.read_line(&mut line)?;
            ensure!(
                line.parse::<Value>()?["result"]["content"][0]["text"] == "written",
                "a call was answered with {line}"
            );
        }
        Ok(())
    }

    /// Microseconds for each of `calls`, made one after another.
    fn time(&mut self, calls: usize) -> Result<f64> {
        let began = Instant::now();
        (0..calls).try_for_each(|_| self.call(1))?;
        Ok(began.elapsed().as_secs_f64() * 1e6 / calls as f64)
    }

    fn finish(mut self) -> Result<()> {
        self.server.stdin = None;
        ensure!(self.server.wait()?.success(), "it ended badly");
        Ok(())
    }
}

/// An MCP server on stdio whose one tool answers at once.
pub fn serve() -> Result<()> {
    for line in io::stdin().lines() {
        let request: Value = line?.parse()?;
        let result = match request["method"].as_str() {
            Some("initialize") => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "bench", "version": "1"}})
            }
            Some("tools/list") => {
                json!({"tools": [{"name": "write", "inputSchema": {"type": "object"}}]})
            }
            Some("tools/call") => json!({"content": [{"type": "text", "text": "written"}]}),
            _ => continue,
        };
        println!(
            "{}",
            json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
        );
    }
    Ok(())
}
