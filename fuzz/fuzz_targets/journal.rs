//! The journal decoder, the fold, and all that reads a folded run.
//!
//! An input has a line for each record: its kind, its time in microseconds, and its payload.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use stepgate_core::journal::{Entry, Journal};
use stepgate_core::store::Record;
use stepgate_core::{Digest, Outcome, RunId, Timestamp};
use stepgate_testkit::{Diagnosis, Trace};

fuzz_target!(|bytes: &[u8]| {
    let lines = bytes.split(|byte| *byte == b'\n');
    let records: Vec<_> = (1..)
        .zip(lines)
        .map(|(position, line)| record(position, line))
        .collect();
    let journal = Journal::fold(&RunId::new("r1").unwrap(), &records);
    let (run, folded) = (journal.run(), journal.entries().len());
    assert_eq!(run.revision(), folded as u64);
    assert_eq!(journal.damage().is_none(), folded == records.len());
    // The fold stops at the first fault, and the decoder must also survive what lies behind it.
    records[folded..]
        .iter()
        .for_each(|record| drop(Entry::decode(record)));

    serde_json::to_string(&run.summary()).unwrap();
    for step in run.steps() {
        serde_json::to_string(&run.view_step(step)).unwrap();
    }
    for call in run.calls().filter(|call| call.attempts() > 0) {
        assert!(
            was_let_through(&journal, call.id()),
            "{} started with no verdict",
            call.id()
        );
    }

    let (trace, diagnosis) = (Trace::of(&journal), Diagnosis::of(&journal));
    assert_eq!(trace.steps.len(), run.step_count());
    assert!(journal.damage().is_none() || !diagnosis.is_clean());
    serde_json::to_string(&(&trace, &diagnosis)).unwrap();
    let shown = format!("{trace}{diagnosis}");
    assert!(
        !shown.contains(|c: char| c.is_control() && c != '\n'),
        "{shown:?}"
    );
});

fn record(position: u64, line: &[u8]) -> Record {
    let mut fields = line.splitn(3, |byte| *byte == b' ');
    let mut word = || String::from_utf8_lossy(fields.next().unwrap_or_default());
    let (kind, at) = (word(), Timestamp::from_micros(word().parse().unwrap_or(0)));
    let payload = fields.next().unwrap_or_default().to_vec();
    Record::new(position, at, kind, 1, payload, Digest::of(b""))
}

fn was_let_through(journal: &Journal, call: stepgate_core::CallId) -> bool {
    use stepgate_core::journal::Event::{CallJudged, CallStarted};
    let own = journal
        .entries()
        .iter()
        .map(|entry| &entry.event)
        .filter(|event| event.call() == Some(call));
    own.take_while(|event| !matches!(event, CallStarted(_))).any(|event| {
        matches!(event, CallJudged(verdict) if matches!(verdict.outcome, Outcome::Allow | Outcome::RequireApproval))
    })
}

// A change of bytes seldom leaves JSON that decodes. Moving whole records and swapping the values
// of fields does, and so reaches the state machine.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let separator = if seed & 1 == 0 { b'\n' } else { b',' };
    let mut pieces: Vec<_> = data[..size].split(|byte| *byte == separator).collect();
    let [a, b] = [4, 18].map(|shift| (seed >> shift) as usize % pieces.len());
    let extreme;
    match (seed >> 1) & 7 {
        0 => drop(pieces.remove(a)),
        1 => pieces.insert(a, pieces[b]),
        2 => pieces.swap(a, b),
        3 | 4 => {
            extreme = with_extreme_number(pieces[a], b);
            pieces[a] = &extreme;
        }
        _ => return fuzzer_mutate(data, size, max_size),
    }
    let changed = pieces.join(&separator);
    let size = changed.len().min(max_size);
    data[..size].copy_from_slice(&changed[..size]);
    size
});

/// `piece` with its last number replaced.
fn with_extreme_number(piece: &[u8], choice: usize) -> Vec<u8> {
    let numbers = [0, 1, 2, u32::MAX.into(), i64::MAX.unsigned_abs(), u64::MAX];
    let end = piece
        .iter()
        .rposition(u8::is_ascii_digit)
        .map_or(0, |last| last + 1);
    let start = piece[..end]
        .iter()
        .rposition(|byte| !byte.is_ascii_digit())
        .map_or(0, |before| before + 1);
    let number = numbers[choice % numbers.len()].to_string();
    [&piece[..start], number.as_bytes(), &piece[end..]].concat()
}
