//! `history`: the earlier calls. A field of one becomes a CEL value when it is first asked for.

use std::sync::{Arc, OnceLock};

use cel::ExecutionError;
use cel::common::traits::Indexer;
use cel::common::types::{CelList, CelString, Type};
use cel::common::value::{CowVal, Val};
use stepgate_core::{CallStatus, Effect, Json, Output, Part, PolicyInput, Timestamp};

use super::lazy;
use super::value::{self, Value};

pub(super) const FIELDS: [&str; 7] = [
    "tool",
    "effect",
    "args",
    "status",
    "may_have_effect",
    "result",
    "at",
];

/// What other runs of the scope have started, and then this run's own calls.
pub(super) fn list(request: &PolicyInput<'_>) -> Value {
    let others = request.scope_history().map(|call| Facts {
        tool: call.tool.clone(),
        effect: Some(call.effect),
        args: Some(call.args.clone()),
        status: call.status,
        may_have_effect: call.may_have_effect,
        output: call.output().cloned(),
        at: call.at,
    });
    let own = request.history().map(|call| Facts {
        tool: call.tool().to_owned(),
        effect: call.effect(),
        args: call.args().cloned(),
        status: call.status(),
        may_have_effect: call.may_have_effect(),
        output: call.output().cloned(),
        at: request
            .run()
            .step(call.id().step())
            .map_or(request.now(), |step| step.at()),
    });
    let calls = others
        .chain(own)
        .map(|facts| Box::new(Earlier(Arc::new((facts, Default::default())))) as Value);
    Box::new(CelList::from(Vec::from_iter(calls)))
}

/// A result as rules see it: its data, if it has that beside some text or a picture.
pub(crate) fn result(output: &Output) -> Json {
    let mut data = output
        .parts()
        .iter()
        .filter(|part| matches!(part, Part::Json(_)));
    match (data.next(), data.next()) {
        (Some(Part::Json(only)), None) => only.clone(),
        _ => whole(output),
    }
}

/// All of a result. Text that is JSON is parsed.
pub(super) fn whole(output: &Output) -> Json {
    match output.parts() {
        [Part::Text(text)] if let Ok(json) = Json::parse(text.trim_start_matches('\u{feff}')) => {
            json
        }
        _ => output.to_json(),
    }
}

#[derive(Debug)]
struct Facts {
    tool: String,
    effect: Option<Effect>,
    args: Option<Json>,
    status: CallStatus,
    may_have_effect: bool,
    output: Option<Output>,
    at: Timestamp,
}

impl Facts {
    fn field(&self, name: &str) -> Option<Value> {
        Some(match name {
            "tool" => value::text(&self.tool),
            "effect" => value::text(self.effect?.as_str()),
            "args" => value::json(self.args.as_ref()?.value()),
            "status" => value::text(self.status.as_str()),
            "may_have_effect" => value::boolean(self.may_have_effect),
            "result" => lazy::of(result(self.output.as_ref()?)),
            "at" => value::time(self.at),
            _ => return None,
        })
    }
}

#[derive(Clone, Debug)]
struct Earlier(Arc<(Facts, [OnceLock<Value>; FIELDS.len()])>);

static CALL: Type = Type::new_struct_type("call");

impl Val for Earlier {
    fn get_type(&self) -> &Type {
        &CALL
    }

    fn cel_type() -> &'static Type {
        &CALL
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)> {
        Some(self)
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>> {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        let other = other
            .as_any()
            .and_then(|other| other.downcast_ref::<Self>());
        other.is_some_and(|other| Arc::ptr_eq(&self.0, &other.0))
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn std::any::Any> {
        Some(self)
    }
}

impl Indexer for Earlier {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError> {
        let (facts, values) = &*self.0;
        let name = key.downcast_ref::<CelString>().map_or("", CelString::inner);
        let index = FIELDS.iter().position(|field| *field == name);
        let slot =
            &values[index.ok_or_else(|| ExecutionError::NoSuchKey(Arc::new(name.to_owned())))?];
        let value = slot.get_or_init(|| facts.field(name).unwrap_or_else(value::null));
        Ok(CowVal::Borrowed(&**value))
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError> {
        self.get(key).map(CowVal::into_owned)
    }
}
