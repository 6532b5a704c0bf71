//! Metering of model requests. A request is sent only after its cost is reserved in the store.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::Hold;
use crate::machine::journal::{AttemptEnd, AttemptReserved, AttemptSettled};
use crate::machine::run::Stop;
use crate::machine::transition::fact::Fact;
use crate::machine::transition::start;
use crate::model::{
    Attempt, Charge, Failure, Model, ModelError, ModelInfo, ModelReply, ModelRequest, Tier, Tokens,
};
use crate::runtime::contain_async;
use crate::runtime::ledger::Tried;
use crate::{AgentError, Error, Limits, Money, Reason, Run};

/// How long a request waits for a budget whose balance does not change. The processes that hold its
/// reservations may have died.
const BUDGET_PATIENCE: Duration = Duration::from_secs(300);

/// The dearest tier in which each model has served this gate. An account's settings can choose the tier, so a request
/// does not show what it will cost.
#[derive(Default)]
pub(super) struct Tiers(Mutex<HashMap<String, Tier>>);

impl Tiers {
    fn dearest(&self, model: &ModelInfo) -> Tier {
        self.0.lock().get(&model.name).copied().unwrap_or_default()
    }

    fn note(&self, model: &ModelInfo, tier: Tier) {
        let mut known = self.0.lock();
        let dearest = known.entry(model.name.clone()).or_default();
        *dearest = tier.max(*dearest);
    }
}

impl Hold {
    /// Sends `request` until it is answered, fails for good, or may not be tried again.
    pub(super) async fn send_with_retries(
        &self,
        asked_on: &Run,
        model: &dyn Model,
        request: &ModelRequest,
    ) -> Result<ModelReply, AgentError> {
        let mut retries = 0;
        loop {
            let error = match self.send_once(asked_on, model, request).await? {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let run = self
                .on_own_task(async |hold| hold.writer.view().await)
                .await?
                .run;
            let wait = self.gate.options.retry.wait(&error, retries, &self.id);
            let fits = |wait: &_| run.limit_on_time(run.updated_at().plus(*wait)).is_none();
            let wait = self
                .gate
                .ledger
                .clock
                .sleep(wait.filter(fits).ok_or(error)?);
            self.writer
                .signal
                .unless_closing(wait)
                .await
                .ok_or(AgentError::Stopping)?;
            retries += 1;
        }
    }

    async fn send_once(
        &self,
        asked_on: &Run,
        model: &dyn Model,
        request: &ModelRequest,
    ) -> Result<Result<ModelReply, ModelError>, AgentError> {
        let info = model.info();
        let cap = request.max_output_tokens;
        let at_most = Tokens::new(model.estimate_input_tokens(request), cap.unwrap_or(0))
            .in_tier(self.gate.tiers.dearest(info));
        let charge = Charge::new(&at_most, info.price.map(|price| price.at_worst()));
        let (run, owned_info) = (asked_on.clone(), info.clone());
        let reserved = self
            .on_own_task(async move |hold| {
                hold.reserve(run, owned_info, charge, cap.is_some()).await
            })
            .await?;
        let deltas = |delta| self.writer.ledger.announce_delta(&self.id, &delta);
        let send = async {
            if self.writer.signal.is_raised() {
                return Err(not_sent());
            }
            let attempt = Attempt {
                request,
                run: &self.id,
                step: asked_on.step_count(),
                deltas: &deltas,
            };
            let relay = &self.gate.options.relay;
            let sent = contain_async(async { relay.send(model, attempt).await }).await;
            sent.unwrap_or_else(|panic| {
                Err(ModelError::new(
                    Failure::MaybeServed,
                    format!("the adapter {panic}"),
                ))
            })
        };
        let outcome = self.writer.signal.unless_raised(send).await;
        let settled = settlement(reserved, info, outcome.as_ref());
        if let Some(tokens) = settled.reported {
            self.gate.tiers.note(info, tokens.tier);
        }
        self.writer.record(Fact::Settled(settled));
        outcome
            .filter(|sent| *sent != Err(not_sent()))
            .ok_or(AgentError::Stopping)
    }

    async fn reserve(
        &self,
        asked_on: Run,
        model: ModelInfo,
        charge: Charge,
        is_capped: bool,
    ) -> Result<AttemptReserved, AgentError> {
        let Stop {
            reason,
            detail,
            is_scope_budget,
        } = loop {
            let view = self.writer.view().await?;
            if !self.may_go_on(&view) {
                return Err(AgentError::Stopping);
            }
            let is_first = view.run.usage().model_calls == asked_on.usage().model_calls;
            if is_first && view.run.messages().len() > asked_on.messages().len() {
                return Err(AgentError::Outdated);
            }
            ensure_bounded(view.run.limits(), &model, is_capped)?;
            match self
                .writer
                .commit(&view, |draft| start::attempt(draft, &model, charge))
                .await?
            {
                Tried::Done(Ok(reserved)) if self.writer.may_act().await? => return Ok(reserved),
                Tried::Done(Ok(reserved)) => {
                    let unsent = settlement(reserved, &model, Some(&Err(not_sent())));
                    self.writer.record(Fact::Settled(unsent));
                    return Err(AgentError::Stopping);
                }
                Tried::Done(Err(limit)) => break limit,
                Tried::Refused(_) if self.wait_for_budget(&view.run, charge.cost).await? => {}
                Tried::Refused(_) => {
                    let detail = format!(
                        "the next request may cost {}, which the scope's budget has no room for",
                        charge.cost
                    );
                    break Stop {
                        is_scope_budget: true,
                        ..Stop::new(Reason::LimitCost, detail)
                    };
                }
                Tried::Raced => {}
            }
        };
        Err(AgentError::Limit {
            reason,
            detail,
            is_scope_budget,
        })
    }

    /// If pending reservations fill the scope's budget, waits for them, because most requests cost
    /// far less than they reserve. Returns true once `cost` fits.
    async fn wait_for_budget(&self, run: &Run, cost: Money) -> Result<bool, AgentError> {
        let (ledger, signal) = (&self.gate.ledger, &self.writer.signal);
        let Some(budget) = run.limits().scope_budget() else {
            return Ok(false);
        };
        let period = budget.per.containing(ledger.clock.now());
        let (mut last, mut unchanged_for) = (None, Duration::ZERO);
        while let Some(balance) = ledger.balance(run, &period).await? {
            if last.replace(balance) != Some(balance) {
                unchanged_for = Duration::ZERO;
            }
            if balance.free >= cost || balance.unspent < cost || unchanged_for >= BUDGET_PATIENCE {
                return Ok(balance.free >= cost);
            }
            let pause = unchanged_for.clamp(Duration::from_millis(50), Duration::from_secs(1));
            let slept = signal.unless_closing(ledger.clock.sleep(pause)).await;
            slept.ok_or(AgentError::Stopping)?;
            unchanged_for += pause;
        }
        Ok(false)
    }

    /// Runs `work` on its own task, which ends when this future is dropped. An agent may stop
    /// polling a request, and if that request held the writer's lock the run would hang forever.
    pub(super) async fn on_own_task<T, E, Work>(
        &self,
        work: impl FnOnce(Self) -> Work,
    ) -> Result<T, E>
    where
        Work: Future<Output = Result<T, E>> + Send + 'static,
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let mut task = JoinSet::new();
        task.spawn(work(self.clone()));
        match task.join_next().await {
            Some(Ok(outcome)) => outcome,
            _ => Err(Error::Internal("a task of the meter's failed".into()).into()),
        }
    }
}

fn not_sent() -> ModelError {
    ModelError::new(Failure::NotSent, "the run stopped before the request left")
}

/// A limit means nothing for a request whose worst case is not known.
fn ensure_bounded(limits: &Limits, model: &ModelInfo, is_capped: bool) -> Result<(), AgentError> {
    if !is_capped && limits.needs_output_cap() {
        return Err(AgentError::other(
            "a request without max_output_tokens cannot be sent under a token or cost limit",
        ));
    }
    if limits.bounds_cost() && model.price.is_none() {
        return Err(AgentError::other(format!(
            "the model {} has no price, so it cannot be used under a cost limit",
            model.name
        )));
    }
    Ok(())
}

fn settlement(
    attempt: AttemptReserved,
    model: &ModelInfo,
    outcome: Option<&Result<ModelReply, ModelError>>,
) -> AttemptSettled {
    let (end, reported, may_be_billed) = match outcome {
        None => (AttemptEnd::Cancelled, None, true),
        Some(Ok(reply)) => (AttemptEnd::Answered, reply.tokens, true),
        Some(Err(error)) => {
            let (failure, message) = (error.failure(), error.to_string());
            (
                AttemptEnd::Failed { failure, message },
                error.tokens(),
                error.may_be_billed(),
            )
        }
    };
    let reported = reported.filter(Tokens::is_credible);
    let (charged, estimated) = match reported {
        Some(tokens) => (Charge::new(&tokens, model.price), false),
        None if may_be_billed => (attempt.reserved, true),
        None => (Charge::default(), false),
    };
    AttemptSettled {
        attempt: attempt.attempt,
        end,
        reserved: attempt.reserved,
        charged,
        estimated,
        reported: reported.filter(|it| *it != Tokens::new(it.input, it.output)),
        budget_period: attempt.budget_period,
    }
}
