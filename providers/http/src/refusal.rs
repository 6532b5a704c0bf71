//! What a provider's refusal means: the one classification that every adapter shares.

use std::fmt;

use reqwest::StatusCode;
use serde_json::Value;
use stepgate_core::model::{Failure, Rejection};

use crate::advice::Advice;

// Vendors agree on statuses only roughly, so these are looked for in an error's code, type and
// message. "quota" and "billing" alone would not do: passing rate limits mention both.
const OUT_OF_CREDIT: &[&str] = &[
    "insufficient_quota",
    "billing_hard_limit_reached",
    "billing_not_active",
    "credit balance is too low",
    "insufficient balance",
    "insufficient credits",
    "billing_error",
    "credit_balance_exhausted",
    "spend_limit",
    "usage_limit_exceeded",
    "reached your specified",
];
const TOO_LONG: &[&str] = &[
    "context_length_exceeded",
    "context length",
    "context size",
    "context window",
    "maximum prompt length",
    "context limit",
    "prompt is too long",
    "exceeds the maximum number of tokens",
];
const BAD_KEY: &[&str] = &["invalid_api_key", "api key not valid", "incorrect api key"];
const NO_MODEL: &[&str] = &["model_not_found", "invalid_model", "not a valid model"];
/// The vendor's own safety checks stopped the request. A code is in quotes where its word has other uses.
const AGAINST_POLICY: &[&str] = &[
    "policy_violation",
    "invalid_prompt",
    "bio_policy",
    "cyber_policy",
    "\"content_filter\"",
    "prohibited_content",
    "content filtering policy",
    "violates usage guidelines",
    "input was flagged",
];
/// The model ran, and the vendor threw away what it wrote.
const BAD_GENERATION: &[&str] = &["tool_use_failed", "output_parse_failed"];
/// The status that goes with a code or a type. Within a stream, these are all that an error has.
const STATUSES: [(u16, &[&str]); 6] = [
    (
        429,
        &[
            "rate_limit",
            "too_many_requests",
            "resource_exhausted",
            "throttling",
        ],
    ),
    (
        503,
        &["overloaded", "slow_down", "unavailable", "no_capacity"],
    ),
    (401, &["authentication_error", "permission_error"]),
    (404, &["not_found"]),
    (413, &["request_too_large"]),
    (400, &["invalid_request", "invalid_argument"]),
];

/// What a provider said about a failure. It may hold the key.
pub(crate) struct ErrorBody {
    message: String,
    codes: String,
    /// The status that it names itself.
    status: Option<StatusCode>,
    pub(crate) advice: Advice,
}

impl ErrorBody {
    /// Finds the message in any of the shapes that vendors use, or else takes the whole body.
    pub(crate) fn read(body: &[u8]) -> Self {
        let Ok(body) = serde_json::from_slice::<Value>(body) else {
            let text = String::from_utf8_lossy(body);
            return Self {
                message: title(&text).unwrap_or(&text).trim().to_owned(),
                codes: String::new(),
                status: None,
                advice: Advice::default(),
            };
        };
        // Gemini wraps its error in an array.
        let body = body.get(0).unwrap_or(&body);
        // A failure in a stream of the Responses API comes inside the whole response.
        let body = body.get("response").unwrap_or(body);
        let in_choice = body.pointer("/choices/0/error");
        let error = body.get("error").or(in_choice).unwrap_or(body);
        let stated = [&error["message"], &error["detail"], &body["message"], error];
        let mut message = match stated.into_iter().find_map(Value::as_str) {
            Some(message) => message.to_owned(),
            None => error.to_string(),
        };
        // OpenRouter's own message only says that the provider behind it failed.
        if let Some(upstream) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {upstream}");
        }
        let detail = &error["details"]["error_code"];
        let codes = format!(
            "{} {} {} {detail}",
            error["code"], error["type"], error["status"]
        )
        .to_lowercase();
        let numbered = ["code", "status", "status_code"]
            .into_iter()
            .find_map(|name| {
                let number = error[name].to_string().trim_matches('"').parse().ok();
                number.filter(|number| (400..600).contains(number))
            });
        let named = STATUSES
            .iter()
            .find(|(_, signs)| signs.iter().any(|sign| codes.contains(sign)));
        let status = numbered.or(named.map(|(status, _)| *status));
        Self {
            status: status.and_then(|status| StatusCode::from_u16(status).ok()),
            advice: Advice::in_body(if error.is_object() { error } else { body }, &message),
            message,
            codes,
        }
    }

    /// The class that this would have had, had it not come under a successful status.
    pub(crate) fn classify_alone(&self) -> Failure {
        match self.classify(self.status.unwrap_or(StatusCode::BAD_REQUEST)) {
            Failure::RefusedForGood(Rejection::Request) if self.status.is_none() => {
                Failure::MaybeServed
            }
            // The model has written something, though none of it was sent.
            _ if self.message.starts_with("Output blocked") => Failure::MaybeServed,
            failure => failure,
        }
    }

    pub(crate) fn classify(&self, status: StatusCode) -> Failure {
        use Failure::{MaybeServed, RefusedForGood, RefusedForNow};

        let said = format!("{} {}", self.codes, self.message).to_lowercase();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
        match status.as_u16() {
            400..500 if mentions(BAD_GENERATION) => MaybeServed,
            _ if mentions(AGAINST_POLICY) => RefusedForGood(Rejection::UsagePolicy),
            400..500 if mentions(OUT_OF_CREDIT) => RefusedForGood(Rejection::Quota),
            402 => RefusedForGood(Rejection::Quota),
            401 | 403 | 407 => RefusedForGood(Rejection::Credentials),
            300..400 | 404 | 405 | 410 | 501 => RefusedForGood(Rejection::NoSuchModel),
            // It is more than the account may send in a minute, so no wait helps.
            429 if mentions(&["request too large"]) => RefusedForGood(Rejection::ContextTooLong),
            408 | 409 | 425 | 429 | 498 | 503 | 529 => RefusedForNow,
            413 => RefusedForGood(Rejection::ContextTooLong),
            400..=500 if mentions(TOO_LONG) => RefusedForGood(Rejection::ContextTooLong),
            400..500 if mentions(BAD_KEY) => RefusedForGood(Rejection::Credentials),
            400..500 if mentions(NO_MODEL) => RefusedForGood(Rejection::NoSuchModel),
            400..500 => RefusedForGood(Rejection::Request),
            _ => MaybeServed,
        }
    }

    /// The advice comes before the provider's words, which may be long enough to be cut.
    pub(crate) fn describe(&self, status: StatusCode, failure: Failure, has_key: bool) -> String {
        let advice = match failure {
            _ if status.is_redirection() => " (redirects are not followed; check the base URL)",
            Failure::RefusedForGood(rejection) => match rejection {
                Rejection::Request if self.message.contains(" header") => {
                    " (the model's `headers` can set one)"
                }
                Rejection::Credentials if has_key => " (check the API key)",
                Rejection::Credentials => " (no API key is configured)",
                Rejection::Quota => " (out of quota or credit; check the account's billing)",
                Rejection::NoSuchModel => " (check the model's name and the base URL)",
                Rejection::ContextTooLong => " (the request is too long for the model)",
                Rejection::UsagePolicy => " (stopped under the provider's usage policy)",
                _ => "",
            },
            _ => "",
        };
        format!("answered {}{advice}: {self}", status.as_u16())
    }
}

/// All that is worth quoting of the page with which a proxy answers.
fn title(page: &str) -> Option<&str> {
    let (_, rest) = page.split_once("<title>")?;
    Some(rest.split_once("</title>")?.0)
}

impl fmt::Display for ErrorBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message.as_str() {
            "" => f.write_str("no reason given"),
            message => f.write_str(message),
        }
    }
}
