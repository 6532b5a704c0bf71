//! Putting a call's arguments together, without parsing them.
//!
//! The pieces of a stream are meant to be joined. But some servers send `{}` first, some send the whole again at the
//! end, and some put all that came before in each piece. That is undone only if the joined text is not JSON, and only
//! if one reading is left. Anything else reaches the gate as it came, and is invalid there.

use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use stepgate_core::ProposedCall;

/// The arguments of a call that is being streamed.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    joined: String,
    /// Where the last piece began that repeated all that came before it.
    restart: usize,
}

impl Arguments {
    /// Takes in the next piece.
    pub fn push(&mut self, piece: &str) {
        if is_stand_in(&self.joined) && piece.starts_with('{') {
            *self = Self::default();
        }
        if piece.starts_with(&self.joined[self.restart..]) {
            self.restart = self.joined.len();
        }
        self.joined += piece;
    }

    /// Whether all that has come is a stand-in for the arguments, such as `{}`.
    pub fn is_stand_in(&self) -> bool {
        is_stand_in(&self.joined)
    }

    /// The pieces so far, joined.
    pub fn joined(&self) -> &str {
        &self.joined
    }

    /// The text that the model wrote.
    pub fn finish(mut self) -> String {
        if !is_json(&self.joined) && is_json(&self.joined[self.restart..]) {
            return self.joined.split_off(self.restart);
        }
        self.joined
    }
}

/// A call whose arguments have all arrived. None at all are `{}`, which is validated like any.
pub fn proposed_call(tool: String, args: String) -> ProposedCall {
    match args.trim() {
        "" | "null" => ProposedCall::raw(tool, "{}"),
        _ => ProposedCall::raw(tool, only_object_in(&args).unwrap_or(&args)),
    }
}

/// If `text` is several objects, of which all that are not empty are the same, that one.
fn only_object_in(text: &str) -> Option<&str> {
    let values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let values: Vec<_> = values.collect::<Result<_, _>>().ok()?;
    let mut filled = values.iter().map(|it| it.get()).filter(|it| *it != "{}");
    let first = filled.next().unwrap_or("{}");
    (values.len() > 1
        && first.starts_with('{')
        && filled.all(|it| without_spaces(it).eq(without_spaces(first))))
    .then_some(first)
}

/// The characters of `json`, but for the white space outside its strings.
fn without_spaces(json: &str) -> impl Iterator<Item = char> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    json.chars().filter(move |c| {
        is_quoted ^= *c == '"' && !is_escaped;
        is_escaped = *c == '\\' && !is_escaped;
        is_quoted || !c.is_whitespace()
    })
}

fn is_stand_in(text: &str) -> bool {
    text.len() < 8 && matches!(&*String::from_iter(without_spaces(text)), "{}" | "null")
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}
