//! Checking a rule against a tool that only its caller declares.

use std::collections::HashMap;
use std::slice;

use parking_lot::Mutex;
use stepgate_core::{Digest, ToolSpec};

use crate::PolicyTable;

const MAX_REMEMBERED: usize = 4096;

/// The policy as it was written, and what checking its rules against declared schemas has found.
#[derive(Debug)]
pub(crate) struct LateChecks {
    table: PolicyTable,
    source: String,
    /// By rule and schema.
    misfits: Mutex<HashMap<(String, Digest), Option<String>>>,
}

impl LateChecks {
    pub(crate) fn new(table: &PolicyTable, source: &str) -> Self {
        Self {
            table: table.clone(),
            source: source.to_owned(),
            misfits: Mutex::default(),
        }
    }

    /// Why the rule or cap of this name does not fit `tool`, if it does not.
    pub(crate) fn misfit(&self, rule: &str, tool: &ToolSpec) -> Option<String> {
        let mut misfits = self.misfits.lock();
        if misfits.len() >= MAX_REMEMBERED {
            misfits.clear();
        }
        let known = misfits.entry((rule.to_owned(), tool.schema().digest()));
        known.or_insert_with(|| self.check(rule, tool)).clone()
    }

    fn check(&self, rule: &str, tool: &ToolSpec) -> Option<String> {
        let mut alone = self.table.clone();
        alone.rules.retain(|other| other.name.get_ref() == rule);
        alone.remembered.clear();
        alone.caps.retain(|other| other.name.get_ref() == rule);
        let error = alone.compile(&self.source, slice::from_ref(tool)).err()?;
        Some(error.message().to_owned())
    }
}
