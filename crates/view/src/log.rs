//! Listing and searching the calls of all runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use futures_util::future::try_join_all;
use stepgate_core::store::{MAX_PAGE, Page, RunQuery};
use stepgate_core::{Error, InvalidInput, Reader, RunId, RunSummary, StepView, Timestamp};
use tokio::sync::Mutex;

use crate::index::Index;
use crate::{CallLine, Filter, Source};

/// How many runs are read at once.
const BATCH: usize = 26;
/// A run of more steps than this is read in pages, from its end.
const FEW_STEPS: usize = 8;

/// The calls in a store. Cloning is cheap.
///
/// Its first search reads the whole journal, to build an index in memory. Later ones read only what is new. Like a
/// [`Reader`]'s lists, it does not check hashes.
#[derive(Clone, Debug)]
pub struct Log {
    pub(crate) reader: Reader,
    index: Arc<Mutex<Index>>,
}

/// Where a list goes on: before a step of a run. As text it is `RUN:STEP`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub(crate) run: RunId,
    pub(crate) step: usize,
}

/// Some calls, newest first.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CallPage {
    /// The calls. A call's repeats are on its page, however much later they came.
    pub calls: Vec<CallLine>,
    /// Where older ones go on, if there may be any.
    pub next: Option<Place>,
}

/// A conversation at a glance.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConversationLine {
    /// Whose its latest run is.
    pub source: Source,
    /// How many calls it has made, repeats included. This may still count runs that have since been pruned.
    pub calls: usize,
    /// How many times a call was refused.
    pub refused: usize,
    /// When something last happened in it.
    pub last: Timestamp,
}

impl Log {
    /// The calls that `reader` reads.
    pub fn new(reader: Reader) -> Self {
        Self {
            reader,
            index: Arc::default(),
        }
    }

    /// This log with another reader of the same store. The two share their index.
    #[must_use]
    pub fn read_by(&self, reader: Reader) -> Self {
        Self {
            reader,
            index: self.index.clone(),
        }
    }

    /// Brings the index up to date, so that a search need not wait for that.
    pub async fn prepare(&self) -> Result<(), Error> {
        self.index.lock().await.catch_up(&self.reader).await
    }

    /// About `limit` of the calls that match `filter`, from the newest or from `place`.
    pub async fn calls(
        &self,
        filter: &Filter,
        place: Option<&Place>,
        limit: usize,
    ) -> Result<CallPage, Error> {
        let mut page = CallPage::default();
        let mut before = place.map(|place| place.run.clone());
        if let Some(id) = filter
            .run
            .as_ref()
            .or(place.filter(|it| it.step > 0).map(|it| &it.run))
            && let Some(run) = self.summary(id).await?
        {
            let end = place.map_or(usize::MAX, |place| place.step);
            self.add_steps(&mut page, filter, (&run, None), end, limit)
                .await?;
        }
        while page.next.is_none() && filter.run.is_none() {
            let (runs, last) = self.runs_before(filter, before.as_ref()).await?;
            let short = try_join_all(runs.iter().map(|run| self.few_steps_of(run, filter))).await?;
            for (run, steps) in runs.iter().zip(short) {
                if page.next.is_none() {
                    self.add_steps(&mut page, filter, (run, steps), usize::MAX, limit)
                        .await?;
                }
            }
            before = last;
            if before.is_none() {
                break;
            }
        }
        page.calls.sort_by_key(|line| Reverse(line.time));
        Ok(page)
    }

    /// Up to `limit` runs whose goal holds `text` in any case and that are `wanted`, newest first.
    pub async fn goals(
        &self,
        text: &str,
        mut before: Option<RunId>,
        limit: usize,
        wanted: impl Fn(&RunSummary) -> bool,
    ) -> Result<Vec<RunSummary>, Error> {
        let filter = Filter {
            text: Some(text.to_owned()),
            ..Filter::default()
        };
        let (text, mut found) = (text.to_lowercase(), Vec::new());
        loop {
            let (runs, last) = self.runs_before(&filter, before.as_ref()).await?;
            for run in runs.into_iter().filter(&wanted) {
                if found.len() < limit && self.has_in_goal(&run, &text).await? {
                    found.push(run);
                }
            }
            before = last;
            if before.is_none() || found.len() == limit {
                return Ok(found);
            }
        }
    }

    /// A page of the scopes that have runs with `labels`, the most recently active first.
    pub async fn conversations(
        &self,
        labels: BTreeMap<String, String>,
        page: Page,
    ) -> Result<Vec<ConversationLine>, Error> {
        let filter = Filter {
            labels,
            ..Filter::default()
        };
        loop {
            let mut index = self.index.lock().await;
            index.catch_up(&self.reader).await?;
            let mut scopes = HashMap::new();
            for item in index.candidates(&filter, None) {
                if let Some(scope) = item.scope {
                    let (_, last, calls, refused) =
                        scopes.entry(scope).or_insert((&item.run, item.last, 0, 0));
                    (*last, *calls, *refused) = (
                        item.last.max(*last),
                        *calls + item.calls,
                        *refused + item.refused,
                    );
                }
            }
            let mut scopes = Vec::from_iter(scopes.into_values());
            scopes.sort_unstable_by_key(|(run, last, ..)| Reverse((*last, *run)));
            let shown = scopes.into_iter().skip(page.offset()).take(page.limit());
            let shown = Vec::from_iter(
                shown.map(|(run, last, calls, refused)| (run.clone(), last, calls, refused)),
            );
            drop(index);

            let runs = try_join_all(shown.iter().map(|(run, ..)| self.summary(run))).await?;
            // Otherwise a run has been pruned, and is now out of the index.
            if let Some(runs) = runs.into_iter().collect::<Option<Vec<_>>>() {
                let own = runs
                    .iter()
                    .zip(shown)
                    .filter(|(run, _)| filter.admits_run(run));
                let line = |(run, (_, last, calls, refused))| ConversationLine {
                    source: Source::of(run),
                    calls,
                    refused,
                    last,
                };
                return Ok(own.map(line).collect());
            }
            self.drop_pruned().await?;
        }
    }

    /// Takes all runs that are gone out of the index.
    async fn drop_pruned(&self) -> Result<(), Error> {
        let mut index = self.index.lock().await;
        let stored = self.reader.all_runs(RunQuery::default()).await?;
        let stored =
            std::collections::HashSet::<_>::from_iter(stored.into_iter().map(|run| run.id));
        let all = Filter::default();
        let gone = index
            .candidates(&all, None)
            .filter(|item| !stored.contains(&item.run));
        Vec::from_iter(gone.map(|item| item.run.clone()))
            .iter()
            .for_each(|run| index.remove(run));
        Ok(())
    }

    /// The next runs that may match, and the last that was looked at, unless there are no more.
    async fn runs_before(
        &self,
        filter: &Filter,
        before: Option<&RunId>,
    ) -> Result<(Vec<RunSummary>, Option<RunId>), Error> {
        if !filter.needs_index() {
            let mut query = RunQuery::default()
                .newest_first()
                .after(before.cloned())
                .limit(BATCH);
            query.labels.clone_from(&filter.labels);
            let runs = self.reader.runs(&query).await?;
            let last = runs.get(BATCH - 1).map(|run| run.id.clone());
            return Ok((runs, last));
        }
        let ids = {
            let mut index = self.index.lock().await;
            index.catch_up(&self.reader).await?;
            Vec::from_iter(
                index
                    .candidates(filter, before)
                    .take(BATCH)
                    .map(|item| item.run.clone()),
            )
        };
        let runs = try_join_all(ids.iter().map(|id| self.summary(id))).await?;
        Ok((
            runs.into_iter().flatten().collect(),
            ids.get(BATCH - 1).cloned(),
        ))
    }

    async fn summary(&self, run: &RunId) -> Result<Option<RunSummary>, Error> {
        match self.reader.summary(run).await {
            Err(Error::NotFound(_)) => {
                // This need not wait for an index that is being built, and will be tried again.
                if let Ok(mut index) = self.index.try_lock() {
                    index.remove(run);
                }
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    /// All steps of a short run.
    pub(crate) async fn few_steps_of(
        &self,
        run: &RunSummary,
        filter: &Filter,
    ) -> Result<Option<Vec<StepView>>, Error> {
        if run.step_count > FEW_STEPS || !filter.admits_run(run) {
            return Ok(None);
        }
        let journal = match self.reader.journal(&run.id).await {
            Err(Error::NotFound(_)) => return Ok(Some(Vec::new())),
            journal => journal?,
        };
        let run = journal.run();
        let with_calls = run.steps().filter(|step| !step.calls().is_empty());
        Ok(Some(with_calls.map(|step| run.view_step(step)).collect()))
    }

    /// Adds the calls of `run` before the step `end`, and says in `page` where to go on if there is no room for one.
    async fn add_steps(
        &self,
        page: &mut CallPage,
        filter: &Filter,
        (run, mut loaded): (&RunSummary, Option<Vec<StepView>>),
        end: usize,
        limit: usize,
    ) -> Result<(), Error> {
        if !filter.admits_run(run) {
            return Ok(());
        }
        let mut text = filter.text.as_deref().map(str::to_lowercase);
        if let Some(wanted) = &text
            && self.has_in_goal(run, wanted).await?
        {
            text = None;
        }
        let (mut end, mut stride) = (end.min(run.step_count), limit.clamp(1, MAX_PAGE - 2) + 2);
        while end > 0 {
            let first = if loaded.is_some() {
                0
            } else {
                end.saturating_sub(stride)
            };
            let steps = match loaded.take() {
                Some(steps) => steps,
                None => {
                    self.reader
                        .steps(&run.id, Page::new(first, end - first))
                        .await?
                        .steps
                }
            };
            for step in steps.iter().rev() {
                let mut lines = CallLine::all_of(run, step);
                lines.retain(|line| filter.admits(line, text.as_deref()));
                if !lines.is_empty() && page.calls.len() >= limit {
                    page.next = Some(Place {
                        run: run.id.clone(),
                        step: step.index + 1,
                    });
                    return Ok(());
                }
                page.calls.extend(lines.into_iter().rev());
            }
            (end, stride) = (first, MAX_PAGE.min(stride * 4));
        }
        Ok(())
    }

    /// A summary has only the start of a long goal.
    async fn has_in_goal(&self, run: &RunSummary, text: &str) -> Result<bool, Error> {
        const SURELY_WHOLE_BYTES: usize = 150;
        Ok(run.goal.to_lowercase().contains(text)
            || (run.goal.len() > SURELY_WHOLE_BYTES
                && self.reader.goal(run).await?.to_lowercase().contains(text)))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.run, self.step)
    }
}

impl FromStr for Place {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let place = text.rsplit_once(':').and_then(|(run, step)| {
            Some(Self {
                run: run.parse().ok()?,
                step: step.parse().ok()?,
            })
        });
        place.ok_or_else(|| InvalidInput::new("a place in the list of calls is written RUN:STEP"))
    }
}
