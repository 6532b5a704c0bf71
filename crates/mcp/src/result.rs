//! Between a tool's result in MCP's form and the [`Output`] that is recorded.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use stepgate_core::{Blob, Json, Output, Part};

/// What a model and a record get of a result: its data once, and nothing binary as text.
pub(crate) fn to_output(result: &Value) -> Output {
    let data = result
        .get("structuredContent")
        .filter(|data| !data.is_null())
        .map(Json::from);
    let blocks = result["content"].as_array().into_iter().flatten();
    let spells_data = |part: &Part| matches!((part, &data), (Part::Text(text), Some(data)) if Json::parse(text).is_ok_and(|json| json == *data));
    let parts: Vec<_> = blocks.map(part).filter(|part| !spells_data(part)).collect();
    Output::new(parts.into_iter().chain(data.map(Part::Json)))
}

fn part(block: &Value) -> Part {
    let field = |name: &str| block[name].as_str().unwrap_or_default();
    let blob = |holder: &Value, data: &str| {
        let encoded: Vec<_> = holder[data]
            .as_str()?
            .bytes()
            .filter(|byte| !byte.is_ascii_whitespace())
            .collect();
        let media_type = holder["mimeType"]
            .as_str()
            .unwrap_or("application/octet-stream");
        let blob = Blob::new(media_type, BASE64_STANDARD.decode(encoded).ok()?);
        Some(if media_type.starts_with("image/") {
            Part::Image(blob)
        } else {
            Part::Other(blob)
        })
    };
    let read = match field("type") {
        "text" => Some(Part::Text(field("text").to_owned())),
        "image" | "audio" => blob(block, "data"),
        "resource" => block["resource"]["text"]
            .as_str()
            .map(|text| Part::Text(text.to_owned()))
            .or_else(|| blob(&block["resource"], "blob")),
        "resource_link" => Some(Part::Text(format!(
            "[a link to {}: {}]",
            field("name"),
            field("uri")
        ))),
        _ => None,
    };
    read.unwrap_or_else(|| {
        Part::Other(Blob::new(
            "application/json",
            block.to_string().into_bytes(),
        ))
    })
}

/// A result in MCP's form, from what was recorded.
pub fn from_output(output: &Output, is_error: bool) -> Value {
    let block = |part: &Part| match part {
        Part::Image(blob) => {
            json!({"type": "image", "mimeType": blob.media_type(), "data": blob.to_base64()})
        }
        Part::Other(blob) if blob.media_type().starts_with("audio/") => {
            json!({"type": "audio", "mimeType": blob.media_type(), "data": blob.to_base64()})
        }
        Part::Other(blob) if !blob.media_type().starts_with("text/") => {
            let resource = json!({"uri": "recorded:result", "mimeType": blob.media_type(), "blob": blob.to_base64()});
            json!({"type": "resource", "resource": resource})
        }
        other => json!({"type": "text", "text": other.to_text()}),
    };
    let mut result =
        json!({"content": Vec::from_iter(output.parts().iter().map(block)), "isError": is_error});
    if let Some(Part::Json(data)) = output.parts().last()
        && data.value().is_object()
    {
        result["structuredContent"] = data.value().clone();
    }
    result
}
