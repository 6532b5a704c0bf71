//! One of a server's tools, under the gate.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use stepgate_core::{
    Digest, Invocation, Json, JsonError, LateAnswer, Output, Reply, Tool, ToolError, ToolSpec,
    async_trait,
};
use stepgate_process::Credentials;

use crate::attendance::Attendee;
use crate::entry::MARGIN;
use crate::exchange::{Exchange, Setback};
use crate::failure::Errors;
use crate::listing::Listing;
use crate::slot::Freshness;
use crate::{Definition, Entry, Offer, Refusal, Server, ServerError, ToolResult, Watchers, wire};

/// After a mutation has timed out, its answer is still taken until the server has been silent this long.
const LATE_ANSWER_PATIENCE: Duration = Duration::from_secs(600);

/// A pinned and classified tool. Its spec comes from its pin, so it needs no connection until it is
/// called. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct McpTool(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    server: Server,
    entry: Entry,
    pinned: Definition,
    pin: Digest,
    spec: ToolSpec,
}

impl McpTool {
    pub(crate) fn new(server: Server, entry: Entry, pinned: Definition) -> Result<Self, Refusal> {
        let spec = entry.spec(server.name(), &pinned)?;
        let (spec, pin) = (
            spec.run_by(server.endpoint().identity),
            pinned.fingerprint(),
        );
        Ok(Self(Arc::new(Inner {
            server,
            entry,
            pinned,
            pin,
            spec,
        })))
    }

    pub(crate) fn on(&self, server: Server) -> Self {
        let Inner {
            entry,
            pinned,
            spec,
            pin,
            ..
        } = &*self.0;
        Self(Arc::new(Inner {
            server,
            entry: entry.clone(),
            pinned: pinned.clone(),
            pin: *pin,
            spec: spec.clone(),
        }))
    }

    /// Its server.
    pub fn server(&self) -> &Server {
        &self.0.server
    }

    /// What its server said of it when it was pinned.
    pub fn pinned(&self) -> &Definition {
        &self.0.pinned
    }

    /// Why the tool may not be used, according to its server's latest list. It is `None` before the
    /// first list.
    pub fn refusal(&self) -> Option<Refusal> {
        self.refusal_in(&*self.0.server.listing_with(self.0.pinned.name())?)
    }

    /// As [`refusal`](Self::refusal), for a host with this offer. A server may keep a tool from a host
    /// that it could not ask.
    pub fn refusal_under(&self, offer: Offer) -> Option<Refusal> {
        self.refusal_in(&*self.0.server.offering(offer).listing()?)
    }

    fn refusal_in(&self, listing: &Listing) -> Option<Refusal> {
        let live = listing.tools.get(self.0.pinned.name());
        self.0
            .entry
            .admits((&self.0.pinned, self.0.pin), live)
            .err()
    }

    fn freshness(&self, call: &Invocation) -> Freshness {
        let step = call.run().step(call.id().step());
        let has_waited = step.is_some_and(|step| !step.approvals().is_empty());
        match (has_waited, self.0.entry.effect.is_mutation()) {
            (true, _) => Freshness::Now,
            (false, true) => Freshness::NowOverHttp,
            (false, false) => Freshness::Recent,
        }
    }

    /// Connects, and returns the call's exchange with its parameters. Nothing has been sent after an error.
    async fn prepare(&self, call: &Invocation, args: &Json) -> Result<(Exchange, Value), String> {
        let (pinned, run) = (&self.0.pinned, call.run());
        let watchers = call.state::<Watchers>();
        let host = watchers.and_then(|watchers| watchers.host_of(run.id()));
        let server = match &host {
            Some(host) => self.0.server.for_host(host.clone()),
            None => self.0.server.clone(),
        };
        let (connection, listing) = server.ready(self.freshness(call)).await.map_err(|error| {
            host.iter().for_each(|it| it.note_trouble(&server, &error));
            error.to_string()
        })?;
        let exchange = Exchange {
            connection,
            attendee: Attendee::new(host),
        };
        exchange
            .catch_up_on_roots(|wait| self.may_wait(call, wait))
            .await;
        if let Some(refusal) = self.refusal_in(&listing) {
            return Err(refused(&refusal));
        }
        if let Some(why) = watchers.and_then(|watchers| watchers.hold_back(run.id())) {
            return Err(why.to_string());
        }
        server.note_call();
        server.secrets().note(run.secrets(), args);
        let mut params =
            json!({"name": pinned.name(), "arguments": wire::header_args(pinned.schema(), args)});
        let live = listing.tools.get(pinned.name());
        if live.is_some_and(|(live, _)| live.requires_task()) && !exchange.connection.is_stateless()
        {
            params["task"] = json!({});
        }
        Ok((exchange, params))
    }

    /// Has the gate wait `time` longer, unless this is a read that nobody waits for any more.
    fn may_wait(&self, call: &Invocation, time: Duration) -> bool {
        call.extend(time.saturating_add(MARGIN));
        let is_left = |watchers: &Watchers| watchers.is_left(call.run().id());
        self.0.entry.effect.is_mutation() || !call.state().is_some_and(is_left)
    }

    /// What an answer means. Whoever watches `call` gets what a record leaves out.
    fn outcome(
        &self,
        answer: Result<ToolResult, Setback>,
        exchange: &Exchange,
        call: Option<&Invocation>,
    ) -> Result<Output, ToolError> {
        let watched = call.and_then(|call| Some((call.state::<Watchers>()?, call.run().id())));
        let masked = |error: ServerError| error.masked(|text| self.credentials().mask(text));
        let error = match answer {
            Ok(result) => {
                let (result, outcome) = self.outcome_of(result);
                if let Some((watchers, run)) = watched {
                    watchers.keep_result(run, result);
                }
                return outcome;
            }
            Err(Setback::NotSent) => return Err(not_sent("the server had ended")),
            Err(Setback::AtFirst(error)) if self.errors().is_failed_request(&error) => {
                let error = masked(error);
                if let Some(((watchers, run), demand)) = watched.zip(error.demand()) {
                    watchers.keep_demand(run, demand.clone());
                }
                return Err(ToolError::failed(format!(
                    "The call was turned away with {error}"
                )));
            }
            Err(Setback::AtFirst(error) | Setback::Midway(error)) => masked(error),
        };
        exchange.connection.mark_stale();
        Err(ToolError::unknown(error.to_string()))
    }

    /// `result` with its secrets masked, and what it means.
    fn outcome_of(&self, result: ToolResult) -> (ToolResult, Result<Output, ToolError>) {
        if !result.is_error() {
            let result = result.without(&self.0.server.secrets().tokens());
            let output = result.to_output();
            return (result, Ok(output));
        }
        // Classify before masking, because a credential may match part of the SDK's wording or the
        // tool's name.
        let is_failure = (self.errors()).is_failed_result(&result.to_output().to_text());
        let result = result.without(&self.credentials());
        let error = if is_failure {
            ToolError::failed_with(result.to_output())
        } else {
            ToolError::unknown(result.to_output().to_text())
        };
        (result, Err(error))
    }

    /// Goes on waiting for a mutation that has timed out, and records its answer if one comes.
    async fn await_late(
        self,
        exchange: Arc<Exchange>,
        sending: impl Future<Output = Result<ToolResult, Setback>>,
        late: LateAnswer,
    ) {
        if let Some(answer) = exchange
            .patiently(sending, LATE_ANSWER_PATIENCE, |_| true)
            .await
        {
            // If the store fails, the outcome stays unknown, and a person is asked.
            let _ = late.give(self.outcome(answer, &exchange, None)).await;
        }
    }

    /// The arguments, followed by those that the operator has fixed.
    fn with_fixed(&self, args: &Json) -> Result<Json, JsonError> {
        let fixed = Json::encode(&self.0.entry.fixed)?;
        match (args.as_written(), fixed.as_str()) {
            (_, "{}") => Ok(args.clone()),
            ("{}", _) => Ok(fixed),
            (own, fixed) => Json::parse(&format!("{},{}", &own[..own.len() - 1], &fixed[1..])),
        }
    }

    fn errors(&self) -> Errors<'_> {
        Errors {
            stated: self.0.entry.on_error,
            unknown_if: &self.0.entry.unknown_if,
            effect: self.0.entry.effect,
            tool: &self.0.pinned,
        }
    }

    fn credentials(&self) -> Credentials {
        let mut secrets = self.0.server.secrets().all();
        let fixed = self.0.entry.fixed.values();
        fixed
            .filter_map(|value| value.value().as_str())
            .for_each(|value| secrets.add(value));
        secrets
    }
}

fn not_sent(why: impl std::fmt::Display) -> ToolError {
    ToolError::failed(format!("The call was not sent: {why}."))
}

fn refused(refusal: &Refusal) -> String {
    format!("this tool is refused until a person has reviewed it, because {refusal}")
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.0.spec
    }

    fn check(&self, args: &Json) -> Result<(), String> {
        if let Some(refusal) = self.refusal() {
            return Err(refused(&refusal));
        }
        if (self.0.entry.guard.as_ref()).is_some_and(|is_refused| is_refused(args)) {
            return Err("an argument names one of the gate's own files".to_owned());
        }
        let mut names = args.keys().ok_or("the arguments must be an object")?;
        match names.find(|name| self.0.entry.hidden().any(|hidden| hidden == name)) {
            Some(name) => Err(format!("`{name}` may not be given")),
            None => Ok(()),
        }
    }

    async fn call(&self, call: Invocation) -> Result<Reply, ToolError> {
        let args = self.with_fixed(call.args()).map_err(not_sent)?;
        let (exchange, params) = Box::pin(self.prepare(&call, &args))
            .await
            .map_err(not_sent)?;
        let exchange = Arc::new(exchange);
        let own = exchange.clone();
        let mut sending =
            Box::pin(async move { own.complete("tools/call", params, Some(&args)).await });

        let limit = self.0.entry.timeout;
        let may_wait = |wait| self.may_wait(&call, wait);
        if let Some(answer) = exchange.patiently(&mut sending, limit, may_wait).await {
            return self
                .outcome(answer, &exchange, Some(&call))
                .map(Reply::from);
        }
        exchange.attendee.leave();
        if self.0.entry.effect.is_mutation() {
            tokio::spawn(
                self.clone()
                    .await_late(exchange, sending, call.late_answer()),
            );
        }
        let limit = humantime::format_duration(limit);
        Err(ToolError::unknown(format!(
            "the tool timed out after {limit}"
        )))
    }
}
