//! The parts of an adapter that belong to no one protocol.
//!
//! An adapter turns its user's [`Settings`] into an [`Endpoint`]. For each attempt it writes a body
//! from the endpoint's [`Conversation`], and hands that to [`Endpoint::exchange`] with an empty
//! [`Draft`] to read the reply into.

mod arguments;
mod conversation;
mod detect;
mod draft;
mod endpoint;
mod fields;
mod layout;
mod refused;
pub mod schema;
mod settings;

pub use arguments::{Arguments, proposed_call};
pub use conversation::{CallIds, Content, Conversation, Image, Turn};
pub use draft::{Draft, Fault, Flow, Framing};
pub use endpoint::Endpoint;
pub use fields::Fields;
pub use layout::{Block, Layout};
pub use refused::{Quirk, advise, try_again};
pub use settings::Settings;
