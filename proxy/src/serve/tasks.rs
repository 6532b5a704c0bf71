//! The requests about a task, which is a call that has waited for a person.

use rmcp::model::{DetailedTask, ErrorData, GetTaskResult, InputResponses, TaskPayload};
use stepgate_core::{Digest, Error, Run, RunId};

use super::convert::{internal, task};
use super::outlet::Outlet;
use super::session::{Context, Session};
use super::underway::Step;
use super::whole;
use crate::News;
use crate::call::Progress;
use crate::record::UNAVAILABLE;

impl Session {
    /// Runs the task's call if it has been approved, and says where it stands.
    pub(super) async fn poll_task(
        &self,
        id: &str,
        context: &Context,
    ) -> Result<GetTaskResult, ErrorData> {
        let run = self.own_task(id, context).await?;
        let underway = match self.parked.tasks.take(&key_of(&run)) {
            Some(parked) => parked,
            None => {
                let (proxy, id) = (self.proxy(), run.id().clone());
                let owner = proxy.caller_of(context).cloned();
                let mut origin = proxy.origin_of(context).unwrap_or_default();
                // A caller's poll need not say whose task it is about.
                origin.person = origin.person.and(Some(key_of(&run)));
                self.begin(context, origin, |proxy, host| async move {
                    proxy.poll_task(owner.as_ref(), &id, host).await
                })?
            }
        };
        let outlet = Outlet::of_request(context, &self.log_level);
        let polled = match underway.follow(context, &outlet).await? {
            Step::Done(polled) => polled.map_err(|error| self.task_error(&error))?,
            Step::NeedsInput(waiting) => {
                let input_requests = serde_json::from_str(&waiting.questions())
                    .map_err(|_| internal("the server's question is malformed"))?;
                self.parked.tasks.park(vec![key_of(&run)], waiting)?;
                let payload = TaskPayload::InputRequired { input_requests };
                return Ok(GetTaskResult::new(DetailedTask::new(task(&run), payload)));
            }
        };
        let (task, payload) = match polled {
            (run, Progress::Working(why)) => {
                (task(&run).with_status_message(why), TaskPayload::Working)
            }
            (run, Progress::Cancelled) => (task(&run), TaskPayload::Cancelled),
            (run, Progress::Done(answer)) => {
                let result = whole::task_carrier(&answer.result);
                (task(&run), TaskPayload::Completed { result })
            }
        };
        Ok(GetTaskResult::new(DetailedTask::new(task, payload)))
    }

    pub(super) async fn answer_task(
        &self,
        id: &str,
        responses: InputResponses,
        context: &Context,
    ) -> Result<(), ErrorData> {
        let key = key_of(&self.own_task(id, context).await?);
        if let Some(mut parked) = self.parked.tasks.take(&key) {
            parked.answer(responses);
            self.parked.tasks.park(vec![key], parked)?;
        }
        Ok(())
    }

    pub(super) async fn withdraw_task(&self, id: &str, context: &Context) -> Result<(), ErrorData> {
        let run = self.own_task(id, context).await?;
        drop(self.parked.tasks.take(&key_of(&run)));
        let cancelled = self.proxy().cancel_task(run).await;
        cancelled.map_err(|error| self.task_error(&error))
    }

    async fn own_task(&self, id: &str, context: &Context) -> Result<Run, ErrorData> {
        let proxy = self.proxy();
        let found = async {
            proxy
                .setup
                .calls
                .run(proxy.caller_of(context), &RunId::new(id)?)
                .await
        };
        found.await.map_err(|error| self.task_error(&error))
    }

    fn task_error(&self, error: &Error) -> ErrorData {
        if matches!(error, Error::NotFound(_) | Error::Invalid(_)) {
            return ErrorData::invalid_params("there is no such task", None);
        }
        self.proxy().report(News::Store(error));
        internal(UNAVAILABLE)
    }
}

fn key_of(run: &Run) -> Digest {
    Digest::of(run.id().as_str().as_bytes())
}
