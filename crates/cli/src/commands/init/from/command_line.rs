//! What a server's entry starts, for a person to judge before it does.

use serde::Deserialize;
use serde_json::Value;
use stepgate_config::HostEntry;

const MASK: &str = "[secret]";
/// A flag whose name has one of these takes a secret.
const SECRET_NAMES: [&str; 7] = [
    "auth",
    "credential",
    "header",
    "key",
    "pass",
    "secret",
    "token",
];
/// A run of letters and digits that is this long is taken for a token, unless it is all in lower-case letters.
const TOKEN_LENGTH: usize = 20;

/// The command or the URL of `entry`, without its variables' values or anything that looks like a secret.
pub(super) fn shown(entry: &Value) -> String {
    let entry = HostEntry::deserialize(entry).unwrap_or_default();
    let Some(program) = &entry.command else {
        return masked(entry.url.as_deref().unwrap_or_default());
    };
    let mut words = Vec::from_iter(entry.env().into_keys().map(|name| format!("{name}=…")));
    words.push(program.clone());
    let mut is_secret = false;
    for arg in entry.args() {
        if is_secret && !arg.starts_with('-') {
            words.push(MASK.to_owned());
        } else {
            // An argument may be a whole script, which must stay readable.
            words.extend(arg.split_whitespace().map(masked));
        }
        is_secret = arg.starts_with('-') && !arg.contains('=') && names_a_secret(&arg);
    }
    words.join(" ")
}

fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_NAMES.iter().any(|word| name.contains(word))
}

fn masked(word: &str) -> String {
    if let Some((scheme, rest)) = word.split_once("://") {
        let rest = rest.split(['?', '#']).next().unwrap_or(rest);
        let place = rest.rsplit_once('@').map_or(rest, |(_, place)| place);
        return without_tokens(&format!("{scheme}://{place}"));
    }
    match word.split_once('=') {
        Some((name, _)) if names_a_secret(name) => format!("{name}={MASK}"),
        _ => without_tokens(word),
    }
}

fn without_tokens(word: &str) -> String {
    let runs = word.split(|c: char| !c.is_ascii_alphanumeric());
    let is_word = |run: &str| run.chars().all(|c| c.is_ascii_lowercase());
    let tokens = runs.filter(|run| run.len() >= TOKEN_LENGTH && !is_word(run));
    tokens.fold(word.to_owned(), |word, token| word.replace(token, MASK))
}
