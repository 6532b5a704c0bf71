//! Webhooks in the [Standard Webhooks](https://www.standardwebhooks.com) format: notices out to an
//! [`Endpoint`], and decisions in from whoever holds a [`Secret`].

mod endpoint;
mod inbound;
mod notice;
mod outbox;
mod pruned;
mod secret;
mod sender;
mod slack;

pub use endpoint::Endpoint;
pub(crate) use inbound::{AtSigner, Message, Stamp, receive};
pub(crate) use notice::Notice;
pub use notice::Topic;
pub(crate) use outbox::Outbox;
pub use pruned::forget_pruned;
pub use secret::{BadSignature, Secret};

use stepgate_core::Timestamp;
use stepgate_core::store::{Commit, RowWrite, Store, StoreError};

/// Commits `rows` together. Returns false, and writes nothing, if the condition of any fails.
async fn commit(
    store: &dyn Store,
    rows: impl IntoIterator<Item = RowWrite>,
) -> Result<bool, StoreError> {
    let commit = Commit::of_rows(Vec::from_iter(rows));
    Ok(store.commit(commit).await?.is_ok())
}

/// `value` as a row holds it.
fn encode(value: &impl serde::Serialize) -> Result<Vec<u8>, StoreError> {
    serde_json::to_vec(value).map_err(StoreError::failed)
}

/// A time as part of a row's key, where it sorts as it should.
fn sortable(time: Timestamp) -> String {
    format!("{:020}", time.micros().max(0))
}
