//! What SQLite deletes or overwrites stays neither in its file nor in its log.

use std::collections::BTreeSet;
use std::path::Path;

use stepgate_core::store::*;
use stepgate_core::{Digest, RunId, RunStatus, Timestamp};

const RUNS: usize = 600;

fn id(run: usize) -> RunId {
    format!("r{run}").parse().unwrap()
}

/// Of any length up to three pages, with the run's mark all through it.
fn private(run: usize, random: &mut fastrand::Rng) -> Vec<u8> {
    let most = if random.u8(..) < 25 { 900 } else { 30 };
    format!("<private {run:03}>")
        .repeat(random.usize(1..most))
        .into()
}

/// The runs take turns, so that each page holds a part of many.
async fn fill(store: &SqliteStore, runs: usize, random: &mut fastrand::Rng) {
    let at = Timestamp::from_micros(1);
    for (revision, status) in
        (0..).zip([RunStatus::Queued, RunStatus::Running, RunStatus::Completed])
    {
        let (mut appends, mut rows) = (Vec::new(), Vec::new());
        for run in 0..runs {
            let record = Record::new(
                revision + 1,
                at,
                "kind",
                1,
                private(run, random),
                Digest::of(b""),
            );
            let index = Index::new(status, "agent".into(), at, private(run, random));
            let mut append = Append::new(id(run), revision, vec![record], index);
            append
                .labels
                .insert("to".into(), format!("<private {run:03}>"));
            appends.push(append);
            let value = RowChange::Put(private(run, random));
            rows.push(RowWrite::new(
                format!("app/{run}"),
                RowCondition::Any,
                value,
            ));
        }
        store
            .commit(Commit::new(appends, rows))
            .await
            .unwrap()
            .unwrap();
    }
}

async fn remove(store: &SqliteStore, run: usize) {
    let overwrite = RowWrite::new(
        format!("app/{run}"),
        RowCondition::Any,
        RowChange::Put(Vec::new()),
    );
    store
        .commit(Commit::new(Vec::new(), vec![overwrite]))
        .await
        .unwrap()
        .unwrap();
    assert!(store.delete(&id(run)).await.unwrap());
}

/// The runs whose mark is in any file of the folder. Another process reads them, since closing one
/// here would drop this process's locks.
fn marked(folder: &Path) -> BTreeSet<usize> {
    let files = std::fs::read_dir(folder)
        .unwrap()
        .map(|file| file.unwrap().path());
    let bytes = std::process::Command::new("cat")
        .args(files)
        .output()
        .unwrap()
        .stdout;
    let text = String::from_utf8_lossy(&bytes);
    let marks = text
        .split("<private ")
        .filter_map(|rest| rest.get(..4)?.strip_suffix('>')?.parse().ok());
    marks.collect()
}

#[tokio::test]
async fn nothing_is_left_once_the_store_is_asked_to_erase_it() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("runs.db"))
        .await
        .unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    fill(&store, RUNS, &mut random).await;
    let mut kept = Vec::from_iter(0..RUNS);
    random.shuffle(&mut kept);
    for run in kept.split_off(RUNS / 2) {
        remove(&store, run).await;
    }

    store.erase_deleted().await.unwrap();
    assert_eq!(marked(folder.path()), BTreeSet::from_iter(kept));
    assert_eq!(store.strays().await.unwrap(), []);
}

#[tokio::test]
async fn a_store_that_is_not_asked_still_overwrites_what_it_deletes_and_empties_its_log() {
    let folder = tempfile::tempdir().unwrap();
    let open = || SqliteStore::open(folder.path().join("runs.db"));
    // The second keeps the log from being removed when the first closes.
    let (store, _bystander) = (open().await.unwrap(), open().await.unwrap());
    fill(&store, 2, &mut fastrand::Rng::with_seed(7)).await;
    remove(&store, 0).await;

    drop(store);
    assert_eq!(marked(folder.path()), BTreeSet::from([1]));
}
