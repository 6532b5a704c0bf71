//! Setting single calls up.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use stepgate_core::{Digest, Error, GateBuilder, NewRun};

use crate::drive::ActiveRuns;
use crate::settings::Settings;
use crate::{Calls, Inner, News, Repeats, heeding_unknown_outcomes};

/// Builds [`Calls`].
#[must_use]
pub struct CallsBuilder {
    gate: GateBuilder,
    settings: Settings,
}

impl CallsBuilder {
    pub(crate) fn new(gate: GateBuilder) -> Self {
        let settings = Settings {
            scope: "default".to_owned(),
            requester: None,
            max_pending: 5,
            repeats: Repeats::default(),
            repeats_by_tool: BTreeMap::new(),
            places_by_tool: BTreeMap::new(),
            listener: Box::new(|_| {}),
        };
        Self { gate, settings }
    }

    /// Changes the gate's builder.
    pub fn with_gate(mut self, change: impl FnOnce(GateBuilder) -> GateBuilder) -> Self {
        self.gate = change(self.gate);
        self
    }

    /// Sets the scope of calls that have no [conversation](crate::Conversation). They share its history,
    /// and are compared for repeats there. It is `default` otherwise.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.settings.scope = scope.into();
        self
    }

    /// Names the person whose agent makes the calls. See [`NewRun::requester`].
    pub fn requester(mut self, name: impl Into<String>) -> Self {
        self.settings.requester = Some(name.into());
        self
    }

    /// Sets how many calls of one conversation may wait for approval at once: 5 by default.
    pub fn max_pending(mut self, calls: usize) -> Self {
        self.settings.max_pending = calls;
        self
    }

    /// Sets what becomes of repeats of remote and destructive calls. A local mutation simply runs again,
    /// unless its host never got the first result.
    pub fn repeats(mut self, repeats: Repeats) -> Self {
        self.settings.repeats = repeats;
        self
    }

    /// Sets what becomes of one tool's repeats, even if it is a local mutation.
    pub fn repeats_of(mut self, tool: impl Into<String>, repeats: Repeats) -> Self {
        self.settings.repeats_by_tool.insert(tool.into(), repeats);
        self
    }

    /// Says where a tool acts, if that differs between processes, as a project's folder does. The same call
    /// in another place is no repeat.
    pub fn place_of(mut self, tool: impl Into<String>, place: Digest) -> Self {
        self.settings.places_by_tool.insert(tool.into(), place);
        self
    }

    /// Calls `listener` with events that the operator should know about. It must not block.
    pub fn on_news(mut self, listener: impl Fn(News<'_>) + Send + Sync + 'static) -> Self {
        self.settings.listener = Box::new(listener);
        self
    }

    /// Builds the gate, and the calls on it.
    pub fn build(self) -> Result<Calls, Error> {
        let Self { gate, settings } = self;
        let run = NewRun::new("").scope(&settings.scope);
        crate::naming::requested_by(run, settings.requester.as_deref()).check()?;
        let active = ActiveRuns::default();
        let gate = gate.around_policy(heeding_unknown_outcomes);
        let gate = gate.observer(active.clone()).build()?;
        Ok(Calls(Arc::new(Inner {
            reader: gate.reader(),
            gate,
            settings,
            active,
            declarations: Default::default(),
            queued: Default::default(),
        })))
    }
}

impl fmt::Debug for CallsBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallsBuilder")
            .field("scope", &self.settings.scope)
            .finish_non_exhaustive()
    }
}
