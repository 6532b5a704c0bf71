//! Decisions as they are made, for an agent that waits for them.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stepgate_calls::CONVERSATION_LABEL;
use stepgate_core::{RunId, Timestamp};

use super::events::{cursor_from, cursor_text};
use super::fields::Wait;
use super::table::Root;
use crate::body::Params;
use crate::decided::Decided;
use crate::problem::Result;
use crate::scoped::ScopedStore;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct DecisionRange {
    /// The `next` of an earlier answer, or `start`. Without it, the list begins now.
    after: Option<String>,
    /// How long to hold the request while there is no decision.
    wait: Wait,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct DecisionPage {
    decisions: Vec<DecisionView>,
    /// What to give as `after` next time. Save it once the decisions are dealt with, and none is missed.
    next: String,
}

#[derive(Debug, Serialize, JsonSchema)]
struct DecisionView {
    /// The id of the run, which for a single call is the call's.
    id: RunId,
    decision: Decided,
    at: Timestamp,
    tool: Option<String>,
    conversation: Option<String>,
    user: Option<String>,
}

pub(super) async fn list_decisions(
    scoped: ScopedStore,
    _: Root,
    Params(range): Params<DecisionRange>,
) -> Result<Json<DecisionPage>> {
    let mut feed = scoped.feed(range.after.map(cursor_from)).await?;
    let decisions = feed.next_decisions(range.wait.0).await?;
    let views = decisions
        .into_iter()
        .map(|(mut run, at, decision, approval)| DecisionView {
            conversation: run.labels.remove(CONVERSATION_LABEL),
            id: run.id,
            decision,
            at,
            tool: approval.tool,
            user: run.requester,
        });
    Ok(Json(DecisionPage {
        decisions: views.collect(),
        next: cursor_text(feed.cursor()).to_owned(),
    }))
}
