//! What each released format stored, which must open, verify and resume for good.
//!
//! A file in `tests/formats` is never changed once it is released. To add a format, copy the newest
//! `project` folders, raise [`NEWEST`], and run these tests with `STEPGATE_KEEP_FORMAT=1`.

mod called;
mod inbox;
mod on_postgres;
mod proxied;
mod reading;
mod sqlite;
mod writing;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use stepgate_core::journal::Event;

use crate::support::Project;

const NEWEST: u32 = 2;

/// Agents' runs, with every kind of event.
const RUNS: Sample = Sample {
    folder: ".",
    configs: &["stepgate.toml", "asking.toml", "planned.toml", "team.toml"],
    files: &["checkpoint"],
    fill: writing::fill,
    go_on: reading::open_verify_and_resume,
};

/// Takes up each format's runs and calls, and checks that they hold every kind of event between them.
fn open_every_format(released: impl Fn(&Sample, u32) -> Project) {
    let mut kinds = BTreeSet::new();
    for (sample, since) in [(&RUNS, 1), (&called::SAMPLE, called::SINCE)] {
        for format in since..=NEWEST {
            kinds.extend((sample.go_on)(&released(sample, format)));
        }
    }
    let all = BTreeSet::from_iter(Event::KINDS.iter().map(|&kind| kind.to_owned()));
    assert_eq!(kinds, all);
}

/// One database and the files beside it, which each format has for each store.
struct Sample {
    /// Where it is in a format's folder.
    folder: &'static str,
    configs: &'static [&'static str],
    /// What is written beside the database.
    files: &'static [&'static str],
    fill: fn(&Project),
    /// Checks it and takes its runs further. It gives the kinds of event whose fields it checked.
    go_on: fn(&Project) -> BTreeSet<String>,
}

impl Sample {
    fn path(&self, format: u32, file: &str) -> PathBuf {
        let path = format!("tests/formats/{format}/{}/{file}", self.folder);
        Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
    }

    /// The configs and tools that its runs were made with.
    fn project(&self, format: u32) -> Project {
        let project = Project::empty();
        project.copy_in(&self.path(format, "project"), "");
        project
    }

    /// Keeps what today's program has written to `project` as the newest sample, if that is asked for.
    fn keep(&self, project: &Project, store: &str, dump: impl FnOnce() -> String) {
        if std::env::var_os("STEPGATE_KEEP_FORMAT").is_none() {
            return;
        }
        let kept = |ending: &str| self.path(NEWEST, &format!("{store}.{ending}"));
        std::fs::write(kept("sql"), dump()).unwrap();
        for file in self.files {
            std::fs::write(kept(file), project.read(file)).unwrap();
        }
    }

    /// The text of its database. Its other files are put in `project`.
    fn take(&self, project: &Project, format: u32, store: &str) -> String {
        let read =
            |ending: &str| std::fs::read_to_string(self.path(format, &format!("{store}.{ending}")));
        for file in self.files {
            project.write(file, read(file).unwrap());
        }
        read("sql").unwrap()
    }
}

/// `project` has a database of the first format, and `format` says which it has now.
fn read_and_then_write(project: &Project, format: impl Fn() -> u32) {
    let run = project.run("runs --status waiting --json").json()[0]["id"].take();
    for command in [
        "approvals",
        "verify",
        "export jsonl",
        "recheck",
        "check --against-open",
    ] {
        project.run(command).exits(0);
    }
    for command in ["show", "events", "verify"] {
        project.run(&format!("{command} {run}")).exits(0);
    }
    assert_eq!(format(), 1);
    project.run(&format!("cancel {run}")).exits(0);
    assert_eq!(format(), 2);
}

/// Approves the first request that `run` or a child of it waits on.
#[track_caller]
fn approve(project: &Project, run: &str, flags: &str) {
    let asked = project.run(&format!("show {run} --json")).json()["approvals"][0].take();
    let (run, hash) = (&asked["run"], &asked["hash"]);
    project
        .run(&format!("approve {run} --hash {hash} {flags}"))
        .exits(0);
}
