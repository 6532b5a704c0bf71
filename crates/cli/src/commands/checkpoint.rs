//! The file of `verify --checkpoint`: how far each run's journal went.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use stepgate_core::{Mark, Timestamp};

use crate::exit::{Failure, Result};
use crate::replace::replace;

const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    stepgate_checkpoint: u32,
    taken_at: Timestamp,
    runs: Vec<Mark>,
}

pub(super) fn read(path: &Path) -> Result<Vec<Mark>> {
    let refused =
        |why: &dyn std::fmt::Display| Failure::usage(format!("{}: {why}", path.display()));
    let mut bytes = Vec::new();
    let file = File::open(path).map_err(|error| refused(&error))?;
    if file.metadata()?.len() > MAX_BYTES {
        return Err(refused(&"it is too large to be a checkpoint"));
    }
    file.take(MAX_BYTES)
        .read_to_end(&mut bytes)
        .map_err(|error| refused(&error))?;
    match serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0) {
        Ok(Checkpoint {
            stepgate_checkpoint: FORMAT,
            runs,
            ..
        }) => Ok(runs),
        Ok(_) => Err(refused(
            &"a later version of stepgate wrote this checkpoint",
        )),
        Err(_) => Err(refused(&"it is not a checkpoint, or not all of one")),
    }
}

pub(super) fn write(path: &Path, runs: Vec<Mark>) -> Result<()> {
    let checkpoint = Checkpoint {
        stepgate_checkpoint: FORMAT,
        taken_at: Timestamp::now(),
        runs,
    };
    replace(path, 0o600, |file| {
        serde_json::to_writer(&mut *file, &checkpoint)?;
        file.write_all(b"\n")
    })
}
