//! The vendors' list prices, for global routing, without promotions.
//!
//! They were last checked on 2027-01-01. A price in the settings overrides them.

use stepgate_core::Money;
use stepgate_core::model::{Price, Tier};

/// The price of `model` at the server `origin`. A model of the same name anywhere else, behind a
/// gateway or in a region, may cost anything, and so has none.
pub(crate) fn listed(origin: &str, model: &str) -> Option<Price> {
    let table = match origin {
        "https://api.anthropic.com" => ANTHROPIC,
        "https://api.openai.com" => OPENAI,
        _ => return None,
    };
    let row = table.iter().find(|(names, _)| names.contains(&model));
    row.map(|&(_, price)| price)
}

/// Snapshots are named one by one, since some cost more than their alias.
type Row = (&'static [&'static str], Price);

/// Thousandths of a dollar for a million tokens.
const fn rates(input: u64, output: u64, cache_read: u64, cache_write: u64) -> Price {
    const fn money(thousandths: u64) -> Money {
        Money::from_micros(thousandths * 1000)
    }
    Price::per_million(money(input), money(output))
        .with_cache(money(cache_read), money(cache_write))
}

/// Past 272,000 tokens of input, these models of OpenAI's double every rate for input and add half
/// to that for output.
const fn tiered(input: u64, output: u64, cache_read: u64, cache_write: u64) -> Price {
    let long = rates(input * 2, output * 3 / 2, cache_read * 2, cache_write * 2);
    rates(input, output, cache_read, cache_write).with_long_input(272_000, long)
}

/// Writes are to the five-minute cache, the only one that is asked for.
#[rustfmt::skip]
const ANTHROPIC: &[Row] = &[
    (&["claude-fable-5-2", "claude-mythos-5-2"], rates(8_000, 40_000, 200, 10_000)),
    (&["claude-fable-5-1"], rates(10_000, 50_000, 250, 12_500)),
    (&["claude-fable-5"], rates(10_000, 50_000, 1_000, 12_500)),
    (&["claude-opus-5-6", "claude-opus-5-5"], rates(4_000, 20_000, 200, 5_000)),
    (&["claude-opus-5", "claude-opus-4-8", "claude-opus-4-7"], rates(5_000, 25_000, 500, 6_250)),
    (&["claude-opus-4-6"], rates(5_000, 25_000, 500, 6_250)),
    (&["claude-opus-4-5", "claude-opus-4-5-20251101"], rates(5_000, 25_000, 500, 6_250)),
    (&["claude-sonnet-5-6", "claude-sonnet-5-5"], rates(2_000, 10_000, 100, 2_500)),
    (&["claude-sonnet-5"], rates(2_000, 10_000, 200, 2_500)),
    (&["claude-sonnet-4-6"], rates(3_000, 15_000, 300, 3_750)),
    (&["claude-sonnet-4-5", "claude-sonnet-4-5-20250929"], rates(3_000, 15_000, 300, 3_750).with_long_input(200_000, rates(6_000, 22_500, 600, 7_500))),
    (&["claude-haiku-5-5"], rates(100, 500, 10, 125).with_long_input(100_000, rates(500, 2_500, 50, 625))),
    (&["claude-haiku-4-5", "claude-haiku-4-5-20251001"], rates(1_000, 5_000, 100, 1_250)),
];

/// Before GPT-5.6 a write to the cache costs what any input does.
#[rustfmt::skip]
const OPENAI: &[Row] = &[
    (&["gpt-6.3-astra", "gpt-6.2-astra"], tiered(8_000, 40_000, 400, 10_000)),
    (&["gpt-6.2-sol", "gpt-6.1-sol"], tiered(2_000, 10_000, 100, 2_500)),
    (&["gpt-6.1-terra"], tiered(1_000, 5_000, 50, 1_250)),
    (&["gpt-6-astra"], tiered(10_000, 50_000, 1_000, 12_500)),
    (&["gpt-6-sol"], tiered(2_000, 10_000, 200, 2_500)),
    (&["gpt-6-luna"], tiered(100, 500, 10, 125)),
    (&["gpt-5.6", "gpt-5.6-sol"], tiered(5_000, 30_000, 500, 6_250)),
    (&["gpt-5.6-terra"], tiered(2_000, 12_000, 200, 2_500)),
    (&["gpt-5.6-luna"], tiered(200, 1_200, 20, 250)),
    (&["gpt-5.5", "gpt-5.5-2026-04-23"], tiered(5_000, 30_000, 500, 5_000).with_tier(Tier::Priority, 250)),
    (&["gpt-5.5-pro", "gpt-5.4-pro"], tiered(30_000, 180_000, 30_000, 30_000)),
    (&["gpt-5.4", "gpt-5.4-2026-03-05"], tiered(2_500, 15_000, 250, 2_500)),
    (&["gpt-5.4-mini", "gpt-5.4-mini-2026-03-17"], rates(750, 4_500, 75, 750)),
    (&["gpt-5.4-nano", "gpt-5.4-nano-2026-03-17"], rates(200, 1_250, 20, 200)),
    (&["gpt-5.3-codex", "gpt-5.2", "gpt-5.2-2025-12-11"], rates(1_750, 14_000, 175, 1_750)),
    (&["gpt-5.1", "gpt-5.1-2025-11-13"], rates(1_250, 10_000, 125, 1_250)),
    (&["gpt-5", "gpt-5-2025-08-07"], rates(1_250, 10_000, 125, 1_250)),
    (&["gpt-5-mini", "gpt-5-mini-2025-08-07"], rates(250, 2_000, 25, 250).with_tier(Tier::Priority, 180)),
    (&["gpt-5-nano", "gpt-5-nano-2025-08-07"], rates(50, 400, 5, 50)),
    (&["o3", "gpt-4.1", "gpt-4.1-2025-04-14"], rates(2_000, 8_000, 500, 2_000).with_tier(Tier::Priority, 175)),
    (&["gpt-4.1-mini", "gpt-4.1-mini-2025-04-14"], rates(400, 1_600, 100, 400).with_tier(Tier::Priority, 175)),
    (&["gpt-4o", "gpt-4o-2024-08-06", "gpt-4o-2024-11-20"], rates(2_500, 10_000, 1_250, 2_500).with_tier(Tier::Priority, 170)),
    (&["gpt-4o-mini", "gpt-4o-mini-2024-07-18"], rates(150, 600, 75, 150).with_tier(Tier::Priority, 167)),
];

#[cfg(test)]
mod tests {
    use stepgate_core::model::Tokens;

    use super::*;

    #[test]
    fn a_price_holds_only_for_the_exact_model_at_its_own_vendor() {
        assert!(listed("https://api.openai.com", "gpt-4o").is_some());
        for (origin, model) in [
            ("https://api.openai.com", "gpt-4o-2024-05-13"),
            ("https://api.openai.com", "claude-sonnet-5"),
            ("https://eu.api.openai.com", "gpt-4o"),
            ("https://api.openai.com.example", "gpt-4o"),
            ("http://127.0.0.1:8080", "gpt-4o"),
        ] {
            assert_eq!(listed(origin, model), None, "{model} at {origin}");
        }
    }

    #[test]
    fn cached_and_long_input_cost_what_the_vendors_bill() {
        let cost = |origin, model, tokens| listed(origin, model).unwrap().cost(&tokens).to_string();
        let cached = Tokens::new(60_000, 1_000).with_cache(30_000, 20_000);
        assert_eq!(
            cost("https://api.anthropic.com", "claude-sonnet-4-6", cached),
            "$0.129"
        );
        let long = Tokens::new(300_000, 1_000);
        assert_eq!(cost("https://api.openai.com", "gpt-5.5", long), "$3.045");
        let hurried = Tokens::new(100_000, 0).in_tier(Tier::Priority);
        assert_eq!(cost("https://api.openai.com", "gpt-5.5", hurried), "$1.25");
        assert_eq!(
            cost("https://api.anthropic.com", "claude-opus-5-6", hurried),
            "$0.80"
        );
    }
}
