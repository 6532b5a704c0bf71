//! The operator's side of a gate, over HTTP: a web console, an API under `/api/v1`, and webhooks.
//!
//! A [`Server`] runs no tool and no model. It records what people decide, and a
//! [`Worker`](stepgate_core::Worker) on the same store goes on from there. It can also
//! [answer callers](ServerBuilder::takes_calls), which run their tools themselves.
//!
//! ```
//! use stepgate_core::{Gate, SqliteStore};
//! use stepgate_server::{Identity, Role, Server, Token};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), stepgate_core::BoxError> {
//! let gate = Gate::builder(SqliteStore::in_memory().await?).build()?;
//! let token = Token::generate()?;
//! let server = Server::builder(gate)
//!     .operator(Identity::new("finance", Role::Approver), token.digest())
//!     .build()
//!     .await?;
//!
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//! let address = listener.local_addr()?;
//! println!("{}", server.login_link(address, &token));
//! tokio::spawn(async move { server.serve(listener).await });
//!
//! # let client = stepgate_http::client::builder(&format!("http://{address}").parse()?)?.build()?;
//! let runs = || client.get(format!("http://{address}/api/v1/runs"));
//! assert_eq!(runs().send().await?.status(), 401);
//! assert_eq!(runs().bearer_auth(token.expose()).send().await?.status(), 200);
//! # Ok(())
//! # }
//! ```
//!
//! To put it behind your own authentication, nest [`Server::router`] in your router, under a layer
//! that adds an [`Identity`] to each request's extensions. A request with no identity gets nothing.

mod access;
mod api;
mod body;
mod builder;
mod console;
mod decided;
mod last_forms;
mod metrics;
mod probes;
mod problem;
mod reloading;
mod scoped;
mod server;
mod settings;
mod site;
mod stream;
pub mod webhook;

pub use access::{Identity, OpenId, Role, Token};
pub use api::openapi;
pub use builder::ServerBuilder;
pub use reloading::Reloading;
pub use scoped::StartRequest;
pub use server::Server;
pub use settings::Trouble;
