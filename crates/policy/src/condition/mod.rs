//! Conditions in CEL.
//!
//! The `cel` crate parses and evaluates them. In between, each is checked against the tools'
//! schemas and [rewritten](rewrite), so that its arithmetic is decimal and its work is metered.

mod check;
mod compiler;
mod evaluator;
mod filter;
mod functions;
mod history;
mod host;
mod lists;
mod meter;
mod number;
mod operands;
mod origin;
mod path;
mod pattern;
mod reads;
mod rewrite;
mod shape;
mod syntax;
mod time;
mod value;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use cel::IdedExpr;
use regex::Regex;
use serde_json::json;
use stepgate_core::{Fields, HistoryQuery};

pub(crate) use compiler::{Compiler, Covered, ResultType};
pub(crate) use evaluator::Evaluator;

/// The variables that every condition has. A new one could clash with a policy's `let`, so add new facts
/// under `run` or `tool`.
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
    /// What is read of the call's arguments.
    args: Fields,
    /// What is read at each place where `history` is written.
    sites: BTreeMap<String, Arc<reads::Need>>,
    /// The scope's calls that `origin` searches, if it is used.
    origins: Option<[Option<HistoryQuery>; 2]>,
    reads_replies: bool,
    /// For each tool, the folders that it may start a relative path from.
    folders: BTreeMap<String, Vec<PathBuf>>,
}

impl Library {
    /// All that its conditions may read of a scope's history.
    pub(crate) fn reads(&self) -> Vec<HistoryQuery> {
        let sites = self.sites.values().map(|need| need.query(None));
        let messages =
            (self.reads_replies || self.origins.is_some()).then(HistoryQuery::user_messages);
        let prompts = self
            .origins
            .as_ref()
            .map(|_| HistoryQuery::system_prompts());
        let results = self.origins.iter().flatten().flatten().cloned();
        sites
            .chain(results)
            .chain(messages)
            .chain(prompts)
            .collect()
    }

    /// The text of `expression` and of each named value behind it.
    pub(crate) fn dependency_texts<'a>(&'a self, expression: &'a Expression) -> Vec<&'a str> {
        let with_dependencies = with_dependencies(expression, |name| self.values.get(name));
        with_dependencies
            .into_iter()
            .map(Expression::text)
            .collect()
    }

    pub(crate) fn reads_args(&self, expression: &Expression) -> bool {
        let with_dependencies = with_dependencies(expression, |name| self.values.get(name));
        with_dependencies
            .iter()
            .any(|part| part.uses.contains("args"))
    }

    pub(crate) fn to_hashed(&self) -> serde_json::Value {
        let values = self.values.iter().map(|(name, value)| (name, value.text()));
        json!([Vec::from_iter(values), self.max_work])
    }
}

/// `expression`, and each named value that it uses directly or through others.
fn with_dependencies<'a>(
    expression: &'a Expression,
    value: impl Fn(&str) -> Option<&'a Expression>,
) -> Vec<&'a Expression> {
    let (mut found, mut names) = (vec![expression], BTreeSet::new());
    let mut next = 0;
    while let Some(&user) = found.get(next) {
        let new = user.uses.iter().filter(|name| names.insert(*name));
        found.extend(new.filter_map(|name| value(name)));
        next += 1;
    }
    found
}

/// Something wrong at one node of an expression.
#[derive(Debug)]
struct NodeError {
    node: u64,
    /// The name to point at, which is at the node or soon after it.
    word: String,
    message: String,
}

impl NodeError {
    fn new(node: &IdedExpr, word: &str, message: impl Into<String>) -> Self {
        Self {
            node: node.id,
            word: word.to_owned(),
            message: message.into(),
        }
    }
}
