//! Reading what is stored of calls.

use futures_util::future::try_join;
use stepgate_core::store::{Page, RunQuery};
use stepgate_core::{ApprovalView, Error, Need, Reader, Run, RunId, RunStatus, RunSummary};

use crate::admission::{self, Candidate, Earlier, Keyed};
use crate::doubt::{self, Doubt};
use crate::key::KeyRow;
use crate::naming::{self, AGENT, CONTENT_LABEL, GROUP_LABEL};
use crate::prepared::Prepared;
use crate::stage::{Stage, is_closed};
use crate::{CallerId, Calls, Conversation};

/// Where the runs of one content key have got to.
pub(crate) struct Latest {
    pub(crate) run: Option<RunSummary>,
    pub(crate) next_number: u64,
}

/// Skips cancelled repeat permits, so that the run before them stands again.
pub(crate) async fn latest(reader: &Reader, content_key: &str) -> Result<Latest, Error> {
    let query = RunQuery::default().agent(AGENT);
    let query = query.label(CONTENT_LABEL, content_key);
    let (mut query, mut next_number) = (query.newest_first().limit(1), 0);
    loop {
        let run = reader.runs(&query).await?.pop();
        next_number = next_number.max(run.as_ref().map_or(0, |run| naming::number_after(&run.id)));
        match run {
            Some(unused) if unused.status.is_final() && unused.step_count == 0 => {
                query = query.after(unused.id);
            }
            run => return Ok(Latest { run, next_number }),
        }
    }
}

impl Calls {
    /// The run of one of `caller`'s calls, or with no caller, of one of the scope's. Any other is not
    /// found.
    pub async fn run(&self, caller: Option<&CallerId>, id: &RunId) -> Result<Run, Error> {
        let run = self.0.reader.run(id).await?;
        self.check_owner(caller, &run).map(|()| run)
    }

    pub(crate) fn check_owner(&self, caller: Option<&CallerId>, run: &Run) -> Result<(), Error> {
        let is_own = match caller {
            Some(caller) => caller.owns(run.labels()),
            None => run.labels().get(GROUP_LABEL) == Some(&self.0.settings.scope),
        };
        if run.agent().name != AGENT || !is_own {
            return Err(Error::NotFound(run.id().clone()));
        }
        Ok(())
    }

    /// The runs of `conversation` that match `query`, or with none, those of the scope. The oldest come
    /// first.
    pub async fn runs(
        &self,
        conversation: Option<&Conversation>,
        query: RunQuery,
    ) -> Result<Vec<RunSummary>, Error> {
        let Some(conversation) = conversation else {
            return self.runs_of(&self.0.settings.scope, query).await;
        };
        let (query, scope) = (conversation.narrow(query), conversation.scope());
        let mut runs = self.0.reader.all_runs(query.agent(AGENT)).await?;
        runs.retain(|run| run.scope.as_ref() == Some(&scope));
        Ok(runs)
    }

    pub(crate) async fn runs_of(
        &self,
        group: &str,
        query: RunQuery,
    ) -> Result<Vec<RunSummary>, Error> {
        let query = query.agent(AGENT).label(GROUP_LABEL, group);
        self.0.reader.all_runs(query).await
    }

    pub(crate) async fn key_row(&self, call: &Prepared<'_>) -> Result<Option<KeyRow>, Error> {
        Ok(match &call.key_row {
            Some(key) => Some(KeyRow::read(&*self.gate().store(), key).await?),
            None => None,
        })
    }

    /// The call that a key stands for, unless that changed nothing and has been pruned. If that was a repeat
    /// and came to nothing, `row` goes back to the call that ran before it.
    pub(crate) async fn keyed(
        &self,
        row: &mut KeyRow,
        call: &Prepared<'_>,
        joined: Option<&RunId>,
    ) -> Result<Option<Keyed>, Error> {
        let stage_of = |keyed: &Keyed| Some(self.stage(&keyed.earlier.as_ref()?.run));
        let mut keyed = self.bound_call(row, call).await?;
        let came_to_nothing =
            (keyed.as_ref()).is_none_or(|it| stage_of(it).is_some_and(Stage::is_without_effect));
        let repeat = (row.binding.as_mut()).filter(|it| came_to_nothing && joined != Some(&it.run));
        if let Some(before) = repeat.and_then(|repeat| repeat.before.take()) {
            row.binding = Some(*before);
            keyed = self.bound_call(row, call).await?.map(|keyed| Keyed {
                is_duplicate: true,
                ..keyed
            });
        }
        row.has_run = keyed.as_ref().and_then(stage_of) == Some(Stage::Ran);
        Ok(keyed)
    }

    async fn bound_call(&self, row: &KeyRow, call: &Prepared<'_>) -> Result<Option<Keyed>, Error> {
        let Some(bound) = &row.binding else {
            return Ok(None);
        };
        let reader = &self.0.reader;
        let earlier = match reader.run(&bound.run).await {
            Ok(run) if run.created_at() == bound.created_at => Some(self.earlier(run, call).await?),
            Ok(_) | Err(Error::NotFound(_)) => None,
            Err(error) => return Err(error),
        };
        if earlier.is_none()
            && (reader.was_pruned_without_effect(&bound.run, bound.created_at)).await?
        {
            return Ok(None);
        }
        let scope = call.request.conversation.as_ref().map(Conversation::scope);
        let run = earlier.as_ref().map(|it| &it.run);
        Ok(Some(Keyed {
            has_same_args: bound.args == call.request.args_hash,
            is_of_same_conversation: run.is_some_and(|run| run.scope() == scope.as_deref()),
            is_duplicate: run.is_some_and(|run| row.is_anothers(run)),
            earlier,
        }))
    }

    /// All that admission needs to know of the `latest` identical call, unless that cannot matter.
    pub(crate) async fn twin(
        &self,
        latest: Option<RunSummary>,
        call: &Prepared<'_>,
        candidate: Candidate<'_>,
    ) -> Result<Option<Earlier>, Error> {
        let now = self.gate().now();
        match latest.filter(|run| admission::could_matter(run, candidate, now)) {
            Some(latest) => {
                let run = self.0.reader.run(&latest.id).await?;
                self.earlier(run, call).await.map(Some)
            }
            None => Ok(None),
        }
    }

    async fn earlier(&self, run: Run, call: &Prepared<'_>) -> Result<Earlier, Error> {
        let has_taken_effect = call.tool.is_mutation && self.stage(&run) == Stage::Ran;
        let may_have_holder = matches!(run.status(), RunStatus::Running | RunStatus::Paused);
        Ok(Earlier {
            is_held: may_have_holder && self.is_held(run.id()).await?,
            is_overtaken: has_taken_effect && self.0.reader.is_overtaken(&run).await?,
            is_unheard: has_taken_effect && self.is_unheard(&run, call).await?,
            waits_in_vain: self.waits_in_vain(&run).await?,
            is_judged_otherwise: (call.request.conversation.as_ref())
                .is_some_and(|it| !it.is_as_in(&run, self.0.settings.requester.as_deref())),
            run,
        })
    }

    pub(crate) async fn questions_of(&self, run: &RunId) -> Result<Vec<ApprovalView>, Error> {
        self.0.reader.approvals(Some(run), Page::default()).await
    }

    /// The calls of a mutation's tool and group whose outcomes are unknown, unless they are closed. If the
    /// gate runs the tool, calls of tools that are no longer offered count too, because it may have been
    /// renamed. A call whose holder has vanished is taken over first, so that a person has something to
    /// settle.
    pub(crate) async fn doubts_about(&self, call: &Prepared<'_>) -> Result<Vec<Doubt>, Error> {
        if !call.tool.is_mutation || call.stands_alone() {
            return Ok(Vec::new());
        }
        let unknown = self.runs_of(&call.group, RunQuery::default().need(Need::Outcome));
        let running = self.runs_of(&call.group, RunQuery::default().status(RunStatus::Running));
        let (unknown, running) = try_join(unknown, running).await?;
        if unknown.is_empty() && running.is_empty() {
            return Ok(Vec::new());
        }
        // Boxed, since it is seldom needed.
        Box::pin(self.doubts_among(call, unknown, running)).await
    }

    async fn doubts_among(
        &self,
        call: &Prepared<'_>,
        mut runs: Vec<RunSummary>,
        running: Vec<RunSummary>,
    ) -> Result<Vec<Doubt>, Error> {
        let may_be_of_it = |run: &RunSummary| {
            run.goal == call.request.tool()
                || (call.holder.is_none() && self.spec_of(&run.goal).is_none())
        };
        for run in running.into_iter().filter(may_be_of_it) {
            if !self.is_held(&run.id).await? {
                self.take_over(&run.id).await?;
                runs.push(run);
            }
        }
        let mut doubts = Vec::new();
        for run in runs.into_iter().filter(may_be_of_it) {
            let mut questions = self.questions_of(&run.id).await?.into_iter();
            let Some(question) = questions.find(ApprovalView::is_interruption) else {
                continue;
            };
            // A run that cannot be read may have done anything.
            let whole = self.0.reader.run(&run.id).await.ok();
            if !whole.is_some_and(|run| is_closed(&run)) {
                doubts.push(Doubt::of(question));
            }
        }
        Ok(doubts)
    }

    /// Whether a run waits only because of earlier calls that have all been found to have done nothing.
    pub(crate) async fn waits_in_vain(&self, run: &Run) -> Result<bool, Error> {
        if !doubt::is_only_reason_to_wait(run) {
            return Ok(false);
        }
        for doubt in doubt::noted_in(run) {
            match self.0.reader.run(&doubt.run).await {
                Ok(earlier) if self.stage(&earlier) == Stage::Void => {}
                Ok(_) | Err(Error::NotFound(_)) => return Ok(false),
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// Whether somebody is driving `run`. That includes this process if it has a result to record,
    /// even after the lease has run out.
    pub(crate) async fn is_held(&self, run: &RunId) -> Result<bool, Error> {
        if self.has_started(run) {
            return Ok(true);
        }
        let lease = self.0.reader.lease(run).await?;
        Ok(lease.is_some_and(|lease| self.gate().store().now() < lease.expires_at))
    }
}
