//! A file to import, which is looked into before anything is written.

use std::fs::File;
use std::io::{self, Read};
use std::iter::Peekable;
use std::path::Path;

use stepgate_core::Timestamp;
use stepgate_policy::transcript::{Conversations, ReadError};

use crate::exit::{Failure, Result};

type Reading = Peekable<Conversations<Box<dyn Read>>>;

pub(super) struct Source<'a> {
    pub(super) path: &'a Path,
    pub(super) is_empty: bool,
    /// The times of its first conversation.
    pub(super) times: Option<(Timestamp, Timestamp)>,
    reading: Option<Reading>,
}

impl<'a> Source<'a> {
    /// Reads the first conversation. One file among many is then closed, unless it cannot be read twice.
    pub(super) fn look_into(path: &'a Path, is_alone: bool) -> Result<Self> {
        let mut reading = open(path)?;
        let times = match reading.peek() {
            Some(Err(ReadError::Io(error))) => return Err(Failure::bad_file(path, error)),
            Some(Ok(first)) => first.times(),
            _ => None,
        };
        Ok(Self {
            path,
            is_empty: reading.peek().is_none(),
            times,
            reading: (is_alone || path == "-" || !path.is_file()).then_some(reading),
        })
    }

    pub(super) fn conversations(self) -> Result<Reading> {
        self.reading.map_or_else(|| open(self.path), Ok)
    }
}

fn open(path: &Path) -> Result<Reading> {
    let file: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(|error| Failure::bad_file(path, error))?)
    };
    Ok(Conversations::new(file).peekable())
}
