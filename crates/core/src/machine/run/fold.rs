//! The fold: how each event changes a run. It runs no user code, and refuses an event that the
//! state machine could not have produced.

use std::sync::Arc;

use stepgate_text::shorten_middle;

use super::{Phase, Run, RunHeader, Step, Work};
use crate::machine::journal::{AttemptEnd, AttemptSettled, Decided, Entry, Event, RunStarted};
use crate::machine::secret::{Redactor, SecretValues, texts};
use crate::{CallStatus, Limits, Note, Reason, RunId, Secrets, Timestamp, ToolSet};

/// Why an event cannot follow those before it.
pub(crate) type Impossible = &'static str;

pub(super) fn ensure(holds: bool, otherwise: Impossible) -> Result<(), Impossible> {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl Run {
    /// A run with no events yet.
    pub(crate) fn blank(id: RunId) -> Self {
        let header = RunHeader {
            id,
            start: Arc::default(),
            agent: Arc::default(),
            limits: Arc::default(),
            tools: Default::default(),
            former_tools: Default::default(),
            secrets: Default::default(),
            secret_values: Default::default(),
            created_at: Timestamp::default(),
            window: None,
            messages: Default::default(),
            notes: Default::default(),
            remembered: Default::default(),
            fence: 0,
            holder: None,
            crashes_in_a_row: 0,
            wasted: Default::default(),
            children_usage: Default::default(),
            expires_at: None,
            streaks_from: 0,
            last_error: None,
            shown_error: None,
            pause: None,
            end: None,
        };
        Self {
            header: Arc::new(header),
            revision: 0,
            updated_at: Timestamp::default(),
            steps: Default::default(),
            usage: Default::default(),
            open_attempts: Vec::new(),
            active: Default::default(),
            active_until: Timestamp::default(),
            earlier_failures: 0,
        }
    }

    pub(super) fn header_mut(&mut self) -> &mut RunHeader {
        Arc::make_mut(&mut self.header)
    }

    /// Skips ahead to the step that was decided at `position`. The steps folded from there on are
    /// exact; the run's totals are not, so a window never executes anything.
    pub(crate) fn open_window(&mut self, step: usize, position: u64) {
        self.header_mut().window = Some(step);
        self.revision = position.saturating_sub(1);
    }

    /// Counts the events up to `position` as applied.
    pub(crate) fn skip_to(&mut self, position: u64) {
        self.revision = position;
    }

    /// Folds one event in. After an error the run must be dropped.
    pub(crate) fn apply(&mut self, entry: &Entry) -> Result<(), Impossible> {
        let (event, at) = (&entry.event, entry.at);
        ensure(entry.position == self.revision + 1, "it is out of order")?;
        let starts = matches!(event, Event::RunStarted(_));
        ensure(starts == (self.revision == 0), "a run starts once, first")?;
        ensure(
            !self.has_ended() || may_follow_end(event),
            "the run has ended",
        )?;
        if self.header.holder.is_some() && shows_holder_at_work(event) {
            self.active += at.since(self.active_until);
            self.active_until = self.active_until.max(at);
        }
        if self.header.crashes_in_a_row > 0 && resets_crash_count(event) {
            self.header_mut().crashes_in_a_row = 0;
        }
        self.change(entry)?;
        if let Some(more) = self.header.secret_values.with_event(self.secrets(), event) {
            self.header_mut().secret_values = more;
        }
        self.revision = entry.position;
        // A window for repeats starts at the run's last change, and a repeat must not keep it open.
        if !matches!(event, Event::CallRepeated(_)) {
            self.updated_at = at;
        }
        Ok(())
    }

    fn change(&mut self, entry: &Entry) -> Result<(), Impossible> {
        match &entry.event {
            Event::RunStarted(started) => self.begin(started, entry.at),
            Event::Reconfigured(change) => {
                if let Some(agent) = &change.agent {
                    self.header_mut().agent = Arc::new(agent.clone());
                }
                if let Some(tools) = &change.tools {
                    self.offer(tools);
                }
                if let Some(limits) = &change.limits {
                    self.set_limits(limits);
                }
                if let Some((call, allotted)) = change.allotted {
                    let call = self.current_step()?.call_in(call, Phase::Delegated)?;
                    Arc::make_mut(call.child.as_mut().ok_or("it has no child")?).allotted =
                        allotted;
                }
            }
            Event::LeaseTaken(taken) => {
                let is_next = self.header.window.is_some() || taken.fence == self.header.fence + 1;
                ensure(is_next, "the fence does not rise by one")?;
                self.header_mut().fence = taken.fence;
                self.header_mut().holder = Some(taken.holder.clone());
                self.header_mut().crashes_in_a_row += u64::from(taken.takeover);
                self.active_until = entry.at;
            }
            Event::LeaseReleased(_) => self.header_mut().holder = None,
            Event::AttemptReserved(attempt) => {
                self.ensure_may_start()?;
                self.usage = self.usage.reserving(attempt.reserved);
                self.open_attempts
                    .push((self.header.fence, attempt.clone()));
            }
            Event::AttemptSettled(settled) => self.settle(settled),
            Event::ModelIntercepted(_) => {}
            Event::Parked(parked) => {
                self.active += parked.since.since(self.active_until);
                self.active_until = self.active_until.max(entry.at);
            }
            Event::Decided(decided) => self.decide(decided, entry)?,
            Event::Steered(message) => self.header_mut().messages.push_back_mut(message.clone()),
            Event::Noted(noted) => noted.notes.iter().for_each(|note| self.write_note(note)),
            Event::ApprovalRemembered(event) => self.remember(&event.remembered)?,
            Event::ApprovalRevoked(event) => self.revoke(event.approval)?,
            Event::Paused(pause) => self.header_mut().pause = Some(Arc::new(pause.clone())),
            Event::Resumed(_) => {
                use Reason::{LoopDetected, NeedsPerson, RepeatedToolFailures};
                let stuck = [LoopDetected, NeedsPerson, RepeatedToolFailures];
                if self.reason().is_some_and(|reason| stuck.contains(&reason)) {
                    self.header_mut().streaks_from = self.step_count();
                }
                self.header_mut().pause = None;
            }
            Event::RunEnded(end) => {
                let is_proposed = self
                    .last_step()
                    .is_some_and(|step| step.completion.is_some());
                let completes = end.reason == Reason::GoalCompleted;
                ensure(is_proposed || !completes, "no completion was proposed")?;
                if let Ok(step) = self.current_step() {
                    if completes {
                        step.spend_completion_grant();
                    }
                    step.close_calls(CallStatus::Skipped, &"the run ended first".into());
                }
                self.header_mut().end = Some(Arc::new(end.clone()));
                self.header_mut().pause = None;
                self.header_mut().holder = None;
            }
            _ => self.change_step(entry)?,
        }
        Ok(())
    }

    fn begin(&mut self, started: &RunStarted, at: Timestamp) {
        self.header_mut().created_at = at;
        self.header_mut().agent = Arc::new(started.agent.clone());
        self.offer(&started.tools);
        if let Some(parent) = &started.parent {
            self.hide(&parent.secrets);
        }
        self.set_limits(&started.limits);
        self.header_mut().start = Arc::new(started.clone());
    }

    /// Treats `tools` as the tools that the run has always had.
    pub(crate) fn reinterpret(&mut self, tools: &ToolSet) {
        self.header_mut().former_tools = Default::default();
        self.header_mut().tools = tools.clone();
        self.hide(tools.secrets());
    }

    fn offer(&mut self, tools: &ToolSet) {
        if self.revision > 0 {
            let former = self.tool_set().clone();
            self.header_mut().former_tools.push_back_mut(former);
        }
        self.header_mut().tools = tools.clone();
        self.hide(tools.secrets());
    }

    /// Masks these fields too, from here on.
    pub(crate) fn hide(&mut self, secrets: &Secrets) {
        let all = self.secrets().union(secrets);
        if all != *self.secrets() {
            let texts = self.calls().flat_map(|call| {
                let results = call.output().into_iter().flat_map(texts);
                [&*call.proposed().args, call.raw_args()]
                    .into_iter()
                    .chain(results)
            });
            let texts = texts.chain([self.context().as_str()]);
            let more = self.header.secret_values.with(&all, texts);
            let header = self.header_mut();
            header.secret_values = more.unwrap_or_else(|| header.secret_values.clone());
            header.secrets = all;
            // The error has been shortened, so a secret in it can no longer be found. Mask all of
            // it.
            header.last_error = header.last_error.take().map(|_| Secrets::MASK.into());
            header.shown_error = None;
        }
    }

    /// Gives a window the secret values of the whole run.
    pub(crate) fn hide_values(&mut self, values: SecretValues) {
        self.header_mut().secret_values = values;
    }

    pub(crate) fn is_window(&self) -> bool {
        self.header.window.is_some()
    }

    fn set_limits(&mut self, limits: &Arc<Limits>) {
        self.header_mut().expires_at = limits
            .max_elapsed_time()
            .map(|span| self.header.created_at.plus(span));
        self.header_mut().limits = limits.clone();
    }

    fn settle(&mut self, settled: &AttemptSettled) {
        let open = self.open_attempts.len();
        self.open_attempts
            .retain(|(_, attempt)| attempt.attempt != settled.attempt);
        let was_settled_as_lost = open == self.open_attempts.len();
        self.usage = self.usage.replacing(settled.reserved, settled.charged);
        let estimated = self.usage.estimated_calls + u64::from(settled.estimated);
        self.usage.estimated_calls = estimated.saturating_sub(was_settled_as_lost.into());
        let mut wasted = self.header.wasted;
        match &settled.end {
            AttemptEnd::Failed { message, .. } => {
                self.note_error(message);
                wasted.estimated_calls += u64::from(settled.estimated);
                self.header_mut().wasted = wasted.reserving(settled.charged);
            }
            AttemptEnd::Answered if wasted.model_calls > 0 => {
                self.header_mut().wasted = Default::default();
            }
            _ => {}
        }
    }

    fn decide(&mut self, decided: &Decided, entry: &Entry) -> Result<(), Impossible> {
        ensure(decided.step == self.step_count(), "a step is out of order")?;
        ensure(self.work() == Work::Decide, "the last step is not over")?;
        self.earlier_failures = self.failures_in_a_row();
        let step = Step::new(decided, entry.position, entry.at);
        self.steps.push(step);
        Ok(())
    }

    fn write_note(&mut self, note: &Note) {
        let mut notes = self
            .header
            .notes
            .get(&note.namespace)
            .cloned()
            .unwrap_or_default();
        if note.value.is_null() {
            notes.remove_mut(&note.key);
        } else {
            notes.insert_mut(note.key.clone(), note.value.clone());
        }
        self.header_mut()
            .notes
            .insert_mut(note.namespace.clone(), notes);
    }

    pub(super) fn note_error(&mut self, error: &str) {
        let short =
            |redactor: Redactor| Arc::<str>::from(shorten_middle(&redactor.text(error), 300));
        let stored = short(self.redactor_of(self.last_step()));
        let has_values = !self.header.secret_values.is_empty();
        let shown = has_values
            .then(|| short(self.redactor()))
            .filter(|shown| *shown != stored);
        let header = self.header_mut();
        (header.last_error, header.shown_error) = (Some(stored), shown);
    }

    pub(super) fn ensure_may_start(&self) -> Result<(), Impossible> {
        let held = self.header.holder.is_some() && self.header.pause.is_none();
        ensure(
            held || self.header.window.is_some(),
            "the run is not running",
        )
    }

    pub(super) fn current_step(&mut self) -> Result<&mut Step, Impossible> {
        self.steps.last_mut().ok_or("there is no step")
    }
}

/// Effects in the world, and what outlasts the run, are recorded even after it has ended.
fn may_follow_end(event: &Event) -> bool {
    match event {
        Event::CallFinished(finished) => finished.late,
        Event::ApprovalRequested(request) => request.terms.is_interruption(),
        Event::CallResolved(_)
        | Event::ApproversChanged(_)
        | Event::CallRepeated(_)
        | Event::AttemptSettled(_)
        | Event::ApprovalRevoked(_) => true,
        _ => false,
    }
}

/// Active time advances only with events that the holder alone writes. An operator's command may
/// come long after a holder died.
fn shows_holder_at_work(event: &Event) -> bool {
    match event {
        Event::AttemptSettled(settled) => settled.end != AttemptEnd::Lost,
        Event::CallFinished(finished) => !finished.late,
        Event::AttemptReserved(_)
        | Event::Decided(_)
        | Event::DecisionRefused(_)
        | Event::CallJudged(_)
        | Event::CallStarted(_)
        | Event::LeaseReleased(_) => true,
        _ => false,
    }
}

/// Whether the event resets the count of crashes: the run has made progress, or a person has
/// resumed it.
fn resets_crash_count(event: &Event) -> bool {
    matches!(
        event,
        Event::Decided(_) | Event::CallFinished(_) | Event::LeaseReleased(_) | Event::Resumed(_)
    )
}
