//! Finding calls and conversations.

use std::collections::BTreeMap;

use stepgate_calls::CALLER_LABEL;
use stepgate_core::store::{Page, RunQuery};
use stepgate_core::{ApprovalView, Outlook, RunSummary};
use stepgate_view::{Brief, CallLine, CallPage, ConversationLine, Filter, Place, Source};

use super::ScopedStore;
use crate::access::has_all;
use crate::problem::{Code, Result};
use crate::{Identity, Role, Trouble};

impl ScopedStore {
    /// Begins to build the index, the first time that this is called.
    pub(crate) fn prepare_search(&self) {
        self.shared.indexing.call_once(|| {
            let shared = self.shared.clone();
            tokio::spawn(async move {
                if let Some(Err(error)) = shared
                    .stopping
                    .run_until_cancelled(shared.log.prepare())
                    .await
                {
                    shared.report(Trouble::Store(error));
                }
            });
        });
    }

    pub(crate) async fn find_calls(
        &self,
        mut filter: Filter,
        place: Option<&Place>,
        limit: usize,
    ) -> Result<CallPage> {
        self.require(Role::Viewer)?;
        if !self.confine(&mut filter.labels)? {
            return Ok(CallPage::default());
        }
        Ok(self.shared.log.calls(&filter, place, limit).await?)
    }

    /// The runs that match `query` and whose goal holds `text`, newest first.
    pub(crate) async fn find_goals(&self, text: &str, query: &RunQuery) -> Result<Vec<RunSummary>> {
        let wanted = |run: &RunSummary| {
            self.sees(run)
                && has_all(&run.labels, &query.labels)
                && (query.statuses.is_empty() || query.statuses.contains(&run.status))
                && query
                    .agent
                    .as_ref()
                    .is_none_or(|name| *name == run.agent.name)
                && query
                    .id_prefix
                    .as_ref()
                    .is_none_or(|start| run.id.as_str().starts_with(start))
                && query.created_from.is_none_or(|from| run.created_at >= from)
        };
        Ok(self
            .shared
            .log
            .goals(text, query.after.clone(), query.page.limit(), wanted)
            .await?)
    }

    pub(crate) async fn conversations(&self, page: Page) -> Result<Vec<ConversationLine>> {
        self.require(Role::Viewer)?;
        Ok(self
            .shared
            .log
            .conversations(self.identity.labels().clone(), page)
            .await?)
    }

    /// What the policy would make of the approval's call now, if it is this server that judges it.
    pub(crate) async fn outlook(
        &self,
        run: &RunSummary,
        approval: &ApprovalView,
    ) -> Result<Option<Outlook>> {
        let is_its_caller = |it: &Identity| {
            it.role() == Role::Caller
                && run
                    .labels
                    .get(CALLER_LABEL)
                    .is_some_and(|name| name == it.name())
        };
        let is_ours = Source::is_single_call(run)
            && !run.status.is_final()
            && self.shared.operators.values().any(is_its_caller);
        Ok(
            match self
                .shared
                .calls
                .as_ref()
                .zip(approval.call)
                .filter(|_| is_ours)
            {
                Some((calls, call)) => calls.gate().outlook(&run.id, call).await?,
                None => None,
            },
        )
    }

    pub(crate) async fn brief(&self, run: &RunSummary, approval: &ApprovalView) -> Result<Brief> {
        Ok(self
            .shared
            .log
            .brief(run, approval, self.identity.labels())
            .await?)
    }

    /// The call of each of `runs` that stands for a single call.
    pub(crate) async fn single_calls(&self, runs: &[RunSummary]) -> Result<Vec<CallLine>> {
        let single = Vec::from_iter(runs.iter().filter(|run| Source::is_single_call(run)));
        Ok(self.shared.log.lines_of(&single).await?)
    }

    /// Adds their own labels to those that a run must have. Says whether any run can have them all.
    pub(super) fn confine(&self, labels: &mut BTreeMap<String, String>) -> Result<bool> {
        // No run has a NUL in a label, and some stores fail on a query that holds one.
        if labels
            .iter()
            .flat_map(<[_; 2]>::from)
            .any(|word| word.contains('\0'))
        {
            return Err(Code::Invalid.because("a filter cannot hold a NUL"));
        }
        let mut own = self.identity.labels().iter();
        Ok(own.all(|(key, value)| labels.entry(key.clone()).or_insert(value.clone()) == value))
    }
}
