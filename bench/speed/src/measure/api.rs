//! What a call through the HTTP API costs, alone and among many.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::host::own_command;
use super::http::{Client, Server};
use super::steps::per_step;
use super::{CAP, median};
use crate::Scratch;

const CONVERSATIONS: usize = 64;
const TIMED_CALLS: usize = 200;
/// A disk's speed drifts, so all that is compared takes turns.
const ROUNDS: usize = 9;
const TOOLS: &str =
    "[tools.write]\neffect = 'local_mutation'\n[tools.status]\neffect = 'read_only'\n";

/// Makes each call's arguments unique.
static SERIAL: AtomicUsize = AtomicUsize::new(0);

/// A call is two requests: one to ask, and one to say how it ended.
#[derive(Debug, Serialize)]
pub struct Served {
    /// Two requests to a bare server, which makes a commit for each.
    pub bare_us: f64,
    /// An allowed mutation under a cap, on the full store.
    pub added_us: f64,
    /// A read there.
    pub read_us: f64,
    /// See [`Crowd`].
    pub crowd_us: [f64; 2],
}

/// Many conversations against one.
#[derive(Debug, Serialize)]
pub struct Crowd {
    /// The wall time over all allowed mutations, of one conversation and of 64 at once.
    pub crowd_us: [f64; 2],
}

/// Times `cli`'s server on SQLite, with `stored` calls on record.
pub fn api(stored: usize, cli: &Path, dir: &Path) -> Result<Served> {
    let gate = Setup::new(cli, dir, "bench.db")?;
    let servers = [gate.serve("")?];
    gate.converse(&servers, CONVERSATIONS, stored.div_ceil(CONVERSATIONS))?;
    let Crowd { crowd_us } = gate.crowd(&servers)?;
    drop(servers);

    let server = gate.serve(CAP)?;
    let bare = Server::start(own_command("bare-server")?.arg("--dir").arg(dir))?;
    let (mut to_bare, mut to_gate) = (bare.connect("")?, server.connect(&gate.token)?);
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        times[0].push(time(&mut to_bare, "write", 0, TIMED_CALLS)?);
        times[1].push(time(&mut to_gate, "write", 0, TIMED_CALLS)?);
        times[2].push(time(&mut to_gate, "status", 0, TIMED_CALLS)?);
    }
    drop(to_bare);
    bare.wait()?;
    let [bare_us, added_us, read_us] = times.map(|mut times| median(&mut times));
    Ok(Served {
        bare_us,
        added_us,
        read_us,
        crowd_us,
    })
}

/// Times two of `cli`'s servers on the database at `url`.
pub(super) fn on_two_servers(url: &str, cli: &Path, dir: &Path) -> Result<Crowd> {
    let gate = Setup::new(cli, dir, url)?;
    gate.crowd(&[gate.serve("")?, gate.serve("")?])
}

/// A config with a caller.
struct Setup {
    cli: PathBuf,
    scratch: Scratch,
    config: String,
    token: String,
}

impl Setup {
    fn new(cli: &Path, dir: &Path, database: &str) -> Result<Self> {
        let made = Command::new(cli)
            .args(["--json", "token", "bench", "--role", "caller"])
            .output()?;
        let made: Value = serde_json::from_slice(&made.stdout)?;
        let (table, token) =
            (made["config"].as_str().zip(made["token"].as_str())).context("no token")?;
        Ok(Self {
            cli: cli.to_owned(),
            scratch: Scratch::within(dir)?,
            config: format!("db = {}\n{table}{TOOLS}", json!(database)),
            token: token.to_owned(),
        })
    }

    fn serve(&self, policy: &str) -> Result<Server> {
        let file = self.scratch.path().with_file_name("stepgate.toml");
        std::fs::write(&file, self.config.clone() + policy)?;
        Server::of(&self.cli, &file, &[])
    }

    fn crowd(&self, servers: &[Server]) -> Result<Crowd> {
        let mut times = [const { Vec::new() }; 2];
        for _ in 0..ROUNDS {
            times[0].push(self.converse(servers, 1, TIMED_CALLS)?);
            times[1].push(self.converse(servers, CONVERSATIONS, TIMED_CALLS / 10)?);
        }
        let crowd_us = times.map(|mut times| median(&mut times));
        Ok(Crowd { crowd_us })
    }

    /// The wall time over all calls. Each conversation has a thread and a connection, and the servers share them.
    fn converse(&self, servers: &[Server], conversations: usize, calls: usize) -> Result<f64> {
        let clients = servers
            .iter()
            .cycle()
            .take(conversations)
            .map(|it| it.connect(&self.token));
        let (clients, began) = (clients.collect::<Result<Vec<_>>>()?, Instant::now());
        thread::scope(|threads| {
            let talk = |(number, mut client)| {
                threads.spawn(move || time(&mut client, "write", number, calls))
            };
            let talking = Vec::from_iter(clients.into_iter().enumerate().map(talk));
            talking.into_iter().try_for_each(|it| {
                it.join()
                    .map_err(|_| anyhow!("a thread panicked"))?
                    .map(drop)
            })
        })?;
        Ok(per_step(began.elapsed(), conversations * calls))
    }
}

/// Microseconds for each of `calls`, made one after another. It fails unless each is told to go.
fn time(client: &mut Client, tool: &str, conversation: usize, calls: usize) -> Result<f64> {
    let began = Instant::now();
    for _ in 0..calls {
        let args = json!({"key": SERIAL.fetch_add(1, Ordering::Relaxed)});
        let call =
            json!({"tool": tool, "args": args, "conversation": format!("chat-{conversation}")});
        let answer: Value = client
            .send("POST", "api/v1/calls", &call.to_string())?
            .parse()?;
        ensure!(answer["state"] == "go", "a call was answered with {answer}");
        let end = json!({"ticket": answer["ticket"], "outcome": "succeeded", "result": "written"});
        let id = answer["id"].as_str().context("no id")?;
        client.send(
            "POST",
            &format!("api/v1/calls/{id}/finish"),
            &end.to_string(),
        )?;
    }
    Ok(per_step(began.elapsed(), calls))
}
