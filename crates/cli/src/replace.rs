//! Replacing a file in one step, so that a crash leaves the old one or the new.

use std::fs::Permissions;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::exit::{Failure, Result};

/// The new file holds what `fill` writes, and has `mode` whatever the umask.
pub(crate) fn replace(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let write = || -> io::Result<()> {
        let file = NamedTempFile::new_in(path.with_file_name("."))?;
        file.as_file()
            .set_permissions(Permissions::from_mode(mode))?;
        let mut text = BufWriter::new(file.as_file());
        fill(&mut text)?;
        text.into_inner()?.sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| {
        Failure::error(format!("cannot write {}: {}", path.display(), error.kind()))
    })
}
