//! The points that a trial passes, their names, and the one at which it is struck.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use stepgate_core::RunId;
use stepgate_core::journal::{Entry, Event};
use stepgate_core::store::Commit;

/// What a run with no crash may commit, and how often it may come to rest.
const BASELINE_BOUND: usize = 10_000;

/// What is done to a trial.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// The names of points. Each is looked for once the one before has been struck.
    pub(crate) aims: VecDeque<String>,
    pub(crate) blow: Blow,
    /// How much virtual time a blow takes.
    pub(crate) downtime: Duration,
    pub(crate) bound: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blow {
    Crash,
    /// An operator pauses the run, and the process lives on.
    Pause,
}

impl Plan {
    pub(crate) fn baseline() -> Self {
        Self {
            aims: VecDeque::new(),
            blow: Blow::Crash,
            downtime: Duration::ZERO,
            bound: BASELINE_BOUND,
        }
    }
}

/// A trial's progress. It outlives the trial's processes.
#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub(crate) plan: Plan,
    /// The points that were passed since the last blow, in order.
    pub(crate) passed: Vec<String>,
    /// How many of those came before the first programmed act.
    recovered_at: Option<usize>,
    /// All names of the place where the last blow fell: a commit has one for each of its events.
    pub(crate) struck: Vec<String>,
    seen: HashMap<String, usize>,
    /// Each run with its number of durable events, oldest first.
    revisions: Vec<(RunId, u64)>,
    spent: usize,
    /// An operator is another process, whose commits no crash of this one touches.
    pub(crate) is_operators_turn: bool,
}

impl Stage {
    pub(crate) fn new(plan: Plan) -> Self {
        Self {
            plan,
            passed: Vec::new(),
            recovered_at: None,
            struck: Vec::new(),
            seen: HashMap::new(),
            revisions: Vec::new(),
            spent: 0,
            is_operators_turn: false,
        }
    }

    /// Tells a child's `subject` from its parent's, and one that recurs from the last.
    pub(crate) fn name(&mut self, run: &RunId, subject: &str) -> String {
        let place = self.revisions.iter().position(|(id, _)| id == run);
        let name = match place.unwrap_or(self.revisions.len()) {
            0 => subject.to_owned(),
            child => format!("{subject} in child {child}"),
        };
        let count = self.seen.entry(name.clone()).or_default();
        *count += 1;
        match *count {
            1 => name,
            nth => format!("{name} #{nth}"),
        }
    }

    /// A commit is named by its events, since which of them share one depends on timing.
    pub(crate) fn name_commit(&mut self, commit: &Commit) -> Vec<String> {
        let mut names = Vec::new();
        if self.is_operators_turn {
            return names;
        }
        for append in &commit.appends {
            for record in &append.records {
                let event = Entry::decode(record).ok().map(|entry| entry.event);
                let about = match (&event, event.as_ref().and_then(Event::call)) {
                    (Some(Event::Decided(decided)), _) => format!(" step {}", decided.step),
                    (_, Some(call)) => format!(" {call}"),
                    _ => String::new(),
                };
                names.push(self.name(&append.run, &format!("commit {}{about}", record.kind)));
            }
        }
        names
    }

    /// Passes one place, which is `when` each of `subjects`, and says whether the blow falls here.
    pub(crate) fn pass(&mut self, when: &str, subjects: &[String]) -> bool {
        let names: Vec<_> = subjects
            .iter()
            .map(|name| format!("{when} {name}"))
            .collect();
        if self
            .plan
            .aims
            .pop_front_if(|aim| names.contains(aim))
            .is_none()
        {
            for (name, subject) in names.into_iter().zip(subjects) {
                // Beside its other half, so that the order too is the same however commits split.
                let is_opening = |point: &String| point.strip_prefix("before ") == Some(subject);
                // Only an `after` has one, close by. Any other search would cross the whole run.
                let opening = match when {
                    "after" => self.passed.iter().rposition(is_opening),
                    _ => None,
                };
                self.passed
                    .insert(opening.map_or(self.passed.len(), |at| at + 1), name);
            }
            return false;
        }
        self.struck = names;
        self.passed.clear();
        self.seen.clear();
        self.recovered_at = None;
        true
    }

    pub(crate) fn landed(&mut self, run: RunId, revision: u64) {
        match self.revisions.iter_mut().find(|(id, _)| *id == run) {
            Some((_, known)) => *known = revision.max(*known),
            None => self.revisions.push((run, revision)),
        }
    }

    pub(crate) fn durable(&self, run: &RunId) -> u64 {
        let known = self.revisions.iter().find(|(id, _)| id == run);
        known.map_or(0, |(_, revision)| *revision)
    }

    /// Counts a commit or a rest, and says whether the trial is still within its bound.
    pub(crate) fn spend(&mut self) -> bool {
        self.spent += 1;
        !self.is_overrun()
    }

    pub(crate) fn is_overrun(&self) -> bool {
        self.spent > self.plan.bound
    }

    /// A plan that takes this trial as its baseline, with a bound that no crash can explain.
    pub(crate) fn crash_at<'a>(&self, aims: impl IntoIterator<Item = &'a str>) -> Plan {
        let aims = aims.into_iter().map(str::to_owned).collect();
        Plan {
            aims,
            bound: 4 * self.spent + 100,
            ..Plan::baseline()
        }
    }

    /// From here on the run does what it would have done with no crash.
    pub(crate) fn end_recovery(&mut self) {
        self.recovered_at.get_or_insert(self.passed.len());
    }

    /// The points between the last crash and the run's next decision or programmed act.
    pub(crate) fn recovery(&self) -> &[String] {
        let points = &self.passed[..self.recovered_at.unwrap_or(self.passed.len())];
        let mut stretches =
            points.split_inclusive(|point| point.starts_with("after commit decided"));
        stretches.next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recovery(commits: &[&[&str]]) -> Vec<String> {
        let mut stage = Stage::new(Plan::baseline());
        for events in commits {
            let names: Vec<_> = events
                .iter()
                .map(|event| format!("commit {event}"))
                .collect();
            stage.pass("before", &names);
            stage.pass("after", &names);
        }
        stage.recovery().to_vec()
    }

    #[test]
    fn a_recovery_has_the_same_points_however_its_events_share_commits() {
        let expected = [
            "before commit attempt_settled",
            "after commit attempt_settled",
            "before commit decided",
            "after commit decided",
        ];
        assert_eq!(
            recovery(&[&["attempt_settled", "decided", "call_judged"]]),
            expected
        );
        assert_eq!(
            recovery(&[&["attempt_settled"], &["decided"], &["call_judged"]]),
            expected
        );
    }
}
