//! Editing a config without disturbing the rest of its text.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use stepgate_config::Config;
use toml_edit::{Array, DocumentMut, Item, value};

use crate::exit::{Failure, Result};
use crate::replace::replace;

const NEW_FILE_MODE: u32 = 0o600;

pub(crate) fn read_config(path: &Path) -> Result<DocumentMut> {
    // An edit needs a file of the right shape.
    Config::load(path)?;
    let parsed = fs::read_to_string(path)?.parse::<DocumentMut>();
    parsed.map_err(|error| Failure::bad_file(path, error.message()))
}

pub(crate) fn write_config(path: &Path, document: &DocumentMut) -> Result<()> {
    let mode = fs::metadata(path).map_or(NEW_FILE_MODE, |found| found.permissions().mode());
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    replace(&target, mode, |file| write!(file, "{document}"))
}

/// Adds `name` to the array `key` of a table, unless it is there.
pub(crate) fn add_name(table: &mut Item, key: &str, name: &str) {
    if let Some(names) = table[key].or_insert(value(Array::new())).as_array_mut()
        && names.iter().all(|known| known.as_str() != Some(name))
    {
        names.push(name);
    }
}
