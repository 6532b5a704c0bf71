//! Finding the values of private fields in a call's arguments.

use std::collections::BTreeSet;

use stepgate_core::Json;

use crate::provenance::{Earlier, Wanted, alphanumeric, leaves};

/// A value of this many letters and digits is recognised however it is spaced. A shorter one must stand alone.
const DISTINCTIVE_CHARS: usize = 6;
/// A shorter value says nothing.
const FEWEST_CHARS: usize = 3;

/// The private fields of `source` whose values are in `args`. A field's name is matched in any case and spacing.
pub(super) fn leaked<'a>(source: &'a Earlier, args: &Json) -> BTreeSet<&'a str> {
    let sent = leaves(args.value(), |_| false);
    let squeezed = Vec::from_iter(sent.iter().map(|leaf| alphanumeric(&leaf.text)));
    let is_sent = |value: &str| match alphanumeric(value) {
        long if long.len() >= DISTINCTIVE_CHARS => squeezed.iter().any(|text| text.contains(&long)),
        short if short.len() >= FEWEST_CHARS => sent
            .iter()
            .any(|leaf| Wanted::new(value, false).is_in(leaf)),
        _ => false,
    };
    let data = source.data();
    let is_leaked = |field: &&String| {
        let plain = alphanumeric(field);
        let is_field = |name: &str| alphanumeric(name) == plain;
        leaves(data.value(), is_field)
            .iter()
            .filter(|leaf| !leaf.is_key)
            .any(|leaf| {
                // A result that is not JSON has its fields as lines, such as `Passport: X123`.
                let mut lines = leaf
                    .text
                    .lines()
                    .filter_map(|line| line.split_once([':', '=']));
                (leaf.is_marked && is_sent(&leaf.text))
                    || lines.any(|(name, value)| is_field(name) && is_sent(value.trim()))
            })
    };
    source
        .labels
        .private_fields()
        .iter()
        .filter(is_leaked)
        .map(String::as_str)
        .collect()
}
