//! The handling of text that Stepgate's crates share.
//!
//! ```
//! assert_eq!(stepgate_text::shorten("Refund order A17", 6), "Refund…");
//! ```

mod clip;
mod failure;
#[cfg(feature = "files")]
pub mod file;
mod invalid;
mod links;
mod words;

pub use clip::{clip, shorten, shorten_middle, unfenced};
pub use failure::{contain, describe, panic_message};
pub use invalid::{InvalidInput, check_name};
pub use links::follow_links;
#[doc(hidden)]
pub use words::Parsing;
pub use words::{counted, is_among};
