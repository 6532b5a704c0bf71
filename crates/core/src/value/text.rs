//! Rules for text: what makes a name, how long a message may be, and values written as words.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::Visitor;

use crate::InvalidInput;

const MAX_TEXT_BYTES: usize = 1 << 20;

/// Accepts ASCII letters, digits and `extra`, so that a name is safe in a key, a URL or a shell.
pub(crate) fn check_name(
    what: &str,
    name: &str,
    extra: &str,
    max: usize,
) -> Result<(), InvalidInput> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || extra.contains(c);
    let begins_well = name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    if begins_well && name.len() <= max && name.chars().all(allowed) {
        return Ok(());
    }
    Err(InvalidInput::new(format!(
        "{:?} is not a valid {what}: use 1 to {max} letters, digits or `{extra}`, \
         beginning with a letter or digit",
        shorten(name, 80)
    )))
}

/// Space around a name would let one person count as two approvers.
pub(crate) fn check_identity(name: &str) -> Result<(), InvalidInput> {
    if name.is_empty() || name.len() > 256 || name.trim() != name {
        return Err(InvalidInput::new(
            "a person's name is 1 to 256 bytes, with no space around it",
        ));
    }
    Ok(())
}

/// Bounds what a person or a program may put in a goal, a reply or a note.
pub(crate) fn check_text(what: &str, text: &str) -> Result<(), InvalidInput> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(InvalidInput::new(format!(
            "the {what} is {} bytes long, past the limit of {MAX_TEXT_BYTES}",
            text.len()
        )));
    }
    Ok(())
}

/// The first `max` bytes of `text`, with an ellipsis if there was more.
pub(crate) fn shorten(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(max)])
}

/// Both ends of `text`, in about `max` bytes. A program's last words are often its real error.
pub(crate) fn shorten_middle(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    let tail = &text[text.ceil_char_boundary(text.len() - max / 2)..];
    format!("{}{tail}", shorten(text, max / 2))
}

/// Reads a `T` from a string without a copy of it.
pub(crate) struct Parsing<T>(pub(crate) PhantomData<T>);

impl<T: FromStr<Err = InvalidInput>> Visitor<'_> for Parsing<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// Serialises a type as the string that its `Display` writes and its `FromStr` reads.
macro_rules! text_serde {
    ($type:ty) => {
        $crate::value::text_serde!($type, {"type": "string"});
    };
    ($type:ty, $schema:tt) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str($crate::value::Parsing(std::marker::PhantomData))
            }
        }
    };
}
pub(crate) use text_serde;

/// Declares an enum whose variants have one spelling in records, JSON and on the command line.
macro_rules! words {
    (
        $(#[$meta:meta])*
        $name:ident as $what:literal {
            $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_meta])* $variant,)+
        }

        impl $name {
            /// Every variant, in declaration order.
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

        impl std::str::FromStr for $name {
            type Err = $crate::InvalidInput;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                match text {
                    $($word => Ok(Self::$variant),)+
                    _ => Err($crate::InvalidInput::new(format!(
                        "unknown {} {text:?}: expected one of {}",
                        $what,
                        [$($word),+].join(", ")
                    ))),
                }
            }
        }

        $crate::value::text_serde!($name, {"type": "string", "enum": [$($word),+]});
    };
}
pub(crate) use words;
