//! What our functions are given by the evaluator, and what they answer.

use cel::ExecutionError;
use cel::common::types::{CelList, CelString};
use cel::common::value::{CowVal, Val};

use super::wording::kind;

pub(super) type Operands<'b, 'v> = Vec<CowVal<'b, 'v>>;
pub(super) type Answer<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub(super) fn operands<'b, 'v, const N: usize>(
    args: Operands<'b, 'v>,
) -> Result<[CowVal<'b, 'v>; N], ExecutionError> {
    args.try_into()
        .map_err(|_| ExecutionError::MissingArgumentOrTarget)
}

/// An error in our own words, which [`wording`](super::wording) passes on as it is.
pub(super) fn failure(message: impl ToString) -> ExecutionError {
    ExecutionError::function_error("", message)
}

pub(super) fn string<'a>(
    function: &str,
    value: &'a (dyn Val + '_),
) -> Result<&'a str, ExecutionError> {
    let text = value.downcast_ref::<CelString>().map(CelString::inner);
    text.ok_or_else(|| failure(format!("`{function}` takes text, not {}", kind(value))))
}

pub(super) fn list<'a, 'v>(
    function: &str,
    value: &'a (dyn Val + 'v),
) -> Result<&'a CelList<'v>, ExecutionError> {
    let items = value.downcast_ref::<CelList>();
    items.ok_or_else(|| failure(format!("`{function}` takes a list, not {}", kind(value))))
}
