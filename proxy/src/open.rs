//! The scope's runs that are not over: what they hold back, and what a dead proxy left.

use futures_util::future::try_join;
use stepgate_core::store::{Page, RunQuery};
use stepgate_core::{
    ApprovalView, Error, Need, Run, RunId, RunStatus, RunSummary, Timestamp, Tool,
};
use stepgate_mcp::McpTool;

use crate::doubt::{self, Doubt};
use crate::request::{self, SCOPE_LABEL};
use crate::stage::Stage;
use crate::{AGENT, News, Proxy};

impl Proxy {
    /// The scope's runs that have one of these statuses, or with none, those that ask a person.
    pub(crate) async fn open_runs(&self, statuses: &[RunStatus]) -> Result<Vec<RunSummary>, Error> {
        let mut query = RunQuery::default();
        (query.statuses, query.asking) = (statuses.to_vec(), statuses.is_empty());
        self.runs_of_scope(query).await
    }

    async fn runs_of_scope(&self, mut query: RunQuery) -> Result<Vec<RunSummary>, Error> {
        query
            .labels
            .insert(SCOPE_LABEL.to_owned(), self.0.settings.scope.clone());
        query.agent = Some(AGENT.to_owned());
        let mut runs = Vec::new();
        loop {
            let page = self.0.reader.runs(&query).await?;
            let is_last = page.len() < query.page.limit();
            query.after = page.last().map(|run| run.id.clone());
            runs.extend(page);
            if is_last {
                return Ok(runs);
            }
        }
    }

    pub(crate) async fn questions_of(&self, run: &RunId) -> Result<Vec<ApprovalView>, Error> {
        self.0.reader.approvals(Some(run), Page::default()).await
    }

    /// The calls whose outcomes are unknown, of a mutation `tool` or under a name that is not offered any
    /// more, and so may be an earlier one of it. One that a dead proxy left is taken over first, so that a
    /// person has something to settle.
    pub(crate) async fn doubts_about(&self, tool: &str) -> Result<Vec<Doubt>, Error> {
        if !self.is_mutation(tool) {
            return Ok(Vec::new());
        }
        let mut unknown = RunQuery::default();
        unknown.need = Some(Need::Outcome);
        let (mut runs, running) = try_join(
            self.runs_of_scope(unknown),
            self.open_runs(&[RunStatus::Running]),
        )
        .await?;
        let may_be_of_it = |run: &RunSummary| run.goal == tool || self.spec_of(&run.goal).is_none();
        for run in running.into_iter().filter(may_be_of_it) {
            if !self.is_held(&run.id).await? {
                self.tidy(&run.id).await?;
                runs.push(run);
            }
        }
        let mut doubts = Vec::new();
        for run in runs.into_iter().filter(may_be_of_it) {
            let mut questions = self.questions_of(&run.id).await?.into_iter();
            doubts.extend(questions.find(ApprovalView::is_interruption).map(Doubt::of));
        }
        Ok(doubts)
    }

    /// Whether a run waits only because of earlier calls that have all been found to have done nothing.
    pub(crate) async fn waits_in_vain(&self, run: &Run) -> Result<bool, Error> {
        if !doubt::is_all_that_holds(run) {
            return Ok(false);
        }
        for doubt in doubt::noted_in(run) {
            match self.0.reader.run(&doubt.run).await {
                Ok(earlier) if Stage::of(&earlier, Timestamp::now()) == Stage::Void => {}
                Ok(_) | Err(Error::NotFound(_)) => return Ok(false),
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// Withdraws a run that [waits in vain](Self::waits_in_vain), and says whether it did.
    pub(crate) async fn withdraw_if_in_vain(&self, id: &RunId) -> Result<bool, Error> {
        let is_in_vain = self
            .questions_of(id)
            .await?
            .iter()
            .any(doubt::is_all_that_asks)
            && self.waits_in_vain(&self.0.reader.run(id).await?).await?;
        if is_in_vain {
            self.withdraw(id).await?;
        }
        Ok(is_in_vain)
    }

    /// This process may hold a result of a run whose lease has run out, and be waiting to record it.
    pub(crate) async fn is_held(&self, run: &RunId) -> Result<bool, Error> {
        if self.started().contains(run) {
            return Ok(true);
        }
        let lease = self.0.reader.lease(run).await?;
        Ok(lease.is_some_and(|lease| Timestamp::now() < lease.expires_at))
    }

    /// Brings up to date the runs that no host is asking about. One that fails holds up no other.
    pub(crate) async fn sweep(&self) -> Result<(), Error> {
        let open = [RunStatus::Queued, RunStatus::Running, RunStatus::Waiting];
        for run in self.open_runs(&open).await? {
            if let Err(error) = self.catch_up(&run).await {
                self.tell(News::Store(&error));
            }
        }
        Ok(())
    }

    async fn catch_up(&self, run: &RunSummary) -> Result<(), Error> {
        let tool = self.0.bridged.get(&run.goal);
        let is_refused = tool.and_then(McpTool::refusal).is_some();
        if is_refused && self.is_outdated(&self.0.reader.run(&run.id).await?) {
            return self.withdraw(&run.id).await;
        }
        let is_due = match run.status {
            RunStatus::Waiting if self.withdraw_if_in_vain(&run.id).await? => false,
            RunStatus::Waiting => run
                .deadline
                .is_some_and(|deadline| deadline <= Timestamp::now()),
            RunStatus::Running => !self.is_held(&run.id).await?,
            _ => self.has_only_to_end(&run.id).await?,
        };
        match is_due {
            true => self.tidy(&run.id).await,
            false => Ok(()),
        }
    }

    /// Whether a call that has not started was judged under a pin which its tool no longer fits. Another
    /// proxy may have a newer pin, and its calls are none of those.
    pub(crate) fn is_outdated(&self, run: &Run) -> bool {
        let Some((tool, call)) = self.0.bridged.get(run.goal()).zip(run.calls().next()) else {
            return false;
        };
        let is_under_this_pin = || {
            call.verdict()
                .is_some_and(|verdict| verdict.spec == tool.spec().digest())
        };
        !run.status().is_final()
            && call.attempts() == 0
            && tool.refusal().is_some()
            && is_under_this_pin()
    }

    async fn has_only_to_end(&self, run: &RunId) -> Result<bool, Error> {
        let stage = Stage::of(&self.0.reader.run(run).await?, Timestamp::now());
        Ok(matches!(stage, Stage::Ran | Stage::Rejected | Stage::Void))
    }

    /// Takes a run over, and starts nothing: only a host that asks makes a call run.
    async fn tidy(&self, id: &RunId) -> Result<(), Error> {
        let tidied = async {
            let session = self.gate().attach(request::own_run(id)).await?;
            let run = session.run().await?;
            match Stage::of(&run, Timestamp::now()) {
                Stage::Ran | Stage::Rejected | Stage::Void => self.0.driver.drive(session).await,
                _ => session.close().await,
            }
        };
        match tidied.await {
            Ok(run) => self.announce(&run),
            Err(Error::Held { .. } | Error::LeaseLost(_) | Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub(crate) fn announce(&self, run: &Run) {
        run.pending_approvals()
            .for_each(|asked| self.tell(News::Waiting(&run.view_approval(asked))));
    }
}
