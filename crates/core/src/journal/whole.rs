//! A run's events beside the state that they fold to.

use super::Entry;
use crate::store::Record;
use crate::{Damage, Fault, Run, RunId};

/// All that one run has recorded, for tools that analyse a run and execute nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Journal {
    run: Run,
    entries: Vec<Entry>,
    damage: Option<Damage>,
}

impl Journal {
    /// Decodes and folds `records` up to the first that is unreadable or out of place. Hashes are
    /// not checked; [`Reader::verify`](crate::Reader::verify) does that.
    pub fn fold<'a>(id: &RunId, records: impl IntoIterator<Item = &'a Record>) -> Self {
        let mut run = Run::blank(id.clone());
        let mut entries = Vec::new();
        let folded = records.into_iter().try_for_each(|record| {
            if record.position != run.revision() + 1 {
                return Err(Fault::Missing);
            }
            let entry = Entry::decode(record)?;
            if let Err(why) = run.apply(&entry) {
                // A refused event may be half applied. Those before it have all folded once.
                run = Run::blank(id.clone());
                let _ = entries.iter().try_for_each(|sound| run.apply(sound));
                return Err(Fault::Impossible(why.to_owned()));
            }
            entries.push(entry);
            Ok(())
        });
        let damage = folded.err().map(|fault| after(&run, fault));
        Self {
            run,
            entries,
            damage,
        }
        .expecting(1)
    }

    /// Counts it as damaged if it ends before `revision`.
    pub(crate) fn expecting(mut self, revision: u64) -> Self {
        if self.run.revision() < revision {
            self.damage
                .get_or_insert_with(|| after(&self.run, Fault::Missing));
        }
        self
    }

    /// The run after the last of its [`entries`](Self::entries).
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Its events, in order.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The record that cut the fold short, if one did.
    pub fn damage(&self) -> Option<&Damage> {
        self.damage.as_ref()
    }
}

fn after(run: &Run, fault: Fault) -> Damage {
    Damage {
        run: run.id().clone(),
        position: run.revision() + 1,
        fault,
    }
}
