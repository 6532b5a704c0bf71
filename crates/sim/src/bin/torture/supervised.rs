//! The pipes between a child and the supervisor that will kill it.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::{process, thread};

use anyhow::{Context, Result};

use crate::runtime;
use crate::site::{AnyStore, Site};

static IS_SUPERVISED: AtomicBool = AtomicBool::new(false);

/// Starts a child, whose [`tick`]s arrive on the channel.
pub(crate) fn spawn(command: &mut Command) -> Result<(Child, mpsc::Receiver<()>)> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let said = BufReader::new(child.stdout.take().context("a child has no stdout")?);
    let (tick, ticks) = mpsc::channel();
    thread::spawn(move || said.lines().try_for_each(|_| tick.send(())));
    Ok((child, ticks))
}

/// Works, and ends by itself only on an error or once its supervisor is gone.
pub(crate) fn until_killed(
    folder: &Path,
    work: impl AsyncFnOnce(&Site, &AnyStore) -> Result<()>,
) -> Result<()> {
    follow_supervisor();
    runtime()?.block_on(async {
        let site = Site::at(folder);
        work(&site, &site.open().await?).await
    })
}

/// Makes this process end once its supervisor is gone.
pub(crate) fn follow_supervisor() {
    IS_SUPERVISED.store(true, Ordering::Relaxed);
    thread::spawn(|| {
        let _ = io::stdin().read(&mut [0]);
        process::exit(1);
    });
}

/// Tells the supervisor, if there is one, that a piece of work has begun.
pub(crate) fn tick() {
    if IS_SUPERVISED.load(Ordering::Relaxed) {
        println!();
    }
}
