//! Where notices go, and sending one there.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::time::Duration;
use std::{fmt, iter};

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, StatusCode};
use stepgate_core::{InvalidInput, RunSummary, Timestamp};
use stepgate_http::client;
use url::Url;

use super::{Notice, Secret, Topic, slack};
use crate::access::has_all;

/// How long an endpoint has to answer.
pub(super) const TIMEOUT: Duration = Duration::from_secs(15);
const RETRY_SECONDS: [u64; 7] = [5, 30, 120, 600, 1800, 3600, 6 * 3600];

/// A receiver of notices.
#[derive(Clone)]
pub struct Endpoint {
    name: String,
    url: Url,
    /// Slack checks no signature, and takes a message of its own form.
    secret: Option<Secret>,
    pub(super) remind_after: Option<Duration>,
    client: Client,
    topics: Vec<Topic>,
    labels: BTreeMap<String, String>,
}

impl Endpoint {
    /// An endpoint that gets every notice about runs. The store knows it by `name`, so its pending notices survive
    /// a change of URL or secret. The URL must be `https` or on this machine. Errors never quote it.
    pub fn new(name: &str, url: &str, secret: Secret) -> Result<Self, InvalidInput> {
        Self::at(name, url, Some(secret))
    }

    /// A Slack incoming webhook. It is told in words what needs a person, and is reminded after an hour.
    pub fn slack(name: &str, url: &str) -> Result<Self, InvalidInput> {
        let endpoint = Self::at(name, url, None)?.only([Topic::Waiting, Topic::Paused]);
        Ok(endpoint.reminding_after(Duration::from_secs(3600)))
    }

    /// Tells it once more of an approval or an unknown outcome that still waits after this long.
    #[must_use]
    pub fn reminding_after(mut self, wait: impl Into<Option<Duration>>) -> Self {
        self.remind_after = wait.into();
        self
    }

    /// What it is sent for `notice`.
    pub(super) fn body(&self, notice: &Notice) -> serde_json::Result<String> {
        match self.secret {
            Some(_) => serde_json::to_string(notice),
            None => Ok(slack::message(notice).to_string()),
        }
    }

    fn at(name: &str, url: &str, secret: Option<Secret>) -> Result<Self, InvalidInput> {
        let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        if !(1..=64).contains(&name.len()) || !name.chars().all(is_safe) {
            return Err(InvalidInput::new(
                "a webhook's name is 1 to 64 letters, digits, `-` or `_`",
            ));
        }
        let is_private = |url: &Url| {
            url.scheme() == "https" || (url.scheme() == "http" && client::is_loopback(url))
        };
        let url = Url::parse(url).ok().filter(is_private).ok_or_else(|| {
            InvalidInput::new("a webhook's URL begins with https://, or with http:// on loopback")
        })?;
        let client =
            client::builder(&url).and_then(|client| Ok(client.timeout(TIMEOUT).build()?));
        Ok(Self {
            name: name.to_owned(),
            client: client
                .map_err(|error| InvalidInput::new(format!("cannot set up TLS: {error}")))?,
            url,
            secret,
            remind_after: None,
            topics: vec![Topic::Waiting, Topic::Paused, Topic::Ended],
            labels: BTreeMap::new(),
        })
    }

    /// Sends it these topics and no others. It gets [`Topic::Decided`] only if that is named here.
    #[must_use]
    pub fn only(mut self, topics: impl IntoIterator<Item = Topic>) -> Self {
        self.topics = topics.into_iter().collect();
        self
    }

    /// Sends it only notices about runs that also have this label.
    #[must_use]
    pub fn confined_to(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn wants(&self, topic: Topic) -> bool {
        self.topics.contains(&topic)
    }

    pub(super) fn sees(&self, run: &RunSummary) -> bool {
        has_all(&run.labels, &self.labels)
    }

    pub(super) fn wait_after(&self, attempts: usize) -> Duration {
        let seconds = RETRY_SECONDS.into_iter().take(attempts).next_back();
        Duration::from_secs(seconds.unwrap_or(0))
    }

    /// Sends one notice. `Ok` means that it must not be sent again: it was accepted, or refused with
    /// 410.
    pub(super) async fn send(&self, id: &str, body: &str, now: Timestamp) -> Result<(), String> {
        let mut request = self.client.post(self.url.clone());
        request = request.header(CONTENT_TYPE, "application/json");
        for (name, value) in self
            .secret
            .iter()
            .flat_map(|secret| secret.sign(id, now, body.as_bytes()))
        {
            request = request.header(name, value);
        }
        let sent = request.body(body.to_owned()).send().await;
        match sent.map(|response| response.status()) {
            Ok(status) if status.is_success() || status == StatusCode::GONE => Ok(()),
            Ok(status) => Err(format!("it answered {status}")),
            Err(error) => {
                let error = error.without_url();
                let deepest = iter::successors(error.source(), |&cause| cause.source()).last();
                Err(deepest.map_or_else(|| error.to_string(), ToString::to_string))
            }
        }
    }
}

/// Leaves out the URL, which is often a secret itself.
impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
