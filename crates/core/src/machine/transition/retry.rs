//! The two ways in which a call with an unknown outcome is run again.

use super::judge::{Permitted, binding_program};
use super::unknown::{ask, hash};
use super::{Draft, Withheld, approval};
use crate::{ApprovalId, ApprovalStatus, Call, Recovery, Timestamp, ToolSpec};

/// How many times the runtime starts an idempotent call before it asks a person.
const MAX_IDEMPOTENT_ATTEMPTS: u32 = 3;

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

/// The approval under which a call with an unknown outcome runs again. That is a person's approval
/// to run it once more or, for an idempotent tool, whatever allowed the first attempt. `call` is
/// the call before its latest verdict.
pub(super) fn authority_to_repeat(
    draft: &mut Draft,
    call: &Call,
    permitted: Permitted<'_>,
) -> Result<Option<ApprovalId>, Withheld> {
    let id = call.id();
    let once_more = approval::newest(draft, Some(id))
        .filter(|asked| asked.status() == ApprovalStatus::Granted)
        .map(|asked| asked.terms().clone());
    let votes = approval::newest(draft, Some(id)).map_or(Vec::new(), |it| it.votes().to_vec());
    let program = binding_program(call, permitted.spec.program());
    let authority = match (&once_more, &permitted.needs) {
        (Some(granted), _) if granted.program != program => None,
        (Some(granted), Some((needed, _)))
            if granted.approvers.to_hashed() != needed.approvers.to_hashed()
                || !needed.approvers.is_met_by(&votes) =>
        {
            None
        }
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
