//! An object whose fields become CEL values as they are asked for. A rule that looks through the
//! history mostly wants one field of each result.
//!
//! It knows only how to give a field. For anything else the [meter](super::meter), which every
//! operand passes, puts the whole map in its place.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use cel::ExecutionError;
use cel::common::traits::Indexer;
use cel::common::types::{CelMap, CelString, Type};
use cel::common::value::{CowVal, Val};
use stepgate_core::Json;

use super::value::{self, Value};

/// Its fields are searched one by one.
const MAX_FIELDS: usize = 32;

#[derive(Clone, Debug)]
struct Object(Arc<(Json, Box<[OnceLock<Value>]>)>);

pub(super) fn of(json: Json) -> Value {
    match json.members().map(<[_]>::len) {
        Some(fields @ ..=MAX_FIELDS) => Box::new(Object(Arc::new((
            json,
            (0..fields).map(|_| OnceLock::new()).collect(),
        )))),
        _ => value::json(json.value()),
    }
}

pub(super) fn forced<'b, 'v>(value: CowVal<'b, 'v>) -> CowVal<'b, 'v> {
    let object = value.as_any().and_then(<dyn Any>::downcast_ref::<Object>);
    match object.map(|object| value::json(object.0.0.value())) {
        Some(whole) => CowVal::Owned(whole),
        None => value,
    }
}

impl Val for Object {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        CelMap::cel_type()
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)> {
        Some(self)
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>> {
        Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Indexer for Object {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError> {
        let (json, slots) = &*self.0;
        let name = key.downcast_ref::<CelString>().map(CelString::inner);
        let mut fields = json.members().into_iter().flatten().zip(slots);
        let found = fields.find(|((known, _), _)| Some(known.as_str()) == name);
        let ((_, field), slot) = found.ok_or_else(|| {
            ExecutionError::NoSuchKey(Arc::new(name.unwrap_or_default().to_owned()))
        })?;
        Ok(CowVal::Borrowed(
            &**slot.get_or_init(|| value::json(field.value())),
        ))
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError> {
        self.get(key).map(CowVal::into_owned)
    }
}
