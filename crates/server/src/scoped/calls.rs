//! Calls that a caller runs itself, always in the name of its credential.

use std::time::Duration;

use stepgate_calls::{CallState, Caller, CallerId, Calls, Conversation, Handled, Wait};
use stepgate_core::{Error, Output, RunId, ToolError, ToolSpec, async_trait};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::ScopedStore;
use crate::problem::{Code, Result};

/// A call that waits looks again after this long at first, and then less and less often.
const FIRST_LOOK: Duration = Duration::from_millis(10);
const LAST_LOOK: Duration = Duration::from_millis(200);

/// A caller's question about one call.
pub(crate) struct Begin {
    pub(crate) declared: ToolSpec,
    pub(crate) args: Box<str>,
    pub(crate) conversation: Conversation,
    pub(crate) key: Option<String>,
    pub(crate) nonce: Option<String>,
    pub(crate) wait: Duration,
    pub(crate) lease: Duration,
    pub(crate) may_start: bool,
}

impl ScopedStore {
    pub(crate) fn caller(&self) -> Result<CallerId> {
        let own = self.identity.role();
        (self.identity.as_caller()).ok_or_else(|| {
            Code::Forbidden.because(format!("this needs the role caller, and yours is {own}"))
        })
    }

    fn calls(&self) -> Result<&Calls> {
        (self.shared.calls.as_ref())
            .ok_or_else(|| Code::Forbidden.because("this server takes no calls"))
    }

    pub(crate) async fn begin(&self, begin: Begin) -> Result<Handled> {
        let calls = self.calls()?.clone();
        let mut request = calls
            .request(begin.declared.name(), &begin.args)
            .within(begin.conversation)
            .leased_for(begin.lease);
        if let Some(key) = begin.key {
            request = request.with_key(key);
        }
        if !begin.may_start {
            request = request.without_starting();
        }
        let mut waiting = self.waiting(begin.wait);
        let _when_dropped = waiting.gone.clone().drop_guard();
        // A caller that hangs up must not cut a commit short.
        let asking = tokio::spawn(async move {
            (calls.begin(
                &request,
                &begin.declared,
                begin.nonce.as_deref(),
                &mut waiting,
            ))
            .await
        });
        Ok(asking
            .await
            .map_err(|error| Error::Internal(error.to_string()))??)
    }

    pub(crate) async fn finish(
        &self,
        id: &RunId,
        ticket: &str,
        answer: Result<Output, ToolError>,
    ) -> Result<Handled> {
        let caller = self.caller()?;
        Ok(self
            .calls()?
            .finish(Some(&caller), id, ticket, answer)
            .await?)
    }

    pub(crate) async fn extend(&self, id: &RunId, ticket: &str) -> Result<Handled> {
        let caller = self.caller()?;
        Ok(self.calls()?.extend(Some(&caller), id, ticket).await?)
    }

    /// Where a call stands, once it has stopped waiting or running, or once `wait` has passed.
    pub(crate) async fn call(&self, id: &RunId, wait: Duration) -> Result<Handled> {
        let (caller, calls, mut waiting) = (self.caller()?, self.calls()?, self.waiting(wait));
        loop {
            let handled = calls.look(Some(&caller), id).await?;
            let is_open = matches!(handled.state(), CallState::Pending | CallState::InProgress);
            if !(is_open && waiting.hold(Wait::Approval).await) {
                return Ok(handled);
            }
        }
    }

    pub(crate) async fn add_message(
        &self,
        conversation: Conversation,
        id: Option<&str>,
        text: &str,
    ) -> Result<()> {
        Ok(self.calls()?.add_message(conversation, id, text).await?)
    }

    pub(crate) async fn add_system_prompt(
        &self,
        conversation: Conversation,
        text: &str,
    ) -> Result<()> {
        Ok(self.calls()?.add_system_prompt(conversation, text).await?)
    }

    fn waiting(&self, wait: Duration) -> Waiting {
        Waiting {
            scoped: self.clone(),
            until: Instant::now() + wait,
            pause: FIRST_LOOK,
            gone: CancellationToken::new(),
            permit: None,
        }
    }
}

/// A request that may be held until its call can go on.
struct Waiting {
    scoped: ScopedStore,
    until: Instant,
    pause: Duration,
    gone: CancellationToken,
    permit: Option<OwnedSemaphorePermit>,
}

#[async_trait]
impl Caller for Waiting {
    async fn hold(&mut self, _: Wait) -> bool {
        let (shared, now) = (&self.scoped.shared, Instant::now());
        if self.permit.is_none() {
            self.permit = shared.waits.clone().try_acquire_owned().ok();
        }
        if self.permit.is_none() || now >= self.until {
            return false;
        }
        let next = self.until.min(now + self.pause);
        self.pause = LAST_LOOK.min(self.pause * 2);
        tokio::select! {
            () = self.gone.cancelled() => false,
            () = shared.stopping.cancelled() => false,
            () = sleep_until(next) => true,
        }
    }

    fn is_gone(&self) -> bool {
        self.gone.is_cancelled()
    }
}
