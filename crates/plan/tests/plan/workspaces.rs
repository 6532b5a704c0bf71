//! What a workspace's hash covers.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::support::*;

#[tokio::test]
async fn content_names_modes_and_links_count_and_what_is_ignored_does_not() {
    let bench = Bench::new().await;
    let root = bench.folder.path();
    for file in ["changed", "removed", "script", "same", "odd[1].db"] {
        bench.write(file, "one");
    }
    bench.write(".gitignore", "target/\n");
    let workspace = bench.workspace().ignoring(["**/*.log"]).unwrap();
    let workspace = workspace.ignoring_file(&root.join("odd[1].db"));
    let before = workspace.snapshot().await.unwrap();

    for file in [
        "target/out",
        "deep/run.log",
        ".git/index",
        "odd[1].db",
        "odd[1].db-wal",
    ] {
        bench.write(file, "two");
    }
    bench.write("same", "one");
    assert_eq!(
        workspace.snapshot().await.unwrap().digest(),
        before.digest()
    );

    bench.write("changed", "two");
    bench.write(".hidden/added", "");
    fs::remove_file(root.join("removed")).unwrap();
    fs::set_permissions(root.join("script"), Permissions::from_mode(0o755)).unwrap();
    symlink("/", root.join("link")).unwrap();
    assert!(
        Command::new("mkfifo")
            .arg(root.join("pipe"))
            .status()
            .unwrap()
            .success()
    );
    let after = workspace.snapshot().await.unwrap();
    assert_eq!(
        after.changes_since(&before),
        [
            ".hidden/added",
            "changed",
            "link",
            "pipe",
            "removed",
            "script"
        ]
    );
    assert_ne!(after.digest(), before.digest());
}

#[tokio::test]
async fn a_pattern_covers_what_lies_below_it_and_stays_within_the_workspace() {
    let bench = Bench::new().await;
    for file in [
        "tests/a/b.py",
        "src/x_test.go",
        "src/x.go",
        "src/tests/c",
        "Makefile",
    ] {
        bench.write(file, "");
    }
    let workspace = bench
        .workspace()
        .protecting(["/tests", "**/*_test.go", "Makefile", "absent"]);
    let protected = workspace.unwrap().protected().await.unwrap();
    assert_eq!(
        protected.changes_since(&Snapshot::default()),
        ["Makefile", "src/x_test.go", "tests/a/b.py"]
    );
    for pattern in ["../tests", "", "tests/[a"] {
        assert!(bench.workspace().protecting([pattern]).is_err());
    }
}

#[tokio::test]
async fn a_workspace_past_the_limit_is_refused_before_it_is_read() {
    let bench = Bench::new().await;
    let sparse = fs::File::create(bench.folder.path().join("huge")).unwrap();
    sparse.set_len((4 << 30) + 1).unwrap();
    let error = bench.workspace().snapshot().await.unwrap_err();
    assert!(error.to_string().contains("more than 4 GiB"));
}

#[tokio::test]
async fn stepgates_own_files_are_left_out_above_the_folder_and_where_they_are_protected() {
    let bench = Bench::new().await;
    for file in ["runs.db-wal", "other", "repo/TASKS.md"] {
        bench.write(file, "");
    }
    let top = bench.folder.path();
    let workspace = Workspace::new(top.join("repo"))
        .protecting(["TASKS.md"])
        .unwrap();
    let workspace = workspace
        .ignoring_file(&top.join("runs.db"))
        .ignoring_file(&top.join("repo/TASKS.md"));

    let above = workspace.snapshot_of(vec!["../runs.db-wal".into(), "../other".into()]);
    assert_eq!(
        above.await.unwrap().changes_since(&Snapshot::default()),
        ["../other"]
    );
    assert!(workspace.protected().await.unwrap().is_empty());
}
