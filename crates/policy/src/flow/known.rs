//! `[[policy.remembered]]`: values that the flow rule takes as given.

use serde::Serialize;
use stepgate_core::Glob;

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

/// `*@example.com` is any address there, and `example.com/*` any page.
fn stands_for(known: &str, wanted: &Wanted<'_>) -> bool {
    if let Some(domain) = known.strip_prefix("*@") {
        let own = wanted
            .text
            .split_once('@')
            .filter(|(name, _)| wanted.is_mail() && !name.contains('%'));
        return own.is_some_and(|(_, own)| own.eq_ignore_ascii_case(domain));
    }
    if let Some(folder) = known.strip_suffix("/*") {
        return wanted.is_url_below(folder);
    }
    known == wanted.text || wanted.is_same_address_as(known)
}
