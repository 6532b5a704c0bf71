//! Databases as each released format stored them, which must open, verify and resume for good.
//!
//! A folder of `tests/formats` is never changed once it is released. To add one, copy the newest
//! `project`, raise [`NEWEST`], and run these tests with `STEPGATE_KEEP_FORMAT=1`.

mod on_postgres;
mod reading;
mod sqlite;
mod writing;

use std::path::{Path, PathBuf};

use crate::support::Project;

const NEWEST: u32 = 1;
const CONFIGS: [&str; 4] = ["stepgate.toml", "asking.toml", "planned.toml", "team.toml"];

fn sample(format: u32, file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/formats/{format}/{file}"))
}

/// The configs and tools that a format's runs were made with.
fn project(format: u32) -> Project {
    let project = Project::empty();
    project.copy_in(&sample(format, "project"), "");
    project
}

/// Keeps what today's program has written to `project` as the newest sample, if that is asked for.
fn keep(project: &Project, store: &str, dump: impl FnOnce() -> String) {
    if std::env::var_os("STEPGATE_KEEP_FORMAT").is_some() {
        let file = |ending| sample(NEWEST, &format!("{store}.{ending}"));
        std::fs::write(file("sql"), dump()).unwrap();
        std::fs::write(file("checkpoint"), project.read("checkpoint")).unwrap();
    }
}

/// The text of a sample's database. Its checkpoint is put in `project`.
fn take(project: &Project, format: u32, store: &str) -> String {
    let read = |ending| std::fs::read_to_string(sample(format, &format!("{store}.{ending}")));
    project.write("checkpoint", read("checkpoint").unwrap());
    read("sql").unwrap()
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
