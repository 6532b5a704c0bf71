//! `cp`, `mv`, `rsync` and their kin.

use std::path::Path;

use super::files::text_of;
use super::{Examiner, Kind};
use crate::places::real;
use crate::shell::{Certainty, Command, Options, Word, is_among};

impl Examiner<'_> {
    pub(super) fn copier(&mut self, command: &Command) {
        let program = command.program.as_str();
        let options = command.options(match program {
            "rsync" => "e f exclude include filter rsh exclude-from files-from",
            "scp" => "i P o F J l c",
            "install" => "t m o g target-directory",
            _ => "t S target-directory suffix",
        });
        let here = Word::exact(".");
        let folder = options.value("t target-directory");
        let (into, sources) = match (folder, &options.operands[..]) {
            (_, folders) if program == "install" && options.has("d") => {
                return self.each(command, folders, Self::make_folder);
            }
            _ if program == "rsync" && options.has("n dry-run") => return,
            (Some(folder), sources) => (folder, sources),
            (None, link @ [_]) if program == "ln" => (&here, link),
            (None, [sources @ .., last]) if !sources.is_empty() => (last, sources),
            _ => return,
        };
        let is_remote = |word: &Word| {
            let first = word.text.split('/').next().unwrap_or_default();
            is_among(program, "rsync scp") && first.contains(':')
        };
        if is_remote(into) {
            self.note(Kind::ChangesOutside, &into.text);
            return self.each(command, sources, Self::read);
        }
        let into = command.path(into);
        let is_folder = folder.is_some()
            || sources.len() > 1
            || into.text.ends_with('/')
            || Path::new(&into.text).is_dir();
        let is_into_folder = is_folder && !options.has("T no-target-directory");
        for written in sources {
            let is_contents =
                written.text.ends_with("/.") || (program == "rsync" && written.text.ends_with('/'));
            let source = command.path(written);
            let each = if source.certainty == Certainty::Glob
                && source.search().is_none()
                && is_into_folder
            {
                source
                    .matches()
                    .iter()
                    .map(|path| path.as_path().into())
                    .collect()
            } else {
                vec![source]
            };
            for source in each {
                let mut to = into.clone();
                if is_into_folder && !is_contents {
                    let name = source
                        .pattern
                        .trim_end_matches('/')
                        .rsplit('/')
                        .next()
                        .unwrap_or("*");
                    let name = if source.is_exact() {
                        Word::exact(source.name())
                    } else {
                        Word::unquoted(name)
                    };
                    to = to.then(&Word::exact("/")).then(&name);
                }
                let source = if is_remote(written) {
                    Word::unknown(&written.text)
                } else {
                    source
                };
                self.copy(command, &options, &source, &to);
            }
        }
    }

    fn copy(&mut self, command: &Command, options: &Options, source: &Word, to: &Word) {
        let program = command.program.as_str();
        let is_move = program == "mv" || options.has_in_full("remove-source-files");
        let is_backup = to.text.starts_with(&format!("{}.", source.text));
        if is_move {
            self.move_away(source, to);
        } else if program != "ln" && !is_backup {
            self.read(source);
        }
        let deletes =
            program == "rsync" && command.args.iter().any(|it| it.text.starts_with("--del"));
        let keeps = match program {
            "ln" => !options.has("f force"),
            _ => options.has("n b no-clobber backup ignore-existing"),
        };
        let from = Path::new(&source.text);
        let is_written_first = self
            .found
            .reach
            .named
            .iter()
            .any(|named| real(from) == *named);
        if deletes {
            self.delete(to);
        } else if keeps || (to.is_unknown() && !is_move) {
            self.edit(to);
        } else if is_written_first {
            self.replace_with_earlier_output(source, to);
        } else if !source.is_exact() {
            // Which file goes where is not known, as in a loop that renames files.
            self.edit(to);
        } else if from.is_dir() && to.is_exact() {
            self.overlay(from, Path::new(&to.text));
        } else {
            self.replace(to, text_of(from).as_deref());
        }
    }

    /// An earlier command of the line writes `source`. If that reads `to`, this is how it is edited.
    fn replace_with_earlier_output(&mut self, source: &Word, to: &Word) {
        let earlier = self
            .found
            .commands
            .split_last()
            .map_or(&[][..], |(_, earlier)| earlier);
        let is = |command: &Command, word: &Word, path: &Word| {
            command.path(word).tidied() == path.clone().tidied()
        };
        let mut redirections = earlier
            .iter()
            .flat_map(|it| it.redirections.iter().map(move |one| (it, one)));
        let is_edit = earlier
            .iter()
            .any(|it| it.args.iter().any(|arg| is(it, arg, to)))
            || redirections.clone().any(|(it, one)| is(it, &one.path, to));
        let written = redirections.find(|(it, one)| is(it, &one.path, source));
        let content = written.and_then(|(_, one)| one.content.clone());
        if is_edit {
            self.edit(to);
        } else {
            self.replace(to, content.as_deref());
        }
    }
}
