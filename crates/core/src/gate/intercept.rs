//! The interceptor: a debugger's way into a run. All that it changes is recorded as injected.

use std::collections::HashSet;

use async_trait::async_trait;

use super::Hold;
use crate::error::contain_async;
use crate::journal::{CallEdited, CallInjected, ModelChange};
use crate::ledger::View;
use crate::model::{Model, ModelError, ModelReply, ModelRequest};
use crate::run::Phase;
use crate::transition::Draft;
use crate::transition::fact::Fact;
use crate::{AgentError, Call, CallId, CallStatus, Error, Json, Output, Run};

/// Stands before and after each call and each request to a model.
///
/// It fires once for each, after policy and approval and outside retries and timeouts, and may take
/// as long as it likes: the lease is kept meanwhile. It cannot get a call past the policy. One that
/// changes nothing leaves the same record as none.
#[async_trait]
pub trait Interceptor: Send + Sync + 'static {
    /// A call is about to be started. A panic here fails the call.
    async fn before_call(&self, run: &Run, call: &Call) -> BeforeCall {
        let _ = (run, call);
        BeforeCall::Continue
    }

    /// A call's result is durable, so a crash here repeats nothing. What is returned replaces the
    /// result in the agent's eyes.
    async fn after_call(&self, run: &Run, call: &Call) -> Option<Injection> {
        let _ = (run, call);
        None
    }

    /// A request is about to be sent.
    async fn before_model(&self, run: &Run, request: &ModelRequest) -> BeforeModel {
        let _ = (run, request);
        BeforeModel::Continue
    }

    /// A request is over, retries included. What is returned replaces its outcome.
    async fn after_model(
        &self,
        run: &Run,
        outcome: &Result<ModelReply, ModelError>,
    ) -> Option<Result<ModelReply, ModelError>> {
        let _ = (run, outcome);
        None
    }
}

/// What to do with a call that is about to start.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum BeforeCall {
    /// Start it.
    Continue,
    /// Give it other arguments, which are validated and judged anew and void any approval.
    Edit(Json),
    /// Give it a result, and do not start it.
    Inject(Injection),
}

/// A result that an interceptor gives a call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Injection {
    /// A success with this result.
    Succeed(Output),
    /// A known failure with this result.
    Fail(Output),
    /// Neither.
    Skip,
}

/// What to do with a request that is about to be sent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum BeforeModel {
    /// Send it.
    Continue,
    /// Send this in its place.
    Edit(ModelRequest),
    /// Send nothing, and give the agent this.
    Answer(Result<ModelReply, ModelError>),
}

impl Hold {
    /// Shows the interceptor the calls that it has not seen, and says whether there were any. The
    /// state may have moved on while it looked, so the caller must then look again too.
    pub(super) async fn intercept_before(
        &self,
        view: &View,
        calls: &[CallId],
        seen: &mut HashSet<CallId>,
    ) -> Result<bool, Error> {
        let Some(interceptor) = &self.gate.options.interceptor else {
            return Ok(false);
        };
        let mut calls = calls.iter().filter_map(|id| view.run.call(*id));
        let Some(call) = calls.find(|call| call.attempts() == 0 && !seen.contains(&call.id()))
        else {
            return Ok(false);
        };
        if !self.writer.barrier(view).await? {
            return Ok(true);
        }
        let id = call.id();
        let asked = contain_async(async { interceptor.before_call(&view.run, call).await });
        let Some(action) = self.writer.signal.unless_raised(asked).await else {
            return Ok(true);
        };
        let action = action.unwrap_or_else(|panic| {
            BeforeCall::Inject(Injection::Fail(Output::text(format!(
                "the interceptor {panic}"
            ))))
        });
        match action {
            BeforeCall::Continue => {}
            BeforeCall::Inject(result) => self.insist(|draft| inject(draft, id, &result)).await?,
            BeforeCall::Edit(args) => {
                let edit = CallEdited {
                    call: id,
                    args,
                    by: "interceptor".to_owned(),
                    approval: None,
                    note: None,
                };
                self.insist(|draft| draft.emit(edit.clone())).await?;
            }
        }
        seen.insert(id);
        Ok(true)
    }

    pub(super) async fn intercept_after(&self, calls: &[CallId]) -> Result<(), Error> {
        let Some(interceptor) = &self.gate.options.interceptor else {
            return Ok(());
        };
        for &id in calls {
            let run = self.writer.sync().await?;
            let Some(call) = run
                .call(id)
                .filter(|call| matches!(call.phase, Phase::Done(_)))
            else {
                continue;
            };
            let asked = contain_async(async { interceptor.after_call(&run, call).await });
            if let Some(Ok(Some(result))) = self.writer.signal.unless_raised(asked).await {
                self.insist(|draft| inject(draft, id, &result)).await?;
            }
        }
        Ok(())
    }

    /// A request to a model, from the interceptor through the meter and back.
    pub(crate) async fn generate(
        &self,
        asked_on: &Run,
        model: &dyn Model,
        mut request: ModelRequest,
    ) -> Result<ModelReply, AgentError> {
        let Some(interceptor) = &self.gate.options.interceptor else {
            return self.send_with_retries(asked_on, model, &request).await;
        };
        let note = |change| self.writer.record(Fact::Intercepted(change));
        let sync = || self.aside(async |hold| hold.writer.sync().await);
        let run = sync().await?;
        match interceptor.before_model(&run, &request).await {
            BeforeModel::Continue => {}
            BeforeModel::Edit(edited) => {
                note(ModelChange::RequestEdited);
                request = edited;
            }
            BeforeModel::Answer(outcome) => {
                note(ModelChange::RequestAnswered);
                return Ok(outcome?);
            }
        }
        let mut outcome = match self.send_with_retries(asked_on, model, &request).await {
            Ok(reply) => Ok(reply),
            Err(AgentError::Model(error)) => Err(error),
            Err(other) => return Err(other),
        };
        let run = sync().await?;
        if let Some(replacement) = interceptor.after_model(&run, &outcome).await {
            note(ModelChange::ReplyReplaced);
            outcome = replacement;
        }
        Ok(outcome?)
    }
}

fn inject(draft: &mut Draft, call: CallId, result: &Injection) {
    let (status, output) = match result.clone() {
        Injection::Succeed(output) => (CallStatus::Succeeded, output),
        Injection::Fail(output) => (CallStatus::Failed, output),
        Injection::Skip => (CallStatus::Skipped, Output::default()),
    };
    let output = output.cut_to(draft.run().limits().max_result_bytes());
    draft.emit(CallInjected {
        call,
        status,
        output,
    });
}
