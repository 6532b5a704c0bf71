//! The shape of one line.

use serde::Serialize;
use serde_json::value::RawValue;
use stepgate_core::store::Record;
use stepgate_core::{Digest, RunId, Timestamp};

/// An event as a JSON object with `run`, `position`, `at`, `kind`, `version`, `payload` and `hash`.
///
/// The payload is never decoded, so an event from a newer version is written like any other.
#[derive(Debug, Serialize)]
pub struct EventLine<'a> {
    run: &'a RunId,
    position: u64,
    at: Timestamp,
    kind: &'a str,
    version: u32,
    payload: Payload<'a>,
    hash: Digest,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
enum Payload<'a> {
    Json(&'a RawValue),
    /// What is not JSON on one line.
    Text(String),
}

impl<'a> EventLine<'a> {
    /// The line for one of `run`'s records.
    pub fn new(run: &'a RunId, record: &'a Record) -> Self {
        let stored = record.payload.as_slice();
        let payload = match serde_json::from_slice(stored) {
            Ok(json) if !stored.iter().any(|byte| b"\n\r\t".contains(byte)) => Payload::Json(json),
            _ => Payload::Text(String::from_utf8_lossy(stored).into_owned()),
        };
        Self {
            run,
            position: record.position,
            at: record.at,
            kind: &record.kind,
            version: record.version,
            payload,
            hash: record.hash,
        }
    }
}
