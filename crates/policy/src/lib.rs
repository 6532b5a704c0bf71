//! What an agent may do, as data: a [`RulePolicy`] is a TOML table whose conditions are in CEL.
//!
//! ```
//! use serde_json::json;
//! use stepgate_core::{Effect, ToolSpec};
//! use stepgate_policy::RulePolicy;
//!
//! let schema = json!({"type": "object", "properties": {"amount": {"type": "number"}}});
//! let tools = [ToolSpec::new("refund", "Refund an order", Effect::RemoteMutation, schema)];
//! let text = r#"
//! [[policy.rule]]
//! name = "large-refund"
//! tool = "refund"
//! when = "args.amount > 500"
//! outcome = "deny"
//! "#;
//! let policy = RulePolicy::parse(text, &tools)?; // for `GateBuilder::policy`
//! assert_eq!(policy.rules().len(), 1);
//!
//! let typo = RulePolicy::parse(&text.replace("amount", "ammount"), &tools).unwrap_err();
//! assert_eq!((typo.line(), typo.column()), (5, 14));
//! # Ok::<(), stepgate_policy::PolicyError>(())
//! ```
//!
//! To try a policy on what has already happened, give it to a [`Recheck`](stepgate_core::Recheck).
//! [`transcript`] brings in conversations from other systems for that.

mod cap;
mod compile;
mod condition;
mod declared;
mod error;
mod flow;
mod policy;
mod predicate;
mod provenance;
mod rule;
mod table;
pub mod transcript;

pub use error::PolicyError;
pub use policy::RulePolicy;
pub use predicate::Predicate;
pub use rule::Rule;
pub use table::PolicyTable;
