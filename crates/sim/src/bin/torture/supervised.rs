//! A child's side of its pipes to the supervisor that will kill it.

use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{process, thread};

use anyhow::Result;
use stepgate_core::SqliteStore;

use crate::runtime;
use crate::site::Site;

static IS_SUPERVISED: AtomicBool = AtomicBool::new(false);

/// Works, and ends by itself only on an error or once its supervisor is gone.
pub(crate) fn until_killed(
    folder: &Path,
    work: impl AsyncFnOnce(&Site, &SqliteStore) -> Result<()>,
) -> Result<()> {
    IS_SUPERVISED.store(true, Ordering::Relaxed);
    thread::spawn(|| {
        let _ = io::stdin().read(&mut [0]);
        process::exit(1);
    });
    runtime()?.block_on(async {
        let site = Site::at(folder);
        work(&site, &site.open().await?).await
    })
}

/// Tells the supervisor, if there is one, that a piece of work has begun.
pub(crate) fn tick() {
    if IS_SUPERVISED.load(Ordering::Relaxed) {
        println!();
    }
}
