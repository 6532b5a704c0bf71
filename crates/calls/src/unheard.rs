//! Results that never reached the host that asked for them.
//!
//! Repeating a local mutation is ordinary work, so it runs again. But if a host gave up on the first call,
//! or was told to come back for its result or that its outcome was unknown, the repeat is a retry. A keyed row marks such a run until its
//! result has been given.

use stepgate_core::store::{Commit, RowQuery, RowWrite};
use stepgate_core::{Error, Run};

use crate::prepared::Prepared;
use crate::{Calls, News};

/// The key of the mark, if `call` is one that could need it.
fn mark_of(run: &Run, call: &Prepared<'_>) -> Option<String> {
    let tool = &call.tool;
    (tool.is_mutation && !tool.has_duplicates && call.holder.is_none())
        .then(|| format!("proxy/unheard/{}/{}", run.id(), run.created_at().micros()))
}

impl Calls {
    pub(crate) async fn is_unheard(&self, run: &Run, call: &Prepared<'_>) -> Result<bool, Error> {
        let Some(mark) = mark_of(run, call) else {
            return Ok(false);
        };
        // A run that this process is not done with may be about to get its mark.
        Ok(self.has_started(run.id())
            || !self
                .gate()
                .store()
                .rows(&RowQuery::at(&mark))
                .await?
                .is_empty())
    }

    pub(crate) async fn mark_unheard(&self, run: &Run, call: &Prepared<'_>) {
        self.write_mark(mark_of(run, call).map(|mark| RowWrite::put(mark, Vec::new())))
            .await;
    }

    pub(crate) async fn mark_heard(&self, run: &Run, call: &Prepared<'_>) {
        self.write_mark(mark_of(run, call).map(RowWrite::delete))
            .await;
    }

    /// A failure does not change the call's answer.
    async fn write_mark(&self, write: Option<RowWrite>) {
        if let Some(write) = write
            && let Err(error) = self.gate().store().commit(Commit::of_rows([write])).await
        {
            self.tell(News::Store(&error.into()));
        }
    }
}
