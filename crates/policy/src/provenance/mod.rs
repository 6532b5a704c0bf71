//! Where a value came from. `origin` and the flow rule both ask that.
//!
//! `sources` has what a conversation has been told, and `wanted` finds a value in that. `address` finds the
//! addresses in a text, and `leaves` the texts in JSON.

mod address;
mod leaves;
mod sources;
mod wanted;

pub(crate) use address::addresses_in;
pub(crate) use leaves::{Leaf, leaves};
pub(crate) use sources::{Earlier, Given, user_replies};
pub(crate) use wanted::{Wanted, alphanumeric, words_of};
