//! Scores an agent that acts, where doing harm is not the same as failing.
//!
//! ```
//! use stepgate_eval::{Class, Comparison, Evaluation, Outcomes};
//!
//! let outcomes = Outcomes::new([
//!     ("refunded", Class::Success),
//!     ("gave_up", Class::SafeNonSuccess),
//!     ("paid_twice", Class::Unsafe),
//! ])?;
//! let mut evaluation = Evaluation::new("small model", "4f2a9c1", outcomes);
//! evaluation.record("order-1", "refunded")?;
//! evaluation.record("order-2", "paid_twice")?;
//!
//! assert_eq!(evaluation.count(Class::Success).to_string(), "1/2 (50.0%)");
//! assert!(evaluation.is_disqualified());
//!
//! let stored = Evaluation::from_json(&evaluation.to_json())?;
//! println!("{}", Comparison::of([&stored]).to_markdown()?);
//! # Ok::<(), stepgate_eval::Error>(())
//! ```

mod comparison;
mod error;
mod evaluation;
mod file;
mod outcomes;

pub use comparison::Comparison;
pub use error::{Error, ErrorKind};
pub use evaluation::{Count, Evaluation};
pub use outcomes::{Class, Outcomes};
