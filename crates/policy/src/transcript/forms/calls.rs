//! Reading a call, and telling it from a copy of it.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;

use crate::transcript::object::{Object, canonical, written};
use crate::transcript::piece::{Piece, Request};

pub(super) const CALL_ID: &str = "call_id tool_call_id tool_use_id id";
pub(super) const ARGUMENTS: &str = "arguments args input raw_input parameters server_tool_call \
    params kwargs tool_arguments tool_args tool_kwargs tool_input";

/// A call that names its tool.
pub(in crate::transcript) fn request(call: &Object<'_>) -> Result<Request, String> {
    let inner = call.get("function custom").map(Object::of).transpose()?;
    let function = inner.as_ref().unwrap_or(call);
    let args = arguments(function);
    // A custom tool of OpenAI's takes any text.
    let takes_text = call.has("custom") || call.text("type").as_deref() == Some("custom_tool_call");
    Ok(Request {
        id: call.text(CALL_ID),
        tool: (function.text("tool_name name")).ok_or("a call has no `name`")?,
        args: if takes_text {
            json!({"input": args}).to_string()
        } else {
            args
        },
        ..Request::default()
    })
}

pub(super) fn arguments(call: &Object<'_>) -> String {
    call.get(ARGUMENTS).map(written).unwrap_or_default()
}

/// A call of one of a vendor's own `tool`s, whose arguments are among the call's members.
pub(super) fn built_in(tool: &str, call: &Object<'_>) -> Request {
    let own_members = || {
        let names = "code language queries actions file_id video_id revised_prompt".split(' ');
        let members = names.filter_map(|name| Some((name, call.get(name)?)));
        serde_json::to_string(&BTreeMap::from_iter(members)).unwrap_or_default()
    };
    Request {
        id: call.text(CALL_ID),
        tool: tool.to_owned(),
        args: (call.get("action operation arguments")).map_or_else(own_members, written),
        ..Request::default()
    }
}

/// The calls of one message, which may list each of them in several places.
#[derive(Default)]
pub(super) struct Listed(HashMap<Key, usize>);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Id(String),
    /// Any call with this tool and these arguments.
    Any(String, String),
    /// One of those that has no id.
    Nameless(String, String),
}

impl Listed {
    /// The `pieces` of one more place, but for the calls that an earlier place had, and their results.
    pub(super) fn only_new(&mut self, pieces: Vec<Piece>) -> Vec<Piece> {
        let (mut unmatched, mut new) = (self.0.clone(), Vec::new());
        let mut follows_a_copy = None;
        for piece in pieces {
            match (&piece, follows_a_copy.take()) {
                (Piece::Call(call), _) => {
                    let (own, originals) = keys(call);
                    let mut take = |key: &Key| {
                        let left = unmatched.get_mut(key).filter(|left| **left > 0);
                        left.map(|left| *left -= 1).is_some()
                    };
                    if originals.iter().any(&mut take) {
                        follows_a_copy = Some(call.id.clone());
                        continue;
                    }
                    for key in own {
                        *self.0.entry(key).or_default() += 1;
                    }
                }
                (Piece::Result(id, _), Some(copy)) if *id == copy => continue,
                _ => {}
            }
            new.push(piece);
        }
        new
    }
}

/// The keys that `call` is listed under, and those of the calls that it could be a copy of.
fn keys(call: &Request) -> ([Key; 2], Vec<Key>) {
    let (tool, args) = (call.tool.clone(), canonical(&call.args));
    let (any, nameless) = (
        Key::Any(tool.clone(), args.clone()),
        Key::Nameless(tool, args),
    );
    // Gemini's calls go by their tool's name where they have no id.
    let id = call
        .id
        .clone()
        .filter(|id| !id.is_empty() && *id != call.tool);
    match id.map(Key::Id) {
        Some(id) => ([id.clone(), any], vec![id, nameless]),
        None => ([nameless, any.clone()], vec![any]),
    }
}
