//! Putting recorded calls to another policy.

mod findings;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use super::tally::Tally;
use crate::machine::cap::Tag;
use crate::machine::journal::{CallJudged, Event, ScopeSeen};
use crate::machine::policy::{LoadedTotal, Loads, Wanted};
use crate::machine::run::Phase;
use crate::machine::transition::judge::rule_on;
use crate::runtime::ledger::{Ledger, Loaded, ScopeHistory, Tail, Trust};
use crate::{
    ArgumentCheck, Call, CallId, CallStatus, Error, Fault, InvalidInput, Policy, PolicyInput,
    Question, Reader, Run, RunId, Timestamp, ToolSet, ToolSpec,
};
pub use findings::{Asked, Difference, Rechecked, Ruling};

/// How many scopes' histories are kept from one run to the next.
const MAX_SCOPES: usize = 64;

/// Shows what a policy would have answered to calls that are on record. It runs nothing and writes
/// nothing.
///
/// Each time the original policy was asked, the new policy gets the same input: the run as it then
/// stood, the time, the scope's history and the totals of caps. So every call is judged on what
/// really came before it, even if the new policy would have stopped an earlier call. Totals for a
/// new cap are computed from the record once and cached, so use a recheck on one store only.
pub struct Recheck {
    policy: Box<dyn Policy>,
    identity: Arc<str>,
    today: Option<(ToolSet, HashMap<String, ArgumentCheck>)>,
    compared: Option<ToolSet>,
    scope_window: usize,
    cache: tokio::sync::Mutex<Cache>,
}

/// What is kept from one run to the next.
#[derive(Default)]
struct Cache {
    scopes: HashMap<String, (Tail, ScopeHistory)>,
    tallies: HashMap<Tag, Tally>,
}

/// What the policy makes of one call.
#[derive(Default)]
struct Found {
    difference: Option<Difference>,
    questions: Vec<Question>,
}

/// A verdict to give again.
struct PastVerdict<'a> {
    run: &'a Run,
    was: &'a CallJudged,
    now: Timestamp,
    scope: Option<&'a ScopeSeen>,
    /// True to judge on what the recorded verdict saw, and false to judge on today's state.
    is_replay: bool,
}

impl Recheck {
    /// A recheck under `policy`, with each tool's spec as it was recorded.
    pub fn new(policy: impl Policy) -> Self {
        Self {
            identity: policy.identity().into(),
            policy: Box::new(policy),
            today: None,
            compared: None,
            scope_window: ScopeHistory::USUAL_WINDOW,
            cache: Default::default(),
        }
    }

    /// The gate's [`scope_window`](crate::GateBuilder::scope_window).
    #[must_use]
    pub fn with_scope_window(mut self, calls: usize) -> Self {
        self.scope_window = calls.max(1);
        self
    }

    /// Validates and judges under these specs, in place of the recorded ones.
    pub fn with_specs(mut self, tools: &ToolSet) -> Result<Self, InvalidInput> {
        let check = |spec: &ToolSpec| Ok((spec.name().to_owned(), ArgumentCheck::new(spec)?));
        let checks = tools
            .specs()
            .iter()
            .map(check)
            .collect::<Result<_, InvalidInput>>()?;
        self.today = Some((tools.clone(), checks));
        Ok(self)
    }

    /// Reports the called tools whose effect, schema or labels are not as in `tools`.
    #[must_use]
    pub fn comparing_specs(mut self, tools: &ToolSet) -> Self {
        self.compared = Some(tools.clone());
        self
    }

    /// Judges a run's calls again, checking its chain on the way.
    pub async fn run(&self, reader: &Reader, id: &RunId) -> Result<Rechecked, Error> {
        let ledger = &reader.ledger;
        let head = ledger.head(id).await?;
        let mut loaded = Loaded::blank(id.clone());
        let mut calls: BTreeMap<CallId, Found> = BTreeMap::new();
        while loaded.tip.position < head.revision {
            let records = ledger
                .page_after(id, loaded.tip.position, head.revision)
                .await?;
            if records.is_empty() {
                return Err(loaded.damage(Fault::Missing).into());
            }
            for record in &records {
                let entry = ledger.next_entry(&loaded, record, Trust::Verify).await?;
                if let Event::CallJudged(was) = &entry.event
                    && let found = calls.entry(was.call).or_default()
                    && found.difference.is_none()
                {
                    let past = PastVerdict {
                        run: &loaded.run,
                        was,
                        now: entry.at,
                        // A fork has the verdicts of its source, and no scope.
                        scope: loaded.run.scope().and(was.scope_seen.as_deref()),
                        is_replay: true,
                    };
                    let Found {
                        difference,
                        questions,
                    } = self.compare(ledger, &past).await?;
                    found.difference = difference;
                    if found.questions.is_empty() {
                        found.questions = questions;
                    }
                }
                loaded.apply(&entry, record)?;
            }
        }

        Ok(self.report(reader, loaded.run, calls))
    }

    /// Judges the calls that a run has not started yet, as a gate with this policy would if it took
    /// the run now. If a call has an approval, granted or not, a difference voids that approval.
    pub async fn open_calls(&self, reader: &Reader, id: &RunId) -> Result<Rechecked, Error> {
        let ledger = &reader.ledger;
        let run = ledger.load(&ledger.head(id).await?).await?.run;
        let mut scope = None;
        if let Some(name) = run.start().history_name() {
            scope = Some(Tail::current(ledger, &name, false).await?.seen());
        }
        let open = (run.current_calls().iter())
            .filter(|call| matches!(call.phase, Phase::Allowed | Phase::Gated | Phase::Granted));
        let mut found = BTreeMap::new();
        for was in Vec::from_iter(open.filter_map(Call::verdict)) {
            let past = PastVerdict {
                run: &run,
                was,
                now: ledger.clock.now(),
                scope: scope.as_ref(),
                is_replay: false,
            };
            found.insert(was.call, self.compare(ledger, &past).await?);
        }
        Ok(self.report(reader, run, found))
    }

    /// `found` has an item for each call that was judged again.
    fn report(&self, reader: &Reader, mut run: Run, found: BTreeMap<CallId, Found>) -> Rechecked {
        if found
            .values()
            .any(|it| it.difference.is_some() || !it.questions.is_empty())
        {
            run.hide(&reader.secrets);
            (self.today.iter()).for_each(|(tools, _)| run.hide(tools.secrets()));
        }
        let mut report = Rechecked {
            checked: found.len() as u64,
            conversations: [run.conversation()].into(),
            ..Rechecked::default()
        };
        for (call, found) in found
            .into_iter()
            .filter_map(|(id, it)| Some((run.call(id)?, it)))
        {
            if run.spec_of(call).is_some_and(|was| self.has_changed(was)) {
                report.changed_tools.insert(call.tool().to_owned());
            }
            let Found {
                difference,
                mut questions,
            } = found;
            if let Some(mut difference) = difference {
                let redactor = run.redactor();
                difference.args = redactor.secrets().mask(&difference.args);
                difference.reason = difference.reason.map(|reason| redactor.text(&reason));
                difference.status = call.status();
                report.differences.push(difference);
            }
            if !questions.is_empty() {
                let redactor = run.redactor();
                (questions.iter_mut().flat_map(|it| &mut it.doubt))
                    .for_each(|doubt| doubt.mask(&redactor));
                let is_approved = call.intent.is_some_and(|intent| intent.grant.is_some());
                report.asked.push(Asked {
                    conversation: run.conversation(),
                    labels: run.labels().clone(),
                    tool: call.tool().to_owned(),
                    questions,
                    was_approved: (is_approved || call.status() == CallStatus::Rejected)
                        .then_some(is_approved),
                });
            }
        }
        report
    }

    /// A tool that only a caller declares is in no config, and has not changed.
    fn has_changed(&self, was: &ToolSpec) -> bool {
        let is_as = |now: &ToolSpec| {
            (now.effect(), now.is_untrusted(), now.flow(), now.schema())
                == (was.effect(), was.is_untrusted(), was.flow(), was.schema())
        };
        match self.compared.as_ref().map(|tools| tools.get(was.name())) {
            None => false,
            Some(None) => !was.is_run_by_caller(),
            Some(Some(entry)) if was.is_run_by_caller() => !is_as(&entry.completed_by(was)),
            Some(Some(now)) => !is_as(now),
        }
    }

    /// Asks the policy, and loads and asks again until it has all the data that it needs, as a gate
    /// does.
    async fn compare(&self, ledger: &Ledger, past: &PastVerdict<'_>) -> Result<Found, Error> {
        let mut wanted = Wanted::default();
        loop {
            let loads = Arc::new(self.load(ledger, past, &wanted).await?);
            let found = self.compare_on(past, loads.clone());
            let missing = std::mem::take(&mut *loads.missing());
            if missing.is_empty() {
                return Ok(found);
            }
            wanted.add(missing);
        }
    }

    async fn load(
        &self,
        ledger: &Ledger,
        past: &PastVerdict<'_>,
        wanted: &Wanted,
    ) -> Result<Loads, Error> {
        let PastVerdict { run, was, .. } = *past;
        let recorded = Some(was).filter(|_| past.is_replay);
        let mut loads = Loads {
            scope: past.scope.cloned(),
            totals_through: u64::MAX,
            observed: recorded.map(|was| was.observed.clone()).unwrap_or_default(),
            ..Loads::default()
        };
        for tool in &wanted.remembered {
            let known = match recorded {
                Some(was) => was.remembered.clone(),
                None => Vec::from_iter(
                    ledger
                        .remembered_for(run, tool)
                        .await?
                        .into_iter()
                        .map(|it| it.0),
                ),
            };
            loads.remembered.insert(tool.clone(), known);
        }
        // Runs are rechecked side by side, and most verdicts have no need to take turns at the cache.
        if wanted.totals.is_empty() && (wanted.histories.is_empty() || run.scope().is_none()) {
            return Ok(loads);
        }
        let Cache { scopes, tallies } = &mut *self.cache.lock().await;
        if let (Some(name), Some(seen)) = (run.start().history_name(), &mut loads.scope)
            && !wanted.histories.is_empty()
        {
            let (tail, mut history) = match scopes.remove(&*name) {
                Some(known) => known,
                None => (
                    Tail::stored(ledger, &name).await?,
                    ScopeHistory::for_any_order(),
                ),
            };
            let loading = history.load((ledger, &tail), &wanted.histories, seen, self.scope_window);
            loads.histories = loading.await?;
            for call in loads.histories.values_mut().flat_map(|it| &mut it.calls) {
                let today = self
                    .today
                    .as_ref()
                    .and_then(|(tools, _)| tools.get(&call.tool));
                if let Some(relabelled) = today.and_then(|spec| call.relabelled(spec)) {
                    *call = Arc::new(relabelled);
                }
            }
            if history.has_gap() {
                return Err(super::audit::damage(
                    run.id(),
                    run.revision() + 1,
                    Fault::Index,
                ));
            }
            if scopes.len() >= MAX_SCOPES {
                scopes.clear();
            }
            scopes.insert(name.into_owned(), (tail, history));
        }
        for (name @ (id, key), (cap, now)) in &wanted.totals {
            let mut seen = recorded.iter().flat_map(|was| &was.caps);
            let total = match seen.find(|seen| (&seen.cap, &seen.key) == (id, key)) {
                Some(seen) => LoadedTotal {
                    since: Timestamp::default(),
                    used: seen.used.clone(),
                    frees_at: seen.frees_at,
                },
                None => {
                    if !tallies.contains_key(id) {
                        tallies.insert(id.clone(), Tally::of(ledger, cap).await?);
                    }
                    tallies[id].total(cap, key, run, *now)
                }
            };
            loads.totals.insert(name.clone(), total);
        }
        Ok(loads)
    }

    fn compare_on(&self, past: &PastVerdict<'_>, loads: Arc<Loads>) -> Found {
        let PastVerdict { run, was, now, .. } = *past;
        let Some((call, args)) = run.call(was.call).and_then(|it| Some((it, it.args()?))) else {
            return Found::default();
        };
        let differs = |now, rule, reason, policy_failed| Difference {
            run: run.id().clone(),
            call: call.id(),
            tool: call.tool().to_owned(),
            args: args.clone(),
            status: call.status(),
            was: was.outcome,
            now,
            rule,
            reason,
            policy_failed,
        };
        let invalid = |problem: String| Found {
            difference: Some(differs(Ruling::Invalid, None, Some(problem), false)),
            questions: Vec::new(),
        };

        let mut run = run.clone();
        if let Some((tools, checks)) = &self.today {
            let recorded = run.tool_set().get(call.tool());
            let offered = match recorded.filter(|spec| spec.is_run_by_caller()) {
                Some(declared) => {
                    let entry = tools.get(call.tool()).unwrap_or(declared);
                    ToolSet::from_iter([entry.completed_by(declared)])
                }
                None => tools.only(|name| run.may_use(name)),
            };
            run.reinterpret(&offered);
            if let Some(Err(problem)) = checks
                .get(call.tool())
                .map(|check| check.check_call(call, run.limits()))
            {
                return invalid(problem.to_string());
            }
        }
        let Some((tool, spec)) = run.tool_set().find(call.tool()) else {
            return invalid("there is no such tool any more".to_owned());
        };
        // A spec that is only declared, as for an import, says nothing of the program.
        let today = (self.today.as_ref()).and_then(|(tools, _)| tools.get(call.tool())?.program());
        let hashes = (spec, was.program.map(|recorded| today.unwrap_or(recorded)));
        let input = PolicyInput::new(&run, call.id(), (tool, args), now, loads);
        let ruled = rule_on(&input, hashes, &*self.policy, &self.identity);
        let (is, asked) = (ruled.verdict, ruled.needs.map(|(terms, _)| terms));
        let questions = asked.map_or_else(Vec::new, |terms| match terms.questions[..] {
            [] => vec![Question::of(terms.rule.unwrap_or(terms.kind))],
            _ => terms.questions,
        });
        let difference =
            ((is.outcome, is.approval_hash) != (was.outcome, was.approval_hash)).then(|| {
                differs(
                    Ruling::Judged(is.outcome),
                    is.rule,
                    is.reason,
                    is.policy_failed,
                )
            });
        Found {
            difference,
            questions,
        }
    }
}

impl fmt::Debug for Recheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recheck")
            .field("policy", &self.identity)
            .finish_non_exhaustive()
    }
}
