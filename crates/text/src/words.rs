//! Values that are written as words.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::Visitor;

use crate::InvalidInput;

/// Whether `word` is one of `names`, which are parted by white space.
pub fn is_among(word: &str, names: &str) -> bool {
    names.split_whitespace().any(|name| name == word)
}

/// A count with its noun, as in `1 run` or `3 runs`.
pub fn counted<N: fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    let plural = if count == N::from(1) { "" } else { "s" };
    format!("{count} {noun}{plural}")
}

/// Reads a `T` from a string without a copy of it.
#[doc(hidden)]
#[derive(Debug)]
pub struct Parsing<T>(pub PhantomData<T>);

impl<T: FromStr<Err = InvalidInput>> Visitor<'_> for Parsing<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// Serialises a type as the string that its `Display` writes and its `FromStr` reads. The
/// crate that uses this needs `serde` and `schemars`.
#[macro_export]
macro_rules! text_serde {
    ($type:ty) => {
        $crate::text_serde!($type, {"type": "string"});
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
                deserializer.deserialize_str($crate::Parsing(std::marker::PhantomData))
            }
        }
    };
}

/// Declares an enum whose variants have one spelling in records, JSON and on the command line.
///
/// ```
/// stepgate_text::words! {
///     /// How large it is.
///     Size as "size" {
///         Small = "small",
///         ExtraLarge = "extra_large",
///     }
/// }
/// assert_eq!("extra_large".parse(), Ok(Size::ExtraLarge));
/// assert_eq!(serde_json::json!(Size::ALL).to_string(), r#"["small","extra_large"]"#);
/// ```
#[macro_export]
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

        $crate::text_serde!($name, {"type": "string", "enum": [$($word),+]});
    };
}
