//! The functions that a condition may call. Each takes time in proportion to what it is given.

use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock};

use cel::common::ast::operators as op;
use cel::common::functions::Function;
use cel::common::types::{CelInt, CelList, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{Env, ExecutionError, extensions};
use regex::Regex;

use super::operands::{Answer, Operands, failure, list, operands, string};
use super::path::Disk;
use super::value::{Opaque, boolean, text};
use super::{history, lists, meter, number, origin, time};

/// Function names, each with its allowed number of arguments.
type Signatures = &'static [(&'static str, RangeInclusive<usize>)];

pub(super) const FUNCTIONS: Signatures = &[
    ("bool", 1..=1),
    ("double", 1..=1),
    ("duration", 1..=1),
    ("dyn", 1..=1),
    ("host", 1..=1),
    ("int", 1..=1),
    ("isOnDisk", 1..=1),
    ("last", 1..=1),
    ("matches", 2..=2),
    ("max", 1..=usize::MAX),
    ("min", 1..=usize::MAX),
    ("origin", 1..=1),
    ("realPaths", 1..=1),
    ("size", 1..=1),
    ("string", 1..=1),
    ("sum", 1..=1),
    ("timestamp", 1..=1),
    ("type", 1..=1),
    ("uint", 1..=1),
    ("within", 2..=2),
];

pub(super) const METHODS: Signatures = &[
    ("contains", 1..=1),
    ("endsWith", 1..=1),
    ("findAll", 1..=1),
    ("flatten", 0..=1),
    ("getDate", 0..=1),
    ("getDayOfMonth", 0..=1),
    ("getDayOfWeek", 0..=1),
    ("getDayOfYear", 0..=1),
    ("getFullYear", 0..=1),
    ("getHours", 0..=1),
    ("getMilliseconds", 0..=1),
    ("getMinutes", 0..=1),
    ("getMonth", 0..=1),
    ("getSeconds", 0..=1),
    ("hasValue", 0..=0),
    ("indexOf", 1..=2),
    ("join", 0..=1),
    ("lowerAscii", 0..=0),
    ("matches", 1..=1),
    ("max", 0..=0),
    ("min", 0..=0),
    ("or", 1..=1),
    ("orValue", 1..=1),
    ("replace", 2..=3),
    ("size", 0..=0),
    ("split", 1..=2),
    ("startsWith", 1..=1),
    ("substring", 1..=2),
    ("sum", 0..=0),
    ("trim", 0..=0),
    ("upperAscii", 0..=0),
    ("value", 0..=0),
];

/// The functions that CEL's extensions put in a namespace, each with its name here.
pub(super) const NAMESPACED: [(&str, &str, &str); 3] = [
    ("math", "greatest", "max"),
    ("math", "least", "min"),
    ("regex", "extractAll", EXTRACT_ALL),
];

pub(super) const EXTRACT_ALL: &str = "@extractAll";
pub(super) const VALUE: &str = "@value";
pub(super) const PATTERNS: &str = "@patterns";

pub(super) fn environment() -> &'static Arc<Env> {
    static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
        let own = |sign| format!("@{sign}");
        let ours: [(&str, usize, Function); _] = [
            (&own(op::ADD), 2, number::add),
            (&own(op::SUBSTRACT), 2, number::subtract),
            (&own(op::MULTIPLY), 2, number::multiply),
            (&own(op::DIVIDE), 2, number::divide),
            (&own(op::MODULO), 2, number::remainder),
            (meter::RANGE, 2, meter::range),
            (meter::WEIGH, 2, meter::weigh),
            (history::CALLS, 1, history::calls),
            (history::READABLE, 1, history::readable),
            (time::DURATION, 1, time::duration),
            (time::IN_UTC, 1, time::in_utc),
            (VALUE, 1, value),
            (EXTRACT_ALL, 3, |args| find_all(args, 1)),
            (&own("findAll"), 3, |args| find_all(args, 0)),
            (&own("flatten"), 2, lists::flatten),
            (&own("indexOf"), 3, lists::index_of),
            (&own("join"), 3, lists::join),
            (&own("matches"), 3, matches),
            (&own("max"), 1, lists::max),
            (&own("min"), 1, lists::min),
            (&own("replace"), 5, lists::replace),
            ("host", 1, host),
            ("isOnDisk", 2, is_on_disk),
            ("last", 1, last),
            ("origin", 3, origin::origin),
            ("realPaths", 2, real_paths),
            ("sum", 1, number::sum),
            ("within", 3, within),
        ];
        // A function that could not be declared fails when it is called, which denies the call.
        let mut env = Env::stdlib();
        let _ = env.add_extension(extensions::strings);
        for (name, count, function) in ours {
            let types = (0..count).map(|_| DYN_TYPE).collect();
            let _ = env.add_overload(name, &format!("stepgate {name}"), types, function);
        }
        Arc::new(env)
    });
    &ENVIRONMENT
}

fn value<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [value] = operands(args)?;
    match Opaque::<String>::of(&*value) {
        Ok(why) => Err(failure(why)),
        Err(_) => Ok(value),
    }
}

fn last<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [items] = operands(args)?;
    let item = list("last", &*items)?
        .last()
        .ok_or_else(|| failure("`last` met an empty list"))?;
    Ok(CowVal::Owned(item.clone()))
}

fn within<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [path, folder, disk] = operands(args)?;
    let (path, folder) = (string("within", &*path)?, string("within", &*folder)?);
    let is_within = Opaque::<Disk>::of(&*disk)?
        .within(path, folder)
        .map_err(failure)?;
    Ok(CowVal::Owned(boolean(is_within)))
}

fn real_paths<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [path, disk] = operands(args)?;
    let places = Opaque::<Disk>::of(&*disk)?.places(string("realPaths", &*path)?);
    let paths = Vec::from_iter(places.iter().map(|place| text(&place.path)));
    Ok(CowVal::Owned(Box::new(CelList::from(paths))))
}

fn is_on_disk<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [path, disk] = operands(args)?;
    let places = Opaque::<Disk>::of(&*disk)?.places(string("isOnDisk", &*path)?);
    let is_on_disk = places.iter().any(|place| place.exists);
    Ok(CowVal::Owned(boolean(is_on_disk)))
}

fn host<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [url] = operands(args)?;
    let host = super::host::host(string("host", &*url)?);
    let host =
        host.ok_or_else(|| failure("`host` was given text that is not clearly a URL with a host"))?;
    Ok(CowVal::Owned(text(&host)))
}

fn matches<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [subject, patterns, index] = operands(args)?;
    let is_match = pattern(&*patterns, &*index)?.is_match(string("matches", &*subject)?);
    Ok(CowVal::Owned(boolean(is_match)))
}

/// Each match gives this `group` of the pattern, or all of it if the pattern has none.
fn find_all<'b, 'v>(args: Operands<'b, 'v>, group: usize) -> Answer<'b, 'v> {
    let [subject, patterns, index] = operands(args)?;
    let pattern = pattern(&*patterns, &*index)?;
    let group = group.min(pattern.captures_len() - 1);
    let matches = pattern.captures_iter(string("findAll", &*subject)?);
    let found = matches.filter_map(|groups| Some(text(groups.get(group)?.as_str())));
    Ok(CowVal::Owned(Box::new(CelList::from(Vec::from_iter(
        found,
    )))))
}

fn pattern<'a>(patterns: &'a (dyn Val + '_), index: &dyn Val) -> Result<&'a Regex, ExecutionError> {
    let patterns = Opaque::<[Regex]>::of(patterns)?;
    let index = index.downcast_ref::<CelInt>();
    let pattern = index.and_then(|index| patterns.get(*index.inner() as usize));
    pattern.ok_or(ExecutionError::MissingArgumentOrTarget)
}
