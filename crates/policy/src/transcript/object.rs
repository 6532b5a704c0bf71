//! JSON that is read one level at a time, so that arguments and results stay as they were written.

use std::borrow::Cow;
use std::fmt;

use chrono::{DateTime, FixedOffset};
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use stepgate_core::{Json, Timestamp};

/// An object's members that are not null. A name in snake case also finds its camel case.
#[derive(Clone, Debug, Default)]
pub(super) struct Object<'a>(Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'a> Object<'a> {
    pub(super) fn of(json: &'a RawValue) -> Result<Self, String> {
        Self::parse(json.get())
    }

    pub(super) fn parse(json: &'a str) -> Result<Self, String> {
        if !json.starts_with('{') {
            return Err("it is not a JSON object".to_owned());
        }
        let Self(mut members) = parse(json)?;
        members.sort_by(|(a, _), (b, _)| a.cmp(b));
        if let Some(pair) = members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(format!("it has `{}` twice", pair[0].0));
        }
        members.retain(|(_, value)| value.get() != "null");
        Ok(Self(members))
    }

    /// The members, in the order of their names.
    pub(super) fn members(&self) -> impl Iterator<Item = (&str, &'a RawValue)> {
        self.0.iter().map(|(name, value)| (&**name, *value))
    }

    /// The first of the members with these `names`, which are parted by spaces.
    pub(super) fn get(&self, names: &str) -> Option<&'a RawValue> {
        names.split(' ').find_map(|wanted| {
            let mut members = self.members();
            Some(members.find(|(name, _)| is_spelling_of(name, wanted))?.1)
        })
    }

    pub(super) fn has(&self, names: &str) -> bool {
        self.get(names).is_some()
    }

    pub(super) fn is_set(&self, names: &str) -> bool {
        self.get(names).is_some_and(|value| value.get() == "true")
    }

    /// See [`text`].
    pub(super) fn text(&self, names: &str) -> Option<String> {
        self.get(names).map(text)
    }

    pub(super) fn time(&self, names: &str) -> Result<Option<Timestamp>, String> {
        let time = self
            .text(names)
            .map(|it| it.parse::<DateTime<FixedOffset>>());
        let problem = |_| about(names, "expected a time such as 2030-01-31T09:00:00Z");
        let time = time.transpose().map_err(problem)?;
        Ok(time.map(|time| Timestamp::from_micros(time.timestamp_micros())))
    }

    /// A member that must be an object. A missing one is empty.
    pub(super) fn object(&self, names: &str) -> Result<Self, String> {
        let object = self.get(names).map(Self::of).transpose();
        let object = object.map_err(|problem| about(names, &problem))?;
        Ok(object.unwrap_or_default())
    }

    /// A member that must be a list of objects. A missing one is empty.
    pub(super) fn objects(&self, names: &str) -> Result<Vec<Self>, String> {
        let objects = |list| items(list)?.into_iter().map(Self::of).collect();
        let objects = self.get(names).map_or(Ok(Vec::new()), objects);
        objects.map_err(|problem: String| about(names, &problem))
    }
}

fn about(names: &str, problem: &str) -> String {
    format!("`{}`: {problem}", names.split(' ').next().unwrap_or(names))
}

fn is_spelling_of(name: &str, wanted: &str) -> bool {
    let in_camel_case = wanted.split('_').enumerate().flat_map(|(place, word)| {
        word.bytes().enumerate().map(move |(at, letter)| {
            if place > 0 && at == 0 {
                letter.to_ascii_uppercase()
            } else {
                letter
            }
        })
    });
    name == wanted || name.bytes().eq(in_camel_case)
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Members;

        impl<'de> Visitor<'de> for Members {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::new();
                while let Some((Text(name), value)) = map.next_entry()? {
                    members.push((name, value));
                }
                Ok(Object(members))
            }
        }

        from.deserialize_map(Members)
    }
}

/// A string that may hold half a character, as one that JavaScript has cut does.
struct Text<'a>(Cow<'a, str>);

impl<'de> Deserialize<'de> for Text<'de> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Bytes;

        impl<'de> Visitor<'de> for Bytes {
            type Value = Text<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_bytes<E: Error>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
                Ok(Text(String::from_utf8_lossy(bytes)))
            }

            fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                Ok(Text(String::from_utf8_lossy(bytes).into_owned().into()))
            }
        }

        from.deserialize_bytes(Bytes)
    }
}

pub(super) fn is_list(json: &RawValue) -> bool {
    json.get().starts_with('[')
}

pub(super) fn items(list: &RawValue) -> Result<Vec<&RawValue>, String> {
    if is_list(list) {
        parse(list.get())
    } else {
        Err("it is not a list".to_owned())
    }
}

/// A list's items, or else the value itself.
pub(super) fn one_or_many(json: &RawValue) -> Vec<&RawValue> {
    items(json).unwrap_or_else(|_| vec![json])
}

pub(super) fn string(json: &RawValue) -> Option<String> {
    let json = Some(json.get()).filter(|json| json.starts_with('"'))?;
    parse(json).ok().map(|Text(text)| text.into_owned())
}

/// A string's text, or any other value's JSON as it is written.
pub(super) fn written(json: &RawValue) -> String {
    string(json).unwrap_or_else(|| json.get().to_owned())
}

/// A string's text, or any other value's JSON, spelt the same however the file is laid out.
pub(super) fn text(json: &RawValue) -> String {
    string(json).unwrap_or_else(|| canonical(json.get()))
}

/// `json` in canonical form, if it has one.
pub(super) fn canonical(json: &str) -> String {
    Json::parse(json).map_or_else(|_| json.to_owned(), |json| json.to_string())
}

pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| without_place(&error))
}

/// The error's own line and column count from where the parser began, not from the file's start.
pub(super) fn without_place(error: &serde_json::Error) -> String {
    let mut message = error.to_string();
    message.truncate(message.rfind(" at line ").unwrap_or(message.len()));
    message
}
