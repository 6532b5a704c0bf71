//! A file to import, which is read through once before anything is written.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use stepgate_core::Timestamp;
use stepgate_policy::transcript::{Conversation, Conversations, ReadError, Snapshots, Spans};

use crate::exit::{Failure, Result};

type Reading = std::result::Result<Conversation, ReadError>;

/// A file, or one conversation that was joined from spans. That may go on in other files.
pub(super) struct Source<'a> {
    pub(super) path: &'a Path,
    pub(super) is_empty: bool,
    /// The times of its first conversation that has any.
    pub(super) times: Option<(Timestamp, Timestamp)>,
    /// What came through a pipe, which cannot be read twice.
    copy: Option<File>,
    joined: Option<Reading>,
}

impl<'a> Source<'a> {
    pub(super) fn all(paths: &'a [PathBuf], snapshots: &mut Snapshots) -> Result<Vec<Self>> {
        let looked = paths.iter().map(|path| Self::look_into(path, snapshots));
        let (mut sources, spans): (Vec<_>, Vec<_>) = looked.collect::<Result<_>>()?;
        for (file, joined) in Spans::join(spans) {
            sources[file].is_empty = false;
            joined.iter().for_each(|it| snapshots.note(it));
            sources.push(Self {
                path: &paths[file],
                is_empty: false,
                times: joined.as_ref().ok().and_then(Conversation::times),
                copy: None,
                joined: Some(joined),
            });
        }
        Ok(sources)
    }

    fn look_into(path: &'a Path, snapshots: &mut Snapshots) -> Result<(Self, Spans)> {
        let failure = |error: &io::Error| Failure::bad_file(path, error);
        let copy = (path == "-" || !path.is_file()).then(|| copy_of(path));
        let mut source = Self {
            path,
            is_empty: true,
            times: None,
            copy: copy.transpose().map_err(|error| failure(&error))?,
            joined: None,
        };
        let mut conversations = source.open()?;
        for conversation in &mut conversations {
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
        let spans = conversations.into_spans();
        source.is_empty &= !spans.have_content();
        Ok((source, spans))
    }

    pub(super) fn conversations(self) -> Result<impl Iterator<Item = Reading>> {
        let file = self.joined.is_none().then(|| self.open()).transpose()?;
        Ok(file.into_iter().flatten().chain(self.joined))
    }

    fn open(&self) -> Result<Conversations<File>> {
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
