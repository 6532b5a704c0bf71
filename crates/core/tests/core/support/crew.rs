//! Workers whose news a test can read.

use super::*;

#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    /// A worker that polls quickly and reports here.
    pub(crate) fn worker(&self, driver: Driver) -> WorkerBuilder {
        let lines = self.0.clone();
        let builder = Worker::builder(driver).poll(Duration::from_millis(5));
        builder.on_news(move |news| {
            lines.lock().unwrap().push(match news {
                WorkerNews::Took { run, .. } => format!("took {} {}", run.id, run.status),
                WorkerNews::Left { run, .. } => format!("left {} {}", run.id(), run.status()),
                WorkerNews::Lost { run, .. } => format!("lost {run}"),
                WorkerNews::Skipped { run, .. } => format!("skipped {run}"),
                WorkerNews::Probing { run, .. } => format!("probing {run}"),
                WorkerNews::Recovered { runs, .. } => format!("recovered {runs}"),
                WorkerNews::StoreDown { .. } => "down".to_owned(),
                _ => "back".to_owned(),
            });
        })
    }

    /// Runs a worker until it is idle.
    pub(crate) async fn work(&self, driver: &Driver) {
        let worker = self.worker(driver.clone()).build().unwrap();
        worker.run_until_idle().await.unwrap();
    }

    /// The lines that begin with `start`.
    pub(crate) fn lines(&self, start: &str) -> Vec<String> {
        let mut lines = self.0.lock().unwrap().clone();
        lines.retain(|line| line.starts_with(start));
        lines
    }

    pub(crate) async fn comes_to_say(&self, start: &str) {
        eventually(async || !self.lines(start).is_empty()).await;
    }
}

pub(crate) fn named(id: &str) -> NewRun {
    NewRun::new("Do the work").id(id.parse().unwrap())
}

pub(crate) async fn eventually(holds: impl AsyncFn() -> bool) {
    for _ in 0..12_000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    panic!("it never came to hold");
}

impl World {
    /// Adds an event that a newer version might have written.
    pub(crate) async fn append_a_novelty(&self, run: &RunId) {
        use stepgate_core::store::{Append, Commit, Record, Store};
        let head = self.store.head(run).await.unwrap().unwrap();
        let (at, hash) = (Timestamp::now(), Digest::of(b""));
        let record = Record::new(head.revision + 1, at, "novelty", 9, Vec::new(), hash);
        let append = Append::new(run.clone(), head.revision, vec![record], head.index);
        let commit = Commit::new(vec![append], Vec::new());
        self.store.inner.commit(commit).await.unwrap().unwrap();
    }
}
