//! The file of `verify --checkpoint`: how far each run's journal went.

use std::path::Path;

use serde::{Deserialize, Serialize};
use stepgate_core::{Mark, Timestamp};
use stepgate_text::file;

use crate::exit::{Failure, Result};
use crate::replace::replace;

const FORMAT: u32 = 1;
const MAX_MIB: u64 = 1024;

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    stepgate_checkpoint: u32,
    taken_at: Timestamp,
    runs: Vec<Mark>,
}

pub(super) fn read(path: &Path) -> Result<Vec<Mark>> {
    let text = file::read(path, MAX_MIB).map_err(|error| Failure::bad_file(path, error))?;
    let why = match serde_json::from_str::<Checkpoint>(&text) {
        Ok(checkpoint) if checkpoint.stepgate_checkpoint == FORMAT => return Ok(checkpoint.runs),
        Ok(_) => "a later version of stepgate wrote this checkpoint",
        Err(_) => "the file is not a complete checkpoint",
    };
    Err(Failure::bad_file(path, why))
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
