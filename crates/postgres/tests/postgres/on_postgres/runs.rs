//! Whole runs, beside the same on SQLite and under tampering.

use serde_json::json;
use stepgate_core::store::{Record, Store};
use stepgate_core::*;

use crate::support::{Schema, id};

/// Takes the run `r1` through a mutation whose result is not text, up to an approval.
async fn pay(store: impl Store + Clone) -> Vec<Record> {
    let tool = |name, effect| {
        dynamic_tool(ToolSpec::new(name, "", effect, json!({})), |_| async {
            Ok(Output::new([
                Part::Text("a\0b".into()),
                Part::Other(Blob::new("a/b", *b"\0\xff")),
            ]))
        })
    };
    let gate = Gate::builder(store.clone())
        .tools([
            tool("write", Effect::LocalMutation),
            tool("pay", Effect::RemoteMutation),
        ])
        .build()
        .unwrap();
    let call = |tool| Decision::calls([ProposedCall::new(tool, json!({"id": "\0"}))]);
    let mut session = gate
        .begin(NewRun::new("a\0goal").id(id("r1")))
        .await
        .unwrap();
    for tool in ["write", "pay"] {
        let Next::Turn(turn) = session.step().await.unwrap() else {
            panic!("no turn")
        };
        turn.propose(call(tool))
            .await
            .unwrap()
            .execute()
            .await
            .unwrap();
    }
    store.read(&id("r1"), 1, 99).await.unwrap()
}

#[tokio::test]
async fn records_with_any_bytes_have_the_hashes_that_they_have_on_sqlite() {
    let sqlite = SqliteStore::in_memory().await.unwrap();
    let (records, store) = (pay(sqlite.clone()).await, Schema::new().open().await);
    let head = sqlite.head(&id("r1")).await.unwrap().unwrap();
    let copy = store::Append::new(head.run, 0, records.clone(), head.index);
    store
        .commit(store::Commit::new(vec![copy], Vec::new()))
        .await
        .unwrap()
        .unwrap();
    assert_eq!(store.read(&id("r1"), 1, 99).await.unwrap(), records);

    let store = Schema::new().open().await;
    let result = |records: Vec<Record>| {
        records
            .into_iter()
            .find(|record| record.kind == "call_finished")
            .unwrap()
            .payload
    };
    assert_eq!(result(pay(store.clone()).await), result(records));
    Reader::new(store).verify(&id("r1")).await.unwrap();
}

#[tokio::test]
async fn what_is_edited_by_hand_is_found() {
    for (edit, found) in [
        ("UPDATE events SET hash = 'short' WHERE position = 3", None),
        (
            "UPDATE events SET payload = payload || ' ' WHERE position = 3",
            None,
        ),
        (
            "UPDATE runs SET revision = revision - 1",
            Some("outside the journal"),
        ),
        (
            "UPDATE runs SET reason = 'whim'",
            Some("unknown status or reason"),
        ),
        (
            "UPDATE events SET run = -1 WHERE position = 1",
            Some("a run that was removed"),
        ),
        (
            "UPDATE open_approvals SET id = 'ap_9_9'",
            Some("under another id"),
        ),
    ] {
        let schema = Schema::new();
        let store = schema.open().await;
        pay(store.clone()).await;
        assert_eq!(store.strays().await.unwrap(), []);
        schema.run(edit).await;

        let mut own = store.strays().await.unwrap();
        own.retain(|stray| stray.run.is_some());
        assert_eq!(store.strays_of(&id("r1")).await.unwrap(), own);
        assert_eq!(store.strays_of(&id("r2")).await.unwrap(), []);
        match found {
            Some(what) => assert!(
                store.strays().await.unwrap()[0].what.contains(what),
                "{edit}"
            ),
            None => match Reader::new(store).verify(&id("r1")).await {
                Err(Error::Damaged(damage)) => assert_eq!(damage.position, 3),
                other => panic!("{edit}: {other:?}"),
            },
        }
    }
}
