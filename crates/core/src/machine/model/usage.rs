//! Tokens, prices and a run's totals.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use stepgate_text::words;

use crate::Money;

/// No model takes in or gives out this many tokens in one request.
const ABSURD_TOKENS: u64 = 100_000_000;

words! {
    /// How fast a provider served a request, as far as that changes its price. The cheapest comes first.
    #[derive(Default)]
    Tier as "tier" {
        /// Slower than usual.
        Flex = "flex",
        /// At the usual price.
        #[default]
        Standard = "standard",
        /// Faster than usual. Vendors also call this "fast".
        Priority = "priority",
        /// Faster still.
        Ultrafast = "ultrafast",
    }
}

impl Tier {
    /// Whether it is [`Standard`](Self::Standard).
    pub fn is_standard(&self) -> bool {
        *self == Self::Standard
    }
}

/// The usage that a provider reported for one request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tokens {
    /// All input, cached or not.
    pub input: u64,
    /// All output, reasoning included.
    pub output: u64,
    /// The part of the input that was read from a cache.
    pub cache_read: u64,
    /// The part of the input that was written to a cache.
    pub cache_write: u64,
    /// The tier that the reply named.
    #[serde(default, skip_serializing_if = "Tier::is_standard")]
    pub tier: Tier,
}

impl Tokens {
    /// Usage with nothing cached.
    pub fn new(input: u64, output: u64) -> Self {
        Self {
            input,
            output,
            ..Self::default()
        }
    }

    /// Says how much of the input was read from and written to a cache.
    #[must_use]
    pub fn with_cache(mut self, read: u64, write: u64) -> Self {
        self.cache_read = read;
        self.cache_write = write;
        self
    }

    /// Says in which tier the request was served.
    #[must_use]
    pub fn in_tier(mut self, tier: Tier) -> Self {
        self.tier = tier;
        self
    }

    /// Whether a real request could have used this.
    pub(crate) fn is_credible(&self) -> bool {
        (1..ABSURD_TOKENS).contains(&self.input)
            && self.output < ABSURD_TOKENS
            && self.cache_read.saturating_add(self.cache_write) <= self.input
    }
}

/// What a million tokens cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Price {
    usual: Rates,
    /// The rates for the whole of a request with more input tokens than this.
    long: Option<(u64, Rates)>,
    /// What each tier costs, in percent of these rates.
    tiers: [u16; Tier::ALL.len()],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Rates {
    input: Money,
    output: Money,
    cache_read: Money,
    cache_write: Money,
}

impl Price {
    /// The price of a model that costs nothing.
    pub const FREE: Self = Self::per_million(Money::ZERO, Money::ZERO);

    /// A price under which cached input costs the same as any other. The flex tier costs half as much, the priority
    /// tier twice, and the ultrafast one six times.
    pub const fn per_million(input: Money, output: Money) -> Self {
        let usual = Rates {
            input,
            output,
            cache_read: input,
            cache_write: input,
        };
        Self {
            usual,
            long: None,
            tiers: [50, 100, 200, 600],
        }
    }

    /// Sets what a million tokens cost when read from and written to a cache.
    #[must_use]
    pub const fn with_cache(mut self, read: Money, write: Money) -> Self {
        self.usual.cache_read = read;
        self.usual.cache_write = write;
        self
    }

    /// What a million tokens cost when read from a cache, and when written to it.
    pub const fn cache_rates(&self) -> (Money, Money) {
        (self.usual.cache_read, self.usual.cache_write)
    }

    /// Bills a whole request at the rates of `dearer` if it has more than `tokens` of input.
    #[must_use]
    pub const fn with_long_input(mut self, tokens: u64, dearer: Self) -> Self {
        self.long = Some((tokens, dearer.usual));
        self
    }

    /// Sets what `tier` costs, in percent of the usual rates.
    #[must_use]
    pub const fn with_tier(mut self, tier: Tier, percent: u16) -> Self {
        self.tiers[tier as usize] = percent;
        self
    }

    /// What `tokens` cost, rounded up.
    pub fn cost(&self, tokens: &Tokens) -> Money {
        let rates = match self.long {
            Some((threshold, rates)) if tokens.input > threshold => rates,
            _ => self.usual,
        };
        let cached = tokens.cache_read.saturating_add(tokens.cache_write);
        let lines = [
            (tokens.input.saturating_sub(cached), rates.input),
            (tokens.cache_read, rates.cache_read),
            (tokens.cache_write, rates.cache_write),
            (tokens.output, rates.output),
        ];
        let total = (lines.into_iter())
            .map(|(count, rate)| u128::from(count) * u128::from(rate.micros()))
            .fold(0, u128::saturating_add)
            .saturating_mul(self.tiers[tokens.tier as usize].into());
        Money::from_micros(u64::try_from(total.div_ceil(100 * 1_000_000)).unwrap_or(u64::MAX))
    }

    /// The price if all input were billed at the highest input rate.
    pub(crate) fn at_worst(&self) -> Self {
        let worst = |rates: Rates| {
            let input = rates.input.max(rates.cache_read).max(rates.cache_write);
            Self::per_million(input, rates.output).usual
        };
        Self {
            usual: worst(self.usual),
            long: self.long.map(|(tokens, rates)| (tokens, worst(rates))),
            ..*self
        }
    }
}

/// What one attempt reserves or is charged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Charge {
    /// Input tokens, cached ones included.
    pub input_tokens: u64,
    /// Output tokens.
    pub output_tokens: u64,
    /// Their cost, or zero for an unpriced model.
    #[serde(rename = "cost_micros")]
    pub cost: Money,
}

impl Charge {
    pub(crate) fn new(tokens: &Tokens, price: Option<Price>) -> Self {
        Self {
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            cost: price.map_or(Money::ZERO, |price| price.cost(tokens)),
        }
    }
}

/// A run's totals. An attempt that is still in flight counts at its reservation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Usage {
    /// Attempts, retries included.
    pub model_calls: u64,
    /// Input tokens, cached ones included.
    pub input_tokens: u64,
    /// Output tokens.
    pub output_tokens: u64,
    /// What they cost.
    #[serde(rename = "cost_micros")]
    pub cost: Money,
    /// Attempts that were charged their reservation for want of credible usage.
    pub estimated_calls: u64,
}

impl Usage {
    /// Input and output together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// Whether tokens were used and cost nothing, as they do on a model that has no price.
    pub fn is_unpriced(&self) -> bool {
        self.tokens() > 0 && self.cost == Money::default()
    }

    /// Whether nothing was used.
    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }

    /// Both together.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            model_calls: self.model_calls.saturating_add(other.model_calls),
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost: Money::from_micros(self.cost.micros().saturating_add(other.cost.micros())),
            estimated_calls: self.estimated_calls.saturating_add(other.estimated_calls),
        }
    }

    /// The totals once one more attempt has reserved `charge`.
    pub(crate) fn reserving(mut self, charge: Charge) -> Self {
        self.model_calls = self.model_calls.saturating_add(1);
        self.replacing(Charge::default(), charge)
    }

    /// The totals with `new` in place of `old`. A total that has saturated stays so.
    pub(crate) fn replacing(mut self, old: Charge, new: Charge) -> Self {
        let swap = |total: u64, old: u64, new: u64| match total {
            u64::MAX => total,
            _ => total.saturating_sub(old).saturating_add(new),
        };
        self.input_tokens = swap(self.input_tokens, old.input_tokens, new.input_tokens);
        self.output_tokens = swap(self.output_tokens, old.output_tokens, new.output_tokens);
        let cost = swap(self.cost.micros(), old.cost.micros(), new.cost.micros());
        self.cost = Money::from_micros(cost);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_input_is_billed_at_its_own_rates_and_the_sum_rounded_up() {
        let dollars = |n: u64| Money::from_cents(n * 100);
        let price = Price::per_million(dollars(4), dollars(10))
            .with_cache(Money::from_cents(50), dollars(5));
        let tokens = Tokens::new(100, 10).with_cache(31, 20);
        assert_eq!(price.cost(&tokens).micros(), 49 * 4 + 16 + 20 * 5 + 10 * 10);
        assert_eq!(price.at_worst().cost(&Tokens::new(100, 0)).micros(), 500);
    }

    #[test]
    fn a_long_request_is_billed_and_reserved_whole_at_the_dearer_rates() {
        let dollars = |n: u64| Money::from_cents(n * 100);
        let dearer = Price::per_million(dollars(2), dollars(7)).with_cache(dollars(1), dollars(3));
        let price = Price::per_million(dollars(1), dollars(5)).with_long_input(100, dearer);
        assert_eq!(price.cost(&Tokens::new(100, 10)).micros(), 100 + 50);
        assert_eq!(price.cost(&Tokens::new(101, 10)).micros(), 202 + 70);
        assert_eq!(price.at_worst().cost(&Tokens::new(101, 0)).micros(), 303);
    }

    #[test]
    fn totals_saturate_and_stay_saturated() {
        let dear = Price::per_million(Money::from_micros(u64::MAX), Money::ZERO);
        let huge = Charge::new(&Tokens::new(u64::MAX, u64::MAX), Some(dear));
        let usage = Usage::default().reserving(huge).reserving(huge);
        let usage = usage.replacing(huge, Charge::default());
        assert_eq!((usage.tokens(), usage.cost.micros()), (u64::MAX, u64::MAX));
    }
}
