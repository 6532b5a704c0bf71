//! Following the symbolic links in a path.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

/// Linux follows no more in one path.
const MAX_LINKS: usize = 40;

/// Where an absolute path leads. Unlike with `canonicalize`, it need not exist yet, and neither need
/// the target of a link.
pub fn follow_links(path: &Path) -> Option<PathBuf> {
    let parts = |path: &Path| {
        let parts = path.components().rev();
        let parts = parts.filter(|part| *part != Component::CurDir);
        Vec::from_iter(parts.map(|part| part.as_os_str().to_owned()))
    };
    let (mut real, mut left, mut links) = (PathBuf::new(), parts(path), 0);
    while let Some(part) = left.pop() {
        if part == ".." {
            real.pop();
            continue;
        }
        real.push(part);
        match real.read_link().map_err(|error| error.kind()) {
            Ok(target) if links < MAX_LINKS => {
                links += 1;
                real.pop();
                left.extend(parts(&target));
            }
            // It is no link, or is not there.
            Err(ErrorKind::InvalidInput | ErrorKind::InvalidFilename) => {}
            Err(ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            _ => return None,
        }
    }
    Some(real)
}
