//! What the policy would make of a call that waits, if it were taken up now.

use super::Draft;
use super::judge::{Rules, rule_on};
use crate::{Call, CallId, CapUse, Outcome, PolicyInput, Run, Terms, Vote};

/// See [`Gate::outlook`](crate::Gate::outlook).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outlook {
    /// What the policy answers now.
    pub outcome: Outcome,
    /// Its reason, with secrets masked.
    pub reason: Option<String>,
    /// How each cap that counts the call stands now.
    pub caps: Vec<CapUse>,
    /// Who must still approve, in words, after the votes that would count.
    pub still_needed: Option<String>,
}

pub(crate) fn of(draft: &Draft, rules: Rules<'_>, id: CallId) -> Option<Outlook> {
    let run = &draft.run;
    let call = run
        .call(id)
        .filter(|call| !run.has_ended() && call.attempts() == 0)?;
    let (tool, spec) = run.tool_set().find(call.tool())?;
    let input = PolicyInput::new(
        run,
        id,
        (tool, call.args()?),
        draft.now,
        rules.loads.clone(),
    );
    let ruled = rule_on(
        &input,
        (spec, call.verdict().and_then(|it| it.program)),
        rules.policy,
        rules.policy_identity,
    );
    let still_needed = ruled.needs.and_then(|(terms, hash)| {
        let asked = run
            .step(id.step())?
            .newest_approval(Some(id))
            .filter(|it| it.hash() == hash);
        let votes = asked.map_or_else(
            || Vec::from_iter(editors_vote(run, call, &terms)),
            |it| it.votes().to_vec(),
        );
        terms.approvers.still_needed(&votes)
    });
    Some(Outlook {
        outcome: ruled.verdict.outcome,
        reason: ruled
            .verdict
            .reason
            .map(|reason| run.mask(&reason).to_string()),
        caps: ruled.verdict.caps,
        still_needed,
    })
}

/// An edit counts as a vote if the request that it leads to shows nothing new.
fn editors_vote(run: &Run, call: &Call, terms: &Terms) -> Option<Vote> {
    let (at, edit) = call.edit.as_deref()?;
    let counts = terms.adds_nothing_to(run.approval(edit.approval?)?.terms());
    counts.then(|| Vote {
        by: edit.by.clone(),
        at: *at,
        note: None,
    })
}
