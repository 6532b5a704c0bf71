//! `approvals`: what waits for a person.

use std::collections::HashSet;

use clap::Args;
use stepgate_core::store::StoreError;
use stepgate_core::{ApprovalView, Digest, Error, Reader, RunId, Timestamp};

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
    /// Go on showing new ones, and on a terminal ask about each
    #[arg(short, long, conflicts_with_all = ["limit", "offset"])]
    watch: bool,
    #[command(flatten)]
    actor: Actor,
    #[command(flatten)]
    paging: Paging,
}

impl Approvals {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        if self.watch && self.run.is_none() {
            await_database(context).await?;
        }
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
        let inbox = self.inbox(context.reader().await?).await?;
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
        Ok(())
    }

    async fn follow(&self, context: &Context) -> Result<()> {
        let mut inbox = self.inbox(context.reader().await?).await?;
        let mut watch = inbox.reader.watch();
        loop {
            for approval in inbox.arrivals().await? {
                let text = || [entry(&approval, context), vec![Line::default()]].concat();
                if context.print(&approval, text)? == Pipe::Closed {
                    return Ok(());
                }
            }
            watch.wait(POLL).await;
        }
    }

    async fn prompt_for_each(&self, context: &Context, mut keyboard: Keyboard) -> Result<()> {
        super::decide::refuse_tools()?;
        let operator = &context.operator().await?;
        let reader = operator.reader();
        let mut inbox = self.inbox(reader.clone()).await?;
        let mut watch = reader.watch();
        let (signals, by) = (&mut Signals::catch()?, &self.actor.name());
        let mut dialogue = Dialogue {
            keyboard: &mut keyboard,
            signals,
            operator,
            by,
        };
        terminal::remark("Watching for approvals. Press Ctrl-C to stop.");
        loop {
            for listed in inbox.arrivals().await? {
                let Some(approval) = verified(&reader, &listed).await? else {
                    continue;
                };
                match dialogue.decide(&approval).await? {
                    Closed::Left => return Ok(()),
                    Closed::Deferred => {}
                    Closed::Settled => {
                        let run = reader.summary(&approval.run).await?;
                        acknowledge("Settled", run, &reader, context).await?;
                    }
                }
            }
            tokio::select! {
                _ = watch.wait(POLL) => {}
                () = dialogue.signals.next() => return Ok(()),
            }
        }
    }

    async fn inbox(&self, reader: Reader) -> Result<Inbox> {
        let run = match &self.run {
            Some(name) => Some(find_run(&reader, name).await?),
            None => None,
        };
        Ok(Inbox {
            reader,
            run,
            seen: HashSet::new(),
        })
    }
}

/// Waits for the config's database to exist. The first run, proxy or hook creates it, and a watcher may
/// start before that.
async fn await_database(context: &Context) -> Result<()> {
    let config = context.config_if_any()?;
    let mut has_reported = false;
    while let Err(missing @ StoreError::Missing(_)) =
        crate::context::open_to_read(context.database(config.as_ref())?).await
    {
        if !std::mem::replace(&mut has_reported, true) {
            terminal::remark(format!(
                "So far {missing}. Waiting for a run, a proxy or a hook to make it."
            ));
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// Lists pending approvals, and remembers which it has already reported.
struct Inbox {
    reader: Reader,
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

fn entry(asked: &ApprovalView, context: &Context) -> Vec<Line> {
    let mut lines = approval::request(asked, Timestamp::now());
    lines.extend(next::lines(&context.advice().for_approval(asked)));
    lines
}
