//! What each run may match, kept in memory.
//!
//! A store has no index of arguments, since every call would pay for that. This one is built by following the
//! journal. It only rules runs out: what it lets through is read from the store, and checked there.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};

use stepgate_calls::CONVERSATION_LABEL;
use stepgate_core::journal::{CallEnd, Entry, Event};
use stepgate_core::store::{Cursor, MAX_PAGE, Record};
use stepgate_core::{Action, Error, Json, Outcome, Reader, RunId, Timestamp, ToolSpec};

use crate::filter::searchable;
use crate::{Ending, Filter};

/// Past this much, the texts of the oldest runs are dropped. Every search for a text then reads those runs.
const MAX_TEXT_BYTES: usize = 256 << 20;
/// Most events, and the largest, say nothing that is searched for.
const IGNORED: [&str; 7] = [
    "attempt_reserved",
    "attempt_settled",
    "call_started",
    "lease_released",
    "lease_taken",
    "noted",
    "run_ended",
];

#[derive(Clone, Copy, Hash)]
enum Fact<'a> {
    Tool(&'a str),
    User(&'a str),
    Approver(&'a str),
    Conversation(&'a str),
    Label(&'a str, &'a str),
    Outcome(&'static str),
}

#[derive(Debug)]
pub(crate) struct Item {
    pub(crate) run: RunId,
    first: Timestamp,
    pub(crate) last: Timestamp,
    /// The number of its scope.
    pub(crate) scope: Option<usize>,
    /// Its goal and its arguments, unless they were dropped.
    text: Option<String>,
    /// The hash of each fact that has ever held for it.
    facts: Vec<u64>,
    pub(crate) calls: usize,
    pub(crate) refused: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Index {
    cursor: Cursor,
    /// When somebody had last been forgotten, as of this index.
    last_forgetting: Option<Timestamp>,
    /// Oldest first. A run that is found to be gone leaves a gap.
    items: Vec<Option<Item>>,
    places: HashMap<RunId, usize>,
    scopes: HashMap<String, usize>,
    hasher: RandomState,
    text_bytes: usize,
    texts_from: usize,
}

impl Index {
    /// This may be cancelled at any point.
    pub(crate) async fn catch_up(&mut self, reader: &Reader) -> Result<(), Error> {
        let last_forgetting = reader.last_forgetting().await?;
        if last_forgetting != self.last_forgetting {
            *self = Self {
                last_forgetting,
                ..Self::default()
            };
        }
        loop {
            let page = reader.follow(&self.cursor, MAX_PAGE).await?;
            self.cursor = page.cursor;
            if page.records.is_empty() {
                return Ok(());
            }
            page.records
                .iter()
                .for_each(|(run, record)| self.add(run, record));
            while self.text_bytes > MAX_TEXT_BYTES && self.texts_from < self.items.len() {
                let text = self.items[self.texts_from]
                    .as_mut()
                    .and_then(|item| item.text.take());
                self.text_bytes -= text.map_or(0, |text| text.len());
                self.texts_from += 1;
            }
        }
    }

    pub(crate) fn remove(&mut self, run: &RunId) {
        let item = self
            .places
            .get(run)
            .and_then(|place| self.items[*place].take());
        self.text_bytes -= item.and_then(|item| item.text).map_or(0, |text| text.len());
    }

    /// The runs that may match `filter`, newest first. With `before`, they are those older than that run.
    pub(crate) fn candidates<'a>(
        &'a self,
        filter: &'a Filter,
        before: Option<&RunId>,
    ) -> impl Iterator<Item = &'a Item> + use<'a> {
        let end = before.map_or(self.items.len(), |run| {
            self.places.get(run).copied().unwrap_or(0)
        });
        let named = [
            filter.tool.as_deref().map(Fact::Tool),
            filter.user.as_deref().map(Fact::User),
            filter.approver.as_deref().map(Fact::Approver),
            filter.conversation.as_deref().map(Fact::Conversation),
        ];
        let hash = |fact| self.hasher.hash_one(fact);
        let all = Vec::from_iter(
            named
                .into_iter()
                .flatten()
                .chain(labels(&filter.labels))
                .map(hash),
        );
        let any = Vec::from_iter(
            filter
                .outcomes
                .iter()
                .map(|it| hash(Fact::Outcome(it.as_str()))),
        );
        let text = filter.text.as_deref().map(str::to_lowercase);
        self.items[..end]
            .iter()
            .rev()
            .flatten()
            .filter(move |item| {
                filter.since.is_none_or(|since| item.last >= since)
                    && filter.until.is_none_or(|until| item.first < until)
                    && all.iter().all(|fact| item.facts.contains(fact))
                    && (any.is_empty() || any.iter().any(|fact| item.facts.contains(fact)))
                    && (text.as_ref().zip(item.text.as_ref()))
                        .is_none_or(|(wanted, own)| own.contains(wanted))
            })
    }

    fn add(&mut self, run: &RunId, record: &Record) {
        if record.position == 1 {
            self.remove(run);
            self.places.insert(run.clone(), self.items.len());
            self.items.push(Some(Item {
                run: run.clone(),
                first: record.at,
                last: record.at,
                scope: None,
                text: Some(String::new()),
                facts: Vec::new(),
                calls: 0,
                refused: 0,
            }));
        }
        let Some(item) = self
            .places
            .get(run)
            .and_then(|place| self.items[*place].as_mut())
        else {
            return;
        };
        (item.first, item.last) = (item.first.min(record.at), item.last.max(record.at));
        let is_read = !IGNORED.contains(&record.kind.as_str());
        let Some(Ok(Entry { event, .. })) = is_read.then(|| Entry::decode(record)) else {
            return;
        };
        if let Event::RunStarted(started) = &event {
            let next = self.scopes.len();
            item.scope =
                (started.scope.clone()).map(|scope| *self.scopes.entry(scope).or_insert(next));
        }
        let (facts, text) = said_by(&event);
        item.count(&event, &facts);
        for fact in facts.into_iter().map(|fact| self.hasher.hash_one(fact)) {
            if !item.facts.contains(&fact) {
                item.facts.push(fact);
            }
        }
        if let Some(own) = &mut item.text {
            self.text_bytes += text.len();
            *own += &text;
        }
    }
}

impl Item {
    fn count(&mut self, event: &Event, facts: &[Fact<'_>]) {
        for fact in facts {
            match *fact {
                Fact::Tool(name) => self.calls += usize::from(name != ToolSpec::USER_MESSAGE),
                Fact::Outcome(word) => {
                    self.refused +=
                        usize::from(Ending::REFUSED.iter().any(|it| it.as_str() == word))
                }
                _ => {}
            }
        }
        self.calls += usize::from(matches!(event, Event::CallRepeated(_)));
    }
}

fn labels(labels: &BTreeMap<String, String>) -> impl Iterator<Item = Fact<'_>> {
    labels.iter().map(|(key, value)| Fact::Label(key, value))
}

/// The facts that an event adds to its run, and the text.
fn said_by(event: &Event) -> (Vec<Fact<'_>>, String) {
    use Ending::{
        Denied, Failed, Invalid, Ready, Rejected, Repeat, Running, Skipped, Succeeded, Unknown,
        Waiting,
    };
    let (mut facts, mut text) = (Vec::new(), String::new());
    let outcomes: &[Ending] = match event {
        Event::RunStarted(started) => {
            let conversations = started
                .scope
                .iter()
                .chain(started.labels.get(CONVERSATION_LABEL));
            facts.extend(conversations.map(|name| Fact::Conversation(name)));
            facts.extend(
                started
                    .requester
                    .as_deref()
                    .map(Fact::User)
                    .into_iter()
                    .chain(labels(&started.labels)),
            );
            text = started.goal.to_lowercase() + "\n";
            &[]
        }
        Event::Decided(decided) if let Action::Calls(calls) = decided.decision.action() => {
            for call in calls.iter() {
                facts.push(Fact::Tool(&call.tool));
                text += &Json::parse(&call.args)
                    .map_or_else(|_| call.args.to_lowercase(), |args| searchable(&args));
            }
            // No one event says that a call has come to these.
            &[Ready, Running, Skipped]
        }
        Event::CallEdited(edit) => {
            facts.push(Fact::Approver(&edit.by));
            text = searchable(&edit.args);
            &[]
        }
        Event::CallJudged(verdict) => {
            facts.extend(verdict.remembered.iter().map(|it| Fact::Approver(&it.by)));
            if verdict.outcome >= Outcome::Deny {
                &[Denied]
            } else {
                &[]
            }
        }
        Event::ApprovalVoted(vote) => {
            facts.push(Fact::Approver(&vote.by));
            &[]
        }
        Event::ApprovalRejected(rejection) => {
            facts.push(Fact::Approver(&rejection.by));
            &[Rejected]
        }
        Event::CallResolved(settled) => {
            facts.extend(settled.by.as_deref().map(Fact::Approver));
            &[Succeeded, Failed]
        }
        Event::CallInvalid(_) | Event::DecisionRefused(_) => &[Invalid],
        Event::ApprovalRequested(request) if request.terms.is_interruption() => &[Unknown],
        Event::ApprovalRequested(_) => &[Waiting],
        Event::CallInterrupted(_) => &[Unknown],
        Event::CallFinished(finished) if finished.end == CallEnd::Succeeded => &[Succeeded],
        Event::CallFinished(_) => &[Failed],
        Event::CallInjected(_) | Event::ChildEnded(_) => &[Succeeded, Failed, Unknown],
        Event::CallRepeated(_) => &[Repeat],
        _ => &[],
    };
    facts.extend(outcomes.iter().map(|it| Fact::Outcome(it.as_str())));
    (facts, text)
}
