//! Stepgate's model adapter for Ollama's native chat API.
//!
//! ```
//! use stepgate_core::model::{Model, Price};
//! use stepgate_ollama::{Ollama, Thinking};
//!
//! let usual = Ollama::new("qwen3:8b");
//! let tuned = Ollama::builder("qwen3:8b")
//!     .base_url("http://127.0.0.1:11434")
//!     .num_ctx(32_768)
//!     .thinking(Thinking::Off)
//!     .build()?;
//! assert_eq!(tuned.info().price, Some(Price::FREE));
//! # Ok::<(), stepgate_ollama::ConfigError>(())
//! ```
//!
//! Left to itself, Ollama drops the start of a prompt that does not fit and answers from the rest.
//! Every request from here sets the size of the context and turns that off, so a prompt that is too
//! long is an error. The rules for keys, timeouts and failures are those of [`stepgate_http`].

mod builder;
mod host;
mod model;
mod reply;
mod request;

pub use builder::{OllamaBuilder, Thinking};
pub use model::Ollama;
pub use stepgate_http::adapter::Settings;
pub use stepgate_http::{ApiKey, ConfigError};
