//! The SQLite store: its files and pages. The test kit's store suite covers the rest.

use std::path::Path;

use stepgate_core::store::*;

use crate::support::{Digest, RunId, RunStatus, Timestamp};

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
async fn long_runs_that_commit_together_share_their_pages() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs.db");
    let store = SqliteStore::open(&path).await.unwrap();
    let all = |revision, count| -> Vec<_> {
        let each = |n| append(&format!("r{n}"), revision, count, RunStatus::Queued);
        (0..64).map(each).collect()
    };
    commit(&store, all(0, 1024)).await.unwrap();
    sql(&path, "PRAGMA wal_checkpoint(TRUNCATE)");

    commit(&store, all(1024, 4)).await.unwrap();
    let db = rusqlite::Connection::open(&path).unwrap();
    let pages = db.query_row("PRAGMA wal_checkpoint", [], |row| row.get::<_, u32>(1));
    assert!(matches!(pages, Ok(1..16)), "{pages:?}");
}

#[tokio::test]
async fn the_room_kept_in_the_log_hides_no_commit_from_another_writer_or_after_a_crash() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name| folder.path().join(name);
    let stores = [
        SqliteStore::open(file("live.db")).await.unwrap(),
        SqliteStore::open(file("live.db")).await.unwrap(),
    ];
    for (revision, store) in (0..40).zip(stores.iter().cycle()) {
        commit(store, [append("a", revision, 1, RunStatus::Queued)])
            .await
            .unwrap();
    }

    let log = std::fs::read(file("live.db-wal")).unwrap();
    assert!(log.ends_with(&[0; 8192]));
    std::fs::copy(file("live.db"), file("crashed.db")).unwrap();
    std::fs::copy(file("live.db-wal"), file("crashed.db-wal")).unwrap();
    let crashed = SqliteStore::open(file("crashed.db")).await.unwrap();
    assert_eq!(
        crashed.read(&run("a"), 1, 99).await.unwrap(),
        append("a", 0, 40, RunStatus::Queued).records
    );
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
        ("PRAGMA user_version = 3", "upgrade Stepgate"),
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
