//! An entry in the history that the runs of a scope share.

use serde::{Deserialize, Serialize};

use crate::machine::journal::OpenEntry;
use crate::machine::policy::Content;
use crate::machine::run::Phase;
use crate::{
    Call, CallId, CallStatus, Effect, FlowLabels, Json, Output, Run, RunId, Timestamp, ToolSpec,
};

/// A call that some run of a scope has started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScopeCall {
    /// Its place in the scope's history, from zero.
    pub entry: u64,
    /// The run that made it.
    pub run: RunId,
    /// Its id there.
    pub call: CallId,
    /// Its tool.
    pub tool: String,
    /// That tool's effect.
    pub effect: Effect,
    /// Its arguments, or the parts of them that were [asked for](crate::HistoryQuery::args).
    pub args: Json,
    /// When it was first started.
    pub at: Timestamp,
    /// Where it stands.
    pub status: CallStatus,
    /// See [`Call::may_have_effect`].
    pub may_have_effect: bool,
    /// Whether its tool is [untrusted](crate::ToolSpec::untrusted), or an agent wrote its result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub untrusted: bool,
    /// Its tool's other labels.
    #[serde(default, skip_serializing_if = "FlowLabels::is_empty")]
    pub flow: FlowLabels,
    /// Whether arguments that were asked for are gone, because its run was pruned.
    #[serde(skip)]
    pub lacks_args: bool,
    /// The same for its result.
    #[serde(skip)]
    pub lacks_result: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) output: Option<Stored>,
    /// What is left of it, if its run was pruned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) pruned_to: Option<Content>,
    /// Tells its run from a later one with the same id.
    pub(crate) run_created_at: Timestamp,
    /// Whether it can change no more, and so need not be read again.
    pub(crate) is_final: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stored(#[serde(with = "crate::machine::tool::output::stored")] pub(crate) Output);

impl ScopeCall {
    /// A larger result is not copied into its entry, and is read from its run's journal.
    const MAX_OUTPUT_BYTES: usize = 4096;

    /// What it gave back, once that is final, or the parts of it that were
    /// [asked for](crate::HistoryQuery::result).
    pub fn output(&self) -> Option<&Output> {
        self.output.as_ref().map(|Stored(output)| output)
    }

    pub(crate) fn is_of(&self, run: &Run) -> bool {
        self.run == *run.id() && self.run_created_at == run.created_at()
    }

    /// The call as it was while it was still open.
    pub(crate) fn reopened(&self, open: &OpenEntry) -> Self {
        Self {
            status: open.status,
            may_have_effect: open.may_have_effect,
            is_final: false,
            output: None,
            lacks_result: false,
            ..self.clone()
        }
    }

    /// The call as it would be on record if its tool had always had the labels of `spec`, unless it has those.
    pub(crate) fn relabelled(&self, spec: &ToolSpec) -> Option<Self> {
        (self.untrusted != spec.is_untrusted() || self.flow != *spec.flow()).then(|| Self {
            untrusted: spec.is_untrusted(),
            flow: spec.flow().clone(),
            ..self.clone()
        })
    }

    /// Whether this is `whole`, or what pruning has left of it.
    pub(crate) fn stands_for(&self, whole: Self) -> bool {
        let Some(left) = &self.pruned_to else {
            // Format 1 labelled only the entries that hold a result.
            let untrusted = whole.untrusted && (self.untrusted || self.output.is_some());
            return *self == Self { untrusted, ..whole };
        };
        // The run is still there only if pruning it was cut short, and its journal is then the record.
        let args = left.args.as_ref().map(|fields| fields.of(&whole.args));
        let erased = Self {
            args: args.unwrap_or_default(),
            output: self.output.clone(),
            untrusted: self.untrusted,
            pruned_to: self.pruned_to.clone(),
            ..whole
        };
        *self == erased
    }

    pub(crate) fn of(run: &Run, call: &Call) -> Option<Self> {
        let intent = call.intent?;
        let is_final = matches!(call.phase, Phase::Done(_)) && !call.ruled_out;
        let output = call
            .output()
            .filter(|output| is_final && output.size() <= Self::MAX_OUTPUT_BYTES);
        Some(Self {
            entry: intent.scope_entry?,
            run: run.id().clone(),
            run_created_at: run.created_at(),
            call: call.id(),
            tool: call.tool().to_owned(),
            effect: call.effect()?,
            args: call.args()?.clone(),
            at: intent.first_at,
            status: call.status(),
            may_have_effect: call.may_have_effect(),
            output: output.cloned().map(Stored),
            pruned_to: None,
            lacks_args: false,
            lacks_result: false,
            untrusted: is_untrusted(call),
            flow: (call.verdict()?.flow.as_deref().cloned()).unwrap_or_default(),
            is_final,
        })
    }
}

pub(crate) fn is_untrusted(call: &Call) -> bool {
    call.child().is_some() || call.verdict().is_none_or(|verdict| verdict.untrusted)
}
