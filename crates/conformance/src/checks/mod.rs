//! The checks of a model's adapter, a module for each group.

mod context;
mod control;
mod detection;
mod errors;
mod generation;
mod streaming;
mod structured;
mod subject;
mod tools;
mod usage;

use futures_util::future::BoxFuture;

use crate::Group;
use crate::fault::Checked;
pub(crate) use context::Sampling;
use context::{Live, Staging};
pub(crate) use detection::{capabilities, identity};
pub(crate) use subject::ModelSubject;

type Check = crate::check::Check<StagedBody, LiveBody>;
type StagedBody = for<'a> fn(&'a Staging<'a>) -> BoxFuture<'a, Checked>;
type LiveBody = for<'a> fn(&'a Live<'a>) -> BoxFuture<'a, Checked>;

fn of(group: Group) -> &'static [Check] {
    match group {
        Group::Detection => detection::CHECKS,
        Group::Generation => generation::CHECKS,
        Group::StructuredOutput => structured::CHECKS,
        Group::ToolCalls => tools::CHECKS,
        Group::Streaming => streaming::CHECKS,
        Group::Usage => usage::CHECKS,
        Group::Errors => errors::CHECKS,
        Group::ProcessControl => control::CHECKS,
        Group::TaskExecution | Group::Resume => &[],
    }
}
