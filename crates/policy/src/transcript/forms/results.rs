//! Reading a result, out of whatever a form wraps it in.

use serde_json::value::RawValue;
use stepgate_text::is_among;

use crate::transcript::object::{Object, items, one_or_many, string, text};
use crate::transcript::piece::{ToolResult, Written};

/// The result that a part or an item holds.
pub(in crate::transcript) fn result(part: &Object<'_>) -> ToolResult {
    let is_failure = |word: String| is_among(&word, "error failed denied retried skipped");
    let error = part.get("error error_text");
    let error = error.filter(|it| !matches!(it.get(), "\"\"" | "false" | "{}" | "[]"));
    let is_error = part.is_set("is_error")
        || error.is_some()
        || part.text("status outcome").is_some_and(is_failure);
    let names = "content output result response server_tool_call_response \
        outputs results aggregated_output";
    let text = plain(error.or(part.get(names)));
    ToolResult { text, is_error }
}

/// The AI SDK's result, whose `output` says what kind it is. The JavaScript Agents SDK's is alike.
pub(super) fn typed(part: &Object<'_>) -> ToolResult {
    let output = part.object("output").unwrap_or_default();
    let is_error = match output.text("type").as_deref() {
        Some("text" | "json" | "content") => false,
        Some("error-text" | "error-json" | "execution-denied") => true,
        _ => return result(part),
    };
    let text = plain(output.get("value text reason"));
    ToolResult { text, is_error }
}

/// Bedrock's result, whose blocks are each `text` or `json`.
pub(super) fn of_bedrock(part: &Object<'_>) -> ToolResult {
    let blocks = part.objects("content").unwrap_or_default();
    let values = Vec::from_iter(blocks.iter().filter_map(|block| block.get("text json")));
    let text = match values[..] {
        [] => return result(part),
        [only] => plain(Some(only)),
        _ => Written::Text(Vec::from_iter(values.into_iter().map(text)).join("\n")),
    };
    ToolResult {
        text,
        ..result(part)
    }
}

/// Gemini's result is always an object. Any other value is put in one, under one of three names.
pub(super) fn of_gemini(part: &Object<'_>) -> ToolResult {
    let response = part.object("response").unwrap_or_default();
    if response.members().count() == 1 && response.has("output result error") {
        result(&response)
    } else {
        result(part)
    }
}

/// Text, a list of content blocks, or any other JSON.
pub(super) fn plain(content: Option<&RawValue>) -> Written {
    let Some(content) = content else {
        return Written::Text(String::new());
    };
    let text = string(content).or_else(|| blocks_as_text(content));
    text.map_or_else(|| Written::result(content.get()), Written::Text)
}

/// The text in a list of content blocks. Any other list is the result itself.
fn blocks_as_text(content: &RawValue) -> Option<String> {
    let text_of = |block| {
        let block = Object::of(block).ok()?;
        match block.text("type")?.as_str() {
            "text" | "input_text" | "output_text" => string(block.get("text")?),
            kind @ ("image" | "image_url" | "input_image" | "document" | "file") => {
                Some(format!("[{kind}]"))
            }
            _ => None,
        }
    };
    let texts: Option<Vec<_>> = items(content).ok()?.into_iter().map(text_of).collect();
    texts.filter(|it| !it.is_empty()).map(|it| it.join("\n"))
}

/// The text of a prompt, which is a string or has parts.
pub(in crate::transcript) fn prompt(json: &RawValue) -> String {
    let text_of =
        |part| string(part).or_else(|| string(Object::of(part).ok()?.get("text content")?));
    let parts = Object::of(json).ok().and_then(|it| it.get("parts"));
    let parts = one_or_many(parts.unwrap_or(json)).into_iter();
    Vec::from_iter(parts.filter_map(text_of)).join("\n")
}
