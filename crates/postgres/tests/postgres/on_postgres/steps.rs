//! Commits of running runs, which share a transaction.

use std::time::Duration;

use futures_util::future::join_all;
use stepgate_core::RunStatus;
use stepgate_core::store::*;

use crate::support::{Schema, append, commit, execute, follow, id};

fn step(name: &str, revision: u64) -> Append {
    let mut step = append(name, revision);
    step.index.status = RunStatus::Running;
    step.index.body = format!("{name} {revision}").into();
    step.records[0].payload.clone_from(&step.index.body);
    step.require = if revision == 0 {
        LeaseCondition::Free
    } else {
        LeaseCondition::Held(1)
    };
    step.lease = LeaseChange::Set {
        holder: "holder".into(),
        fence: 1,
        ttl: Duration::from_secs(3600),
    };
    step
}

fn unless_there_is(key: &str, step: Append) -> Commit {
    Commit::new(
        vec![step],
        vec![RowWrite::new(
            key,
            RowCondition::Version(0),
            RowChange::Keep,
        )],
    )
}

#[tokio::test]
async fn steps_that_come_together_share_transactions_and_each_meets_its_own_conditions() {
    let schema = Schema::new();
    let store = schema.open().await;
    let sound: Vec<_> = (0..100).map(|number| format!("r{number}")).collect();
    let names = sound
        .iter()
        .map(String::as_str)
        .chain(["stale", "lapsed", "taken", "asked", "edited", "twice"]);
    commit(&store, Vec::from_iter(names.map(|name| step(name, 0)))).await;
    let mut connection = schema
        .run(
            "UPDATE runs SET lease_ends_at = 1 WHERE id = 'lapsed';
             UPDATE runs SET fence = 2 WHERE id = 'taken';
             INSERT INTO keyed_rows VALUES ('asked', 1, 0, '');
             INSERT INTO events SELECT number, 2, 0, 0, '', 1, '', '' FROM runs WHERE id = 'edited'",
        )
        .await;

    let odd = [
        ("stale", 5),
        ("lapsed", 1),
        ("taken", 1),
        ("asked", 1),
        ("edited", 1),
        ("twice", 1),
        ("twice", 1),
    ];
    let (before, after) = sound.split_at(50);
    let asked = before
        .iter()
        .map(|name| (&**name, 1))
        .chain(odd)
        .chain(after.iter().map(|name| (&**name, 1)));
    let outcomes = join_all(
        asked.map(|(name, revision)| store.commit(unless_there_is(name, step(name, revision)))),
    )
    .await;

    assert!(
        outcomes[..50]
            .iter()
            .chain(&outcomes[57..])
            .all(|outcome| *outcome == Ok(Ok(())))
    );
    assert!(
        matches!(
            &outcomes[50..57],
            [
                Ok(Err(Conflict::Revision(_))),
                Ok(Err(Conflict::Lease(..))),
                Ok(Err(Conflict::Lease(..))),
                Ok(Err(Conflict::Row(_))),
                Err(_),
                Ok(one),
                Ok(other),
            ] if one.is_ok() != other.is_ok()
        ),
        "{:?}",
        &outcomes[50..57]
    );
    for name in &sound {
        let (head, expected) = (store.head(&id(name)).await.unwrap().unwrap(), step(name, 1));
        assert_eq!((head.revision, head.index), (2, expected.index));
        assert_eq!(store.read(&id(name), 2, 9).await.unwrap(), expected.records);
    }
    let shared = "DO $$ BEGIN ASSERT (SELECT count(DISTINCT stamp) FROM events WHERE position = 2) < 100; END $$";
    execute(&mut connection, shared).await;
}

#[tokio::test]
async fn a_run_that_is_locked_holds_up_no_other_and_its_step_follows_in_order() {
    let schema = Schema::new();
    let store = schema.open().await;
    commit(&store, [step("a", 0), step("b", 0)]).await;
    let mut lock = schema
        .run("BEGIN; SELECT FROM runs WHERE id = 'a' FOR UPDATE")
        .await;
    let other = async {
        for revision in 1..4 {
            commit(&store, [step("b", revision)]).await;
        }
        execute(&mut lock, "COMMIT").await;
    };
    tokio::join!(commit(&store, [step("a", 1)]), other);
    let mut seen = follow(&store, &mut Cursor::default(), 6).await;
    seen.sort_by_key(|record| record.starts_with('b'));
    assert_eq!(seen, ["a:1", "a:2", "b:1", "b:2", "b:3", "b:4"]);
}

#[tokio::test]
async fn commits_that_only_name_a_row_do_not_take_turns_at_it_and_fail_once_it_has_changed() {
    let schema = Schema::new();
    let store = schema.open().await;
    let guarded = |name, revision| {
        let mut commit = unless_there_is("turn", step(name, revision));
        let guard = RowWrite::new("list", RowCondition::Version(0), RowChange::Keep);
        commit.rows.insert(0, guard);
        store.commit(commit)
    };
    let mut other = schema.run("BEGIN; SELECT row_stands('list', 0)").await;
    for revision in 0..2 {
        assert_eq!(guarded("a", revision).await, Ok(Ok(())));
    }
    execute(&mut other, "COMMIT").await;

    let change = RowWrite::new("list", RowCondition::Any, RowChange::Put(Vec::new()));
    let changed = store.commit(Commit::new(Vec::new(), vec![change])).await;
    assert_eq!(changed, Ok(Ok(())));
    assert_eq!(guarded("a", 2).await, Ok(Err(Conflict::Row("list".into()))));
}

#[tokio::test]
async fn a_program_of_format_1_can_commit_only_until_there_is_a_cap() {
    let schema = Schema::new();
    let store = schema.open().await;
    let mut old = schema.run("SELECT 1").await;
    let commit = r#"SELECT * FROM apply('{"appends": [], "writes": []}', NULL, '{}', '{}', '{}', '{}', '{}', '{}', '{}')"#;
    execute(&mut old, commit).await;

    let caps = RowWrite::new("caps", RowCondition::Any, RowChange::Put("{}".into()));
    let listing = Commit::new(Vec::new(), vec![caps]);
    for _ in 0..2 {
        store.commit(listing.clone()).await.unwrap().unwrap();
    }
    let refusal = sqlx::raw_sql(commit).execute(&mut old).await.unwrap_err();
    assert!(refusal.to_string().contains("a newer Stepgate"));
}
