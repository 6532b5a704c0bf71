//! The adapter under a gate, against loopback servers.
#![cfg(test)]

mod corpus;
mod failures;
mod harness;
mod opaque;
mod replies;
mod requests;
mod server;
