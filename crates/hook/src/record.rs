//! What of a call and its result goes on record.

use serde_json::Value;
use stepgate_core::Json;
use stepgate_process::Credentials;

use crate::calls::{Call, MAX_TEXT_BYTES, clipped};
use crate::impact::{Findings, Kind, is_secret};
use crate::{Rules, Variables, vocabulary};

const NOT_RECORDED: &str = "[not recorded: it may hold secrets]";

/// Takes the text out of a call that edits a secret file.
pub(crate) fn withhold_secret_edit(call: &mut Call, findings: &Findings, rules: &Rules) {
    let mut written = findings.impact.get(&Kind::Writes).into_iter().flatten();
    let is_inside = !findings.impact.contains_key(&Kind::ChangesOutside);
    if call.tool == vocabulary::WRITE && is_inside && written.any(|it| rules.see_a_secret_at(it)) {
        for text in call.args.values_mut().filter(|value| value.is_string()) {
            *text = NOT_RECORDED.into();
        }
    }
}

/// The result of a call of `tool`, or else why it did nothing. A command that fails may have done a lot.
pub(crate) fn result(
    tool: &str,
    reads_a_secret: bool,
    is_error: bool,
    text: String,
) -> Result<Json, String> {
    let is_file_tool = [vocabulary::READ, vocabulary::WRITE].contains(&tool);
    if reads_a_secret {
        Ok(Value::from(NOT_RECORDED).into())
    } else if is_error && is_file_tool {
        Err(text)
    } else if tool == vocabulary::WRITE {
        // The hosts answer with the whole file, before and after.
        Ok(Json::default())
    } else {
        Ok(Json::parse(&text).unwrap_or_else(|_| Value::from(text).into()))
    }
}

/// `text` without the values of secret variables, and cut to size.
pub(crate) fn masked(text: &str, variables: &Variables) -> String {
    let mut secrets = Credentials::default();
    for (_, value) in variables
        .iter()
        .filter(|(name, value)| is_secret(name, value))
    {
        secrets.add(value);
    }
    clipped(&secrets.mask(text), MAX_TEXT_BYTES)
}
