//! The kit, used as a consumer would.
#![cfg(test)]

mod analysis;
mod argument_fuzz;
mod generator;
mod policy_checks;
mod stores;
