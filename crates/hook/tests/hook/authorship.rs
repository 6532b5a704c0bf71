//! The same command is ordinary on the agent's own changes, and asks on the user's.

use crate::support::*;

async fn edit(desk: &Desk, file: &str) {
    let input = json!({"file_path": desk.project.join(file), "old_string": "a", "new_string": "b"});
    // The hosts replace a file through a rename.
    let script = format!("cp {file} new.tmp; echo agent >> new.tmp; mv new.tmp {file}");
    desk.agent_with("Edit", input, &script).await;
}

#[tokio::test]
async fn an_agent_may_undo_its_own_edits_and_remove_what_it_made() {
    let desk = Desk::after("").await;
    edit(&desk, "src/a.py").await;
    desk.agent("sed -i s/b/x/ src/b.py").await;
    desk.agent("git apply <<'EOF'\n--- a/docs/c.md\n+++ b/docs/c.md\n@@ -1 +1 @@\n-c\n+d\nEOF")
        .await;
    desk.agent("mkdir -p repro/deep data && echo x > repro/deep/f && touch data/rows")
        .await;
    desk.agent(
        "tar cf old.tar --mtime=2001-01-01 docs && mkdir unpacked && tar xf old.tar -C unpacked",
    )
    .await;
    let commands = "
        git checkout src/a.py src/b.py docs/c.md
        git reset --hard
        git clean -fdx
        rm -rf repro data unpacked old.tar
        echo > repro/deep/f
    ";
    desk.passes(commands).await;
}

#[tokio::test]
async fn a_file_with_the_users_changes_stays_theirs_whatever_the_agent_adds() {
    let desk = Desk::after("echo user | tee -a src/a.py src/b.py notes.txt .env").await;
    edit(&desk, "src/a.py").await;
    edit(&desk, ".env").await;
    desk.user("echo 'sed -i s/user/agent/ src/b.py notes.txt' > ../fix.sh");
    desk.agent("sh ../fix.sh").await;
    desk.agent("mv notes.txt moved.txt").await;
    let commands = "git checkout src/a.py\ngit checkout src/b.py\nrm moved.txt\nrm .env";
    desk.holds(UNCOMMITTED, commands).await;
}

#[tokio::test]
async fn what_the_user_changes_between_two_calls_is_theirs() {
    let desk = Desk::after("").await;
    edit(&desk, "src/a.py").await;
    desk.agent("mkdir repro && touch repro/agents").await;
    desk.user("echo user | tee -a src/a.py src/b.py repro/users");
    desk.holds("(repro/users)", "rm -rf repro").await;
    edit(&desk, "src/b.py").await;
    desk.holds("(src/a.py, src/b.py)", "git reset --hard").await;
}

#[tokio::test]
async fn what_the_user_changes_during_a_call_that_names_another_file_is_theirs() {
    let desk = Desk::after("").await;
    let input = json!({"file_path": desk.project.join("src/a.py"), "content": "x"});
    desk.agent_with("Write", input, "echo x | tee src/a.py src/b.py")
        .await;
    desk.holds("(src/b.py)", "git reset --hard").await;
}

#[tokio::test]
async fn once_the_user_has_committed_a_file_is_clean_again() {
    let desk = Desk::after("echo user >> src/a.py").await;
    edit(&desk, "src/a.py").await;
    desk.user("git commit -qam mine");
    edit(&desk, "src/a.py").await;
    desk.passes("git checkout src/a.py").await;
}

#[tokio::test]
async fn the_users_changes_stay_theirs_through_a_stash() {
    let desk = Desk::after("echo user >> src/b.py; git stash -q; echo user >> src/a.py").await;
    desk.agent("git stash -q").await;
    desk.agent("git fetch -q").await;
    desk.holds("src/a.py in stash@{0}", "git stash drop").await;
    desk.agent("git stash pop -q").await;
    desk.agent("git stash pop -q").await;
    desk.holds("(src/a.py, src/b.py)", "git checkout .").await;
}

#[tokio::test]
async fn another_sessions_work_is_not_this_agents() {
    let mut desk = Desk::after("").await;
    edit(&desk, "src/a.py").await;
    desk.session = "another".to_owned();
    desk.holds(UNCOMMITTED, "git checkout src/a.py").await;
}

#[tokio::test]
async fn with_no_repository_every_file_that_was_there_is_the_users() {
    let desk = Desk::without_git("mkdir build; echo x | tee a.txt b.txt build/out").await;
    edit(&desk, "a.txt").await;
    desk.agent("echo x > new.txt").await;
    desk.passes("rm -r new.txt build").await;
    desk.holds(UNCOMMITTED, "rm a.txt\nrm b.txt\nrm -rf .")
        .await;
}

#[tokio::test]
async fn a_saved_file_that_the_agent_moves_or_makes_executable_is_no_loss() {
    let desk = Desk::after("mkdir build; echo user > notes.txt").await;
    desk.agent("git mv src/a.py src/moved.py && mv docs pages")
        .await;
    desk.agent("chmod +x src/b.py").await;
    desk.agent("echo started > server.txt &").await;
    desk.user("echo request >> server.txt");
    desk.passes("rm -r src/moved.py pages server.txt\ngit checkout src/b.py")
        .await;

    desk.agent("mv notes.txt build/").await;
    desk.agent("git fetch -q").await;
    desk.holds("(build/notes.txt)", "rm -rf build").await;
}

#[tokio::test]
async fn what_the_user_edits_while_the_tests_run_is_theirs() {
    let desk = Desk::after("mkdir data; echo user > data/rows").await;
    let edits = "echo user >> src/a.py; echo x > report.txt; sed -i s/user/agent/ data/rows";
    desk.agent_with("Bash", json!({"command": "npm test"}), edits)
        .await;
    desk.holds(UNCOMMITTED, "git checkout src/a.py\nrm -r data")
        .await;
    desk.passes("rm report.txt").await;
}

#[tokio::test]
async fn each_git_command_of_a_line_meets_what_those_before_it_have_done() {
    let desk = Desk::after("echo user >> src/a.py; git stash -q; echo user > notes.txt").await;
    let commands = "
        git add -A && git reset --hard
        git stash pop && git checkout .
        git stash -u && git stash drop
        git stash && git stash clear
        git stash; npm test; git stash drop
    ";
    desk.holds(UNCOMMITTED, commands).await;
    desk.passes("git stash -u && git clean -fd && git stash pop")
        .await;
    desk.agent("git stash apply -q").await;
    desk.passes("git stash drop").await;
}
