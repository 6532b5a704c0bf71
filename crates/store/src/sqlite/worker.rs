//! Which thread uses a connection.
//!
//! Each connection has a thread, where writes that are waiting together share a transaction. But waking that thread,
//! and being woken by it, takes longer than a small read, and about as long as a sync of a fast disk. So a task does
//! such work in place, if the connection is free. Whatever would have to wait for a lock, or turns out to be long,
//! goes to the thread after all.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::task::Poll;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::desk::{Desk, Write};
use super::in_place::OpenFiles;
use super::lock;
use crate::StoreError;

/// Bounds how long the write lock is held, which other processes are waiting for.
const MAX_GROUP: usize = 128;
/// How often a writer that has no work looks after its files.
const IDLE: Duration = Duration::from_secs(1);
/// After this many reads in place, other tasks get a turn.
const READS_PER_TURN: usize = 32;
/// Once this many writes in a row have been alone, only one in this many gives other tasks a turn first. On a runtime
/// with several threads, each such turn wakes another thread.
const WRITES_PER_TURN: usize = 16;

enum Job {
    Run(Box<dyn FnOnce(&mut Desk) + Send>),
    Write(Box<dyn Write>),
}

struct Queued<T, F> {
    work: F,
    value: Option<T>,
    reply: oneshot::Sender<Result<T, StoreError>>,
    counted: Arc<()>,
}

impl<T: Send, F: Fn(&Connection) -> rusqlite::Result<T> + Send> Write for Queued<T, F> {
    fn run(&mut self, db: &Connection) -> rusqlite::Result<()> {
        self.value = Some((self.work)(db)?);
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<(), StoreError>) {
        let Self {
            work,
            value,
            reply,
            counted,
        } = *self;
        drop((work, counted));
        let answer = committed.and_then(|()| value.ok_or_else(stopped));
        // A caller that has stopped waiting finds out by reading back.
        let _ = reply.send(answer);
    }
}

pub(super) struct Worker {
    desk: Arc<Mutex<Desk>>,
    /// Each write that has not been answered holds a clone of this.
    writes: Arc<()>,
    reads_in_place: AtomicUsize,
    /// How many writes in a row have been alone.
    writes_in_place: AtomicUsize,
    jobs: Option<mpsc::Sender<Job>>,
    thread: Option<JoinHandle<()>>,
}

impl Worker {
    pub(super) async fn start(
        connect: impl FnOnce() -> Result<(Connection, OpenFiles), StoreError> + Send + 'static,
    ) -> Result<Arc<Self>, StoreError> {
        let (jobs, queue) = mpsc::channel();
        let (report, opened) = oneshot::channel();
        let thread = thread::Builder::new()
            .name("stepgate-sqlite".into())
            .spawn(
                move || match connect().and_then(|(db, files)| Desk::new(db, files)) {
                    Ok(desk) => {
                        let desk = Arc::new(Mutex::new(desk));
                        let _ = report.send(Ok(desk.clone()));
                        serve(&desk, &queue);
                    }
                    Err(error) => drop(report.send(Err(error))),
                },
            )
            .map_err(StoreError::failed)?;
        Ok(Arc::new(Self {
            desk: opened.await.map_err(|_| stopped())??,
            writes: Arc::default(),
            reads_in_place: AtomicUsize::new(0),
            writes_in_place: AtomicUsize::new(0),
            jobs: Some(jobs),
            thread: Some(thread),
        }))
    }

    pub(super) fn is_free(&self) -> bool {
        !self.desk.is_locked()
    }

    /// Reads on the caller's thread. It gives nothing if the connection is in use, or if the read is long or fails.
    pub(super) async fn read_in_place<T>(
        &self,
        work: &(impl Fn(&Connection) -> rusqlite::Result<T> + Sync),
    ) -> Option<T> {
        let count = self.reads_in_place.fetch_add(1, Ordering::Relaxed) + 1;
        if count.is_multiple_of(READS_PER_TURN) {
            let_others_run().await;
        }
        let mut desk = self.desk.try_lock()?;
        lock::if_short(|| desk.run(|db| work(db)))?.ok()
    }

    /// Does `work` on the connection's thread, outside any transaction.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, answer) = oneshot::channel();
        self.send(Job::Run(Box::new(move |desk| {
            drop(reply.send(desk.run(work)))
        })))?;
        answer.await.map_err(|_| stopped())?
    }

    /// `work` may run more than once, since it is tried alone if its group is rolled back. If it `is_small`, and no other
    /// write could share its sync, it is done in place.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        is_small: bool,
        work: impl Fn(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, answer) = oneshot::channel();
        let mut write: Option<Box<dyn Write>> = Some(Box::new(Queued {
            work,
            value: None,
            reply,
            counted: self.writes.clone(),
        }));
        if is_small && self.is_alone() {
            // Other tasks that are ready may be about to write as well.
            let in_a_row = self.writes_in_place.fetch_add(1, Ordering::Relaxed);
            if in_a_row < WRITES_PER_TURN || in_a_row.is_multiple_of(WRITES_PER_TURN) {
                let_others_run().await;
            }
            write = write.and_then(|write| self.write_in_place(write));
        }
        if write.is_some() && !self.is_alone() {
            self.writes_in_place.store(0, Ordering::Relaxed);
        }
        write.map_or(Ok(()), |write| self.send(Job::Write(write)))?;
        answer.await.map_err(|_| stopped())?
    }

    /// Gives `write` back if it must go to the thread.
    fn write_in_place(&self, write: Box<dyn Write>) -> Option<Box<dyn Write>> {
        let desk = self.desk.try_lock().filter(|desk| desk.is_quick);
        let Some(mut desk) = desk.filter(|_| self.is_alone()) else {
            return Some(write);
        };
        let left = desk.commit_without_waiting(write);
        if desk.log.needs_upkeep() {
            let _ = self.send(Job::Run(Box::new(Desk::maintain_log)));
        }
        left
    }

    /// Whether there is one write that has not been answered, and no other.
    fn is_alone(&self) -> bool {
        Arc::strong_count(&self.writes) == 2
    }

    /// Has the log emptied once there is no work, or else as the connection closes.
    pub(super) fn empty_log_soon(&self) {
        let _ = self.send(Job::Run(Box::new(|desk| desk.log.is_stale = true)));
    }

    fn send(&self, job: Job) -> Result<(), StoreError> {
        let jobs = self.jobs.as_ref().ok_or_else(stopped)?;
        jobs.send(job).map_err(|_| stopped())
    }
}

/// Waits for the thread, so that the connection closes now and a process that exits next leaves one whole file.
impl Drop for Worker {
    fn drop(&mut self) {
        self.jobs = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

/// Tokio's own `yield_now` would never return inside another executor's `block_on`.
async fn let_others_run() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

fn stopped() -> StoreError {
    StoreError::failed("its thread has stopped")
}

fn serve(desk: &Mutex<Desk>, queue: &mpsc::Receiver<Job>) {
    let patience = if desk.lock().is_writer() {
        IDLE
    } else {
        Duration::MAX
    };
    loop {
        let first = match queue.recv_timeout(patience) {
            Ok(job) => job,
            Err(why) => {
                desk.lock().tidy();
                match why {
                    RecvTimeoutError::Timeout => continue,
                    RecvTimeoutError::Disconnected => return,
                }
            }
        };
        let (mut desk, mut group) = (desk.lock(), Vec::new());
        for job in [first].into_iter().chain(queue.try_iter()).take(MAX_GROUP) {
            match job {
                Job::Run(work) => work(&mut desk),
                Job::Write(write) => group.push(write),
            }
        }
        if !group.is_empty() {
            desk.commit(group);
            desk.maintain_log();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn insert(n: i64) -> impl Fn(&Connection) -> rusqlite::Result<usize> {
        move |db| db.execute("INSERT INTO filed VALUES (?1)", [n])
    }

    #[tokio::test]
    async fn a_panic_rolls_back_its_own_write_and_spares_the_rest_of_its_group() {
        let worker = Worker::start(super::super::open::memory).await.unwrap();
        let (release, held) = mpsc::channel::<()>();
        let panics = |db: &Connection| -> rusqlite::Result<()> {
            insert(2)(db)?;
            panic!("midway");
        };
        // The first job keeps the thread busy until the other three are queued behind it.
        let (_, before, panicked, after, ()) = tokio::join!(
            biased;
            worker.run(move |_| Ok(held.recv())),
            worker.write(false, insert(1)),
            worker.write(false, panics),
            worker.write(false, insert(3)),
            async { release.send(()).unwrap() },
        );

        assert_eq!((before, after), (Ok(1), Ok(1)));
        assert_eq!(panicked, Err(StoreError::failed("panicked: midway")));
        let sql = "SELECT group_concat(through) FROM filed";
        let kept = worker.run(|db| db.query_row(sql, [], |row| row.get::<_, String>(0)));
        assert_eq!(kept.await.unwrap(), "0,1,3");
    }

    #[tokio::test]
    async fn only_a_write_that_is_alone_and_a_read_that_is_short_are_done_in_place() {
        let worker = Worker::start(super::super::open::memory).await.unwrap();
        let (own, place) = (thread::current().id(), |_: &Connection| {
            Ok(thread::current().id())
        });
        worker.desk.lock().is_quick = true;
        assert_eq!(worker.write(true, place).await, Ok(own));

        worker.desk.lock().is_quick = true;
        let (one, other) = tokio::join!(worker.write(true, place), worker.write(true, place));
        assert_ne!(other.unwrap(), own);
        one.unwrap();

        worker.desk.lock().is_quick = false;
        let count = |to: u32| {
            let sql = "WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < ?1) SELECT max(n) FROM up";
            move |db: &Connection| db.query_row(sql, [to], |row| row.get::<_, u32>(0))
        };
        assert_eq!(worker.read_in_place(&count(5000)).await, None);
        assert_eq!(worker.read_in_place(&count(5)).await, Some(5));
        assert_eq!(worker.run(move |db| count(5000)(db)).await, Ok(5000));
        assert_ne!(worker.write(true, place).await, Ok(own));
    }

    #[test]
    fn a_write_never_waits_in_place_for_another_process() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap().join("a.db");
        let (db, files) =
            super::super::open::file(&path, super::super::open::Access::Create).unwrap();
        let (mut desk, rival) = (
            Desk::new(db, files).unwrap(),
            Connection::open(path).unwrap(),
        );
        let (reply, mut answer) = oneshot::channel();
        let write = Box::new(Queued {
            work: insert(1),
            value: None,
            reply,
            counted: Arc::default(),
        });
        rival.execute_batch("BEGIN IMMEDIATE").unwrap();
        let write = desk.commit_without_waiting(write).unwrap();
        rival.execute_batch("COMMIT").unwrap();
        assert!(desk.commit_without_waiting(write).is_none());
        assert_eq!(answer.try_recv(), Ok(Ok(1)));
    }
}
