//! What the hook remembers of a session between its processes.
//!
//! This is a file beside the record, and is not synced. If it is lost, every unsaved change counts as the
//! user's again, so that the hook asks more and loses nothing.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{Timespec, Timestamps, UTIME_NOW};
use serde::{Deserialize, Serialize};
use stepgate_core::{Digest, RunId};

use crate::places::{self, real};
use crate::work::{Authorship, Span};
use crate::{Event, Host, Variables};

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// A session's state, which no other process has while this exists.
#[derive(Debug)]
pub struct Session {
    path: PathBuf,
    file: File,
    pub(crate) state: State,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub(crate) struct State {
    start: PathBuf,
    project: PathBuf,
    pub(crate) authorship: Authorship,
    /// The calls that were let through, and whose end the host has not reported.
    pub(crate) open: Vec<OpenCall>,
    /// By a hash of each call that a person has rejected.
    pub(crate) rejections: BTreeMap<String, Rejections>,
    /// What the user said last.
    pub(crate) prompt: String,
    /// The project and those of its worktrees that the agent has worked in since it last stopped.
    pub(crate) working_in: Vec<PathBuf>,
    /// How often in a row the agent has been sent back.
    pub(crate) returns: u32,
    pub(crate) has_seen_notice: bool,
}

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct OpenCall {
    /// The host's name for it.
    pub(crate) id: String,
    pub(crate) tool: String,
    pub(crate) run: RunId,
    pub(crate) ticket: String,
    pub(crate) span: Span,
    /// The user's files that it was allowed to discard.
    pub(crate) discarded: Vec<String>,
    pub(crate) is_secret: bool,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub(crate) struct Rejections {
    /// How many came before the user last spoke.
    pub(crate) earlier: u32,
    pub(crate) is_in_this_turn: bool,
}

impl State {
    /// The spans of the calls that have not ended.
    pub(crate) fn running(&self) -> Vec<Span> {
        self.open.iter().map(|call| call.span.clone()).collect()
    }
}

impl Session {
    /// Opens the session of `event` in `folder`, or begins it. It waits for any other process that has it.
    pub fn open(folder: &Path, event: &Event, variables: &Variables) -> io::Result<Self> {
        let folder = folder.join(event.host.name());
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)?;
        let name = format!("{:.32}.json", Digest::of(event.session.as_bytes()));
        let mut session = Self::at(folder.join(name))?;
        if session.state.project.as_os_str().is_empty() {
            session.state.start = real(&event.folder);
            session.state.project = places::project_of(&event.folder, variables);
        }
        Ok(session)
    }

    pub(crate) fn at(path: PathBuf) -> io::Result<Self> {
        let mut options = File::options();
        let mut file = options
            .read(true)
            .write(true)
            .create(true)
            .mode(0o600)
            .open(&path)?;
        file.lock()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let state = serde_json::from_slice(&bytes).unwrap_or_default();
        Ok(Self { path, file, state })
    }

    /// The folder that it began in.
    pub fn start(&self) -> &Path {
        &self.state.start
    }

    /// The repository that it began in, or else that folder.
    pub fn project(&self) -> &Path {
        &self.state.project
    }

    /// When the hook last ran for `host`.
    pub fn last_event(folder: &Path, host: Host) -> Option<SystemTime> {
        let files = folder.join(host.name()).read_dir().ok()?.flatten();
        files
            .filter_map(|file| file.metadata().ok()?.modified().ok())
            .max()
    }

    /// Saves it, lets other processes have it, and gives the path to [open it again](Self::at).
    pub(crate) fn close(self) -> io::Result<PathBuf> {
        let bytes = serde_json::to_vec(&self.state)?;
        self.file.write_all_at(&bytes, 0)?;
        self.file.set_len(bytes.len() as u64)?;
        Ok(self.path)
    }

    /// The time by the clock that stamps files, which runs a little behind the system's.
    pub(crate) fn now(&self) -> io::Result<SystemTime> {
        let now = Timespec {
            tv_sec: 0,
            tv_nsec: UTIME_NOW,
        };
        let times = Timestamps {
            last_access: now,
            last_modification: now,
        };
        rustix::fs::futimens(&self.file, &times)?;
        self.file.metadata()?.modified()
    }

    /// The file that holds the workspace as the agent found it.
    pub(crate) fn baseline_path(&self) -> PathBuf {
        self.path.with_extension("baseline")
    }

    /// Removes the files of this host's sessions that have long been over.
    pub(crate) fn tidy_up(&self) {
        let files = self.path.parent().and_then(|folder| folder.read_dir().ok());
        for path in files
            .into_iter()
            .flatten()
            .flatten()
            .map(|file| file.path())
        {
            let age = path
                .metadata()
                .and_then(|it| it.modified())
                .map(|it| it.elapsed());
            if matches!(age, Ok(Ok(age)) if age > KEPT_FOR)
                && path.extension() == self.path.extension()
                && path != self.path
            {
                let _ = fs::remove_file(path.with_extension("baseline"));
                let _ = fs::remove_file(path);
            }
        }
    }
}
