//! A store for tests, and the tests for any store.

mod memory;
mod suite;

pub use memory::MemoryStore;
pub use suite::{StoreFault, StoreFaults, check_store};
