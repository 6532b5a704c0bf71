//! Stepgate's model adapter for OpenAI's chat completions and the servers that speak it.
//!
//! ```
//! use stepgate_core::model::{Model, Price};
//! use stepgate_openai::OpenAi;
//!
//! let model = OpenAi::builder("qwen3:8b")
//!     .base_url("http://127.0.0.1:11434/v1")
//!     .price(Price::FREE)
//!     .build()?;
//! assert_eq!(model.info().name, "qwen3:8b");
//! # Ok::<(), stepgate_openai::ConfigError>(())
//! ```
//!
//! A call's arguments reach the gate exactly as the model wrote them. Reasoning and signatures
//! that a server wants back are recorded with the decision and returned to that server only. An
//! image in a tool's result is sent as a short placeholder. The rules for keys, timeouts and
//! failures are those of [`stepgate_http`].

mod builder;
mod cap;
mod model;
mod opaque;
mod reply;
mod request;

pub use builder::OpenAiBuilder;
pub use cap::CapField;
pub use model::OpenAi;
pub use stepgate_http::{ApiKey, ConfigError};
