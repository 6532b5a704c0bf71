//! What all parts of a server share.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Once};

use parking_lot::Mutex;
use stepgate_calls::Calls;
use stepgate_core::store::Store;
use stepgate_core::{Digest, Error, Gate, Groups, InvalidInput, NewRun, Operator, Reader};
use stepgate_view::Log;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::access::Quotas;
use crate::last_forms::LastForms;
use crate::metrics::Metrics;
use crate::site::Site;
use crate::webhook::Secret;
use crate::{Identity, OpenId, StartRequest, Token};

pub(crate) type Prepare =
    dyn Fn(NewRun, &StartRequest) -> Result<NewRun, InvalidInput> + Send + Sync;
pub(crate) type Report = dyn Fn(Trouble) + Send + Sync;
pub(crate) type Shared = Arc<Settings>;

pub(crate) struct Settings {
    pub(crate) gate: Gate,
    pub(crate) calls: Option<Calls>,
    /// A request that waits takes one of these, so that some connections are always left for results.
    pub(crate) waits: Arc<Semaphore>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) operator: Operator,
    pub(crate) reader: Reader,
    pub(crate) site: Site,
    pub(crate) operators: HashMap<Digest, Identity>,
    /// Those of their tokens that are not in newer settings, which could not be used.
    pub(crate) removed: Mutex<Vec<Digest>>,
    pub(crate) signers: BTreeMap<String, (Identity, Secret)>,
    pub(crate) prepare: Option<Box<Prepare>>,
    pub(crate) report: Arc<Report>,
    pub(crate) max_body: usize,
    pub(crate) quotas: Quotas,
    pub(crate) openid: Option<OpenId>,
    pub(crate) groups: Arc<Groups>,
    pub(crate) log: Log,
    /// Done once somebody has opened the console, and so may be about to search.
    pub(crate) indexing: Once,
    pub(crate) last_forms: LastForms,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) audits: Semaphore,
    pub(crate) stopping: CancellationToken,
}

impl Settings {
    pub(crate) fn report(&self, trouble: Trouble) {
        (self.report)(trouble);
    }

    pub(crate) fn owner_of(&self, token: &str) -> Option<&Identity> {
        let digest = Token::digest_of(token).filter(|it| !self.removed.lock().contains(it))?;
        self.operators.get(&digest)
    }
}

/// Something that went wrong on the server's side. The server goes on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Trouble {
    /// The store failed.
    #[error(transparent)]
    Store(Error),
    /// The identity provider could not be reached, or its answer was not accepted.
    #[error("a sign-in failed: {0}")]
    SignIn(String),
    /// A notice was not accepted, and will be sent again.
    #[error("webhook {endpoint}: attempt {attempt} at {id} failed, and will be repeated: {cause}")]
    #[non_exhaustive]
    Undelivered {
        /// The endpoint's name.
        endpoint: String,
        /// The notice's `webhook-id`.
        id: String,
        /// Which attempt this was, from one.
        attempt: usize,
        /// What happened. It never holds the endpoint's URL.
        cause: String,
    },
}
