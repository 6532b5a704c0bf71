//! What an approver needs to know beside the call itself.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use serde::Deserialize;
use stepgate_calls::GROUP_LABEL;
use stepgate_core::store::{Page, RunQuery};
use stepgate_core::{ApprovalView, CapUse, Effect, Error, Json, RunSummary, ToolSpec};

use crate::{CallLine, Filter, Log, Place, Source};

/// Where an approval of a caller's call has the user's last messages.
const USER_SAID: &str = "the_user_said";
const EARLIER_CALLS: usize = 5;
const MESSAGES: usize = 2;
/// How many of a conversation's latest calls are searched for what the user said.
const LOOK_BACK: usize = 500;

/// What led to an approval. Its hash covers none of this but the tool's spec.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Brief {
    /// What the tool says that it does.
    pub description: String,
    /// The schema of its arguments.
    pub schema: Json,
    /// How each cap that counts the call stood.
    pub caps: Vec<CapUse>,
    /// The run's goal, or else the last things that the user said in the conversation.
    pub asked_for: Vec<String>,
    /// The calls just before it, oldest first.
    pub earlier: Vec<CallLine>,
}

impl Brief {
    /// Whether an approval's `presentation` has nothing but what a brief has too.
    pub fn covers(presentation: &Json) -> bool {
        let fields = presentation.value().as_object();
        presentation.is_null() || fields.is_some_and(|fields| fields.keys().eq([USER_SAID]))
    }

    /// Why a person is asked. This is the policy's own reason, if it gave one.
    pub fn reason_for(approval: &ApprovalView) -> Option<String> {
        let effect = match approval.kind.parse() {
            _ if approval.reason.is_some() || approval.is_interruption() => {
                return approval.reason.clone();
            }
            _ if let Some(rule) = &approval.rule => {
                return Some(format!("The rule `{rule}` asks about calls like this one."));
            }
            Ok(Effect::ReadOnly) => "reads something",
            Ok(Effect::LocalMutation) => "changes something here",
            Ok(Effect::RemoteMutation) => "changes another system, such as by sending or paying",
            Ok(Effect::Destructive) => "removes something for good",
            _ => return None,
        };
        Some(format!("The policy asks before a call that {effect}."))
    }
}

impl Log {
    /// The brief for `approval`, which is of `run`. It looks only at runs that have `labels`.
    pub async fn brief(
        &self,
        run: &RunSummary,
        approval: &ApprovalView,
        labels: &BTreeMap<String, String>,
    ) -> Result<Brief, Error> {
        let (mut brief, step) = (Brief::default(), approval.id.step());
        if let Some(hash) = approval.spec
            && let Some(spec) = self.reader.spec(hash).await?
        {
            (brief.description, brief.schema) =
                (spec.description().to_owned(), spec.schema().clone());
        }
        let own = self.reader.steps(&run.id, Page::new(step, 1)).await?.steps;
        let own = own
            .into_iter()
            .flat_map(|step| step.calls)
            .find(|call| Some(call.id) == approval.call);
        brief.caps = own.map(|call| call.caps).unwrap_or_default();

        if let Some(group) = run
            .labels
            .get(GROUP_LABEL)
            .filter(|_| Source::is_single_call(run))
        {
            let mut query = RunQuery::default()
                .newest_first()
                .after(run.id.clone())
                .limit(LOOK_BACK);
            query.labels.clone_from(labels);
            let before = self.reader.runs(&query.label(GROUP_LABEL, group)).await?;
            let (said, called): (Vec<_>, Vec<_>) = before
                .iter()
                .partition(|it| it.goal == ToolSpec::USER_MESSAGE);
            // One of the messages may be a system prompt.
            let said = self.lines_of(&said[..said.len().min(MESSAGES + 1)]).await?;
            brief.asked_for = said
                .iter()
                .filter_map(CallLine::message)
                .take(MESSAGES)
                .map(str::to_owned)
                .collect();
            brief.earlier = self
                .lines_of(&called[..called.len().min(EARLIER_CALLS)])
                .await?;
        } else {
            let filter = Filter {
                run: Some(run.id.clone()),
                ..Filter::default()
            };
            let place = Place {
                run: run.id.clone(),
                step,
            };
            brief.asked_for = vec![self.reader.goal(run).await?];
            brief.earlier = self
                .calls(&filter, Some(&place), EARLIER_CALLS)
                .await?
                .calls;
        }
        brief.earlier.truncate(EARLIER_CALLS);
        brief.earlier.reverse();
        brief.asked_for.reverse();
        // Those are of the whole conversation, whatever labels they have.
        if labels.is_empty()
            && let Ok(said) = Vec::deserialize(&approval.presentation.value()[USER_SAID])
        {
            brief.asked_for = said;
        }
        Ok(brief)
    }

    /// The call of each of these single calls' runs.
    pub async fn lines_of(&self, runs: &[&RunSummary]) -> Result<Vec<CallLine>, Error> {
        let all = Filter::default();
        let steps = try_join_all(runs.iter().map(|run| self.few_steps_of(run, &all))).await?;
        let first = |(run, steps): (&&RunSummary, Option<Vec<_>>)| {
            CallLine::all_of(run, steps?.first()?).into_iter().next()
        };
        Ok(runs.iter().zip(steps).filter_map(first).collect())
    }
}
