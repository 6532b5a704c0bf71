//! The hash chain: sealing events into records, and checking records on the way back.

use std::fmt;
use std::sync::Arc;

use ring::hmac;
use stepgate_store::Record;

use super::Event;
use super::event::VERSION;
use crate::{Digest, Error, Fault, InvalidInput, RunId, Timestamp};

/// A secret that keys the hash chain, so that write access to the database is not enough to forge
/// a record. Every gate and operator of a store must have the same one.
#[derive(Clone)]
pub struct AuditKey(Arc<hmac::Key>);

impl AuditKey {
    /// A key of at least 16 bytes.
    pub fn new(secret: &[u8]) -> Result<Self, InvalidInput> {
        let key = || Self(Arc::new(hmac::Key::new(hmac::HMAC_SHA256, secret)));
        let long_enough = (secret.len() >= 16).then(key);
        long_enough.ok_or_else(|| InvalidInput::new("an audit key is at least 16 bytes long"))
    }
}

impl fmt::Debug for AuditKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("AuditKey(..)")
    }
}

/// The last record of a journal so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tip {
    pub(crate) position: u64,
    pub(crate) hash: Digest,
}

impl Tip {
    pub(crate) const EMPTY: Self = Self {
        position: 0,
        hash: Digest::ZERO,
    };

    pub(crate) fn of(record: &Record) -> Self {
        Self {
            position: record.position,
            hash: record.hash,
        }
    }
}

/// The hash chain. The configuration says whether it is keyed, because a forger could clear a flag
/// in the database.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chain(pub(crate) Option<AuditKey>);

impl Chain {
    /// Makes the record that follows `tip`, and moves `tip` to it.
    pub(crate) fn seal(
        &self,
        run: &RunId,
        tip: &mut Tip,
        at: Timestamp,
        event: &Event,
    ) -> Result<Record, Error> {
        let payload = event
            .encode()
            .map_err(|error| Error::Internal(format!("an event did not encode: {error}")))?;
        let position = tip.position + 1;
        let mut record = Record::new(position, at, event.kind(), VERSION, payload, Digest::ZERO);
        record.hash = self.hash(run, tip.hash, &record);
        *tip = Tip::of(&record);
        Ok(record)
    }

    /// Checks that `record` is the one that follows `tip`.
    pub(crate) fn check(&self, run: &RunId, tip: Tip, record: &Record) -> Result<(), Fault> {
        if record.position != tip.position + 1 {
            Err(Fault::Missing)
        } else if record.hash != self.hash(run, tip.hash, record) {
            Err(Fault::Altered)
        } else {
            Ok(())
        }
    }

    fn hash(&self, run: &RunId, previous: Digest, record: &Record) -> Digest {
        let plain = Digest::of_fields(&[
            b"stepgate.event.1",
            run.as_str().as_bytes(),
            &record.position.to_be_bytes(),
            previous.as_bytes(),
            &record.at.micros().to_be_bytes(),
            record.kind.as_bytes(),
            &record.version.to_be_bytes(),
            Digest::of(&record.payload).as_bytes(),
        ]);
        self.keyed(plain)
    }

    /// Vouches for a record that was sealed under another key or none, given the hash of the one before it.
    pub(crate) fn endorsement(&self, run: &RunId, previous: Digest, record: &Record) -> Digest {
        let own = self.hash(run, previous, record);
        self.keyed(Digest::of_fields(&[
            b"stepgate.endorsed.1",
            own.as_bytes(),
            record.hash.as_bytes(),
        ]))
    }

    /// The HMAC of `plain` under the audit key, or `plain` itself if there is no key.
    pub(crate) fn keyed(&self, plain: Digest) -> Digest {
        match &self.0 {
            None => plain,
            Some(AuditKey(key)) => {
                let tag = hmac::sign(key, plain.as_bytes());
                Digest::from_bytes(std::array::from_fn(|place| tag.as_ref()[place]))
            }
        }
    }
}
