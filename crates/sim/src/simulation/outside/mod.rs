//! What a consumer gives the gate: tools, a policy, a model, an agent and a check.

mod agent;
mod model;
mod rules;
mod tools;

pub(super) use agent::{Clerk, Inspector};
pub(super) use model::WORST_CASE;
pub(super) use rules::{CAP, Rules};
pub(super) use tools::{IDEMPOTENCY_WINDOW, Kind, Order, TIMEOUT, tool};
