//! Calls that the caller runs itself: begin, run the tool, finish.
//!
//! All that is known of such a call is in the store, so any process that has it can answer each step.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde_json::json;
use stepgate_core::{
    Digest, Effect, Error, Gate, InvalidInput, Output, Run, RunId, ToolError, ToolSpec,
};

use crate::conversation::check_name;
use crate::prepared::Prepared;
use crate::{CallOutcome, Caller, CallerId, Calls, Conversation, Handled, Request};

const MAX_DECLARATIONS: usize = 512;

/// A gate for each declaration that callers have made, so that a schema is compiled once.
#[derive(Default)]
pub(crate) struct Declarations(Mutex<HashMap<Digest, Gate>>);

impl Declarations {
    fn gate_for(&self, declared: &ToolSpec, base: &Gate) -> Result<Gate, InvalidInput> {
        let digest = declared.digest();
        if let Some(gate) = self.0.lock().get(&digest) {
            return Ok(gate.clone());
        }
        let gate = base.handing_over(declared)?;
        let mut known = self.0.lock();
        if known.len() >= MAX_DECLARATIONS {
            known.clear();
        }
        known.insert(digest, gate.clone());
        Ok(gate)
    }
}

impl Calls {
    /// Asks about a call of a tool that the caller has `declared`, and runs itself. If the outcome is
    /// [`Go`](CallOutcome::Go), the intent is durable: run the tool, [`extend`](Self::extend) the lease
    /// while it runs, and then [`finish`](Self::finish).
    ///
    /// Make up a `nonce` for each attempt at the call. If the answer is lost, ask again with the same
    /// nonce, and you get the same `Go`.
    pub async fn begin(
        &self,
        request: &Request,
        declared: &ToolSpec,
        nonce: Option<&str>,
        caller: &mut impl Caller,
    ) -> Result<Handled, Error> {
        match ToolSpec::check_name(declared.name()) {
            Ok(()) => self.hand_over(request, declared, nonce, caller).await,
            Err(problem) => Ok(CallOutcome::Invalid(problem.to_string()).into()),
        }
    }

    async fn hand_over(
        &self,
        request: &Request,
        declared: &ToolSpec,
        nonce: Option<&str>,
        caller: &mut impl Caller,
    ) -> Result<Handled, Error> {
        let gate = match self.0.declarations.gate_for(declared, self.gate()) {
            Ok(gate) => gate,
            Err(problem) => return Ok(CallOutcome::Invalid(problem.to_string()).into()),
        };
        let nonce = match nonce {
            Some(nonce) => check_name("a nonce", nonce).map(|()| nonce.to_owned())?,
            None => RunId::random()?.to_string(),
        };
        // The holder's name is stored with the intent, so any process can tell who has the call.
        let holder = format!("caller-{:.24}", Digest::of(nonce.as_bytes()));
        let gate = (gate.holding_as(&holder)).leasing_for(request.lease.unwrap_or_default());
        let mut call = Prepared::new(request, gate, &self.0.settings)?;
        call.holder = Some(holder);
        self.admit(&call, caller).await
    }

    /// The `Go` that the caller of `run` has missed, unless its lease has lapsed meanwhile.
    pub(crate) async fn hand_over_again(
        &self,
        run: Run,
        call: &Prepared<'_>,
    ) -> Result<Option<Handled>, Error> {
        let go = Handled::go(&run, call);
        let Some(CallOutcome::Go(permit)) = go.as_ref().map(|go| &go.outcome) else {
            return Ok(None);
        };
        let handover = self.gate().handover(run.id()).await?;
        match handover.extend(&permit.ticket).await {
            Err(Error::LeaseLost(_)) => Ok(None),
            extended => extended.map(|()| go),
        }
    }

    /// Extends the lease of a call that `caller` is running. [`Error::LeaseLost`] means that it is too
    /// late. The caller should [`finish`](Self::finish) all the same.
    pub async fn extend(
        &self,
        caller: Option<&CallerId>,
        id: &RunId,
        ticket: &str,
    ) -> Result<Handled, Error> {
        let handover = self.gate().handover(id).await?;
        self.check_owner(caller, handover.run())?;
        handover.extend(ticket).await?;
        Ok(Handled::of(handover.run().clone(), self.gate().now()))
    }

    /// Records what came of a call that `caller` has run. If that comes late, it settles the unknown
    /// outcome. Saying it again changes nothing.
    pub async fn finish(
        &self,
        caller: Option<&CallerId>,
        id: &RunId,
        ticket: &str,
        answer: Result<Output, ToolError>,
    ) -> Result<Handled, Error> {
        let handover = self.gate().handover(id).await?;
        self.check_owner(caller, handover.run())?;
        let revision = handover.run().revision();
        let run = handover.finish(ticket, answer).await?;
        if run.revision() > revision {
            self.announce(&run);
        }
        Ok(Handled::of(run, self.gate().now()))
    }

    /// Adds what the user said to `conversation`, so that `origin` and approvers have it. A message that
    /// has an `id` is added once, however often it is sent.
    pub async fn add_message(
        &self,
        conversation: Conversation,
        id: Option<&str>,
        text: &str,
    ) -> Result<(), Error> {
        self.add_text(conversation, id, ("text", text)).await
    }

    /// Adds the agent's system prompt to `conversation`, so that a policy trusts the values in it. The same text
    /// is added once.
    pub async fn add_system_prompt(
        &self,
        conversation: Conversation,
        text: &str,
    ) -> Result<(), Error> {
        self.add_text(conversation, Some(""), ("system", text))
            .await
    }

    async fn add_text(
        &self,
        conversation: Conversation,
        id: Option<&str>,
        (field, text): (&str, &str),
    ) -> Result<(), Error> {
        let id = match id {
            Some(id) => id.to_owned(),
            None => RunId::random()?.to_string(),
        };
        let (name, args) = (ToolSpec::USER_MESSAGE, json!({"id": id, field: text}));
        let key = Digest::of(format!("{} {args}", conversation.scope()).as_bytes());
        let caller = conversation.caller().clone();
        let request = self.request(name, &args.to_string()).within(conversation);
        let request = request.with_key(key.to_string());
        let spec = ToolSpec::new(name, "What the user said", Effect::ReadOnly, json!({}));
        // Whoever sends the same message again may finish it.
        let handled = self.hand_over(&request, &spec, Some(name), &mut ()).await?;
        match handled.outcome {
            CallOutcome::Go(go) => {
                let answer = Ok(Output::default());
                (self
                    .finish(Some(&caller), &go.run, &go.ticket, answer)
                    .await)
                    .map(drop)
            }
            CallOutcome::Invalid(why) => Err(InvalidInput::new(why).into()),
            _ => Ok(()),
        }
    }
}
