//! A clock that moves only when it is told to.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use stepgate_core::{Clock, Timestamp, async_trait};

/// 2030-01-01T00:00:00Z.
const START_MICROS: i64 = 1_893_456_000_000_000;

/// A [`Clock`] for tests. A wait on it moves it forward and takes no time. Clones share one time.
///
/// ```
/// use std::time::Duration;
/// use stepgate_core::Clock;
/// use stepgate_testkit::VirtualClock;
///
/// let clock = VirtualClock::new();
/// clock.clone().advance(Duration::from_secs(90));
/// assert_eq!(clock.now().to_string(), "2030-01-01T00:01:30.000000Z");
/// ```
#[derive(Clone, Debug)]
pub struct VirtualClock(Arc<AtomicI64>);

impl VirtualClock {
    /// A clock that stands at the first instant of 2030, UTC.
    pub fn new() -> Self {
        Self::at(Timestamp::from_micros(START_MICROS))
    }

    /// A clock that stands at `now`.
    pub fn at(now: Timestamp) -> Self {
        Self(Arc::new(AtomicI64::new(now.micros())))
    }

    /// Moves it forward.
    pub fn advance(&self, span: Duration) {
        let later = |micros| Timestamp::from_micros(micros).plus(span).micros();
        self.0.update(Ordering::SeqCst, Ordering::SeqCst, later);
    }

    /// Moves it to `now`, which may lie in its past.
    pub fn set(&self, now: Timestamp) {
        self.0.store(now.micros(), Ordering::SeqCst);
    }
}

impl Default for VirtualClock {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Clock for VirtualClock {
    fn now(&self) -> Timestamp {
        Timestamp::from_micros(self.0.load(Ordering::SeqCst))
    }

    async fn sleep(&self, span: Duration) {
        self.advance(span);
        tokio::task::yield_now().await;
    }
}
