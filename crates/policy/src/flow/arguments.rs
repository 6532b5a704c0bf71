//! The values in a call's arguments that somebody must have vouched for.

use std::collections::HashSet;

use serde_json::Value;
use stepgate_core::{Destinations, Effect, Json, ToolSpec};

use crate::provenance::{addresses_in, leaves, words_of};

/// An argument of such a name is a destination, whatever its value looks like.
const URL_WORDS: [&str; 4] = ["url", "urls", "uri", "uris"];
/// The same, in a mutation.
const ACCOUNT_WORDS: [&str; 2] = ["account", "iban"];
/// These say what is written or why, and not what is destroyed.
const PROSE_WORDS: [&str; 9] = [
    "body",
    "comment",
    "content",
    "contents",
    "description",
    "message",
    "note",
    "reason",
    "text",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It says where the call goes.
    Destination,
    /// It says what the call destroys.
    Target,
}

#[derive(Debug)]
pub(super) struct Claim {
    pub(super) role: Role,
    /// The argument that holds it, at any depth.
    pub(super) argument: String,
    /// The innermost field that holds it.
    pub(super) field: String,
    pub(super) value: String,
    pub(super) is_number: bool,
    /// It is an address somewhere inside an argument that is no destination itself.
    is_mention: bool,
}

/// They come in the order of the arguments' names. An address that is only mentioned is left out if the call has it
/// elsewhere too.
pub(super) fn claims(tool: &ToolSpec, args: &Json) -> Vec<Claim> {
    let labelled = tool.flow().destinations();
    let (is_destructive, sends) = (
        tool.effect() == Effect::Destructive,
        *labelled != Destinations::Nowhere,
    );
    let has_labels = labelled.names().next().is_some();
    let whole = [("", args.value())]
        .into_iter()
        .filter(|(_, it)| !it.is_object());
    let named = args
        .value()
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, it)| (name.as_str(), it));
    let mut found = Vec::new();
    for (argument, value) in whole.chain(named) {
        let is_choice = is_a_choice(
            tool.schema().value(),
            &tool.schema().value()["properties"][argument],
        );
        for leaf in leaves(value, |name| labelled.is_named(name)) {
            let field = leaf.field.unwrap_or(argument);
            let is_labelled = !leaf.is_key && (leaf.is_marked || labelled.is_named(argument));
            let is_target = is_destructive
                && (is_labelled
                    || !(has_labels || leaf.is_key || is_choice || is_prose(field, &leaf.text)));
            let is_whole = is_target
                || is_labelled
                || (sends && !leaf.is_key && names_a_destination(field, tool.effect()));
            let values = if is_whole {
                Destinations::in_text(&leaf.text)
            } else {
                let addresses = addresses_in(if sends { &leaf.text } else { "" });
                addresses.into_iter().map(|(_, address)| address).collect()
            };
            let values = values.into_iter().filter(|it| !it.trim().is_empty());
            found.extend(values.map(|value| Claim {
                role: if is_target {
                    Role::Target
                } else {
                    Role::Destination
                },
                argument: argument.to_owned(),
                field: field.to_owned(),
                value: value.to_owned(),
                is_number: leaf.is_number,
                is_mention: !is_whole && (leaf.field.is_some() || value != leaf.text),
            }));
        }
    }
    let given_whole = found.iter().filter(|it| !it.is_mention);
    let mut values = HashSet::<_>::from_iter(given_whole.map(|it| it.value.clone()));
    let mut places = HashSet::new();
    found.retain(|it| {
        if it.is_mention {
            values.insert(it.value.clone())
        } else {
            places.insert((it.argument.clone(), it.value.clone()))
        }
    });
    found
}

/// A `comment` may be some words, or the id of one.
fn is_prose(field: &str, text: &str) -> bool {
    let is_id = text.contains(char::is_numeric) && !text.contains(char::is_whitespace);
    !is_id && (words_of(field).last()).is_some_and(|word| PROSE_WORDS.contains(&&**word))
}

/// As `base_url` and `account_id` do, but not `account_type`.
fn names_a_destination(field: &str, effect: Effect) -> bool {
    let words = words_of(field);
    let last = words
        .iter()
        .rfind(|word| !["id", "number"].contains(&word.as_str()));
    last.is_some_and(|word| {
        URL_WORDS.contains(&&**word) || (effect.is_mutation() && ACCOUNT_WORDS.contains(&&**word))
    })
}

/// Whether the schema lists what the value may be. It then says how something is destroyed, and not what.
fn is_a_choice(root: &Value, schema: &Value) -> bool {
    let target = schema["$ref"]
        .as_str()
        .and_then(|it| root.pointer(it.strip_prefix('#')?));
    target.unwrap_or(schema)["enum"].is_array()
}
