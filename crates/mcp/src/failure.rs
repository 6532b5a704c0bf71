//! Whether a server's error shows that nothing happened.
//!
//! The server SDKs answer with `isError` both when they refuse a call's arguments and when the tool
//! throws, which it may do after it has paid. Only their wording tells the two apart.

use stepgate_core::Effect;

use crate::{Definition, ServerError};

/// How the SDKs say that a tool has run, and its result does not fit its schema.
const BAD_OUTPUT: &str = "Output validation error";

/// What the operator has said that a tool's errors mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OnError {
    Failed,
    Unknown,
}

/// What decides the meaning of one tool's errors.
pub(crate) struct Errors<'a> {
    pub(crate) stated: Option<OnError>,
    pub(crate) unknown_if: &'a [String],
    pub(crate) effect: Effect,
    pub(crate) tool: &'a Definition,
}

impl Errors<'_> {
    /// Whether a result with `isError` and this text is a known failure.
    pub(crate) fn is_failed_result(&self, text: &str) -> bool {
        let is_local = matches!(self.effect, Effect::ReadOnly | Effect::LocalMutation);
        match self.stated {
            _ if text.contains(BAD_OUTPUT) => false,
            _ if self.unknown_if.iter().any(|sign| text.contains(sign)) => false,
            Some(stated) => stated == OnError::Failed,
            None => is_local || self.is_refusal(text),
        }
    }

    /// Whether a JSON-RPC error is a known failure. "Invalid params" is not enough: servers also send
    /// that when a result does not fit the tool's output schema.
    pub(crate) fn is_failed_request(&self, error: &ServerError) -> bool {
        match error.invalid_params_message() {
            Some(_) if self.stated == Some(OnError::Unknown) => false,
            Some(text) if self.tool.promises_structure() => self.is_refusal(text),
            None if error.demand().is_some() => self.stated != Some(OnError::Unknown),
            _ => error.is_refusal(),
        }
    }

    /// Whether an SDK rejected the call before the tool ran. The SDK's wording must be at the start of
    /// the text, and must name this tool if it names any. A tool may pass on the error of another tool
    /// that it called.
    fn is_refusal(&self, text: &str) -> bool {
        let name = self.tool.name();
        let text = text.strip_prefix("MCP error -32602: ").unwrap_or(text);
        let detail = text.strip_prefix("Input validation error: ");

        // TypeScript's.
        if let Some(rest) = (detail.unwrap_or(text)).strip_prefix("Invalid arguments for tool ") {
            return rest.starts_with(&format!("{name}:"));
        }
        // Python's `MCPServer`, which names a model after the function. The versions that also pass on a
        // tool's own exceptions give that name as the title of its schema.
        if let Some(rest) = text.strip_prefix(&format!("Error executing tool {name}: ")) {
            let title = self.tool.schema()["title"].as_str();
            return invalid_model(rest).is_some_and(|model| {
                model.ends_with("Arguments") && title.is_none_or(|title| title == model)
            });
        }
        let no_such_tool = [
            format!("Unknown tool: {name}"),
            format!("Unknown tool: '{name}'"),
            format!("Tool {name} not found"),
            format!("Tool {name} disabled"),
        ];
        // Python's low-level server, FastMCP, and Rust's.
        detail.is_some()
            || invalid_model(text).is_some_and(|model| model.starts_with("call["))
            || text.starts_with("failed to deserialize parameters: ")
            || no_such_tool.iter().any(|wording| wording == text)
    }
}

/// The name in pydantic's `2 validation errors for NAME`.
fn invalid_model(text: &str) -> Option<&str> {
    let (count, rest) = text.lines().next()?.split_once(" validation error")?;
    count.parse::<u32>().ok()?;
    rest.trim_start_matches('s').strip_prefix(" for ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_failure(text: &str, title: Option<&str>) -> bool {
        let tool = json!({"name": "pay", "inputSchema": {"title": title}});
        let errors = Errors {
            stated: None,
            unknown_if: &[],
            effect: Effect::RemoteMutation,
            tool: &Definition::new(tool).unwrap(),
        };
        errors.is_failed_result(text)
    }

    #[test]
    fn each_sdks_refusal_of_the_arguments_is_a_failure() {
        for text in [
            "MCP error -32602: Input validation error: Invalid arguments for tool pay: Required at to",
            "Input validation error: Invalid arguments for tool pay: to: Invalid input",
            "MCP error -32602: Tool pay not found",
            "Input validation error: 'to' is a required property",
            "Error executing tool pay: 1 validation error for payArguments\nto\n  Field required",
            "Error executing tool pay: 2 validation errors for send_moneyArguments\nto",
            "1 validation error for call[pay]\nto\n  Missing required argument",
            "Unknown tool: 'pay'",
            "failed to deserialize parameters: missing field `to`",
        ] {
            assert!(is_failure(text, None), "{text}");
        }
    }

    #[test]
    fn an_error_from_inside_the_tool_is_not_though_it_speaks_of_validation() {
        for text in [
            "",
            "Error executing tool pay",
            "Upstream request timed out, please retry",
            "Error executing tool pay: 1 validation error for Receipt\nid",
            "Error executing tool pay: 1 validation error for notifyArguments\nto",
            "Error executing tool pay: Error executing tool notify: 1 validation error for payArguments",
            "Error calling tool 'pay': 1 validation error for call[notify]\nto",
            "MCP error -32602: Input validation error: Invalid arguments for tool pay_fee: Required",
            "MCP error -32602: Output validation error: Invalid structured content for tool pay",
            "Paid, and then: Input validation error: no address",
            "Unknown tool: notify",
        ] {
            assert!(!is_failure(text, Some("payArguments")), "{text}");
        }
    }
}
