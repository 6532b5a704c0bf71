//! `within` and symbolic links.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

#[tokio::test]
async fn a_path_is_where_its_links_lead() {
    let root = tempfile::tempdir().unwrap();
    let at = |path: &str| format!("{}/{path}", root.path().display());
    for folder in ["site/docs", "private/keys"] {
        fs::create_dir_all(at(folder)).unwrap();
    }
    for (link, target) in [
        ("site/out", "../private"),
        ("site/keys", "../private/keys"),
        ("site/dangling", "../private/new"),
        ("site/in", "docs"),
        ("site/loop", "loop"),
        ("alias", "site"),
        ("private/back", "../site/docs"),
    ] {
        symlink(target, at(link)).unwrap();
    }
    for (path, folder, expected) in [
        ("site/docs/new/file", "site", Some(true)),
        ("site/in/a", "site", Some(true)),
        ("site/a", "alias", Some(true)),
        ("alias/a", "site", Some(true)),
        ("site/out/a", "private", Some(true)),
        ("site/out", "site", Some(false)),
        ("site/out/new/file", "site", Some(false)),
        ("site/dangling", "site", Some(false)),
        ("site/keys/../a", "site", Some(false)),
        ("site/absent/../out/a", "site", Some(false)),
        ("site/loop/a", "site", None),
        ("private/back", "site", None),
    ] {
        let args = json!({"path": at(path), "folder": at(folder)});
        let answer = holds("within(args.path, args.folder)", args).await;
        assert_eq!(answer.ok(), expected, "{path} in {folder}");
    }
}

#[tokio::test]
async fn a_recheck_sees_the_links_as_they_were() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("site")).unwrap();
    let link = root.path().join("site/out");
    symlink("/", &link).unwrap();
    let text = denying("!within(args.path, 'site')");
    let in_root = || {
        let mut file: std::collections::BTreeMap<String, stepgate_policy::PolicyTable> =
            toml::from_str(&text).unwrap();
        let folders = [("look".to_owned(), vec![root.path().to_owned()])];
        file.remove("policy")
            .unwrap()
            .compile_in(&text, &specs(), folders.into())
            .unwrap()
    };
    let store = SqliteStore::in_memory().await.unwrap();
    let gate = gate_on(&store, &text).policy(in_root()).build().unwrap();
    let look = Script(vec![Decision::call(
        "look",
        json!({"path": "site/out/etc"}),
    )]);
    let driver = Driver::new(gate.clone(), look);
    let run = driver.start("Look").await.unwrap();
    fs::remove_file(link).unwrap();

    assert_eq!(
        (truth(&run), truth(&driver.start("Look").await.unwrap())),
        (Ok(true), Ok(false))
    );
    let rechecked = Recheck::new(in_root())
        .run(&gate.reader(), run.id())
        .await
        .unwrap();
    assert_eq!((rechecked.checked, rechecked.differences), (1, Vec::new()));
}
