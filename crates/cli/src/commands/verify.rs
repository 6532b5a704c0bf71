//! `verify`: checking hash chains.

use clap::Args;
use serde::Serialize;
use stepgate_core::store::RunQuery;
use stepgate_core::{Error, RunId};

use super::flags::Paging;
use crate::context::{Context, find_run};
use crate::display::counted;
use crate::exit::{Exit, Result};
use crate::terminal::{self, Line, Tone};

#[derive(Debug, Args)]
pub(super) struct Verify {
    /// The run's id, or a prefix of it [default: every run]
    run: Option<RunId>,
}

#[derive(Debug, Default, Serialize)]
struct Findings {
    runs: usize,
    /// Those of the runs that have no fault.
    events: u64,
    faults: Vec<Fault>,
}

#[derive(Debug, Serialize)]
struct Fault {
    run: RunId,
    position: u64,
    fault: String,
}

impl Verify {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let reader = context.reader().await?;
        let ids = match &self.run {
            Some(name) => vec![find_run(&reader, name).await?],
            None => {
                let runs = Paging::default().runs(&reader, RunQuery::default()).await?;
                runs.into_iter().map(|run| run.id).collect()
            }
        };
        let mut findings = Findings {
            runs: ids.len(),
            ..Findings::default()
        };
        for run in ids {
            match reader.verify(&run).await {
                Ok(events) => findings.events += events,
                Err(Error::Damaged(damage)) => findings.faults.push(Fault {
                    run,
                    position: damage.position,
                    fault: damage.fault.to_string(),
                }),
                Err(error) => return Err(error.into()),
            }
        }
        match context.json {
            true => terminal::print_json(&findings)?,
            false => terminal::print(findings.lines())?,
        };
        Ok(if findings.faults.is_empty() {
            Exit::Done
        } else {
            Exit::Failed
        })
    }
}

impl Findings {
    fn lines(&self) -> Vec<Line> {
        let runs = counted(self.runs, "run");
        let total = match self.faults.len() {
            0 => Line::new(Tone::Good, "✓ ").plain(format!(
                "{runs}, {}: every chain is intact",
                counted(self.events, "event")
            )),
            damaged => Line::new(Tone::Strong, format!("{damaged} of {runs} damaged")),
        };
        let faults = self.faults.iter().map(
            |Fault {
                 run,
                 position,
                 fault,
             }| {
                Line::new(Tone::Bad, "✗ ").plain(format!("run {run}, event {position}: {fault}"))
            },
        );
        faults.chain([total]).collect()
    }
}
