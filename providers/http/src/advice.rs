//! What a provider advises about sending a request again. Each puts that somewhere else.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::client;

/// What comes before the time to wait, in a message.
const PHRASES: [&str; 5] = [
    "try again in ",
    "try again after ",
    "retry in ",
    "retry after ",
    "wait ",
];
/// As a number of seconds, anything above this is a time since 1970. As such a time, anything above a thousand times
/// this is in milliseconds.
const LONGEST_WAIT: f64 = 1e9;

#[derive(Clone, Copy, Default)]
pub(crate) struct Advice {
    pub(crate) should_retry: Option<bool>,
    pub(crate) wait: Option<Duration>,
}

impl Advice {
    /// From the fields of an `error`, or else from its `message`.
    pub(crate) fn in_body(error: &Value, message: &str) -> Self {
        let details = error["details"].as_array().into_iter().flatten();
        let mut stated = [
            &error["retry_after"],
            &error["resets_in_seconds"],
            &error["metadata"]["retry_after_seconds"],
        ]
        .into_iter()
        .chain(details.map(|detail| &detail["retryDelay"]));
        let wait = stated.find_map(|it| match it {
            Value::String(text) => span(text).or_else(|| span(&format!("{text}s"))),
            other => Duration::try_from_secs_f64(other.as_f64()?).ok(),
        });
        Self {
            should_retry: error["retryable"].as_bool(),
            wait: wait.or_else(|| in_words(message)),
        }
    }

    /// This with what `headers` say. `Retry-After` comes first, and the time at which a limit is lifted last.
    pub(crate) fn with_headers(self, headers: &HeaderMap, now: SystemTime) -> Self {
        let header = |name| headers.get(name)?.to_str().ok();
        let now = header("date")
            .and_then(|date| httpdate::parse_http_date(date).ok())
            .unwrap_or(now);
        Self {
            should_retry: header("x-should-retry")
                .and_then(|it| it.to_lowercase().parse().ok())
                .or(self.should_retry),
            wait: client::retry_after(headers, now)
                .or(self.wait)
                .or_else(|| until_reset(headers, now)),
        }
    }
}

/// Reads "1m2.5s" or "20 seconds".
fn span(text: &str) -> Option<Duration> {
    humantime::parse_duration(text.trim_end_matches(['.', ',', ';', ')'])).ok()
}

fn in_words(message: &str) -> Option<Duration> {
    let message = message.to_lowercase();
    let (_, rest) = PHRASES
        .iter()
        .find_map(|phrase| message.split_once(phrase))?;
    let mut words = rest.split_whitespace();
    let first = words.next()?;
    span(first).or_else(|| span(&format!("{first}{}", words.next()?)))
}

/// The time until every limit that has nothing remaining is lifted.
fn until_reset(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let spent = headers
        .iter()
        .filter(|(name, left)| name.as_str().contains("ratelimit") && *left == "0");
    let waits = spent.filter_map(|(name, _)| {
        let (before, after) = name.as_str().split_once("remaining")?;
        let reset = headers
            .get(format!("{before}reset{after}"))?
            .to_str()
            .ok()?;
        let seconds = |count| Duration::try_from_secs_f64(count).ok();
        let time = match reset.parse::<f64>() {
            Ok(count) if count < LONGEST_WAIT => return seconds(count),
            Ok(count) if count < 1000.0 * LONGEST_WAIT => {
                UNIX_EPOCH.checked_add(seconds(count)?)?
            }
            Ok(count) => UNIX_EPOCH.checked_add(seconds(count / 1000.0)?)?,
            Err(_) => match humantime::parse_rfc3339_weak(reset) {
                Ok(time) => time,
                Err(_) => return span(reset),
            },
        };
        time.duration_since(now).ok()
    });
    waits.max()
}
