//! A timeline of calls: those of a conversation, or those that a search finds.

use std::time::Duration;

use axum::response::Response;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use stepgate_core::Timestamp;
use stepgate_view::{CallLine, CallPage, Ending, Filter, Place};
use stepgate_visible::escape;

use super::figures::{clock, count, ending_badge, source};
use super::frame::{alert, refused};
use super::path;
use super::text::{glimpse, line, prose, start_of, unescape, value};
use super::visit::Visit;
use crate::body::Params;
use crate::problem::{Code, Result};

const ROWS: usize = 50;
const EXCERPT_BYTES: usize = 1000;
/// The choice of outcome that stands for all three kinds of refusal.
pub(super) const REFUSED: &str = "refused";

/// As the form holds it, where empty means any.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Search {
    text: String,
    tool: String,
    user: String,
    approver: String,
    outcome: String,
    from: String,
    to: String,
    conversation: String,
    run: String,
    before: String,
}

impl Search {
    fn filter(&self) -> Result<(Filter, Option<Place>)> {
        let given = |text: &str| Some(unescape(text.trim())).filter(|text| !text.is_empty());
        let day = |text: &str| {
            let start = given(text).map(|day| format!("{day}T00:00:00Z").parse::<Timestamp>());
            start
                .transpose()
                .map_err(|_| Code::Invalid.because("a day is written as in 2026-05-31"))
        };
        let mut filter = Filter::default();
        (filter.text, filter.tool) = (given(&self.text), given(&self.tool));
        (filter.user, filter.approver) = (given(&self.user), given(&self.approver));
        filter.outcomes = match self.outcome.as_str() {
            "" => Vec::new(),
            REFUSED => Ending::REFUSED.into(),
            word => vec![word.parse()?],
        };
        filter.since = day(&self.from)?;
        filter.until = day(&self.to)?.map(|start| start.plus(Duration::from_secs(24 * 3600)));
        filter.conversation = given(&self.conversation);
        filter.run = given(&self.run).map(|id| id.parse()).transpose()?;
        filter.with_messages = filter.conversation.is_some() && filter.outcomes.is_empty();
        Ok((
            filter,
            given(&self.before).map(|place| place.parse()).transpose()?,
        ))
    }

    fn link(&self, before: String) -> String {
        let query = serde_html_form::to_string(Self {
            before,
            ..self.clone()
        });
        format!("{}?{}", path::CALLS, query.unwrap_or_default())
    }

    fn form(&self, visit: &Visit) -> Markup {
        let outcomes = [REFUSED]
            .into_iter()
            .chain(Ending::ALL.iter().map(|it| it.as_str()));
        html! {
            form.filters method="get" action=(visit.to(path::CALLS)) role="search" {
                label.broad { "Text in arguments, goal or message" input name="text" value=(escape(&self.text)) aria-keyshortcuts="/"; }
                label { "Tool" input name="tool" value=(escape(&self.tool)); }
                label { "User" input name="user" value=(escape(&self.user)); }
                label { "Approver" input name="approver" value=(escape(&self.approver)); }
                label { "Outcome" select name="outcome" {
                    option value="" { "any" }
                    @for word in outcomes { option selected[self.outcome == word] { (word) } }
                } }
                label { "From (UTC)" input type="date" name="from" value=(escape(&self.from)); }
                label { "To (UTC)" input type="date" name="to" value=(escape(&self.to)); }
                @for (name, kept) in [("conversation", &self.conversation), ("run", &self.run)] {
                    @if !kept.is_empty() { input type="hidden" name=(name) value=(escape(kept)); }
                }
                button { "Search" }
            }
        }
    }
}

pub(super) async fn page(visit: Visit, Params(search): Params<Search>) -> Result<Response> {
    let finding = async {
        let (filter, place) = search.filter()?;
        visit.scoped.find_calls(filter, place.as_ref(), ROWS).await
    };
    let (mut found, problem) = match finding.await {
        Err(problem) if problem.code == Code::Invalid => (CallPage::default(), Some(problem)),
        found => (found?, None),
    };
    let is_conversation = !search.conversation.is_empty();
    let newest = found.calls.first().map(|call| call.source.clone());
    // A conversation is read from the top down.
    if is_conversation {
        found.calls.reverse();
    }
    let links = html! {
        nav.pages aria-label="Calls" {
            @if let Some(place) = &found.next { a rel="next" href=(visit.to(search.link(place.to_string()))) { "Older" } }
            @if !search.before.is_empty() { a href=(visit.to(search.link(String::new()))) { "Newest" } }
        }
    };
    let main = html! {
        (alert(problem.as_ref()))
        h1 {
            @if is_conversation { (super::conversations::title(newest.as_ref())) }
            @else if search.run.is_empty() { "Calls" }
            @else { "Calls of run " span.id { (line(&search.run)) } }
        }
        @if is_conversation { details.search { summary { "Search it" } (search.form(&visit)) } } @else { (search.form(&visit)) }
        div #calls data-live {
            @if found.calls.is_empty() { div.card.empty { h2 { "No calls" } p.faint { "None matches, or none has been made yet." } } }
            @if is_conversation { (links) }
            (timeline(&visit, &found.calls))
            @if !is_conversation { (links) }
        }
    };
    let (section, title) = if is_conversation {
        (path::CONVERSATIONS, "Conversation")
    } else {
        (path::CALLS, "Calls")
    };
    let page = visit.page(section, title, &main);
    Ok(match problem {
        Some(problem) => refused(page, problem),
        None => page,
    })
}

pub(super) fn timeline(visit: &Visit, calls: &[CallLine]) -> Markup {
    html! { ol.timeline.calls { @for call in calls { li {
        p.meta {
            span.faint { (clock(call.time)) }
            span { (source(&call.source)) }
            @for decision in &call.decisions { @let (start, rest) = start_of(decision, 200); span { (line(start)) @if rest > 0 { "…" } } }
        }
        @if let Some(text) = call.message() { p.reply { span.eyebrow { "The user said" } (excerpt(visit, call, text)) } }
        @else { (entry(visit, call)) }
    } } } }
}

fn entry(visit: &Visit, call: &CallLine) -> Markup {
    let shown = |json: &stepgate_core::Json| match json.as_str() {
        long if long.len() > EXCERPT_BYTES => html! { code { (excerpt(visit, call, long)) } },
        _ => value(json),
    };
    let step = call.call.step();
    html! {
        details.call id={ (call.run) "-" (call.call) "-" (call.time.micros()) } {
            summary data-row {
                strong.tool { (line(start_of(&call.tool, 200).0)) }
                (ending_badge(call.outcome))
                (glimpse(&call.args))
            }
            dl.facts {
                dt { "Arguments" } dd { (shown(&call.args)) }
                @if !call.result.is_null() { dt { "Result" } dd { (shown(&call.result)) } }
                @if let Some(rule) = &call.rule { dt { "Rule" } dd { code { (line(rule)) } } }
                dt { "Run" }
                dd {
                    a.id href=(visit.to(format_args!("{}?from={step}#step-{step}", path::run(&call.run)))) { (call.run) }
                    @if let Some(scope) = &call.source.scope { ", in " a href=(visit.to(path::conversation(scope))) { "this conversation" } }
                }
            }
        }
        @if let Some(reason) = &call.reason { p.waited.faint { (excerpt(visit, call, reason)) } }
    }
}

fn excerpt(visit: &Visit, call: &CallLine, text: &str) -> Markup {
    let (start, rest) = start_of(text, EXCERPT_BYTES);
    html! {
        (prose(start))
        @if rest > 0 { "… " a href=(visit.to(path::step(&call.run, call.call.step()))) { (count(rest as u64)) " more bytes" } }
    }
}
