//! The value that lets a tool run.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::runtime::signal::Signal;
use crate::{CallId, Gate, Json, LateAnswer, Run};

/// Application state by type. It is never recorded.
pub(crate) type AppState = HashMap<TypeId, Box<dyn Any + Send + Sync>>;

/// One attempt at one call that passed its schema and the policy, and whose intent is durable.
///
/// It cannot be made or cloned outside the gate, so a tool cannot be run around it:
///
/// ```compile_fail
/// fn twice(call: stepgate_core::Invocation) -> [stepgate_core::Invocation; 2] {
///     [call.clone(), call]
/// }
/// ```
pub struct Invocation {
    pub(crate) run: Run,
    pub(crate) id: CallId,
    pub(crate) attempt: u32,
    pub(crate) args: Json,
    /// Worked out on first use, since most tools never ask.
    pub(crate) key: OnceLock<String>,
    pub(crate) gate: Gate,
    pub(crate) signal: Signal,
    /// Until when the tool has asked to go on, if it has.
    pub(crate) extension: Arc<Mutex<Option<Instant>>>,
}

impl Invocation {
    /// The arguments, exactly as they were validated, judged and approved.
    pub fn args(&self) -> &Json {
        &self.args
    }

    /// The call's id within its run.
    pub fn id(&self) -> CallId {
        self.id
    }

    /// Which attempt this is, from one.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// A key that is the same for every attempt at this call and different for any other. Pass it
    /// on to a service that can ignore repeats.
    pub fn idempotency_key(&self) -> &str {
        let key = || {
            self.run
                .call(self.id)
                .map(|call| self.run.idempotency_key(call))
        };
        self.key.get_or_init(|| key().unwrap_or_default())
    }

    /// The run as it stood when the intent was committed: its labels, context and notes.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The value of this type that was given to [`GateBuilder::state`](crate::GateBuilder::state).
    pub fn state<T: Any>(&self) -> Option<&T> {
        self.gate.state().get(&TypeId::of::<T>())?.downcast_ref()
    }

    /// Lets this attempt go on for at least `time` from now, even past its tool's timeout. This is for
    /// work that has just shown that it is getting on.
    pub fn extend(&self, time: Duration) {
        let mut until = self.extension.lock();
        *until = Instant::now().checked_add(time).max(*until);
    }

    /// A way to record this attempt's answer after the tool has given its outcome as unknown.
    pub fn late_answer(&self) -> LateAnswer {
        LateAnswer {
            gate: self.gate.clone(),
            run: self.run.id().clone(),
            call: self.id,
            attempt: self.attempt,
        }
    }

    /// Resolves when the run has been cancelled or its process wants to stop. The gate still waits
    /// for a mutation, so a long one can use this to end early and say how far it got.
    pub async fn stop_requested(&self) {
        self.signal.yielding().await;
    }
}

impl fmt::Debug for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Invocation")
            .field("run", self.run.id())
            .field("id", &self.id)
            .field("attempt", &self.attempt)
            .finish_non_exhaustive()
    }
}
