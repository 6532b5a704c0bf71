//! Reads token counts, which the two protocols give alike under different names.

use serde_json::Value;
use stepgate_core::model::{Tier, Tokens};

/// Where DeepSeek, Mistral and Together put the count of cached input.
const CACHE_READ: [&str; 3] = [
    "prompt_cache_hit_tokens",
    "num_cached_tokens",
    "cached_tokens",
];

/// The tier that a `service_tier` stands for, if it says which served the request.
pub(crate) fn tier(name: &str) -> Option<Tier> {
    match name {
        "" | "auto" => None,
        "fast" => Some(Tier::Priority),
        other => Some(other.parse().unwrap_or_default()),
    }
}

/// Usage that cannot be read counts as missing, so the attempt is charged its reservation.
pub(crate) fn read(usage: &Value, input: &str, output: &str) -> Option<Tokens> {
    let details = &usage[format!("{input}_details")];
    let input = usage[input].as_u64()?;
    // Some servers bill reasoning but count it only in the total.
    let total = usage["total_tokens"].as_u64().unwrap_or(0);
    let output = usage[output].as_u64()?.max(total.saturating_sub(input));
    let cache_read = (details["cached_tokens"].as_u64())
        .or_else(|| CACHE_READ.into_iter().find_map(|name| usage[name].as_u64()));
    let cache_write = details["cache_write_tokens"].as_u64();
    Some(Tokens::new(input, output).with_cache(cache_read.unwrap_or(0), cache_write.unwrap_or(0)))
}
