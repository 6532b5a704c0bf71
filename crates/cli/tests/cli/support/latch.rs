//! Holds a tool in the middle of its work.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use super::{Project, eventually};

/// While this exists, `refund` pays and then blocks. Dropping it frees a tool that was orphaned.
pub(crate) struct Latch {
    pipe: File,
    reached: PathBuf,
}

impl Latch {
    pub(crate) fn new(project: &Project) -> Self {
        let path = project.path("latch");
        assert!(
            Command::new("mkfifo")
                .arg(&path)
                .status()
                .unwrap()
                .success()
        );
        Self {
            // With both ends open here, neither side blocks on opening it.
            pipe: File::options().read(true).write(true).open(path).unwrap(),
            reached: project.path("reached"),
        }
    }

    pub(crate) fn wait_for_payment(&self) {
        eventually(|| self.reached.exists().then_some(()));
    }

    pub(crate) fn release(&self) {
        writeln!(&self.pipe).unwrap();
    }
}
