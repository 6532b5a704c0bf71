//! Answering one event.

use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use stepgate_calls::CallState;
use stepgate_core::{BoxError, Json, RunId};

use crate::calls::{self, Call, MAX_TEXT_BYTES, Origin, clipped};
use crate::gateway::{self, Answer, Asking, POLL, Speaker};
use crate::host::{CallEnd, Happening, HostCall};
use crate::impact::{Examiner, Findings};
use crate::places::Places;
use crate::session::{OpenCall, Session};
use crate::work::{Span, Survey};
use crate::{Event, Gateway, Host, Reply, Settings, Setup, Variables, vocabulary};

/// What is sent back to the agent begins with this. Gemini CLI then passes it on as if the user had said it.
pub(crate) const SENT_BACK: &str = "Stepgate has checked your work";
/// Claude Code tells the agent in this way that a background task has ended.
const TASK_NOTICE: &str = "<task-notification>";
const NEVER_REPORTED: &str =
    "The host never reported this call. It was declined there, or it failed.";
const MAX_OPEN_CALLS: usize = 64;
const MAX_PROMPT_BYTES: usize = 4096;
/// The longest wait that one request asks for.
const ROUND: Duration = Duration::from_secs(20);

/// The hook, for one event.
#[derive(Debug)]
pub struct Hook<'a, S> {
    /// The event.
    pub event: &'a Event,
    /// Its settings.
    pub settings: &'a Settings,
    /// Its gate and its checks.
    pub setup: &'a S,
    /// The variables that the agent's shell starts with.
    pub variables: &'a Variables,
}

impl<S: Setup> Hook<'_, S> {
    /// Handles the event. If this fails [before a call](Event::is_before_a_call), deny the call.
    pub async fn answer(&self, mut session: Session) -> Result<Reply, BoxError> {
        match &self.event.happening {
            Happening::BeforeCall(call) => return self.before(call, session).await,
            Happening::Stop(stop) => return self.stop(stop, session).await,
            Happening::AfterCall(end) => self.after(end, session).await?,
            Happening::Prompt(text) => self.prompt(text, session).await?,
            Happening::Start => {
                // The host may have died while they ran. Their leases lapse, and they are listed as unknown.
                session
                    .state
                    .open
                    .retain(|call| call.span.end > SystemTime::now());
                session.tidy_up();
                session.close()?;
            }
            Happening::Other => {}
        }
        Ok(Reply::Pass)
    }

    pub(crate) async fn gateway(&self) -> Result<Gateway, BoxError> {
        gateway::in_time(Duration::ZERO, self.setup.gateway(&self.settings.rules)).await?
    }

    pub(crate) fn speaker(&self) -> Speaker {
        Speaker::of(self.event, self.variables.get("USER"))
    }

    async fn prompt(&self, text: &str, mut session: Session) -> Result<(), BoxError> {
        let is_users = !text.contains(SENT_BACK) && !text.trim_start().starts_with(TASK_NOTICE);
        if is_users {
            session.state.prompt = stepgate_text::shorten_middle(text, MAX_PROMPT_BYTES);
            session.state.returns = 0;
            for rejections in session.state.rejections.values_mut() {
                rejections.earlier += u32::from(std::mem::take(&mut rejections.is_in_this_turn));
            }
        }
        session.close()?;
        if is_users && !text.trim().is_empty() {
            let text = clipped(text, MAX_TEXT_BYTES);
            self.gateway()
                .await?
                .add_message(&self.speaker(), &text)
                .await?;
        }
        Ok(())
    }

    async fn before(&self, asked: &HostCall, mut session: Session) -> Result<Reply, BoxError> {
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
            let survey =
                (findings.is_opaque).then(|| Survey::start(session.project(), disposable, known));
            let gateway = self.gateway().await?;
            if !findings.is_read_only() {
                self.before_work(&mut session).await?;
            }
            let mut answer = gateway.ask(&who, &call, Asking::ToStart(&nonce)).await?;
            if answer.state == CallState::Go {
                if let Some(survey) = survey.flatten() {
                    let running = session.state.running();
                    survey.finish(&mut session.state.authorship, &running);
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
        let folders = [session.project(), session.start()];
        let of_hosts = Host::ALL
            .map(|host| host.settings_files(&folders, variables))
            .concat();
        let guarded = [&settings.guarded[..], &of_hosts].concat();
        let places = Places::new(session.project(), &settings.folders, &guarded, variables);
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
            span: Span::open(session.now()?, findings.named, findings.is_opaque),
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

    async fn after(&self, end: &CallEnd, mut session: Session) -> Result<(), BoxError> {
        let (now, mut ended) = (session.now()?, Vec::new());
        for id in [&end.id].into_iter().chain(&end.parent) {
            let state = &mut session.state;
            let Some(at) = state.open.iter().rposition(|call| call.id == *id) else {
                continue;
            };
            let call = state.open.remove(at);
            state
                .authorship
                .add(call.span.clone().ending(now, end.duration));
            for file in call.discarded.iter().filter(|_| !end.is_error) {
                state.authorship.forget(file);
            }
            ended.push(call);
        }
        session.close()?;
        if ended.is_empty() {
            return Ok(());
        }
        let gateway = self.gateway().await?;
        for call in ended {
            let text = clipped(&end.result, MAX_TEXT_BYTES);
            let is_file_tool = [vocabulary::READ, vocabulary::WRITE].contains(&&*call.tool);
            let result = if call.is_secret {
                Ok(Value::from("[not recorded: it may hold secrets]").into())
            } else if end.is_error && is_file_tool {
                Err(text.as_str())
            } else if call.tool == vocabulary::WRITE {
                // The hosts answer with the whole file, before and after.
                Ok(Json::default())
            } else {
                Ok(Json::parse(&text).unwrap_or_else(|_| Value::from(text.as_str()).into()))
            };
            gateway.finish(&call.run, &call.ticket, result).await?;
        }
        Ok(())
    }

    /// At the end of a turn, a call that the host has not reported did not run. In Codex, though, a command
    /// may still be running, and an MCP call may have failed halfway.
    pub(crate) async fn close_unreported(&self, session: &mut Session) -> Result<(), BoxError> {
        let is_over = |call: &mut OpenCall| {
            let may_have_run =
                call.tool == vocabulary::SHELL || vocabulary::mcp_tool_in(&call.tool).is_some();
            !(self.event.host == Host::Codex && may_have_run)
        };
        let over = Vec::from_iter(session.state.open.extract_if(.., is_over));
        if !over.is_empty() {
            let gateway = self.gateway().await?;
            for call in over {
                gateway
                    .finish(&call.run, &call.ticket, Err(NEVER_REPORTED))
                    .await?;
            }
        }
        Ok(())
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
    let words = [
        Some(message),
        why,
        Some("Do not do the same in another way.".to_owned()),
    ];
    Vec::from_iter(words.into_iter().flatten()).join(" ")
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
