//! A file to import, which is read through once before anything is written.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use stepgate_core::Timestamp;
use stepgate_policy::transcript::{Conversation, Conversations, ReadError, Snapshots, Spans};

use crate::exit::{Failure, Result};

pub(super) struct Source<'a> {
    pub(super) path: &'a Path,
    pub(super) is_empty: bool,
    /// The times of its first conversation that has any.
    pub(super) times: Option<(Timestamp, Timestamp)>,
    /// What came through a pipe, which cannot be read twice.
    copy: Option<File>,
    /// The conversations that begin in its spans. They may go on in other files.
    pub(super) traced: Vec<std::result::Result<Conversation, ReadError>>,
}

impl<'a> Source<'a> {
    pub(super) fn all(paths: &'a [PathBuf], snapshots: &mut Snapshots) -> Result<Vec<Self>> {
        let looked = paths.iter().map(|path| Self::look_into(path, snapshots));
        let (mut sources, spans): (Vec<_>, Vec<_>) = looked.collect::<Result<_>>()?;
        for (file, read) in Spans::join(spans) {
            let source = &mut sources[file];
            if let Ok(conversation) = &read {
                source.note(conversation, snapshots);
            }
            source.traced.push(read);
        }
        Ok(sources)
    }

    fn note(&mut self, conversation: &Conversation, snapshots: &mut Snapshots) {
        snapshots.note(conversation);
        self.times = self.times.or(conversation.times());
    }

    fn look_into(path: &'a Path, snapshots: &mut Snapshots) -> Result<(Self, Spans)> {
        let failure = |error: &io::Error| Failure::bad_file(path, error);
        let copy = (path == "-" || !path.is_file()).then(|| copy_of(path));
        let mut source = Self {
            path,
            is_empty: true,
            times: None,
            copy: copy.transpose().map_err(|error| failure(&error))?,
            traced: Vec::new(),
        };
        let mut conversations = source.conversations()?;
        for conversation in &mut conversations {
            source.is_empty = false;
            match conversation {
                Ok(conversation) => source.note(&conversation, snapshots),
                Err(ReadError::Io(error)) => return Err(failure(&error)),
                Err(_) => {}
            }
        }
        let spans = conversations.into_spans();
        source.is_empty &= spans.is_empty();
        Ok((source, spans))
    }

    /// Its conversations, but for those in spans.
    pub(super) fn conversations(&self) -> Result<Conversations<File>> {
        let file = match self.copy.as_ref() {
            Some(mut copy) => copy.rewind().and_then(|()| copy.try_clone()),
            None => File::open(self.path),
        };
        let file = file.map_err(|error| Failure::bad_file(self.path, error))?;
        Ok(Conversations::new(file).without_spans())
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
