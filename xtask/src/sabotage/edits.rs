//! The ways in which the core is broken on purpose. Each is a slip that a change could make.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

pub(super) struct Edit {
    pub(super) promise: u8,
    pub(super) what: &'static str,
    file: &'static str,
    sound: &'static str,
    broken: &'static str,
}

impl Edit {
    pub(super) fn path(&self, workspace: &Path) -> PathBuf {
        workspace.join("crates").join(self.file)
    }

    pub(super) fn apply(&self, source: &str) -> Result<String> {
        let count = source.matches(self.sound).count();
        ensure!(
            count == 1,
            "`{}` stands {count} times in {}: bring the edit up to date",
            self.sound,
            self.file
        );
        Ok(source.replace(self.sound, self.broken))
    }
}

pub(super) const EDITS: &[Edit] = &[
    Edit {
        promise: 1,
        what: "Arguments skip their schema.",
        file: "core/src/machine/tool/schema.rs",
        sound: "Ok(true) => return Ok(args),",
        broken: "Ok(_) => return Ok(args),",
    },
    Edit {
        promise: 1,
        what: "A policy that fails allows the call.",
        file: "core/src/machine/transition/judge.rs",
        sound: ".unwrap_or_else(Verdict::failed)",
        broken: ".unwrap_or(Verdict::allow())",
    },
    Edit {
        promise: 1,
        what: "A policy does not see the other runs of its scope.",
        file: "core/src/machine/policy/lookups.rs",
        sound: "!call.is_of(&self.run)",
        broken: "call.is_of(&self.run)",
    },
    Edit {
        promise: 2,
        what: "One vote grants what needs two.",
        file: "core/src/machine/run/fold_approval.rs",
        sound: "approval.terms().approvers.is_met_by(&approval.votes)",
        broken: "!approval.votes.is_empty()",
    },
    Edit {
        promise: 2,
        what: "A grant never grows too old to use.",
        file: "core/src/machine/transition/approval.rs",
        sound: "draft.now < granted_at.plus(ttl)",
        broken: "true",
    },
    Edit {
        promise: 3,
        what: "A mutation that gave no answer is run again, like a read.",
        file: "core/src/machine/run/fold_step.rs",
        sound: "if call.intent.is_some_and(|intent| intent.repeatable) {",
        broken: "if true {",
    },
    Edit {
        promise: 3,
        what: "An intent that lost its race is acted on.",
        file: "core/src/runtime/ledger/writer/mod.rs",
        sound: "_ if locked.state.has_landed(change) =>",
        broken: "None if locked.state.fence().is_some() =>",
    },
    Edit {
        promise: 3,
        what: "An idempotent call is retried past its window.",
        file: "core/src/machine/transition/retry.rs",
        sound: "same_tool && lands_in_time",
        broken: "same_tool",
    },
    Edit {
        promise: 3,
        what: "A single call that ran is taken for a new one when it is sent again.",
        file: "calls/src/admission.rs",
        sound: "is_duplicate && stands &&",
        broken: "is_duplicate && is_joined &&",
    },
    Edit {
        promise: 3,
        what: "A single call is started anew while another process runs it.",
        file: "calls/src/admission.rs",
        sound: "if !tool.has_duplicates && !may_be_a_retry => Action::Start,",
        broken: "=> Action::Start,",
    },
    Edit {
        promise: 4,
        what: "A holder commits past its lease.",
        file: "core/src/runtime/ledger/writer/state.rs",
        sound: "LeaseCondition::Held(before.fence())",
        broken: "LeaseCondition::Any",
    },
    Edit {
        promise: 4,
        what: "A run is taken from a live holder.",
        file: "core/src/runtime/ledger/writer/state.rs",
        sound: "LeaseCondition::Free",
        broken: "LeaseCondition::Any",
    },
    Edit {
        promise: 4,
        what: "A holder that stalled after its intent acts on it.",
        file: "core/src/runtime/ledger/writer/mod.rs",
        sound: "state.may_have_lapsed(self.ledger.store.now())",
        broken: "false",
    },
    Edit {
        promise: 5,
        what: "A request is sent if there is anything left, whatever it may cost.",
        file: "core/src/machine/run/guards.rs",
        sound: "used.reserving(charge)",
        broken: "used.reserving(Charge::default())",
    },
    Edit {
        promise: 5,
        what: "A request that a crash cut off costs nothing.",
        file: "core/src/machine/transition/lifecycle.rs",
        sound: "charged: open.reserved,",
        broken: "charged: Default::default(),",
    },
    Edit {
        promise: 5,
        what: "A scope's budget is counted and not enforced.",
        file: "core/src/runtime/ledger/budget.rs",
        sound: "match change.cap {",
        broken: "match change.cap.filter(|_| false) {",
    },
    // The lost update shows as a total that disagrees with the record. It seldom also overpays.
    Edit {
        promise: 6,
        what: "A cap's total is written though another process has changed it.",
        file: "core/src/runtime/ledger/caps/mod.rs",
        sound: "RowWrite::replace(key, self.version, encode(&self.sum)?)",
        broken: "RowWrite::put(key, encode(&self.sum)?)",
    },
    Edit {
        promise: 5,
        what: "A process that lacks a cap leaves it no due for a call.",
        file: "core/src/runtime/ledger/caps/due.rs",
        sound: "if were_asked && recorded.is_empty() {",
        broken: "if recorded.is_empty() {",
    },
    Edit {
        promise: 6,
        what: "A result is dropped when somebody else wrote first.",
        file: "core/src/runtime/ledger/writer/state.rs",
        sound: "if let Some((fact, at)) = change.fact {",
        broken: "if let Some((fact @ Fact::Settled(_), at)) = change.fact {",
    },
    Edit {
        promise: 3,
        what: "A run is created without the row of its call key.",
        file: "calls/src/drive.rs",
        sound: "if let Some(key) = key.cloned() {",
        broken: "if let Some(key) = key.cloned().filter(|key| key.binding.is_some()) {",
    },
    Edit {
        promise: 3,
        what: "A call that is running is handed to whoever asks for it.",
        file: "core/src/runtime/gate/handover.rs",
        sound: "name == holder_name &&",
        broken: "name.len() == holder_name.len() &&",
    },
    Edit {
        promise: 6,
        what: "A commit whose acknowledgement was lost is made again.",
        file: "core/src/runtime/ledger/writer/state.rs",
        sound: "(*own == hash)",
        broken: "(*own == hash && self.holder.is_some())",
    },
    Edit {
        promise: 6,
        what: "A caller is shown what is not yet durable.",
        file: "core/src/runtime/gate/session.rs",
        sound: "self.hold.writer.sync().await",
        broken: "Ok(self.hold.writer.view().await?.run)",
    },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_edit_still_applies_and_every_promise_has_one() {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        for edit in EDITS {
            let source = std::fs::read_to_string(edit.path(workspace)).unwrap();
            assert_ne!(edit.apply(&source).unwrap(), source);
        }
        assert!((1..=6).all(|promise| EDITS.iter().any(|edit| edit.promise == promise)));
    }
}
