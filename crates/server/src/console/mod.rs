//! The console: pages that are made on the server, and that a small script keeps up to date.
//!
//! Every template escapes what it is given. What a model, a tool or a person wrote also goes through
//! `text`, which shows the characters that a browser would hide or obey.

mod approval;
mod arguments;
mod assets;
mod calls;
mod chart;
mod controls;
mod conversations;
mod decide;
mod editor;
mod figures;
mod frame;
mod inbox;
mod live;
mod login;
mod once;
mod outcome;
pub(crate) mod path;
mod remembered;
mod run;
mod runs;
mod sign_in;
mod step;
mod text;
mod timeline;
mod visit;

use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Router, middleware};

use crate::problem::Code;
use crate::settings::Shared;
use path::Base;

pub(crate) fn routes(shared: &Shared) -> Router<Shared> {
    let home = async |base: Base| Redirect::to(&base.to(path::INBOX));
    Router::new()
        .route("/", get(home))
        .route(path::CONVERSATIONS, get(conversations::page))
        .route(path::CALLS, get(calls::page))
        .route(path::INBOX, get(inbox::page))
        .route(
            path::REMEMBERED,
            get(remembered::page).post(remembered::revoke),
        )
        .route(path::RUNS, get(runs::page).post(runs::start))
        .route("/runs/{run}", get(run::page).post(run::submit))
        .route("/runs/{run}/chain", get(run::chain))
        .route("/runs/{run}/steps/{step}", get(step::page))
        .route(
            "/runs/{run}/approvals/{approval}",
            get(approval::page).post(approval::submit),
        )
        .route_layer(middleware::from_fn_with_state(shared.clone(), once::once))
        .route(path::LOGIN, get(login::form).post(login::enter))
        .route(path::SIGN_IN, get(sign_in::depart))
        .route(path::CALLBACK, get(sign_in::arrive))
        .route(path::LOGOUT, post(login::leave))
        .route(path::LIVE, get(live::changes))
        .merge(assets::routes())
        .fallback(async || Code::NotFound.because("there is no such page"))
        .layer(middleware::from_fn_with_state(
            shared.clone(),
            frame::problems_as_pages,
        ))
}
