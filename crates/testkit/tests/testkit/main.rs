//! The kit, used as a consumer would.
#![cfg(test)]

mod analysis;
mod argument_fuzz;
mod generator;
mod harness;
mod policy_checks;
mod stores;
