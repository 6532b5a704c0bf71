//! Deciding whether a call may run.

use std::time::{Duration, Instant};

use serde_json::Value;
use stepgate_calls::CallState;
use stepgate_core::{BoxError, Json, RunId};

use super::Hook;
use super::after::NEVER_REPORTED;
use crate::calls::{self, Call, Origin};
use crate::gateway::{Answer, Asking, POLL, Speaker};
use crate::host::HostCall;
use crate::impact::{Examiner, Findings};
use crate::session::OpenCall;
use crate::work::{Span, Survey};
use crate::{Gateway, Reply, Session, Setup, record, vocabulary};

const MAX_OPEN_CALLS: usize = 64;
/// The longest wait that one request asks for.
const ROUND: Duration = Duration::from_secs(20);

impl<S: Setup> Hook<'_, S> {
    pub(super) async fn before(
        &self,
        asked: &HostCall,
        mut session: Session,
    ) -> Result<Reply, BoxError> {
        let who = self.speaker();
        let end_of_hold = Instant::now() + self.settings.hold;
        let nonce = if asked.is_id_unique {
            asked.id.clone()
        } else {
            RunId::random()?.to_string()
        };
        // After a wait the call is examined again. If it would now lose more, that is a new question.
        loop {
            let (call, findings, name) = self.examine(asked, &mut session);
            let (disposable, known) = (&self.settings.disposable, &session.state.authorship);
            let survey = (findings.reach.is_opaque)
                .then(|| Survey::start(session.project(), disposable, known));
            let gateway = self.gateway().await?;
            if !findings.is_read_only() {
                self.before_work(&findings, &mut session).await?;
            }
            let mut answer = gateway.ask(&who, &call, Asking::ToStart(&nonce)).await?;
            if answer.state == CallState::Go {
                if let Some(survey) = survey.flatten() {
                    let running = session.state.running();
                    survey.finish(&mut session.state.authorship, &running);
                }
                for file in &findings.taken_apart {
                    session.state.authorship.note_as_users(file);
                }
                return self
                    .let_through(asked, (call, findings), answer, &gateway, session)
                    .await;
            }
            if answer.state == CallState::Pending {
                let path = session.close()?;
                answer = wait(&gateway, &who, &call, answer, end_of_hold).await;
                session = Session::at(path)?;
            }
            if answer.state == CallState::Approved {
                continue;
            }
            if answer.code.as_deref() == Some("rejected") {
                session
                    .state
                    .rejections
                    .entry(name)
                    .or_default()
                    .is_in_this_turn = true;
            }
            session.close()?;
            return Ok(Reply::Deny(refusal(answer)));
        }
    }

    /// The call for the gate, what was found, and a name that identical calls share.
    fn examine(&self, asked: &HostCall, session: &mut Session) -> (Call, Findings, String) {
        let (settings, variables) = (self.settings, self.variables);
        let places = settings.places(session.project(), session.start(), variables);
        let state = &mut session.state;
        let running = state.running();
        let examiner = Examiner::new(
            &places,
            variables,
            &settings.disposable,
            &mut state.authorship,
            &running,
        );
        let folder = &self.event.folder;
        let (mut call, findings) =
            calls::examine(&asked.intent, &Origin { folder, variables }, examiner);

        record::withhold_secret_edit(&mut call, &findings, &settings.rules);
        settings.local_rules.report_in(&call.tool, &mut call.args);

        // A rejection stands for a while, but the user may have changed their mind since they last spoke.
        let name = format!(
            "{:.24}",
            Json::from(Value::from(call.args.clone())).digest()
        );
        let earlier = state.rejections.get(&name).map_or(0, |it| it.earlier);
        if earlier > 0 && vocabulary::mcp_tool_in(&call.tool).is_none() {
            call.args
                .insert("times_rejected".to_owned(), earlier.into());
        }
        (call, findings, name)
    }

    async fn let_through(
        &self,
        asked: &HostCall,
        (call, findings): (Call, Findings),
        answer: Answer,
        gateway: &Gateway,
        mut session: Session,
    ) -> Result<Reply, BoxError> {
        let (run, ticket) = answer
            .id
            .zip(answer.ticket)
            .ok_or("the gate gave no ticket")?;
        if answer.edited {
            session.close()?;
            gateway
                .finish(&run, &ticket, Err("The agent was told of the edit."))
                .await?;
            return Ok(Reply::Deny(after_an_edit(answer.args.unwrap_or_default())));
        }
        session.state.open.retain(|open| open.run != run);
        if session.state.open.len() >= MAX_OPEN_CALLS {
            let oldest = session.state.open.remove(0);
            // Its lease lapses if this fails.
            let _ = gateway
                .finish(&oldest.run, &oldest.ticket, Err(NEVER_REPORTED))
                .await;
        }
        let open = OpenCall {
            id: asked.id.clone(),
            run,
            ticket,
            span: Span::open(session.now()?, findings.reach),
            discarded: findings.discarded,
            is_secret: self
                .settings
                .rules
                .see_a_secret_in(&call.tool, &call.args.into()),
            tool: call.tool,
        };
        session.state.open.push(open);
        session.close()?;
        Ok(Reply::Pass)
    }
}

/// Waits until the call is decided, or until `end`. A server that is being restarted does not end the wait.
async fn wait(
    gateway: &Gateway,
    who: &Speaker,
    call: &Call,
    mut answer: Answer,
    end: Instant,
) -> Answer {
    while answer.state == CallState::Pending && Instant::now() < end {
        tokio::time::sleep(POLL).await;
        let left = end.saturating_duration_since(Instant::now());
        answer = gateway
            .ask(who, call, Asking::ToWait(left.min(ROUND)))
            .await
            .unwrap_or(answer);
    }
    answer
}

fn refusal(answer: Answer) -> String {
    let message = answer
        .message
        .unwrap_or_else(|| "BLOCKED: This call has not run.".to_owned());
    let why = answer.reason.filter(|_| answer.state == CallState::Pending);
    let lines = [
        Some(message),
        why,
        Some("Do not try to get around this.".to_owned()),
    ];
    Vec::from_iter(lines.into_iter().flatten()).join("\n")
}

/// A host runs only the call that the model made. The edited one is examined when the model makes it.
fn after_an_edit(mut args: Value) -> String {
    if let Some(args) = args.as_object_mut() {
        args.retain(|key, _| {
            !["commands", "impact", vocabulary::MCP_IMPACT].contains(&key.as_str())
        });
    }
    format!(
        "EDITED: This call has not run. A person wants you to make it with these arguments instead: {args}"
    )
}
