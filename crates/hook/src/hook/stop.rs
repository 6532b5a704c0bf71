//! Checking the agent's work when it says that it is done.

use std::path::Path;

use serde_json::{Map, Value};
use stepgate_calls::CallState;
use stepgate_core::{BoxError, Effect, RunId};
use stepgate_plan::Verifier;

use super::baseline::{Baseline, Baselines};
use super::{Hook, SENT_BACK};
use crate::calls::Call;
use crate::gateway::Asking;
use crate::host::Stop;
use crate::{Reply, Session, Setup, vocabulary};

/// Claude Code lets the agent go after eight refusals, and then nobody would be told.
const MAX_RETURNS: u32 = 7;

/// What the checks have found at one stop.
#[derive(Default)]
struct Round {
    failures: Vec<String>,
    /// Whether one of them is in a workspace that this turn has changed.
    is_new: bool,
    /// A gate that cannot be reached must not let a false "done" pass, so this is reported last.
    unrecorded: Option<BoxError>,
}

impl<S: Setup> Hook<'_, S> {
    pub(super) async fn stop(&self, stop: &Stop, mut session: Session) -> Result<Reply, BoxError> {
        if stop.is_early {
            return Ok(Reply::Pass);
        }
        let mut round = Round {
            unrecorded: self.close_unreported(&mut session).await.err(),
            ..Round::default()
        };
        let mut baselines = Baselines::read(&session);
        let (goal, working_in) = (
            session.state.prompt.clone(),
            session.state.working_in.clone(),
        );
        let path = session.close()?;
        for (top, baseline) in &mut baselines.0 {
            if working_in.contains(top) && top.exists() {
                self.check(top, baseline, (&goal, &stop.answer), &mut round)
                    .await?;
            }
        }

        let mut session = Session::at(path)?;
        let report = round.failures.join("\n");
        if round.is_new && session.state.returns < self.settings.max_returns.min(MAX_RETURNS) {
            session.state.returns += 1;
            session.close()?;
            return Ok(Reply::SendBack(format!(
                "{SENT_BACK}. Fix this, and then finish again.\n{report}"
            )));
        }
        if !working_in.is_empty() {
            baselines.save(&session)?;
        }
        let (state, mut told) = (&mut session.state, Vec::new());
        state.working_in.clear();
        let returns = match std::mem::take(&mut state.returns) {
            0 => String::new(),
            returns => format!(
                " It was sent back {}.",
                stepgate_text::counted(returns as usize, "time")
            ),
        };
        if !report.is_empty() {
            told.push(format!("Stepgate: the agent has stopped, but its work does not pass the checks.{returns}\n{report}"));
        }
        told.extend(
            self.settings
                .notice
                .clone()
                .filter(|_| !state.has_seen_notice),
        );
        state.has_seen_notice = self.settings.notice.is_some();
        session.close()?;
        match round.unrecorded {
            _ if !told.is_empty() => Ok(Reply::Tell(told.join("\n"))),
            Some(error) => Err(error),
            None => Ok(Reply::Pass),
        }
    }

    /// Runs the checks at `top`, if the agent has changed something there or they failed the last time.
    async fn check(
        &self,
        top: &Path,
        baseline: &mut Baseline,
        (goal, claim): (&str, &str),
        round: &mut Round,
    ) -> Result<(), BoxError> {
        let Some(verifier) = self.setup.verifier(top, true)? else {
            return Ok(());
        };
        let now = Baseline::of(&verifier).await?;
        baseline.was_tampered = now.protected != baseline.protected;
        let has_changed =
            baseline.was_tampered || now.workspace.is_none() || now.workspace != baseline.workspace;
        if !has_changed && !baseline.was_failing {
            return Ok(());
        }
        let gate = self.setup.gate_for_checks().await?;
        let failure = verifier
            .refute(gate, baseline.protected.clone(), goal, claim)
            .await?;
        let recorded = self.record(&verifier, failure.as_deref()).await;
        round.unrecorded = round.unrecorded.take().or(recorded.err());
        baseline.was_failing = failure.is_some();
        round.is_new |= has_changed && baseline.was_failing;
        round.failures.extend(failure);
        Ok(())
    }

    /// Records what the checks found, as a call of the conversation.
    async fn record(&self, verifier: &Verifier, failure: Option<&str>) -> Result<(), BoxError> {
        let names = verifier.checks().iter().map(|check| check.name());
        let call = Call {
            is_local: true,
            tool: vocabulary::CHECKS.to_owned(),
            effect: Effect::ReadOnly,
            args: Map::from_iter([("names".to_owned(), names.collect())]),
        };
        let (gateway, nonce) = (self.gateway().await?, RunId::random()?.to_string());
        let answer = gateway
            .ask(&self.speaker(), &call, Asking::ToStart(&nonce))
            .await?;
        if let (CallState::Go, Some(run), Some(ticket)) = (answer.state, answer.id, answer.ticket) {
            let passed = || Ok(Value::from("Every check passed.").into());
            gateway
                .finish(&run, &ticket, failure.map_or_else(passed, Err))
                .await?;
        }
        Ok(())
    }
}
