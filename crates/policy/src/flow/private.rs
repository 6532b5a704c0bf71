//! Finding the values of private fields in a call's arguments.

use std::collections::{BTreeSet, HashSet};

use aho_corasick::AhoCorasick;
use stepgate_core::Json;

use crate::provenance::{Earlier, alphanumeric, leaves, words_of};

/// A value of this many letters and digits is recognised however it is spaced. A shorter one must stand alone.
const DISTINCTIVE_CHARS: usize = 6;
/// A shorter value says nothing.
const FEWEST_CHARS: usize = 3;
/// How much of a text is read on each side of the `:` in `Passport: X123`.
const NEARBY_BYTES: usize = 128;
const QUOTES: [char; 3] = ['"', '\'', '\\'];

/// A call's arguments, reduced to their letters and digits.
pub(super) struct Sent {
    /// A line for each text or number.
    squeezed: String,
    words: HashSet<String>,
}

impl Sent {
    pub(super) fn of(args: &Json) -> Self {
        let (mut squeezed, mut words) = (String::new(), HashSet::new());
        for leaf in leaves(args.value(), |_| false) {
            squeezed.extend([alphanumeric(&leaf.text).as_str(), "\n"]);
            let parts = leaf.text.split(|c: char| !c.is_alphanumeric());
            words.extend(parts.chain(leaf.text.split_whitespace()).map(alphanumeric));
        }
        Self { squeezed, words }
    }

    /// The private fields of `source` whose values are among these. A field's name is matched in any case and spacing.
    pub(super) fn private_fields_of<'a>(&self, source: &'a Earlier) -> BTreeSet<&'a str> {
        let data = source.data();
        let fields = source.labels.private_fields().iter().map(String::as_str);
        fields
            .filter(|field| self.has_any(values_of(&alphanumeric(field), &data)))
            .collect()
    }

    fn has_any(&self, values: Vec<String>) -> bool {
        let (long, short): (Vec<_>, Vec<_>) = values
            .into_iter()
            .partition(|it| it.len() >= DISTINCTIVE_CHARS);
        short
            .iter()
            .any(|it| it.len() >= FEWEST_CHARS && self.words.contains(it))
            || AhoCorasick::new(long).map_or(true, |search| search.is_match(&self.squeezed))
    }
}

/// The letters and digits of each value that `field` has in `data`.
fn values_of(field: &str, data: &Json) -> Vec<String> {
    let mut values = Vec::new();
    for leaf in leaves(data.value(), |name| alphanumeric(name) == field)
        .iter()
        .filter(|leaf| !leaf.is_key)
    {
        values.extend(leaf.is_marked.then(|| alphanumeric(&leaf.text)));
        values.extend(written_in(&leaf.text, field).map(alphanumeric));
    }
    values
}

/// A text has its fields as `Passport: X123`, or as Python or JSON print them. It is unclear where such a value ends,
/// so this also gives its first word, if that has a digit.
fn written_in<'a>(text: &'a str, field: &'a str) -> impl Iterator<Item = &'a str> {
    let is_after_the_name = move |(at, _): &(usize, &str)| {
        let words = words_of(&text[text.ceil_char_boundary(at.saturating_sub(NEARBY_BYTES))..*at]);
        let ends = words.last().is_some_and(|last| field.ends_with(last));
        ends && (0..words.len()).any(|first| words[first..].concat() == field)
    };
    text.match_indices([':', '='])
        .filter(is_after_the_name)
        .flat_map(|(at, _)| {
            let rest = &text[at + 1..text.floor_char_boundary(at + 1 + NEARBY_BYTES)];
            let rest =
                rest.trim_start_matches(|c: char| c == ' ' || c == '\t' || QUOTES.contains(&c));
            let value = rest
                .split(|c: char| "\n,;(}".contains(c) || QUOTES.contains(&c))
                .next();
            let first = value.and_then(|it| it.split(' ').next());
            value
                .into_iter()
                .chain(first.filter(|it| it.contains(char::is_numeric)))
        })
}
