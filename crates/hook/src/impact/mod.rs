//! What a call would do: which files it reads and changes, and what would be lost with them.
//!
//! This only finds facts. The [rules](crate::Rules) say which of them need a person.
//! `files` has the steps that all programs share. The other modules know what each kind of program does.

mod copies;
mod databases;
mod elsewhere;
mod files;
mod filters;
mod git;
mod network;
mod programs;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::places::Places;
use crate::shell::{Command, Script, Site, Variables, Word};
use crate::work::{Authorship, Finder, Reach, Span};
pub(crate) use variables::is_secret;

/// A list of losses is cut after this many. The first is enough for a rule, and a person reads no more.
const MAX_LOSSES: usize = 20;
const MAX_PATHS: usize = 5000;
const MAX_ALIAS_DEPTH: usize = 4;

/// One kind of thing that a call may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Reads,
    Writes,
    Deletes,
    ChangesOutside,
    ChangesStepgate,
    MayChangeStepgate,
    DiscardsUncommitted,
    DiscardsCommits,
    ErasesHistory,
    RewritesSharedHistory,
    DestroysData,
    RevealsVariables,
    SendsAuthenticated,
    Unclear,
    /// These two carry what a rule of this machine's has found to a server, which does not have that rule.
    AskedByLocalRule,
    DeniedByLocalRule,
}

/// For each kind, what it applies to.
pub(crate) type Impact = BTreeMap<Kind, BTreeSet<String>>;

/// The examination of one call.
pub(crate) struct Examiner<'a> {
    places: &'a Places,
    variables: &'a Variables,
    authorship: &'a mut Authorship,
    /// The agent's calls that have not ended.
    running: &'a [Span],
    finder: Finder,
    found: Findings,
    /// For each path that an earlier command of the line moves something to, where that is now.
    moved: Vec<(PathBuf, PathBuf)>,
    /// What earlier commands of the line do to each repository, by its top folder.
    earlier: BTreeMap<PathBuf, git::Earlier>,
    depth: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub(crate) commands: Vec<Command>,
    pub(crate) impact: Impact,
    pub(crate) reach: Reach,
    /// The user's files whose unsaved work it would discard.
    pub(crate) discarded: Vec<String>,
    /// The files of the user's commits that it would undo or amend. They are clean until it runs.
    pub(crate) taken_apart: Vec<PathBuf>,
}

impl Findings {
    /// Whether the call surely changes nothing.
    pub(crate) fn is_read_only(&self) -> bool {
        let is_a_read = |kind: &Kind| matches!(kind, Kind::Reads | Kind::RevealsVariables);
        !self.reach.is_opaque && self.impact.keys().all(is_a_read)
    }
}

impl<'a> Examiner<'a> {
    pub(crate) fn new(
        places: &'a Places,
        variables: &'a Variables,
        disposable: &[String],
        authorship: &'a mut Authorship,
        running: &'a [Span],
    ) -> Self {
        Self {
            places,
            variables,
            authorship,
            running,
            finder: Finder::new(&places.project, disposable),
            found: Findings::default(),
            moved: Vec::new(),
            earlier: BTreeMap::new(),
            depth: 0,
        }
    }

    pub(crate) fn finish(self) -> Findings {
        self.found
    }

    /// Examines a command line that starts in `folder`.
    pub(crate) fn shell(&mut self, text: &str, folder: Word) {
        if self.depth == MAX_ALIAS_DEPTH {
            return self.note(Kind::Unclear, "it runs itself");
        }
        self.depth += 1;
        let script = Script::read(text, folder, self.variables);
        for why in script.unclear {
            self.may_write_anything();
            self.note(Kind::Unclear, why);
        }
        for command in script.commands {
            self.found.commands.push(command.clone());
            self.database_client(&command);
            match command.site {
                Site::Here => self.program(&command),
                Site::Remote | Site::Container => self.program_elsewhere(&command),
            }
        }
        self.depth -= 1;
    }

    /// For a tool that may write any file.
    pub(crate) fn may_write_anything(&mut self) {
        self.found.reach.is_opaque = true;
        self.found.reach.may_edit = true;
    }

    pub(crate) fn note(&mut self, kind: Kind, what: impl Into<String>) {
        let listed = self.found.impact.entry(kind).or_default();
        match kind {
            Kind::Reads | Kind::Writes | Kind::Deletes if listed.len() == MAX_PATHS => {
                self.note(Kind::Unclear, format!("it names over {MAX_PATHS} files"));
            }
            Kind::Reads | Kind::Writes | Kind::Deletes => drop(listed.insert(what.into())),
            _ if listed.len() >= MAX_LOSSES => drop(listed.insert("…".to_owned())),
            _ => drop(listed.insert(what.into())),
        }
    }
}
