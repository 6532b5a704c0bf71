//! Crashing an app at named points, and checking what survives.

mod life;
pub(crate) mod promises;
mod report;
mod same_request;
mod stage;
mod store;
mod sweep;

pub(crate) use life::Life;
pub use report::{Crash, CrashReport, Survival};
pub(crate) use stage::{Blow, Plan, Stage};
pub(crate) use store::MortalStore;
