//! Renews a gate's leases from a thread of its own, so that a tool which blocks the executor does
//! not cost its run the lease.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::store::Store;
use crate::{Error, RunId};

#[derive(Clone, Default)]
struct Leases(Arc<Mutex<BTreeSet<(RunId, u64)>>>);

impl Leases {
    fn lock(&self) -> MutexGuard<'_, BTreeSet<(RunId, u64)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Keeper {
    leases: Leases,
    /// Dropping this ends the thread.
    _alive: mpsc::Sender<()>,
}

/// A lease is renewed until this is dropped.
pub(super) struct Kept(Leases, (RunId, u64));

impl Keeper {
    pub(super) fn start(store: &Arc<dyn Store>, ttl: Duration) -> Result<Self, Error> {
        let failed = |error| Error::Internal(format!("leases cannot be renewed: {error}"));
        let (alive, ended) = mpsc::channel();
        let leases = Leases::default();
        // Weak, so that the store closes with the gate and not whenever this thread next wakes.
        let (store, kept) = (Arc::downgrade(store), leases.clone());
        let (report, ready) = mpsc::channel();
        let renew = move || {
            let runtime = match tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
            {
                Ok(runtime) => runtime,
                Err(error) => return drop(report.send(error)),
            };
            drop(report);
            while ended.recv_timeout(ttl / 3) == Err(RecvTimeoutError::Timeout) {
                let due: Vec<_> = kept.lock().iter().cloned().collect();
                if !due.is_empty()
                    && let Some(store) = store.upgrade()
                {
                    // A lease that lapses after all is found out by its holder's next commit.
                    let _ = runtime.block_on(store.renew(&due, ttl));
                }
            }
        };
        std::thread::Builder::new()
            .name("stepgate-leases".into())
            .spawn(renew)
            .map_err(failed)?;
        if let Ok(error) = ready.recv() {
            return Err(failed(error));
        }
        Ok(Self {
            leases,
            _alive: alive,
        })
    }

    pub(super) fn keep(&self, run: RunId, fence: u64) -> Kept {
        self.leases.lock().insert((run.clone(), fence));
        Kept(self.leases.clone(), (run, fence))
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}
