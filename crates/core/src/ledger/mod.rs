//! Between the state machine and a store: loading runs, sealing commits, and surviving races.

mod budget;
mod catalog;
mod family;
mod history;
mod load;
mod observer;
mod scope;
mod seal;
mod signal;
mod writer;

use std::sync::Arc;

use crate::journal::Chain;
use crate::store::Store;
use crate::{Clock, SystemClock};
pub(crate) use catalog::Catalog;
pub(crate) use history::ScopeHistory;
pub(crate) use load::{Loaded, Trust};
pub use observer::Observer;
pub use scope::ScopeCall;
pub(crate) use scope::claim_in;
pub(crate) use seal::encode;
pub use signal::Interrupt;
pub(crate) use signal::Signal;
pub(crate) use writer::{Holder, Tried, View, Writer};

/// A store, with all that it takes to read and write journals in it.
#[derive(Clone)]
pub(crate) struct Ledger {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) chain: Chain,
    pub(crate) catalog: Catalog,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) observers: Vec<Arc<dyn Observer>>,
}

impl Ledger {
    pub(crate) fn new(store: impl Store) -> Self {
        Self {
            store: Arc::new(store),
            chain: Chain::default(),
            catalog: Catalog::default(),
            clock: Arc::new(SystemClock),
            observers: Vec::new(),
        }
    }
}

impl std::fmt::Debug for Ledger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Ledger")
            .field("keyed", &self.chain.0.is_some())
            .finish_non_exhaustive()
    }
}
