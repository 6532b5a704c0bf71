//! Simulation, and the tests that need several of Stepgate's crates at once.

mod history;
mod simulation;

pub use history::{HistoryError, check_history};
pub use simulation::{Backend, Promise, Report, Tally, Violation, simulate};
