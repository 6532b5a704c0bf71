//! What a seed fixes before a schedule begins.

use std::time::Duration;

use fastrand::Rng;
use stepgate_core::{
    AuditKey, Cap, InvalidInput, Limits, Measure, Money, OnStop, Period, RunId, ScopeBudget,
};

use super::fault::Fault;
use super::outside::{Kind, Order};

pub(super) const LEASE: Duration = Duration::from_secs(3);
pub(super) const SCOPE: &str = "shop";

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) runs: Vec<RunId>,
    pub(super) executors: usize,
    pub(super) operators: usize,
    /// How many processes send single calls, and the calls that each of them sends again and again.
    pub(super) callers: usize,
    pub(super) single_calls: Vec<(Kind, Order)>,
    /// If this is set, those processes answer callers that run the tools themselves.
    pub(super) keys: Option<Keys>,
    /// How many steps the agent takes before it proposes completion.
    pub(super) steps: usize,
    pub(super) limits: Limits,
    pub(super) cap: Option<CapPlan>,
    pub(super) is_scoped: bool,
    pub(super) checks_completion: bool,
    pub(super) is_intercepted: bool,
    pub(super) audit_key: Option<AuditKey>,
    /// The longest that an operation on the store usually takes, in milliseconds.
    pub(super) latency: u64,
    /// How many operations the storm lasts.
    pub(super) storm: u64,
    /// The chance of each of [`Fault::ALL`]. About half are off in any schedule, since a rare
    /// interleaving of two faults is drowned out when all are on.
    pub(super) chances: [f64; Fault::ALL.len()],
}

/// What keeps a caller's call from running twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keys {
    /// It always has the same key, in any conversation.
    Business,
    /// It stays in one conversation, under changing keys or none.
    CallIds,
}

/// A declared cap on all payments, whatever their run or scope.
#[derive(Clone, Copy, Debug)]
pub(super) struct CapPlan {
    pub(super) max: u64,
    keys: u64,
    pub(super) window: Option<Duration>,
    /// If not, some processes lack it, as they do while it is being deployed.
    pub(super) is_everywhere: bool,
}

impl CapPlan {
    pub(super) fn key(self, order: Order) -> u64 {
        order.ticket % self.keys
    }

    pub(super) fn cap(self) -> Cap {
        let mut cap = Cap::new("payments", self.max).measured_by("1", move |request| {
            let pays = Kind::named(request.tool().name()).is_some_and(Kind::pays);
            let order = Order::of(request.args()).filter(|_| pays);
            Ok(order.map(|order| Measure {
                key: serde_json::json!(self.key(order)).into(),
                amount: order.amount.into(),
            }))
        });
        if let Some(window) = self.window {
            cap = cap.window(window);
        }
        cap
    }
}

impl Plan {
    pub(super) fn draw(rng: &mut Rng, has_single_calls: bool) -> Result<Self, InvalidInput> {
        let is_scoped = rng.bool();
        let runs = (0..rng.usize(1..=3)).map(|n| RunId::new(format!("r{n}")));
        let runs = runs.collect::<Result<_, _>>()?;
        let (callers, calls) = if has_single_calls {
            (rng.usize(1..=2), rng.u64(1..=3))
        } else {
            (0, 0)
        };
        Ok(Self {
            runs,
            callers,
            keys: has_single_calls
                .then(|| [None, Some(Keys::Business), Some(Keys::CallIds)][rng.usize(..3)])
                .flatten(),
            single_calls: (0..calls).map(|number| single_call(rng, number)).collect(),
            executors: rng.usize(1..=3),
            operators: rng.usize(2..=3),
            steps: rng.usize(1..=4),
            limits: limits(rng, is_scoped),
            cap: rng.bool().then(|| CapPlan {
                max: rng.u64(40..200),
                keys: rng.u64(1..=2),
                window: rng
                    .bool()
                    .then(|| Duration::from_millis(rng.u64(200..20_000))),
                is_everywhere: rng.bool(),
            }),
            is_scoped,
            checks_completion: rng.u8(..4) == 0,
            is_intercepted: rng.u8(..5) == 0,
            audit_key: (rng.u8(..4) == 0)
                .then(|| AuditKey::new(&[7; 16]))
                .transpose()?,
            latency: rng.u64(..4).pow(2),
            storm: rng.u64(100..3000),
            chances: Fault::ALL.map(|(.., most)| if rng.bool() { most * rng.f64() } else { 0.0 }),
        })
    }

    /// What an operator raises a run's limits to.
    pub(super) fn ample_limits(&self) -> Limits {
        let budget = self
            .limits
            .scope_budget()
            .map(|budget| ScopeBudget::new(Money::from_cents(100), budget.per));
        Limits::default()
            .with_max_steps(500)
            .with_on_limit(OnStop::Pause)
            .with_grant_ttl(self.limits.grant_ttl())
            .with_scope_budget(budget)
    }
}

/// Draws a single call. Its ticket is too large for any agent to reach.
fn single_call(rng: &mut Rng, number: u64) -> (Kind, Order) {
    use Kind::{Look, Pay, Ship, Transfer, Write};
    let kinds = [Look, Write, Pay, Pay, Pay, Transfer, Ship];
    let (ticket, amount) = (1_000_000 + number, rng.u64(1..70));
    (kinds[rng.usize(..kinds.len())], Order { ticket, amount })
}

fn limits(rng: &mut Rng, is_scoped: bool) -> Limits {
    let on_limit = if rng.u8(..4) == 0 {
        OnStop::Fail
    } else {
        OnStop::Pause
    };
    let mut rarely = |range| (rng.u8(..4) == 0).then(|| rng.u64(range));
    let budget = rarely(200..1500).filter(|_| is_scoped);
    Limits::default()
        .with_on_limit(on_limit)
        .with_max_steps(rarely(2..6).unwrap_or(50))
        .with_max_model_calls(rarely(1..6))
        .with_max_tokens(rarely(150..700))
        .with_max_cost(rarely(200..900).map(Money::from_micros))
        .with_scope_budget(
            budget.map(|micros| ScopeBudget::new(Money::from_micros(micros), Period::Total)),
        )
        .with_max_elapsed_time(rarely(1..40).map(Duration::from_secs))
        .with_max_active_time(rarely(50..9000).map(Duration::from_millis))
        .with_approval_ttl(rarely(100..9000).map(Duration::from_millis))
        .with_grant_ttl(rarely(1000..4000).map(Duration::from_millis))
}
