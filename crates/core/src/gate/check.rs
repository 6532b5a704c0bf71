//! Completion checks: where one applies, an agent's claim completes nothing.

use std::sync::Arc;

use async_trait::async_trait;

use super::Hold;
use crate::error::{contain, contain_async, describe};
use crate::ledger::View;
use crate::transition::completion;
use crate::{AgentError, AgentInput, BoxError, Error, Json, Note, Outcome, Run, Verdict};

/// Decides whether a run that claims to be done is.
///
/// It sees every claim: an agent's, a terminal tool's and a reconciler's. It may be asked again
/// about the same one, after a crash or once its approval is granted. An error or a panic pauses
/// the run.
#[async_trait]
pub trait CompletionCheck: Send + Sync + 'static {
    /// Reviews the claim of `result`. `input` gives the run, and metered access to a model.
    async fn check(&self, input: &AgentInput<'_>, result: &Json) -> Result<Review, BoxError>;

    /// Whether it has a say in this run. It has in all by default.
    fn applies_to(&self, run: &Run) -> bool {
        let _ = run;
        true
    }

    /// Notes to write before the run's first decision, such as how the world stood when it began.
    /// It is asked until it gives none that the run lacks, and none is ever replaced.
    async fn prepare(&self, run: &Run) -> Result<Vec<Note>, BoxError> {
        let _ = run;
        Ok(Vec::new())
    }
}

#[async_trait]
impl<C: CompletionCheck + ?Sized> CompletionCheck for Arc<C> {
    async fn check(&self, input: &AgentInput<'_>, result: &Json) -> Result<Review, BoxError> {
        (**self).check(input, result).await
    }

    fn applies_to(&self, run: &Run) -> bool {
        (**self).applies_to(run)
    }

    async fn prepare(&self, run: &Run) -> Result<Vec<Note>, BoxError> {
        (**self).prepare(run).await
    }
}

/// What a [`CompletionCheck`] found. It is made from a [`Verdict`]: allowing completes the run,
/// denying hands the reason to the agent, aborting fails the run, and requiring approval asks a
/// person.
#[derive(Clone, Debug)]
pub struct Review {
    pub(crate) verdict: Verdict,
    pub(crate) notes: Vec<Note>,
    pub(crate) at_fault: bool,
    pub(crate) pause: Option<String>,
}

impl Review {
    /// Adds a note, such as the evidence, which commits with the verdict.
    #[must_use]
    pub fn with_note(mut self, note: Note) -> Self {
        self.notes.push(note);
        self
    }

    /// Keeps a denial from counting towards
    /// [`max_consecutive_failures`](crate::Limits::max_consecutive_failures), for a check that has a
    /// limit of its own.
    #[must_use]
    pub fn uncounted(mut self) -> Self {
        self.at_fault = false;
        self
    }

    /// Pauses the run after a denial, as [`NeedsPerson`](crate::Reason::NeedsPerson).
    #[must_use]
    pub fn pausing(mut self, why: impl Into<String>) -> Self {
        self.pause = Some(why.into());
        self
    }

    /// Whether a later check can still change what comes of the claim.
    fn leaves_it_open(&self) -> bool {
        self.verdict.outcome() <= Outcome::RequireApproval
    }

    /// The stricter of the two, with the notes of both. A person can be asked only one question
    /// about a claim, and answering it must not pass for an answer to another.
    fn and(mut self, mut later: Self) -> Result<Self, String> {
        let outcomes = (self.verdict.outcome(), later.verdict.outcome());
        if outcomes == (Outcome::RequireApproval, Outcome::RequireApproval) {
            return Err("asks for an approval, as another already has".to_owned());
        }
        self.notes.append(&mut later.notes);
        Ok(match outcomes.1 > outcomes.0 {
            true => Self {
                notes: self.notes,
                ..later
            },
            false => self,
        })
    }
}

impl From<Verdict> for Review {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            notes: Vec::new(),
            at_fault: true,
            pause: None,
        }
    }
}

impl Hold {
    /// One that panics instead of answering is taken to apply.
    fn checks_of(&self, run: &Run) -> Vec<&dyn CompletionCheck> {
        let checks = self.gate.options.checks.iter().map(|check| &**check);
        checks
            .filter(|check| contain(|| check.applies_to(run)).unwrap_or(true))
            .collect()
    }

    /// Lets the checks write their first notes, and says whether the run is ready as it stands.
    pub(super) async fn prepare(&self, view: &View) -> Result<bool, Error> {
        let run = &view.run;
        for check in self.checks_of(run) {
            let prepared = contain_async(async { check.prepare(run).await });
            let notes = match self.writer.signal.unless_raised(prepared).await {
                None => return Ok(false),
                Some(Ok(Ok(mut notes))) => {
                    notes.retain(|note| {
                        !note.value.is_null() && run.note(&note.namespace, &note.key).is_none()
                    });
                    if notes.is_empty() {
                        continue;
                    }
                    Ok(notes)
                }
                Some(Ok(Err(error))) => Err(format!("could not begin: {}", describe(&*error))),
                Some(Err(panic)) => Err(panic),
            };
            self.writer
                .stage(view, |draft| completion::prepare(draft, notes))
                .await?;
            return Ok(false);
        }
        Ok(true)
    }

    pub(super) async fn verify(&self, view: &View) -> Result<(), Error> {
        let run = &view.run;
        let mut checks = self.checks_of(run);
        if completion::has_unheard_message(run) {
            checks.clear();
        }
        let claim = run.last_step().and_then(|step| step.claim.as_ref());
        let mut so_far = Ok(Review::from(Verdict::allow()));
        if let Some(result) = claim.filter(|_| !checks.is_empty()) {
            if !self.writer.barrier(view).await? {
                return Ok(());
            }
            let input = AgentInput { run, hold: self };
            for check in checks {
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
                so_far = so_far.and_then(|earlier| earlier.and(review?));
                if !so_far.as_ref().is_ok_and(Review::leaves_it_open) {
                    break;
                }
            }
            self.abandon_requests().await?;
        }
        self.writer
            .stage(view, |draft| completion::conclude(draft, so_far))
            .await
    }
}
