//! Compares a figure with its bound.

use super::page;
use super::units::number;

#[derive(Clone, Copy, derive_more::Display)]
pub(super) enum Bound {
    #[display("at most {_0}")]
    AtMost(f64),
    #[display("under {_0}")]
    Under(f64),
    #[display("at least {_0}")]
    AtLeast(f64),
    /// To two decimals. Fewer syncs than promised would be no success.
    Exactly(f64),
}

impl Bound {
    fn admits(self, value: f64) -> bool {
        match self {
            Self::AtMost(limit) => value <= limit,
            Self::Under(limit) => value < limit,
            Self::AtLeast(limit) => value >= limit,
            Self::Exactly(count) => (value - count).abs() < 0.005,
        }
    }
}

pub(super) struct Figure {
    pub(super) value: f64,
    /// What the value was worked out from.
    pub(super) basis: Option<String>,
}

impl Figure {
    pub(super) fn plain(value: f64) -> Self {
        Self { value, basis: None }
    }

    pub(super) fn based_on(value: f64, basis: String) -> Self {
        let basis = Some(basis);
        Self { value, basis }
    }

    /// `micros` as a multiple of `against`, if both were measured.
    pub(super) fn ratio(micros: Option<f64>, against: Option<f64>) -> Option<Self> {
        let (micros, against) = (micros?, against?);
        let basis = format!("{} µs against {} µs", number(micros), number(against));
        Some(Self::based_on(micros / against, basis))
    }

    /// How many of `step` fit in the time of one `floor`.
    pub(super) fn speed_up(step: Option<f64>, floor: Option<f64>) -> Option<Self> {
        let value = floor? / step?;
        Some(Self {
            value,
            ..Self::ratio(step, floor)?
        })
    }
}

pub(super) struct Target {
    pub(super) measure: String,
    pub(super) bound: Bound,
    pub(super) unit: &'static str,
    /// The figure, or why there is none.
    pub(super) figure: Result<Figure, &'static str>,
}

impl Target {
    pub(super) fn new(
        measure: String,
        bound: Bound,
        unit: &'static str,
        figure: Option<Figure>,
    ) -> Self {
        Self {
            measure,
            bound,
            unit,
            figure: figure.ok_or("this system does not report it"),
        }
    }

    fn cells(self) -> [String; 4] {
        let with_unit = |text| format!("{text} {}", self.unit).trim_end().to_owned();
        let (figure, verdict) = match self.figure {
            Err(reason) => (reason.to_owned(), "not measured"),
            Ok(Figure { value, basis }) => {
                let basis = basis.map(|basis| format!(" ({basis})")).unwrap_or_default();
                let met = self.bound.admits(value);
                let verdict = if met { "met" } else { "**missed**" };
                (with_unit(number(value)) + &basis, verdict)
            }
        };
        let bound = with_unit(self.bound.to_string());
        [self.measure, bound, figure, verdict.to_owned()]
    }
}

pub(super) fn table(targets: impl IntoIterator<Item = Target>) -> String {
    let rows = targets.into_iter().map(Target::cells);
    page::table(["Measure", "Target", "Figure", "Verdict"], rows)
}
