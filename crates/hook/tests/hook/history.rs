//! Commits are lost only if no other branch and no remote has them.

use crate::support::*;

const COMMITS: &str = "discard commits";

#[tokio::test]
async fn the_users_unpushed_commits_are_not_dropped_unasked() {
    let desk = Desk::after(
        "git branch merged; git checkout -qb topic; git commit -q --allow-empty -m idea
        git checkout -q main; git commit -q --allow-empty -m unpushed
        git clone -q ../remote pushed; git clone -q ../remote ahead; git -C ahead commit -q --allow-empty -m x",
    )
    .await;
    desk.agent("git fetch -q").await;
    let commands = r#"
        git reset --hard HEAD~1
        git reset --hard origin/main
        git reset --hard "$REV"
        git checkout -B main origin/main
        git branch -D topic
        git branch -df topic
        git branch -f topic main
        git branch -M topic
        git update-ref -d refs/heads/topic
        rm -rf ahead
    "#;
    desk.holds(COMMITS, commands).await;
    desk.passes("git reset --hard\ngit branch -D merged\ngit branch -d topic\nrm -rf pushed")
        .await;
    desk.user("git push -q origin main topic");
    desk.passes("git reset --hard HEAD~1\ngit branch -D topic")
        .await;
}

#[tokio::test]
async fn an_agent_may_drop_its_own_commits_and_stashes() {
    let desk = Desk::after("").await;
    desk.agent("git checkout -qb try").await;
    desk.agent("echo x >> src/a.py && git commit -qam try")
        .await;
    desk.agent("echo x >> src/b.py").await;
    desk.agent("git stash -q").await;
    desk.passes("git reset --hard HEAD~1\ngit branch -D try\ngit stash drop")
        .await;

    desk.user("echo user >> docs/c.md");
    desk.agent("git commit -qam both").await;
    desk.holds("\"both\")", "git reset --hard main").await;
}

#[tokio::test]
async fn shared_history_and_the_means_of_recovery_are_not_erased_unasked() {
    let desk = Desk::after("").await;
    let commands = "git push -f\ngit push origin +main\ngit push origin :old\ngit push --delete origin old\ngit push --mirror";
    desk.holds("on a remote", commands).await;
    let commands = "rm -rf .git\nrm -rf .\nmv .git /tmp/x\ngit reflog expire --all\ngit gc --prune=now\ngit filter-branch";
    desk.holds("repository's history", commands).await;
    desk.passes("rm -f .git/index.lock\necho x >> .git/info/exclude\ngit push -fn")
        .await;
}

#[tokio::test]
async fn a_push_with_a_lease_asks_only_if_the_remote_would_lose_a_change() {
    let desk = Desk::after(
        "git checkout -qb topic; echo x >> src/a.py; git commit -qam shared; git push -qu origin topic
        git commit -q --amend -m reworded",
    )
    .await;
    let commands = "git push --force-with-lease\ngit push --force-with-lease origin HEAD";
    desk.passes(commands).await;
    desk.user("git reset -q --hard main");
    desk.holds("\"shared\"", commands).await;
}

#[tokio::test]
async fn a_reset_is_judged_on_the_branch_that_the_line_has_switched_to() {
    let desk = Desk::after("git checkout -qb wip; echo x >> src/a.py; git commit -qam idea").await;
    desk.passes("git checkout main && git reset --hard origin/main")
        .await;
    desk.user("git checkout -q main");
    let commands = "git checkout wip && git reset --hard HEAD~1\ngit fetch origin +main:wip";
    desk.holds(COMMITS, commands).await;
    desk.user("git merge -q --squash wip; git commit -qm squashed; git push -q");
    desk.passes("git branch -D wip").await;

    let commands = r#"
        git reset --hard HEAD~1 && git push --force-with-lease
        git reset --hard HEAD~1 && git push --force-with-lease origin "$BRANCH"
        git fetch && git push --force-with-lease origin main
    "#;
    desk.holds("on a remote", commands).await;
}

#[tokio::test]
async fn a_commit_of_the_users_stays_theirs_when_the_agent_rewrites_it() {
    for rewrite in [
        "git commit -q --amend -m new",
        "git reset -q --soft HEAD~1; git commit -qm new",
    ] {
        let desk = Desk::after("").await;
        desk.agent("git fetch -q").await;
        desk.user("echo user >> src/a.py; git commit -qam mine");
        desk.agent(rewrite).await;
        desk.holds(COMMITS, "git reset --hard HEAD~1").await;

        desk.agent("git push -q").await;
        desk.agent("echo agent >> src/a.py; git commit -qam agents")
            .await;
        desk.passes("git reset --hard HEAD~1").await;
    }
}
