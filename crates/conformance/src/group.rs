//! The groups of checks, and which of them a declaration calls for.

use std::fmt;

use serde::{Serialize, Serializer};
use stepgate_core::model::{Capability, Category, Declaration};

/// Checks on one subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Group {
    /// What the adapter says of itself, and its probe.
    Detection,
    /// Drafting and refining a document.
    Generation,
    /// Replies that fit a schema.
    StructuredOutput,
    /// Asking for tools and reading their results.
    ToolCalls,
    /// Text as it arrives.
    Streaming,
    /// Counts of tokens.
    Usage,
    /// What it makes of a provider that refuses or misbehaves.
    Errors,
    /// Timeouts and cancels.
    ProcessControl,
    /// Carrying out a task in a workspace.
    TaskExecution,
    /// Going on with an earlier task.
    Resume,
}

impl Group {
    /// Every group, in the order that they run.
    pub const ALL: &[Self] = &[
        Self::Detection,
        Self::Generation,
        Self::StructuredOutput,
        Self::ToolCalls,
        Self::Streaming,
        Self::Usage,
        Self::Errors,
        Self::ProcessControl,
        Self::TaskExecution,
        Self::Resume,
    ];

    /// Its name in reports, with which the ids of its checks begin.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Detection => "detection",
            Self::Generation => "generation",
            Self::StructuredOutput => "structured_output",
            Self::ToolCalls => "tool_calls",
            Self::Streaming => "streaming",
            Self::Usage => "usage",
            Self::Errors => "errors",
            Self::ProcessControl => "process_control",
            Self::TaskExecution => "task_execution",
            Self::Resume => "resume",
        }
    }

    /// What its checks prove, if that is a capability.
    pub(crate) fn capability(self) -> Option<Capability> {
        match self {
            Self::Detection | Self::Errors | Self::ProcessControl => None,
            Self::Generation => Some(Capability::Generation),
            Self::StructuredOutput => Some(Capability::StructuredOutput),
            Self::ToolCalls => Some(Capability::ToolCalls),
            Self::Streaming => Some(Capability::Streaming),
            Self::Usage => Some(Capability::Usage),
            Self::TaskExecution => Some(Capability::TaskExecution),
            Self::Resume => Some(Capability::Resume),
        }
    }

    /// Why it does not apply to an adapter that declares this, if it does not.
    pub(crate) fn exemption(self, declared: &Declaration) -> Option<String> {
        let sends = declared.has(Capability::Generation) || declared.has(Capability::TaskExecution);
        match self {
            Self::TaskExecution | Self::Resume if declared.category() == Category::ModelApi => {
                Some("a model API never executes tasks".to_owned())
            }
            Self::Errors | Self::ProcessControl if !sends => {
                Some("the adapter declares neither generation nor task_execution".to_owned())
            }
            _ => undeclared(self.capability(), declared),
        }
    }
}

pub(crate) fn undeclared(capability: Option<Capability>, declared: &Declaration) -> Option<String> {
    let missing = capability.filter(|&capability| !declared.has(capability))?;
    Some(format!("the adapter does not declare {missing}"))
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for Group {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
