//! MCP's requests, as rmcp hands them over.

use rmcp::model::*;
use rmcp::service::{NotificationContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler};
use serde_json::json;
use stepgate_core::{Digest, Json};
use stepgate_mcp::{List, Offer};

use super::convert::{take_arguments, task, well_formed};
use super::session::{Advanced, Context, Continuation, Session};
use super::underway::takes_requests;
use super::whole::carrying;
use crate::answer::Answer;
use crate::call::{AWAITING_APPROVAL, Reply};
use crate::caller::Host;
use crate::changes::{Change, Changes};
use crate::lookups::Found;
use crate::{News, Proxy, STATUS_TOOL};

type Page = Option<PaginatedRequestParams>;

impl ServerHandler for Session {
    /// A reload may bring resources and prompts, so those are always declared.
    fn get_info(&self) -> ServerConfig {
        let changing = json!({"listChanged": true});
        let offered = json!({
            "tools": changing,
            "resources": changing,
            "prompts": changing,
            "logging": {},
            "extensions": {TASKS_EXTENSION_ID: {}},
        });
        ServerConfig::new(serde_json::from_value(offered).unwrap_or_default())
            .with_server_info(Implementation::new("stepgate", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.proxy().instructions())
    }

    async fn list_tools(&self, _: Page, context: Context) -> Result<ListToolsResult, ErrorData> {
        let (offer, proxy) = (self.greet(&context), self.proxy());
        let servers = proxy.servers().map(|server| server.offering(offer));
        proxy.relist_all(servers.collect()).await;
        let mut carrier = ListToolsResult::with_all_items(Vec::new());
        carrier.meta = Some(carrying(json!({"tools": proxy.listing(offer)})));
        Ok(carrier)
    }

    /// rmcp wants only its schema, to check a request's headers by.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        let proxy = self.proxy();
        let spec = proxy.setup.calls.spec_of(proxy.full_name(name))?;
        let schema = spec.schema().value().as_object()?.clone();
        Some(Tool::new(name.to_owned(), "", schema))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mut context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let proxy = self.proxy();
        let name = proxy.full_name(&request.name).to_owned();
        let args = take_arguments(&request, &mut context);
        let reply = match proxy.origin_of(&context) {
            Err(why) => Reply::Answer(Answer::invalid(why)),
            Ok(origin) if name == STATUS_TOOL => {
                let status = Box::pin(proxy.status(origin.conversation.as_ref())).await;
                Reply::Answer(status.unwrap_or_else(|error| {
                    proxy.report(News::Store(&error));
                    Answer::store_has_failed()
                }))
            }
            Ok(mut origin) => {
                let spec = proxy.setup.calls.spec_of(&name);
                let may_be_parked =
                    !takes_requests(&context) && spec.is_some_and(|it| it.effect().is_mutation());
                let content = || json!([name, origin.key, Digest::of(args.as_bytes())]);
                let continuation = Continuation {
                    subject: Digest::of(name.as_bytes()),
                    content: may_be_parked.then(|| Json::from(content()).digest()),
                    state: request.request_state,
                    responses: request.input_responses,
                };
                let key = origin.key.take();
                let call =
                    |proxy: Proxy, host| async move { proxy.call(name, args, key, host).await };
                let parking = &self.parked.calls;
                match self
                    .advance(&context, origin, continuation, parking, call)
                    .await?
                {
                    Advanced::Done(reply) => reply,
                    Advanced::NeedsInput(needs_input) => return Ok(needs_input.into()),
                }
            }
        };
        match reply {
            // The later revisions have no error for a page, so there the answer's text names it.
            Reply::Demand(demand, _)
                if takes_requests(&context)
                    || demand.code == ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY =>
            {
                Err(demand)
            }
            Reply::Answer(answer) | Reply::Demand(_, answer) => {
                let mut carrier = CallToolResult::default();
                carrier.meta = Some(carrying(answer.result));
                Ok(carrier.into())
            }
            Reply::Task(run) => {
                Ok(CreateTaskResult::new(task(&run).with_status_message(AWAITING_APPROVAL)).into())
            }
        }
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        context: Context,
    ) -> Result<GetTaskResult, ErrorData> {
        self.poll_task(&request.task_id, &context).await
    }

    async fn update_task(
        &self,
        request: UpdateTaskParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        (self.answer_task(&request.task_id, request.input_responses, &context)).await
    }

    async fn cancel_task(
        &self,
        request: CancelTaskParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        // Boxed, since rmcp copies the largest of these futures several times for every request.
        Box::pin(self.withdraw_task(&request.task_id, &context)).await
    }

    async fn list_resources(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let offer = self.greet(&context);
        let listed = self.proxy().resources(List::Resources, offer).await;
        Ok(ListResourcesResult::with_all_items(well_formed(listed)))
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let offer = self.greet(&context);
        let listed = self.proxy().resources(List::ResourceTemplates, offer).await;
        Ok(ListResourceTemplatesResult::with_all_items(well_formed(
            listed,
        )))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let continuation = Continuation {
            subject: Json::from(json!(["resource", request.uri])).digest(),
            content: None,
            state: request.request_state,
            responses: request.input_responses,
        };
        let read = |proxy: Proxy, host| async move { proxy.read_resource(request.uri, host).await };
        Ok(match self.look_up(&context, continuation, read).await? {
            Advanced::Done(meta) => {
                let mut carrier = ReadResourceResult::new(Vec::new());
                carrier.meta = Some(meta);
                carrier.into()
            }
            Advanced::NeedsInput(needs_input) => needs_input.into(),
        })
    }

    async fn list_prompts(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        let offer = self.greet(&context);
        let listed = self.proxy().prompts(offer).await;
        Ok(ListPromptsResult::with_all_items(well_formed(listed)))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let continuation = Continuation {
            subject: Json::from(json!(["prompt", request.name])).digest(),
            content: None,
            state: request.request_state,
            responses: request.input_responses,
        };
        let (name, args) = (request.name, request.arguments.unwrap_or_default());
        let get = |proxy: Proxy, host| async move { proxy.get_prompt(name, args, host).await };
        Ok(match self.look_up(&context, continuation, get).await? {
            Advanced::Done(meta) => {
                let mut carrier = GetPromptResult::new(Vec::new());
                carrier.meta = Some(meta);
                carrier.into()
            }
            Advanced::NeedsInput(needs_input) => needs_input.into(),
        })
    }

    #[expect(
        deprecated,
        reason = "hosts on the earlier revisions still ask for logs this way"
    )]
    async fn set_level(&self, request: SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        self.log_level.set(&json!(request.level));
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut changes = Changes::since_now(&self.proxy(), self.greet_peer(&context));
        let peer = context.peer;
        tokio::spawn(
            self.ended
                .token()
                .clone()
                .run_until_cancelled_owned(async move {
                    loop {
                        let sent = match changes.next().await {
                            Change::Tools => peer.notify_tool_list_changed().await,
                            Change::ResourcesOrPrompts => {
                                (peer.notify_resource_list_changed().await)
                                    .and(peer.notify_prompt_list_changed().await)
                            }
                        };
                        if sent.is_err() {
                            return;
                        }
                    }
                }),
        );
    }

    /// Servers that several hosts share are not made to follow one host's roots.
    async fn on_roots_list_changed(&self, context: NotificationContext<RoleServer>) {
        if self.is_sole() {
            let (offer, proxy) = (self.greet_peer(&context), self.proxy());
            for server in Vec::from_iter(proxy.servers()) {
                server.offering(offer).announce_roots().await;
            }
        }
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let offer = self.greet(context.request_context());
        let (mut changes, sink) = (Changes::since_now(&self.proxy(), offer), context.sink());
        loop {
            let change = tokio::select! {
                () = context.cancelled() => return Ok(()),
                () = self.ended.token().cancelled() => return Ok(()),
                change = changes.next() => change,
            };
            // The sink refuses what the host has not asked to hear of.
            if change == Change::Tools {
                let _ = sink.notify_tool_list_changed().await;
            } else {
                let _ = sink.notify_resource_list_changed().await;
                let _ = sink.notify_prompt_list_changed().await;
            }
        }
    }
}

impl Session {
    fn greet_peer(&self, context: &NotificationContext<RoleServer>) -> Offer {
        let host = context.peer.peer_info();
        self.greet_host(
            host.as_ref().map(|it| &it.capabilities),
            Some(&context.peer),
        )
    }

    /// The `_meta` that carries a resource or a prompt.
    async fn look_up<F: Future<Output = Found> + Send + 'static>(
        &self,
        context: &Context,
        continuation: Continuation,
        work: impl FnOnce(Proxy, Host) -> F,
    ) -> Result<Advanced<MetaObject>, ErrorData> {
        let origin = self.proxy().origin_of(context);
        let origin = origin.map_err(|why| ErrorData::invalid_params(why, None))?;
        let parking = &self.parked.lookups;
        match self
            .advance(context, origin, continuation, parking, work)
            .await?
        {
            Advanced::Done(found) => Ok(Advanced::Done(carrying(found?))),
            Advanced::NeedsInput(asking) => Ok(Advanced::NeedsInput(asking)),
        }
    }
}
