//! A process that answers callers, as `stepgate serve` does. It may die between any two requests.

use std::sync::Arc;
use std::time::Duration;

use stepgate_calls::{CallOutcome, CallState, CallerId, Calls, Conversation, Handled};
use stepgate_core::{Error, RunId, RunStatus, Tool};
use tokio::task::JoinSet;

use super::caller::calls_of;
use super::{check_outcome, report_panics};
use crate::simulation::Promise;
use crate::simulation::fault::Fault;
use crate::simulation::ledger::Start;
use crate::simulation::outside::{Attempt, Errand, Kind, Order, Rules, Ticket, run_tool, tool};
use crate::simulation::plan::Keys;
use crate::simulation::process::Process;

const AT_ONCE: usize = 3;
const ATTEMPTS_IN_A_LIFE: usize = 12;

/// While faults are on, callers keep making the plan's calls. Afterwards they give up on those that are
/// still open.
pub(crate) async fn serve(process: Arc<Process>) {
    let world = &process.world;
    let Some(calls) = calls_of(&process) else {
        return;
    };
    let server = || Server {
        process: process.clone(),
        calls: calls.clone(),
    };
    let (mut tasks, mut attempts) = (JoinSet::new(), 0);
    loop {
        report_panics(&process, &mut tasks);
        if !world.is_calm() && attempts < ATTEMPTS_IN_A_LIFE && world.roll(3) == 0 {
            server().make_an_attempt();
            attempts += 1;
        }
        let open = world.ledger().open_single_calls();
        match world.errand() {
            _ if tasks.len() == AT_ONCE => {}
            Some((number, errand)) => drop(tasks.spawn(server().answer(number, errand))),
            None => {
                if let Some(run) = world.pick(&open).filter(|_| world.is_calm()) {
                    server().give_up_on(run).await;
                }
                world.idle().await;
            }
        }
        if !open.is_empty() && world.roll(6) == 0 {
            check_outcome(&process, calls.sweep().await);
        }
        world.random_delay(100).await;
    }
}

struct Server {
    process: Arc<Process>,
    calls: Calls,
}

impl Server {
    fn make_an_attempt(&self) {
        let world = &self.process.world;
        let Some(&(kind, order)) = world.pick(&world.plan.single_calls) else {
            return;
        };
        let one_of = |choices| Some(world.roll(choices)).filter(|choice| *choice > 0);
        let (key, conversation) = match world.plan.keys {
            Some(Keys::Business) => (Some(0), one_of(3)),
            _ => (one_of(4), Some(1)),
        };
        world.post(Errand::Begin(Attempt {
            kind,
            order,
            key: key.map(|key| format!("{}-{key}", order.ticket)),
            conversation: conversation.map(|number| format!("chat-{number}")),
            may_start: world.roll(8) > 0,
        }));
    }

    /// The errand is left for a retry unless the caller hears the answer.
    async fn answer(self, number: u64, errand: Errand) {
        let (process, calls, caller) = (&self.process, &self.calls, CallerId::default());
        let answering = async {
            match &errand {
                Errand::Begin(attempt) => self.begin(number, attempt).await,
                Errand::Extend(own) => calls.extend(Some(&caller), &own.run, &own.text).await,
                Errand::Finish(own, answer) => {
                    (calls.finish(Some(&caller), &own.run, &own.text, answer.clone())).await
                }
            }
        };
        let patience = if process.suffers(Fault::FickleCaller) {
            Duration::from_millis(process.world.roll(40))
        } else {
            Duration::from_secs(3600)
        };
        let Ok(answered) = tokio::time::timeout(patience, answering).await else {
            return;
        };
        let is_final = matches!(answered, Ok(_) | Err(Error::LeaseLost(_)));
        let handled = check_outcome(process, answered);
        if !is_final || process.suffers(Fault::FickleCaller) || !process.world.take(number) {
            return;
        }
        if let Some(handled) = handled {
            self.hear(&errand, &handled);
        }
    }

    async fn begin(&self, nonce: u64, attempt: &Attempt) -> Result<Handled, Error> {
        let conversation = Conversation::new(CallerId::default(), attempt.conversation.clone());
        let args = attempt.order.to_value().to_string();
        let mut request = (self.calls.request(attempt.kind.as_str(), &args)).within(conversation);
        if let Some(key) = &attempt.key {
            request = request.with_key(key);
        }
        if !attempt.may_start {
            request = request.without_starting();
        }
        let (declared, nonce) = (tool(attempt.kind, self.lenient()), nonce.to_string());
        (self
            .calls
            .begin(&request, declared.spec(), Some(&nonce), &mut ()))
        .await
    }

    /// The least that any process demands. The one that answers need not be the one that judged.
    fn lenient(&self) -> Rules {
        Rules {
            process: self.process.clone(),
            is_strict: false,
        }
    }

    fn hear(&self, errand: &Errand, handled: &Handled) {
        let world = &self.process.world;
        let Some(run) = &handled.run else { return };
        world.ledger().shown(run);
        world.ledger().told(run, &handled.outcome);
        let attempts = run.calls().map(|call| call.attempts()).sum();
        let has_effect = Kind::named(run.goal()).is_some_and(Kind::has_effect);
        match (errand, &handled.outcome) {
            (Errand::Begin(attempt), CallOutcome::Go(go)) => {
                let order = Order::of(&go.args).unwrap_or_default();
                let judge = world.ledger().starter_of(run.id(), attempts);
                let Some((judge, call)) = judge.filter(|_| attempt.may_start) else {
                    let fault = format!("{} is handed over unasked, or with no intent", run.id());
                    return world.ledger().violate(Promise::AtMostOnce, fault);
                };
                let start = Start::handed_over(judge, (attempt.kind, order), go, (call, attempts));
                let approvers = self.lenient().approvers(attempt.kind, order);
                world.ledger().started(&start, approvers, None);
                let ticket = Ticket {
                    run: go.run.clone(),
                    attempt: attempts,
                    text: go.ticket.clone(),
                };
                let trouble = self
                    .process
                    .suffers(Fault::ToolTrouble)
                    .then(|| world.roll(10));
                tokio::spawn(run_tool(world.clone(), start, ticket, trouble));
            }
            (Errand::Finish(own, Ok(_)), _)
                if own.attempt == attempts && has_effect && handled.state() != CallState::Done =>
            {
                let fault = format!("the result of {} settled nothing", run.id());
                world.ledger().violate(Promise::Recorded, fault);
            }
            _ => {}
        }
    }

    async fn give_up_on(&self, run: &RunId) {
        let summary = self.calls.gate().reader().summary(run).await;
        if check_outcome(&self.process, summary).is_some_and(|it| it.status == RunStatus::Queued) {
            check_outcome(&self.process, self.calls.withdraw(run).await);
        }
    }
}
