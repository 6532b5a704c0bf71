//! How soon the console's pages answer.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::json;
use stepgate_calls::{CallerId, Calls, Conversation};
use stepgate_core::store::Page;
use stepgate_core::{Effect, Gate, RunId, ToolSpec, Verdict, dynamic_tool, policy_fn};

use super::http::{Client, Server};
use super::{fill, median, millis};
use crate::{Scratch, Workload};

const REQUESTS: usize = 21;

/// The median time of each page.
#[derive(Debug, Serialize)]
pub struct Pages {
    /// The inbox.
    pub inbox_ms: f64,
    /// The list of runs, with its charts.
    pub runs_ms: f64,
    /// The page of the long run.
    pub run_ms: f64,
    /// The approval that it waits for.
    pub approval_ms: f64,
    /// With single calls stored, each page by its path.
    pub with_calls_ms: BTreeMap<String, f64>,
    /// The slowest of those that is no search.
    pub calls_ms: f64,
    /// The slowest search.
    pub search_ms: f64,
    /// The first search after the start, which builds the index.
    pub first_search_ms: f64,
}

/// Times `cli`'s console over `stored` short runs and one of `steps` steps, and over `stored` single calls.
pub async fn console(stored: usize, steps: usize, cli: &Path, dir: &Path) -> Result<Pages> {
    let scratch = Scratch::within(dir)?;
    fill(stored, &scratch.path()).await?;
    let long = Workload::new(steps, 64).ending_in_a_wait();
    let run = long.run(&long.driver(scratch.store().await?)?).await?;
    let asked = run.pending_approvals().next().context("nothing waits")?;
    let page = format!("runs/{}", run.id());

    let of_calls = Scratch::within(dir)?;
    let waiting = fill_with_calls(stored, &of_calls).await?;
    let (server, mut visitor) = visit(&of_calls.path(), cli)?;
    let first_search_ms = millis(visitor.get("calls?text=nothing", "No calls")?);
    let mut with_calls_ms = BTreeMap::new();
    let mut slowest = |pages: &[(&str, &str)]| {
        pages.iter().try_fold(0.0, |most: f64, (path, expected)| {
            let took = visitor.time(path, expected)?;
            with_calls_ms.insert((*path).to_owned(), took);
            anyhow::Ok(most.max(took))
        })
    };
    let calls_ms = slowest(&[
        ("inbox", "refund"),
        ("runs", "order-"),
        ("conversations", "desk"),
        ("calls", "order-"),
        ("calls?conversation=chat-0", "order-0-"),
        (
            &format!("runs/{waiting}/approvals/ap_0_0"),
            "What led to it",
        ),
    ])?;
    let search_ms = slowest(&[
        ("calls?text=order-0-7", "order-0-7"),
        ("calls?text=nothing", "No calls"),
        ("calls?text=cracked", "order-"),
        ("calls?tool=refund&user=user-0&outcome=refused", "denied"),
        ("calls?approver=nobody", "No calls"),
        ("runs?goal=nothing", "No runs"),
    ])?;
    drop(server);

    let (_server, mut visitor) = visit(&scratch.path(), cli)?;
    // This waits for the index, which would otherwise be built beside the pages.
    visitor.get("runs?goal=nothing", "No runs")?;
    Ok(Pages {
        with_calls_ms,
        calls_ms,
        search_ms,
        first_search_ms,
        inbox_ms: visitor.time("inbox", "publish")?,
        runs_ms: visitor.time("runs", &page)?,
        run_ms: visitor.time(&page, &format!("Step {steps}"))?,
        approval_ms: visitor.time(
            &format!("{page}/approvals/{}", asked.id()),
            &asked.hash().to_string(),
        )?,
    })
}

/// Makes `count` calls in conversations of 100. In each, every tenth is denied and the last waits. Gives one that waits.
async fn fill_with_calls(count: usize, scratch: &Scratch) -> Result<RunId> {
    let spec = ToolSpec::new(
        "refund",
        "Refund an order.",
        Effect::RemoteMutation,
        json!({"type": "object"}),
    );
    let policy = policy_fn("amounts", |request| {
        Ok(match request.args().value()["amount"].as_u64() {
            Some(99) => Verdict::require_approval(),
            Some(amount) if amount % 10 == 0 => Verdict::deny("Round sums are not refunded."),
            _ => Verdict::allow(),
        })
    });
    let gate = Gate::builder(scratch.store().await?).policy(policy);
    let calls = Calls::builder(gate.tool(dynamic_tool(spec, async |_| Ok("Refunded.")))).build()?;
    let converse = async |chat: usize| {
        let conversation = Conversation::new(CallerId::default(), Some(format!("chat-{chat}")));
        let conversation = conversation.user(Some(format!("user-{}", chat % 50)));
        for amount in 0..100 {
            let memo = "It came back with a cracked leg, and the customer would like the money and no other chair.";
            let args =
                json!({"order": format!("order-{chat}-{amount}"), "amount": amount, "memo": memo});
            let request = calls
                .request("refund", &args.to_string())
                .within(conversation.clone());
            calls.submit(&request.through("desk"), &mut ()).await?;
        }
        anyhow::Ok(())
    };
    let chats = stream::iter(0..count.div_ceil(100)).map(Ok);
    chats.try_for_each_concurrent(32, converse).await?;
    let waiting = calls
        .gate()
        .reader()
        .approvals(None, Page::new(0, 1))
        .await?
        .pop();
    Ok(waiting.context("nothing waits")?.run)
}

/// A server over `database`, and a connection of the operator whose link it has printed.
fn visit(database: &Path, cli: &Path) -> Result<(Server, Visitor)> {
    let config = database.with_file_name("stepgate.toml");
    std::fs::write(&config, format!("db = {}", json!(database)))?;
    let server = Server::of(cli, &config, &["--by", "bench"])?;
    let link = server.started["login"]
        .as_str()
        .and_then(|it| it.split_once('#'));
    let visitor = Visitor(server.connect(link.context("no login link")?.1)?);
    Ok((server, visitor))
}

struct Visitor(Client);

impl Visitor {
    /// Fails unless the page shows `expected`.
    fn get(&mut self, path: &str, expected: &str) -> Result<Duration> {
        let began = Instant::now();
        let page = self.0.send("GET", path, "")?;
        let took = began.elapsed();
        ensure!(page.contains(expected), "/{path} does not show {expected}");
        Ok(took)
    }

    fn time(&mut self, path: &str, expected: &str) -> Result<f64> {
        let times = (0..=REQUESTS).map(|_| self.get(path, expected));
        // The first request is a warm-up.
        Ok(millis(median(&mut times.collect::<Result<Vec<_>>>()?[1..])))
    }
}
