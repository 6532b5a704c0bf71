//! What passes between the gate and a model, and what it costs.

mod adapter;
mod failure;
mod message;
mod usage;

pub use adapter::{Capability, Category, Declaration, Detection, Level};
pub use failure::{Failure, ModelError, Rejection, RetryPolicy};
pub use message::{
    AssistantMessage, Delta, Message, ModelReply, ModelRequest, Opaque, RenderedCall, ToolOffer,
    ToolResult,
};
pub use usage::{Charge, Price, Tier, Tokens, Usage};

/// A model's provider, name and price.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelInfo {
    /// The protocol or vendor, such as `openai`.
    pub provider: String,
    /// The model's name there.
    pub name: String,
    /// What it costs. `None` means that nobody knows, which is not the same as free: such a model
    /// is refused under a cost limit.
    pub price: Option<Price>,
}

impl ModelInfo {
    /// An unpriced model.
    pub fn new(provider: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            provider: provider.into(),
            name: name.into(),
            price: None,
        }
    }

    /// Gives it a price.
    #[must_use]
    pub fn with_price(mut self, price: impl Into<Option<Price>>) -> Self {
        self.price = price.into();
        self
    }
}
