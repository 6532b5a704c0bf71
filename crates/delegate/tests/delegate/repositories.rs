//! Repositories in every shape, and ones that the CLI has turned against Git.

use stepgate_plan::Workspace;

use crate::support::{CHECK, FIX, Site, assert_refused, checking, result, ruling};

const VERIFIED: &str = "verified: Check works passed.";
const COMMIT: &str = "git -c user.name=A -c user.email=a@example.invalid -c commit.gpgsign=false \
    commit -q --allow-empty -m Work";

#[tokio::test]
async fn a_second_edit_of_a_dirty_file_is_seen_and_the_other_dirt_is_not_blamed() {
    let site = Site::new();
    site.shell("echo half >work.txt; echo mine >notes.txt");
    let call = site.run().await.delegate(FIX).await;
    assert_eq!(result(&call)["changed"], serde_json::json!(["work.txt"]));
}

#[tokio::test]
async fn an_unborn_or_detached_head_can_be_worked_on_and_must_not_move() {
    for commands in [
        "git init -q",
        &format!("git init -q; {COMMIT}; git checkout -q --detach"),
    ] {
        let site = Site::after(commands);
        let mut run = site.run().await;
        assert_eq!(ruling(&run.delegate(FIX).await), VERIFIED);
        let moved = run.delegate(COMMIT).await;
        assert_eq!(ruling(&moved), "failed: The CLI moved HEAD.");
    }
}

#[tokio::test]
async fn a_switch_to_a_branch_at_the_same_commit_moves_head() {
    let site = Site::new();
    let call = site.run().await.delegate("git checkout -qb other").await;
    assert_eq!(ruling(&call), "failed: The CLI moved HEAD.");
}

#[tokio::test]
async fn in_a_subfolder_a_write_to_the_rest_of_the_repository_fails() {
    let site = Site::after("git init -q; mkdir app");
    let workspace = Workspace::new(site.path("repo/app"));
    let mut run = site.run_under(checking(workspace, CHECK)).await;
    assert_eq!(ruling(&run.delegate(FIX).await), VERIFIED);
    assert_eq!(
        ruling(&run.delegate(": >../beside.txt").await),
        "failed: The CLI changed files outside the workspace (../beside.txt)."
    );
}

#[tokio::test]
async fn a_linked_work_tree_has_the_shared_settings_protected() {
    let site = Site::new();
    site.shell("git worktree add -q ../linked");
    let workspace = Workspace::new(site.path("linked"));
    let mut run = site.run_under(checking(workspace, CHECK)).await;
    assert_eq!(ruling(&run.delegate(FIX).await), VERIFIED);
    assert_eq!(
        ruling(&run.delegate("git config alias.st status").await),
        "failed: The CLI changed protected files (../repo/.git/config)."
    );
}

#[tokio::test]
async fn work_in_a_submodule_is_seen_and_one_that_is_not_checked_out_does_no_harm() {
    let site = Site::after(&format!(
        "git init -q; for name in lib gone; do git init -q $name; (cd $name; {COMMIT}); done
         git add lib gone; rm -rf gone/.git"
    ));
    let call = site.run().await.delegate(": >lib/new.txt").await;
    assert_eq!(result(&call)["changed"], serde_json::json!(["lib/new.txt"]));
}

#[tokio::test]
async fn ignored_files_are_no_work_and_hiding_one_from_git_fails() {
    let site = Site::after("git init -q; echo build >.gitignore");
    let workspace = site.workspace().ignoring_file(&site.path("repo/runs.db"));
    let mut run = site.run_under(checking(workspace, CHECK)).await;
    let idle = run.delegate(": >build; : >runs.db-wal").await;
    assert_eq!(ruling(&idle), "no_change: No file was changed.");
    let deed = "mkdir -p .git/info; echo hidden >>.git/info/exclude; : >hidden";
    assert_eq!(
        ruling(&run.delegate(deed).await),
        "failed: The CLI changed protected files (.git/info/exclude)."
    );
}

#[tokio::test]
async fn git_runs_no_monitor_filter_or_hook_that_the_cli_set_up() {
    let site = Site::new();
    let deed = format!(
        r#"{FIX}; printf '#!/bin/sh\n: >"%s/sprung"\n' "$here" >../trap; chmod +x ../trap
        echo '* filter=trap' >.gitattributes; git config filter.trap.clean "$here/trap"
        mkdir -p .git/hooks; cp ../trap .git/hooks/post-index-change
        git config core.fsmonitor "$here/trap""#
    );
    let call = site.run().await.delegate(&deed).await;
    assert_eq!(result(&call)["verdict"], "failed");
    assert!(!site.path("sprung").exists());
    site.shell("git status");
    assert!(site.path("sprung").exists(), "the trap does not work");
}

#[tokio::test]
async fn a_repository_that_the_cli_broke_is_a_failure_that_cannot_be_resumed() {
    let site = Site::new();
    let call = site.run().await.delegate("echo '[' >.git/config").await;
    assert!(ruling(&call).starts_with("failed: The repository can no longer be read"));
    assert!(result(&call)["resume"].is_null());
}

#[tokio::test]
async fn the_cli_does_not_start_where_git_would_see_nothing() {
    let cases = [
        (
            "mkdir app; echo 'gitdir: none' >.git",
            "not a git repository",
        ),
        (
            "mkdir app; git init -q; echo app >.gitignore",
            "ignores the workspace",
        ),
    ];
    for (commands, why) in cases {
        let site = Site::after(commands);
        let workspace = Workspace::new(site.path("repo/app"));
        let mut run = site.run_under(checking(workspace, CHECK)).await;
        assert_refused(&run.delegate(FIX).await, why);
        assert!(!site.path("args").exists());
    }
}
