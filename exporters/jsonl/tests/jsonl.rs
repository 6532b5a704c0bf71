//! What is written, and when that counts as delivered.

#![cfg(test)]

use std::io::{self, BufWriter, Cursor};

use serde_json::{Value, json};
use stepgate_core::store::Record;
use stepgate_core::{Digest, RunId};
use stepgate_export::Sink;
use stepgate_jsonl::JsonLines;
use tempfile::NamedTempFile;

fn event(kind: &str, payload: &[u8]) -> (RunId, Record) {
    let at = "2030-01-31T09:00:00Z".parse().unwrap();
    let hash = Digest::from_bytes([0; 32]);
    let record = Record::new(3, at, kind, 7, payload.to_vec(), hash);
    (RunId::new("r1").unwrap(), record)
}

/// Reads the file while its buffered writer is still open.
async fn written(batch: &[(RunId, Record)]) -> String {
    let file = NamedTempFile::new().unwrap();
    let mut sink = JsonLines::new(BufWriter::new(file.reopen().unwrap()));
    sink.deliver(&followed(batch)).await.unwrap();
    std::fs::read_to_string(file.path()).unwrap()
}

#[tokio::test]
async fn an_event_of_any_kind_is_one_line_with_its_payload_byte_for_byte() {
    let payload = r#"{"z":1.0,"a":123456789012345678901234567890}"#;
    let start = r#""run":"r1","position":3,"at":"2030-01-31T09:00:00.000000Z""#;
    let hash = "0".repeat(64);
    assert_eq!(
        written(&[event("teleported", payload.as_bytes())]).await,
        format!(
            r#"{{{start},"kind":"teleported","version":7,"payload":{payload},"hash":"{hash}"}}"#
        ) + "\n"
    );
}

#[tokio::test]
async fn a_payload_that_is_not_json_on_one_line_becomes_a_string() {
    let batch = [&b"{\n}"[..], b"{\"cut", b"\"\xff\"", b""].map(|bytes| event("noted", bytes));
    let text = written(&batch).await;
    let payload = |line| serde_json::from_str::<Value>(line).unwrap()["payload"].take();
    assert_eq!(
        text.lines().map(payload).collect::<Value>(),
        json!(["{\n}", "{\"cut", "\"\u{fffd}\"", ""])
    );
}

#[tokio::test]
async fn hidden_characters_are_escaped() {
    let text = written(&[event("noted", "\"a\u{2028}\u{202e}é\"".as_bytes())]).await;
    assert!(text.contains(r#""payload":"a\u2028\u202eé""#), "{text}");
}

#[tokio::test]
async fn a_write_that_fails_is_not_to_be_retried() {
    let mut sink = JsonLines::new(Cursor::new([0; 16]));
    let error = sink
        .deliver(&followed(&[event("noted", b"{}")]))
        .await
        .unwrap_err();
    let cause = error.get_ref().downcast_ref::<io::Error>().unwrap();
    assert_eq!(cause.kind(), io::ErrorKind::WriteZero);
    assert!(!error.is_transient());
}

fn followed(records: &[(RunId, Record)]) -> stepgate_core::store::Followed {
    stepgate_core::store::Followed::new(records.to_vec(), Default::default())
}
