//! A run at work, on stderr: what the agent says as it says it, and each call as it ends.

use std::collections::{HashMap, HashSet};
use std::io;
use std::time::Instant;

use stepgate_core::journal::{AttemptEnd, Event};
use stepgate_core::model::Delta;
use stepgate_core::{Action, Call, CallId, CallStatus, Effect, Run, RunId, RunStatus, Update};

use crate::display::speech::{Speech, quoted};
use crate::display::{counted, roughly, run, step};
use crate::terminal::{self, Line, Tone};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

/// What is on the line that the cursor is on.
#[derive(Debug)]
enum Cursor {
    Clear,
    Spinner,
    Speech(Speech),
}

#[derive(Debug)]
pub(crate) struct Progress {
    is_quiet: bool,
    cursor: Cursor,
    /// The run as it last stood, and since when.
    latest: Option<(Run, Instant)>,
    frame: usize,
    shown: HashMap<(RunId, CallId), CallStatus>,
    spawned: HashSet<(RunId, CallId)>,
    /// The children that are at work, as they last stood.
    children: HashMap<RunId, Run>,
    /// Whether any of the reply to the current request has been shown.
    has_streamed: bool,
    streamed_step: Option<usize>,
    /// How many attempts in a row have failed.
    failures: usize,
    /// Whether the last of them has ended and the next has not begun.
    is_backing_off: bool,
}

impl Progress {
    pub(crate) fn new(is_quiet: bool) -> Self {
        Self {
            is_quiet,
            cursor: Cursor::Clear,
            latest: None,
            frame: 0,
            shown: HashMap::new(),
            spawned: HashSet::new(),
            children: HashMap::new(),
            has_streamed: false,
            streamed_step: None,
            failures: 0,
            is_backing_off: false,
        }
    }

    pub(crate) fn update(&mut self, update: Update) {
        match update {
            Update::Event { entry, run, .. } => {
                self.event(&entry.event, &run);
                self.latest = Some((*run, Instant::now()));
            }
            Update::Delta(Delta::Text(text)) if self.may_stream() => self.stream(&text),
            Update::Missed(count) => self.remark(format!("{} not shown", counted(count, "update"))),
            _ => {}
        }
    }

    /// Several children work at once, so only their calls and setbacks are shown, each under its name.
    pub(crate) fn update_of_child(&mut self, update: Update) {
        let Update::Event { entry, run, .. } = update else {
            return;
        };
        if let Event::DecisionRefused(refused) = &entry.event {
            self.show_of(&run, |_| step::setback(&run.mask(&refused.feedback)));
        } else if let Event::RunEnded(_) = &entry.event {
            let summary = run.summary();
            let result = |columns| {
                run.result().map(|_| {
                    Line::new(Tone::Faint, &summary.result)
                        .indented(2)
                        .clipped(columns)
                })
            };
            self.show_of(&run, |columns| {
                run::ending(&summary)
                    .into_iter()
                    .chain(result(columns))
                    .collect()
            });
        } else if let Some(call) = entry.event.call().and_then(|id| run.call(id)) {
            self.call(&run, call);
        }
        match run.status() {
            RunStatus::Running => self.children.insert(run.id().clone(), *run),
            _ => self.children.remove(run.id()),
        };
    }

    /// `lines` is given the columns that are left beside a child's name.
    fn show_of(&mut self, run: &Run, lines: impl FnOnce(usize) -> Vec<Line>) {
        let name = run
            .role()
            .map(|role| format!("  {role} │ "))
            .unwrap_or_default();
        let name = Line::new(Tone::Faint, name);
        let lines = lines(columns().saturating_sub(name.width()));
        self.show(lines.into_iter().map(|line| name.clone().join(line)));
    }

    /// Moves the spinner on, where the terminal allows one.
    pub(crate) fn tick(&mut self) {
        let Some((run, since)) = &self.latest else {
            return;
        };
        if self.is_quiet || matches!(self.cursor, Cursor::Speech(_)) || !terminal::can_redraw() {
            return;
        }
        let tools: Vec<_> = executing(run).map(Call::tool).collect();
        let activity = match tools.is_empty() {
            true if self.is_backing_off => format!("waiting to make attempt {}", self.failures + 1),
            true if awaits_checks(run) => "checking the result".to_owned(),
            true => "waiting for the model".to_owned(),
            false => format!("running {}", tools.join(", ")),
        };
        self.frame = (self.frame + 1) % SPINNER.len();
        let status = Line::new(Tone::Command, SPINNER[self.frame])
            .faint(format!(" {activity} · {}", roughly(since.elapsed())));
        terminal::erase_line();
        terminal::tell_part(&status.clipped(columns() - 1));
        self.cursor = Cursor::Spinner;
    }

    /// Leaves the cursor at the start of an empty line.
    pub(crate) fn clear(&mut self) {
        match std::mem::replace(&mut self.cursor, Cursor::Clear) {
            Cursor::Clear => {}
            Cursor::Spinner => terminal::erase_line(),
            Cursor::Speech(speech) => terminal::tell(speech.finish()),
        }
    }

    /// The tool of the mutation that is in flight.
    pub(crate) fn mutation(&self) -> Option<&str> {
        let runs = self.latest.iter().map(|(run, _)| run);
        (runs.chain(self.children.values()).flat_map(executing))
            .find(|call| call.effect().is_some_and(Effect::is_mutation))
            .map(Call::tool)
    }

    /// Whether the text of the run's last step is already on stderr.
    pub(crate) fn has_shown_last_words(&self, run: &Run) -> bool {
        run.last_step()
            .is_some_and(|step| self.streamed_step == Some(step.index()))
    }

    pub(crate) fn remark(&mut self, text: impl std::fmt::Display) {
        self.show([Line::new(Tone::Faint, text)]);
    }

    fn show(&mut self, lines: impl IntoIterator<Item = Line>) {
        if !self.is_quiet {
            self.clear();
            terminal::tell(lines);
        }
    }

    fn event(&mut self, event: &Event, run: &Run) {
        match event {
            Event::RunStarted(_) => self.remark(format!("Run {} started", run.id())),
            Event::LeaseTaken(lease) if lease.takeover => {
                self.remark("Taking over from a process whose lease has lapsed")
            }
            Event::AttemptReserved(_) => {
                self.has_streamed = false;
                self.is_backing_off = false;
            }
            Event::AttemptSettled(attempt) => {
                self.clear();
                if let AttemptEnd::Failed { message, .. } = &attempt.end {
                    self.failures += 1;
                    self.is_backing_off = true;
                    self.show(step::setback(&format!(
                        "Attempt {} failed: {}",
                        self.failures,
                        run.mask(message)
                    )));
                } else {
                    self.failures = 0;
                }
            }
            Event::Decided(decided) if self.has_streamed => {
                self.streamed_step = Some(decided.step);
                self.clear();
            }
            // The text of any other action is the run's result or question, which goes to stdout.
            Event::Decided(decided) if matches!(decided.decision.action(), Action::Calls(_)) => {
                let step = run.step(decided.step).map(|step| run.view_step(step));
                self.show(step.iter().flat_map(|step| quoted(&step.text, columns())));
            }
            Event::DecisionRefused(refused) => {
                self.show(step::setback(&run.mask(&refused.feedback)))
            }

            Event::Steered(message) => {
                self.remark(format!("{} says: {}", message.by, run.mask(&message.text)))
            }
            _ => {
                // It may change a call's result and leave its status.
                if let Event::CallInjected(injected) = event {
                    self.shown.remove(&(run.id().clone(), injected.call));
                }
                if let Some(call) = event.call().and_then(|id| run.call(id)) {
                    self.call(run, call);
                }
            }
        }
    }

    /// `call` is as its whole commit left it, so several events may bring the same news.
    fn call(&mut self, run: &Run, call: &Call) {
        use CallStatus::{AwaitingApproval, Executing, Proposed};
        let is_under_way = matches!(call.status(), Proposed | AwaitingApproval | Executing);
        let before = self
            .shown
            .insert((run.id().clone(), call.id()), call.status());
        let has_spawned =
            call.child().is_some() && self.spawned.insert((run.id().clone(), call.id()));
        if has_spawned || (before != Some(call.status()) && !is_under_way) {
            self.show_of(run, |columns| step::call(&run.view_call(call), columns));
        }
    }

    /// A secret may come in pieces that cannot be masked, so such a run's text is shown once it is whole.
    fn may_stream(&self) -> bool {
        !self.is_quiet && !(self.latest.as_ref()).is_some_and(|(run, _)| run.has_secret_values())
    }

    fn stream(&mut self, text: &str) {
        if !matches!(self.cursor, Cursor::Speech(_)) {
            self.clear();
            self.cursor = Cursor::Speech(Speech::new(columns()));
        }
        if let Cursor::Speech(speech) = &mut self.cursor {
            terminal::tell_rows(&speech.push(text));
        }
        self.has_streamed = true;
    }
}

fn executing(run: &Run) -> impl Iterator<Item = &Call> {
    let calls = run.last_step().into_iter().flat_map(|step| step.calls());
    calls.filter(|call| call.status() == CallStatus::Executing)
}

fn awaits_checks(run: &Run) -> bool {
    run.last_step().is_some_and(|step| {
        let claims = matches!(
            step.decision().action(),
            Action::Complete | Action::CompleteWith(_)
        );
        claims && step.feedback().is_none()
    })
}

fn columns() -> usize {
    terminal::columns(io::stderr())
}
