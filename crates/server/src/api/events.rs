//! Runs' events, in pages and as streams that can be resumed.

use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::response::sse::Event;
use axum::routing::MethodFilter;
use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepgate_core::RunId;
use stepgate_core::journal::EventView;
use stepgate_core::store::{Cursor, Page, Record};

use super::fields::Limit;
use super::table::{Events, Input, Root};
use crate::body::Params;
use crate::problem::{Code, Problem, Result};
use crate::scoped::{AtRun, Feed, ScopedStore, StreamWaiter};
use crate::settings::Shared;
use crate::stream::{self, Next, Source};

/// What `after` is for the first event of all.
const BEGINNING: &str = "start";

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct EventRange {
    /// Only events after this position.
    after: u32,
    limit: Limit,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct EventPage {
    events: Vec<EventView>,
    /// What to give as `after`, if there are more.
    next: Option<u64>,
}

pub(super) async fn list_events(
    scoped: ScopedStore,
    at: AtRun,
    Params(range): Params<EventRange>,
) -> Result<Json<EventPage>> {
    let run = scoped.run(&at.run).await?;
    let page = Page::new(range.after as usize, range.limit.0);
    let records = scoped.events(&run, page).await?;
    let mut next = records.last().map(|last| last.position);
    if let Some(last) = next {
        let following = scoped.events(&run, Page::new(last as usize, 1)).await?;
        next = following.first().map(|_| last);
    }
    let view = |record| EventView::new(&run.id, record);
    let events = records.iter().map(view).collect();
    Ok(Json(EventPage { events, next }))
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Resume {
    /// The id of the last event that was received, or `start`. `Last-Event-ID` overrides it. With
    /// neither, one run is followed from its start, and all runs from now.
    after: Option<String>,
}

impl FromRequest<Shared> for Resume {
    type Rejection = Problem;

    async fn from_request(request: Request, shared: &Shared) -> Result<Self> {
        let last = request.headers().get("last-event-id");
        let last = last.map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned());
        let Params(Self { after }) = Params::from_request(request, shared).await?;
        Ok(Self {
            after: last.or(after),
        })
    }
}

impl Input for Resume {
    const METHOD: (&str, MethodFilter) = Params::<Self>::METHOD;

    fn describe(operation: &mut Value, schemas: &mut SchemaGenerator) {
        Params::<Self>::describe(operation, schemas);
    }
}

pub(super) async fn follow_run(scoped: ScopedStore, at: AtRun, resume: Resume) -> Result<Events> {
    let after = match resume.after.as_deref() {
        None | Some(BEGINNING) => 0,
        Some(id) => id
            .parse::<u32>()
            .map_err(|_| Code::Invalid.because("the id of a run's event is its position"))?,
    };
    let source = OneRun {
        waiter: scoped.waiter()?,
        scoped,
        run: at.run,
        after: after.into(),
    };
    if matches!(source.look(1).await?, (records, true) if records.is_empty()) {
        // 204 is the only status that stops a browser from reconnecting.
        return Ok(Events(StatusCode::NO_CONTENT.into_response()));
    }
    let first = Event::default().comment("");
    Ok(Events(stream::respond(first, source)))
}

struct OneRun {
    scoped: ScopedStore,
    waiter: StreamWaiter,
    run: RunId,
    after: u64,
}

impl OneRun {
    /// The next records, and whether the run was over before they were read.
    async fn look(&self, limit: usize) -> Result<(Vec<Record>, bool)> {
        let run = self.scoped.run(&self.run).await?;
        let page = Page::new(self.after as usize, limit);
        let records = self.scoped.events(&run, page).await?;
        Ok((records, run.status.is_final() && run.pending_approvals == 0))
    }
}

impl Source for OneRun {
    async fn next(&mut self) -> Next {
        while !self.waiter.is_over() {
            let (records, is_over) = match self.look(256).await {
                Ok(found) => found,
                Err(problem) => {
                    self.waiter.report(problem);
                    break;
                }
            };
            match records.last() {
                Some(last) => {
                    self.after = last.position;
                    let numbered =
                        |record: &Record| event(&self.run, record).id(record.position.to_string());
                    return Next::More(records.iter().map(numbered).collect());
                }
                None if is_over => break,
                None => self.waiter.wait().await,
            }
        }
        Next::Last(Vec::new())
    }
}

pub(super) async fn follow_all(scoped: ScopedStore, _: Root, resume: Resume) -> Result<Events> {
    let source = AllRuns(scoped.feed(resume.after.map(cursor_from)).await?);
    let first = source.marked(Event::default());
    Ok(Events(stream::respond(first, source)))
}

/// The stream of all runs. A cursor marks the end of a batch, so a client that reconnects mid-batch gets
/// some events again.
struct AllRuns(Feed);

impl AllRuns {
    fn marked(&self, event: Event) -> Event {
        event.id(cursor_text(self.0.cursor()))
    }
}

impl Source for AllRuns {
    async fn next(&mut self) -> Next {
        let records = self.0.next().await.unwrap_or_else(|problem| {
            self.0.waiter.report(problem);
            Vec::new()
        });
        let mut events = Vec::from_iter(records.iter().map(|(run, record)| event(run, record)));
        match events.pop() {
            Some(last) => {
                events.push(self.marked(last));
                Next::More(events)
            }
            None => Next::Last(vec![self.marked(Event::default())]),
        }
    }
}

pub(super) fn cursor_from(text: String) -> Cursor {
    match text.as_str() {
        BEGINNING => Cursor::default(),
        _ => Cursor::new(text),
    }
}

pub(super) fn cursor_text(cursor: &Cursor) -> &str {
    match cursor.as_str() {
        "" => BEGINNING,
        text => text,
    }
}

fn event(run: &RunId, record: &Record) -> Event {
    Event::default().data(serde_json::to_string(&EventView::new(run, record)).unwrap_or_default())
}
