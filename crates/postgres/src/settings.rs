//! How a store connects, and what its errors call the database.

use std::sync::Arc;
use std::time::Duration;

use stepgate_store::StoreError;

use crate::hosts::Hosts;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Create,
    Write,
    Read,
}

pub(crate) type OnWait = Arc<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Settings {
    pub(crate) hosts: Hosts,
    /// What errors call the database.
    pub(crate) place: String,
    pub(crate) schema: String,
    pub(crate) access: Access,
    pub(crate) connections: usize,
    pub(crate) timeout: Duration,
    pub(crate) notifies: bool,
    pub(crate) on_wait: Option<OnWait>,
}

impl Settings {
    pub(crate) fn failure(&self, error: &dyn std::fmt::Display) -> StoreError {
        let said = error.to_string();
        // sqlx ends with a line of the server's source code, which reads like one of a config.
        let parts = said.rsplit_once(" at line ");
        let parts = parts.filter(|(_, line)| line.parse::<u32>().is_ok());
        let what = parts.map_or(&*said, |(what, _)| what);
        StoreError::Failed(format!("{}: {what}", self.place))
    }

    pub(crate) fn timeout_error(&self, limit: Duration) -> StoreError {
        self.failure(&format_args!("there was no answer within {limit:?}"))
    }
}
