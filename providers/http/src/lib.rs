//! What Stepgate's model adapters share: the transport, the parts of an [`adapter`] that belong to
//! no one protocol, and the vendors' [`prices`].
//!
//! An adapter knows a protocol. A [`Transport`] keeps the rules that hold for all of them:
//!
//! - A request is sent once. Every attempt is metered, so retrying is the gate's business.
//! - Every failure is a [`ModelError`](stepgate_core::model::ModelError), classed as not sent,
//!   maybe served, refused for now or refused for good.
//! - A reply is bounded while it streams, and neither connecting nor silence lasts for ever.
//! - Redirects are not followed.
//! - A key goes over plain HTTP only to loopback, and shows in no `Debug` output and no error,
//!   even one in which the server repeats it.
//!
//! ```no_run
//! use stepgate_http::{ApiKey, Transport};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let transport = Transport::builder("https://api.example.com/v1")
//!     .key(ApiKey::new(std::env::var("EXAMPLE_API_KEY")?))
//!     .build()?;
//! let request = serde_json::json!({"prompt": "Hello", "stream": true});
//! let mut events = transport.post("generate", &request).await?.events();
//! while let Some(event) = events.next().await? {
//!     println!("{}", event.data);
//! }
//! # Ok(())
//! # }
//! ```

pub mod adapter;
mod builder;
pub mod client;
mod key;
pub mod prices;
mod refusal;
mod response;
mod transport;

pub use builder::{ConfigError, TransportBuilder};
pub use key::ApiKey;
pub use response::{Event, Events, Lines, Response};
pub use transport::Transport;
