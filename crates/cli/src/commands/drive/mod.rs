//! What `run` and `resume` share: watching a run, asking in place, and stopping on request.

mod children;
mod watch;

use std::io::{self, IsTerminal};

use clap::Args;
use stepgate_config::Config;
use stepgate_core::{
    Attach, Digest, Driver, Error, NewRun, Run, RunHandle, RunId, RunStatus, Timestamp, WaitingFor,
};
use stepgate_debug::Debugger;
use tokio::time::sleep;

use super::flags::Actor;
use super::report::{Report, pending};
use crate::context::{Context, POLL};

use crate::dialogue::{Closed, Dialogue};
use crate::display::speech::quoted;
use crate::display::{self, approval};
use crate::exit::{Exit, Result};
use crate::notify::Notifier;
use crate::progress::Progress;
use crate::terminal::{self, Keyboard, Line, Signals, prose};

#[derive(Debug, Args)]
pub(super) struct DriveOptions {
    /// Never ask, even on a terminal
    #[arg(long)]
    no_input: bool,
    /// Show no progress
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    pub(super) actor: Actor,
}

impl DriveOptions {
    pub(super) fn may_ask(&self) -> bool {
        !self.no_input && Keyboard::attached().is_some()
    }
}

/// One process's turn at driving one run.
pub(super) struct Drive<'a> {
    context: &'a Context,
    driver: Driver,
    debugger: Option<Debugger>,
    by: String,
    is_quiet: bool,
    keyboard: Option<Keyboard>,
    signals: Signals,
    progress: Progress,
    notifier: Notifier,
    groups: stepgate_core::Groups,
    began: Timestamp,
    has_asked: bool,
    is_stopping: bool,
    /// The approvals that the person has put off.
    deferred: Vec<Digest>,
}

impl<'a> Drive<'a> {
    pub(super) fn new(
        context: &'a Context,
        config: &Config,
        driver: Driver,
        debugger: Option<Debugger>,
        options: &DriveOptions,
    ) -> Result<Self> {
        let mut progress = Progress::new(options.quiet);
        if let Some(caveat) = config.model().and_then(|model| model.caveat()) {
            progress.remark(caveat);
        }
        Ok(Self {
            context,
            driver,
            debugger,
            by: options.actor.name(),
            is_quiet: options.quiet,
            keyboard: Keyboard::attached().filter(|_| !options.no_input),
            signals: Signals::catch()?,
            progress,
            notifier: Notifier::of(config)?,
            groups: config.groups(),
            began: Timestamp::now(),
            has_asked: false,
            is_stopping: false,
            deferred: Vec::new(),
        })
    }

    pub(super) async fn start(self, run: NewRun) -> Result<Exit> {
        let handle = self.driver.spawn(run).await?;
        self.drive_and_ask(&handle.id().clone(), Ok(handle)).await
    }

    /// Resumes a run. With `wait`, it first waits for another process's lease to end.
    pub(super) async fn resume(mut self, id: &RunId, wait: bool) -> Result<Exit> {
        let was_paused = self.driver.gate().reader().summary(id).await?.status == RunStatus::Paused;
        // Lift only a pause that was there at the start, not one that somebody adds during the wait.
        let mut attach = Attach::to(id);
        if was_paused {
            attach = attach.unpause();
        }
        loop {
            let taken = self.driver.spawn_attach(attach.clone()).await;
            if wait && let Err(held @ Error::Held { .. }) = &taken {
                self.progress.remark(format!("Waiting, since {held}"));
                if self.wait_for_lease(id).await? {
                    continue;
                }
            }
            return self.drive_and_ask(id, taken).await;
        }
    }

    /// Waits for the run's lease to end. Returns false if the person gives up first.
    async fn wait_for_lease(&mut self, id: &RunId) -> Result<bool> {
        let reader = self.driver.gate().reader();
        loop {
            tokio::select! {
                () = sleep(POLL) => {}
                () = self.signals.next() => return Ok(false),
            }
            let lease = reader.lease(id).await?;
            if lease.is_none_or(|lease| lease.expires_at <= Timestamp::now()) {
                return Ok(true);
            }
        }
    }

    async fn drive_and_ask(
        mut self,
        id: &RunId,
        mut taken: Result<RunHandle, Error>,
    ) -> Result<Exit> {
        let reader = self.driver.gate().reader();
        loop {
            let stopped = match taken {
                Ok(handle) => self.watch(handle).await,
                Err(error) => Err(error),
            };
            let mut run = match stopped {
                Err(error @ (Error::Held { .. } | Error::LeaseLost(_))) if self.context.json => {
                    terminal::print_json(&Report::of(&reader.run(id).await?, &reader).await?)?;
                    return Err(error.into());
                }
                stopped => stopped?,
            };
            if run.waiting_for() == Some(WaitingFor::Child) {
                self.drive_children(id).await?;
                run = reader.run(id).await?;
                if matches!(run.status(), RunStatus::Queued | RunStatus::Running) {
                    taken = self.reattach(id).await?;
                    continue;
                }
            }
            let Some(closed) = self.ask_for_all(&run).await? else {
                return self.conclude(&run).await;
            };
            if closed != Closed::Settled {
                return self.conclude(&reader.run(id).await?).await;
            }
            taken = self.reattach(id).await?;
        }
    }

    /// Takes the run again after an answer has queued it. If a worker takes it first, this waits, so
    /// that the person still sees how the run ends.
    async fn reattach(&mut self, id: &RunId) -> Result<Result<RunHandle, Error>> {
        loop {
            let taken = self.driver.spawn_attach(id).await;
            let Err(Error::Held { lease, .. }) = &taken else {
                return Ok(taken);
            };
            let remark = format!("{} is now driving the run. Waiting for it", lease.holder);
            self.progress.remark(remark);
            if !self.wait_for_lease(id).await? {
                return Ok(taken);
            }
        }
    }

    /// Asks about the run, or about its descendants until one is answered.
    async fn ask_for_all(&mut self, run: &Run) -> Result<Option<Closed>> {
        let (reader, mut closed) = (self.driver.gate().reader(), self.ask(run).await?);
        if run.waiting_for() == Some(WaitingFor::Child) && self.keyboard.is_some() {
            for child in reader.open_descendants(run.id()).await? {
                if closed.is_none_or(|closed| closed == Closed::Deferred) {
                    closed = self.ask(&reader.run(&child.id).await?).await?.or(closed);
                }
            }
        }
        Ok(closed)
    }

    /// Asks the person at the terminal, if any, for the approval or reply that the run needs.
    async fn ask(&mut self, run: &Run) -> Result<Option<Closed>> {
        let (Some(keyboard), Some(wait @ (WaitingFor::Approval | WaitingFor::Reply))) =
            (&mut self.keyboard, run.waiting_for())
        else {
            return Ok(None);
        };
        self.has_asked = true;
        let operator = self
            .driver
            .gate()
            .operator()
            .with_groups(self.groups.clone());
        let mut dialogue = Dialogue {
            keyboard,
            signals: &mut self.signals,
            operator: &operator,
            by: &self.by,
        };
        if wait == WaitingFor::Reply {
            let unseen = if self.progress.has_shown_last_text(run) {
                ""
            } else {
                last_step_text(run)
            };
            let question = quoted(unseen, terminal::columns(io::stderr()));
            return dialogue.reply(run, question).await.map(Some);
        }

        // Return after one answer, so that the run goes on and the person sees the result before the
        // next.
        for approval in pending(run) {
            if self.deferred.contains(&approval.hash) {
                continue;
            }
            match dialogue.decide(&approval).await? {
                Closed::Deferred => self.deferred.push(approval.hash),
                closed => return Ok(Some(closed)),
            }
        }
        Ok(Some(Closed::Deferred))
    }

    /// Prints the result or the question, where the run stands, and what to do next.
    async fn conclude(self, run: &Run) -> Result<Exit> {
        if let Some(debugger) = self.debugger.as_ref().filter(|_| run.status().is_final()) {
            debugger.detach().await?;
        }
        let report = Report::of(run, &self.driver.gate().reader()).await?;
        self.context.print(&report, || self.output(run))?;

        let exit = Exit::for_run(run.status());
        if !(self.is_quiet && exit == Exit::Done) {
            for unseen in report.approvals.iter().filter(|_| !self.has_asked) {
                terminal::tell_after_gap(approval::request(unseen, Timestamp::now()));
            }
            terminal::tell_after_gap(display::run::ending(&report.summary));
            terminal::tell(report.children.iter().map(display::run::child));
            terminal::tell(report.next(self.context));
        }
        if !self.has_asked {
            self.notifier.notify_waits(run, self.began).await;
            for child in report.children.iter().filter(|child| child.need.is_some()) {
                let child = self.driver.gate().reader().run(&child.id).await?;
                self.notifier.notify_waits(&child, self.began).await;
            }
        }
        Ok(exit)
    }

    /// The run's result or question, unless the screen that it would go to already shows it.
    fn output(&self, run: &Run) -> Vec<Line> {
        let is_one_screen = io::stdout().is_terminal() && io::stderr().is_terminal();
        let has_streamed = is_one_screen && self.progress.has_shown_last_text(run);
        let was_prompted = is_one_screen && self.has_asked;
        match (run.result(), run.waiting_for()) {
            (Some(result), _) if has_streamed && result.value() == last_step_text(run) => {
                Vec::new()
            }
            (Some(_), _) => display::value(&run.summary().result),
            (None, Some(WaitingFor::Reply)) if !(has_streamed || was_prompted) => {
                prose(&run.mask(last_step_text(run))).collect()
            }
            (None, _) => Vec::new(),
        }
    }
}

fn last_step_text(run: &Run) -> &str {
    run.last_step().map_or("", |step| step.decision().text())
}
