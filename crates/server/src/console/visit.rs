//! One request to the console, by somebody who is known.

use std::fmt::Display;

use axum::extract::FromRequestParts;
use axum::http::header::ORIGIN;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};

use stepgate_core::Error;

use super::path::Base;
use crate::Identity;
use crate::problem::{Code, Problem, Result};
use crate::scoped::ScopedStore;
use crate::settings::Shared;

const MADE_FOR: &str = "for=";

pub(super) fn mark(identity: &Identity) -> String {
    format!("{:.16}", identity.key())
}

pub(super) struct Visit {
    pub(super) scoped: ScopedStore,
    pub(super) base: Base,
    /// Whether they logged in here, and so can log out here.
    pub(super) has_session: bool,
}

impl Visit {
    pub(super) fn to(&self, path: impl Display) -> String {
        self.base.to(path)
    }

    /// A form's target. It names the user that the page was rendered for, because another tab can change
    /// the login.
    pub(super) fn form_to(&self, path: impl Display) -> String {
        let mark = mark(self.scoped.identity());
        self.to(format_args!("{path}?{MADE_FOR}{mark}"))
    }

    pub(super) fn go_to(&self, path: impl Display) -> Response {
        Redirect::to(&self.to(path)).into_response()
    }
}

impl FromRequestParts<Shared> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Result<Self> {
        let session = match parts.extensions.get::<Identity>() {
            Some(_) => None,
            None => shared.session(&parts.headers).await.map_err(Error::from)?,
        };
        let has_session = session.is_some();
        let scoped = match session {
            Some(identity) => ScopedStore::open(shared, identity)?,
            None => ScopedStore::from_request_parts(parts, shared).await?,
        };
        FromOwnPage::from_request_parts(parts, shared).await?;
        let made_for = parts.uri.query().unwrap_or_default().strip_prefix(MADE_FOR);
        if !parts.method.is_safe() && made_for.is_some_and(|other| other != mark(scoped.identity()))
        {
            return Err(Code::Changed.because(format!(
                "that page was made for somebody else, and you are now logged in as {}. Nothing was recorded",
                scoped.identity().name()
            )));
        }
        scoped.prepare_search();
        let Ok(base) = Base::from_request_parts(parts, shared).await;
        Ok(Self {
            scoped,
            base,
            has_session,
        })
    }
}

/// CSRF protection: a form must have an `Origin` header. Browsers always send one, and the guard has
/// already checked its value.
pub(super) struct FromOwnPage;

impl FromRequestParts<Shared> for FromOwnPage {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Shared) -> Result<Self> {
        if parts.method.is_safe() || parts.headers.contains_key(ORIGIN) {
            Ok(Self)
        } else {
            Err(Code::CrossOrigin.because("a form must come from a page of the console"))
        }
    }
}
