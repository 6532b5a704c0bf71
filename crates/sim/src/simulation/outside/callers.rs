//! Callers that run their tools themselves. They outlive the processes that answer them.

use std::sync::Arc;
use std::time::Duration;

use stepgate_core::{Output, RunId, ToolError};

use super::{Kind, Order};
use crate::simulation::ledger::Start;
use crate::simulation::plan::LEASE;
use crate::simulation::world::World;

/// A request that a caller keeps sending, to any process, until it is answered.
#[derive(Clone, Debug)]
pub(crate) enum Errand {
    Begin(Attempt),
    Extend(Ticket),
    Finish(Ticket, Result<Output, ToolError>),
}

/// One attempt at a call. Each request for it has the same nonce.
#[derive(Clone, Debug)]
pub(crate) struct Attempt {
    pub(crate) kind: Kind,
    pub(crate) order: Order,
    pub(crate) key: Option<String>,
    pub(crate) conversation: Option<String>,
    pub(crate) may_start: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Ticket {
    pub(crate) run: RunId,
    pub(crate) attempt: u32,
    pub(crate) text: String,
}

/// Runs a tool that got `go`. In `trouble`, the caller may vanish, stall or lose the answer.
pub(crate) async fn run_tool(
    world: Arc<World>,
    start: Start,
    ticket: Ticket,
    trouble: Option<u64>,
) {
    let time = match (trouble, world.roll(8)) {
        (Some(0), _) => return,
        (Some(1 | 2), _) => world.span(4 * LEASE),
        (Some(8), _) => LEASE + world.span(LEASE),
        (_, 0) => LEASE + LEASE / 3,
        (_, millis) => Duration::from_millis(millis),
    };
    let keeping_the_lease = async {
        loop {
            tokio::time::sleep(LEASE / 3).await;
            if !matches!(trouble, Some(1 | 8)) {
                world.post(Errand::Extend(ticket.clone()));
            }
        }
    };
    let _ = tokio::time::timeout(time, keeping_the_lease).await;

    let is_accepted = trouble != Some(3) && world.ledger().arrived(&start);
    let answer = match trouble {
        Some(4) => return,
        Some(5) => Err(ToolError::unknown("the connection broke")),
        _ if is_accepted => Ok(Output::text("done")),
        _ => Err(ToolError::failed("declined")),
    };
    if trouble == Some(9) {
        world.post(Errand::Finish(
            ticket.clone(),
            Err(ToolError::unknown("it timed out")),
        ));
        tokio::time::sleep(world.span(LEASE / 10)).await;
    }
    if matches!(trouble, Some(6 | 7)) {
        world.post(Errand::Finish(ticket.clone(), answer.clone()));
        tokio::time::sleep(world.span(3 * LEASE)).await;
    }
    world.post(Errand::Finish(ticket, answer));
}
