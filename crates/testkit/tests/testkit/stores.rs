//! The store suite: sound stores pass it, and each kind of faulty one is named.

use std::collections::BTreeMap;
use std::time::Duration;

use stepgate_core::store::*;
use stepgate_core::{RunId, SqliteStore, async_trait};
use stepgate_testkit::{MemoryStore, check_store};

#[tokio::test(flavor = "multi_thread")]
async fn the_memory_store_passes() {
    check_store(async || Ok::<_, StoreError>(MemoryStore::new()))
        .await
        .unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn sqlite_passes_in_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut files = (0..).map(|n| folder.path().join(format!("{n}.db")));
    check_store(|| SqliteStore::open(files.next().unwrap()))
        .await
        .unwrap();
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    IgnoresLeases,
    IgnoresRowConditions,
    CommitsInParts,
    ChecksThenWrites,
    StoresText,
    HidesNoClaim,
    RenewsAnyFence,
    FollowsOnePageTwice,
    PanicsOnDelete,
}

struct Flawed(MemoryStore, Flaw);

#[async_trait]
impl Store for Flawed {
    async fn commit(&self, mut commit: Commit) -> Result<Result<(), Conflict>, StoreError> {
        let Commit { appends, rows, .. } = &mut commit;
        match self.1 {
            Flaw::IgnoresLeases => appends
                .iter_mut()
                .for_each(|a| a.require = LeaseCondition::Any),
            Flaw::IgnoresRowConditions => {
                rows.iter_mut().for_each(|r| r.require = RowCondition::Any)
            }
            Flaw::CommitsInParts => {
                let first = Commit::new(std::mem::take(appends), Vec::new());
                if let Err(conflict) = self.0.commit(first).await? {
                    return Ok(Err(conflict));
                }
            }
            Flaw::ChecksThenWrites => {
                let check = |row: &RowWrite| RowWrite::new(&row.key, row.require, RowChange::Keep);
                let checks = Commit::new(Vec::new(), rows.iter().map(check).collect());
                if self.0.commit(checks).await?.is_ok() {
                    tokio::task::yield_now().await;
                    rows.iter_mut().for_each(|r| r.require = RowCondition::Any);
                }
            }
            Flaw::StoresText => {
                for record in appends.iter_mut().flat_map(|a| &mut a.records) {
                    record.payload = String::from_utf8_lossy(&record.payload).as_bytes().into();
                }
            }
            _ => {}
        }
        self.0.commit(commit).await
    }

    async fn head(&self, run: &RunId) -> Result<Option<Head>, StoreError> {
        self.0.head(run).await
    }

    async fn heads(&self, query: &RunQuery) -> Result<Vec<Head>, StoreError> {
        self.0.heads(query).await
    }

    async fn read(&self, run: &RunId, from: u64, limit: usize) -> Result<Vec<Record>, StoreError> {
        self.0.read(run, from, limit).await
    }

    async fn approvals(&self, run: Option<&RunId>, page: Page) -> Result<Vec<Vec<u8>>, StoreError> {
        self.0.approvals(run, page).await
    }

    async fn labels(&self, run: &RunId) -> Result<BTreeMap<String, String>, StoreError> {
        self.0.labels(run).await
    }

    async fn rows(&self, query: &RowQuery) -> Result<Vec<Row>, StoreError> {
        self.0.rows(query).await
    }

    async fn follow(&self, cursor: &Cursor, limit: usize) -> Result<Followed, StoreError> {
        let mut page = self.0.follow(cursor, limit).await?;
        if self.1 == Flaw::FollowsOnePageTwice {
            page.cursor = self.0.follow(cursor, 1).await?.cursor;
        }
        Ok(page)
    }

    async fn renew(&self, leases: &[(RunId, u64)], ttl: Duration) -> Result<(), StoreError> {
        if self.1 == Flaw::RenewsAnyFence {
            let others: Vec<_> = leases
                .iter()
                .map(|(run, fence)| (run.clone(), fence + 1))
                .collect();
            self.0.renew(&others, ttl).await?;
        }
        self.0.renew(leases, ttl).await
    }

    async fn claim(&self, claim: &ClaimQuery) -> Result<Vec<RunId>, StoreError> {
        let mut claim = claim.clone();
        if self.1 == Flaw::HidesNoClaim {
            claim.hide_for = Duration::ZERO;
        }
        self.0.claim(&claim).await
    }

    async fn delete(&self, run: &RunId) -> Result<bool, StoreError> {
        assert_ne!(self.1, Flaw::PanicsOnDelete);
        self.0.delete(run).await
    }
}

#[tokio::test]
async fn each_flaw_fails_the_case_that_names_it() {
    for (flaw, case) in [
        (Flaw::IgnoresLeases, "a_lease_admits_only_its_fence"),
        (Flaw::IgnoresRowConditions, "a_total_has_a_ceiling"),
        (Flaw::CommitsInParts, "a_commit_lands_whole"),
        (Flaw::ChecksThenWrites, "rivals_never_take_a_total_past"),
        (Flaw::StoresText, "what_is_committed_reads_back"),
        (Flaw::HidesNoClaim, "rival_claims_share_no_run"),
        (Flaw::RenewsAnyFence, "only_a_live_lease_with_its_fence"),
        (Flaw::FollowsOnePageTwice, "a_follower_goes_on"),
        (Flaw::PanicsOnDelete, "only_a_settled_run_is_deleted"),
    ] {
        let open = async || Ok::<_, StoreError>(Flawed(MemoryStore::new(), flaw));
        let failed = check_store(open).await.unwrap_err();
        assert!(
            failed
                .faults()
                .iter()
                .any(|fault| fault.case.starts_with(case)),
            "{flaw:?}: {failed}"
        );
    }
}

#[tokio::test]
async fn a_store_that_does_not_open_fails_with_the_reason() {
    let failed = check_store(|| SqliteStore::open_existing("absent.db"))
        .await
        .unwrap_err();
    assert!(
        failed
            .to_string()
            .contains("did not open: there is no database"),
        "{failed}"
    );
}
