//! Listing remembered approvals, and taking them back.

use axum::Json;
use schemars::JsonSchema;
use serde::Serialize;
use stepgate_core::{Remembered, RunSummary};

use super::runs::Bare;
use super::table::{Nothing, Root};
use crate::body::{JsonBody, Params};
use crate::problem::Result;
use crate::scoped::{AtApproval, ScopedStore};

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct RememberedList {
    remembered: Vec<Remembered>,
}

pub(super) async fn list_remembered(
    scoped: ScopedStore,
    _: Root,
    _: Params<Nothing>,
) -> Result<Json<RememberedList>> {
    let remembered = scoped.remembered().await?;
    Ok(Json(RememberedList { remembered }))
}

pub(super) async fn revoke(
    scoped: ScopedStore,
    at: AtApproval,
    _: JsonBody<Bare>,
) -> Result<Json<RunSummary>> {
    scoped.revoke(&at).await.map(Json)
}
