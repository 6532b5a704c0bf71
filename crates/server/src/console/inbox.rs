//! What waits for a person.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use stepgate_core::store::{Page, RunQuery};
use stepgate_core::{ApprovalView, Approvers, Need, RunId, RunStatus, RunSummary};
use stepgate_view::Source;

use super::decide::obstacle;
use super::figures::{labels, source, subject, when, words};
use super::path;
use super::text::{glimpse, line, start_of};
use super::visit::Visit;
use crate::Role;
use crate::body::Params;
use crate::problem::{Code, Result};

const APPROVALS: usize = 50;
const OTHERS: usize = 20;
const FOR_OTHERS: &str = "Waiting for others";
/// How many pages of others' approvals are passed over in search of a person's own.
const PAGES_SEARCHED: usize = 10;

/// Where each group goes on from.
#[derive(Debug, Default, PartialEq, Deserialize)]
pub(super) struct From {
    unknown: Option<RunId>,
    after: Option<RunId>,
    question: Option<RunId>,
    /// Whether the approvals that wait for others are listed among one's own.
    #[serde(default)]
    all: bool,
}

/// A heading's rows, and where the rest are.
struct Group {
    title: &'static str,
    rows: Vec<Markup>,
    more: Option<String>,
}

impl Group {
    fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.more.is_none()
    }
}

async fn groups(visit: &Visit, from: &From) -> Result<Vec<Group>> {
    let mut groups = vec![asked(visit, Need::Outcome, from.unknown.clone()).await?];
    let mut others = None;
    if from.all || !visit.scoped.has(Role::Approver) {
        groups.push(asked(visit, Need::Approval, from.after.clone()).await?);
    } else {
        let [mine, theirs] = sorted(visit, from.after.clone()).await?;
        groups.push(mine);
        others = Some(theirs);
    }
    groups.extend([
        questions(visit, from.question.clone()).await?,
        paused(visit).await?,
    ]);
    groups.extend(others);
    Ok(groups)
}

pub(super) async fn page(visit: Visit, Params(mut from): Params<From>) -> Result<Response> {
    // A later page may have emptied, or the run that marks it may be gone. What waits is then further up.
    let is_later = |from: &From| {
        [
            from.unknown.is_some(),
            from.after.is_some(),
            from.question.is_some(),
        ]
    };
    let groups = match groups(&visit, &from).await {
        Ok(groups)
            if !groups
                .iter()
                .zip(is_later(&from))
                .any(|(group, is_later)| is_later && group.is_empty()) =>
        {
            groups
        }
        Err(problem) if problem.code != Code::NotFound => return Err(problem),
        _ => {
            from = From {
                all: from.all,
                ..From::default()
            };
            groups(&visit, &from).await?
        }
    };
    let own = || groups.iter().filter(|group| group.title != FOR_OTHERS);
    let total: usize = own().map(|group| group.rows.len()).sum();
    let has_more = own().any(|group| group.more.is_some());
    let tally = format!("{total}{}", if has_more { "+" } else { "" });
    let main = html! {
        div #inbox data-live {
            h1 { "Inbox" @if total > 0 { span.count { (tally) } } }
            @if from != From::default() { p { a href=(visit.to(path::INBOX)) { "Back to the start" } } }
            @if total == 0 && !has_more {
                div.card.empty {
                    h2 { "Nothing is waiting" @if !groups.iter().all(Group::is_empty) { " for you" } }
                    p.faint { "Approvals, questions and unknown outcomes appear here as they arrive." }
                }
            }
            @for group in groups.iter().filter(|group| !group.is_empty()) {
                section {
                    h2 { (group.title) }
                    div.rows { @for row in &group.rows { (row) } }
                    @if let Some(more) = &group.more { p { a href=(visit.to(more)) { "There are more" } } }
                }
            }
        }
    };
    let title = if total == 0 {
        "Inbox".to_owned()
    } else {
        format!("({tally}) Inbox")
    };
    Ok(visit.page(path::INBOX, &title, &main))
}

async fn asked(visit: &Visit, need: Need, after: Option<RunId>) -> Result<Group> {
    let (title, key) = match need {
        Need::Outcome => ("Unknown outcomes", "unknown"),
        _ => ("Approvals", "after"),
    };
    let asking = visit.scoped.asking(Some(need), after, APPROVALS).await?;
    let rows = asking
        .approvals()
        .map(|(run, one)| approval_row(visit, run, one))
        .collect();
    let all = if need == Need::Approval && visit.scoped.has(Role::Approver) {
        "&all=true"
    } else {
        ""
    };
    let link = |run| format!("{}?{key}={run}{all}", path::INBOX);
    let more = asking.next.map(link);
    Ok(Group { title, rows, more })
}

/// The approvals that this person can give, and those that were passed over on the way.
async fn sorted(visit: &Visit, mut after: Option<RunId>) -> Result<[Group; 2]> {
    let (mut mine, mut theirs, mut has_more_of_theirs) = (Vec::new(), Vec::new(), false);
    for _ in 0..PAGES_SEARCHED {
        let asking = visit
            .scoped
            .asking(Some(Need::Approval), after, APPROVALS - mine.len())
            .await?;
        for (run, approval) in asking.approvals() {
            if visit.scoped.is_mine(approval) {
                mine.push(approval_row(visit, run, approval));
            } else if theirs.len() < OTHERS {
                theirs.push(approval_row(visit, run, approval));
            } else {
                has_more_of_theirs = true;
            }
        }
        after = asking.next;
        if after.is_none() || mine.len() >= APPROVALS {
            break;
        }
    }
    Ok([
        Group {
            title: "Approvals for you",
            rows: mine,
            more: after.map(|run| format!("{}?after={run}", path::INBOX)),
        },
        Group {
            title: FOR_OTHERS,
            rows: theirs,
            more: has_more_of_theirs.then(|| format!("{}?all=true", path::INBOX)),
        },
    ])
}

/// The oldest approval that this person can give, other than `current`.
pub(super) async fn next_of_mine(
    visit: &Visit,
    current: &ApprovalView,
) -> Result<Option<ApprovalView>> {
    let (scoped, mut after) = (&visit.scoped, None);
    let is_next = |it: &&ApprovalView| {
        (&it.run, it.id) != (&current.run, current.id)
            && obstacle(visit, it).is_none()
            && scoped.is_mine(it)
    };
    for _ in 0..PAGES_SEARCHED {
        let asking = scoped.asking(None, after, OTHERS).await?;
        let found = asking.approvals().map(|(_, it)| it).find(is_next).cloned();
        after = asking.next;
        if found.is_some() || after.is_none() {
            return Ok(found);
        }
    }
    Ok(None)
}

async fn questions(visit: &Visit, after: Option<RunId>) -> Result<Group> {
    let query = RunQuery::default().need(Need::Reply).after(after);
    let asking = visit.scoped.runs(query.limit(OTHERS + 1)).await?;
    let mut rows = Vec::new();
    for run in asking.iter().take(OTHERS) {
        let last_step = Page::new(run.step_count.saturating_sub(1), 1);
        let mut last = visit.scoped.steps(run, last_step).await?;
        let question = last.steps.pop().map(|step| step.text).unwrap_or_default();
        rows.push(run_row(visit, run, "question", &question));
    }
    let more = (asking.len() > OTHERS)
        .then(|| format!("{}?question={}", path::INBOX, asking[OTHERS - 1].id));
    Ok(Group {
        title: "Questions",
        rows,
        more,
    })
}

async fn paused(visit: &Visit) -> Result<Group> {
    let query = RunQuery::default().status(RunStatus::Paused).newest_first();
    let paused = visit.scoped.runs(query.limit(OTHERS + 1)).await?;
    let rows = paused.iter().take(OTHERS).map(|run| {
        let reason = run.reason.map_or_else(|| "by a person".to_owned(), words);
        let detail = run.detail.as_deref().unwrap_or("Paused");
        run_row(visit, run, &reason, detail)
    });
    let more = (paused.len() > OTHERS).then(|| format!("{}?status=paused", path::RUNS));
    Ok(Group {
        title: "Paused",
        rows: rows.collect(),
        more,
    })
}

fn approval_row(visit: &Visit, run: &RunSummary, approval: &ApprovalView) -> Markup {
    let (now, approvers) = (visit.scoped.now(), visit.scoped.approvers(approval));
    let needed = approvers
        .still_needed(&approval.votes)
        .filter(|_| approvers != Approvers::default());
    let is_unknown = approval.is_interruption();
    html! {
        a.row.unknown[is_unknown] data-row href=(visit.to(path::approval(&run.id, approval.id))) {
            span.what {
                strong.tool { (line(subject(approval))) }
                @if is_unknown { span.badge.unknown { "may have happened" } }
                (glimpse(&approval.args))
                @if let Some(who) = needed { span.needs { "Needs " (line(&who)) } }
            }
            (origin(run))
            span.age {
                (when(approval.requested_at, now))
                @if let Some(end) = approval.expires_at {
                    span.faint { @if end > now { "expires " (when(end, now)) } @else { "expired" } }
                }
            }
        }
    }
}

fn run_row(visit: &Visit, run: &RunSummary, kind: &str, text: &str) -> Markup {
    let (start, rest) = start_of(text.lines().next().unwrap_or_default(), 200);
    html! {
        a.row data-row href=(visit.to(path::run(&run.id))) {
            span.what { strong { (line(start)) @if rest > 0 { "…" } } span.badge.plain { (kind) } }
            (origin(run))
            span.age { (when(run.updated_at, visit.scoped.now())) }
        }
    }
}

fn origin(run: &RunSummary) -> Markup {
    html! {
        span.origin {
            @if !Source::is_single_call(run) { span.faint { (line(&run.goal)) } }
            span.label { (source(&Source::of(run))) }
            (labels(run))
        }
    }
}
