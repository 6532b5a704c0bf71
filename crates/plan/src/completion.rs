//! The final gate: checks an agent's proposed completion.

use serde_json::json;
use stepgate_core::{
    AgentInput, ApprovalStatus, BoxError, CompletionCheck, Json, Note, Review, Run, Step, Verdict,
    async_trait,
};
use stepgate_process::Credentials;

use crate::check::{Round, Trigger, tampering};
use crate::record::{self, Record};
use crate::text::listed;
use crate::{Checkpoint, Evidence, Verifier, checklist, prompts};

/// Why a proposed completion is refused, before any person is asked.
enum Obstacle {
    /// The plan is unfinished or a check failed. This counts as a replan.
    Fault(String),
    /// The checks pass, but the agent's answer was based on stale evidence.
    Stale(String),
}

#[async_trait]
impl CompletionCheck for Verifier {
    /// A run that began under checks keeps them, even where this verifier has none.
    fn applies_to(&self, run: &Run) -> bool {
        run.parent().is_none() && (!self.is_idle() || record::has_terms(run))
    }

    async fn prepare(&self, run: &Run) -> Result<Vec<Note>, BoxError> {
        if record::has_terms(run) {
            return Ok(Vec::new());
        }
        let mut record = self.record_of(run)?;
        if let Some(file) = self.checklist().map(ToOwned::to_owned) {
            let import = move || checklist::import(&file, &mut record).map(|()| record);
            record = tokio::task::spawn_blocking(import).await??;
        }
        let mut notes = record.notes_since(&Record::default());
        if !self.workspace().protected_patterns().is_empty() {
            notes.push(record::baseline_note(&self.baseline().await?));
        }
        Ok(notes)
    }

    async fn check(&self, input: &AgentInput<'_>, result: &Json) -> Result<Review, BoxError> {
        let before = self.record_of(input.run())?;
        let mut record = before.clone();
        let review = match self.obstacle(input, result, &mut record).await? {
            None => self.accept(input.run(), &record).await?.into(),
            Some(Obstacle::Stale(why)) => Review::from(Verdict::deny(why)).uncounted(),
            Some(Obstacle::Fault(why)) => {
                let mut review = Review::from(Verdict::deny(why)).uncounted();
                if !record.count_replan(self.max_replans()) {
                    review = review.pausing(over_the_limit(self.max_replans()));
                }
                review
            }
        };
        let notes = record.notes_since(&before).into_iter();
        Ok(notes.fold(review, Review::with_note))
    }
}

impl Verifier {
    async fn obstacle(
        &self,
        input: &AgentInput<'_>,
        result: &Json,
        record: &mut Record,
    ) -> Result<Option<Obstacle>, BoxError> {
        if let Some(why) = unfinished(record) {
            return Ok(Some(Obstacle::Fault(why)));
        }
        let (run, call) = (input.run(), None);
        let trigger = Trigger { run, call };
        let (mut round, stale) = self.commands(record, trigger).await?;
        if round.passed() && stale.is_empty() {
            self.ask_judges(input, result, record, &mut round).await?;
        }
        round.enter(record, trigger);
        if !round.passed() {
            return Ok(Some(Obstacle::Fault(round.report())));
        }
        if stale.is_empty() {
            return Ok(None);
        }
        let (stale, report) = (listed(stale), round.report());
        Ok(Some(Obstacle::Stale(format!(
            "the evidence of {stale} was stale, since there has been a write after it. The checks \
             have been run again. If your answer still holds, give it again.\n{report}"
        ))))
    }

    /// Gets fresh evidence for every command check. Also returns the checks that the agent saw
    /// pass, but whose evidence has gone stale. If one command must run again, all do, since it may
    /// change what the others found.
    async fn commands(
        &self,
        record: &Record,
        trigger: Trigger<'_>,
    ) -> Result<(Round, Vec<String>), BoxError> {
        let (run, workspace) = (trigger.run, self.workspace());
        let own = self.checks().iter().filter(|it| it.as_judge().is_none());
        let names = own.map(|check| &check.name).chain(record.added.keys());
        let names: Vec<_> = names.cloned().collect();
        let passes: Vec<&Evidence> = (names.iter())
            .filter_map(|name| record.evidence.get(name).filter(|it| it.passed))
            .collect();
        let mut stale: Vec<&Evidence> = Vec::new();
        if !passes.is_empty() {
            let digest = workspace.snapshot().await?.digest();
            stale.extend(passes.iter().filter(|it| !it.is_fresh(run, digest)));
        }
        if passes.len() == names.len() && stale.is_empty() {
            let round = Round {
                evidence: passes.into_iter().cloned().collect(),
                tampered: tampering(workspace, record, run).await?,
                ..Round::default()
            };
            return Ok((round, Vec::new()));
        }
        let seen = stale.iter().filter(|it| it.call.is_some());
        let seen = seen.map(|evidence| evidence.check.clone()).collect();
        let round = Round::run(self, record, &names, trigger, &Credentials::default()).await?;
        Ok((round, seen))
    }

    /// Asks each judge until one says no. A judge that has already answered for this same
    /// completion is not asked again.
    async fn ask_judges(
        &self,
        input: &AgentInput<'_>,
        result: &Json,
        record: &Record,
        round: &mut Round,
    ) -> Result<(), BoxError> {
        let (run, call) = (input.run(), None);
        let (trigger, workspace) = (Trigger { run, call }, self.workspace());
        let commands = round.evidence.clone();
        for check in self.checks() {
            let Some(judge) = check.as_judge().filter(|_| round.passed()) else {
                continue;
            };
            let digest = match round.evidence.first() {
                Some(evidence) => evidence.workspace,
                None => workspace.snapshot().await?.digest(),
            };
            let earlier = record.evidence.get(&check.name);
            let holds = |it: &&Evidence| it.step == trigger.step() && it.is_fresh(run, digest);
            round.evidence.push(match earlier.filter(holds) {
                Some(earlier) => earlier.clone(),
                None => {
                    let answer = judge.ask(input, result, &commands, workspace.root());
                    trigger.stamp(&check.name, answer.await?, digest)
                }
            });
        }
        Ok(())
    }

    /// The verdict on a proposed completion that has passed the checks.
    async fn accept(&self, run: &Run, record: &Record) -> Result<Verdict, BoxError> {
        let changed = self.changed_since(record);
        let needs_nobody = changed.is_empty() && !record.asks_at(Checkpoint::Completion);
        let mut asked = run.last_step().into_iter().flat_map(Step::approvals);
        if needs_nobody
            || asked.any(|it| it.call().is_none() && it.status() == ApprovalStatus::Granted)
        {
            self.tick_all(record).await?;
        }
        if needs_nobody {
            return Ok(Verdict::allow());
        }
        let reason = if changed.is_empty() {
            Checkpoint::Completion.reason().to_owned()
        } else {
            format!(
                "The run began under checks that are now gone or different: {}.",
                listed(&changed)
            )
        };
        let plan = record.plan(run);
        let shown =
            json!({"slices": plan.slices, "checks": plan.checks, "restored": plan.restored});
        Ok(Verdict::require_approval_showing(&shown)?.with_reason(reason))
    }

    /// The run's original terms that this verifier has dropped or changed. An agent that can write
    /// the config must not be able to escape its checks through a restart.
    fn changed_since(&self, record: &Record) -> Vec<String> {
        let (Some(began), now) = (&record.terms, self.terms()) else {
            return Vec::new();
        };
        let mut changed = Vec::new();
        for (name, was) in &began.checks {
            if now.checks.get(name).map(|is| is.digest) != Some(was.digest) {
                changed.push(name.clone());
            }
        }
        if !began.protected.is_empty() && began.protected != now.protected {
            changed.push("the protected files".to_owned());
        }
        if began.workspace != now.workspace {
            changed.push("the workspace".to_owned());
        }
        changed
    }

    async fn tick_all(&self, record: &Record) -> Result<(), BoxError> {
        if let (Some(file), Some(outline)) = (self.checklist(), &record.outline) {
            let tasks = outline.tasks().map(|(_, task)| task.id.clone()).collect();
            checklist::tick(file.to_owned(), outline.clone(), tasks).await?;
        }
        Ok(())
    }
}

fn unfinished(record: &Record) -> Option<String> {
    record.terms.as_ref()?.mode?;
    if let Err(none) = record.outline() {
        return Some(none.0);
    }
    let open = record.open_slices();
    (!open.is_empty()).then(|| {
        let (open, gate) = (listed(open), prompts::PLAN_GATE);
        format!("these slices have not passed {gate}: {open}.")
    })
}

/// Why a run pauses, for a person.
pub(crate) fn over_the_limit(max_replans: u32) -> String {
    format!(
        "the agent has rewritten its plan or been sent back more than {max_replans} times \
         (max_replans): look at its plan, then resume or cancel it"
    )
}
