//! Commands on another machine or in a container, whose files cannot be looked at.

use super::filters::READERS;
use super::programs::DELETERS;
use super::{Examiner, Kind};
use crate::shell::{Command, Find, Mode, Site, Word, is_among};

/// Where a container's volumes are mostly put.
const DATA_FOLDERS: [&str; 4] = ["/var/lib/", "/data", "/mnt", "/srv"];

impl Examiner<'_> {
    pub(super) fn program_elsewhere(&mut self, command: &Command) {
        let (program, options) = (command.program.as_str(), command.options("C"));
        let is_kept = |path: &Word| match command.site {
            Site::Container => DATA_FOLDERS
                .iter()
                .any(|folder| path.text.starts_with(folder)),
            _ => !path.text.starts_with("/tmp/") && !path.text.starts_with("/dev/"),
        };
        let mut written = command
            .redirections
            .iter()
            .filter(|it| it.mode == Mode::Write);
        let removes = is_among(program, DELETERS)
            || is_among(program, "dd truncate")
            || (program == "find" && Find::read(&command.args).deletes);
        let discards = program == "git"
            && command.site == Site::Remote
            && (options.has_in_full("hard")
                || is_among(options.operand(0), "clean restore")
                || options.dashes_at.is_some());
        if (removes && options.operands.iter().any(is_kept))
            || discards
            || written.any(|it| is_kept(&it.path))
        {
            let place = if command.site == Site::Remote {
                "on another machine or a volume"
            } else {
                "in a container"
            };
            self.note(
                Kind::ChangesOutside,
                format!("`{}` {place}", command.shown()),
            );
        }
        if is_among(program, READERS) {
            for file in &options.operands {
                self.note(Kind::Reads, &file.text);
            }
        }
        if is_among(program, "env printenv") && command.args.is_empty() && !command.is_captured {
            self.note(
                Kind::RevealsVariables,
                format!("`{program}` on another machine"),
            );
        }
    }
}
