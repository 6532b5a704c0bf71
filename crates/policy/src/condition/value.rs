//! Our data as CEL values.

use std::any::Any;
use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Arc;

use cel::ExecutionError;
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelTimestamp,
    CelUInt, Type,
};
use cel::common::value::{StaticVal, Val};
use chrono::DateTime;
use serde_json::Value as JsonValue;
use stepgate_core::{Fields, FlowLabels, Json, PolicyInput, Timestamp, ToolSpec};

use super::number::Number;
use crate::provenance::user_replies;

pub(super) type Value = Box<dyn Val>;

/// An expression that reads `run.replies` is said to use this.
pub(super) const REPLIES: &str = "@replies";

pub(super) const TOOL_FIELDS: [&str; 6] = [
    "name",
    "effect",
    "untrusted",
    "destinations",
    "trusted_fields",
    "private_fields",
];
pub(super) const RUN_FIELDS: [&str; 12] = [
    "id",
    "agent",
    "goal",
    "replies",
    "labels",
    "context",
    "requester",
    "scope",
    "steps",
    "tokens",
    "cost",
    "history_is_cut",
];

pub(super) fn tool(spec: &ToolSpec) -> Value {
    let field = |name| match name {
        "name" => text(spec.name()),
        "effect" => text(spec.effect().as_str()),
        "untrusted" => boolean(spec.is_untrusted()),
        _ => label(spec.flow(), name),
    };
    map(TOOL_FIELDS.into_iter().map(|name| (name, field(name))))
}

/// The list of names in one of a tool's labels.
pub(super) fn label(labels: &FlowLabels, name: &str) -> Value {
    match name {
        "destinations" => texts(labels.destinations().names()),
        "trusted_fields" => texts(labels.trusted_fields()),
        _ => texts(labels.private_fields()),
    }
}

fn texts(items: impl IntoIterator<Item: AsRef<str>>) -> Value {
    let items = items.into_iter().map(|item| text(item.as_ref()));
    Box::new(CelList::from(Vec::from_iter(items)))
}

pub(super) fn run(request: &PolicyInput<'_>, with_replies: bool) -> Value {
    let (run, usage) = (request.run(), request.run().usage());
    let labels = run.labels().iter();
    let values: [Value; RUN_FIELDS.len()] = [
        text(run.id().as_str()),
        text(&run.agent().name),
        text(run.goal()),
        if with_replies {
            texts(user_replies(request))
        } else {
            null()
        },
        map(labels.map(|(key, value)| (key.as_str(), text(value)))),
        json(run.context().value()),
        run.requester().map_or_else(null, text),
        run.scope().map_or_else(null, text),
        json(&run.step_count().into()),
        json(&usage.tokens().into()),
        Box::new(CelDouble::from(usage.cost.micros() as f64 / 1e6)),
        // `history_is_cut` is always false: a rule that needs more history than was loaded fails.
        boolean(false),
    ];
    map(RUN_FIELDS.into_iter().zip(values))
}

pub(super) fn json(value: &JsonValue) -> Value {
    match value {
        JsonValue::Null => null(),
        JsonValue::Bool(truth) => boolean(*truth),
        JsonValue::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) => Box::new(CelInt::from(whole)),
            (None, Some(large)) => Box::new(CelUInt::from(large)),
            (None, None) => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        JsonValue::String(string) => text(string),
        JsonValue::Array(items) => Box::new(CelList::from(Vec::from_iter(items.iter().map(json)))),
        JsonValue::Object(fields) => map(fields.iter().map(|(name, it)| (&**name, json(it)))),
    }
}

/// Only these parts of `whole`, the rest of which is not even parsed.
pub(super) fn parts(whole: &Json, fields: &Fields) -> Value {
    if let Fields::Only(wanted) = fields
        && let Some(members) = whole.members()
    {
        return map((members.iter())
            .filter_map(|(name, field)| Some((name.as_str(), parts(field, wanted.get(name)?)))));
    }
    json(fields.of(whole).value())
}

/// A value that can be a cap's key: text, a number, true, false, null, or a list of those.
pub(super) fn to_key(value: &dyn Val) -> Option<JsonValue> {
    if let Some(items) = value.downcast_ref::<CelList>() {
        return items.iter().map(|item| to_key(&**item)).collect();
    }
    if let Some(text) = value.downcast_ref::<CelString>() {
        Some(text.inner().into())
    } else if let Some(number) = Number::of(value) {
        Some(number.spelling().into())
    } else if let Some(truth) = value.downcast_ref::<CelBool>() {
        Some((*truth.inner()).into())
    } else {
        value.downcast_ref::<CelNull>().map(|_| JsonValue::Null)
    }
}

pub(super) fn text(text: &str) -> Value {
    Box::new(CelString::from(text.to_owned()))
}

pub(super) fn boolean(truth: bool) -> Value {
    Box::new(CelBool::from(truth))
}

pub(super) fn null() -> Value {
    Box::new(CelNull)
}

pub(super) fn time(at: Timestamp) -> Value {
    let at = DateTime::from_timestamp_micros(at.micros());
    at.map_or_else(null, |at| Box::new(CelTimestamp::from(at.fixed_offset())))
}

fn map<'a>(fields: impl Iterator<Item = (&'a str, Value)>) -> Value {
    let entries = fields.map(|(name, value)| (CelMapKey::String(name.to_owned().into()), value));
    Box::new(CelMap::from(HashMap::from_iter(entries)))
}

/// Wraps a Rust value to pass it through the evaluator, which can call only plain functions.
#[derive(Debug)]
pub(super) struct Opaque<T: ?Sized>(pub(super) Arc<T>);

static HIDDEN: Type = Type::new_struct_type("hidden");

impl<T: Debug + Send + Sync + ?Sized + 'static> Opaque<T> {
    pub(super) fn boxed(shared: Arc<T>) -> Value {
        Box::new(Self(shared))
    }

    pub(super) fn of<'a>(value: &'a (dyn Val + '_)) -> Result<&'a T, ExecutionError> {
        let hidden = value.as_any().and_then(<dyn Any>::downcast_ref::<Self>);
        hidden
            .map(|hidden| &*hidden.0)
            .ok_or(ExecutionError::MissingArgumentOrTarget)
    }
}

impl<T: Debug + Send + Sync + ?Sized + 'static> Val for Opaque<T> {
    fn get_type(&self) -> &Type {
        &HIDDEN
    }

    fn cel_type() -> &'static Type {
        &HIDDEN
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(Self(self.0.clone()))
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl<T: Debug + Send + Sync + ?Sized + 'static> StaticVal for Opaque<T> {}
