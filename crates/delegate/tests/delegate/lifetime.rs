//! While the CLI runs: a stop, a crash, and another delegate.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use stepgate_core::{CallStatus, Next};
use stepgate_plan::Workspace;

use crate::support::{CHECK, Driven, FIX, Site, assert_refused, checking, result, ruling, script};

/// Holds the pipe `alive` open for as long as it lasts.
const LINGER: &str = "exec sleep 60 >../alive";
const HOST_OF: &str = "STEPGATE_TEST_HOST_OF";

fn site_with_pipe() -> Site {
    Site::after("git init -q; mkfifo ../alive")
}

/// Waits until something has begun to [`LINGER`].
async fn lingering(site: &Site) -> File {
    let pipe = site.path("alive");
    let opened = tokio::task::spawn_blocking(|| File::open(pipe));
    opened.await.unwrap().unwrap()
}

/// All that is written to the pipe, which ends only when every process that holds it has gone.
async fn last_words(pipe: File) -> String {
    let end = tokio::task::spawn_blocking(|| io::read_to_string(pipe).unwrap());
    let limit = Duration::from_secs(30);
    tokio::time::timeout(limit, end).await.unwrap().unwrap()
}

#[tokio::test]
async fn a_stop_during_the_checks_ends_them_and_verifies_nothing() {
    let site = site_with_pipe();
    let mut run = site.run_under(checking(site.workspace(), LINGER)).await;
    let interrupt = run.session.interrupt();
    let (call, pipe) = tokio::join!(run.delegate(FIX), async {
        let pipe = lingering(&site).await;
        interrupt.stop();
        pipe
    });
    assert_eq!(
        ruling(&call),
        "unverified: The checks did not finish: they were stopped on request."
    );
    assert_eq!(last_words(pipe).await, "");
}

#[tokio::test]
async fn a_second_delegate_is_refused_while_the_first_is_at_work() {
    let site = site_with_pipe();
    let (mut first, mut second) = (site.run().await, site.run().await);
    let (operator, run) = (first.gate.operator(), first.session.id().clone());
    let (cancelled, refused) = tokio::join!(first.delegate(LINGER), async {
        let _pipe = lingering(&site).await;
        let refused = second.delegate(FIX).await;
        operator.cancel(&run, "tester").await.unwrap();
        refused
    });
    assert_refused(&refused, "another delegate is at work");
    assert_eq!(
        ruling(&cancelled),
        "failed: The CLI was stopped on request."
    );
    assert_eq!(result(&second.delegate(FIX).await)["verdict"], "verified");
}

#[tokio::test]
async fn a_call_that_stepgate_loses_is_unknown_and_its_cli_is_killed() {
    let site = site_with_pipe();
    let mut run = site.run().await;
    let interrupt = run.session.interrupt();
    let (_, pipe) = tokio::join!(run.delegate(LINGER), async {
        let pipe = lingering(&site).await;
        interrupt.abandon();
        pipe
    });
    assert_eq!(last_words(pipe).await, "");

    let id = run.session.close().await.unwrap().id().clone();
    let mut session = run.gate.attach(&id).await.unwrap();
    assert!(matches!(session.step().await.unwrap(), Next::Stopped(_)));
    let run = run.gate.reader().run(&id).await.unwrap();
    assert_eq!(run.calls().next().unwrap().status(), CallStatus::Unknown);
}

/// The test runs itself in a second process, which plays Stepgate and is killed.
#[tokio::test]
async fn the_cli_gets_term_and_then_kill_if_stepgate_is_killed_outright() {
    if let Some(site) = std::env::var_os(HOST_OF) {
        return host(&PathBuf::from(site)).await;
    }
    let site = site_with_pipe();
    let mut stepgate = Command::new(std::env::current_exe().unwrap())
        .arg("the_cli_gets_term_and_then_kill_if_stepgate_is_killed_outright")
        .env(HOST_OF, site.root())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let pipe = lingering(&site).await;
    stepgate.kill().unwrap();
    stepgate.wait().unwrap();
    assert_eq!(last_words(pipe).await, "TERM");
}

async fn host(site: &Path) {
    let verifier = checking(Workspace::new(site.join("repo")), CHECK);
    let coder = script(site, "coder").grace(Duration::from_secs(2));
    let stubborn = r#"trap 'printf TERM >&3' TERM; exec 3>../alive >/dev/null 2>&1
        while [ -d "$here" ]; do sleep 1 & wait; done"#;
    let mut run = Driven::new(site, verifier, [coder]).await;
    run.delegate(stubborn).await;
}
