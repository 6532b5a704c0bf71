//! Tests of the crates together.
#![cfg(test)]

mod airline;
mod layering;
mod schedules;
mod torture;
