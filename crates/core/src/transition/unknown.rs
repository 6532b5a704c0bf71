//! Unknown outcomes: asking about them, settling them, and the two ways that one is run again.

use super::judge::{Permitted, binding_program};
use super::start::Withheld;
use super::{Draft, approval, lifecycle};
use crate::journal::CallResolved;
use crate::run::Phase;
use crate::{
    ApprovalId, ApprovalStatus, Approvers, Call, CallId, Digest, Finding, Interruption, Json,
    Output, Reason, Recovery, Run, Terms, Timestamp, ToolSpec,
};

/// How many times the runtime starts an idempotent call before it asks a person.
const MAX_IDEMPOTENT_ATTEMPTS: u32 = 3;

/// Makes sure that a person is being asked about each unknown outcome.
pub(super) fn ask_about_all(draft: &mut Draft) {
    for call in draft.calls_where(|call| call.phase == Phase::Unknown) {
        let is_listed = match approval::newest(draft, Some(call)).map(|asked| asked.status()) {
            Some(ApprovalStatus::Pending) => true,
            Some(ApprovalStatus::Granted) => !draft.run.has_ended(),
            _ => false,
        };
        if !is_listed {
            ask(draft, call, None, None);
        }
    }
}

/// Asks a person what became of a call. Running it again takes the approvers that running it did,
/// unless the policy now names others.
pub(super) fn ask(
    draft: &mut Draft,
    id: CallId,
    reason: Option<String>,
    approvers: Option<Approvers>,
) {
    let Some(call) = draft.call(id) else { return };
    let earlier = approval::newest(draft, Some(id)).map(|asked| asked.terms().approvers.clone());
    let late = call.late_result();
    let shown = Interruption {
        cause: call.reason().unwrap_or_default().to_owned(),
        attempts: call.attempts(),
        idempotency_key: draft.run.idempotency_key(&call),
        late_end: late.map(|late| late.end),
        late_result: late.map(|late| late.output.to_json()).unwrap_or_default(),
    };
    let terms = Terms {
        kind: Terms::INTERRUPTED.to_owned(),
        presentation: Json::encode(&shown).unwrap_or_default(),
        approvers: approvers.or(earlier).unwrap_or_default(),
        reason,
        secrets: draft.run.secrets().clone(),
        program: call.verdict().and_then(|verdict| verdict.program),
        ..Terms::default()
    };
    let hash = hash(&draft.run, &call, &terms);
    approval::ask(draft, Some(id), terms, hash);
}

fn hash(run: &Run, call: &Call, terms: &Terms) -> Digest {
    let spec = call.verdict().map_or(Digest::ZERO, |verdict| verdict.spec);
    let args = call.args().cloned().unwrap_or_default();
    let id = call.id();
    terms.hash(run.id(), id.step(), Some((id, call.tool(), spec)), &args)
}

/// Whether the tool's own promise covers another attempt that starts at `now`.
pub(crate) fn may_retry(call: &Call, spec: &ToolSpec, now: Timestamp) -> bool {
    let (Recovery::Idempotent(window), Some(intent)) = (spec.recovery(), call.intent) else {
        return false;
    };
    let same_tool = call.verdict().is_some_and(|last| {
        last.spec == spec.digest() && last.program == binding_program(call, spec.program())
    });
    let lands_in_time = now.plus(spec.timeout()) <= intent.first_at.plus(window);
    same_tool && lands_in_time && intent.attempts < MAX_IDEMPOTENT_ATTEMPTS
}

/// The approval under which a call with an unknown outcome runs again: a person's "once more", or
/// for an idempotent tool whatever let it run the first time. `call` is as it was before its
/// latest verdict.
pub(super) fn authority_to_repeat(
    draft: &mut Draft,
    call: &Call,
    permitted: Permitted<'_>,
) -> Result<Option<ApprovalId>, Withheld> {
    let id = call.id();
    let once_more = approval::newest(draft, Some(id))
        .filter(|asked| asked.status() == ApprovalStatus::Granted)
        .map(|asked| asked.terms().clone());
    let program = binding_program(call, permitted.spec.program());
    let authority = match (&once_more, &permitted.needs) {
        (Some(granted), _) if granted.program != program => None,
        (Some(granted), Some((needed, _))) if granted.approvers != needed.approvers => None,
        (Some(granted), _) => {
            let hash = draft.call(id).map(|now| hash(&draft.run, &now, granted));
            hash.and_then(|hash| approval::fresh_grant(draft, Some(id), hash))
                .map(Some)
        }
        (None, _) if !may_retry(call, permitted.spec, draft.now) => None,
        (None, None) => Some(None),
        (None, Some((_, hash))) => approval::spent_grant(draft, call, *hash).map(Some),
    };
    authority.ok_or_else(|| {
        ask(
            draft,
            id,
            None,
            permitted.needs.map(|(terms, _)| terms.approvers),
        );
        Withheld
    })
}

/// Records what a reconciler found.
pub(crate) fn apply_finding(draft: &mut Draft, call: CallId, finding: Finding) {
    let (happened, output, completes) = match finding {
        Finding::Happened(output) => (true, output, None),
        Finding::Complete(result) => (true, Output::json(result.clone()), Some(result)),
        Finding::NotHappened => {
            let output = draft.run.call(call).map(did_not_happen);
            (false, output.unwrap_or_default(), None)
        }
        Finding::Conflict(detail) => {
            return lifecycle::end(draft, Reason::ReconcileConflict, Some(detail), None);
        }
        Finding::Unsure => return ask_about_all(draft),
    };
    draft.emit(CallResolved {
        call,
        happened,
        output: output.cut_to(draft.run.limits().max_result_bytes()),
        completes,
        by: None,
        note: None,
    });
}

pub(super) fn did_not_happen(call: &Call) -> Output {
    settled(call, "It has been established that the call had no effect.")
}

/// The agent needs the cause too: it may be the tool's own word on what to correct.
pub(super) fn settled(call: &Call, finding: &str) -> Output {
    let cause = call.reason().unwrap_or_default();
    Output::text(format!(
        "{finding} In place of a result, it had ended with: {cause}"
    ))
}
