//! The simulated policy.

use std::sync::Arc;

use stepgate_core::{Approvers, BoxError, Json, Policy, PolicyInput, Verdict};

use super::{Kind, Order};
use crate::simulation::process::Process;

/// The most that may be paid in one run, or in one scope.
pub(crate) const CAP: u64 = 150;

/// The people who approve. To a strict process, the last has left their group.
pub(crate) const OPERATORS: [&str; 3] = ["finance", "lead", "support"];
pub(crate) const GROUP: &str = "staff";

/// The policy of one process. Processes differ in strictness, as they do during a deployment.
#[derive(Clone)]
pub(crate) struct Rules {
    pub(crate) process: Arc<Process>,
    pub(crate) is_strict: bool,
}

impl Rules {
    pub(crate) fn of(process: Arc<Process>) -> Self {
        let is_strict = process.world.roll(4) == 0;
        Self { process, is_strict }
    }

    /// How many people must approve the call, or `None` if it must never run.
    pub(crate) fn approvers(&self, kind: Kind, order: Order) -> Option<usize> {
        match order.amount {
            _ if kind == Kind::Erase => None,
            0 | 13 | 17 | 91.. => None,
            _ if !kind.pays() => Some(0),
            ..=30 => Some(self.is_strict.into()),
            31..=60 => Some(1),
            61..=90 => Some(2),
        }
    }
}

fn paid(tool: &str, args: &Json) -> u64 {
    let order = Order::of(args).filter(|_| Kind::named(tool).is_some_and(Kind::pays));
    order.map_or(0, |order| order.amount)
}

impl Policy for Rules {
    fn judge(&self, request: &PolicyInput<'_>) -> Result<Verdict, BoxError> {
        let tool = request.tool().name();
        // What is malformed is let through, since refusing it is the schema's job.
        let (Some(kind), Some(order @ Order { amount: 1.., .. })) =
            (Kind::named(tool), Order::of(request.args()))
        else {
            return Ok(Verdict::allow());
        };
        self.process.world.ledger().judged(self.process.id, order);

        let own = request.history().filter(|call| call.may_have_effect());
        let own = own.filter_map(|call| Some(paid(call.tool(), call.args()?)));
        let others = request.scope_history().filter(|call| call.may_have_effect);
        let spent: u64 = own
            .chain(others.map(|call| paid(&call.tool, &call.args)))
            .sum();
        match (order.amount, self.approvers(kind, order)) {
            (13, _) => Err("unlucky".into()),
            (17, _) => std::panic::resume_unwind(Box::new("unluckier")),
            (100, _) if kind.pays() => Ok(Verdict::abort("far too much")),
            (_, None) => Ok(Verdict::deny("not allowed")),
            _ if kind.pays() && spent + order.amount > CAP => Ok(Verdict::deny("over the cap")),
            (_, Some(0)) => Ok(Verdict::allow()),
            (_, Some(count)) => {
                let members = &OPERATORS[..OPERATORS.len() - usize::from(self.is_strict)];
                let approvers = Approvers::any(count)
                    .among(members.to_vec())
                    .of_group(GROUP, false);
                Ok(Verdict::require_approval().with_approvers(approvers))
            }
        }
    }
}
