//! `check --against-open`: what deploying a config would do to the runs that are open.

use stepgate_config::{Config, OpenRuns};
use stepgate_core::ToolSpec;

use crate::context::Context;
use crate::display::counted;
use crate::exit::{Failure, Result};
use crate::terminal::{Line, Tone, section, table};

pub(super) async fn check(
    context: &Context,
    config: &Config,
    tools: &[ToolSpec],
    other_agents: &[String],
) -> Result<OpenRuns> {
    let reader = context.reader_under(Some(config)).await?;
    if let (_, Some(_)) = context.database(Some(config))?.open_read_only().await? {
        return Err(Failure::error(
            "the open runs are not in this database any more",
        ));
    }
    let tools = tools.iter().cloned().collect();
    Ok(OpenRuns::under(config, &tools, &reader, other_agents).await?)
}

pub(super) fn lines(open: &OpenRuns) -> Vec<Line> {
    let runs = counted(open.runs, "open run");
    let verdict = match open.harms.len() {
        0 => Line::new(Tone::Good, "✓ ")
            .plain(format!("It voids no approval and blocks nothing in {runs}")),
        harms => Line::new(Tone::Bad, "✗ ").plain(format!(
            "It would upset {} in {runs}",
            counted(harms, "thing")
        )),
    };
    let rows = table(open.harms.iter().map(|harm| {
        vec![
            Line::new(Tone::Strong, &harm.run),
            Line::new(Tone::Attention, harm.kind),
            Line::new(Tone::Plain, &harm.why),
        ]
    }));
    [vec![Line::default()], section(verdict, 2, rows)].concat()
}
