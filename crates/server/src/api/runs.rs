//! Starting, listing, showing and controlling runs.

use std::collections::BTreeMap;

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stepgate_core::store::{Lease, Page, RunQuery};
use stepgate_core::{
    ApprovalView, Error, Need, Reason, RunId, RunStatus, RunSummary, StepView, Timestamp,
};

use super::fields::{Ignored, Limit};
use super::table::{Created, Nothing, Root};
use crate::Identity;
use crate::body::{JsonBody, Params};
use crate::problem::{Code, Problem, Result};
use crate::scoped::{AtRun, Chain, Control, ScopedStore, label};

pub(super) async fn me(scoped: ScopedStore, _: Root, _: Params<Nothing>) -> Result<Json<Identity>> {
    Ok(Json(scoped.identity().clone()))
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Filters {
    /// Only runs with one of these statuses.
    status: Vec<RunStatus>,
    /// Only runs that ended or paused for this reason.
    reason: Option<Reason>,
    /// Only runs that need this of a person.
    need: Option<Need>,
    /// Only runs of the agent with this name.
    agent: Option<String>,
    /// Only runs with all of these labels, each as `KEY=VALUE`.
    label: Vec<String>,
    /// Only runs created at or after this.
    created_from: Option<Timestamp>,
    /// Only runs created before this.
    created_before: Option<Timestamp>,
    /// The `next` of the page before.
    after: Option<RunId>,
    limit: Limit,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct RunPage {
    runs: Vec<RunSummary>,
    /// What to give as `after`, if there are more.
    next: Option<RunId>,
}

pub(super) async fn list_runs(
    scoped: ScopedStore,
    _: Root,
    Params(filters): Params<Filters>,
) -> Result<Json<RunPage>> {
    let Limit(limit) = filters.limit;
    let labels = filters.label.iter().map(|text| label(text));
    let mut query = RunQuery::default().newest_first().limit(limit + 1);
    query.statuses = filters.status;
    query.reason = filters.reason;
    query.need = filters.need;
    query.agent = filters.agent;
    query.labels = labels.collect::<Result<_>>()?;
    query.created_from = filters.created_from;
    query.created_before = filters.created_before;
    let mut runs = scoped.runs(query.after(filters.after)).await?;
    let has_more = runs.len() > limit;
    runs.truncate(limit);
    let next = runs.last().filter(|_| has_more).map(|run| run.id.clone());
    Ok(Json(RunPage { runs, next }))
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StartRun {
    /// What you want the agent to do.
    goal: String,
    /// With an id, asking twice starts one run.
    id: Option<RunId>,
    /// Names to find it by. A confined credential's runs get its labels, and no others.
    #[serde(default)]
    labels: BTreeMap<String, String>,
    /// A value for tools and the policy, which the model never sees.
    context: Option<stepgate_core::Json>,
}

pub(super) async fn start_run(
    scoped: ScopedStore,
    _: Root,
    JsonBody(run): JsonBody<StartRun>,
) -> Result<Created> {
    scoped
        .start(&run.goal, run.id, run.labels, run.context)
        .await
        .map(Created)
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct RunDetail {
    #[serde(flatten)]
    summary: RunSummary,
    /// Who holds it, or did until they died.
    lease: Option<Lease>,
    /// Its pending approvals and its descendants', each with its `run`.
    approvals: Vec<ApprovalView>,
    /// The descendants that have not ended.
    children: Vec<RunSummary>,
}

pub(super) async fn show_run(
    scoped: ScopedStore,
    at: AtRun,
    _: Params<Nothing>,
) -> Result<Json<RunDetail>> {
    let mut summary = scoped.run(&at.run).await?;
    summary.goal = scoped.goal(&summary).await?;
    let children = scoped.open_descendants(&summary).await?;
    let mut approvals = scoped.pending(&summary).await?;
    approvals.extend(scoped.pending_of(&children).await?);
    Ok(Json(RunDetail {
        lease: scoped.lease(&summary).await?,
        approvals,
        children,
        summary,
    }))
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct StepRange {
    /// The `next` of the page before, which is the index of its last step.
    after: Option<u32>,
    limit: Limit,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct StepPage {
    steps: Vec<StepView>,
    /// What to give as `after`, if there are more.
    next: Option<usize>,
    /// The event that cut the page short, if one could not be read.
    damage: Option<Problem>,
}

pub(super) async fn list_steps(
    scoped: ScopedStore,
    at: AtRun,
    Params(range): Params<StepRange>,
) -> Result<Json<StepPage>> {
    let run = scoped.run(&at.run).await?;
    let first = range.after.map_or(0, |last| last as usize + 1);
    let page = scoped.steps(&run, Page::new(first, range.limit.0)).await?;
    let last = page.steps.last().map(|step| step.index);
    Ok(Json(StepPage {
        next: last.filter(|last| last + 1 < run.step_count && page.damage.is_none()),
        steps: page.steps,
        damage: page
            .damage
            .map(|damage| Code::Damaged.because(Error::from(damage))),
    }))
}

pub(super) async fn verify_run(
    scoped: ScopedStore,
    at: AtRun,
    _: Params<Nothing>,
) -> Result<Json<Chain>> {
    scoped.chain(&scoped.run(&at.run).await?).await.map(Json)
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Steer {
    /// The message.
    text: String,
    #[serde(default, rename = "by")]
    _by: Ignored,
}

pub(super) async fn steer(
    scoped: ScopedStore,
    at: AtRun,
    JsonBody(message): JsonBody<Steer>,
) -> Result<Json<RunSummary>> {
    scoped
        .control(&at.run, Control::Steer(&message.text))
        .await
        .map(Json)
}

/// A body with nothing to say.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct Bare {
    #[serde(default, rename = "by")]
    _by: Ignored,
}

pub(super) async fn pause(
    scoped: ScopedStore,
    at: AtRun,
    _: JsonBody<Bare>,
) -> Result<Json<RunSummary>> {
    scoped.control(&at.run, Control::Pause).await.map(Json)
}

pub(super) async fn resume(
    scoped: ScopedStore,
    at: AtRun,
    _: JsonBody<Bare>,
) -> Result<Json<RunSummary>> {
    scoped.control(&at.run, Control::Resume).await.map(Json)
}

pub(super) async fn cancel(
    scoped: ScopedStore,
    at: AtRun,
    _: JsonBody<Bare>,
) -> Result<Json<RunSummary>> {
    scoped.control(&at.run, Control::Cancel).await.map(Json)
}
