//! Stepgate's model adapters for OpenAI's two protocols: [`OpenAi`] for chat completions, which
//! most other servers speak too, and [`OpenAiResponses`] for the Responses API.
//!
//! ```
//! use stepgate_core::model::{Model, Price};
//! use stepgate_openai::{OpenAi, OpenAiResponses};
//!
//! let local = OpenAi::builder("qwen3:8b")
//!     .base_url("http://127.0.0.1:11434/v1")
//!     .price(Price::FREE)
//!     .build()?;
//! assert_eq!(local.info().name, "qwen3:8b");
//!
//! let hosted = OpenAiResponses::builder("gpt-5.5").api_key("your-key").effort("low").build()?;
//! assert!(hosted.info().price.is_some());
//! # Ok::<(), stepgate_openai::ConfigError>(())
//! ```
//!
//! A call's arguments reach the gate exactly as the model wrote them. Reasoning and signatures
//! that a server wants back are recorded with the decision and returned to that server only. The
//! rules for keys, timeouts and failures are those of [`stepgate_http`].
//!
//! Servers differ, and the adapter learns how from their refusals:
//!
//! | The server refuses | Later attempts |
//! |---|---|
//! | `max_tokens` or `max_completion_tokens` | send the cap under the other name. `cap_field` settles it beforehand |
//! | `stream_options` | leave it out |
//! | a user's message right after a result | put a word of the assistant's in between |
//! | a JSON Schema for the reply | ask for any JSON, with the schema in the instructions |
//! | its own reasoning, or a reply without any | leave reasoning out, or send it even when empty |

mod chat;
mod format;
mod responses;
mod usage;

pub use chat::{CapField, OpenAi, OpenAiBuilder};
pub use responses::{OpenAiResponses, OpenAiResponsesBuilder};
pub use stepgate_http::adapter::Settings;
pub use stepgate_http::{ApiKey, ConfigError};
