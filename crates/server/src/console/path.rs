//! Where each page is. Ids hold nothing that a URL would need escaped.

use std::convert::Infallible;
use std::fmt::Display;

use axum::extract::{FromRequestParts, NestedPath};
use axum::http::request::Parts;
use stepgate_core::{ApprovalId, RunId};

use crate::settings::Shared;

pub(super) const INBOX: &str = "/inbox";
pub(super) const RUNS: &str = "/runs";
pub(super) const REMEMBERED: &str = "/remembered";
pub(super) const LOGIN: &str = "/login";
pub(super) const CONVERSATIONS: &str = "/conversations";
pub(super) const CALLS: &str = "/calls";
pub(super) const SIGN_IN: &str = "/login/provider";
pub(super) const CALLBACK: &str = "/login/callback";
pub(super) const LOGOUT: &str = "/logout";
pub(super) const LIVE: &str = "/live";

pub(crate) fn run(run: &RunId) -> String {
    format!("{RUNS}/{run}")
}

pub(crate) fn approval(run: &RunId, approval: ApprovalId) -> String {
    format!("{RUNS}/{run}/approvals/{approval}")
}

/// `page`, with one parameter.
pub(super) fn with(page: &str, name: &str, value: &str) -> String {
    format!(
        "{page}?{name}={}",
        String::from_iter(url::form_urlencoded::byte_serialize(value.as_bytes()))
    )
}

pub(super) fn conversation(scope: &str) -> String {
    with(CALLS, "conversation", scope)
}

pub(super) fn step(run: &RunId, step: usize) -> String {
    format!("{RUNS}/{run}/steps/{step}")
}

/// The prefix of every path: that of the server's URL, or else where its router is nested.
#[derive(Clone, Debug)]
pub(super) struct Base(String);

impl Base {
    pub(super) fn to(&self, path: impl Display) -> String {
        format!("{}{path}", self.0)
    }
}

impl FromRequestParts<Shared> for Base {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Result<Self, Infallible> {
        let base = match parts.extensions.get::<NestedPath>() {
            Some(nested) if !shared.site.is_known() => nested.as_str().trim_end_matches('/'),
            _ => shared.site.base(),
        };
        Ok(Self(base.to_owned()))
    }
}
