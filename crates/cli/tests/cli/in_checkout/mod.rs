//! The tests that read the manual or the examples, which are not in the package.

mod airline;
mod fix_test;
mod guides;
mod links;
mod page;
mod refunds;

use std::path::{Path, PathBuf};

pub(crate) use page::Page;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}
