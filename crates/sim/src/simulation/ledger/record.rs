//! Promise 6: the journal is all that happened, and all that anybody was told.

use stepgate_core::journal::{Entry, Event, Journal};
use stepgate_core::store::{Append, ApprovalRow, RowQuery, Store};
use stepgate_core::{CallStatus, Error, Reader, Run, RunId};

use super::{Ledger, Sender, Start};
use crate::simulation::Promise::{Finishes, Recorded, WithinLimits};
use crate::simulation::outside::{Kind, Order};
use crate::simulation::plan::{Plan, SCOPE};

impl Ledger {
    /// An append has become durable.
    pub(crate) fn appended(&mut self, sender: Sender, append: Append) {
        let (run, mut has_taken) = (&append.run, false);
        for record in append.records {
            let entry = match Entry::decode(&record) {
                Ok(entry) => entry,
                Err(fault) => return self.violate(Recorded, fault),
            };
            self.count(entry.event.kind());
            let (process, position) = (sender.process, record.position);
            self.tell(|| format!("{process} {run}@{position} {}", outline(&entry.event)));
            self.check_author(&sender, run, &entry.event, has_taken);

            let log = self.logs.entry(run.clone()).or_default();
            match &entry.event {
                Event::RunStarted(started) => {
                    (log.limits, log.scope) = (started.limits.clone(), started.scope.clone());
                    log.is_handed_over = started.labels.contains_key(stepgate_calls::CALLER_LABEL);
                    log.is_single_call = started.agent.name == stepgate_calls::AGENT;
                }
                Event::Reconfigured(change) if let Some(limits) = &change.limits => {
                    log.limits = limits.clone()
                }
                Event::LeaseTaken(_) => (log.holder, has_taken) = (Some(sender.process), true),
                // Any process may take a caller's answer, and end the run with it.
                Event::CallFinished(_) | Event::CallInterrupted(_) | Event::CallResolved(_) => {
                    has_taken |= log.is_handed_over;
                }
                Event::RunEnded(_) => log.has_ended = true,
                _ => {}
            }
            log.records.push(record);
            log.entries.push(entry.clone());
            match &entry.event {
                Event::Decided(decided) => self.heard(decided.decision.text()),
                Event::CallStarted(intent) => {
                    self.intended(sender.process, run, entry.at, intent);
                    self.check_remembered(run, entry.at, intent);
                }
                Event::CallJudged(verdict) if verdict.caps.iter().any(|cap| !cap.fits()) => {
                    self.count("cap: reached");
                }
                Event::CallResolved(settled) if settled.by.is_none() && settled.note.is_some() => {
                    self.count("single call: finished late");
                }
                Event::CallFinished(finished) if finished.late => self.count("tool: late result"),
                _ => {}
            }
        }
        let open = &mut self.logs.entry(run.clone()).or_default().open_approvals;
        for row in append.approvals {
            match row {
                ApprovalRow::Put(id, _) => open.insert(id),
                ApprovalRow::Remove(id) => open.remove(&id),
            };
        }
    }

    /// An observer was told of an event.
    pub(crate) fn announced(&mut self, run: &RunId, entry: &Entry) {
        let is_durable = self.entries(run).get(entry.position as usize - 1) == Some(entry);
        self.require(Recorded, is_durable, || {
            format!("an observer of {run} heard of {entry:?}, which is not durable")
        });
    }

    /// A caller was given a run.
    pub(crate) fn shown(&mut self, run: &Run) {
        let records = self.records(run.id()).iter();
        let journal = Journal::fold(run.id(), records.take(run.revision() as usize));
        let (id, revision) = (run.id(), run.revision());
        self.require(Recorded, journal.run() == run, || {
            format!("a caller saw {id} at {revision} as no journal has it")
        });
    }

    /// A tool is about to hand its result to the current task's session.
    pub(crate) fn answered(&mut self, start: &Start) {
        self.answers.push((tokio::task::id(), start.clone()));
    }

    /// The current task's session has ended normally, so its results must be in the journal.
    pub(crate) fn session_ended(&mut self) {
        let own: Vec<_> = self
            .answers
            .extract_if(.., |(task, _)| *task == tokio::task::id())
            .collect();
        for (_, start) in own {
            let is_recorded = self.entries(&start.run).iter().any(|entry| {
                matches!(&entry.event, Event::CallFinished(end) if (end.call, end.attempt) == (start.call, start.attempt))
            });
            self.require(Recorded, is_recorded, || {
                format!("the result of {start} was lost")
            });
        }
    }

    /// Compares what the store holds in the end with all that the ledger has seen.
    pub(crate) async fn audit(
        &mut self,
        reader: &Reader,
        store: &dyn Store,
        plan: &Plan,
    ) -> Result<(), Error> {
        if let Some(cap) = &plan.cap {
            self.audit_cap(cap);
        }
        for stray in reader.audit().strays().await? {
            self.violate(Recorded, stray.what);
        }
        let mut cost = 0;
        for id in Vec::from_iter(self.logs.keys().cloned()) {
            reader.verify(&id).await?;
            let journal = reader.journal(&id).await?;
            let is_whole = journal.entries() == self.entries(&id);
            self.require(Recorded, is_whole, || {
                format!("{id} is not as it was committed")
            });

            let run = journal.run();
            self.count(run.status().as_str());
            let (status, open) = (run.status(), run.pending_approvals().count());
            self.require(Finishes, status.is_final() && open == 0, || {
                format!("{id} is stuck: {status}, with {open} open approvals")
            });
            self.audit_usage(run);
            self.audit_effects(run);
            cost += run.usage().cost.micros();
        }
        for id in self.uncreated_runs() {
            self.violate(Finishes, format!("{id} was never created"));
        }
        let spent = RowQuery::at(&format!("scope/{SCOPE}/budget/total"));
        if let Some(row) = store.rows(&spent).await?.pop() {
            self.require(WithinLimits, row.total == cost as i64, || {
                format!("the scope counts {} for runs that cost {cost}", row.total)
            });
        }
        let in_flight = RowQuery::at(&format!("scope/{SCOPE}/budget/total+in-flight"));
        if let Some(row) = store.rows(&in_flight).await?.pop() {
            self.require(Finishes, row.total == 0, || {
                format!("the scope still waits for {} in flight", row.total)
            });
        }
        self.audit_commands();
        Ok(())
    }

    /// Tools and people tell the truth here, so the record must too.
    fn audit_effects(&mut self, run: &Run) {
        let has_effect = |tool| Kind::named(tool).is_some_and(Kind::has_effect);
        for call in run.calls().filter(|call| has_effect(call.tool())) {
            let order = call.args().and_then(Order::of);
            let account = order.and_then(|order| self.calls.get(&(order.ticket, run.id().clone())));
            let effects = account.map_or(0, |account| account.effects);
            let mut starts = account.into_iter().flat_map(|account| &account.starts);
            let ran_as_recorded = starts.all(|it| it.call == call.id() && Some(it.order) == order);
            let (id, status) = (call.id(), call.status());
            let agrees = match status {
                _ if call.is_injected() => call.may_have_effect() || effects == 0,
                CallStatus::Unknown => true,
                _ => (status == CallStatus::Succeeded) == (effects > 0),
            };
            self.require(Recorded, agrees && ran_as_recorded, || {
                format!("{} {id} is {status}, with {effects} effects", run.id())
            });
        }
    }
}

/// An event without what differs between two runs of one seed, or is too long to read.
fn outline(event: &Event) -> String {
    match event {
        Event::LeaseTaken(taken) => format!(
            "LeaseTaken fence {} takeover {}",
            taken.fence, taken.takeover
        ),
        Event::RunStarted(_) | Event::Reconfigured(_) => event.kind().to_owned(),
        Event::CallJudged(verdict) => format!("CallJudged {} {}", verdict.call, verdict.outcome),
        Event::ApprovalRequested(asked) => format!(
            "ApprovalRequested {} {:?} {}",
            asked.approval,
            event.call().map(|call| call.to_string()),
            asked.terms.kind
        ),
        other => {
            let text = format!("{other:?}");
            let (_, payload) = text.split_once('(').unwrap_or_default();
            format!("{payload:.330}")
        }
    }
}
