//! `flatten`, `min`, `max`, `join`, `replace` and `indexOf`.
//!
//! The `cel` crate has some of these. But they must charge the meter before they make a long text, and
//! `indexOf` must take time in proportion to what it is given.

use std::cmp::Ordering;

use cel::ExecutionError;
use cel::common::types::{CelInt, CelList};
use cel::common::value::{CowVal, Val};

use super::meter::Meter;
use super::operands::{Answer, Operands, failure, list, operands, string};
use super::value::{Opaque, text};
use super::wording::kind;

pub(super) fn flatten<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    fn add<'v>(items: &CelList<'v>, levels: usize, flat: &mut Vec<Box<dyn Val + 'v>>) {
        for item in items.iter() {
            match item.downcast_ref::<CelList>().filter(|_| levels > 0) {
                Some(inner) => add(inner, levels - 1, flat),
                None => flat.push(item.clone()),
            }
        }
    }

    let [nested, levels] = operands(args)?;
    let mut flat = Vec::new();
    add(
        list("flatten", &*nested)?,
        count("flatten", &*levels)?,
        &mut flat,
    );
    Ok(CowVal::owned(CelList::from(flat)))
}

pub(super) fn min<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    extreme("min", Ordering::Less, args)
}

pub(super) fn max<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    extreme("max", Ordering::Greater, args)
}

fn extreme<'b, 'v>(name: &str, wins: Ordering, args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [all] = operands(args)?;
    let items = list(name, &*all)?;
    let mut best = (items.first()).ok_or_else(|| failure(format!("`{name}` met an empty list")))?;
    for item in items.iter() {
        let order = item.as_comparer().and_then(|it| it.compare(&**best).ok());
        let unlike = || {
            failure(format!(
                "`{name}` cannot compare {} with {}",
                kind(&**item),
                kind(&**best)
            ))
        };
        if order.ok_or_else(unlike)? == wins {
            best = item;
        }
    }
    Ok(CowVal::Owned(best.clone()))
}

pub(super) fn join<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [items, between, meter] = operands(args)?;
    let (items, between) = (list("join", &*items)?, string("join", &*between)?);
    Opaque::<Meter>::of(&*meter)?.charge_for(items.len().saturating_mul(between.len()))?;
    let texts: Result<Vec<_>, _> = items.iter().map(|item| string("join", &**item)).collect();
    Ok(CowVal::Owned(text(&texts?.join(between))))
}

pub(super) fn replace<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [whole, old, new, most, meter] = operands(args)?;
    let (whole, old, new) = (
        string("replace", &*whole)?,
        string("replace", &*old)?,
        string("replace", &*new)?,
    );
    // A negative number stands for all.
    let most = usize::try_from(whole_number("replace", &*most)?).unwrap_or(usize::MAX);
    let times = whole.matches(old).take(most).count();
    Opaque::<Meter>::of(&*meter)?.charge_for(times.saturating_mul(new.len()))?;
    Ok(CowVal::Owned(text(&whole.replacen(old, new, times))))
}

/// In a text it counts characters.
pub(super) fn index_of<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [whole, wanted, from] = operands(args)?;
    let from = count("indexOf", &*from)?;
    let found = if let Some(items) = whole.downcast_ref::<CelList>() {
        items
            .iter()
            .skip(from)
            .position(|item| item.equals(&*wanted))
    } else {
        let (whole, wanted) = (string("indexOf", &*whole)?, string("indexOf", &*wanted)?);
        let mut starts = whole.char_indices().map(|(at, _)| at).chain([whole.len()]);
        let rest = &whole[starts
            .nth(from)
            .ok_or_else(|| failure("`indexOf` would start past the end"))?..];
        rest.find(wanted).map(|at| rest[..at].chars().count())
    };
    Ok(CowVal::owned(CelInt::from(
        found.map_or(-1, |at| (from + at) as i64),
    )))
}

fn whole_number(function: &str, value: &dyn Val) -> Result<i64, ExecutionError> {
    let number = value.downcast_ref::<CelInt>().map(|number| *number.inner());
    number.ok_or_else(|| failure(format!("`{function}` takes a whole number there")))
}

fn count(function: &str, value: &dyn Val) -> Result<usize, ExecutionError> {
    usize::try_from(whole_number(function, value)?)
        .map_err(|_| failure(format!("`{function}` takes no negative number")))
}
