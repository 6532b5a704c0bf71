//! `events`: a run's journal, as it is stored but for its secrets.

use clap::Args;
use stepgate_core::RunId;
use stepgate_core::journal::EventView;
use stepgate_core::store::{Page, Record, Watch};

use super::flags::Paging;
use crate::context::{Context, POLL, find_run};
use crate::exit::{Exit, Result};
use crate::terminal::{self, Line, Pipe, Tone};

#[derive(Debug, Args)]
pub(super) struct Events {
    /// The run's id, or a prefix of it
    run: RunId,
    /// Keep printing until the run ends
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    paging: Paging,
}

impl Events {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let reader = context.reader().await?;
        let id = find_run(&reader, &self.run).await?;
        let mut watch = if self.follow {
            reader.watch()
        } else {
            Watch::default()
        };
        let mut offset = self.paging.offset;
        let end = offset.saturating_add(self.paging.limit.unwrap_or(usize::MAX));
        while offset < end {
            // Check the status before reading, so that the run's final events are not missed.
            let expects_more = self.follow && !reader.summary(&id).await?.status.is_final();
            let records = reader.events(&id, Page::new(offset, end - offset)).await?;
            for record in &records {
                let text = || [terminal::fitted(line(record))];
                if context.print(&EventView::new(&id, record), text)? == Pipe::Closed {
                    return Ok(Exit::Done);
                }
            }
            match records.last() {
                Some(last) => offset = usize::try_from(last.position).unwrap_or(usize::MAX),
                None if expects_more => _ = watch.wait(POLL).await,
                None => break,
            }
        }
        Ok(Exit::Done)
    }
}

fn line(record: &Record) -> Line {
    let place = format!("{:>4}  {:.23}Z  ", record.position, record.at);
    Line::new(Tone::Faint, place)
        .with(Tone::Strong, format!("{:<18}  ", record.kind))
        .plain(String::from_utf8_lossy(&record.payload))
}
