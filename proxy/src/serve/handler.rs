//! MCP's requests, as rmcp hands them over.

use std::sync::atomic::{AtomicUsize, Ordering};

use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler};
use serde_json::{Value, json};
use stepgate_core::{Error, RunId};
use stepgate_mcp::{Notice, ToolResult};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::convert::{forwarded, internal, take_arguments, task, tool, well_formed};
use super::whole;
use crate::answer::Answer;
use crate::call::{AWAITING_APPROVAL, Progress, Reply};
use crate::caller::{Deadlines, Host};
use crate::{News, Proxy, STATUS_TOOL};

const INSTRUCTIONS: &str = "Calls to these tools pass a gate. A result that begins with PENDING_APPROVAL, DUPLICATE, \
    IN_PROGRESS, UNKNOWN_OUTCOME, BLOCKED, REJECTED, EXPIRED, DENIED, INVALID or UNAVAILABLE is the gate's, and says what to do.";
const LOG_LEVELS: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];
const NOTICE_BACKLOG: usize = 256;

type Context = RequestContext<RoleServer>;

/// One host's session, or over stateless HTTP one request.
pub(super) struct Handler {
    proxy: Proxy,
    /// The index in [`LOG_LEVELS`] of the lowest level that the host wants. At first it wants no logs.
    log_level: AtomicUsize,
    ended: DropGuard,
}

impl Handler {
    pub(super) fn new(proxy: Proxy) -> Self {
        let ended = proxy.0.stopping.child_token().drop_guard();
        Self {
            proxy,
            log_level: AtomicUsize::new(LOG_LEVELS.len()),
            ended,
        }
    }

    /// Does `work` on a task that the host cannot cancel, and passes its notices on meanwhile.
    async fn detached<F>(
        &self,
        context: &Context,
        early: Option<mpsc::Sender<Answer>>,
        work: impl FnOnce(Proxy, Host) -> F,
    ) -> Result<F::Output, ErrorData>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        if self.proxy.0.in_flight.is_closed() {
            return Err(internal("the gate is shutting down, and nothing was run"));
        }
        let (sender, mut notices) = mpsc::channel(NOTICE_BACKLOG);
        let gone: CancellationToken = context.ct.child_token();
        let _when_dropped = gone.clone().drop_guard();
        let declared = context.client_capabilities();
        let takes_tasks = declared.is_some_and(|declared| declared.supports_tasks());
        let host = context.client_info().map(|host| host.name);
        let deadlines = Deadlines::new(Instant::now(), host.as_deref(), self.proxy.0.settings.hold);
        let host = Host {
            proxy: self.proxy.clone(),
            result: None,
            notices: sender,
            early,
            gone,
            takes_tasks,
            deadlines,
        };
        let task = self.proxy.0.in_flight.spawn(work(self.proxy.clone(), host));
        while let Some(notice) = notices.recv().await {
            if let Some(notification) = self.notification(notice, context) {
                let _ = context.peer.send_notification(notification).await;
            }
        }
        task.await
            .map_err(|_| internal("the gate failed; the call may have run"))
    }

    fn notification(&self, notice: Notice, context: &Context) -> Option<ServerNotification> {
        let (method, params) = match notice {
            Notice::Progress(mut params) => {
                params["progressToken"] = json!(context.meta.get_progress_token()?);
                ("notifications/progress", params)
            }
            Notice::Log(params) => {
                let own = json!(context.meta)
                    .get("io.modelcontextprotocol/logLevel")
                    .map(level_of);
                let wanted = own.unwrap_or_else(|| self.log_level.load(Ordering::Relaxed));
                (level_of(&params["level"]) >= wanted)
                    .then_some(("notifications/message", params))?
            }
            _ => return None,
        };
        serde_json::from_value(json!({"method": method, "params": params})).ok()
    }

    fn task_error(&self, error: &Error) -> ErrorData {
        if matches!(error, Error::NotFound(_) | Error::Invalid(_)) {
            return ErrorData::invalid_params("there is no such task", None);
        }
        self.proxy.report(News::Store(error));
        internal("UNAVAILABLE: The gate cannot use its records. Try again later.")
    }

    fn task_id(&self, id: &str) -> Result<RunId, ErrorData> {
        RunId::new(id).map_err(|error| self.task_error(&error.into()))
    }

    /// Hosts reject a success that lacks the structured content that its tool promises. So a duplicate
    /// that lacks it is marked as an error.
    fn result_for_host(&self, tool: &str, answer: Answer) -> ToolResult {
        let lacks_structure = !answer.result.has_structure() && self.proxy.promises_structure(tool);
        if answer.is_from_record && lacks_structure {
            answer.result.with_error(true)
        } else {
            answer.result
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let settings = &self.proxy.0.settings;
        let mut offered = json!({"tools": {"listChanged": true}, "logging": {}, "extensions": {TASKS_EXTENSION_ID: {}}});
        for (capability, servers) in [
            ("resources", &settings.with_resources),
            ("prompts", &settings.with_prompts),
        ] {
            if !servers.is_empty() {
                offered[capability] = json!({});
            }
        }
        ServerConfig::new(serde_json::from_value(offered).unwrap_or_default())
            .with_server_info(Implementation::new("stepgate", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        self.proxy.refresh_listing().await;
        let tools = self.proxy.listing().into_iter().filter_map(tool);
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        tool(self.proxy.listing_of(name)?)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mut context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = request.name.to_string();
        let args = take_arguments(&request, &mut context);
        let reply = match self.proxy.origin_of(&context) {
            Err(why) => Reply::Answer(Answer::invalid(why)),
            Ok(origin) if name == STATUS_TOOL => {
                let status = self.proxy.status(origin.conversation.as_ref()).await;
                Reply::Answer(status.unwrap_or_else(|error| {
                    self.proxy.report(News::Store(&error));
                    Answer::store_has_failed()
                }))
            }
            Ok(origin) => {
                let (sender, mut early) = mpsc::channel(1);
                let call =
                    |proxy: Proxy, host| async move { proxy.call(name, args, origin, host).await };
                tokio::select! {
                    biased;
                    reply = self.detached(&context, Some(sender), call) => reply?,
                    Some(answer) = early.recv() => Reply::Answer(answer),
                }
            }
        };
        Ok(match reply {
            Reply::Answer(answer) => {
                whole::carrier(&self.result_for_host(&request.name, answer)).into()
            }
            Reply::Task(run) => CallToolResponse::Task(CreateTaskResult::new(
                task(&run).with_status_message(AWAITING_APPROVAL),
            )),
        })
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        context: Context,
    ) -> Result<GetTaskResult, ErrorData> {
        let id = self.task_id(&request.task_id)?;
        let owner = self.proxy.caller_of(&context).cloned();
        let polled = self.detached(&context, None, |proxy, caller| async move {
            proxy.poll_task(owner.as_ref(), &id, caller).await
        });
        let (run, progress) = polled.await?.map_err(|error| self.task_error(&error))?;
        let (task, payload) = match progress {
            Progress::Working(why) => (task(&run).with_status_message(why), TaskPayload::Working),
            Progress::Cancelled => (task(&run), TaskPayload::Cancelled),
            Progress::Done(answer) => {
                let result = whole::task_carrier(&answer.result);
                (task(&run), TaskPayload::Completed { result })
            }
        };
        Ok(GetTaskResult::new(DetailedTask::new(task, payload)))
    }

    /// A task never asks the host for input, so there is nothing to take.
    async fn update_task(
        &self,
        request: UpdateTaskParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        let id = self.task_id(&request.task_id)?;
        let found = self
            .proxy
            .0
            .calls
            .run(self.proxy.caller_of(&context), &id)
            .await;
        found.map(drop).map_err(|error| self.task_error(&error))
    }

    async fn cancel_task(
        &self,
        request: CancelTaskParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        let id = self.task_id(&request.task_id)?;
        let cancelled = self
            .proxy
            .cancel_task(self.proxy.caller_of(&context), &id)
            .await;
        cancelled.map_err(|error| self.task_error(&error))
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let resources = well_formed(self.proxy.resources().await);
        Ok(ListResourcesResult::with_all_items(resources))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let templates = well_formed(self.proxy.resource_templates().await);
        Ok(ListResourceTemplatesResult::with_all_items(templates))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let Some(answer) = self.proxy.read_resource(&request.uri).await else {
            let data = Some(json!({"uri": request.uri}));
            return Err(ErrorData::resource_not_found(
                "there is no such resource",
                data,
            ));
        };
        forwarded::<ReadResourceResult>(answer).map(Into::into)
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        let prompts = well_formed(self.proxy.prompts().await);
        Ok(ListPromptsResult::with_all_items(prompts))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let args = request.arguments.unwrap_or_default();
        let prompt = self.proxy.get_prompt(&request.name, args).await;
        let none = || ErrorData::invalid_params("there is no such prompt", None);
        forwarded::<GetPromptResult>(prompt.ok_or_else(none)?).map(Into::into)
    }

    #[expect(
        deprecated,
        reason = "hosts on the earlier revisions still ask for logs this way"
    )]
    async fn set_level(&self, request: SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        self.log_level
            .store(level_of(&json!(request.level)), Ordering::Relaxed);
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let (proxy, ended) = (self.proxy.clone(), self.ended.token().clone());
        let mut known = proxy.listing();
        tokio::spawn(ended.run_until_cancelled_owned(async move {
            loop {
                proxy.listing_changed(&mut known).await;
                if context.peer.notify_tool_list_changed().await.is_err() {
                    return;
                }
            }
        }));
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut known = self.proxy.listing();
        loop {
            tokio::select! {
                () = context.cancelled() => return Ok(()),
                () = self.proxy.0.stopping.cancelled() => return Ok(()),
                () = self.proxy.listing_changed(&mut known) => drop(context.sink().notify_tool_list_changed().await),
            }
        }
    }
}

fn level_of(level: &Value) -> usize {
    LOG_LEVELS
        .iter()
        .position(|known| level == known)
        .unwrap_or(0)
}
