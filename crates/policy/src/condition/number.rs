//! Arithmetic as on paper: there is one kind of number, `0.1 + 0.2` is `0.3`, and `7 / 2` is `3.5`.

use cel::common::types::{CelDouble, CelInt, CelList, CelUInt};
use cel::common::value::{CowVal, Val};
use rust_decimal::Decimal;

use super::operands::{Answer, Operands, failure, operands};
use super::wording::kind;

#[derive(Clone, Copy)]
pub(super) enum Number {
    Exact(Decimal),
    /// Too large or too small for a decimal's 28 digits.
    Float(f64),
}

impl Number {
    pub(super) fn of(value: &dyn Val) -> Option<Self> {
        if let Some(whole) = value.downcast_ref::<CelInt>() {
            return Some(Self::Exact((*whole.inner()).into()));
        }
        if let Some(large) = value.downcast_ref::<CelUInt>() {
            return Some(Self::Exact((*large.inner()).into()));
        }
        // A double is taken at its shortest spelling, which is what the person wrote.
        let double = *value.downcast_ref::<CelDouble>()?.inner();
        Some(Decimal::from_str_exact(&double.to_string()).map_or(Self::Float(double), Self::Exact))
    }

    pub(super) fn spelling(self) -> String {
        match self {
            Self::Exact(decimal) => decimal.normalize().to_string(),
            Self::Float(double) => double.to_string(),
        }
    }

    fn to_double(self) -> f64 {
        self.spelling().parse().unwrap_or(f64::NAN)
    }

    fn combine(self, other: Self, exact: Exact, rough: Float) -> Self {
        let decimal = match (self, other) {
            (Self::Exact(a), Self::Exact(b)) => exact(a, b),
            _ => None,
        };
        decimal.map_or_else(
            || Self::Float(rough(self.to_double(), other.to_double())),
            Self::Exact,
        )
    }

    fn into_answer<'b, 'v>(self) -> Answer<'b, 'v> {
        if let Self::Exact(decimal) = self
            && let decimal = decimal.normalize()
            && decimal.scale() == 0
        {
            if let Ok(whole) = i64::try_from(decimal.mantissa()) {
                return Ok(CowVal::owned(CelInt::from(whole)));
            }
            if let Ok(large) = u64::try_from(decimal.mantissa()) {
                return Ok(CowVal::owned(CelUInt::from(large)));
            }
        }
        match self.to_double() {
            double if double.is_finite() => Ok(CowVal::owned(CelDouble::from(double))),
            _ => Err(failure("it divides by zero, or a number grows too large")),
        }
    }
}

type Exact = fn(Decimal, Decimal) -> Option<Decimal>;
type Float = fn(f64, f64) -> f64;

pub(super) fn add<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [a, b] = operands(args)?;
    let is_mixed = a.downcast_ref::<CelList>().is_some() != b.downcast_ref::<CelList>().is_some();
    let adder = a.as_adder().filter(|_| !is_mixed);
    let joined = || Some(adder?.add(&*b).ok()?.into_owned());
    arithmetic("+", &*a, &*b, Decimal::checked_add, |a, b| a + b, joined)
}

pub(super) fn subtract<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [a, b] = operands(args)?;
    let of_times = || Some(a.as_subtractor()?.sub(&*b).ok()?.into_owned());
    arithmetic("-", &*a, &*b, Decimal::checked_sub, |a, b| a - b, of_times)
}

pub(super) fn multiply<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [a, b] = operands(args)?;
    arithmetic("*", &*a, &*b, Decimal::checked_mul, |a, b| a * b, || None)
}

pub(super) fn divide<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [a, b] = operands(args)?;
    arithmetic("/", &*a, &*b, Decimal::checked_div, |a, b| a / b, || None)
}

pub(super) fn remainder<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [a, b] = operands(args)?;
    arithmetic("%", &*a, &*b, Decimal::checked_rem, |a, b| a % b, || None)
}

pub(super) fn sum<'b, 'v>(args: Operands<'b, 'v>) -> Answer<'b, 'v> {
    let [list] = operands(args)?;
    let refused = |what: &dyn Val| {
        let kind = kind(what);
        failure(format!("`sum` needs a list of numbers, but found {kind}"))
    };
    let items = list.downcast_ref::<CelList>();
    let mut total = Number::Exact(Decimal::ZERO);
    for item in items.ok_or_else(|| refused(&*list))?.iter() {
        let item = Number::of(&**item).ok_or_else(|| refused(&**item))?;
        total = total.combine(item, Decimal::checked_add, |a, b| a + b);
    }
    total.into_answer()
}

/// `otherwise` is CEL's own meaning of the sign, for operands that are not both numbers.
fn arithmetic<'b, 'v>(
    sign: &str,
    a: &dyn Val,
    b: &dyn Val,
    exact: Exact,
    rough: Float,
    otherwise: impl FnOnce() -> Option<Box<dyn Val + 'v>>,
) -> Answer<'b, 'v> {
    match Number::of(a).zip(Number::of(b)) {
        Some((a, b)) => a.combine(b, exact, rough).into_answer(),
        None => (otherwise().map(CowVal::Owned))
            .ok_or_else(|| failure(format!("`{sign}` cannot take {} and {}", kind(a), kind(b)))),
    }
}
