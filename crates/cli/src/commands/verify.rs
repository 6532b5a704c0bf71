//! `verify`: checking that the record is as it was written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use stepgate_core::store::RunQuery;
use stepgate_core::{Audit, Damage, Error, Mark, RunId};

use super::checkpoint;
use super::flags::Paging;
use crate::context::{Context, find_run};
use crate::display::counted;
use crate::exit::{Exit, Result};
use crate::terminal::{self, Line, Tone};

const USUAL_CHECKPOINT: &str = "stepgate.checkpoint";

#[derive(Debug, Args)]
pub(super) struct Verify {
    /// The run's id, or a prefix of it [default: every run]
    run: Option<RunId>,
    /// If nothing is wrong, write how far each run has come. A checkpoint that is already there is
    /// checked against before it is replaced [default: stepgate.checkpoint]
    #[arg(long, value_name = "FILE", conflicts_with = "run", num_args = 0..=1, default_missing_value = USUAL_CHECKPOINT)]
    checkpoint: Option<PathBuf>,
    /// Also find runs that were cut short, rewritten or removed since this checkpoint [default:
    /// stepgate.checkpoint]
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = USUAL_CHECKPOINT)]
    against: Option<PathBuf>,
}

#[derive(Debug, Default, Serialize)]
struct Findings {
    runs: usize,
    /// Those of the runs that have no fault.
    events: u64,
    /// The runs of a checkpoint that have been pruned since.
    pruned: usize,
    faults: Vec<Fault>,
}

#[derive(Debug, Serialize)]
pub(super) struct Fault {
    run: Option<RunId>,
    position: u64,
    fault: String,
}

impl From<Damage> for Fault {
    fn from(damage: Damage) -> Self {
        Self {
            run: Some(damage.run),
            position: damage.position,
            fault: damage.fault.to_string(),
        }
    }
}

impl Verify {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let mut runs = self.earlier_marks()?;
        let reader = context.reader().await?;
        let audit = reader.audit();
        let strays = if let Some(name) = &self.run {
            // A run that was removed, or whose index row cannot be read, cannot be looked up.
            let id = if runs.contains_key(name) || !audit.strays_of(name).await?.is_empty() {
                name.clone()
            } else {
                find_run(&reader, name).await?
            };
            runs.retain(|run, _| *run == id);
            runs.entry(id.clone()).or_default();
            audit.strays_of(&id).await?
        } else {
            let strays = audit.strays().await?;
            match Paging::default().runs(&reader, RunQuery::default()).await {
                Ok(listed) => {
                    for run in listed {
                        runs.entry(run.id).or_default();
                    }
                }
                Err(error) if !strays.is_empty() => {
                    terminal::warn(format!("the runs cannot be listed: {error}"))
                }
                Err(error) => return Err(error.into()),
            }
            strays
        };

        let (mut findings, mut marks) = (Findings::default(), Vec::new());
        for (run, earlier) in runs {
            match verify(&audit, &run, &earlier).await {
                Ok(_) | Err(Error::Store(_))
                    if strays.iter().any(|stray| stray.run.as_ref() == Some(&run)) => {}
                Ok(Some(mark)) => {
                    findings.events += mark.events;
                    marks.push(mark);
                }
                Ok(None) => findings.pruned += usize::from(!earlier.is_empty()),
                Err(Error::Damaged(damage)) => findings.faults.push(damage.into()),
                Err(error) => return Err(error.into()),
            }
        }
        for stray in strays {
            if stray.run.is_none() || findings.faults.iter().all(|fault| fault.run != stray.run) {
                findings.faults.push(Fault {
                    run: stray.run,
                    position: stray.position,
                    fault: stray.what,
                });
            }
        }
        findings.runs = marks.len()
            + findings
                .faults
                .iter()
                .filter(|fault| fault.run.is_some())
                .count();
        match context.json {
            true => terminal::print_json(&findings)?,
            false => terminal::print(findings.lines())?,
        };

        let is_sound = findings.faults.is_empty();
        match &self.checkpoint {
            Some(path) if is_sound => {
                checkpoint::write(path, marks)?;
                terminal::remark(format!(
                    "Wrote {}. Keep it out of reach of whoever can write to the database.",
                    path.display()
                ));
            }
            Some(path) => terminal::warn(format!(
                "{} was not written, since there are faults",
                path.display()
            )),
            None => {}
        }
        Ok(if is_sound { Exit::Done } else { Exit::Failed })
    }

    fn earlier_marks(&self) -> Result<BTreeMap<RunId, Vec<Mark>>> {
        let replaced = self
            .checkpoint
            .iter()
            .filter(|path| path.exists() && self.checkpoint != self.against);
        let mut runs: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in self.against.iter().chain(replaced) {
            for mark in checkpoint::read(path)? {
                runs.entry(mark.run.clone()).or_default().push(mark);
            }
        }
        Ok(runs)
    }
}

/// There is no mark if the run has been pruned, and no other has taken its id.
async fn verify(audit: &Audit, run: &RunId, earlier: &[Mark]) -> Result<Option<Mark>, Error> {
    let mut now = None;
    for mark in earlier {
        now = audit.verify_against(mark).await?;
    }
    if now.is_some() {
        return Ok(now);
    }
    match audit.verify(run).await {
        Err(Error::NotFound(_)) => Ok(None),
        verified => verified.map(Some),
    }
}

impl Findings {
    fn lines(&self) -> Vec<Line> {
        let runs = counted(self.runs, "run");
        let mut total = match self.faults.len() {
            0 => Line::new(Tone::Good, "✓ ").plain(format!(
                "{runs}, {}: every chain is intact",
                counted(self.events, "event")
            )),
            faults => Line::new(
                Tone::Strong,
                format!("{} in {runs}", counted(faults, "fault")),
            ),
        };
        if self.pruned > 0 {
            total = total.faint(format!(" ({} pruned since the checkpoint)", self.pruned));
        }
        self.faults.iter().map(Fault::line).chain([total]).collect()
    }
}

impl Fault {
    pub(super) fn line(&self) -> Line {
        let place = self
            .run
            .as_ref()
            .map(|run| format!("run {run}, event {}: ", self.position));
        Line::new(Tone::Bad, "✗ ")
            .plain(place.unwrap_or_default())
            .plain(&self.fault)
    }
}
