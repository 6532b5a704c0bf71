//! A repository at one moment, and what differs between two moments.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use stepgate_core::Digest;

/// A hash of each file, by its path from the workspace.
pub(crate) type Files = BTreeMap<String, Digest>;

pub(crate) struct State {
    /// The branch and the commit.
    pub(super) head: String,
    /// What Git tracks or does not ignore, within the workspace and in the rest of the repository.
    pub(super) inside: Files,
    pub(super) outside: Files,
    /// What is protected, whether or not Git sees it.
    pub(super) protected: Files,
}

#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub(crate) has_head_moved: bool,
    pub(crate) inside: Vec<String>,
    pub(crate) outside: Vec<String>,
    pub(crate) protected: Vec<String>,
}

impl State {
    pub(crate) fn changes_since(&self, earlier: &Self) -> Changes {
        Changes {
            has_head_moved: self.head != earlier.head,
            inside: differing(&self.inside, &earlier.inside),
            outside: differing(&self.outside, &earlier.outside),
            protected: differing(&self.protected, &earlier.protected),
        }
    }

    /// One hash of all of it.
    pub(crate) fn digest(&self) -> Digest {
        let all = json!([self.head, self.inside, self.outside, self.protected]);
        Digest::of(all.to_string().as_bytes())
    }

    /// One hash of the files that the CLI is meant to change.
    pub(crate) fn work(&self) -> Digest {
        Digest::of(json!(self.inside).to_string().as_bytes())
    }

    /// The files that the CLI must not change.
    pub(crate) fn off_limits(&self) -> impl Iterator<Item = (&String, &Digest)> {
        self.outside.iter().chain(&self.protected)
    }
}

impl Changes {
    /// Every path, once and in order.
    pub(crate) fn paths(&self) -> BTreeSet<&String> {
        self.inside.iter().chain(self.off_limits()).collect()
    }

    pub(crate) fn off_limits(&self) -> impl Iterator<Item = &String> {
        self.protected.iter().chain(&self.outside)
    }
}

fn differing(now: &Files, earlier: &Files) -> Vec<String> {
    let paths: BTreeSet<_> = now.keys().chain(earlier.keys()).collect();
    let differs = |path: &&String| now.get(*path) != earlier.get(*path);
    paths.into_iter().filter(differs).cloned().collect()
}
