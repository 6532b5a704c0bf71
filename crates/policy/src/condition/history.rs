//! `history`: the earlier calls. A field of one becomes a CEL value when it is first asked for.

use std::sync::{Arc, OnceLock};

use cel::ExecutionError;
use cel::common::traits::Indexer;
use cel::common::types::{CelList, CelString, Type};
use cel::common::value::{CowVal, Val};
use stepgate_core::{
    Call, CallId, CallStatus, Effect, Fields, FlowLabels, HistoryQuery, Json, Lookups, Output,
    PolicyInput, RunId, ScopeCall, Timestamp, ToolSpec,
};

use super::operands::{Answer, Operands, failure, operands};
use super::reads::{Extent, Need};
use super::value::{self, Opaque, Value};

pub(super) const CALLS: &str = "@calls";
pub(super) const READABLE: &str = "@readable";
const TOO_MANY: &str = "it reads more of `history` than `scope_window` calls or 64 MiB; have it test \
    `c.tool` or `c.at > now - duration('24h')` first, or declare a `[[policy.cap]]`";
const PRUNED: &str = "it reads a part of an earlier call that was erased when that call's run was \
    pruned; have it test `c.at` first, to leave such old calls out";
const UNREAD: &str = "it looks for a field in JSON that is only text, as a result is if it was cut at \
    `max_result_bytes` or repeats a key; have it test `c.tool` or `c.at` first, to leave that call out";

pub(super) const FIELDS: [&str; 11] = [
    "tool",
    "effect",
    "args",
    "status",
    "may_have_effect",
    "result",
    "at",
    "untrusted",
    "destinations",
    "trusted_fields",
    "private_fields",
];

/// One place where a condition has `history`. Nothing is loaded until the condition gets there.
#[derive(Debug)]
pub(super) struct Site {
    need: Arc<Need>,
    query: HistoryQuery,
    lookups: Lookups,
    own: Vec<CallData>,
    list: OnceLock<Option<Value>>,
}

impl Site {
    pub(super) fn new(need: Arc<Need>, request: &PolicyInput<'_>) -> Self {
        let query = need.query(Some(request.tool().name()));
        let own = request.history().filter(|call| query.covers(call.tool()));
        Self {
            own: own
                .map(|call| CallData::own(call, request, &need))
                .collect(),
            need,
            query,
            lookups: request.lookups().clone(),
            list: OnceLock::new(),
        }
    }

    /// The calls that other runs of the scope have started, followed by this run's own. Returns `None`
    /// if too few could be loaded.
    fn list(&self) -> Option<Value> {
        let others = self.lookups.scope_calls(&self.query);
        let mut calls: Vec<Value> = Vec::new();
        match self.need.extent {
            Extent::Whole if others.is_cut => return None,
            // A placeholder for the calls that were not loaded. A search that finds no match fails on
            // it.
            Extent::Search if others.is_cut => calls.push(Box::new(EarlierCall(None))),
            _ => {}
        }
        let facts = others.calls.iter().map(|call| CallData::of_scope(call));
        calls.extend(facts.chain(self.own.iter().cloned()).map(|facts| {
            let call = (facts, self.need.clone(), Default::default());
            Box::new(EarlierCall(Some(Arc::new(call)))) as Value
        }));
        Some(Box::new(CelList::from(calls)))
    }
}

pub(super) fn calls<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [CowVal::Borrowed(site)] = operands(args)? else {
        return Err(ExecutionError::MissingArgumentOrTarget);
    };
    let site = Opaque::<Site>::of(site)?;
    let list = site.list.get_or_init(|| site.list()).as_deref();
    Ok(CowVal::Borrowed(list.ok_or_else(|| failure(TOO_MANY))?))
}

/// Returns its operand, but fails on a call with missing parts or on data that could not be parsed. This
/// must run before `.?`, which would treat any failure as an absent field.
pub(super) fn readable<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [value] = operands(args)?;
    if (value.downcast_ref::<CelString>()).is_some_and(|text| Json::is_begun_by(text.inner())) {
        return Err(failure(UNREAD));
    }
    match value.as_any().and_then(|any| any.downcast_ref()) {
        Some(EarlierCall(None)) => Err(failure(TOO_MANY)),
        Some(EarlierCall(Some(call))) if call.0.args.is_err() || call.0.output.is_err() => {
            Err(failure(PRUNED))
        }
        _ => Ok(value),
    }
}

#[derive(Clone, Debug)]
struct CallData {
    id: (RunId, CallId),
    tool: String,
    effect: Option<Effect>,
    args: Result<Option<Json>, Erased>,
    status: CallStatus,
    may_have_effect: bool,
    output: Result<Option<Output>, Erased>,
    at: Timestamp,
    is_untrusted: bool,
    labels: FlowLabels,
}

#[derive(Clone, Copy, Debug)]
struct Erased;

impl CallData {
    fn own(call: &Call, request: &PolicyInput<'_>, need: &Need) -> Self {
        let step = request.run().step(call.id().step());
        let spec = request.run().spec_of(call);
        Self {
            id: (request.run().id().clone(), call.id()),
            tool: call.tool().to_owned(),
            effect: call.effect(),
            args: Ok(need.field("args").and_then(|_| call.args().cloned())),
            status: call.status(),
            may_have_effect: call.may_have_effect(),
            output: Ok(call.output().cloned()),
            at: step.map_or(request.now(), |step| step.at()),
            is_untrusted: call.child().is_some() || spec.is_none_or(ToolSpec::is_untrusted),
            labels: spec.map(ToolSpec::flow).cloned().unwrap_or_default(),
        }
    }

    fn of_scope(call: &ScopeCall) -> Self {
        Self {
            id: (call.run.clone(), call.call),
            tool: call.tool.clone(),
            effect: Some(call.effect),
            args: (!call.lacks_args)
                .then(|| Some(call.args.clone()))
                .ok_or(Erased),
            status: call.status,
            may_have_effect: call.may_have_effect,
            output: (!call.lacks_result)
                .then(|| call.output().cloned())
                .ok_or(Erased),
            at: call.at,
            is_untrusted: call.untrusted,
            labels: call.flow.clone(),
        }
    }

    fn field(&self, name: &str, parts: &Fields) -> Result<Value, Erased> {
        let value = match name {
            "tool" => Some(value::text(&self.tool)),
            "effect" => self.effect.map(|effect| value::text(effect.as_str())),
            "args" => self.args.clone()?.map(|args| value::parts(&args, parts)),
            "status" => Some(value::text(self.status.as_str())),
            "may_have_effect" => Some(value::boolean(self.may_have_effect)),
            "result" => (self.output.clone()?)
                .map(|output| value::parts(&Fields::All.of_result(&output), parts)),
            "at" => Some(value::time(self.at)),
            "untrusted" => Some(value::boolean(self.is_untrusted)),
            label => Some(value::label(&self.labels, label)),
        };
        Ok(value.unwrap_or_else(value::null))
    }
}

type Slots = [OnceLock<Result<Value, Erased>>; FIELDS.len()];

/// An earlier call. `None` is a placeholder for the calls that could not be loaded.
#[derive(Clone, Debug)]
struct EarlierCall(Option<Arc<(CallData, Arc<Need>, Slots)>>);

static CALL: Type = Type::new_struct_type("call");

impl Val for EarlierCall {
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
        let other = other.as_any().and_then(|any| any.downcast_ref::<Self>());
        let both = other.and_then(|other| other.0.as_ref().zip(self.0.as_ref()));
        both.is_some_and(|(a, b)| a.0.id == b.0.id)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn std::any::Any> {
        Some(self)
    }
}

impl Indexer for EarlierCall {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError> {
        let (facts, need, values) = self.0.as_deref().ok_or_else(|| failure(TOO_MANY))?;
        let name = key.downcast_ref::<CelString>().map_or("", CelString::inner);
        let index = FIELDS.iter().position(|field| *field == name);
        let slot =
            &values[index.ok_or_else(|| ExecutionError::NoSuchKey(Arc::new(name.to_owned())))?];
        let value =
            slot.get_or_init(|| facts.field(name, need.field(name).unwrap_or(&Fields::All)));
        Ok(CowVal::Borrowed(
            value.as_deref().map_err(|_| failure(PRUNED))?,
        ))
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError> {
        self.get(key).map(CowVal::into_owned)
    }
}
