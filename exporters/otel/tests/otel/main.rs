//! Real runs, exported to a backend on loopback.

#![cfg(test)]

mod content;
mod delivery;
mod journals;
mod metrics;
mod support;
mod traces;
