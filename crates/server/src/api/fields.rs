//! Fields that several requests have.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

/// How many items a page has at most.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "usize")]
#[schemars(inline, extend("minimum" = 1, "maximum" = Limit::MOST, "default" = Limit::default().0))]
pub(super) struct Limit(pub(super) usize);

impl Limit {
    const MOST: usize = 500;
}

impl Default for Limit {
    fn default() -> Self {
        Self(50)
    }
}

impl TryFrom<usize> for Limit {
    type Error = String;

    fn try_from(limit: usize) -> Result<Self, String> {
        match limit {
            1..=Self::MOST => Ok(Self(limit)),
            _ => Err(format!("`limit` is 1 to {}", Self::MOST)),
        }
    }
}

/// A time to wait, in seconds.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(inline, extend("minimum" = 0, "maximum" = Wait::MOST.as_secs()))]
pub(super) struct Wait(pub(super) Duration);

impl Wait {
    const MOST: Duration = Duration::from_secs(300);
}

impl TryFrom<f64> for Wait {
    type Error = String;

    fn try_from(seconds: f64) -> Result<Self, String> {
        let wait = Duration::try_from_secs_f64(seconds)
            .ok()
            .filter(|wait| *wait <= Self::MOST);
        wait.map(Self)
            .ok_or_else(|| format!("`wait` is 0 to {} seconds", Self::MOST.as_secs()))
    }
}

/// Passed over: the record names the credential's owner.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Ignored(
    #[expect(dead_code, reason = "it is accepted and never read")] serde_json::Value,
);
