//! Keeping text within bounds, and spelling enums.

use std::fmt::Display;

/// `text` within about `max` bytes. The end is kept with the beginning, since programs sum up last.
pub(crate) fn clipped(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(max / 3);
    let tail = text.ceil_char_boundary(text.len() - max * 2 / 3);
    let left_out = tail - head;
    format!("{}[… {left_out} bytes …]{}", &text[..head], &text[tail..])
}

/// The first of `items` in a row, and how many more there are.
pub(crate) fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 20;
    let mut items = items.into_iter();
    let shown: Vec<_> = (items.by_ref().take(SHOWN).map(|item| item.to_string())).collect();
    match (shown.len(), items.count()) {
        (0, _) => "none".to_owned(),
        (_, 0) => shown.join(", "),
        (_, more) => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Declares an enum with one spelling in records, JSON and messages.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The spelling used in records and JSON.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        // A plain list of words, which every provider takes.
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "enum": [$($word),+]})
            }
        }
    };
}
pub(crate) use words;
