//! Decisions that come in signed.

use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use stepgate_core::store::{RowChange, RowCondition, RowQuery, RowWrite, Store, StoreError};
use stepgate_core::{ApprovalId, Digest, RunId, RunSummary};

use super::{BadSignature, Secret, commit, sortable};
use crate::Trouble;
use crate::api::{Approve, Edit, Reject, Reply, Resolve};
use crate::body::{self, PathParams};
use crate::problem::{Code, Result};
use crate::scoped::{AtApproval, Control, ScopedStore};
use crate::settings::Shared;

/// How long a message's id is remembered. This is far longer than a signature is valid, on any server's
/// clock.
const REMEMBERED_FOR: Duration = Secret::WINDOW.saturating_mul(12);
const BY_TIME: &str = "received/until/";

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct AtSigner {
    /// The name of the operator whose secret signed it. The decision is recorded as theirs.
    operator: String,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "kebab-case")]
#[expect(
    dead_code,
    reason = "it describes the headers that `Secret::verify` reads"
)]
pub(crate) struct Stamp {
    /// Unique to the message.
    webhook_id: String,
    /// When it was sent, in seconds since 1970.
    webhook_timestamp: i64,
}

/// A signed decision.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(rename = "SignedDecision")]
pub(crate) struct Message {
    #[serde(rename = "type")]
    verb: Verb,
    data: MessageData,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[schemars(rename = "SignedDecisionType")]
enum Verb {
    #[serde(rename = "approval.approve")]
    Approve,
    #[serde(rename = "approval.edit")]
    Edit,
    #[serde(rename = "approval.reject")]
    Reject,
    #[serde(rename = "approval.resolve")]
    Resolve,
    #[serde(rename = "run.reply")]
    Reply,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SignedDecisionData")]
struct MessageData {
    run: RunId,
    /// Needed for all but a reply.
    approval: Option<ApprovalId>,
    /// The body that the route of the same name takes. A reply must name its `step`.
    #[schemars(with = "stepgate_core::Json")]
    answer: Box<RawValue>,
}

impl MessageData {
    fn answer<T: DeserializeOwned>(&self) -> Result<T> {
        body::json(self.answer.get().as_bytes())
    }
}

/// Receives a signed decision. Its id is recorded after the decision, so that a crash between the two
/// cannot lose the decision. A replay in that gap is harmless, because a decision names one request and
/// counts once.
pub(crate) async fn receive(
    State(shared): State<Shared>,
    PathParams(at): PathParams<AtSigner>,
    request: Request,
) -> Result<Json<RunSummary>> {
    body::refuse_query(request.uri())?;
    let (parts, body) = request.into_parts();
    let body = body::read(body, shared.max_body).await?;
    let refused = |why| Code::Unauthenticated.because(why);
    let Some((identity, secret)) = shared.signers.get(&at.operator) else {
        return Err(refused(BadSignature::Mismatch));
    };
    let id = secret
        .verify(&parts.headers, &body, shared.store.now())
        .map_err(refused)?;

    let hash = Digest::of(format!("{:?}", (&at.operator, id)).as_bytes());
    let key = format!("received/id/{hash}");
    if !shared.store.rows(&RowQuery::at(&key)).await?.is_empty() {
        return Err(Code::Replayed.because("a message with this id was received before"));
    }
    let outcome = carry_out(&ScopedStore::open(&shared, identity.clone())?, &body).await;
    let may_be_sent_again = matches!(&outcome, Err(problem) if problem.code == Code::Unavailable);
    if !may_be_sent_again && let Err(error) = remember(&*shared.store, key).await {
        shared.report(Trouble::Store(error.into()));
    }
    outcome.map(Json)
}

async fn carry_out(scoped: &ScopedStore, body: &[u8]) -> Result<RunSummary> {
    let Message { verb, data } = body::json(body)?;
    let lacks = |field| Code::Invalid.because(format!("missing field `{field}`"));
    let decision = match verb {
        Verb::Approve => data.answer::<Approve>()?.try_into()?,
        Verb::Edit => data.answer::<Edit>()?.into(),
        Verb::Reject => data.answer::<Reject>()?.into(),
        Verb::Resolve => data.answer::<Resolve>()?.try_into()?,
        Verb::Reply => {
            let reply: Reply = data.answer()?;
            let step = reply.step.ok_or_else(|| lacks("step"))?;
            let reply = Control::Reply(Some(step), &reply.text);
            return scoped.control(&data.run, reply).await;
        }
    };
    let approval = data.approval.ok_or_else(|| lacks("approval"))?;
    let at = AtApproval {
        run: data.run,
        approval,
    };
    scoped.decide(&at, decision).await
}

/// Records a message's id, and deletes a few expired ids so that their number stays bounded.
async fn remember(store: &dyn Store, key: String) -> Result<(), StoreError> {
    let now = store.now();
    let mut old = RowQuery::between(BY_TIME, format!("{BY_TIME}{}", sortable(now)));
    old.limit = 8;
    let mut changes = std::collections::BTreeMap::new();
    for row in store.rows(&old).await? {
        let id = row.key.rsplit('/').next().unwrap_or_default();
        changes.insert(format!("received/id/{id}"), RowChange::Delete);
        changes.insert(row.key, RowChange::Delete);
    }
    let id = key.rsplit('/').next().unwrap_or_default();
    let until = sortable(now.plus(REMEMBERED_FOR));
    changes.insert(format!("{BY_TIME}{until}/{id}"), RowChange::Put(Vec::new()));
    changes.insert(key, RowChange::Put(Vec::new()));
    let rows = changes
        .into_iter()
        .map(|(key, change)| RowWrite::new(key, RowCondition::Any, change));
    commit(store, rows).await.map(drop)
}
