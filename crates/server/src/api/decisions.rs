//! Listing approvals and deciding them.
//!
//! Unknown fields are refused. Otherwise a client that sent `args` to `approve` would approve the
//! arguments that it meant to change.

use std::time::Duration;

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use stepgate_core::{
    AfterRejection, ApprovalView, Digest, Output, Remember, Remembering, Resolution, RunId,
    RunSummary,
};

use super::fields::{Ignored, Limit};
use super::table::{Nothing, Root};
use crate::body::{JsonBody, Params};
use crate::problem::{Code, Problem, Result};
use crate::scoped::{AtApproval, AtRun, Control, Decision, ScopedStore, Verdict};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ApprovalRange {
    /// The `next` of the page before.
    after: Option<RunId>,
    /// A run's approvals are never parted, so a page may have more than this.
    limit: Limit,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct ApprovalPage {
    approvals: Vec<ApprovalView>,
    /// What to give as `after`, if there are more.
    next: Option<RunId>,
}

pub(super) async fn list_approvals(
    scoped: ScopedStore,
    _: Root,
    Params(range): Params<ApprovalRange>,
) -> Result<Json<ApprovalPage>> {
    let page = scoped.asking(None, range.after, range.limit.0).await?;
    let approvals = page.runs.into_iter().flat_map(|(_, approvals)| approvals);
    Ok(Json(ApprovalPage {
        approvals: approvals.collect(),
        next: page.next,
    }))
}

pub(super) async fn show_approval(
    scoped: ScopedStore,
    at: AtApproval,
    _: Params<Nothing>,
) -> Result<Json<ApprovalView>> {
    Ok(Json(scoped.approval(&at).await?.1))
}

/// A decision's body: the fields that all have, and its own.
macro_rules! decision {
    ($name:ident { $($fields:tt)* }) => {
        #[derive(Debug, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {
            /// The hash of the request that was shown.
            hash: Digest,
            /// For the record. The agent is told that of a rejection or an edit.
            note: Option<String>,
            #[serde(default, rename = "by")]
            _by: Ignored,
            $($fields)*
        }
    };
}

decision!(Approve {
    /// Also allow later calls like this one: `tool`, `command`, or arguments such as `args.to,args.cc`. The
    /// approval's `may_remember` has some choices.
    #[schemars(with = "Option<String>")]
    remember: Option<Remember>,
    /// Remember it for this long, in every conversation. Otherwise it holds in the call's own conversation.
    remember_seconds: Option<u32>,
});

decision!(Edit {
    /// All of the new arguments. A secret that is left masked is kept.
    #[schemars(with = "stepgate_core::Json")]
    args: Box<RawValue>,
});

decision!(Reject {
    /// Whether the agent is told and goes on. Otherwise the run fails.
    #[serde(default, rename = "continue")]
    goes_on: bool,
});

decision!(Resolve {
    /// Whether the call took effect. Say no only if it cannot any more.
    happened: bool,
    /// What the agent is given as the call's result, if it did.
    result: Option<stepgate_core::Json>,
});

impl TryFrom<Approve> for Decision {
    type Error = Problem;

    fn try_from(body: Approve) -> Result<Self> {
        let span = body
            .remember_seconds
            .map(|seconds| Duration::from_secs(seconds.into()));
        if span.is_some() && body.remember.is_none() {
            return Err(Code::Invalid.because("`remember_seconds` needs `remember`"));
        }
        let remembering = body
            .remember
            .map(|what| Remembering::new(what).everywhere_for(span));
        Ok(Self::new(
            body.hash,
            body.note,
            Verdict::Approve(remembering),
        ))
    }
}

impl From<Edit> for Decision {
    fn from(body: Edit) -> Self {
        let verdict = Verdict::Edit(body.args.get().to_owned());
        Self::new(body.hash, body.note, verdict)
    }
}

impl From<Reject> for Decision {
    fn from(body: Reject) -> Self {
        let then = if body.goes_on {
            AfterRejection::Continue
        } else {
            AfterRejection::EndRun
        };
        Self::new(body.hash, body.note, Verdict::Reject(then))
    }
}

impl TryFrom<Resolve> for Decision {
    type Error = Problem;

    fn try_from(body: Resolve) -> Result<Self> {
        let verdict = Verdict::Resolve(match (body.happened, body.result) {
            (true, Some(result)) => Resolution::HappenedWith(Output::from_value(result)),
            (true, None) => Resolution::Happened,
            (false, None) => Resolution::NotHappened,
            (false, Some(_)) => {
                return Err(Code::Invalid.because("a call that did not happen has no result"));
            }
        });
        Ok(Self::new(body.hash, body.note, verdict))
    }
}

pub(super) async fn approve(
    scoped: ScopedStore,
    at: AtApproval,
    JsonBody(body): JsonBody<Approve>,
) -> Result<Json<RunSummary>> {
    scoped.decide(&at, body.try_into()?).await.map(Json)
}

pub(super) async fn edit(
    scoped: ScopedStore,
    at: AtApproval,
    JsonBody(body): JsonBody<Edit>,
) -> Result<Json<RunSummary>> {
    scoped.decide(&at, body.into()).await.map(Json)
}

pub(super) async fn reject(
    scoped: ScopedStore,
    at: AtApproval,
    JsonBody(body): JsonBody<Reject>,
) -> Result<Json<RunSummary>> {
    scoped.decide(&at, body.into()).await.map(Json)
}

pub(super) async fn resolve(
    scoped: ScopedStore,
    at: AtApproval,
    JsonBody(body): JsonBody<Resolve>,
) -> Result<Json<RunSummary>> {
    scoped.decide(&at, body.try_into()?).await.map(Json)
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reply {
    /// The answer.
    pub(crate) text: String,
    /// The index of the step that asked. With it, the answer cannot land on a later question.
    pub(crate) step: Option<usize>,
    #[serde(default, rename = "by")]
    _by: Ignored,
}

pub(super) async fn reply(
    scoped: ScopedStore,
    at: AtRun,
    JsonBody(reply): JsonBody<Reply>,
) -> Result<Json<RunSummary>> {
    scoped
        .control(&at.run, Control::Reply(reply.step, &reply.text))
        .await
        .map(Json)
}
