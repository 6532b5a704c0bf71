//! What a host is told of the tools. All of this text was written by the operator or pinned.

use serde_json::{Value, json};
use stepgate_core::{Digest, Effect, ToolSpec};
use stepgate_mcp::Offer;

use crate::{Proxy, definition, status};

const INSTRUCTIONS: &str = "Calls to these tools pass a gate. A result that begins with PENDING_APPROVAL, DUPLICATE, \
    IN_PROGRESS, UNKNOWN_OUTCOME, BLOCKED, REJECTED, EXPIRED, DENIED, INVALID or UNAVAILABLE is the gate's, and says what to do.";
/// A host puts a prefix such as `mcp__stepgate__` before a name, and Cursor drops a tool whose name then
/// has more than 60 characters.
const MAX_NAME_CHARS: usize = 45;
const HASH_CHARS: usize = 6;

/// The name that a host is shown in place of `name`, if that is too long.
pub(crate) fn short_name(name: &str) -> Option<String> {
    const STEM_CHARS: usize = MAX_NAME_CHARS - HASH_CHARS - 1;
    let hash = || Digest::of(name.as_bytes());
    (name.len() > MAX_NAME_CHARS).then(|| format!("{name:.STEM_CHARS$}_{:.HASH_CHARS$}", hash()))
}

impl Proxy {
    /// The tools of a host with this offer.
    pub(crate) fn listing(&self, offer: Offer) -> Vec<Value> {
        let is_offered = |spec: &&ToolSpec| {
            let bridged = self.setup.bridged.get(spec.name());
            bridged.is_none_or(|tool| tool.refusal_under(offer).is_none())
        };
        let offered = self.gate().tools().iter().filter(is_offered);
        let listed = offered.map(|spec| self.listed(spec));
        listed.chain([status::definition()]).collect()
    }

    /// The gate's name for the tool that a host calls `name`.
    pub(crate) fn full_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.setup.aliases.get(name).map_or(name, String::as_str)
    }

    pub(crate) fn listed(&self, spec: &ToolSpec) -> Value {
        let mut listed = match self.setup.bridged.get(spec.name()) {
            Some(tool) => definition::extras(tool.pinned()),
            None => json!({}),
        };
        listed["name"] = short_name(spec.name())
            .unwrap_or(spec.name().to_owned())
            .into();
        listed["description"] = spec.description().into();
        listed["inputSchema"] = definition::object_schema(spec.schema().value());
        listed["annotations"]["readOnlyHint"] = (!spec.effect().is_mutation()).into();
        if spec.effect() == Effect::Destructive {
            listed["annotations"]["destructiveHint"] = true.into();
        }
        listed
    }

    /// The gate's own instructions, and those of its servers.
    pub(crate) fn instructions(&self) -> String {
        let mut all = INSTRUCTIONS.to_owned();
        for bridge in &self.setup.settings.bridges {
            if let Some(text) = bridge
                .instructions()
                .filter(|_| bridge.tools().next().is_some())
            {
                let name = bridge.server().name();
                all += &format!(
                    "\n\nThe server `{name}` says the following. Its tools' names begin with `{name}_` here.\n\n{text}"
                );
            }
        }
        all
    }

    pub(crate) fn no_such_tool(&self, tool: &str, offer: Offer) -> String {
        let listing = self.listing(offer);
        let names = Vec::from_iter(listing.iter().filter_map(|tool| tool["name"].as_str()));
        let (tool, names) = (format!("{tool:.80}"), names.join(", "));
        format!("there is no tool named {tool:?}; the tools are: {names:.2000}")
    }

    /// Whether a host will insist on structured content in a result that is no error.
    pub(crate) fn promises_structure(&self, tool: &str) -> bool {
        let bridged = self.setup.bridged.get(tool);
        bridged.is_some_and(|tool| definition::output_schema(tool.pinned()).is_some())
    }
}
