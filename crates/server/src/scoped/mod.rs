//! The store as one identity may use it. Routes reach runs only through a [`ScopedStore`], so roles and
//! confinement are enforced here and nowhere else.

mod act;
mod calls;
mod feed;
mod limits;
mod read;
mod search;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use schemars::JsonSchema;
use serde::Deserialize;
use stepgate_core::{ApprovalId, Error, RunId, RunSummary, Timestamp};

use crate::access::has_all;
use crate::problem::{Code, Problem, Result};
use crate::settings::Shared;
use crate::{Identity, Role};
pub use act::StartRequest;
pub(crate) use act::{Control, Decision, Verdict};
pub(crate) use calls::Begin;
pub(crate) use feed::{Feed, StreamWaiter};
pub(crate) use limits::Limit;
pub(crate) use read::{Chain, label};

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct AtRun {
    /// The run's id.
    pub(crate) run: RunId,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct AtApproval {
    /// The run's id.
    pub(crate) run: RunId,
    /// The approval's id within that run.
    pub(crate) approval: ApprovalId,
}

#[derive(Clone)]
pub(crate) struct ScopedStore {
    shared: Shared,
    identity: Arc<Identity>,
}

impl ScopedStore {
    /// Opens the store for one authenticated request, and counts the request against the rate limit.
    pub(crate) fn open(shared: &Shared, identity: Identity) -> Result<Self> {
        // A caller's work must not stall, nor a result go unreported. Caps limit what its calls do.
        if identity.role() != Role::Caller {
            shared.quotas.count_request(&identity)?;
        }
        Ok(Self {
            shared: shared.clone(),
            identity: Arc::new(identity),
        })
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.identity
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.shared.store.now()
    }

    pub(crate) fn has(&self, role: Role) -> bool {
        self.identity.role() >= role
    }

    fn require(&self, role: Role) -> Result<()> {
        if self.has(role) {
            return Ok(());
        }
        let own = self.identity.role();
        Err(Code::Forbidden.because(format!("this needs the role {role}, and yours is {own}")))
    }

    /// A run that they may not see is answered exactly like one that does not exist.
    pub(crate) async fn run(&self, id: &RunId) -> Result<RunSummary> {
        let run = self.shared.reader.summary(id).await?;
        if self.sees(&run) {
            Ok(run)
        } else {
            Err(Error::NotFound(run.id).into())
        }
    }

    fn sees(&self, run: &RunSummary) -> bool {
        has_all(&run.labels, self.identity.labels())
    }

    fn is_confined(&self) -> bool {
        !self.identity.labels().is_empty()
    }
}

/// The identity that the application vouches for, or else the owner of the bearer token.
impl FromRequestParts<Shared> for ScopedStore {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Result<Self> {
        let bearer = || {
            let header = parts.headers.get(AUTHORIZATION)?.to_str().ok()?;
            let (scheme, token) = header.split_once(' ')?;
            let is_bearer = scheme.eq_ignore_ascii_case("bearer");
            shared.owner_of(token).filter(|_| is_bearer)
        };
        match parts.extensions.get::<Identity>().or_else(bearer) {
            Some(identity) => Self::open(shared, identity.clone()),
            None => Err(Code::Unauthenticated.because("this needs a valid credential")),
        }
    }
}
