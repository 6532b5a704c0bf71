//! The metered model: no request leaves unless its reservation fits and is durable.

use super::Hold;
use crate::error::contain_async;
use crate::journal::{AttemptEnd, AttemptReserved, AttemptSettled};
use crate::ledger::Tried;
use crate::model::{
    Attempt, Charge, Failure, Model, ModelError, ModelInfo, ModelReply, ModelRequest, Tokens,
};
use crate::run::Stop;
use crate::transition::fact::Fact;
use crate::transition::start;
use crate::{AgentError, Limits, Reason};

impl Hold {
    /// Sends `request` until it is answered, fails for good, or may not be tried again.
    pub(super) async fn send_with_retries(
        &self,
        model: &dyn Model,
        request: &ModelRequest,
    ) -> Result<ModelReply, AgentError> {
        let mut retries = 0;
        loop {
            let error = match self.send_once(model, request).await? {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let run = self.writer.view().await?.run;
            let wait = self.gate.options.retry.wait(&error, retries, &self.id);
            let fits = |wait: &_| run.limit_on_time(run.updated_at().plus(*wait)).is_none();
            let wait = self
                .gate
                .ledger
                .clock
                .sleep(wait.filter(fits).ok_or(error)?);
            self.writer
                .signal
                .unless_raised(wait)
                .await
                .ok_or(AgentError::Stopping)?;
            retries += 1;
        }
    }

    async fn send_once(
        &self,
        model: &dyn Model,
        request: &ModelRequest,
    ) -> Result<Result<ModelReply, ModelError>, AgentError> {
        let reserved = self.reserve(model, request).await?;
        let may_act = self.writer.may_act().await?;
        let deltas = |delta| self.writer.ledger.announce_delta(&self.id, &delta);
        let send = async {
            if !may_act {
                return Err(ModelError::new(
                    Failure::NotSent,
                    "its executor lost the run",
                ));
            }
            let attempt = Attempt {
                request,
                deltas: &deltas,
            };
            let sent = contain_async(async { model.send(attempt).await }).await;
            sent.unwrap_or_else(|panic| {
                Err(ModelError::new(
                    Failure::MaybeServed,
                    format!("the adapter {panic}"),
                ))
            })
        };
        let outcome = self.writer.signal.unless_raised(send).await;
        let settled = settlement(reserved, model.info(), outcome.as_ref());
        self.writer.record(Fact::Settled(settled)).await?;
        outcome.filter(|_| may_act).ok_or(AgentError::Stopping)
    }

    async fn reserve(
        &self,
        model: &dyn Model,
        request: &ModelRequest,
    ) -> Result<AttemptReserved, AgentError> {
        let info = model.info();
        let at_most = Tokens::new(
            model.estimate_input_tokens(request),
            request.max_output_tokens.unwrap_or(0),
        );
        let charge = Charge::new(&at_most, info.price.map(|price| price.at_worst()));
        let Stop { reason, detail } = loop {
            let view = self.writer.view().await?;
            if !self.may_go_on(&view) {
                return Err(AgentError::Stopping);
            }
            ensure_bounded(view.run.limits(), info, request)?;
            match self
                .writer
                .commit(&view, |draft| start::attempt(draft, info, charge))
                .await?
            {
                Tried::Done(Ok(reserved)) => return Ok(reserved),
                Tried::Done(Err(limit)) => break limit,
                Tried::Refused(_) => {
                    let detail = format!(
                        "the next request may cost {}, which the scope's budget has no room for",
                        charge.cost
                    );
                    break Stop::new(Reason::LimitCost, detail);
                }
                Tried::Raced => {}
            }
        };
        Err(AgentError::Limit { reason, detail })
    }
}

/// A limit means nothing for a request whose worst case is not known.
fn ensure_bounded(
    limits: &Limits,
    model: &ModelInfo,
    request: &ModelRequest,
) -> Result<(), AgentError> {
    let limits_cost = limits.max_cost().is_some() || limits.scope_budget().is_some();
    if request.max_output_tokens.is_none() && (limits_cost || limits.max_tokens().is_some()) {
        return Err(AgentError::other(
            "a request without max_output_tokens cannot be sent under a token or cost limit",
        ));
    }
    if limits_cost && model.price.is_none() {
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
                failure == Failure::MaybeServed,
            )
        }
    };
    let (charged, estimated) = match reported.filter(Tokens::is_credible) {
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
        budget: attempt.budget,
    }
}
