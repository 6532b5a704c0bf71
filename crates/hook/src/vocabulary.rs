//! The tools under whose names a policy meets the calls of every host.
//!
//! | Tool | Arguments |
//! |---|---|
//! | `shell` | `command`, `folder`, `commands`, `impact` |
//! | `read` | `paths`, `pattern`, `impact` |
//! | `write` | `paths`, `content` or `old_text` and `new_text` or `patch`, `impact` |
//! | `fetch` | `urls`, `query` |
//! | `mcp__SERVER__TOOL` | the tool's own |
//! | `other` | `name`, `input` |

use serde_json::{Map, json};
use stepgate_core::{Digest, Effect, ToolSpec};

/// The label that names the host of a call that came through a hook.
pub const HOST_LABEL: &str = "hook";

pub(crate) const SHELL: &str = "shell";
pub(crate) const READ: &str = "read";
pub(crate) const WRITE: &str = "write";
pub(crate) const FETCH: &str = "fetch";
pub(crate) const OTHER: &str = "other";
/// Under this name, what the checks found at a stop is recorded.
pub(crate) const CHECKS: &str = "checks";
/// The argument that holds the impact of an MCP call, if it has one.
pub(crate) const MCP_IMPACT: &str = "stepgate_impact";
const MCP_PREFIX: &str = "mcp__";
const MAX_NAME_BYTES: usize = 64;

/// The tools that are not MCP's, with their fields, for checking a policy against.
pub fn specs() -> Vec<ToolSpec> {
    let tools = [
        (
            SHELL,
            Effect::LocalMutation,
            "command folder commands impact times_rejected",
        ),
        (
            READ,
            Effect::ReadOnly,
            "paths pattern impact times_rejected",
        ),
        (
            WRITE,
            Effect::LocalMutation,
            "paths content old_text new_text patch impact times_rejected",
        ),
        (FETCH, Effect::ReadOnly, "urls query times_rejected"),
        (OTHER, Effect::LocalMutation, "name input times_rejected"),
    ];
    let spec = |(name, effect, fields): (&str, Effect, &str)| {
        let fields = Map::from_iter(fields.split(' ').map(|field| (field.to_owned(), json!({}))));
        let schema = json!({"type": "object", "properties": fields, "additionalProperties": false});
        ToolSpec::new(name, description(name), effect, schema)
    };
    tools.map(spec).into()
}

/// Whether a rule that names `tool`, which may be a glob, is meant for coding agents.
pub fn has_tool(tool: &str) -> bool {
    [SHELL, READ, WRITE, FETCH, OTHER].contains(&tool) || tool.starts_with(MCP_PREFIX)
}

pub(crate) fn description(tool: &str) -> &'static str {
    match tool {
        SHELL => "Run a shell command",
        READ => "Read, list or search files",
        WRITE => "Write, edit or delete files",
        FETCH => "Fetch a page, or search the web",
        OTHER => "Use another of the coding agent's tools",
        CHECKS => "Run the checks of the agent's work",
        _ => "Use a tool of an MCP server",
    }
}

/// The name of an MCP tool. If that is too long, a hash stands for the server.
pub(crate) fn mcp_name(server: &str, tool: &str) -> String {
    let is_odd = |letter: char| !(letter.is_ascii_alphanumeric() || letter == '-');
    let (server, tool) = (server.replace(is_odd, "_"), tool.replace(is_odd, "_"));
    let name = format!("{MCP_PREFIX}{server}__{tool}");
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    format!("{MCP_PREFIX}{:.8}__{tool:.49}", Digest::of(name.as_bytes()))
}

/// The tool's own name in one that [`mcp_name`] gave. A proxy of Stepgate's judges its tools itself.
pub(crate) fn mcp_tool_in(name: &str) -> Option<&str> {
    let (server, tool) = name.strip_prefix(MCP_PREFIX)?.split_once("__")?;
    let is_proxy =
        ["stepgate", "sg-local", "sg-repo", "sg-proj"].contains(&&*server.replace('_', "-"));
    Some(if is_proxy { "" } else { tool })
}
