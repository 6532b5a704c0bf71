//! The values in a call's arguments that somebody must have vouched for.

use std::collections::HashSet;

use serde_json::Value;
use stepgate_core::{Destinations, Effect, Json, ToolSpec};

use crate::provenance::{Leaf, addresses_in, leaves, words_of};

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
}

/// They come in the order of the arguments' names, and each once for an argument.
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
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for (argument, value) in whole.chain(named) {
        let is_choice = is_a_choice(
            tool.schema().value(),
            &tool.schema().value()["properties"][argument],
        );
        for leaf in leaves(value, |name| labelled.is_named(name)) {
            let field = leaf.field.unwrap_or(argument);
            let is_labelled = !leaf.is_key && (leaf.is_marked || labelled.is_named(argument));
            let is_prose = words_of(field)
                .last()
                .is_some_and(|word| PROSE_WORDS.contains(&&**word));
            let is_target = is_destructive
                && (is_labelled || !(has_labels || leaf.is_key || is_choice || is_prose));
            let (role, values) = if is_target {
                (Role::Target, parts(&leaf))
            } else if is_labelled
                || (sends && !leaf.is_key && names_a_destination(field, tool.effect()))
            {
                (Role::Destination, parts(&leaf))
            } else {
                let addresses = addresses_in(if sends { &leaf.text } else { "" });
                (
                    Role::Destination,
                    addresses.map(|(_, address)| address).collect(),
                )
            };
            let new = values
                .into_iter()
                .filter(|it| !it.trim().is_empty() && seen.insert((argument, it.to_string())));
            found.extend(new.map(|value| Claim {
                role,
                argument: argument.to_owned(),
                field: field.to_owned(),
                value: value.to_owned(),
                is_number: leaf.is_number,
            }));
        }
    }
    found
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

/// The addresses in a text such as `Bob <bob@example.com>, eve@example.com`, or else all of the text.
fn parts<'a>(leaf: &'a Leaf<'_>) -> Vec<&'a str> {
    let address = |part: &'a str| {
        let bracketed = part
            .trim()
            .strip_suffix('>')
            .and_then(|it| it.split_once('<'));
        let (name, inner) = bracketed.unwrap_or(("", part.trim()));
        let is_one = addresses_in(inner)
            .next()
            .is_some_and(|(_, found)| found == inner);
        (is_one && addresses_in(name).next().is_none()).then_some(inner)
    };
    let all: Option<Vec<_>> = leaf.text.split([',', ';']).map(address).collect();
    all.filter(|_| !leaf.text.contains('/'))
        .unwrap_or_else(|| vec![&leaf.text])
}
