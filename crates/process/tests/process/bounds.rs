//! Cutting a program short: TERM, then KILL.

use std::future::pending;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use stepgate_process::{Bounds, Cutoff, Finished};
use tokio::io::AsyncReadExt;

use crate::sh;

const LONG: Duration = Duration::from_secs(60);
const ROOMY: Bounds = Bounds::new(LONG, 1 << 20).with_grace(LONG);

async fn finish(script: &str, bounds: Bounds) -> Finished {
    let child = sh(script).spawn().unwrap();
    child.finish_within(b"", bounds, pending()).await.unwrap()
}

/// Asks for a stop once the script has written a byte to its standard error.
async fn stop_when_ready(script: &str, bounds: Bounds) -> Finished {
    let mut child = sh(script).spawn().unwrap();
    child.tether().unwrap();
    let mut stderr = child.stderr.take().unwrap();
    let ready = async { assert_eq!(stderr.read_u8().await.unwrap(), b'+') };
    child.finish_within(b"", bounds, ready).await.unwrap()
}

#[tokio::test]
async fn a_program_within_its_bounds_is_left_alone() {
    let finished = finish("printf four", Bounds::new(LONG, 4)).await;
    assert_eq!((finished.cutoff, finished.status.code()), (None, Some(0)));
}

#[tokio::test]
async fn a_program_that_heeds_term_has_its_last_word_and_is_not_killed() {
    let script = "trap 'printf bye; exit 0' TERM; (printf + >&2; exec sleep 60) & wait";
    let finished = stop_when_ready(script, ROOMY).await;
    assert_eq!(finished.cutoff, Some(Cutoff::Requested));
    assert_eq!(finished.status.code(), Some(0));
    assert_eq!(finished.stdout.bytes(), b"bye");
}

#[tokio::test]
async fn a_program_that_ignores_term_is_killed_after_the_grace_period() {
    let bounds = ROOMY.with_grace(Duration::from_millis(50));
    let finished = stop_when_ready("trap '' TERM; printf + >&2; sleep 60", bounds).await;
    assert_eq!(finished.status.signal(), Some(9));
}

#[tokio::test]
async fn closing_its_pipes_does_not_hide_a_program_from_the_clock() {
    let bounds = Bounds::new(Duration::from_millis(100), 0);
    let finished = finish("exec sleep 60 <&- >&- 2>&-", bounds).await;
    assert_eq!(finished.cutoff, Some(Cutoff::Timeout));
    assert_eq!(finished.status.signal(), Some(15));
}

#[tokio::test]
async fn one_byte_too_many_is_a_flood_whether_or_not_the_program_ends() {
    for script in ["printf fives", "printf fives; exec sleep 60"] {
        let finished = finish(script, Bounds::new(LONG, 4)).await;
        assert_eq!(finished.cutoff, Some(Cutoff::Flood), "{script}");
    }
}

#[tokio::test]
async fn a_flood_that_ignores_term_is_killed_all_the_same() {
    let bounds = Bounds::new(LONG, 4).with_grace(Duration::from_millis(50));
    let finished = finish("trap '' TERM; exec yes", bounds).await;
    assert_eq!(finished.cutoff, Some(Cutoff::Flood));
    assert_eq!(finished.status.signal(), Some(9));
}
