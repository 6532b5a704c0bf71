//! The API: each route, and what it is for.

mod calls;
mod decided;
mod decisions;
mod events;
mod fields;
mod remembered;
mod runs;
mod table;

use axum::Router;
use axum::routing::get;
use serde_json::Value;

use crate::Role::{Admin, Approver, Caller, Viewer};
use crate::problem::Code;
use crate::scoped::ScopedStore;
use crate::settings::Shared;
pub(crate) use decisions::{Approve, Edit, Reject, Reply, Resolve};
use table::Table;

pub(crate) const ROOT: &str = "/api/v1";

/// The OpenAPI 3.1 document of the API, which is made from the types of its handlers.
pub fn openapi() -> Value {
    table().document()
}

pub(crate) fn routes() -> Router<Shared> {
    let table = table();
    let document = axum::Json(table.document());
    table
        .into_router()
        .route("/openapi.json", get(async |_: ScopedStore| document))
        .fallback(async || Code::NotFound.because("there is no such route"))
        .method_not_allowed_fallback(async || {
            Code::MethodNotAllowed.because("the route takes another method")
        })
}

#[rustfmt::skip]
fn table() -> Table {
    let approval = "/runs/{run}/approvals/{approval}";
    let on = |verb: &str| format!("{approval}/{verb}");
    Table::new()
        .route("/me", Viewer, runs::me, "Whom the credential stands for")
        .route("/runs", Viewer, runs::list_runs, "List runs, newest first")
        .route("/runs", Admin, runs::start_run, "Queue a run for a worker")
        .route("/runs/{run}", Viewer, runs::show_run, "Show a run and what it waits for")
        .route("/runs/{run}/steps", Viewer, runs::list_steps, "List a run's steps")
        .route("/runs/{run}/chain", Viewer, runs::verify_run, "Check a run's hash chain")
        .route("/runs/{run}/events", Viewer, events::list_events, "List a run's events")
        .route("/runs/{run}/stream", Viewer, events::follow_run, "Follow a run's events to its end")
        .route("/stream", Viewer, events::follow_all, "Follow the events of all runs")
        .route("/approvals", Viewer, decisions::list_approvals, "List what waits, oldest run first")
        .route(approval, Viewer, decisions::show_approval, "Show an approval in any state")
        .route(&on("approve"), Approver, decisions::approve, "Approve, or run an unknown outcome again")
        .route(&on("edit"), Approver, decisions::edit, "Approve with other arguments")
        .route(&on("reject"), Approver, decisions::reject, "Reject")
        .route(&on("resolve"), Approver, decisions::resolve, "Say what became of an unknown outcome")
        .route("/remembered", Viewer, remembered::list_remembered, "List the approvals that allow later calls")
        .route(&on("revoke"), Approver, remembered::revoke, "Take back what was remembered with an approval")
        .route("/runs/{run}/reply", Approver, decisions::reply, "Answer the agent's question")
        .route("/runs/{run}/steer", Admin, runs::steer, "Leave a message for the agent's next step")
        .route("/runs/{run}/pause", Admin, runs::pause, "Keep a run from starting anything")
        .route("/runs/{run}/resume", Admin, runs::resume, "Lift a pause")
        .route("/runs/{run}/cancel", Admin, runs::cancel, "End a run")
        .route("/calls", Caller, calls::begin_call, "Ask whether a call may run")
        .route("/calls/{id}", Caller, calls::show_call, "Say where a call stands, and start nothing")
        .route("/calls/{id}/finish", Caller, calls::finish_call, "Say what came of a call")
        .route("/calls/{id}/extend", Caller, calls::extend_call, "Extend the lease of a call that is running")
        .route("/messages", Caller, calls::add_message, "Add what the user said to a conversation")
        .route("/decisions", Viewer, decided::list_decisions, "Wait for approvals to be decided")
        .webhooks()
}
