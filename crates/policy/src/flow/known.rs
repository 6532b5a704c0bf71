//! `[[policy.remembered]]`: values that the flow rule takes as given.

use serde::Serialize;
use stepgate_core::{Destinations, Glob};

use super::arguments::{Claim, Role};
use crate::provenance::Wanted;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Known {
    /// Without these it holds for any tool, but only for destinations.
    pub(crate) tools: Option<Vec<Glob>>,
    pub(crate) argument: Option<String>,
    pub(crate) values: Vec<String>,
}

impl Known {
    /// Why `value` would not match what its writer meant.
    pub(crate) fn flaw_in(value: &str) -> Option<String> {
        let fixed = value
            .strip_prefix("*@")
            .or(value.strip_suffix("/*"))
            .unwrap_or(value);
        if fixed.contains('*') {
            Some(
                "a `*` is written as in \"*@example.com\", \"https://example.com/*\" or \"tmp/*\""
                    .to_owned(),
            )
        } else if value.starts_with('@') && Wanted::new(&format!("name{value}"), false).is_mail() {
            Some(format!("for every address there, write \"*{value}\""))
        } else if Destinations::in_text(value) != [value] {
            Some("write addresses one by one and with no name, as in [\"ann@example.com\", \"bo@example.com\"]".to_owned())
        } else {
            None
        }
    }

    pub(super) fn gives(&self, tool: &str, claim: &Claim, wanted: &Wanted<'_>) -> bool {
        let covers_tool = match &self.tools {
            Some(globs) => globs.iter().any(|glob| glob.matches(tool)),
            None => claim.role == Role::Destination,
        };
        covers_tool
            && self
                .argument
                .as_ref()
                .is_none_or(|only| *only == claim.argument)
            && self.values.iter().any(|known| stands_for(known, wanted))
    }
}

/// `*@example.com` is any address there, and `example.com/*` any page. `tmp/*` is any path in that folder.
fn stands_for(known: &str, wanted: &Wanted<'_>) -> bool {
    if let Some(domain) = known.strip_prefix("*@") {
        let own = wanted
            .text
            .split_once('@')
            .filter(|(name, _)| wanted.is_mail() && !name.contains('%'));
        return own.is_some_and(|(_, own)| own.eq_ignore_ascii_case(domain));
    }
    if let Some(folder) = known.strip_suffix("/*") {
        return wanted.is_below(folder);
    }
    known == wanted.text || wanted.is_same_address_as(known)
}
