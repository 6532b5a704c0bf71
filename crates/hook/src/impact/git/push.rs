//! What `git push` would do to a remote's branches.

use super::GitCommand;
use crate::impact::{Examiner, Kind};
use crate::shell::{Word, is_among};

/// The branches that others mostly push to as well.
const SHARED: &str = "main master trunk develop dev production release staging";

impl Examiner<'_> {
    pub(super) fn push(&mut self, git: &GitCommand<'_>) {
        let options = &git.options;
        let refspecs = options.from(usize::from(!options.has_in_full("repo")));
        let is_set = |it: &String| it.contains(".mirror") || it.contains(".push=+");
        let is_forced = options.has_in_full("f force")
            || options.has("d delete mirror prune")
            || git.settings.iter().any(is_set)
            || refspecs
                .iter()
                .any(|it| it.text.len() > 1 && it.text.starts_with(['+', ':']));
        if is_forced {
            self.note(
                Kind::RewritesSharedHistory,
                format!("`{}`", git.whole.shown()),
            );
        } else if options.has("force-with-lease") && refspecs.is_empty() {
            self.push_with_lease(git, &Word::exact("HEAD"));
        } else if options.has("force-with-lease") {
            refspecs
                .iter()
                .for_each(|refspec| self.push_with_lease(git, refspec));
        }
    }

    /// The lease makes sure that the remote is as it was last fetched. So what would be lost is known: its
    /// commits whose changes the pushed branch does not have, as it does after a rebase.
    fn push_with_lease(&mut self, git: &GitCommand<'_>, refspec: &Word) {
        let Some(repository) = self.repository(git) else {
            return;
        };
        let remote = git.options.operands.first().map_or("origin", |it| &it.text);
        if remote.contains(['/', ':', '$']) {
            return self.cannot_tell(git);
        }
        // One that is not known is mostly the current branch.
        let refspec = if refspec.is_exact() {
            &refspec.text
        } else {
            "HEAD"
        };
        let (from, to) = refspec.split_once(':').unwrap_or((refspec, refspec));
        let current = self.branch_by_then(&repository).unwrap_or_default();
        let to = if to == "HEAD" {
            &current
        } else {
            to.trim_start_matches("refs/heads/")
        };
        if self.earlier(&repository).has_fetched && is_among(to, SHARED) {
            return self.note(
                Kind::RewritesSharedHistory,
                format!("whatever is fetched first of {to}"),
            );
        }
        let from = self.commit_by_then(&repository, if from == current { "HEAD" } else { from });
        let upstream = || {
            repository
                .commit("@{push}")
                .filter(|_| git.options.operands.is_empty())
        };
        let theirs = repository
            .commit(&format!("refs/remotes/{remote}/{to}"))
            .or_else(upstream);
        if let Some((from, theirs)) = from.zip(theirs) {
            let lost = [
                "--cherry-pick",
                "--right-only",
                &format!("{from}...{theirs}"),
            ];
            for commit in self.users_commits(&repository, &lost) {
                self.note(Kind::RewritesSharedHistory, commit.to_string());
            }
        }
    }
}
