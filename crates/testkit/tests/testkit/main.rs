//! The kit, used as a consumer would.
#![cfg(test)]

mod analysis;
mod generator;
mod stores;
