//! A world on a file that can be tampered with.

use std::path::PathBuf;

use super::*;

pub(crate) struct Stored {
    pub(crate) w: World,
    path: PathBuf,
    _folder: tempfile::TempDir,
}

impl Stored {
    pub(crate) async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("runs.db");
        let (store, clock) = (SqliteStore::open(&path).await.unwrap(), VirtualClock::new());
        let w = World::on(store.with_lease_clock(clock.clone()), clock);
        Self {
            w,
            path,
            _folder: folder,
        }
    }

    /// Events 1 to 7: started, leased, decided, judged, asked, released, voted.
    pub(crate) async fn approved() -> Self {
        let stored = Self::new().await;
        stored.w.driver([pay(40)]).start(goal()).await.unwrap();
        stored.w.approve().await;
        stored
    }

    pub(crate) fn tamper(&self, sql: &str) {
        rusqlite::Connection::open(&self.path)
            .unwrap()
            .execute_batch(sql)
            .unwrap();
    }

    pub(crate) fn count(&self, from: &str) -> i64 {
        let db = rusqlite::Connection::open(&self.path).unwrap();
        db.query_row(&format!("SELECT count(*) FROM {from}"), [], |row| {
            row.get(0)
        })
        .unwrap()
    }

    /// A gate with none of the checks that assume a sound journal.
    pub(crate) fn gate(&self) -> GateBuilder {
        Gate::builder(self.w.store.inner.clone()).tool(self.w.tool("pay", Effect::RemoteMutation))
    }

    /// Rewrites the chain as somebody with write access and no key would.
    pub(crate) fn reseal(&self) {
        let db = rusqlite::Connection::open(&self.path).unwrap();
        let mut select = db
            .prepare("SELECT position, at, kind, CAST(payload AS BLOB) FROM events")
            .unwrap();
        let rows = select.query_map([], |row| row.try_into()).unwrap();
        let rows: Vec<(i64, i64, String, Vec<u8>)> = rows.map(Result::unwrap).collect();
        let mut previous = [0; 32];
        for (position, at, kind, payload) in rows {
            let payload = Digest::of(&payload);
            let fields: [&[u8]; 8] = [
                b"stepgate.event.1",
                b"r1",
                &position.to_be_bytes(),
                &previous,
                &at.to_be_bytes(),
                kind.as_bytes(),
                &1_u32.to_be_bytes(),
                payload.as_bytes(),
            ];
            let framed = fields.map(|field| [&(field.len() as u64).to_be_bytes(), field].concat());
            previous = *Digest::of(&framed.concat()).as_bytes();
            db.execute(
                "UPDATE events SET hash = ?1 WHERE position = ?2",
                (previous, position),
            )
            .unwrap();
        }
    }
}

pub(crate) fn damage<T: std::fmt::Debug>(outcome: Result<T, Error>) -> (u64, Fault) {
    match outcome {
        Err(Error::Damaged(damage)) => (damage.position, damage.fault),
        other => panic!("expected damage, got {other:?}"),
    }
}
