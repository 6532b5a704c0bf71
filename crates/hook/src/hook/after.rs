//! Recording what came of a call.

use stepgate_core::BoxError;

use super::Hook;
use crate::host::CallEnd;
use crate::session::OpenCall;
use crate::{Host, Session, Setup, record, vocabulary};

pub(super) const NEVER_REPORTED: &str =
    "The host never reported this call. It was declined there, or it failed.";

impl<S: Setup> Hook<'_, S> {
    pub(super) async fn after(&self, end: &CallEnd, mut session: Session) -> Result<(), BoxError> {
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
            let text = record::masked(&end.result, self.variables);
            let result = record::result(&call.tool, call.is_secret, end.is_error, text);
            let result = result.as_ref().cloned().map_err(String::as_str);
            gateway.finish(&call.run, &call.ticket, result).await?;
        }
        Ok(())
    }

    /// At the end of a turn, a call that the host has not reported did not run. In Codex, though, a command
    /// may still be running, and an MCP call may have failed halfway.
    pub(super) async fn close_unreported(&self, session: &mut Session) -> Result<(), BoxError> {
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
