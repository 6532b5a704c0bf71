//! `approvals`: what waits for a person.

use std::collections::HashSet;

use clap::Args;
use stepgate_core::store::{StoreError, Watch};
use stepgate_core::{
    Approval, ApprovalStatus, ApprovalView, Digest, Error, Operator, Reader, RunId, Timestamp,
};

use super::flags::{Actor, Paging};
use super::report::{acknowledge, pending};
use crate::context::{Context, POLL, find_run};
use crate::dialogue::{Closed, Dialogue};
use crate::display::{approval, next};
use crate::exit::{Exit, Result};
use crate::terminal::{self, Keyboard, Line, Pipe, Signals};

#[derive(Debug, Args)]
pub(super) struct Approvals {
    /// Only those of this run
    run: Option<RunId>,
    /// Keep showing new approvals, and on a terminal ask about each
    #[arg(short, long, conflicts_with_all = ["limit", "offset"])]
    watch: bool,
    #[command(flatten)]
    actor: Actor,
    #[command(flatten)]
    paging: Paging,
}

impl Approvals {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let context = &context.literally();
        match Keyboard::attached() {
            Some(keyboard) if self.watch && !context.json => {
                self.prompt_for_each(context, keyboard).await?
            }
            _ if self.watch => self.follow(context).await?,
            _ => self.list(context).await?,
        }
        Ok(Exit::Done)
    }

    async fn list(&self, context: &Context) -> Result<()> {
        let hooks = self.hooks_beside(context).await;
        let (inbox, hooks) = match (self.inbox(context, false).await, hooks) {
            (Err(_), Some(hooks)) if missing_database(context).await?.is_some() => (hooks, None),
            (own, hooks) => (own?, hooks),
        };
        let context = &inbox.context;
        let read = async |paging| inbox.read(paging).await;
        let (approvals, more) = self.paging.first_page(context.json, read).await?;
        if context.json {
            terminal::print_json(&approvals)?;
        } else if approvals.is_empty() && more.is_none() {
            terminal::remark("Nothing is waiting for approval.");
        } else {
            let entries = Vec::from_iter(approvals.iter().map(|asked| entry(asked, context)));
            terminal::print(entries.join(&Line::default()))?;
        }
        more.into_iter().for_each(terminal::remark);
        if let Some(hooks) = hooks
            && !hooks.read(Paging::default()).await?.is_empty()
        {
            let command = hooks.context.advice().command("approvals");
            terminal::remark(format!("Calls wait in your own database too: {command}"));
        }
        Ok(())
    }

    async fn follow(&self, context: &Context) -> Result<()> {
        let mut inboxes = Inboxes::default();
        loop {
            for inbox in inboxes.refresh(self, context, false).await? {
                for approval in inbox.arrivals().await? {
                    let text =
                        || [entry(&approval, &inbox.context), vec![Line::default()]].concat();
                    if context.print(&approval, text)? == Pipe::Closed {
                        return Ok(());
                    }
                }
            }
            inboxes.wait().await;
        }
    }

    async fn prompt_for_each(&self, context: &Context, mut keyboard: Keyboard) -> Result<()> {
        super::decide::refuse_tools()?;
        let mut inboxes = Inboxes::default();
        while inboxes.refresh(self, context, true).await?.next().is_none() {
            inboxes.wait().await;
        }
        let (signals, by) = (&mut Signals::catch()?, &self.actor.name());
        terminal::remark("Watching for approvals. Press Ctrl-C to stop.");
        loop {
            for inbox in inboxes.refresh(self, context, true).await? {
                let (arrivals, reader) = (inbox.arrivals().await?, &inbox.reader);
                for (listed, operator) in arrivals.iter().zip(inbox.operator.iter().cycle()) {
                    let Some(approval) = verified(reader, listed).await? else {
                        continue;
                    };
                    let mut dialogue = Dialogue {
                        keyboard: &mut keyboard,
                        signals,
                        operator,
                        by,
                    };
                    match dialogue.decide(&approval).await? {
                        Closed::Left => return Ok(()),
                        Closed::Deferred => {}
                        Closed::Settled => {
                            let run = reader.run(&approval.run).await?;
                            let done = decision(run.approval(approval.id).map(Approval::status));
                            acknowledge(done, run.summary(), reader, &inbox.context).await?;
                        }
                    }
                }
            }
            tokio::select! {
                () = inboxes.wait() => {}
                () = signals.next() => return Ok(()),
            }
        }
    }

    async fn inbox(&self, context: &Context, to_decide: bool) -> Result<Inbox> {
        let operator = if to_decide {
            Some(context.operator().await?)
        } else {
            None
        };
        let reader = match &operator {
            Some(operator) => operator.reader(),
            None => context.reader().await?,
        };
        let run = match &self.run {
            Some(name) => Some(find_run(&reader, name).await?),
            None => None,
        };
        Ok(Inbox {
            context: context.clone(),
            watch: reader.watch(),
            reader,
            operator,
            run,
            seen: HashSet::new(),
        })
    }

    /// The context of the hooks' database, if that is not the one of `context`. A coding agent in this folder
    /// records its calls there.
    fn other_context(&self, context: &Context) -> Option<Context> {
        let place = |context: &Context| {
            let database = context
                .database(context.config_if_any().ok()?.as_ref())
                .ok()?;
            Some(
                database
                    .file()
                    .and_then(|it| std::path::absolute(it).ok())
                    .ok_or(database.to_string()),
            )
        };
        context
            .of_hooks()
            .filter(|hooks| self.run.is_none() && place(hooks) != place(context))
    }

    async fn hooks_beside(&self, context: &Context) -> Option<Inbox> {
        self.inbox(&self.other_context(context)?, false).await.ok()
    }
}

async fn missing_database(context: &Context) -> Result<Option<StoreError>> {
    let database = context.database(context.config_if_any()?.as_ref())?;
    let error = database.open_read_only().await.err();
    Ok(error.filter(|error| matches!(error, StoreError::Missing(_))))
}

/// What a watcher looks at. The first run, proxy or hook makes each database, and a watcher may start before.
#[derive(Default)]
struct Inboxes {
    own: Option<Inbox>,
    of_hooks: Option<Inbox>,
    has_reported: bool,
}

impl Inboxes {
    async fn refresh(
        &mut self,
        command: &Approvals,
        context: &Context,
        to_decide: bool,
    ) -> Result<impl Iterator<Item = &mut Inbox>> {
        if self.of_hooks.is_none()
            && let Some(hooks) = command.other_context(context)
        {
            self.of_hooks = command.inbox(&hooks, to_decide).await.ok();
        }
        if self.own.is_none() {
            match missing_database(context)
                .await?
                .filter(|_| command.run.is_none())
            {
                None => self.own = Some(command.inbox(context, to_decide).await?),
                Some(_) if self.has_reported || self.of_hooks.is_some() => {}
                Some(missing) => terminal::remark(format!(
                    "So far {missing}. Waiting for a run, a proxy or a hook."
                )),
            }
            self.has_reported = true;
        }
        Ok(self.own.iter_mut().chain(&mut self.of_hooks))
    }

    async fn wait(&mut self) {
        match self.own.as_mut().or(self.of_hooks.as_mut()) {
            Some(inbox) => _ = inbox.watch.wait(POLL).await,
            None => tokio::time::sleep(POLL).await,
        }
    }
}

/// Lists pending approvals, and remembers which it has already reported.
struct Inbox {
    context: Context,
    reader: Reader,
    watch: Watch,
    /// There is one if a person decides here.
    operator: Option<Operator>,
    run: Option<RunId>,
    seen: HashSet<Digest>,
}

impl Inbox {
    async fn read(&self, paging: Paging) -> std::result::Result<Vec<ApprovalView>, Error> {
        paging
            .read(async |page| self.reader.approvals(self.run.as_ref(), page).await)
            .await
    }

    async fn arrivals(&mut self) -> Result<Vec<ApprovalView>> {
        let mut approvals = self.read(Paging::default()).await?;
        let pending = approvals.iter().map(|approval| approval.hash).collect();
        let seen = std::mem::replace(&mut self.seen, pending);
        approvals.retain(|approval| !seen.contains(&approval.hash));
        Ok(approvals)
    }
}

/// Reloads an approval from its run's verified journal, because the list comes from index rows that no
/// hash covers. Returns `None` if it is no longer pending.
async fn verified(reader: &Reader, listed: &ApprovalView) -> Result<Option<ApprovalView>> {
    match reader.run(&listed.run).await {
        Err(error @ (Error::Damaged(_) | Error::NotFound(_))) => {
            terminal::warn(error);
            Ok(None)
        }
        run => Ok(pending(&run?)
            .into_iter()
            .find(|approval| approval.hash == listed.hash)),
    }
}

/// What to call the answer that left an approval with this status.
fn decision(status: Option<ApprovalStatus>) -> &'static str {
    match status {
        Some(ApprovalStatus::Granted | ApprovalStatus::Spent) => "Approved",
        Some(ApprovalStatus::Rejected) => "Rejected, so the call will not run",
        Some(ApprovalStatus::Resolved) => "Resolved",
        Some(ApprovalStatus::Expired) => "Expired",
        _ => "Recorded",
    }
}

fn entry(asked: &ApprovalView, context: &Context) -> Vec<Line> {
    let mut lines = approval::request(asked, Timestamp::now());
    lines.extend(next::lines(&context.advice().for_approval(asked)));
    lines
}
