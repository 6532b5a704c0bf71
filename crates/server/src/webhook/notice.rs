//! What an endpoint is told, and which events lead to it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stepgate_core::journal::{Entry, Event};
use stepgate_core::store::{Page, Record};
use stepgate_core::{
    ApprovalId, ApprovalView, Digest, Error, Reader, Reason, RunId, RunStatus, RunSummary,
    Timestamp, WaitingFor,
};

use super::Endpoint;
use crate::console::path;
use crate::decided::Decided;
use crate::settings::Settings;

/// What a notice is about: its `type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Topic {
    /// A run waits for an approval, for word of an unknown outcome, or for a reply.
    #[serde(rename = "run.waiting")]
    Waiting,
    /// A run was paused, by a person or by the runtime.
    #[serde(rename = "run.paused")]
    Paused,
    /// A run completed, failed or was cancelled.
    #[serde(rename = "run.ended")]
    Ended,
    /// An approval was granted, edited, rejected or left to expire, or an unknown outcome was settled.
    #[serde(rename = "approval.decided")]
    Decided,
    /// An approval or an unknown outcome still waits. It is sent [if asked for](Endpoint::reminding_after).
    #[serde(rename = "approval.reminder")]
    Reminder,
}

/// What an endpoint is sent.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Notice {
    #[serde(rename = "type")]
    pub(super) topic: Topic,
    /// When it happened.
    pub(super) timestamp: Timestamp,
    pub(super) data: NoticeData,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(super) struct NoticeData {
    /// The run as it stood a moment after.
    pub(super) run: RunSummary,
    /// What waits for a decision, or has got one.
    pub(super) approval: Option<ApprovalView>,
    /// How that was decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) decision: Option<Decided>,
    /// What waits for a reply.
    pub(super) question: Option<Question>,
    /// The page of the console to go to.
    pub(super) url: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(super) struct Question {
    /// The index of the step that asks.
    step: usize,
    pub(super) text: String,
}

impl Notice {
    pub(super) fn run(&self) -> &RunId {
        &self.data.run.id
    }

    /// The reminder that follows this notice after `wait`, if it is of an approval that waits.
    pub(super) fn reminder(&self, wait: std::time::Duration) -> Option<(Self, ApprovalId)> {
        let approval = self
            .data
            .approval
            .as_ref()
            .filter(|_| self.topic == Topic::Waiting)?;
        let reminder = Self {
            topic: Topic::Reminder,
            timestamp: self.timestamp.plus(wait),
            data: self.data.clone(),
        };
        Some((reminder, approval.id))
    }

    /// The notices that `record` causes for `endpoint`, each with its id.
    pub(super) async fn all_of(
        run: &RunId,
        record: &Record,
        endpoint: &Endpoint,
        server: &Settings,
    ) -> Result<Vec<(String, Self)>, Error> {
        let mut notices = Vec::from_iter(Self::of_run(run, record, endpoint, server).await?);
        if endpoint.wants(Topic::Decided)
            && let Some((decision, approval)) = Decided::by(run, record, &server.reader).await?
            && let run = server.reader.summary(run).await?
            && endpoint.sees(&run)
        {
            let occasion = format!("decision {}", record.position);
            let data = NoticeData {
                decision: Some(decision),
                ..NoticeData::new(run, Some(approval), server)
            };
            notices.push(Self::new(Topic::Decided, record, &occasion, data));
        }
        Ok(notices)
    }

    fn new(topic: Topic, record: &Record, occasion: &str, data: NoticeData) -> (String, Self) {
        let id =
            Digest::of(format!("{} {} {occasion}", data.run.id, data.run.created_at).as_bytes());
        let notice = Self {
            topic,
            timestamp: record.at,
            data,
        };
        (format!("msg_{id:.32}"), notice)
    }

    /// The notice that the run waits, has paused or has ended. There is none for a wait that is over.
    async fn of_run(
        run: &RunId,
        record: &Record,
        endpoint: &Endpoint,
        server: &Settings,
    ) -> Result<Option<(String, Self)>, Error> {
        let topic = match record.kind.as_str() {
            "approval_requested" | "lease_released" | "resumed" => Topic::Waiting,
            "paused" => Topic::Paused,
            "run_ended" => Topic::Ended,
            _ => return Ok(None),
        };
        if !endpoint.wants(topic) {
            return Ok(None);
        }
        let reader = &server.reader;
        let run = reader.summary(run).await?;
        if run.imported || !endpoint.sees(&run) {
            return Ok(None);
        }
        let (mut approval, mut question) = (None, None);
        let mut occasion = format!("event {}", record.position);
        let is_news = match (topic, Entry::decode(record).map(|entry| entry.event)) {
            (Topic::Ended, _) => true,
            (Topic::Paused, _) => {
                run.status == RunStatus::Paused && !follows_a_probe(&run, record, reader).await?
            }
            (_, Ok(Event::ApprovalRequested(asked))) => {
                let pending = reader.approvals(Some(&run.id), Page::default()).await?;
                approval = pending.into_iter().find(|view| view.id == asked.approval);
                approval.is_some()
            }
            _ if run.waiting_for == Some(WaitingFor::Reply) => {
                let step = run.step_count.saturating_sub(1);
                let asking = reader.steps(&run.id, Page::new(step, 1)).await?.steps.pop();
                question = asking.map(|asking| Question {
                    step,
                    text: asking.text,
                });
                occasion = format!("question {step}");
                question.is_some()
            }
            _ => false,
        };
        let data = NoticeData {
            question,
            ..NoticeData::new(run, approval, server)
        };
        Ok(is_news.then(|| Self::new(topic, record, &occasion, data)))
    }
}

impl NoticeData {
    fn new(run: RunSummary, approval: Option<ApprovalView>, server: &Settings) -> Self {
        let page = match &approval {
            Some(approval) => path::approval(&run.id, approval.id),
            None => path::run(&run.id),
        };
        Self {
            url: format!("{}{page}", server.site.root()),
            run,
            approval,
            decision: None,
            question: None,
        }
    }
}

/// Whether this pause only means that a worker retried the run, and the outage is still going on.
async fn follows_a_probe(run: &RunSummary, pause: &Record, reader: &Reader) -> Result<bool, Error> {
    /// More than the events of one request and its retries.
    const LOOK_BACK: usize = 64;
    if run.reason != Some(Reason::ModelUnavailable) {
        return Ok(false);
    }
    let before = (pause.position as usize).saturating_sub(1);
    let page = Page::new(before.saturating_sub(LOOK_BACK), before.min(LOOK_BACK));
    let records = reader.events(&run.id, page).await?;
    let entries = records.iter().rev().flat_map(Entry::decode);
    let mut events = entries.map(|entry| entry.event);
    let last = events.find(|event| matches!(event, Event::Decided(_) | Event::Resumed(_)));
    Ok(matches!(last, Some(Event::Resumed(resumed)) if resumed.by.is_none()))
}
