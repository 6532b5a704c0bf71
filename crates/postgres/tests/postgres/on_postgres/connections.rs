//! Connections that are cut, fall silent or are refused.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use stepgate_core::store::Store;
use stepgate_core::*;
use stepgate_postgres::{PostgresBuilder, PostgresStore};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use crate::support::{Schema, append, commit, id, url};

#[derive(Clone, Copy)]
enum Fate {
    Cut,
    Withheld,
}

/// Stands between a store and the server, and can do something to the next answer.
struct Relay {
    url: Url,
    next_answer: Arc<Mutex<Option<Fate>>>,
}

impl Relay {
    async fn new() -> Self {
        let (mut url, next_answer) = (Url::parse(&url()).unwrap(), Arc::new(Mutex::new(None)));
        let server = (
            url.host_str().unwrap().to_owned(),
            url.port().unwrap_or(5432),
        );
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port()))
            .unwrap();
        let fate = next_answer.clone();
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(relay(
                    near,
                    TcpStream::connect(&server).await.unwrap(),
                    fate.clone(),
                ));
            }
        });
        Self { url, next_answer }
    }

    /// It sends no notices, whose answers could meet the fate that a test means for another.
    fn builder(&self) -> PostgresBuilder {
        PostgresStore::builder(self.url.as_str())
            .schema(Schema::new().0)
            .without_notifications()
    }

    fn doom(&self, fate: Fate) {
        *self.next_answer.lock().unwrap() = Some(fate);
    }
}

async fn relay(mut near: TcpStream, mut far: TcpStream, fate: Arc<Mutex<Option<Fate>>>) {
    let ((mut requests, mut to_store), (mut answers, mut to_server)) = (near.split(), far.split());
    let answering = async {
        let mut bytes = vec![0; 1 << 16];
        while let Ok(length @ 1..) = answers.read(&mut bytes).await {
            let fate = fate.lock().unwrap().take();
            match fate {
                Some(Fate::Cut) => return,
                Some(Fate::Withheld) => std::future::pending().await,
                None => drop(to_store.write_all(&bytes[..length]).await),
            }
        }
    };
    tokio::select! {
        _ = tokio::io::copy(&mut requests, &mut to_server) => {}
        () = answering => {}
    }
}

#[tokio::test]
async fn a_commit_whose_acknowledgement_is_lost_is_read_back_and_repeats_no_tool() {
    let (relay, payments) = (Arc::new(Relay::new().await), Arc::new(AtomicUsize::new(0)));
    let store = relay.builder().open().await.unwrap();
    let (paid, cutter) = (payments.clone(), relay.clone());
    let pay = dynamic_tool(
        ToolSpec::new("pay", "", Effect::LocalMutation, json!({})),
        move |_| {
            paid.fetch_add(1, Ordering::SeqCst);
            cutter.doom(Fate::Cut);
            async { Ok(Output::text("paid")) }
        },
    );
    let gate = Gate::builder(store).tool(pay).build().unwrap();

    let mut session = gate.begin("Pay").await.unwrap();
    let Next::Turn(turn) = session.step().await.unwrap() else {
        panic!("no turn")
    };
    relay.doom(Fate::Cut);
    let decision = Decision::calls([ProposedCall::new("pay", json!({}))]);
    turn.propose(decision)
        .await
        .unwrap()
        .execute()
        .await
        .unwrap();
    let run = session.close().await.unwrap();

    assert!(relay.next_answer.lock().unwrap().is_none());
    assert_eq!(payments.load(Ordering::SeqCst), 1);
    assert_eq!(run.calls().next().unwrap().status(), CallStatus::Succeeded);
    assert_eq!(
        gate.reader().verify(run.id()).await.unwrap().events,
        run.revision()
    );
}

#[tokio::test]
async fn a_read_is_sent_again_on_a_new_connection_and_a_commit_is_not() {
    let relay = Relay::new().await;
    let store = relay.builder().open().await.unwrap();
    commit(&store, [append("a", 0)]).await;
    relay.doom(Fate::Cut);
    let unacknowledged = store.commit(store::Commit::new(vec![append("a", 1)], Vec::new()));
    assert!(unacknowledged.await.is_err());
    assert_eq!(store.head(&id("a")).await.unwrap().unwrap().revision, 2);

    relay.doom(Fate::Cut);
    assert_eq!(store.head(&id("a")).await.unwrap().unwrap().revision, 2);
}

#[tokio::test]
async fn a_silent_server_is_given_up_on_and_keeps_no_renewal_waiting() {
    let relay = Relay::new().await;
    let builder = relay
        .builder()
        .max_connections(1)
        .timeout(Duration::from_secs(5));
    let store = builder.open().await.unwrap();
    relay.doom(Fate::Withheld);
    let stuck = store.clone();
    let stuck = tokio::spawn(async move { stuck.head(&id("a")).await });
    crate::support::eventually(async || relay.next_answer.lock().unwrap().is_none()).await;

    store
        .renew(&[(id("a"), 1)], Duration::from_secs(1))
        .await
        .unwrap();
    assert!(!stuck.is_finished());
    assert!(
        stuck
            .await
            .unwrap()
            .unwrap_err()
            .to_string()
            .contains("no answer within 5s")
    );
    assert_eq!(store.head(&id("a")).await, Ok(None));
}

#[tokio::test]
async fn a_refused_login_names_the_database_and_not_the_password() {
    let mut url = Url::parse(&url()).unwrap();
    url.set_username("nobody_at_all").unwrap();
    url.set_password(Some("hunter2")).unwrap();
    let error = PostgresStore::open(url.as_str()).await.unwrap_err();

    let shown = format!("{error} {error:?}");
    assert!(
        shown.contains("(schema stepgate)") && !shown.contains("hunter2"),
        "{shown}"
    );
}

#[tokio::test]
async fn commits_are_synced_and_isolated_whatever_the_sessions_defaults_are() {
    let (schema, mut url) = (Schema::new(), Url::parse(&url()).unwrap());
    let defaults = "-c synchronous_commit=off -c default_transaction_isolation=serializable";
    url.query_pairs_mut().append_pair("options", defaults);
    let store = PostgresStore::builder(url.as_str())
        .schema(&schema.0)
        .open()
        .await
        .unwrap();
    schema
        .run(
            "ALTER TABLE runs ADD CHECK (current_setting('synchronous_commit') = 'on'
                                         AND current_setting('transaction_isolation') = 'read committed')",
        )
        .await;

    commit(&store, [append("a", 0)]).await;
}

#[tokio::test]
async fn a_renewal_soon_gives_up_on_a_connection_that_is_silent() {
    let relay = Relay::new().await;
    let store = relay
        .builder()
        .timeout(Duration::from_secs(60))
        .open()
        .await
        .unwrap();
    relay.doom(Fate::Withheld);

    store
        .renew(&[(id("a"), 1)], Duration::from_secs(6))
        .await
        .unwrap();
}

#[tokio::test]
async fn what_turns_up_after_a_failed_commit_is_not_read_until_the_standby_has_it() {
    let (relay, schema) = (Relay::new().await, Schema::new());
    let store = relay.builder().schema(&schema.0).open().await.unwrap();
    let absent = "CREATE OR REPLACE FUNCTION await_standby() RETURNS void LANGUAGE plpgsql AS $$ BEGIN RAISE 'no standby'; END $$";
    schema.run(absent).await;
    commit(&store, [append("a", 0)]).await;
    store.read(&id("a"), 1, 9).await.unwrap();

    relay.doom(Fate::Cut);
    store
        .commit(store::Commit::new(vec![append("a", 1)], Vec::new()))
        .await
        .unwrap_err();
    let error = store.read(&id("a"), 2, 9).await.unwrap_err();
    assert!(error.to_string().contains("no standby"), "{error}");
}

#[tokio::test]
async fn a_commit_that_waits_too_long_for_a_lock_is_ended_by_the_server() {
    let schema = Schema::new();
    commit(&schema.open().await, [append("a", 0)]).await;
    let store = schema
        .builder()
        .timeout(Duration::from_secs(9))
        .open()
        .await
        .unwrap();
    let _lock = schema.run("BEGIN; LOCK keyed_rows").await;

    let row = store::RowWrite::new("k", store::RowCondition::Version(0), store::RowChange::Keep);
    let error = store
        .commit(store::Commit::new(vec![append("a", 1)], vec![row]))
        .await
        .unwrap_err();
    assert!(error.to_string().contains("lock timeout"), "{error}");
}
