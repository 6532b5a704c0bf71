//! The completion check: where one is set, an agent's claim completes nothing.

use async_trait::async_trait;

use super::Hold;
use crate::error::{contain_async, describe};
use crate::journal::Noted;
use crate::ledger::View;
use crate::transition::completion;
use crate::{AgentError, AgentInput, BoxError, Error, Json, Note, Verdict};

/// Decides whether a run that claims to be done is.
///
/// It sees every claim: an agent's, a terminal tool's and a reconciler's. It may be asked again
/// about the same one, after a crash or once its approval is granted. An error or a panic pauses
/// the run.
#[async_trait]
pub trait CompletionCheck: Send + Sync + 'static {
    /// Reviews the claim of `result`. `input` gives the run, and metered access to a model.
    async fn check(&self, input: &AgentInput<'_>, result: &Json) -> Result<Review, BoxError>;
}

/// What a [`CompletionCheck`] found. It is made from a [`Verdict`]: allowing completes the run,
/// denying hands the reason to the agent, aborting fails the run, and requiring approval asks a
/// person.
#[derive(Clone, Debug)]
pub struct Review {
    verdict: Verdict,
    notes: Vec<Note>,
}

impl Review {
    /// Adds a note, such as the evidence, which commits with the verdict.
    #[must_use]
    pub fn with_note(mut self, note: Note) -> Self {
        self.notes.push(note);
        self
    }
}

impl From<Verdict> for Review {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            notes: Vec::new(),
        }
    }
}

impl Hold {
    pub(super) async fn verify(&self, view: &View) -> Result<(), Error> {
        let run = &view.run;
        let check = self
            .gate
            .options
            .check
            .as_ref()
            .filter(|_| !completion::has_unheard_message(run));
        let claim = run.last_step().and_then(|step| step.claim.as_ref());
        let (Some(check), Some(result)) = (check, claim) else {
            return self
                .writer
                .stage(view, |draft| {
                    completion::conclude(draft, Ok(Verdict::allow()))
                })
                .await;
        };
        if !self.writer.barrier(view).await? {
            return Ok(());
        }
        let input = AgentInput { run, hold: self };
        let review = contain_async(async { check.check(&input, result).await });
        let review = match self.writer.signal.unless_raised(review).await {
            None => return Ok(()),
            Some(Ok(Ok(review))) => Ok(review),
            Some(Ok(Err(error))) => match error.downcast::<AgentError>() {
                Ok(from_the_meter) => return self.give_up(*from_the_meter).await,
                Err(error) => Err(format!("failed: {}", describe(&*error))),
            },
            Some(Err(panic)) => Err(panic),
        };
        self.abandon_requests().await?;
        let conclusion = self.writer.stage(view, |draft| {
            let verdict = review.map(|Review { verdict, notes }| {
                if !notes.is_empty() {
                    draft.emit(Noted { notes, by: None });
                }
                verdict
            });
            completion::conclude(draft, verdict);
        });
        conclusion.await
    }
}
