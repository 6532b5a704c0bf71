//! The last form that each sender has had accepted, by which a double click is known.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::HeaderValue;
use stepgate_core::Digest;
use tokio::sync::Mutex;

pub(crate) const A_MOMENT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct LastForms(parking_lot::Mutex<HashMap<Digest, Arc<Mutex<Option<Accepted>>>>>);

pub(crate) struct Accepted {
    pub(crate) form: Digest,
    pub(crate) at: Instant,
    pub(crate) led_to: HeaderValue,
}

impl LastForms {
    pub(crate) fn of(&self, sender: Digest) -> Arc<Mutex<Option<Accepted>>> {
        let is_recent =
            |last: &Option<Accepted>| last.as_ref().is_some_and(|it| it.at.elapsed() < A_MOMENT);
        let mut all = self.0.lock();
        all.retain(|_, last| {
            Arc::strong_count(last) > 1 || last.try_lock().is_ok_and(|it| is_recent(&it))
        });
        all.entry(sender).or_default().clone()
    }
}
