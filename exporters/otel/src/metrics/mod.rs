//! Tokens, cost and waits: what is measured, and the totals that are sent.

mod instruments;
mod totals;

pub(crate) use instruments::{Measurement, approval_wait, attempt, reply_wait};
pub(crate) use totals::{Temporality, Totals};
