//! A file to import, which is read through once before anything is written.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use stepgate_core::Timestamp;
use stepgate_policy::transcript::{Conversations, ReadError, Snapshots};

use crate::exit::{Failure, Result};

pub(super) struct Source<'a> {
    pub(super) path: &'a Path,
    pub(super) is_empty: bool,
    /// The times of its first conversation that has any.
    pub(super) times: Option<(Timestamp, Timestamp)>,
    /// What came through a pipe, which cannot be read twice.
    copy: Option<File>,
}

impl<'a> Source<'a> {
    pub(super) fn look_into(path: &'a Path, snapshots: &mut Snapshots) -> Result<Self> {
        let failure = |error: &io::Error| Failure::bad_file(path, error);
        let copy = (path == "-" || !path.is_file()).then(|| copy_of(path));
        let mut source = Self {
            path,
            is_empty: true,
            times: None,
            copy: copy.transpose().map_err(|error| failure(&error))?,
        };
        for conversation in source.conversations()? {
            source.is_empty = false;
            match conversation {
                Ok(conversation) => {
                    snapshots.note(&conversation);
                    source.times = source.times.or(conversation.times());
                }
                Err(ReadError::Io(error)) => return Err(failure(&error)),
                Err(_) => {}
            }
        }
        Ok(source)
    }

    pub(super) fn conversations(&self) -> Result<Conversations<File>> {
        let file = match self.copy.as_ref() {
            Some(mut copy) => copy.rewind().and_then(|()| copy.try_clone()),
            None => File::open(self.path),
        };
        let file = file.map_err(|error| Failure::bad_file(self.path, error))?;
        Ok(Conversations::new(file))
    }
}

fn copy_of(path: &Path) -> io::Result<File> {
    let mut pipe: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut pipe, &mut copy)?;
    Ok(copy)
}
