//! Conditions in CEL.
//!
//! The `cel` crate parses and evaluates them. In between, each is checked against the tools'
//! schemas and [rewritten](rewrite), so that its arithmetic is decimal and its work is metered.

mod check;
mod compiler;
mod functions;
mod history;
mod judging;
mod lazy;
mod meter;
mod number;
mod origin;
mod place;
mod rewrite;
mod shape;
mod syntax;
mod value;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cel::IdedExpr;
use regex::Regex;
use serde_json::json;

pub(crate) use compiler::Compiler;
pub(crate) use history::result as result_of;
pub(crate) use judging::Judging;

/// The names that every condition has. One more would clash with some policy's `let`, so a new fact
/// goes under `run` or `tool`.
const VARIABLES: [&str; 5] = ["args", "tool", "run", "history", "now"];

/// A condition or a named value, ready to be worked out.
#[derive(Clone, Debug)]
pub(crate) struct Expression {
    text: String,
    tree: IdedExpr,
    depth: usize,
    /// The variables, named values and hidden values that it mentions.
    uses: BTreeSet<String>,
}

impl Expression {
    pub(crate) fn text(&self) -> &str {
        &self.text
    }
}

/// What the conditions of one policy share.
#[derive(Clone, Debug)]
pub(crate) struct Library {
    values: BTreeMap<String, Expression>,
    patterns: Arc<[Regex]>,
    max_work: u64,
}

impl Library {
    pub(crate) fn to_hashed(&self) -> serde_json::Value {
        let values = self.values.iter().map(|(name, value)| (name, value.text()));
        json!([Vec::from_iter(values), self.max_work])
    }
}

/// Something wrong at one node of an expression.
#[derive(Debug)]
struct Flaw {
    node: u64,
    /// The name to point at, which is at the node or soon after it.
    word: String,
    message: String,
}

impl Flaw {
    fn new(node: &IdedExpr, word: &str, message: impl Into<String>) -> Self {
        Self {
            node: node.id,
            word: word.to_owned(),
            message: message.into(),
        }
    }
}
