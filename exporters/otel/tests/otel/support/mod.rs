//! What the tests share: runs to export, a backend to send them to, and ways to read what it got.

mod backend;
mod received;
pub(crate) mod stories;
mod world;

pub(crate) use backend::{Backend, PROTOCOLS, Plan};
pub(crate) use received::{Spans, attribute};
pub(crate) use serde_json::json;
pub(crate) use stepgate_core::*;
pub(crate) use world::{HOUR, PRIVATE, World, followed, goal, id};
