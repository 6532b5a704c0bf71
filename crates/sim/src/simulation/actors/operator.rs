//! A simulated operator. They are always honest, but while faults are on they also answer hastily
//! or late, and interfere with runs.

use std::sync::Arc;
use std::time::Duration;

use stepgate_core::store::{Page, RunQuery};
use stepgate_core::{
    AfterRejection, Answer, ApprovalView, Digest, Error, Groups, Interruption, Operator, Remember,
    Remembering, Resolution, RunId, RunStatus, RunSummary, WaitingFor,
};

use super::check_outcome;
use crate::simulation::fault::Fault;
use crate::simulation::ledger::{Command, Consent};
use crate::simulation::link::Link;
use crate::simulation::outside::{GROUP, Kind, OPERATORS, Order};
use crate::simulation::process::Process;

struct Console {
    process: Arc<Process>,
    operator: Operator,
    name: &'static str,
}

pub(crate) async fn operate(process: Arc<Process>, name: &'static str) {
    let world = process.world.clone();
    let mut operator = Operator::new(Link(process.clone())).with_clock(process.clone());
    operator = operator.with_groups(Groups::from([(
        GROUP.to_owned(),
        OPERATORS.map(str::to_owned).into(),
    )]));
    if let Some(key) = &world.plan.audit_key {
        operator = operator.with_audit_key(key.clone());
    }
    let reader = operator.reader();
    let console = Console {
        process,
        operator,
        name,
    };
    let process = &console.process;
    let mut seen = Vec::new();
    loop {
        let listed = check_outcome(process, reader.approvals(None, Page::default()).await);
        let mut open = listed.unwrap_or_default();
        open.retain(|asked| {
            asked.votes.iter().all(|vote| vote.by != name) || asked.is_interruption()
        });
        seen.extend(world.pick(&open).cloned());
        if !open.is_empty()
            && let Some(asked) = seen.last()
        {
            console.answer(asked).await;
        }
        if let Some(stale) = world.pick(&seen)
            && process.suffers(Fault::Meddling)
        {
            console.answer(stale).await;
        }

        let remembered = check_outcome(process, reader.remembered().await).unwrap_or_default();
        if let Some(given) = world.pick(&remembered).filter(|_| world.roll(8) == 0) {
            check_outcome(
                process,
                console
                    .operator
                    .revoke(&given.run, Some(given.approval), name)
                    .await,
            );
        }

        let mut runs =
            check_outcome(process, reader.runs(&RunQuery::default()).await).unwrap_or_default();
        runs.retain(|run| !run.status.is_final());
        for run in &runs {
            console.manage_run(run).await;
        }
        world.idle().await;
        world.random_delay(60).await;
    }
}

impl Console {
    /// Tells the ledger of a command before it is sent, since it may land without an answer. Returns
    /// the token that the command must carry.
    fn announce(&self, run: &RunId, command: Command) -> String {
        self.process
            .world
            .ledger()
            .commanding(run, self.name, command)
    }

    /// Tells the ledger how the command with `token` was answered.
    fn conclude(&self, token: &str, outcome: Result<RunSummary, Error>) {
        self.process.world.ledger().commanded(token, &outcome);
        check_outcome(&self.process, outcome);
    }

    async fn answer(&self, asked: &ApprovalView) {
        let (world, operator, run) = (&self.process.world, &self.operator, &asked.run);
        let order = Order::of(&asked.args);
        let attempts = asked
            .presentation
            .decode::<Interruption>()
            .map_or(0, |shown| shown.attempts);
        let consent = |order: Option<Order>| {
            Command::Consent(order.map(|order| Consent {
                order,
                after_attempts: attempts,
            }))
        };
        let id = (world.roll(2) == 0).then_some(asked.id);
        let answer = |token: &str| {
            Answer::new(self.name, asked.hash)
                .with_approval(id)
                .with_note(token)
        };

        match if world.is_calm() { 99 } else { world.roll(100) } {
            0..4 => {
                let wrong = Answer::new(self.name, Digest::of(b"never shown")).with_approval(id);
                let token = &self.announce(run, Command::Void);
                self.conclude(token, operator.approve(run, &wrong.with_note(token)).await);
            }
            roll @ 4..12 => {
                let then = if roll == 4 {
                    AfterRejection::EndRun
                } else {
                    AfterRejection::Continue
                };
                let token = &self.announce(run, Command::Other);
                self.conclude(token, operator.reject(run, &answer(token), then).await);
            }
            12..30 if let Some(order) = order => {
                let edited = Order {
                    amount: world.roll(95),
                    ..order
                };
                let args = edited.to_value().to_string();
                let token = &self.announce(run, consent(Some(edited)));
                self.conclude(token, operator.edit(run, &answer(token), &args).await);
            }
            55.. if let Some(order) = order.filter(|_| asked.is_interruption()) => {
                let kind = asked.tool.as_deref().and_then(Kind::named);
                let has_effect = kind.is_some_and(Kind::has_effect);
                let happened = !has_effect || world.ledger().revoke(run, order.ticket, attempts);
                let resolution = if happened {
                    Resolution::Happened
                } else {
                    Resolution::NotHappened
                };
                let token = &self.announce(run, Command::Other);
                self.conclude(
                    token,
                    operator.resolve(run, &answer(token), resolution).await,
                );
            }
            30..40 => {
                let span =
                    (world.roll(2) == 0).then(|| Duration::from_millis(1 + world.roll(5000)));
                let remembering = Remembering::new(Remember::Tool).everywhere_for(span);
                let token = &self.announce(run, consent(order));
                self.conclude(
                    token,
                    operator
                        .approve(run, &answer(token).remembering(remembering))
                        .await,
                );
            }
            _ => {
                let token = &self.announce(run, consent(order));
                self.conclude(token, operator.approve(run, &answer(token)).await);
            }
        }
    }

    async fn manage_run(&self, summary: &RunSummary) {
        let (world, run, by) = (&self.process.world, &summary.id, self.name);
        let operator = &self.operator;
        if self.process.suffers(Fault::Meddling) {
            match world.roll(12) {
                0 => {
                    let token = &self.announce(run, Command::Other);
                    self.conclude(token, operator.cancel(run, token).await);
                }
                1..6 => drop(check_outcome(&self.process, operator.pause(run, by).await)),
                _ => {
                    let token = &self.announce(run, Command::Other);
                    self.conclude(token, operator.steer(run, token, by).await);
                }
            }
        } else if summary.waiting_for == Some(WaitingFor::Reply) {
            let token = &self.announce(run, Command::Other);
            self.conclude(token, operator.reply(run, token, by).await);
        } else if summary.status == RunStatus::Paused {
            if summary.reason.is_some() && (world.is_calm() || world.roll(3) == 0) {
                let limits = world.plan.ample_limits();
                // A child gets only what its parent has left, so its ancestors come first.
                let (mut line, mut parent) = (vec![run.clone()], summary.parent.clone());
                while let Some(next) = parent {
                    let above = operator.reader().summary(&next).await;
                    parent = check_outcome(&self.process, above).and_then(|above| above.parent);
                    line.push(next);
                }
                for run in line.iter().rev() {
                    check_outcome(&self.process, operator.set_limits(run, &limits, by).await);
                }
            }
            check_outcome(&self.process, operator.unpause(run, by).await);
        }
    }
}
