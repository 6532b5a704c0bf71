//! A process that sends single calls, as a proxy does for a host that keeps retrying.

use std::sync::Arc;
use std::time::Duration;

use stepgate_calls::{CallOutcome, Caller, Calls, Handled, News, Repeats, Wait};
use stepgate_core::{Error, RunId, async_trait};
use tokio::task::JoinSet;

use super::gate::gate_of;
use super::{check_outcome, report_panics};
use crate::simulation::fault::Fault;
use crate::simulation::outside::{Kind, Order};
use crate::simulation::plan::{Keys, SCOPE};
use crate::simulation::process::Process;

const AT_ONCE: usize = 3;
const CALLS_IN_A_LIFE: usize = 12;

/// While faults are on, this sends any of the plan's calls, even one that it has sent before.
/// Afterwards it only polls the runs that are still open.
pub(crate) async fn call(process: Arc<Process>) {
    let world = &process.world;
    let Some(calls) = calls_of(&process) else {
        return;
    };
    let host = || Host {
        process: process.clone(),
        calls: calls.clone(),
    };
    let (mut tasks, mut sent) = (JoinSet::new(), 0);
    loop {
        report_panics(&process, &mut tasks);
        let open = world.ledger().open_single_calls();
        if tasks.len() < AT_ONCE {
            if !world.is_calm() && sent < CALLS_IN_A_LIFE && world.roll(3) > 0 {
                let call = world.pick(&world.plan.single_calls);
                tasks.extend(call.map(|&(kind, order)| host().send(kind, order)));
                sent += 1;
            } else {
                tasks.extend(world.pick(&open).map(|run| host().ask_after(run.clone())));
            }
        }
        if !open.is_empty() && world.roll(4) == 0 {
            check_outcome(&process, calls.sweep().await);
        }
        world.idle().await;
        world.random_delay(100).await;
    }
}

pub(super) fn calls_of(process: &Arc<Process>) -> Option<Calls> {
    let repeats = Repeats::within(match process.world.plan.keys {
        // A business key must hold by itself.
        Some(Keys::Business) => Duration::from_millis(100),
        // Longer than any schedule, so an identical call is always a repeat.
        _ => Duration::from_secs(24 * 3600),
    });
    let listener = process.clone();
    let mut calls = Calls::builder(gate_of(process))
        .scope(SCOPE)
        .max_pending(2)
        .repeats(repeats)
        .on_news(move |news| {
            if let News::Store(error) = news {
                check_outcome::<()>(&listener, Err(error.clone()));
            }
        });
    if process.world.plan.keys != Some(Keys::Business) {
        calls = calls.repeats_of(Kind::Write.as_str(), repeats);
    }
    check_outcome(process, calls.build())
}

struct Host {
    process: Arc<Process>,
    calls: Calls,
}

#[async_trait]
impl Caller for Host {
    async fn hold(&mut self, _: Wait) -> bool {
        self.process.world.random_delay(50).await;
        self.process.world.roll(4) > 0
    }

    async fn tool_responds(&mut self, _: &str) -> bool {
        self.process.world.random_delay(20).await;
        !self.process.suffers(Fault::ToolTrouble)
    }
}

impl Host {
    /// Sends one call. The host may give up on the call halfway.
    async fn send(mut self, kind: Kind, order: Order) {
        let (calls, world) = (self.calls.clone(), self.process.world.clone());
        let timeout = if self.process.suffers(Fault::FickleCaller) {
            Duration::from_millis(world.roll(40))
        } else {
            Duration::from_secs(3600)
        };
        let request = calls.request(kind.as_str(), &order.to_value().to_string());
        if let Ok(handled) = tokio::time::timeout(timeout, calls.submit(&request, &mut self)).await
        {
            self.check(handled);
        }
    }

    async fn ask_after(mut self, run: RunId) {
        let calls = self.calls.clone();
        match calls.poll(None, &run, &mut self).await {
            // The process that created the run died before it added the call.
            Err(Error::NotFound(_)) => {
                check_outcome(&self.process, calls.withdraw(&run).await);
            }
            handled => self.check(handled),
        }
    }

    fn check(&self, handled: Result<Handled, Error>) {
        let Some(Handled { outcome, run, .. }) = check_outcome(&self.process, handled) else {
            return;
        };
        let mut ledger = self.process.world.ledger();
        if !matches!(outcome, CallOutcome::Unrecorded(_)) {
            ledger.session_ended();
        }
        if let Some(run) = run {
            ledger.shown(&run);
            ledger.told(&run, &outcome);
        }
    }
}
