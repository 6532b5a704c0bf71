//! The requests that wait for their hosts to come back with input.

use parking_lot::Mutex;
use rmcp::model::ErrorData;
use stepgate_core::Digest;
use tokio::time::Instant;

use super::convert::internal;
use super::underway::Underway;
use crate::relay::QUESTION_TIMEOUT;

const MAX_PARKED: usize = 256;

pub(super) struct Parking<T>(Mutex<Vec<Place<T>>>);

struct Place<T> {
    keys: Vec<Digest>,
    underway: Underway<T>,
    since: Instant,
}

impl<T> Default for Parking<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Parking<T> {
    /// Keeps `underway` until it is taken by any of `keys`, or its questions have timed out.
    pub(super) fn park(&self, keys: Vec<Digest>, underway: Underway<T>) -> Result<(), ErrorData> {
        let mut places = self.0.lock();
        places.retain(|place| place.since.elapsed() < QUESTION_TIMEOUT);
        if places.len() >= MAX_PARKED {
            return Err(internal(format!(
                "{MAX_PARKED} requests are waiting for input already; this one may have run in part"
            )));
        }
        places.push(Place {
            keys,
            underway,
            since: Instant::now(),
        });
        Ok(())
    }

    pub(super) fn take(&self, key: &Digest) -> Option<Underway<T>> {
        let mut places = self.0.lock();
        let is_it =
            |place: &Place<T>| place.keys.contains(key) && place.since.elapsed() < QUESTION_TIMEOUT;
        let index = places.iter().position(is_it)?;
        Some(places.swap_remove(index).underway)
    }
}
