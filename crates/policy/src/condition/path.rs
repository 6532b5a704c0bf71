//! `within`, `realPaths` and `isOnDisk`: where a path really leads.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepgate_core::{Json, Lookups};
use stepgate_text::follow_links;

pub(super) const DISK: &str = "@disk";

/// Linux opens no longer path.
const MAX_PATH_BYTES: usize = 4096;

/// The file system, as one verdict sees it. Each look is recorded with the verdict.
#[derive(Debug)]
pub(super) struct Disk {
    pub(super) lookups: Lookups,
    /// Where the call's tool may start a relative path from. The first is the folder that it runs in.
    pub(super) folders: Vec<PathBuf>,
}

/// Somewhere that a path may lead.
#[derive(PartialEq, Deserialize, Serialize)]
pub(super) struct Place {
    pub(super) path: String,
    pub(super) exists: bool,
}

impl Disk {
    /// Every place that a tool may take `path` for. Some strip spaces and quotes from it first.
    pub(super) fn places(&self, path: &str) -> Vec<Place> {
        if path.len() > MAX_PATH_BYTES {
            return Vec::new();
        }
        let look = || {
            let (mut places, bare) = (Vec::new(), path.trim().trim_matches(['"', '\'']));
            let (start, parts) = tidy(bare, &['/']);
            for reading in [path, bare, &joined(start, &parts)] {
                for folder in &self.folders {
                    let place = real_path(reading, folder).map(|path| Place {
                        exists: Path::new(&path).exists(),
                        path,
                    });
                    places.extend(place.filter(|place| !places.contains(place)));
                }
            }
            Json::encode(&places).unwrap_or_default()
        };
        let seen = self.lookups.observe(&format!("places {path}"), look);
        seen.decode().unwrap_or_default()
    }

    /// Whether `path` is certainly `folder` or inside it. This is false if only one of the two is
    /// absolute.
    pub(super) fn within(&self, path: &str, folder: &str) -> Result<bool, &'static str> {
        if path.contains('\0') || path.len() > MAX_PATH_BYTES {
            return Ok(false);
        }
        // A tool may take `\` for a separator or for a letter, and may work `..` out before the system
        // follows links or leave it to the system. All readings must agree.
        let mut readings = vec![(path.to_owned(), folder.to_owned())];
        let mut is_written_inside = true;
        for separators in [&['/'][..], &['/', '\\']] {
            let ((start, path), (base, folder)) =
                (tidy(path, separators), tidy(folder, separators));
            if start != base {
                return Ok(false);
            }
            let rest = path.strip_prefix(&*folder);
            is_written_inside &= rest.is_some_and(|rest| !rest.contains(&".."));
            if !matches!(start, "/" | "." | "~") {
                readings.clear();
            } else {
                readings.push((joined(start, &path), joined(base, &folder)));
            }
        }
        if readings.is_empty() {
            return Ok(is_written_inside);
        }
        for (path, folder) in &readings {
            let folder = self.real(folder)?;
            if !self.real(path)?.starts_with(&folder) {
                return Ok(false);
            }
            // A link outside the folder may lead into it. Reading the link reaches inside, but replacing
            // it does not, so neither answer is safe.
            let parent = Path::new(path).parent().and_then(Path::to_str);
            if !is_written_inside && !self.real(parent.unwrap_or(path))?.starts_with(&folder) {
                return Err("`within` found a link outside the folder that leads into it");
            }
        }
        Ok(true)
    }

    fn real(&self, path: &str) -> Result<PathBuf, &'static str> {
        let look = || real_path(path, self.folders.first()?);
        let name = format!("path {path}");
        let real = self.lookups.observe(&name, || Value::from(look()).into());
        let real = real.value().as_str().map(PathBuf::from);
        real.ok_or("`within` cannot tell where a path leads: it has too many links, or a folder on its way cannot be read")
    }
}

fn real_path(path: &str, folder: &Path) -> Option<String> {
    let whole = match path.strip_prefix('~') {
        Some(rest) => std::env::home_dir()?.join(rest.trim_start_matches('/')),
        None => std::path::absolute(folder.join(".").join(path)).ok()?,
    };
    follow_links(&whole)?.into_os_string().into_string().ok()
}

/// What a path starts from, and its parts. `..` is left only where it climbs above that start.
fn tidy<'a>(path: &'a str, separators: &[char]) -> (&'a str, Vec<&'a str>) {
    let mut written = path.split(separators).peekable();
    let is_start = |first: &&str| first.starts_with('~') || first.get(1..2) == Some(":");
    let start = if path.starts_with(separators) {
        "/"
    } else {
        written.next_if(is_start).unwrap_or(".")
    };
    let mut parts = Vec::new();
    for part in written {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if start == "/" => {}
            _ => parts.push(part),
        }
    }
    (start, parts)
}

fn joined(start: &str, parts: &[&str]) -> String {
    match start {
        "/" => format!("/{}", parts.join("/")),
        "~" => format!("~/{}", parts.join("/")),
        _ => parts.join("/"),
    }
}
