//! What a Git command would do to commits.

use std::path::Path;

use super::GitCommand;
use crate::impact::{Examiner, Kind};
use crate::repository::{Commit, Git};
use crate::shell::{Word, is_among};

impl Examiner<'_> {
    /// Says whether `subcommand` is one of those that have a bearing on commits.
    pub(super) fn history_command(&mut self, subcommand: &str, git: &GitCommand<'_>) -> bool {
        let options = &git.options;
        let (first, head) = (options.operands.first(), Word::exact("HEAD"));
        let is_forced = options.has("f force");
        match subcommand {
            "reset" if options.has("hard merge keep") && first.is_some() => {
                self.move_branch(git, None, first)
            }
            "reset" if let Some(to) = first.filter(|it| it.is_exact()) => {
                self.take_apart(git, &format!("{}..HEAD", to.text));
            }
            "commit" if options.has("amend") => self.take_apart(git, "HEAD^!"),
            "checkout" | "switch" => self.switch(git),
            "branch" if options.has("r remotes") => {}
            "branch" if options.has("D") || (options.has("d delete") && is_forced) => {
                self.delete_refs(git, "--branches", &options.operands);
            }
            "branch" if options.has("M C") || (options.has("m c move copy") && is_forced) => {
                let from = first
                    .filter(|_| options.operands.len() > 1)
                    .unwrap_or(&head);
                self.move_branch(git, options.operands.last(), Some(from));
            }
            "branch" if is_forced && first.is_some() => {
                self.move_branch(git, first, options.operands.get(1).or(Some(&head)));
            }
            "tag" if options.has("d delete") => self.delete_refs(git, "--tags", &options.operands),
            "update-ref" => match first.and_then(|it| it.without("refs/heads/")) {
                Some(branch) if options.has("d") => self.delete_refs(git, "--branches", &[branch]),
                Some(branch) => self.move_branch(git, Some(&branch), options.operands.get(1)),
                None => self.cannot_tell(git),
            },
            "fetch" | "pull" => self.fetch(git),
            "stash" => self.stash(git),
            "push" if !options.has("n dry-run") => self.push(git),
            "filter-branch" | "filter-repo" if !options.has("analyze") => self.erase(git),
            "reflog" if is_among(options.operand(0), "expire delete drop") => self.erase(git),
            "prune" => self.erase(git),
            "gc" => {
                let is_soon = |when: &str| !when.ends_with("never") && !when.contains("week");
                let mut expiries = git.settings.iter().filter(|it| it.contains("expire"));
                if options.values("prune").any(|it| is_soon(&it.text))
                    || expiries.any(|it| is_soon(it))
                {
                    self.erase(git);
                }
            }
            _ => return is_among(subcommand, "reset commit branch tag push reflog"),
        }
        true
    }

    fn erase(&mut self, git: &GitCommand<'_>) {
        if !git.options.has_in_full("n dry-run") {
            self.note(Kind::ErasesHistory, format!("`{}`", git.whole.shown()));
        }
    }

    fn switch(&mut self, git: &GitCommand<'_>) {
        let (options, head) = (&git.options, Word::exact("HEAD"));
        let first = options.operands.first();
        if let Some(branch) = options.value("B C force-create") {
            self.move_branch(git, Some(branch), first.or(Some(&head)));
        }
        let named = first.filter(|_| options.operands.len() == 1 && options.dashes_at.is_none());
        let is_file = |word: &&Word| Path::new(&word.starting_at(&git.folder).text).is_file();
        let branch = options
            .value("b B c C create force-create orphan")
            .or(named.filter(|it| !is_file(it)));
        if let Some((branch, repository)) = branch.zip(self.repository_if_known(git)) {
            let earlier = self.earlier(&repository);
            (earlier.branch, earlier.tip) = (Some(branch.text.clone()), None);
        }
    }

    fn fetch(&mut self, git: &GitCommand<'_>) {
        if let Some(repository) = self.repository_if_known(git) {
            self.earlier(&repository).has_fetched = true;
        }
        let is_forced =
            |refspec: &&Word| refspec.text.starts_with('+') || git.options.has("f force");
        for refspec in git.options.from(1).iter().filter(is_forced) {
            if let Some((_, branch)) = refspec.split_once(':') {
                self.move_branch(
                    git,
                    Some(&branch.without("refs/heads/").unwrap_or(branch)),
                    None,
                );
            }
        }
    }

    /// The branch that is checked out when the command runs.
    pub(super) fn branch_by_then(&mut self, repository: &Git) -> Option<String> {
        self.earlier(repository)
            .branch
            .clone()
            .or_else(|| repository.current_branch())
    }

    /// The commit that `name` stands for when the command runs.
    pub(super) fn commit_by_then(&mut self, repository: &Git, name: &str) -> Option<String> {
        let earlier = self.earlier(repository).clone();
        let head = earlier.tip.or(earlier.branch);
        match name.strip_prefix("HEAD").zip(head) {
            Some((rest, head)) => repository.commit(&format!("{head}{rest}")),
            None => repository.commit(name),
        }
    }

    /// `branch`, or else the current one, is made to point at `to`. If that is not known, any commit of the
    /// branch may be left behind.
    fn move_branch(&mut self, git: &GitCommand<'_>, branch: Option<&Word>, to: Option<&Word>) {
        let Some(repository) = self.repository(git) else {
            return;
        };
        let name = branch
            .map(|it| it.text.clone())
            .or_else(|| self.branch_by_then(&repository));
        let tip = branch.map_or("HEAD".to_owned(), |it| format!("refs/heads/{}", it.text));
        let tip = self.commit_by_then(&repository, &tip);
        let kept = to
            .filter(|it| it.is_exact())
            .and_then(|it| self.commit_by_then(&repository, &it.text));
        if branch.is_none() {
            self.earlier(&repository).tip.clone_from(&kept);
        }
        let Some(tip) = tip else {
            if name.is_some_and(|name| name.contains('$') || name == "-") {
                self.cannot_tell(git);
            }
            return;
        };
        // A commit is not lost if the same change stays in another, as it does after a rebase.
        let range = kept.map_or_else(|| tip.clone(), |kept| format!("{kept}...{tip}"));
        let other = format!("--exclude={}", name.unwrap_or_default());
        let selection = [
            "--cherry-pick",
            "--right-only",
            &range,
            "--not",
            &other,
            "--branches",
            "--tags",
            "--remotes",
        ];
        self.drop_commits(&repository, &selection, "");
    }

    /// `kind` is `--branches` or `--tags`.
    fn delete_refs(&mut self, git: &GitCommand<'_>, kind: &str, names: &[Word]) {
        let Some(repository) = self.repository(git) else {
            return;
        };
        let (folder, other) = if kind == "--tags" {
            ("tags", "--branches")
        } else {
            ("heads", "--tags")
        };
        // Those that the same command deletes keep nothing.
        let excluded = Vec::from_iter(names.iter().map(|name| format!("--exclude={}", name.text)));
        let head = self.commit_by_then(&repository, "HEAD").unwrap_or_default();
        for name in names {
            let Some(tip) = repository.commit(&format!("refs/{folder}/{}", name.text)) else {
                // A command that hides its errors expects that there may be no such thing.
                let may_be_missing = git
                    .whole
                    .redirections
                    .iter()
                    .any(|it| it.path.text == "/dev/null");
                if !(name.is_exact() && may_be_missing) {
                    self.cannot_tell(git);
                }
                continue;
            };
            let mut selection = vec![&*tip, "--not"];
            selection.extend(excluded.iter().map(String::as_str));
            selection.extend([kind, "--remotes", other]);
            let commits = self.users_commits(&repository, &selection);
            let files = Vec::from_iter(commits.iter().flat_map(|commit| commit.files.clone()));
            let is_squashed_in = head != tip && repository.agree_on(&[&head, &tip], &files);
            for commit in commits.iter().filter(|_| !is_squashed_in) {
                self.note(Kind::DiscardsCommits, format!("{} {commit}", name.text));
            }
        }
    }

    /// The user's commits in `range` become changes again, or part of a new commit. They stay the user's.
    fn take_apart(&mut self, git: &GitCommand<'_>, range: &str) {
        let Some(repository) = self.repository_if_known(git) else {
            return;
        };
        for commit in self.users_commits(&repository, &[range, "--not", "--remotes"]) {
            self.found.taken_apart.extend(commit.files);
        }
    }

    /// Lists the user's commits among those that `selection` gives. `place` says where they are.
    pub(in crate::impact) fn drop_commits(
        &mut self,
        repository: &Git,
        selection: &[&str],
        place: &str,
    ) {
        for commit in self.users_commits(repository, selection) {
            self.note(Kind::DiscardsCommits, format!("{place} {commit}").trim());
        }
    }

    /// If Git cannot list them, there is one that says so.
    pub(super) fn users_commits(&self, repository: &Git, selection: &[&str]) -> Vec<Commit> {
        let Some(mut commits) = repository.log(selection) else {
            let subject = "Git cannot list them".to_owned();
            return vec![Commit {
                subject,
                ..Commit::default()
            }];
        };
        if !commits.is_empty()
            && let Some(objects) = repository.own_path("objects")
        {
            commits.retain(|commit| !self.authorship.has_committed(commit, &objects));
        }
        commits
    }
}
