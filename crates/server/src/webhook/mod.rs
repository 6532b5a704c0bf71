//! Webhooks in the [Standard Webhooks](https://www.standardwebhooks.com) format: notices out to an
//! [`Endpoint`], and decisions in from whoever holds a [`Secret`].

mod courier;
mod endpoint;
mod inbound;
mod notice;
mod outbox;
mod pruned;
mod secret;

pub use endpoint::Endpoint;
pub(crate) use inbound::{AtSigner, Message, Stamp, receive};
pub(crate) use notice::Notice;
pub use notice::Topic;
pub(crate) use outbox::Outbox;
pub use pruned::forget_pruned;
pub use secret::{BadSignature, Secret};

use stepgate_core::Timestamp;

/// A time as part of a row's key, where it sorts as it should.
fn sortable(time: Timestamp) -> String {
    format!("{:020}", time.micros().max(0))
}
