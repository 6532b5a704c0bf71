//! A clock that moves only when told to, or by a microsecond at each reading.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use stepgate_core::{Clock, Timestamp, async_trait};

pub(crate) struct VirtualClock(Mutex<State>);

struct State {
    now: Timestamp,
    readings: Vec<Timestamp>,
    sleeps: Vec<Duration>,
}

impl VirtualClock {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(State {
            now: "2030-01-31T09:00:00Z".parse().unwrap(),
            readings: Vec::new(),
            sleeps: Vec::new(),
        })))
    }

    pub(crate) fn advance(&self, span: Duration) {
        let mut state = self.0.lock().unwrap();
        state.now = state.now.plus(span);
    }

    pub(crate) fn readings(&self) -> Vec<Timestamp> {
        self.0.lock().unwrap().readings.clone()
    }

    pub(crate) fn sleeps(&self) -> Vec<Duration> {
        self.0.lock().unwrap().sleeps.clone()
    }
}

#[async_trait]
impl Clock for VirtualClock {
    fn now(&self) -> Timestamp {
        let mut state = self.0.lock().unwrap();
        let now = state.now.plus(Duration::from_micros(1));
        state.now = now;
        state.readings.push(now);
        now
    }

    async fn sleep(&self, span: Duration) {
        self.0.lock().unwrap().sleeps.push(span);
        self.advance(span);
    }
}
