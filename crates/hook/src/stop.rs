//! Checking the agent's work when it says that it is done.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stepgate_calls::CallState;
use stepgate_core::{BoxError, Digest, Effect, RunId};
use stepgate_plan::{Snapshot, Verifier};

use crate::calls::Call;
use crate::gateway::Asking;
use crate::hook::SENT_BACK;
use crate::host::Stop;
use crate::{Hook, Reply, Session, Setup, vocabulary};

/// Claude Code lets the agent go after eight refusals, and then nobody would be told.
const MAX_RETURNS: u32 = 7;

/// The workspace as the agent found it.
#[derive(Deserialize, Serialize)]
struct Baseline {
    /// There is none if the workspace could not be read. The checks then say why.
    workspace: Option<Digest>,
    protected: Snapshot,
}

impl Baseline {
    fn read(session: &Session) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(session.baseline_path()).ok()?).ok()
    }

    async fn of(verifier: &Verifier) -> Result<Self, BoxError> {
        let workspace = verifier.workspace();
        Ok(Self {
            workspace: workspace.snapshot().await.ok().map(|files| files.digest()),
            protected: workspace.protected().await?,
        })
    }
}

impl<S: Setup> Hook<'_, S> {
    /// Notes how the workspace is before the agent's first change. So what the user changed between two turns
    /// is not the agent's doing.
    pub(crate) async fn before_work(&self, session: &mut Session) -> Result<(), BoxError> {
        if session.state.has_worked && session.baseline_path().exists() {
            return Ok(());
        }
        if let Some(verifier) = self.setup.verifier(false)? {
            let mut baseline = Baseline::of(&verifier).await?;
            if let Some(earlier) = Baseline::read(session).filter(|_| session.state.has_tampered) {
                baseline.protected = earlier.protected;
            }
            let bytes = serde_json::to_vec(&baseline)?;
            stepgate_text::file::replace(&session.baseline_path(), 0o600, |it| {
                it.write_all(&bytes)
            })?;
        }
        session.state.has_worked = true;
        Ok(())
    }

    pub(crate) async fn stop(&self, stop: &Stop, mut session: Session) -> Result<Reply, BoxError> {
        if stop.is_early {
            return Ok(Reply::Pass);
        }
        // A gate that cannot be reached must not let a false "done" pass.
        let mut recorded = self.close_unreported(&mut session).await;
        let baseline = Baseline::read(&session).filter(|_| session.state.has_worked);
        let goal = session.state.prompt.clone();
        let path = session.close()?;
        let (mut failure, mut has_tampered) = (None, false);
        if let Some(baseline) = baseline
            && let Some(verifier) = self.setup.verifier(true)?
        {
            let now = Baseline::of(&verifier).await?;
            has_tampered = now.protected != baseline.protected;
            if has_tampered || now.workspace.is_none() || now.workspace != baseline.workspace {
                let gate = self.setup.gate_for_checks().await?;
                failure = verifier
                    .refute(gate, baseline.protected, &goal, &stop.answer)
                    .await?;
                recorded = recorded.and(self.record(&verifier, failure.as_deref()).await);
            }
        }

        let mut session = Session::at(path)?;
        let state = &mut session.state;
        let reply = match failure {
            Some(report) if state.returns < self.settings.max_returns.min(MAX_RETURNS) => {
                state.returns += 1;
                Reply::SendBack(format!(
                    "{SENT_BACK}, and it is not done. Mend this, and then finish again.\n{report}"
                ))
            }
            failure => {
                if std::mem::take(&mut state.has_worked) {
                    state.has_tampered = has_tampered;
                }
                let times =
                    stepgate_text::counted(std::mem::take(&mut state.returns) as usize, "time");
                let failure = failure.map(|report| {
                    format!("Stepgate: the agent has stopped, but its work does not pass the checks. It was sent back {times}.\n{report}")
                });
                let is_new =
                    !std::mem::replace(&mut state.has_seen_notice, self.settings.notice.is_some());
                let notice = self.settings.notice.clone().filter(|_| is_new);
                let told = Vec::from_iter(failure.into_iter().chain(notice));
                if told.is_empty() {
                    Reply::Pass
                } else {
                    Reply::Tell(told.join("\n"))
                }
            }
        };
        session.close()?;
        if reply == Reply::Pass {
            recorded?;
        }
        Ok(reply)
    }

    /// Records what the checks found, as a call of the conversation.
    async fn record(&self, verifier: &Verifier, failure: Option<&str>) -> Result<(), BoxError> {
        let names = verifier.checks().iter().map(|check| check.name());
        let call = Call {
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
