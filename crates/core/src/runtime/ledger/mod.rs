//! Between the state machine and a store: loading runs, sealing commits, and surviving races.

mod budget;
mod caps;
mod catalog;
mod endorsed;
mod family;
mod load;
mod observer;
mod remembered;
mod rows;
mod scope;
mod seal;
mod writer;

use std::sync::Arc;

use crate::machine::journal::Chain;
use crate::store::Store;
use crate::{Clock, SystemClock};
pub(crate) use caps::{Total, charging, lines_on_record};
pub(crate) use catalog::Catalog;
pub(crate) use load::{Loaded, Trust};
pub use observer::Observer;
pub(crate) use remembered::removing;
pub(crate) use rows::{encode, parse};
pub(crate) use scope::{ScopeHistory, Tail, unique_key_in};
pub(crate) use writer::{Holder, Tried, View, Writer};

/// A store, with the key, clock and caches that are needed to read and write its journals.
#[derive(Clone)]
pub(crate) struct Ledger {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) chain: Chain,
    pub(crate) catalog: Catalog,
    pub(crate) endorsements: endorsed::Endorsements,
    registry: caps::Registry,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) observers: Vec<Arc<dyn Observer>>,
}

impl Ledger {
    pub(crate) fn new(store: impl Store) -> Self {
        Self {
            store: Arc::new(store),
            chain: Chain::default(),
            catalog: Catalog::default(),
            endorsements: Default::default(),
            registry: caps::Registry::default(),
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
