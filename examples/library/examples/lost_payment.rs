//! A bank's MCP server pays and then dies before it answers, and the host tries again.
//!
//! ```sh
//! cargo run -p stepgate-examples --example lost_payment
//! ```

use std::path::Path;

use serde_json::{Value, json};
use stepgate_core::{BoxError, Effect, EffectPolicy, Gate, Outcome, SqliteStore};
use stepgate_mcp::{Bridge, Endpoint, Entry, Lock, Server};
use stepgate_process::Program;
use stepgate_proxy::Proxy;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

/// Each payment is a line in `ledger`. The answer to the first is lost.
const BANK: &str = r#"
while read -r request; do
    id=${request#*'"id":'}
    case $request in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"bank","version":"1"}}' ;;
    *'"tools/list"'*) result='{"tools":[{"name":"pay","inputSchema":{"type":"object"}}]}' ;;
    *'"tools/call"'*)
        [ -e ledger ] || { echo 40 >ledger; exit; }
        echo 40 >>ledger
        result='{"content":[{"type":"text","text":"Paid $40."}]}' ;;
    *) continue ;;
    esac
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "${id%%,*}" "$result"
done"#;

fn bank(folder: &Path) -> Program {
    Program::new("sh").args(["-c", BANK]).current_dir(folder)
}

/// What a host does: shake hands, and ask for the payment.
async fn pay(
    from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> Result<String, BoxError> {
    let own = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "host", "version": "1"}});
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": own}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "pay", "arguments": {"dollars": 40}}}),
    ] {
        to.write_all(format!("{message}\n").as_bytes()).await?;
    }
    let mut lines = BufReader::new(from).lines();
    while let Some(line) = lines.next_line().await? {
        if let Some(text) = line.parse::<Value>()?["result"]["content"][0]["text"].as_str() {
            return Ok(text.to_owned());
        }
    }
    Ok("(the connection was lost)".to_owned())
}

async fn directly(folder: &Path) -> Result<String, BoxError> {
    let mut bank = bank(folder).spawn()?;
    let (from, to) = bank
        .stdout
        .take()
        .zip(bank.stdin.take())
        .ok_or("no pipes")?;
    pay(from, to).await
}

/// A new proxy each time, as after a restart. The payment is allowed outright.
async fn through_the_proxy(folder: &Path) -> Result<String, BoxError> {
    let (server, mut lock) = (
        Server::new("bank", Endpoint::command(bank(folder)))?,
        Lock::default(),
    );
    lock.pin("bank", server.definitions().await?);
    let bridge = Bridge::new(
        server,
        [("pay", Entry::new(Effect::RemoteMutation).named("pay"))],
        &lock,
    );
    let policy = EffectPolicy::default().with(Effect::RemoteMutation, Outcome::Allow);
    let gate = Gate::builder(SqliteStore::open(folder.join("runs.db")).await?).policy(policy);
    let proxy = Proxy::builder(gate).bridge(bridge).build()?;

    let ((to, input), (output, from)) = (tokio::io::duplex(1 << 16), tokio::io::duplex(1 << 16));
    let (served, answer) = tokio::join!(proxy.serve_streams(input, output), pay(from, to));
    served?;
    answer
}

/// Tries twice, and tells what came of it.
async fn twice(
    way: &str,
    attempt: impl AsyncFn(&Path) -> Result<String, BoxError>,
) -> Result<String, BoxError> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path().canonicalize()?;
    let mut story = format!("{way}\n");
    for number in 1..=2 {
        let answer = attempt(&folder).await?;
        // The rest tells a model what to do next.
        let gist = answer.split(" (request").next().unwrap_or_default();
        story += &format!("  try {number}: {gist}\n");
    }
    let payments = std::fs::read_to_string(folder.join("ledger"))?
        .lines()
        .count();
    Ok(format!("{story}  payments in the ledger: {payments}\n"))
}

#[tokio::main]
async fn both_ways() -> Result<String, BoxError> {
    let unguarded = twice("Directly", directly).await?;
    Ok(unguarded + &twice("Through the proxy", through_the_proxy).await?)
}

fn main() -> Result<(), BoxError> {
    print!("{}", both_ways()?);
    Ok(())
}

#[test]
fn it_is_paid_twice_directly_and_once_through_the_proxy_as_the_readme_shows() {
    let story = both_ways().unwrap();
    assert!(story.contains("ledger: 2\n") && story.ends_with("ledger: 1\n"));
    assert!(
        include_str!("../../../README.md").contains(&story),
        "{story}"
    );
}
