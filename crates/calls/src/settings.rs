//! The settings of single calls.

use std::collections::BTreeMap;

use stepgate_core::Digest;

use crate::{News, Repeats};

pub(crate) struct Settings {
    pub(crate) scope: String,
    pub(crate) requester: Option<String>,
    pub(crate) max_pending: usize,
    pub(crate) repeats: Repeats,
    pub(crate) repeats_by_tool: BTreeMap<String, Repeats>,
    pub(crate) places_by_tool: BTreeMap<String, Digest>,
    pub(crate) listener: Box<dyn Fn(News<'_>) + Send + Sync>,
}
