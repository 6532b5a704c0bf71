//! The checks of a CLI's adapter, a module for each group.

mod control;
mod detection;
mod errors;
mod generation;
mod resume;
mod tasks;

use super::Check;
use crate::Group;

pub(super) fn of(group: Group) -> &'static [Check] {
    match group {
        Group::Detection => detection::CHECKS,
        Group::Generation => generation::CHECKS,
        Group::Errors => errors::CHECKS,
        Group::ProcessControl => control::CHECKS,
        Group::TaskExecution => tasks::CHECKS,
        Group::Resume => resume::CHECKS,
        Group::StructuredOutput | Group::ToolCalls | Group::Streaming | Group::Usage => &[],
    }
}
