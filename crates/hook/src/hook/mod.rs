//! Answering one event.

mod after;
mod baseline;
mod before;
mod stop;

use std::time::{Duration, SystemTime};

use stepgate_core::BoxError;

use crate::gateway::{self, Speaker};
use crate::host::Happening;
use crate::{Event, Gateway, Reply, Session, Settings, Setup, Variables, record};

/// What is sent back to the agent begins with this. Gemini CLI then passes it on as if the user had said it.
const SENT_BACK: &str = "Stepgate has checked your work";
/// Claude Code tells the agent in this way that a background task has ended.
const TASK_NOTICE: &str = "<task-notification>";
const MAX_PROMPT_BYTES: usize = 4096;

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

    async fn gateway(&self) -> Result<Gateway, BoxError> {
        gateway::in_time(Duration::ZERO, self.setup.gateway(&self.settings.rules)).await?
    }

    fn speaker(&self) -> Speaker {
        Speaker::of(self.event, self.variables.get("USER"))
    }

    async fn prompt(&self, text: &str, mut session: Session) -> Result<(), BoxError> {
        let is_users = !text.contains(SENT_BACK) && !text.trim_start().starts_with(TASK_NOTICE);
        if is_users {
            self.accept_the_users_changes(&session).await?;
            session.state.prompt = stepgate_text::shorten_middle(text, MAX_PROMPT_BYTES);
            session.state.returns = 0;
            for rejections in session.state.rejections.values_mut() {
                rejections.earlier += u32::from(std::mem::take(&mut rejections.is_in_this_turn));
            }
        }
        session.close()?;
        if is_users && !text.trim().is_empty() {
            let text = record::masked(text, self.variables);
            self.gateway()
                .await?
                .add_message(&self.speaker(), &text)
                .await?;
        }
        Ok(())
    }
}
