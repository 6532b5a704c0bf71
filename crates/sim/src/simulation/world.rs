//! What all processes of a schedule share: chance, time, the store and the ledger.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use stepgate_core::store::{Commit, Conflict, Lease, Store, StoreError};
use stepgate_core::{Clock, InvalidInput, Reader, RunId, Timestamp};
use stepgate_testkit::VirtualClock;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Promise;
use super::fault::Fault;
use super::ledger::{LeaseNow, Ledger, Sender};
use super::life::{Life, Pid};
use super::outside::Errand;
use super::plan::{LEASE, Plan};

/// No sound schedule comes near this many operations.
const LIVELOCK: u64 = 200_000;

pub(super) struct World {
    pub(super) plan: Plan,
    pub(super) store: Arc<dyn Store>,
    /// The store's clock. It is set by hand, because the store's thread cannot see virtual time.
    lease_clock: VirtualClock,
    began: (Instant, Timestamp),
    rng: Mutex<Rng>,
    faults: Mutex<FaultState>,
    ledger: Mutex<Ledger>,
    /// What callers are still sending, by number, and the last number.
    errands: Mutex<(BTreeMap<u64, Errand>, u64)>,
    changed: Notify,
}

#[derive(Default)]
struct FaultState {
    operations: u64,
    is_calm: bool,
    power_cuts: u32,
    store_skew_micros: i64,
    store_clock_jumped: Option<Instant>,
    store_clock_went_back: bool,
    lives: Vec<Arc<Life>>,
}

impl World {
    pub(super) fn new(
        seed: u64,
        store: Arc<dyn Store>,
        lease_clock: VirtualClock,
        narrate: bool,
    ) -> Result<Self, InvalidInput> {
        let mut rng = Rng::with_seed(seed);
        let plan = Plan::draw(&mut rng, seed.is_multiple_of(2))?;
        let mut ledger = Ledger::new(plan.runs.clone(), narrate);
        ledger.tell(|| format!("{plan:?}"));
        Ok(Self {
            plan,
            store,
            began: (Instant::now(), lease_clock.now()),
            lease_clock,
            rng: Mutex::new(rng),
            faults: Mutex::default(),
            ledger: Mutex::new(ledger),
            errands: Mutex::default(),
            changed: Notify::new(),
        })
    }

    pub(super) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock()
    }

    /// A caller begins to send `errand`.
    pub(super) fn post(&self, errand: Errand) {
        let (errands, last) = &mut *self.errands.lock();
        *last += 1;
        errands.insert(*last, errand);
        self.changed.notify_waiters();
    }

    /// Any errand that has not been answered. Another process may be answering it too.
    pub(super) fn errand(&self) -> Option<(u64, Errand)> {
        let (errands, _) = &*self.errands.lock();
        let (number, errand) = self.rng.lock().choice(errands)?;
        Some((*number, errand.clone()))
    }

    /// Whether this is the first answer to that errand that its caller hears.
    pub(super) fn take(&self, errand: u64) -> bool {
        self.errands.lock().0.remove(&errand).is_some()
    }

    /// A number below `bound`.
    pub(super) fn roll(&self, bound: u64) -> u64 {
        self.rng.lock().u64(..bound)
    }

    pub(super) fn pick<'a, T>(&self, items: &'a [T]) -> Option<&'a T> {
        self.rng.lock().choice(items)
    }

    /// A span up to `most`. Short ones are as likely as long ones on a logarithmic scale.
    pub(super) fn span(&self, most: Duration) -> Duration {
        let millis = (most.as_millis() as u64) >> self.roll(4).pow(2);
        Duration::from_millis(self.roll(millis + 1))
    }

    /// Waits up to `most` milliseconds, and yields to other tasks even if the wait is zero.
    pub(super) async fn random_delay(&self, most: u64) {
        match self.roll(most + 1) {
            0 => {
                for _ in 0..=self.roll(3) {
                    tokio::task::yield_now().await;
                }
            }
            millis => tokio::time::sleep(Duration::from_millis(millis)).await,
        }
    }

    /// Whether `fault` strikes `process` at an opportunity that is `weight` times as risky as most.
    pub(super) fn strikes(&self, process: Pid, fault: Fault, weight: f64) -> bool {
        let chance = self.plan.chances[fault as usize] * weight;
        let strikes = chance > 0.0 && !self.is_calm() && self.rng.lock().f64() < chance;
        if strikes {
            let (_, name, _) = Fault::ALL[fault as usize];
            let mut ledger = self.ledger();
            ledger.count(name);
            ledger.tell(|| format!("{process} {name}"));
        }
        strikes
    }

    /// Counts an operation, and says whether the schedule may go on.
    pub(super) fn tick(&self) -> bool {
        let operations = {
            let mut faults = self.faults.lock();
            faults.operations += 1;
            faults.operations
        };
        if operations == self.plan.storm {
            self.calm_down();
        } else if operations == LIVELOCK {
            self.ledger()
                .violate(Promise::Finishes, "the schedule never comes to rest");
        }
        operations < LIVELOCK
    }

    pub(super) fn is_calm(&self) -> bool {
        self.faults.lock().is_calm
    }

    pub(super) fn calm_down(&self) {
        self.faults.lock().is_calm = true;
        self.ledger().tell(|| "calm".into());
        self.changed.notify_waiters();
    }

    pub(super) async fn until(&self, holds: impl Fn() -> bool) {
        while !holds() {
            self.changed.notified().await;
        }
    }

    /// Waits for the next commit or a second, so that what the caller does next is likely to race.
    pub(super) async fn idle(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(1), self.changed.notified()).await;
    }

    pub(super) fn begin_life(&self) -> (Pid, Arc<Life>) {
        let (lives, life) = (&mut self.faults.lock().lives, Arc::<Life>::default());
        lives.push(life.clone());
        (Pid(lives.len() - 1), life)
    }

    pub(super) fn cut_power(&self) {
        let mut faults = self.faults.lock();
        faults.power_cuts += 1;
        faults.lives.iter().for_each(|life| life.end());
    }

    pub(super) fn power_cuts(&self) -> u32 {
        self.faults.lock().power_cuts
    }

    /// What a clock shows that is off by `skew_micros`.
    pub(super) fn time(&self, skew_micros: i64) -> Timestamp {
        let (instant, time) = self.began;
        Timestamp::from_micros(time.plus(instant.elapsed()).micros() + skew_micros)
    }

    pub(super) fn store_time(&self) -> Timestamp {
        self.time(self.faults.lock().store_skew_micros)
    }

    pub(super) fn shift_store_clock(&self, sign: i64) {
        let micros = self.span(3 * LEASE).as_micros() as i64;
        let mut faults = self.faults.lock();
        faults.store_skew_micros += sign * micros;
        faults.store_clock_jumped = Some(Instant::now());
        faults.store_clock_went_back |= sign < 0;
    }

    /// Runs one operation on the real store, in no virtual time.
    pub(super) fn on_store<T>(&self, operation: impl Future<Output = T>) -> T {
        self.lease_clock.set(self.store_time());
        pollster::block_on(tokio::task::coop::unconstrained(operation))
    }

    /// The run's lease and the store's time, unless the clock has jumped in a way that no holder can
    /// notice.
    pub(super) fn lease_as_holders_see_it(&self, run: &RunId) -> LeaseNow {
        let is_fair = {
            let faults = self.faults.lock();
            !faults.store_clock_went_back && faults.store_clock_jumped != Some(Instant::now())
        };
        is_fair.then(|| (self.lease(run), self.store_time()))
    }

    fn lease(&self, run: &RunId) -> Option<Lease> {
        self.on_store(self.store.head(run)).ok()??.lease
    }

    /// Makes a commit durable, if its conditions hold.
    pub(super) fn commit(
        &self,
        process: Pid,
        commit: Commit,
    ) -> Result<Result<(), Conflict>, StoreError> {
        let leases: Vec<_> = commit
            .appends
            .iter()
            .map(|append| self.lease(&append.run))
            .collect();
        let outcome = self.on_store(self.store.commit(commit.clone()))?;
        let now = self.store_time();
        let mut ledger = self.ledger();
        match &outcome {
            Ok(()) => {
                for (append, lease) in commit.appends.into_iter().zip(leases) {
                    let sender = Sender {
                        process,
                        lease,
                        now,
                    };
                    ledger.appended(sender, append);
                }
                self.changed.notify_waiters();
            }
            Err(conflict) => {
                ledger.count("store: conflict");
                ledger.tell(|| match conflict {
                    Conflict::Lease(run, _) => {
                        format!("{process} is refused by the lease of {run}")
                    }
                    other => format!("{process} is refused: {other:?}"),
                });
            }
        }
        Ok(outcome)
    }

    /// The checks that need the schedule to be over.
    pub(super) fn audit(&self) {
        self.on_store(async {
            let mut reader = Reader::new(self.store.clone());
            if let Some(key) = &self.plan.audit_key {
                reader = reader.with_audit_key(key.clone());
            }
            let mut ledger = std::mem::take(&mut *self.ledger());
            if let Err(error) = ledger.audit(&reader, &*self.store, &self.plan).await {
                ledger.violate(Promise::Recorded, error);
            }
            *self.ledger() = ledger;
        });
    }
}
