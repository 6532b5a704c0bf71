//! Bringing in a run that happened elsewhere.

use super::Operator;
use crate::machine::transition::import::{PastCall, Said};
use crate::machine::transition::{Draft, import};
use crate::runtime::ledger::{Loaded, Tail, Trust};
use crate::{Digest, Error, Limits, NewRun, Timestamp, ToolSet};

/// A conversation from another system, for [`Operator::import`].
#[derive(Clone, Debug)]
pub struct Transcript {
    run: NewRun,
    source: Digest,
    at: Option<Timestamp>,
    conversation: Vec<Said>,
}

/// What [`Operator::import`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Imported {
    /// It made the run.
    New,
    /// Nothing changed: the run was already imported from the same source.
    Already,
}

impl Transcript {
    /// A conversation that begins with the goal of `run`. `source` is a hash of the input, which is
    /// used to recognise a second import.
    pub fn new(run: NewRun, source: Digest) -> Self {
        Self {
            run,
            source,
            at: None,
            conversation: Vec::new(),
        }
    }

    /// Says when it took place, which is otherwise taken to be the time of the import.
    pub fn happened_at(&mut self, at: Timestamp) {
        self.at = Some(at);
    }

    /// Says when what is added next took place. Time never runs backwards in a run.
    pub fn went_on_at(&mut self, at: Timestamp) {
        self.conversation.push(Said::Time(at));
    }

    /// Gives the tools for the calls that are added next, in place of those before.
    pub fn went_on_with(&mut self, tools: ToolSet) {
        self.conversation.push(Said::Tools(tools));
    }

    /// Adds a message from the user.
    pub fn user_said(&mut self, text: impl Into<String>) {
        self.conversation.push(Said::User(text.into()));
    }

    /// Adds a message from the agent.
    pub fn agent_said(&mut self, text: impl Into<String>) {
        self.conversation.push(Said::Agent(text.into()));
    }

    /// Adds calls that the agent asked for together.
    pub fn agent_called(&mut self, calls: Vec<PastCall>) {
        self.conversation
            .extend((!calls.is_empty()).then_some(Said::Calls(calls)));
    }
}

impl Operator {
    /// Stores a transcript, in one commit, as a completed run that is marked as imported. Its calls
    /// count as allowed, so that a [`Recheck`](crate::Recheck) shows what a policy would have
    /// stopped. One that names none of `tools`, or whose arguments are not JSON, is invalid.
    ///
    /// The imported runs of a scope share a history, in the order of their import. They never share it
    /// with the runs that a gate has in a scope of that name.
    ///
    /// If another run has its id, that is an [`Error::AlreadyExists`].
    pub async fn import(&self, transcript: Transcript, tools: &ToolSet) -> Result<Imported, Error> {
        let Transcript {
            run,
            source,
            at,
            conversation,
        } = transcript;
        let (id, mut started) = run.into_event(&Limits::default(), tools)?;
        started.imported = Some(source);

        let ledger = &self.ledger;
        let mut stored = Loaded::blank(id.clone());
        let mut tried = None;
        while ledger.store.head(&id).await?.is_none() {
            let tail = match started.history_name() {
                Some(name) => Some(Tail::current(ledger, &name, true).await?),
                None => None,
            };
            let seen = tail.as_ref().map(Tail::seen);
            // A commit is only tried again if another import has added to the scope.
            if tried.replace(seen.clone()).as_ref() == Some(&seen) {
                break;
            }
            let mut draft =
                Draft::new(stored.run.clone(), at.unwrap_or_else(|| ledger.clock.now()));
            import::record(&mut draft, started.clone(), conversation.clone(), seen);
            let drafted = draft.finish()?;
            let entries: Vec<_> = drafted.entries.iter().collect();
            let mut commit = ledger
                .seal(&stored, &entries, &drafted.run, Vec::new())
                .await?;
            if let Some(tail) = tail {
                let calls = drafted.run.calls();
                let firsts =
                    calls.filter_map(|call| Some((call.tool(), call.starts().first()?.at)));
                commit.rows.extend(tail.rows_after(firsts)?);
            }
            if ledger.send(commit).await?.is_ok() {
                ledger.catalog.remember(tools);
                return Ok(Imported::New);
            }
        }
        ledger.fold_to(&mut stored, 1, Trust::Verify).await?;
        if stored.run.start().imported == Some(source) {
            Ok(Imported::Already)
        } else {
            Err(Error::AlreadyExists(id))
        }
    }
}
