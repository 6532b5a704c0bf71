//! Supervision: the environment, the pipes and the process group.

use std::os::unix::fs::symlink;

use stepgate_process::{Finished, Program};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;

use crate::sh;

const MEBIBYTE: usize = 1 << 20;

async fn finish(program: Program, input: &[u8]) -> Finished {
    let child = program.spawn().unwrap();
    child.finish(input, 2 * MEBIBYTE).await.unwrap()
}

async fn stdout(program: Program) -> String {
    String::from_utf8(finish(program, b"").await.stdout.into_bytes()).unwrap()
}

#[tokio::test]
async fn arguments_meet_no_shell() {
    let program = Program::new("printf").args(["%s|", "$HOME; `id`", "*", ""]);
    assert_eq!(stdout(program).await, "$HOME; `id`|*||");
}

#[tokio::test]
async fn the_environment_holds_only_the_basics_and_what_was_named() {
    const OPTIONAL: &str = "TMPDIR USER LOGNAME SHELL TERM XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS \
        SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE";
    let program = Program::new("env")
        .env("HOME", "/elsewhere")
        .env("EXTRA", "1")
        .inherit_env("CARGO_PKG_NAME")
        .inherit_env("STEPGATE_NEVER_SET");
    let listing = stdout(program).await;
    let mut variables: Vec<_> = listing
        .lines()
        .filter(|v| {
            !OPTIONAL
                .split(' ')
                .any(|name| v.starts_with(&format!("{name}=")))
        })
        .collect();
    variables.sort_unstable();
    let path = format!("PATH={}", std::env::var("PATH").unwrap());
    assert_eq!(
        variables,
        [
            "CARGO_PKG_NAME=stepgate-process",
            "EXTRA=1",
            "HOME=/elsewhere",
            &path
        ]
    );
}

#[test]
fn debug_output_names_variables_without_their_values() {
    let shown = format!("{:?}", Program::new("env").env("TOKEN", "hunter2"));
    assert!(
        shown.contains("TOKEN") && !shown.contains("hunter2"),
        "{shown}"
    );
}

#[tokio::test]
async fn a_relative_program_is_found_in_its_folder_and_runs_there() {
    let dir = TempDir::new().unwrap();
    symlink("/bin/sh", dir.path().join("sh")).unwrap();
    let program = Program::new("./sh")
        .args(["-c", "ls"])
        .current_dir(dir.path());
    assert_eq!(stdout(program).await, "sh\n");
}

#[tokio::test]
async fn a_missing_folder_is_not_blamed_on_the_program() {
    let error = sh("true")
        .current_dir("no-such-folder")
        .spawn()
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "there is no folder no-such-folder to run it in"
    );
}

#[tokio::test]
async fn input_and_output_larger_than_a_pipe_flow_at_once() {
    let input = vec![b'x'; MEBIBYTE];
    assert!(finish(Program::new("cat"), &input).await.stdout.bytes() == input);
}

#[tokio::test]
async fn a_program_may_ignore_its_input_and_flood_its_errors() {
    let script = "head -c 3000000 /dev/zero >&2; printf last >&2; printf done";
    let finished = finish(sh(script), &vec![b'x'; MEBIBYTE]).await;
    assert!(finished.status.success());
    assert_eq!(finished.stdout.bytes(), b"done");
    assert!(finished.stderr.bytes().ends_with(b"\0last"));
    assert_eq!(finished.stderr.dropped(), 3_000_004 - 4096);
}

#[tokio::test]
async fn a_program_that_closes_its_pipes_is_still_waited_for() {
    let finished = finish(sh("exec <&- >&- 2>&-; sleep 1; exit 7"), b"").await;
    assert_eq!(finished.status.code(), Some(7));
}

#[tokio::test]
async fn a_daemon_that_left_the_group_with_the_pipes_is_not_waited_for() {
    // Job control gives the loop a group of its own. It ends when the folder is removed.
    let script = r#"set -m; while [ -d "$PWD" ]; do sleep 0.1; done & printf done"#;
    let dir = TempDir::new().unwrap();
    let program = Program::new("bash")
        .args(["-c", script])
        .current_dir(dir.path());
    let finished = finish(program, &vec![b'x'; MEBIBYTE]).await;
    assert_eq!(finished.stdout.bytes(), b"done");
}

/// The pipe reaches its end only when every process that holds it has gone.
#[tokio::test]
async fn the_whole_group_goes_when_the_child_is_dropped() {
    let script = "trap '' TERM; (printf +; sleep 30; printf survived) & wait";
    let mut child = sh(script).spawn().unwrap();
    let mut pipe = child.stdout.take().unwrap();
    assert_eq!(pipe.read_u8().await.unwrap(), b'+');
    drop(child);
    assert_eq!(pipe.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn the_whole_group_goes_when_the_leader_ends() {
    let mut child = sh("(sleep 30; printf survived) & exit 3").spawn().unwrap();
    let mut pipe = child.stdout.take().unwrap();
    assert_eq!(child.wait().await.unwrap().code(), Some(3));
    assert_eq!(child.wait().await.unwrap().code(), Some(3));
    assert_eq!(pipe.read(&mut [0]).await.unwrap(), 0);
}
