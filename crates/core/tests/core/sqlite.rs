//! The SQLite store: its files, and what it does with commits.

use std::path::Path;

use stepgate_core::store::*;

use crate::support::{Digest, HOUR, Reason, RunId, RunStatus, SECOND, Timestamp, VirtualClock};

fn run(name: &str) -> RunId {
    name.parse().unwrap()
}

fn append(name: &str, revision: u64, count: u64, status: RunStatus) -> Append {
    let at = Timestamp::from_micros(1);
    let record =
        |position| Record::new(position, at, "kind", 1, b"\0\xff".to_vec(), Digest::of(b""));
    let records = (revision + 1..=revision + count).map(record).collect();
    Append::new(
        run(name),
        revision,
        records,
        Index::new(status, "agent".into(), at, vec![]),
    )
}

fn queued(name: &str) -> Append {
    append(name, 0, 1, RunStatus::Queued)
}

async fn commit(store: &SqliteStore, appends: impl Into<Vec<Append>>) -> Result<(), Conflict> {
    store
        .commit(Commit::new(appends.into(), vec![]))
        .await
        .unwrap()
}

async fn listed(store: &SqliteStore, change: impl FnOnce(&mut RunQuery)) -> String {
    let mut query = RunQuery::default();
    change(&mut query);
    let heads = store.heads(&query).await.unwrap();
    heads
        .iter()
        .map(|head| head.run.as_str())
        .collect::<Vec<_>>()
        .join(" ")
}

fn sql(path: &Path, sql: &str) {
    rusqlite::Connection::open(path)
        .unwrap()
        .execute_batch(sql)
        .unwrap();
}

/// Why each way of opening refuses the file, which must be the same.
async fn refusal(path: &Path) -> StoreError {
    let error = SqliteStore::open(path).await.unwrap_err();
    assert_eq!(SqliteStore::open_existing(path).await.unwrap_err(), error);
    assert_eq!(SqliteStore::open_read_only(path).await.unwrap_err(), error);
    error
}

#[tokio::test]
async fn a_commit_lands_whole_or_not_at_all() {
    let store = SqliteStore::in_memory().await.unwrap();
    commit(&store, [queued("a")]).await.unwrap();
    let put = |version| {
        RowWrite::new(
            "k",
            RowCondition::Version(version),
            RowChange::Put(vec![version as u8]),
        )
    };

    assert_eq!(
        commit(&store, [queued("b"), queued("a")]).await,
        Err(Conflict::Revision(run("a")))
    );
    let refused = store
        .commit(Commit::new(vec![queued("b")], vec![put(1)]))
        .await;
    assert_eq!(refused, Ok(Err(Conflict::Row("k".into()))));
    assert_eq!(listed(&store, |_| ()).await, "a");

    for version in 0..2 {
        assert_eq!(
            store.commit(Commit::new(vec![], vec![put(version)])).await,
            Ok(Ok(()))
        );
    }
    assert_eq!(
        store.rows(&RowQuery::at("k")).await.unwrap(),
        [Row::new("k".into(), 2, vec![1], 0)]
    );
    assert_eq!(
        store.read(&run("a"), 1, 9).await.unwrap(),
        queued("a").records
    );
}

#[tokio::test]
async fn runs_are_listed_in_the_order_of_their_creation_and_filtered() {
    let store = SqliteStore::in_memory().await.unwrap();
    let mut failed = append("a_2", 0, 1, RunStatus::Failed);
    failed.index.reason = Some(Reason::LimitCost);
    failed.index.created_at = Timestamp::from_micros(9);
    failed.labels.insert("team".into(), "o'ps".into());
    commit(&store, [queued("z"), failed, queued("ab")])
        .await
        .unwrap();

    assert_eq!(listed(&store, |_| ()).await, "z a_2 ab");
    assert_eq!(
        listed(&store, |q| (q.newest_first, q.page) =
            (true, Page::new(1, 1)))
        .await,
        "a_2"
    );
    assert_eq!(
        listed(&store, |q| q.statuses = vec![RunStatus::Queued]).await,
        "z ab"
    );
    assert_eq!(
        listed(&store, |q| q.reason = Some(Reason::LimitCost)).await,
        "a_2"
    );
    assert_eq!(
        listed(&store, |q| q.labels =
            [("team".into(), "o'ps".into())].into())
        .await,
        "a_2"
    );
    assert_eq!(
        listed(&store, |q| q.id_prefix = Some("a_".into())).await,
        "a_2"
    );
    assert_eq!(
        listed(&store, |q| q.created_from = Some(Timestamp::from_micros(9))).await,
        "a_2"
    );
    assert_eq!(
        listed(&store, |q| q.created_before =
            Some(Timestamp::from_micros(9)))
        .await,
        "z ab"
    );
}

#[tokio::test]
async fn a_page_of_records_is_bounded_in_count_and_in_size() {
    let store = SqliteStore::in_memory().await.unwrap();
    let mut heavy = append("heavy", 0, 3, RunStatus::Queued);
    heavy
        .records
        .iter_mut()
        .for_each(|record| record.payload = vec![0; 5 << 20]);
    commit(&store, [append("long", 0, 1500, RunStatus::Queued), heavy])
        .await
        .unwrap();

    assert_eq!(
        store.read(&run("long"), 1, usize::MAX).await.unwrap().len(),
        MAX_PAGE
    );
    assert_eq!(store.read(&run("heavy"), 1, 3).await.unwrap().len(), 2);
    assert_eq!(store.read(&run("long"), u64::MAX, 1).await.unwrap(), []);
}

#[tokio::test]
async fn only_settled_runs_are_deleted_and_a_follower_misses_nothing_after() {
    let store = SqliteStore::in_memory().await.unwrap();
    let mut unsettled = append("unsettled", 0, 1, RunStatus::Cancelled);
    unsettled
        .approvals
        .push(ApprovalRow::Put("ap_0_0".into(), vec![]));
    commit(
        &store,
        [
            queued("open"),
            unsettled,
            append("done", 0, 3, RunStatus::Completed),
        ],
    )
    .await
    .unwrap();
    let seen = store.follow(&Cursor::default(), 99).await.unwrap();
    assert_eq!(seen.records.len(), 5);

    for (name, deleted) in [
        ("open", false),
        ("unsettled", false),
        ("done", true),
        ("done", false),
    ] {
        assert_eq!(store.delete(&run(name)).await, Ok(deleted));
    }
    commit(&store, [queued("new")]).await.unwrap();
    let next = store.follow(&seen.cursor, 99).await.unwrap();
    assert_eq!(
        next.records,
        [(run("new"), queued("new").records.remove(0))]
    );
    assert_eq!(store.read(&run("new"), 1, 9).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_claim_finds_what_is_queued_lapsed_or_overdue_and_a_lapsed_lease_is_not_renewed() {
    let clock = VirtualClock::new();
    let store = SqliteStore::in_memory()
        .await
        .unwrap()
        .with_lease_clock(clock.clone());
    let mut held = append("held", 0, 1, RunStatus::Running);
    held.lease = LeaseChange::Set {
        holder: "h".into(),
        fence: 1,
        ttl: SECOND,
    };
    let mut overdue = append("overdue", 0, 1, RunStatus::Waiting);
    overdue.index.deadline = Some(Timestamp::from_micros(5));
    let mut foreign = queued("foreign");
    foreign.index.agent = "another".into();
    commit(
        &store,
        [
            held,
            queued("queued"),
            overdue,
            foreign,
            append("waiting", 0, 1, RunStatus::Waiting),
        ],
    )
    .await
    .unwrap();
    let claim = Claim::new(vec!["agent".into()], Timestamp::from_micros(5), 9);

    assert_eq!(
        store.claim(&claim).await.unwrap(),
        [run("queued"), run("overdue")]
    );
    assert_eq!(store.claim(&claim).await.unwrap(), []);
    clock.advance(SECOND);
    store.renew(&[(run("held"), 1)], HOUR).await.unwrap();
    assert_eq!(store.claim(&claim).await.unwrap(), [run("held")]);
}

#[tokio::test(flavor = "multi_thread")]
async fn many_can_open_a_new_file_at_once_and_write() {
    let folder = tempfile::tempdir().unwrap();
    for round in 0..5 {
        let path = folder.path().join(format!("{round}.db"));
        let writers = (0..8).map(|n| {
            let path = path.clone();
            tokio::spawn(async move {
                commit(
                    &SqliteStore::open(path).await.unwrap(),
                    [queued(&format!("r{n}"))],
                )
                .await
            })
        });
        for written in futures_util::future::join_all(writers).await {
            assert_eq!(written.unwrap(), Ok(()));
        }
        let store = SqliteStore::open_read_only(path).await.unwrap();
        assert_eq!(store.heads(&RunQuery::default()).await.unwrap().len(), 8);
    }
}

#[tokio::test]
async fn a_path_is_only_ever_a_path_and_a_closed_store_is_one_file() {
    for name in [
        "a?mode=memory",
        "b#c.db",
        "100%25.db",
        "two words.db",
        "file:d.db",
        ":memory:",
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        commit(&SqliteStore::open(&path).await.unwrap(), [queued("a")])
            .await
            .unwrap();

        let files: Vec<_> = folder
            .path()
            .read_dir()
            .unwrap()
            .map(|f| f.unwrap().file_name())
            .collect();
        assert_eq!(files, [name]);
        assert_eq!(
            listed(&SqliteStore::open_read_only(&path).await.unwrap(), |_| ()).await,
            "a"
        );
    }
}

#[tokio::test]
async fn a_read_only_open_never_creates_migrates_or_writes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs.db");
    let is_missing = |opened| matches!(opened, Err(StoreError::Missing(_)));
    assert!(is_missing(SqliteStore::open_read_only(&path).await));
    assert!(is_missing(SqliteStore::open_existing(&path).await));
    assert!(!path.exists());

    commit(&SqliteStore::open(&path).await.unwrap(), [queued("a")])
        .await
        .unwrap();
    let before = std::fs::read(&path).unwrap();
    let store = SqliteStore::open_read_only(&path).await.unwrap();
    assert_eq!(
        store.commit(Commit::default()).await,
        Err(StoreError::ReadOnly)
    );
    assert_eq!(listed(&store, |_| ()).await, "a");
    drop(store);
    assert!(std::fs::read(&path).unwrap() == before);
}

#[tokio::test]
async fn a_database_that_is_newer_foreign_or_scripted_is_refused_and_left_as_it_is() {
    for (change, problem) in [
        ("PRAGMA user_version = 2", "upgrade Stepgate"),
        ("PRAGMA application_id = 7", "not a Stepgate database"),
        ("CREATE VIEW v AS SELECT 1", "triggers or views"),
        (
            "CREATE TRIGGER t AFTER INSERT ON events BEGIN DELETE FROM labels; END",
            "triggers or views",
        ),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("runs.db");
        drop(SqliteStore::open(&path).await.unwrap());
        sql(&path, change);
        let before = std::fs::read(&path).unwrap();

        let error = refusal(&path).await.to_string();
        assert!(error.contains(problem), "{error}");
        assert!(std::fs::read(&path).unwrap() == before);
    }

    let notes = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&notes, "These are somebody's notes.\n".repeat(9)).unwrap();
    assert!(matches!(refusal(notes.path()).await, StoreError::Format(_)));
}

#[cfg(unix)]
mod unix {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    /// The umask belongs to the whole process, so the test runs itself again under each.
    #[tokio::test]
    async fn every_file_is_its_owners_alone_under_any_umask() {
        let Some(folder) = std::env::var_os("STEPGATE_TEST_FOLDER") else {
            for umask in ["000", "077", "277"] {
                let folder = tempfile::tempdir().unwrap();
                let inner = std::process::Command::new("sh")
                    .args([
                        "-c",
                        r#"umask "$1" && exec "$2" under_any_umask"#,
                        "sh",
                        umask,
                    ])
                    .arg(std::env::current_exe().unwrap())
                    .env("STEPGATE_TEST_FOLDER", folder.path())
                    .output()
                    .unwrap();
                assert!(
                    inner.status.success() && folder.path().join("runs.db").exists(),
                    "{inner:?}"
                );
            }
            return;
        };
        let store = SqliteStore::open(Path::new(&folder).join("runs.db"))
            .await
            .unwrap();
        commit(&store, [queued("a")]).await.unwrap();
        let files = fs::read_dir(folder).unwrap().map(Result::unwrap);
        let modes: Vec<_> = files
            .map(|f| f.metadata().unwrap().permissions().mode() & 0o777)
            .collect();
        assert_eq!(modes, [0o600; 3]);
    }

    #[tokio::test]
    async fn a_file_that_others_can_write_is_refused() {
        for (name, mode) in [
            ("runs.db", 0o620),
            ("runs.db", 0o602),
            ("runs.db-wal", 0o666),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("runs.db");
            let _open = SqliteStore::open(&path).await.unwrap();
            fs::set_permissions(folder.path().join(name), Permissions::from_mode(mode)).unwrap();

            assert!(
                matches!(refusal(&path).await, StoreError::Unsafe(why) if why.contains("chmod 600"))
            );
        }
    }

    #[tokio::test]
    async fn a_symbolic_link_anywhere_on_the_path_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        drop(SqliteStore::open(at("runs.db")).await.unwrap());
        symlink(at("runs.db"), at("link.db")).unwrap();
        symlink(at("absent.db"), at("dangling.db")).unwrap();
        symlink(folder.path(), at("folder")).unwrap();

        for path in ["link.db", "dangling.db", "folder/runs.db"] {
            assert!(
                matches!(refusal(&at(path)).await, StoreError::Unsafe(why) if why.contains("symbolic link"))
            );
        }
        assert!(!at("absent.db").exists());
    }
}
