//! The least that a durable program could do: a commit, a relay with two, and a server with one for each request.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result};
use rusqlite::Connection;
use serde_json::json;

use super::host::own_command;
use super::http::read_message;
use crate::Scratch;

/// After 1,000 pages SQLite writes its log from the start again. From then on a sync has no new blocks to record,
/// and is faster.
const COMMITS_UNTIL_STEADY: usize = 1100;

/// A database in WAL mode with full sync, whose log has stopped growing.
pub(super) struct Floor {
    db: Connection,
    pub(super) scratch: Scratch,
}

impl Floor {
    pub(super) fn within(dir: &Path) -> Result<Self> {
        let scratch = Scratch::within(dir)?;
        let db = Connection::open(scratch.path())?;
        db.pragma_update(None, "journal_mode", "WAL")?;
        db.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; CREATE TABLE log (step)",
        )?;
        let floor = Self { db, scratch };
        (0..COMMITS_UNTIL_STEADY).try_for_each(|_| floor.commit())?;
        Ok(floor)
    }

    /// Commits one integer.
    pub(super) fn commit(&self) -> Result<()> {
        self.db
            .prepare_cached("INSERT INTO log VALUES (2)")?
            .execute([])?;
        Ok(())
    }
}

/// Passes lines between stdio and [`serve`](super::serve), with a commit before each request and one after it. It parses nothing.
pub fn relay(dir: &Path) -> Result<()> {
    let floor = Floor::within(dir)?;
    let mut server = own_command("serve")?
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut requests = server.stdin.take().context("no stdin")?;
    let mut answers = BufReader::new(server.stdout.take().context("no stdout")?).lines();
    for line in io::stdin().lines() {
        let line = line? + "\n";
        if line.contains("\"id\":") {
            floor.commit()?;
            requests.write_all(line.as_bytes())?;
            let answer = answers.next().context("no answer")??;
            floor.commit()?;
            println!("{answer}");
        }
    }
    drop(requests);
    server.wait()?;
    Ok(())
}

/// Answers each request of one HTTP connection on loopback, after a commit. It prints its address first.
pub fn bare_server(dir: &Path) -> Result<()> {
    let (floor, listener) = (Floor::within(dir)?, TcpListener::bind("127.0.0.1:0")?);
    println!(
        "{}",
        json!({"url": format!("http://{}", listener.local_addr()?)})
    );
    let body = json!({"id": "call", "state": "go", "ticket": "ticket"}).to_string();
    let answer = format!(
        "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut connection = BufReader::new(listener.accept()?.0);
    while read_message(&mut connection)?.is_some() {
        floor.commit()?;
        connection.get_mut().write_all(answer.as_bytes())?;
    }
    Ok(())
}
