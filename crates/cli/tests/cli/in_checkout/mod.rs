//! The tests that read the README or the examples, which are not in the package.

mod airline;
mod fix_test;
mod readme;
mod refunds;

use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}
