//! `runs`: the list.

use clap::Args;
use stepgate_core::{Reader, RunSummary, Timestamp};

use super::flags::{Filters, Paging};
use super::report::Report;
use crate::context::Context;
use crate::display;
use crate::exit::{Exit, Result};
use crate::terminal;

/// How many runs a person is shown unless they ask for more. A script gets them all.
const SCREENFUL: usize = 50;

#[derive(Debug, Args)]
pub(super) struct Runs {
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    filters: Filters,
}

impl Runs {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let reader = context.reader().await?;
        let mut query = self.filters.query(Timestamp::now());
        query.newest_first = true;
        let usual = if context.json { usize::MAX } else { SCREENFUL };
        let limit = self.paging.limit.unwrap_or(usual);

        let one_more = Paging {
            limit: Some(limit.saturating_add(1)),
            ..self.paging
        };
        let mut runs = one_more.runs(&reader, query).await?;
        let has_more = runs.len() > limit;
        runs.truncate(limit);
        if runs.is_empty() && !has_more && !context.json {
            terminal::remark("No runs.");
        }
        print_list(context, &reader, runs).await?;
        if has_more && limit > 0 {
            terminal::remark(format!(
                "There are more: add --offset {}",
                self.paging.offset + limit
            ));
        }
        Ok(Exit::Done)
    }
}

pub(super) async fn print_list(
    context: &Context,
    reader: &Reader,
    runs: Vec<RunSummary>,
) -> Result<()> {
    if context.json {
        terminal::print_json(&Report::briefs(runs, reader).await?)?;
    } else if !runs.is_empty() {
        let rows = display::run::list(&runs, Timestamp::now());
        terminal::print(rows.into_iter().map(terminal::fitted))?;
    }
    Ok(())
}
