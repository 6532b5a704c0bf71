//! From a run's events to its spans. Only [`runs`] reads the store.

mod events;
mod ids;
mod runs;
mod span;
mod subjects;
mod tracer;

pub(crate) use runs::Runs;
