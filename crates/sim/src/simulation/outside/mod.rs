//! What a consumer gives the gate: tools, a policy, a model, an agent, a check and an interceptor.

mod agent;
mod callers;
mod debugger;
mod model;
mod rules;
mod tools;

pub(super) use agent::{SimAgent, SimCheck};
pub(super) use callers::{Attempt, Errand, Ticket, run_tool};
pub(super) use debugger::Debugger;
pub(super) use model::WORST_CASE;
pub(super) use rules::{CAP, GROUP, OPERATORS, Rules};
pub(super) use tools::{IDEMPOTENCY_WINDOW, Kind, Order, TIMEOUT, tool};
