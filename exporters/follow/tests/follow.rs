//! What is delivered, in what order, and when the cursor moves.

#![cfg(test)]

use std::collections::VecDeque;
use std::fs;
use std::future::{pending, ready};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use stepgate_core::store::Followed;
use stepgate_core::{Gate, NewRun, Reader, RunId, SqliteStore, async_trait};
use stepgate_export::{ExportError, Follower, FollowerBuilder, Sink, SinkError};
use tempfile::TempDir;
use tokio::sync::Notify;

struct World {
    folder: TempDir,
    gate: Gate,
}

impl World {
    /// With an event for each of the words in `runs`.
    async fn new(runs: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let store = SqliteStore::open(folder.path().join("runs.db")).await;
        let gate = Gate::builder(store.unwrap()).build().unwrap();
        let world = Self { folder, gate };
        world.record(runs).await;
        world
    }

    async fn record(&self, runs: &str) {
        for run in runs.split_whitespace().map(id) {
            let operator = self.gate.operator();
            if operator.steer(&run, "Go on", "lead").await.is_err() {
                self.gate.enqueue(NewRun::new("Go").id(run)).await.unwrap();
            }
        }
    }

    fn cursor(&self) -> PathBuf {
        self.folder.path().join("cursor")
    }

    /// In batches of two, from a store that cannot be written.
    async fn builder(&self) -> FollowerBuilder {
        let store = SqliteStore::open_read_only(self.folder.path().join("runs.db")).await;
        let builder = Follower::builder(Reader::new(store.unwrap()));
        builder.cursor_file(self.cursor()).batch_size(2)
    }

    async fn follower(&self) -> Follower {
        self.builder().await.open().await.unwrap()
    }

    /// What a new follower delivers.
    async fn rest(&self) -> String {
        let (mut follower, mut sink) = (self.follower().await, Recorder::default());
        follower.catch_up(&mut sink, pending()).await.unwrap();
        sink.seen.join(" ")
    }
}

fn id(name: &str) -> RunId {
    RunId::new(name).unwrap()
}

enum Answer {
    Accept,
    Refuse(SinkError),
    Never,
}

/// Notes each event that it is offered as `a1`, and accepts when it has no other answer left.
#[derive(Default)]
struct Recorder {
    seen: Vec<String>,
    answers: VecDeque<Answer>,
    /// Told when the last of the answers is about to be given.
    at_last: Arc<Notify>,
}

impl Recorder {
    fn new(answers: impl IntoIterator<Item = Answer>) -> (Self, impl Future<Output = ()>) {
        let recorder = Self {
            answers: answers.into_iter().collect(),
            ..Self::default()
        };
        let at_last = recorder.at_last.clone();
        (recorder, async move { at_last.notified().await })
    }
}

#[async_trait]
impl Sink for Recorder {
    async fn deliver(&mut self, batch: &Followed) -> Result<(), SinkError> {
        let names = batch
            .records
            .iter()
            .map(|(run, it)| format!("{run}{}", it.position));
        self.seen.extend(names);
        if self.answers.len() == 1 {
            self.at_last.notify_one();
            tokio::task::yield_now().await;
        }
        match self.answers.pop_front() {
            None | Some(Answer::Accept) => Ok(()),
            Some(Answer::Refuse(error)) => Err(error),
            Some(Answer::Never) => pending().await,
        }
    }
}

#[tokio::test]
async fn each_event_comes_once_and_in_order_across_followers() {
    let w = World::new("a b a").await;
    assert_eq!(w.rest().await, "a1 b1 a2");
    assert_eq!(w.rest().await, "");
    w.record("b c").await;
    assert_eq!(w.rest().await, "b2 c1");
}

#[tokio::test]
async fn a_stop_finishes_the_batch_in_flight_and_begins_no_other() {
    let w = World::new("a a a").await;
    let (mut sink, in_flight) = Recorder::new([Answer::Accept]);
    let mut follower = w.follower().await;
    follower.catch_up(&mut sink, ready(())).await.unwrap();
    assert_eq!(follower.delivered(), 0);
    follower.follow(&mut sink, in_flight).await.unwrap();
    assert_eq!(follower.delivered(), 2);
    drop(follower);
    assert_eq!(w.rest().await, "a3");
}

#[tokio::test]
async fn a_kill_repeats_only_the_batch_in_flight() {
    let w = World::new("a a a a a").await;
    let (mut sink, in_flight) = Recorder::new([Answer::Accept, Answer::Never]);
    let mut follower = w.follower().await;
    tokio::select! {
        ended = follower.follow(&mut sink, pending()) => panic!("it ended: {ended:?}"),
        () = in_flight => {}
    }
    drop(follower);
    assert_eq!(w.rest().await, "a3 a4 a5");
}

#[tokio::test]
async fn following_sees_what_is_written_while_it_waits() {
    let w = World::new("").await;
    let (mut sink, offered) = Recorder::new([Answer::Accept]);
    let mut follower = w.follower().await;
    let (followed, ()) = tokio::join!(follower.follow(&mut sink, offered), w.record("a"));
    followed.unwrap();
    assert_eq!(sink.seen, ["a1"]);
}

#[tokio::test]
async fn a_failure_that_may_pass_is_retried_and_one_that_will_not_leaves_the_cursor() {
    let (w, (tell, waits)) = (World::new("a a a").await, mpsc::channel());
    let minute = Duration::from_secs(60);
    let (mut sink, _) = Recorder::new([
        Answer::Refuse(SinkError::transient("busy").with_retry_after(minute)),
        Answer::Accept,
        Answer::Refuse(SinkError::permanent("no")),
    ]);
    let builder = (w.builder().await).on_retry(move |_, wait| tell.send(wait).unwrap());
    let mut follower = builder.open().await.unwrap();
    tokio::time::pause();
    let error = follower.follow(&mut sink, pending()).await.unwrap_err();
    tokio::time::resume();

    assert_eq!(error.to_string(), "no");
    assert_eq!(sink.seen, ["a1", "a2", "a1", "a2", "a3"]);
    assert_eq!(waits.try_iter().collect::<Vec<_>>(), [minute]);
    drop(follower);
    assert_eq!(w.rest().await, "a3");
}

#[tokio::test]
async fn history_is_skipped_only_when_there_is_no_place_yet() {
    let w = World::new("a a").await;
    let skip = async || w.builder().await.skip_history(true).open().await.unwrap();
    skip().await;
    w.record("a").await;
    skip().await;
    assert_eq!(w.rest().await, "a3");
}

#[tokio::test]
async fn a_cursor_file_serves_one_follower_at_a_time() {
    let w = World::new("a").await;
    let first = w.follower().await;
    let second = w.builder().await.open().await;
    assert!(matches!(second, Err(ExportError::CursorHeld(_))));
    drop(first);
    assert_eq!(w.rest().await, "a1");
}

#[tokio::test]
async fn a_file_that_has_the_locks_name_keeps_its_contents() {
    let w = World::new("a").await;
    let pins = w.cursor().with_added_extension("lock");
    fs::write(&pins, "pins").unwrap();
    w.rest().await;
    assert_eq!(fs::read_to_string(pins).unwrap(), "pins");
}

#[tokio::test]
async fn a_damaged_cursor_file_is_refused_and_left_as_it_is() {
    let w = World::new("a a a").await;
    w.rest().await;
    let sound = fs::read_to_string(w.cursor()).unwrap();
    let wrong_digit = sound.replace(r#""cursor":"3""#, r#""cursor":"4""#);
    for damaged in ["", &sound[..20], &wrong_digit] {
        fs::write(w.cursor(), damaged).unwrap();
        let opened = w.builder().await.open().await;
        assert!(matches!(opened, Err(ExportError::CursorDamaged(_))));
        assert_eq!(fs::read_to_string(w.cursor()).unwrap(), damaged);
    }
}

#[tokio::test]
async fn another_stores_cursor_is_refused() {
    let (one, other) = (World::new("a").await, World::new("b a").await);
    one.rest().await;
    fs::copy(one.cursor(), other.cursor()).unwrap();
    let opened = other.builder().await.open().await;
    assert!(matches!(opened, Err(ExportError::CursorForeign(_))));
}

#[tokio::test]
async fn a_cursor_outlives_the_pruning_of_the_run_that_it_stands_at() {
    let w = World::new("a").await;
    let operator = w.gate.operator();
    operator.cancel(&id("a"), "lead").await.unwrap();
    w.rest().await;
    operator.prune(&id("a"), "lead").await.unwrap().unwrap();
    w.record("b").await;
    assert_eq!(w.rest().await, "b1");
}
