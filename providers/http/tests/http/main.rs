//! The transport's rules, against loopback servers that write raw HTTP.
#![cfg(test)]

mod bodies;
mod keys;
mod refusals;
mod server;
