//! The ways in which a call may touch a file, and what each would cost. Every path is absolute.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::{Examiner, Kind};
use crate::places::{Zone, is_harmless_device, real, real_but_last};
use crate::repository::{self, Git};
use crate::shell::{Certainty, Word, is_among};
use crate::work::{SURVEY_BUDGET, Unsaved};

/// How many entries of folders are read to find what a deletion would lose.
pub(super) const LOSS_BUDGET: usize = 100_000;
const MAX_COMPARED_MIB: u64 = 4;
/// What in a `.git` folder holds the repository's history.
const HISTORY: &str = "objects refs reftable logs packed-refs HEAD index modules worktrees lfs";

/// A file or folder that a word stands for.
struct Target {
    path: PathBuf,
    /// If it is the folder of a search, the names that are found in it.
    names: Option<Pattern>,
}

impl Target {
    fn covers(&self, file: &Path) -> bool {
        let Ok(inside) = file.strip_prefix(&self.path) else {
            return false;
        };
        let parts = self.path.file_name().into_iter().chain(inside);
        let mut parts = parts.map(|part| part.to_string_lossy());
        (self.names.as_ref()).is_none_or(|names| parts.any(|part| names.matches(&part)))
    }
}

impl Examiner<'_> {
    /// Its content is shown, copied or sent.
    pub(crate) fn read(&mut self, word: &Word) {
        if word.is_unknown() || is_harmless_device(&word.text) {
            return;
        }
        let mut paths = word.matches();
        if paths.is_empty() {
            paths.push(word.text.clone().into());
        }
        for path in paths {
            let path = [real_but_last(&path), real(&path)];
            // The agent knows what it has written.
            if !self.authorship.has_written(&path[1]) {
                for path in path {
                    self.note(Kind::Reads, self.places.shown(&path));
                }
            }
        }
    }

    /// It is made, added to or changed in part.
    pub(crate) fn edit(&mut self, word: &Word) {
        for target in self.targets(word, real) {
            self.write(&target);
        }
        // A path that is not known is still taken to be the agent's to write.
        if word.certainty > Certainty::Glob {
            self.may_write_anything();
        }
    }

    /// Only its owner, its mode or the like changes.
    pub(super) fn adjust(&mut self, word: &Word, is_recursive: bool) {
        if is_recursive {
            self.must_be_known(word);
        }
        for target in self.targets(word, real) {
            self.write(&target);
        }
    }

    /// Files that are not known are put into this folder.
    pub(super) fn fill(&mut self, folder: &Word) {
        for target in self.targets(folder, real) {
            if !self.places.is_temporary_root(&target.path) {
                self.check_place(&target, Kind::Writes, false);
            }
        }
    }

    /// A folder is made, if it is not there.
    pub(crate) fn make_folder(&mut self, word: &Word) {
        let path = real(Path::new(&word.text));
        if word.is_exact() && !path.exists() {
            self.edit(word);
            let first_new = path.ancestors().take_while(|it| !it.exists()).last();
            self.found
                .reach
                .named
                .extend(first_new.map(|it| it.display().to_string()));
        }
    }

    /// All its content gives way to `content`. That is only an edit if most of its lines stay.
    pub(crate) fn replace(&mut self, word: &Word, content: Option<&str>) {
        self.must_be_known(word);
        // A name with a part that is not known, such as a date, is taken to be a new one.
        for target in self
            .targets(word, real)
            .into_iter()
            .filter(|_| word.certainty <= Certainty::Glob)
        {
            let is_edit = content.is_some_and(|it| keeps_most(&target.path, it));
            if target.names.is_some() || (target.path.is_file() && !is_edit) {
                self.lose(&target);
            }
        }
        self.edit(word);
    }

    /// What is at `from` is copied over `to`, which may both be folders.
    pub(super) fn overlay(&mut self, from: &Path, to: &Path) {
        let to = real(to);
        if self.places.zone(&to) == Zone::Project {
            for file in self.finder.below(&to, LOSS_BUDGET) {
                let inside = file.path.strip_prefix(&to).into_iter().flatten();
                let new: PathBuf = from.iter().chain(inside).collect();
                if new.is_file() && !text_of(&new).is_some_and(|it| keeps_most(&file.path, &it)) {
                    self.discard(&file);
                }
            }
        }
        self.edit(&to.as_path().into());
    }

    /// A program removes this among other files that it has found by itself.
    pub(super) fn sweep_up(&mut self, path: &Path) {
        let target = Target {
            path: real_but_last(path),
            names: None,
        };
        self.note(Kind::Deletes, self.places.shown(&target.path));
        self.check_swept(&target.path);
        self.lose(&target);
    }

    pub(super) fn check_swept(&mut self, path: &Path) {
        for file in self
            .places
            .guarded
            .iter()
            .filter(|file| file.starts_with(path) && file.exists())
        {
            self.note(Kind::MayChangeStepgate, self.places.shown(file));
        }
    }

    pub(crate) fn delete(&mut self, word: &Word) {
        self.must_be_known(word);
        for target in self.targets(word, real_but_last) {
            self.check_place(&target, Kind::Deletes, true);
            self.lose(&target);
            for (to, from) in self.moved.clone() {
                if target.covers(&to) {
                    self.lose(&Target {
                        path: from,
                        names: None,
                    });
                }
            }
        }
    }

    /// It is moved to `to`, where it is as much the user's as before.
    pub(crate) fn move_away(&mut self, word: &Word, to: &Word) {
        if to.text == "/dev/null" {
            return self.delete(word);
        }
        for target in self.targets(word, real_but_last) {
            self.check_place(&target, Kind::Deletes, true);
            if target.path == self.places.project {
                self.note(Kind::ChangesOutside, self.places.shown(&target.path));
            }
            let mut to = real(Path::new(&to.text));
            if !word.is_exact() {
                to.set_file_name(target.path.file_name().unwrap_or_default());
            }
            if self.places.zone(&target.path) != Zone::Outside {
                self.survey(&target.path);
                for file in Vec::from_iter(self.authorship.users_below(&target.path)) {
                    let inside = file.strip_prefix(&target.path).into_iter().flatten();
                    (self.authorship).note_as_users(&to.iter().chain(inside).collect::<PathBuf>());
                }
                self.found.reach.moved_to.push(to.display().to_string());
                self.moved.push((to, target.path));
            }
        }
    }

    /// A tool that is not known here is given this path, which may be another machine's.
    pub(crate) fn mention(&mut self, word: &Word, is_read: bool) {
        for target in self.targets(word, real) {
            if !is_read {
                self.check_guarded(&target, true);
            } else if target.path.is_file() {
                self.read(word);
            }
        }
    }

    fn must_be_known(&mut self, word: &Word) {
        if word.is_unknown() {
            self.note(
                Kind::Unclear,
                format!("cannot tell which path `{}` is", word.text),
            );
        }
    }

    fn targets(&self, word: &Word, resolve: fn(&Path) -> PathBuf) -> Vec<Target> {
        let whole = |path: &Path| Target {
            path: resolve(path),
            names: None,
        };
        if word.is_unknown() || is_harmless_device(&word.text) {
            return Vec::new();
        }
        if word.is_exact() {
            return vec![whole(Path::new(&word.text))];
        }
        let (folder, rest) = word.fixed_part();
        let folder = real(&folder);
        let first = rest.split('/').find(|part| *part != "**").unwrap_or("*");
        let is_scratch = self.places.is_temporary_root(&folder) && first != "*";
        if let Some((_, names)) = word.search() {
            let path = if is_scratch {
                folder.join(first)
            } else {
                folder
            };
            let names = Some(names);
            return vec![Target { path, names }];
        }
        let mut targets = Vec::from_iter(word.matches().iter().map(|path| whole(path)));
        // An earlier command of the line may yet make what it matches.
        if !is_scratch && self.places.zone(&folder) == Zone::Outside {
            targets.truncate(100);
            targets.push(Target {
                path: folder,
                names: Pattern::new(first).ok(),
            });
        }
        targets
    }

    fn write(&mut self, target: &Target) {
        self.check_place(target, Kind::Writes, false);
        if target.names.is_some() {
            self.may_write_anything();
        } else {
            if self.places.zone(&target.path) == Zone::Project {
                self.survey(&target.path);
            }
            self.found
                .reach
                .named
                .push(target.path.display().to_string());
        }
    }

    /// Lists a change, and what is wrong with its place.
    fn check_place(&mut self, target: &Target, kind: Kind, is_removed: bool) {
        let (places, path) = (self.places, &target.path);
        let shown = match &target.names {
            Some(names) => places.shown(&path.join("**").join(names.as_str())),
            None => places.shown(path),
        };
        self.note(kind, &shown);
        self.check_guarded(target, is_removed);
        let is_agents = || path.ancestors().any(|folder| self.is_agents_folder(folder));
        if places.zone(path) == Zone::Outside && !is_agents() {
            self.note(Kind::ChangesOutside, &shown);
        }
        if let Some(store) = path.ancestors().find(|folder| folder.ends_with(".git")) {
            let inside = path
                .strip_prefix(store)
                .ok()
                .and_then(|it| it.iter().next()?.to_str());
            let holds_history =
                inside.is_none_or(|name| is_among(name, HISTORY)) && !shown.ends_with(".lock");
            if holds_history && store.is_dir() && !self.authorship.has_made(store) {
                self.note(Kind::ErasesHistory, shown);
            }
        }
    }

    /// A folder outside the project is the agent's if it made that on purpose, which a person allowed.
    fn is_agents_folder(&self, folder: &Path) -> bool {
        !self.places.holds_the_work(folder)
            && folder.is_dir()
            && self.authorship.has_made_by_name(folder)
    }

    fn check_guarded(&mut self, target: &Target, is_removed: bool) {
        let is_by_name = target.names.as_ref().is_some_and(|it| it.as_str() != "*");
        // To remove the whole project is a matter for a person, and another rule asks one.
        let takes_all = is_removed && !self.places.holds_the_work(&target.path);
        let is_below =
            |file: &Path| (takes_all || is_by_name) && target.covers(file) && file.exists();
        for file in &self.places.guarded {
            let is_among_others = !target.path.starts_with(file) && target.names.is_some();
            if target.path.starts_with(file) || is_below(file) {
                let kind = if is_among_others {
                    Kind::MayChangeStepgate
                } else {
                    Kind::ChangesStepgate
                };
                self.note(kind, self.places.shown(file));
            }
        }
    }

    /// Lists the user's unsaved work that goes with `target`.
    fn lose(&mut self, target: &Target) {
        let mut unsaved = match self.places.zone(&target.path) {
            Zone::Outside => return,
            Zone::Scratch if !repository::is_top(&target.path) => Vec::new(),
            _ => self.finder.below(&target.path, LOSS_BUDGET),
        };
        // Where nothing is kept on purpose, the agent may have put a file of the user's.
        let moved_here = self
            .authorship
            .moved_below(&target.path)
            .filter(|path| path.exists());
        unsaved.extend(moved_here.map(Unsaved::untracked));
        for file in unsaved.iter().filter(|file| target.covers(&file.path)) {
            self.discard(file);
        }
    }

    pub(super) fn discard(&mut self, file: &Unsaved) {
        if self.authorship.is_agents(file) {
            return;
        }
        let (shown, top) = (self.places.shown(&file.path), file.path.parent());
        if !file.is_repository() {
            self.note(Kind::DiscardsUncommitted, shown);
            self.found.discarded.push(file.path.display().to_string());
        } else if let Some(git) = top
            .filter(|it| *it != self.places.project)
            .and_then(Git::at)
        {
            self.drop_commits(&git, &["--all", "--not", "--remotes"], &shown);
        } else {
            self.note(Kind::ErasesHistory, shown);
        }
    }

    /// Notes the user's unsaved files at or below `path`, before the agent's writes hide whose they are.
    fn survey(&mut self, path: &Path) {
        if path.symlink_metadata().is_ok() {
            let unsaved = self.finder.below(path, SURVEY_BUDGET);
            self.authorship.survey(path, &unsaved, self.running);
        }
    }
}

/// The text of a file that is small enough to compare.
pub(super) fn text_of(path: &Path) -> Option<String> {
    let read = || stepgate_text::file::read(path, MAX_COMPARED_MIB).ok();
    path.is_file().then(read)?
}

fn keeps_most(path: &Path, content: &str) -> bool {
    let kept = HashSet::<&str>::from_iter(content.lines().map(str::trim));
    text_of(path).is_some_and(|text| {
        let lines = Vec::from_iter(text.lines().map(str::trim).filter(|it| !it.is_empty()));
        2 * lines.iter().filter(|line| kept.contains(*line)).count() >= lines.len()
    })
}
