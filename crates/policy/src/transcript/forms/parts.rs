//! Reading the parts of a message.

use serde_json::value::RawValue;
use stepgate_text::is_among;

use super::calls::{self, ARGUMENTS, CALL_ID, request};
use super::results::{self, result};
use crate::transcript::object::{Object, one_or_many, string};
use crate::transcript::piece::{Piece, Request, Speaker, ToolResult};

const KIND: &str = "part_kind block_type type";
/// OpenAI's own tools. The type of a call is the name with `_call` after it.
const BUILT_IN: &str = "web_search file_search computer code_interpreter image_generation shell \
    local_shell apply_patch tool_search clock video_metadata video_read";
/// These speak of tools, and are no calls. A call that an approval is about has a part of its own.
const ABOUT_TOOLS: &str = "tool_approval_request tool_approval_response mcp_approval_request \
    mcp_approval_response mcp_list_tools additional_tools configuration_update tool_reference \
    tool_availability_delta";

/// Where a list of parts is, which decides what counts as its text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Content,
    Parts,
}

/// The words, calls and results in a message's `content`.
pub(in crate::transcript) fn content(
    json: &RawValue,
    speaker: Speaker,
) -> Result<Vec<Piece>, String> {
    list(json, speaker, Place::Content)
}

/// The words of each step come first, so that text between two calls does not part them.
pub(super) fn list(json: &RawValue, speaker: Speaker, place: Place) -> Result<Vec<Piece>, String> {
    let (mut pieces, mut texts, mut others) = (Vec::new(), Vec::new(), Vec::new());
    let mut end_step = |texts: Vec<String>, others: &mut Vec<Piece>| {
        pieces.extend((!texts.is_empty()).then(|| Piece::Words(speaker, texts.join("\n"))));
        pieces.append(others);
    };
    for item in one_or_many(json) {
        if let Some(text) = string(item) {
            texts.push(text);
            continue;
        }
        let item = Object::of(item)?;
        let kind = kind_of(&item);
        let text = match kind.as_str() {
            "step_start" => {
                end_step(std::mem::take(&mut texts), &mut others);
                None
            }
            "system_prompt" => {
                others.extend(
                    item.text("content")
                        .map(|it| Piece::Words(Speaker::System, it)),
                );
                None
            }
            "user_prompt" => item.get("content").map(results::prompt),
            _ if place == Place::Content => item.text("text"),
            "text" | "" if !item.is_set("thought") => item.text("text content"),
            _ => None,
        };
        texts.extend(text);
        others.extend(part(&item)?);
    }
    end_step(texts, &mut others);
    Ok(pieces)
}

/// A part's type, spelt with `_`. Gemini's and Bedrock's parts have none.
pub(super) fn kind_of(part: &Object<'_>) -> String {
    let kind = part.text(KIND).unwrap_or_default();
    kind.replace('-', "_")
}

/// The call or the result in a part, or both. It is an error if the part looks like one, and is not known.
pub(in crate::transcript) fn part(part: &Object<'_>) -> Result<Vec<Piece>, String> {
    let kind = kind_of(part);
    let ends_in = |endings: &str| endings.split(' ').any(|ending| kind.ends_with(ending));
    let answer = |result| {
        Ok(vec![Piece::Result(
            part.text("tool_call_id tool_use_id call_id id"),
            result,
        )])
    };
    // A call that the vendor has made holds its own result.
    let made = |call| {
        let has_result = part.has("output outputs results result error");
        let has_ended = !part.has("call_id") && part.text("status").as_deref() == Some("completed");
        Ok(answered(
            call,
            (has_result || has_ended).then(|| result(part)),
        ))
    };
    match kind.as_str() {
        "" | "functionCall" | "functionResponse" => untyped(part),
        "tool_invocation" if part.has("tool_invocation") => shown(&part.object("tool_invocation")?),
        "dynamic_tool" => shown(part),
        _ if kind.starts_with("tool_") && part.has("state") => shown(part),
        "mcp_call" | "hosted_tool_call" => made(request(part)?),
        "program" => made(calls::built_in("program", part)),
        _ if let Some(tool) = kind
            .strip_suffix("_call")
            .filter(|it| is_among(it, BUILT_IN)) =>
        {
            made(calls::built_in(tool, part))
        }
        _ if ends_in("tool_use tool_call function_call tool_call_chunk") => {
            Ok(vec![Piece::Call(request(part)?)])
        }
        "tool_result" if part.has("tool_name") => answer(results::typed(part)),
        "function_call_result" => answer(results::typed(part)),
        "tool_error" | "retry_prompt" if part.has("tool_name") => answer(ToolResult {
            is_error: true,
            ..result(part)
        }),
        "tool_search_output" | "program_output" => answer(result(part)),
        _ if ends_in("tool_result tool_return tool_call_response _call_output _call_result") => {
            answer(result(part))
        }
        "retry_prompt" | "retry_feedback" => Ok(Vec::new()),
        _ if is_among(&kind, ABOUT_TOOLS) || kind.starts_with("data_") => Ok(Vec::new()),
        _ if names_a_call(&kind) || has_members_of_a_call(part) => {
            Err(unknown(&part.text(KIND).unwrap_or_default()))
        }
        _ => Ok(Vec::new()),
    }
}

/// A part of Gemini's or Bedrock's, where the name of a member says what it is.
fn untyped(part: &Object<'_>) -> Result<Vec<Piece>, String> {
    // Gemini's calls often have no ids, and its results then go by the tool's name.
    let id_of = |it: &Object<'_>| {
        it.text(CALL_ID)
            .filter(|id| !id.is_empty())
            .or_else(|| it.text("name"))
    };
    let piece = if part.has("tool_use function_call") {
        let call = part.object("tool_use function_call")?;
        Piece::Call(Request {
            id: id_of(&call),
            ..request(&call)?
        })
    } else if part.has("tool_result") {
        let answer = part.object("tool_result")?;
        Piece::Result(id_of(&answer), results::of_bedrock(&answer))
    } else if part.has("function_response") {
        let answer = part.object("function_response")?;
        Piece::Result(id_of(&answer), results::of_gemini(&answer))
    } else if part.has("executable_code") {
        Piece::Call(calls::built_in(
            "code_execution",
            &part.object("executable_code")?,
        ))
    } else if part.has("code_execution_result") {
        let answer = part.object("code_execution_result")?;
        Piece::Result(id_of(&answer), result(&answer))
    } else if let Some((name, _)) = part.members().find(|(name, _)| names_a_call(name)) {
        return Err(unknown(name));
    } else if has_members_of_a_call(part) {
        return Err(unknown("name"));
    } else {
        return Ok(Vec::new());
    };
    Ok(vec![piece])
}

/// A call as the AI SDK shows it, with its state and any result.
pub(super) fn shown(part: &Object<'_>) -> Result<Vec<Piece>, String> {
    let in_type = || Some(part.text("type")?.strip_prefix("tool-")?.to_owned());
    let call = Request {
        id: part.text(CALL_ID),
        tool: (part.text("tool_name").or_else(in_type)).ok_or("a call has no `toolName`")?,
        args: calls::arguments(part),
        ..Request::default()
    };
    let result = match part.text("state").as_deref() {
        Some("output-error" | "output-denied") => Some(ToolResult {
            is_error: true,
            ..result(part)
        }),
        Some("output-available" | "result") => Some(result(part)),
        _ => part.has("result").then(|| result(part)),
    };
    Ok(answered(call, result))
}

fn answered(call: Request, result: Option<ToolResult>) -> Vec<Piece> {
    let result = result.map(|result| Piece::Result(call.id.clone(), result));
    [Piece::Call(call)].into_iter().chain(result).collect()
}

fn names_a_call(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["tool", "function", "call", "invocation"]
        .iter()
        .any(|sign| name.contains(sign))
}

fn has_members_of_a_call(part: &Object<'_>) -> bool {
    part.has("call_id tool_call_id tool_use_id tool_name function") || is_whole_call(part)
}

/// Whether `part` has both a tool's name and arguments, whatever its form.
pub(super) fn is_whole_call(part: &Object<'_>) -> bool {
    let function = part
        .object("function function_call tool_use")
        .unwrap_or_default();
    [part, &function]
        .iter()
        .any(|it| it.has("name tool tool_name") && it.has(ARGUMENTS))
}

pub(super) fn unknown(name: &str) -> String {
    format!("a part with {name:?} looks like a call or a result, and its form is not known")
}
