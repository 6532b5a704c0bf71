//! `approve`, `reject` and `resolve`.

use clap::{ArgGroup, Args};
use stepgate_config::Span;
use stepgate_core::{
    AfterRejection, Answer, ApprovalId, ApprovalView, Digest, Json, Operator, Output, Remember,
    Remembering, Resolution, RunId, RunStatus, RunSummary,
};
use stepgate_plan::Check;
use stepgate_process::CommandTool;
use stepgate_view::Source;

use super::flags::Actor;
use super::report::{acknowledge, pending};
use crate::context::{Context, find_run_to_change};
use crate::dialogue::{Closed, Dialogue};
use crate::display::approval::subject;
use crate::display::remembered::tell_latest;
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{self, Keyboard, Signals};

/// Which request is decided, and by whom.
#[derive(Debug, Args)]
struct Target {
    /// The run's id, or a prefix of it
    run: RunId,
    /// Which approval, such as ap_2_0, if the run has several
    #[arg(long, value_name = "ID")]
    approval: Option<ApprovalId>,
    /// The hash of the request that you read; the decision is refused if that has changed
    #[arg(long)]
    hash: Option<Digest>,
    /// A note for the record. If you reject or edit the call, the agent reads it too
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    actor: Actor,
}

impl Target {
    fn answer(&self, hash: Digest) -> Answer {
        let answer = Answer::new(self.actor.name(), hash).with_approval(self.approval);
        match &self.note {
            Some(note) => answer.with_note(note),
            None => answer,
        }
    }

    /// The pending approvals that match `--approval`. It is an error if there are none.
    async fn candidates(&self, operator: &Operator, id: &RunId) -> Result<Vec<ApprovalView>> {
        let mut approvals = pending(&operator.reader().run(id).await?);
        approvals.retain(|approval| self.approval.is_none_or(|named| named == approval.id));
        if approvals.is_empty() {
            return Err(Failure::error(match self.approval {
                Some(name) => format!("run {id} has no pending approval {name}"),
                None => format!("run {id} has no pending approval"),
            }));
        }
        Ok(approvals)
    }

    /// An answer to the request that `--hash` names, or else to the only candidate.
    async fn answer_to_only(&self, operator: &Operator, id: &RunId) -> Result<Answer> {
        if let Some(hash) = self.hash {
            return Ok(self.answer(hash));
        }
        match self.candidates(operator, id).await?.as_slice() {
            [only] => Ok(self.answer(only.hash)),
            several => {
                let name = |asked: &ApprovalView| format!("{} ({})", asked.id, subject(asked));
                let names = Vec::from_iter(several.iter().map(name)).join(", ");
                let problem = format!("run {id} has {} approvals pending", several.len());
                Err(Failure::usage(problem).with_help(format!("name one with --approval: {names}")))
            }
        }
    }
}

#[derive(Debug, Args)]
pub(super) struct Approve {
    #[command(flatten)]
    target: Target,
    /// Approve these arguments in place of the agent's; they are validated and judged anew
    #[arg(long, value_name = "JSON", value_parser = Json::parse)]
    args: Option<Json>,
    /// Also allow later calls like it: `tool`, `command` for the very same arguments, or the values of some
    /// arguments, as in `args.to`
    #[arg(long, value_name = "WHAT", conflicts_with = "args")]
    remember: Option<Remember>,
    /// Remember it for this long in every conversation, as in 8h [default: for this conversation]
    #[arg(long = "for", value_name = "TIME", requires = "remember")]
    span: Option<Span>,
}

impl Approve {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let (operator, id) = operator_for(context, &self.target.run).await?;
        let run = match self.target.hash {
            Some(hash) => Some(self.grant(&operator, &id, hash).await?),
            None => self.ask(context, &operator, &id).await?,
        };
        let Some(run) = run else {
            terminal::remark("Nothing was approved.");
            return Ok(Exit::Waiting);
        };
        let done = if self.args.is_some() {
            "Edited"
        } else {
            "Approved"
        };
        if self.remember.is_some() {
            tell_latest(&operator.reader(), &id).await?;
        }
        let waits_for_agent = Source::is_single_call(&run) && run.status == RunStatus::Queued;
        let exit = acknowledge(done, run, &operator.reader(), context).await?;
        if waits_for_agent && !context.json {
            terminal::remark(
                "The call runs now if the agent is still waiting, or else when it asks again.",
            );
        }
        Ok(exit)
    }

    /// Asks about each candidate. Returns the run after the last grant, or `None` if nothing was
    /// granted.
    async fn ask(
        &self,
        context: &Context,
        operator: &Operator,
        id: &RunId,
    ) -> Result<Option<RunSummary>> {
        let Some(keyboard) = &mut Keyboard::attached() else {
            let list = context.advice().command(&format!("approvals {id}"));
            let problem = "without a terminal, `approve` needs the --hash of the request";
            let help = format!("`{list}` shows each request with its hash");
            return Err(Failure::usage(problem).with_help(help));
        };
        let (signals, by) = (&mut Signals::catch()?, &self.target.actor.name());
        let mut dialogue = Dialogue {
            keyboard,
            signals,
            operator,
            by,
        };
        let mut run = None;
        for approval in self.target.candidates(operator, id).await? {
            match dialogue.confirm(&approval, self.args.as_ref()).await? {
                Ok(()) => run = Some(self.grant(operator, id, approval.hash).await?),
                Err(Closed::Left) => break,
                Err(Closed::Deferred | Closed::Settled) => {}
            }
        }
        Ok(run)
    }

    async fn grant(&self, operator: &Operator, id: &RunId, hash: Digest) -> Result<RunSummary> {
        let remembering = self.remember.clone().map(Remembering::new);
        let remembering = remembering.map(|it| it.everywhere_for(self.span.map(|span| span.0)));
        let answer = self.target.answer(hash).remembering(remembering);
        Ok(match &self.args {
            Some(args) => operator.edit(id, &answer, args.as_written()).await?,
            None => operator.approve(id, &answer).await?,
        })
    }
}

#[derive(Debug, Args)]
pub(super) struct Reject {
    #[command(flatten)]
    target: Target,
    /// Tell the agent and let the run go on
    #[arg(long = "continue")]
    go_on: bool,
}

impl Reject {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let (operator, id) = operator_for(context, &self.target.run).await?;
        let answer = self.target.answer_to_only(&operator, &id).await?;
        let then = if self.go_on {
            AfterRejection::Continue
        } else {
            AfterRejection::EndRun
        };
        let run = operator.reject(&id, &answer, then).await?;
        acknowledge("Rejected", run, &operator.reader(), context).await
    }
}

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("finding").required(true))]
pub(super) struct Resolve {
    /// The call took effect
    #[arg(long, group = "finding")]
    happened: bool,
    /// The call had no effect, and no longer can
    #[arg(long, group = "finding")]
    not_happened: bool,
    /// The result to give the agent
    #[arg(long, value_name = "JSON", value_parser = Json::parse, conflicts_with = "not_happened")]
    result: Option<Json>,
    #[command(flatten)]
    target: Target,
}

impl Resolve {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let (operator, id) = operator_for(context, &self.target.run).await?;
        let answer = self.target.answer_to_only(&operator, &id).await?;
        let resolution = match self.result {
            Some(result) => Resolution::HappenedWith(Output::from_value(result)),
            None if self.happened => Resolution::Happened,
            None => Resolution::NotHappened,
        };
        let run = operator.resolve(&id, &answer, resolution).await?;
        acknowledge("Resolved", run, &operator.reader(), context).await
    }
}

/// An operator, and the id of the run that a person has named for it to change.
pub(super) async fn operator_for(context: &Context, name: &RunId) -> Result<(Operator, RunId)> {
    refuse_tools()?;
    let operator = context.operator().await?;
    let id = find_run_to_change(&operator.reader(), name).await?;
    Ok((operator, id))
}

/// Fails if this process was started by a tool or a check, so that an agent cannot approve or control
/// runs by calling `stepgate`. This is not a sandbox: a tool that can write to the database can do
/// anything.
pub(super) fn refuse_tools() -> Result<()> {
    let mut marks = [CommandTool::KEY_VARIABLE, Check::NAME_VARIABLE].into_iter();
    match marks.find(|name| std::env::var_os(name).is_some()) {
        Some(mark) => Err(Failure::error(format!(
            "a tool cannot decide an approval or control a run, and {mark} shows that this command runs inside a tool"
        ))),
        None => Ok(()),
    }
}
