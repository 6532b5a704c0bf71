//! What Stepgate's model adapters share: the transport, the parts of an [`adapter`] that belong to
//! no one protocol, and the vendors' prices.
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
//! ```
//! use serde_json::json;
//! use stepgate_http::Transport;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! # use tokio::io::{AsyncReadExt, AsyncWriteExt};
//! # let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//! # let base_url = format!("http://{}/v1", listener.local_addr()?);
//! # tokio::spawn(async move {
//! #     let (mut stream, _) = listener.accept().await?;
//! #     while stream.read_u8().await? != b'}' {}
//! #     stream.write_all(b"HTTP/1.1 200 OK\r\n\r\ndata: Hel\n\ndata: lo\n\n").await
//! # });
//! let transport = Transport::builder(base_url).api_key("your-key").build()?;
//!
//! let mut events = transport.post("generate", &json!({"prompt": "Greet me"})).await?.events();
//! let mut text = String::new();
//! while let Some(event) = events.next().await? {
//!     text += &event.data;
//! }
//! assert_eq!(text, "Hello");
//! # Ok(())
//! # }
//! ```

pub mod adapter;
mod advice;
mod builder;
pub mod client;
mod key;
mod prices;
mod refusal;
mod response;
mod transport;

pub use builder::{ConfigError, TransportBuilder};
pub use key::ApiKey;
pub use response::{Event, Events, Lines, Response};
pub use transport::Transport;
