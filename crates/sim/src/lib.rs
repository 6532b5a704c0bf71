//! Simulation, and the tests that need several of Stepgate's crates at once.

mod history;

pub use history::{HistoryError, check_history};
