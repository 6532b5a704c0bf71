//! A scope's budget. For each period one keyed row sums all that counts against it, and a second
//! the part of that which is reserved by requests in flight.

use std::collections::BTreeMap;

use super::Ledger;
use crate::journal::{Entry, Event};
use crate::store::{RowChange, RowCondition, RowQuery, RowWrite};
use crate::{Error, Money, Run};

/// A budget at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Balance {
    /// What is left now.
    pub(crate) free: Money,
    /// What would be left if the requests in flight cost nothing.
    pub(crate) unspent: Money,
}

impl Ledger {
    /// The budget that `run` draws on in `period`, if it has one.
    pub(crate) async fn balance(&self, run: &Run, period: &str) -> Result<Option<Balance>, Error> {
        let Some((scope, (cap, _))) = run.scope().zip(run.limits().scope_budget()) else {
            return Ok(None);
        };
        let keys = keys(scope, period);
        let rows = self
            .store
            .rows(&RowQuery::between(&keys[0], &keys[1]))
            .await?;
        let total = |key| {
            rows.iter()
                .find(|row| row.key == key)
                .map_or(0, |row| row.total)
        };
        // A request that was given up for lost and then answered has been taken off twice.
        let [counted, in_flight] = keys.map(|key| total(key).max(0).unsigned_abs());
        let left = |used: u64| Money::from_micros(cap.micros().saturating_sub(used));
        Ok(Some(Balance {
            free: left(counted),
            unspent: left(counted.saturating_sub(in_flight)),
        }))
    }
}

/// What some events add to a period's rows.
#[derive(Default)]
struct Change {
    counted: i64,
    in_flight: i64,
    must_fit: bool,
}

/// A reservation must fit the budget. A settlement is added whatever it comes to.
pub(super) fn rows(run: &Run, scope: &str, entries: &[&Entry]) -> Vec<RowWrite> {
    let mut periods: BTreeMap<&str, Change> = BTreeMap::new();
    for entry in entries {
        let (period, charged, in_flight) = match &entry.event {
            Event::AttemptReserved(attempt) => (&attempt.budget, 0, micros(attempt.reserved.cost)),
            Event::AttemptSettled(attempt) => (
                &attempt.budget,
                micros(attempt.charged.cost),
                -micros(attempt.reserved.cost),
            ),
            _ => continue,
        };
        if let Some(period) = period {
            let change = periods.entry(period).or_default();
            change.counted = change.counted.saturating_add(charged + in_flight);
            change.in_flight = change.in_flight.saturating_add(in_flight);
            change.must_fit |= matches!(entry.event, Event::AttemptReserved(_));
        }
    }
    let cap = run.limits().scope_budget().map(|(cap, _)| micros(cap));
    let writes = |(period, change): (&str, Change)| {
        let require = match cap.filter(|_| change.must_fit) {
            Some(cap) => RowCondition::TotalAtMost(cap.saturating_sub(change.counted)),
            None => RowCondition::Any,
        };
        let [counted, in_flight] = keys(scope, period);
        [
            RowWrite::new(counted, require, RowChange::Add(change.counted)),
            RowWrite::new(
                in_flight,
                RowCondition::Any,
                RowChange::Add(change.in_flight),
            ),
        ]
    };
    periods.into_iter().flat_map(writes).collect()
}

/// They sort next to each other, so that one read has both.
fn keys(scope: &str, period: &str) -> [String; 2] {
    let counted = format!("scope/{scope}/budget/{period}");
    let in_flight = format!("{counted}+in-flight");
    [counted, in_flight]
}

fn micros(money: Money) -> i64 {
    i64::try_from(money.micros()).unwrap_or(i64::MAX)
}
