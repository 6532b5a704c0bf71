//! Deciding, reading and auditing runs, for programs that have only a store.

mod audit;
mod follow;
mod forget;
mod import;
mod limits;
mod lookup;
mod pending;
mod prune;
mod reader;
mod recheck;
mod rekey;
mod remembered;
mod secrets;
mod tally;
mod verify;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::machine::transition::{Draft, command};
use crate::machine::value::{check_identity, check_text};
use crate::runtime::ledger::{Ledger, Loaded, Tried, Writer};
use crate::store::Store;
use crate::{AfterRejection, Answer, Resolution};
use crate::{
    AuditKey, Clock, Error, Fault, Groups, Note, Policy, Refusal, RunId, RunSummary, Secrets,
};
pub use audit::{Audit, Mark};
pub use forget::{Forgotten, Owner};
pub use import::{Imported, Transcript};
pub use prune::{Kept, Spared};
pub(crate) use reader::stored_head;
pub use reader::{Reader, StepPage};
pub use recheck::{Asked, Difference, Recheck, Rechecked, Ruling};
pub use rekey::Rekeyed;
pub use verify::{Flaw, Verification};

/// Applies a person's commands to runs. It needs no tools, policy or lease, and runs nothing. If a
/// command lets a run continue, the run is queued for a driver or a worker.
///
/// A command takes effect promptly, even while a loop in any process is driving the run at full
/// speed. Each method returns the run as the command left it. `by` is recorded as given, so
/// authenticate the person first.
#[derive(Clone)]
pub struct Operator {
    pub(crate) ledger: Ledger,
    pub(crate) secrets: Secrets,
    pub(crate) policy: Option<Arc<dyn Policy>>,
    pub(crate) groups: Arc<Groups>,
}

impl std::fmt::Debug for Operator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Operator").field(&self.ledger).finish()
    }
}

impl Operator {
    /// An operator on the system's clock.
    pub fn new(store: impl Store) -> Self {
        Self {
            ledger: Ledger::new(store),
            secrets: Secrets::default(),
            policy: None,
            groups: Arc::default(),
        }
    }

    /// Stamps decisions and judges expiry by `clock`.
    #[must_use]
    pub fn with_clock(mut self, clock: impl Clock) -> Self {
        self.ledger.clock = Arc::new(clock);
        self
    }

    /// Gives it the key of a store whose chains are keyed.
    #[must_use]
    pub fn with_audit_key(mut self, key: AuditKey) -> Self {
        self.ledger.chain.0 = Some(key);
        self
    }

    /// Has its [reader](Self::reader) mask these fields too. See [`Reader::masking`].
    #[must_use]
    pub fn masking(mut self, secrets: &Secrets) -> Self {
        self.secrets = self.secrets.union(secrets);
        self
    }

    /// Tells it the policy that the store's runs are judged by, so that [pruning](Self::prune) keeps
    /// only what that needs.
    #[must_use]
    pub fn with_policy(mut self, policy: impl Policy) -> Self {
        self.policy = Some(Arc::new(policy));
        self
    }

    /// Tells it who is in each [group of approvers](crate::Approvers::of_group) today. Without this, an approval
    /// admits those who were members when it was asked for.
    #[must_use]
    pub fn with_groups(mut self, groups: impl Into<Arc<Groups>>) -> Self {
        self.groups = groups.into();
        self
    }

    fn informed(&self, answer: &Answer) -> Result<Answer, Error> {
        answer.check()?;
        Ok(Answer {
            groups: self.groups.clone(),
            ..answer.clone()
        })
    }

    /// A reader of the same store.
    pub fn reader(&self) -> Reader {
        Reader {
            ledger: self.ledger.clone(),
            secrets: self.secrets.clone(),
            searched: Default::default(),
        }
    }

    /// Approves a request. For an unknown outcome this means: run it once more.
    pub async fn approve(&self, run: &RunId, answer: &Answer) -> Result<RunSummary, Error> {
        let answer = &self.informed(answer)?;
        self.on_whole(run, |draft| command::approve(draft, answer))
            .await
    }

    /// Approves a call with other arguments, given as JSON text. Where that still has a
    /// [mask](crate::Secrets::MASK), the secret is kept.
    ///
    /// That is a new request, which the policy judges when the run is resumed. If the policy then
    /// asks for approval and shows nothing that the editor had not seen, the edit counts as theirs.
    pub async fn edit(
        &self,
        run: &RunId,
        answer: &Answer,
        args: &str,
    ) -> Result<RunSummary, Error> {
        let answer = &self.informed(answer)?;
        self.on_whole(run, |draft| command::edit(draft, answer, args))
            .await
    }

    /// Rejects a request. For an unknown outcome this means: stop, and leave it listed.
    pub async fn reject(
        &self,
        run: &RunId,
        answer: &Answer,
        then: AfterRejection,
    ) -> Result<RunSummary, Error> {
        let answer = &self.informed(answer)?;
        self.on_whole(run, |draft| command::reject(draft, answer, then))
            .await
    }

    /// Says what became of an unknown outcome, also after its run has ended.
    pub async fn resolve(
        &self,
        run: &RunId,
        answer: &Answer,
        resolution: Resolution,
    ) -> Result<RunSummary, Error> {
        let answer = &self.informed(answer)?;
        self.on_whole(run, |draft| command::resolve(draft, answer, &resolution))
            .await
    }

    /// Answers the agent's question.
    pub async fn reply(&self, run: &RunId, text: &str, by: &str) -> Result<RunSummary, Error> {
        check_identity(by).and(check_text("reply", text))?;
        self.on_whole(run, |draft| command::reply(draft, text, by))
            .await
    }

    /// As [`reply`](Self::reply), but only while the question is still that of step `step`.
    pub async fn reply_to(
        &self,
        run: &RunId,
        step: usize,
        text: &str,
        by: &str,
    ) -> Result<RunSummary, Error> {
        check_identity(by).and(check_text("reply", text))?;
        self.on_whole(run, |draft| command::reply_to(draft, step, text, by))
            .await
    }

    /// Leaves a message that the agent sees at its next step. The run cannot complete until the
    /// agent has seen it.
    pub async fn steer(&self, run: &RunId, text: &str, by: &str) -> Result<RunSummary, Error> {
        check_identity(by).and(check_text("message", text))?;
        self.on_tail(run, |draft| command::steer(draft, text, by))
            .await
    }

    /// Writes one of the run's notes, in the operator's name.
    pub async fn note(&self, run: &RunId, note: &Note, by: &str) -> Result<RunSummary, Error> {
        check_identity(by)?;
        for text in [&note.namespace, &note.key, note.value.as_str()] {
            check_text("note", text)?;
        }
        self.on_tail(run, |draft| command::note(draft, note, by))
            .await
    }

    /// Pauses the run and its descendants. Work in flight finishes and is recorded, and nothing
    /// more starts. If the run was paused for an outage, workers stop retrying it.
    pub async fn pause(&self, run: &RunId, by: &str) -> Result<RunSummary, Error> {
        check_identity(by)?;
        self.on_tail(run, |draft| command::pause(draft, by)).await
    }

    /// Lifts a pause, if there is one.
    pub async fn unpause(&self, run: &RunId, by: &str) -> Result<RunSummary, Error> {
        check_identity(by)?;
        self.on_tail(run, |draft| {
            command::ensure_open(draft).map(|()| command::unpause(draft, Some(by)))
        })
        .await
    }

    /// See `command::try_again`.
    pub(crate) async fn try_again(&self, run: &RunId, revision: u64) -> Result<bool, Error> {
        let was_lifted = AtomicBool::new(false);
        let lift = |draft: &mut Draft| {
            was_lifted.store(command::try_again(draft, revision), Ordering::Relaxed);
            Ok(())
        };
        self.on_tail(run, lift).await?;
        Ok(was_lifted.into_inner())
    }

    /// Ends the run and its children. A mutation in flight is listed as unknown until its result
    /// arrives or a person settles it. This works on a damaged run too.
    pub async fn cancel(&self, run: &RunId, by: &str) -> Result<RunSummary, Error> {
        check_identity(by)?;
        match self.on_tail(run, |draft| command::cancel(draft, by)).await {
            // A wrong hash on the very first record is most likely the wrong audit key, and a
            // record sealed with that would damage a sound journal.
            Err(Error::Damaged(damage))
                if (damage.position, &damage.fault) != (1, &Fault::Altered) =>
            {
                self.cancel_damaged(run, by).await
            }
            outcome => outcome,
        }
    }

    /// Cancels the run, unless it has started a call. Of this and a start that race, only one happens.
    pub async fn cancel_unstarted(&self, run: &RunId, by: &str) -> Result<RunSummary, Error> {
        check_identity(by)?;
        self.on_whole(run, |draft| command::cancel_unstarted(draft, by))
            .await
    }

    /// Records that the run's first call was asked for again, and was given `answer` and not run. A call keeps its first 100.
    pub async fn note_repeat(&self, run: &RunId, answer: &str) -> Result<(), Error> {
        let note = |draft: &mut Draft| {
            command::note_repeat(draft, answer);
            Ok(())
        };
        self.on_whole(run, note).await.map(drop)
    }

    async fn cancel_damaged(&self, run: &RunId, by: &str) -> Result<RunSummary, Error> {
        loop {
            let head = self.ledger.head(run).await?;
            if head.index.status.is_final() {
                return Err(Refusal::Ended(head.index.status).into());
            }
            let commit = self
                .ledger
                .seal_blind_cancel(&head, reader::stored_head(&head), by)
                .await?;
            if self.ledger.send(commit).await?.is_ok() {
                return self.reader().summary(run).await;
            }
        }
    }

    /// For a command that grants something, or needs more than the last step.
    async fn on_whole(
        &self,
        run: &RunId,
        command: impl Fn(&mut Draft) -> Result<(), Refusal>,
    ) -> Result<RunSummary, Error> {
        let head = self.ledger.head(run).await?;
        self.apply(self.ledger.load(&head).await?, command).await
    }

    async fn on_tail(
        &self,
        run: &RunId,
        command: impl Fn(&mut Draft) -> Result<(), Refusal>,
    ) -> Result<RunSummary, Error> {
        let head = self.ledger.head(run).await?;
        self.apply(self.ledger.load_tail(&head).await?, command)
            .await
    }

    /// A command that is refused may still have recorded something, such as an expiry.
    async fn apply(
        &self,
        loaded: Loaded,
        command: impl Fn(&mut Draft) -> Result<(), Refusal>,
    ) -> Result<RunSummary, Error> {
        let writer = Writer::new(self.ledger.clone(), loaded, None);
        let outcome = loop {
            let view = writer.view().await?;
            if let Tried::Done(outcome) = writer.commit(&view, &command).await? {
                break outcome;
            }
        };
        writer.end_turns().await;
        outcome?;
        let run = writer.durable().await;
        if run.is_window() && !run.secrets().is_empty() {
            self.reader().summary(run.id()).await
        } else {
            Ok(run.summary())
        }
    }
}
