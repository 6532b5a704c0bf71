//! Bringing a cap's rows up to date with the record, before it admits a call.
//!
//! A cap's rows are named by a hash of what it counts, so a changed cap starts empty. It then lists itself in the
//! row `caps` and counts the journals, page by page. Every commit that starts a call names the version of `caps`
//! that it knows. So a process that lacks the cap learns of it, and leaves a row that says "count this run". A
//! commit that shows a charged call to have had no effect leaves such a row too. Whoever next needs the cap takes
//! those rows in first. A cap with 256 of them waiting is taken off the list, and counts the record anew if it is
//! ever used again.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::try_join_all;

use super::due::{Due, Listed, Listing};
use super::progress::{Progress, progress_and_dues, progress_key};
use super::{Line, Total, page_after};
use crate::machine::cap::{Charge, Tag};
use crate::machine::journal::{self, Event};
use crate::runtime::ledger::{Ledger, Loaded, Trust, encode, parse};
use crate::store::{Commit, Head, Row, RowQuery, RowWrite, RunQuery};
use crate::{Cap, Error, PolicyInput, Run, RunId, Timestamp};

const RUNS_PER_PAGE: usize = 256;
/// How many journals are in memory at once, and how many rows are read side by side.
const SIDE_BY_SIDE: usize = 8;
const LINES_PER_COMMIT: usize = 256;
/// A count starts this much earlier than needed, so that a process with a slower clock need not
/// recount.
const MARGIN: Duration = Duration::from_secs(24 * 3600);

impl Ledger {
    /// Makes `cap`'s rows cover every call on record that counts at `now`.
    pub(crate) async fn count(&self, cap: &Cap, now: Timestamp) -> Result<(), Error> {
        let (id, start) = (cap.id(), cap.span().start(now));
        loop {
            let query = progress_and_dues(&id);
            let mut dues = self.store.rows(&query).await?;
            let is_all = dues.len() < query.limit;
            let has_progress = dues.first().is_some_and(|row| row.key == query.first);
            let stored = has_progress.then(|| dues.remove(0));
            // Boxed, as are the others, since they are seldom needed.
            Box::pin(self.take_in(cap, &dues)).await?;

            let mut rows = Vec::new();
            let progress = match stored.as_ref().and_then(|row| parse(row).ok()) {
                Some(Progress::Counted { since }) if since <= start && is_all => return Ok(()),
                Some(Progress::Counted { since }) if since <= start => continue,
                Some(Progress::Counting { since, after }) if since <= start => {
                    Box::pin(self.count_page(cap, since, after)).await?
                }
                // From this commit on, a call that starts is charged or leaves a due.
                _ => {
                    let mut listed = Listed::read(self).await?;
                    listed.caps.insert(id.clone(), Listing::of(cap));
                    rows.push(listed.put()?);
                    let (since, after) = (start.minus(MARGIN), None);
                    Progress::Counting { since, after }
                }
            };
            let version = stored.map_or(0, |row| row.version);
            rows.push(RowWrite::replace(
                progress_key(&id),
                version,
                encode(&progress)?,
            ));
            // After a conflict, the next round sees what the other process has done.
            let _ = self.store.commit(Commit::of_rows(rows)).await?;
            self.registry.forget();
        }
    }

    async fn count_page(
        &self,
        cap: &Cap,
        since: Timestamp,
        after: Option<RunId>,
    ) -> Result<Progress, Error> {
        let query = RunQuery::default()
            .after(after.clone())
            .limit(RUNS_PER_PAGE);
        let heads = self.store.heads(&query).await?;
        let matters = |head: &&Head| {
            let summary = Self::stored_head(head).map(|stored| stored.summary);
            summary.is_none_or(|summary| !summary.imported && summary.updated_at >= since)
        };
        let lines =
            lines_on_record(self, cap, &Vec::from_iter(heads.iter().filter(matters))).await?;
        self.write_lines(&cap.id(), &lines).await?;
        Ok(match (heads.last(), after) {
            (Some(last), _) => Progress::Counting {
                since,
                after: Some(last.run.clone()),
            },
            // A listing cannot continue after a run that has been pruned, so start again.
            (None, Some(after)) if self.store.head(&after).await?.is_none() => {
                Progress::Counting { since, after: None }
            }
            (None, _) => {
                self.take_over_pruned(cap).await?;
                Progress::Counted { since }
            }
        })
    }

    /// Copies to `cap` the charges of pruned runs from earlier caps of the same name. Those calls
    /// cannot be measured again, and changing a cap must not forget them.
    async fn take_over_pruned(&self, cap: &Cap) -> Result<(), Error> {
        for earlier in Listed::read(self).await?.earlier_versions(cap) {
            let all = format!("cap/{earlier}/charge");
            let mut next = Some(RowQuery::between(format!("{all}/"), format!("{all}0")));
            while let Some(query) = next {
                let (rows, mut pruned) = (self.store.rows(&query).await?, Vec::new());
                for row in &rows {
                    let line: Line = parse(row)?;
                    let head = self.store.head(&line.run).await?;
                    // A later run may have been given the same id.
                    if head.is_none_or(|head| head.index.created_at > line.at) {
                        pruned.push(line);
                    }
                }
                self.write_lines(&cap.id(), &pruned).await?;
                next = page_after(query, &rows);
            }
        }
        Ok(())
    }

    /// Applies the dues that commits have left, and removes them.
    async fn take_in(&self, cap: &Cap, dues: &[Row]) -> Result<(), Error> {
        if dues.is_empty() {
            return Ok(());
        }
        let (mut lines, mut runs) = (Vec::new(), BTreeSet::new());
        for row in dues {
            match parse(row)? {
                Due {
                    lines: Some(its), ..
                } => lines.extend(its),
                Due { run, .. } => drop(runs.insert(run)),
            }
        }
        let mut heads = Vec::new();
        for run in &runs {
            heads.extend(self.store.head(run).await?);
        }
        if heads.len() < runs.len() {
            self.take_over_pruned(cap).await?;
        }
        lines.extend(lines_on_record(self, cap, &Vec::from_iter(&heads)).await?);
        self.write_lines(&cap.id(), &lines).await?;
        let removals = Vec::from_iter(dues.iter().map(|row| RowWrite::delete(&row.key)));
        let _ = self.store.commit(Commit::of_rows(removals)).await?;
        Ok(())
    }

    /// Stores the `lines` that are new or changed, and updates their totals. This is idempotent.
    async fn write_lines(&self, cap: &Tag, lines: &[Line]) -> Result<(), Error> {
        for lines in lines.chunks(LINES_PER_COMMIT) {
            loop {
                let rows = self.rows_of_lines(cap, lines).await?;
                if rows.is_empty() || self.store.commit(Commit::of_rows(rows)).await?.is_ok() {
                    break;
                }
            }
        }
        Ok(())
    }

    async fn rows_of_lines(&self, cap: &Tag, lines: &[Line]) -> Result<Vec<RowWrite>, Error> {
        // Read the totals first. If their versions are unchanged at the commit, so are the lines
        // read next.
        let mut totals = BTreeMap::new();
        for line in lines {
            if let Entry::Vacant(place) = totals.entry(&line.key) {
                place.insert((Total::read(self, cap, &line.key).await?, false));
            }
        }
        let mut news: BTreeMap<String, &Line> = BTreeMap::new();
        for lines in lines.chunks(SIDE_BY_SIDE) {
            let stored = try_join_all(lines.iter().map(|line| self.row::<Line>(line.row_key(cap))));
            for (line, stored) in lines.iter().zip(stored.await?) {
                let key = line.row_key(cap);
                let old = news.get(&key).copied().or(stored.as_ref());
                if old.is_none_or(|old| old.revision < line.revision)
                    && let Some((total, is_changed)) = totals.get_mut(&line.key)
                {
                    total.replace(old, line);
                    *is_changed = true;
                    news.insert(key, line);
                }
            }
        }
        let changed = totals.values().filter(|(_, is_changed)| *is_changed);
        (news.values().map(|line| line.put(cap)))
            .chain(changed.map(|(total, _)| total.put()))
            .collect()
    }
}

/// The charges under `cap` for the journals of these runs. A damaged journal counts as far as it
/// can be read. A call that the cap would have denied for a bad amount or key counts for nothing.
pub(crate) async fn lines_on_record(
    ledger: &Ledger,
    cap: &Cap,
    heads: &[&Head],
) -> Result<Vec<Line>, Error> {
    let mut lines = Vec::new();
    for heads in heads.chunks(SIDE_BY_SIDE) {
        let found = try_join_all(heads.iter().map(|head| lines_of(ledger, cap, head)));
        lines.extend(found.await?.into_iter().flatten());
    }
    Ok(lines)
}

async fn lines_of(ledger: &Ledger, cap: &Cap, head: &Head) -> Result<Vec<Line>, Error> {
    let (id, mut charges) = (cap.id(), BTreeMap::new());
    // A call is measured on the run as it stood when the call started.
    let measure = |run: &Run, entry: &journal::Entry| {
        if let Event::CallStarted(started) = &entry.event
            && let Some(call) = run.call(started.call).filter(|it| cap.covers(it.tool()))
        {
            let measured = || cap.measure(&PolicyInput::at(run, call, entry.at)?).ok()?;
            let charge = started.charges.get(&id).cloned().unwrap_or_else(measured);
            let charge = charge.filter(|Charge { amount, .. }| !amount.is_negative());
            charges.extend(charge.map(|charge| (entry.position, charge)));
        }
    };
    let mut loaded = Loaded::blank(head.run.clone());
    match (ledger.fold_showing(&mut loaded, head.revision, Trust::AsStored, measure)).await {
        Ok(()) | Err(Error::Damaged(_)) => {}
        Err(error) => return Err(error),
    }
    let mut lines = Vec::new();
    for call in loaded.run.calls() {
        for start in call.starts() {
            let charge = charges.remove(&start.position);
            lines.extend(charge.map(|charge| Line::new(&loaded.run, call, start, charge)));
        }
    }
    Ok(lines)
}
