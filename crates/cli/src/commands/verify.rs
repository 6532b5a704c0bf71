//! `verify`: checking that the record is as it was written.

use std::path::PathBuf;

use clap::Args;
use stepgate_core::{Flaw, Mark, RunId, Verification};

use super::checkpoint;
use crate::context::{Context, find_run};
use crate::display::counted;
use crate::exit::{Exit, Result};
use crate::terminal::{self, Line, Tone};

const DEFAULT_CHECKPOINT: &str = "stepgate.checkpoint";

#[derive(Debug, Args)]
pub(super) struct Verify {
    /// The run's id, or a prefix of it [default: every run]
    run: Option<RunId>,
    /// If nothing is wrong, write how far each run has come. A checkpoint that is already there is
    /// checked against before it is replaced [default: stepgate.checkpoint]
    #[arg(long, value_name = "FILE", conflicts_with = "run", num_args = 0..=1, default_missing_value = DEFAULT_CHECKPOINT)]
    checkpoint: Option<PathBuf>,
    /// Also find runs that were cut short, rewritten or removed since this checkpoint [default:
    /// stepgate.checkpoint]
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = DEFAULT_CHECKPOINT)]
    against: Option<PathBuf>,
}

impl Verify {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let earlier = self.earlier_marks()?;
        let reader = context.reader().await?;
        let audit = reader.audit();
        let findings = match &self.run {
            None => audit.verify_all(earlier).await?,
            // A run that was removed, or whose index row cannot be read, cannot be looked up.
            Some(name)
                if earlier.iter().any(|mark| mark.run == *name)
                    || !audit.strays_of(name).await?.is_empty() =>
            {
                audit.verify_only(name, earlier).await?
            }
            Some(name) => {
                let id = find_run(&reader, name).await?;
                audit.verify_only(&id, earlier).await?
            }
        };
        context.print(&findings, || lines(&findings))?;

        let is_sound = findings.faults.is_empty();
        match &self.checkpoint {
            Some(path) if is_sound => {
                checkpoint::write(path, findings.marks)?;
                terminal::remark(format!(
                    "Wrote {}. Keep it where nobody who can write to the database can change it.",
                    path.display()
                ));
            }
            Some(path) => terminal::warn(format!(
                "{} was not written, since there are faults",
                path.display()
            )),
            None => {}
        }
        Ok(Exit::done_if(is_sound))
    }

    fn earlier_marks(&self) -> Result<Vec<Mark>> {
        let replaced = self
            .checkpoint
            .iter()
            .filter(|path| path.exists() && self.checkpoint != self.against);
        let mut marks = Vec::new();
        for path in self.against.iter().chain(replaced) {
            marks.extend(checkpoint::read(path)?);
        }
        Ok(marks)
    }
}

fn lines(found: &Verification) -> Vec<Line> {
    let (runs, events) = (counted(found.runs, "run"), counted(found.events, "event"));
    let mut total = match found.faults.len() {
        0 => Line::new(Tone::Good, "✓ ").plain(format!("{runs}, {events}: every chain is intact")),
        faults => Line::new(
            Tone::Strong,
            format!("{} in {runs}", counted(faults, "fault")),
        ),
    };
    if found.pruned > 0 {
        total = total.faint(format!(" ({} pruned since the checkpoint)", found.pruned));
    }
    found.faults.iter().map(flaw_line).chain([total]).collect()
}

pub(super) fn flaw_line(flaw: &Flaw) -> Line {
    let place = (flaw.run.as_ref()).map(|run| format!("run {run}, event {}: ", flaw.position));
    Line::new(Tone::Bad, "✗ ")
        .plain(place.unwrap_or_default())
        .plain(&flaw.fault)
}
