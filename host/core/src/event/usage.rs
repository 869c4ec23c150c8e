//! Token counts and the cost of model requests.

use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

use super::is_default;

/// Token counts by category. Each token is in exactly one category.
///
/// Addition and subtraction saturate instead of overflowing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Tokens {
    /// The input tokens that were neither read from nor written to the provider's cache.
    pub input: u64,
    /// The input tokens that were read from the cache.
    pub cache_read: u64,
    /// The input tokens that were written to the cache.
    pub cache_write: u64,
    /// The tokens that the model produced, including its reasoning.
    pub output: u64,
}

impl Tokens {
    /// Creates token counts from four figures that do not overlap.
    pub fn new(input: u64, cache_read: u64, cache_write: u64, output: u64) -> Self {
        Self { input, cache_read, cache_write, output }
    }

    /// Creates token counts from a `prompt` count that includes the cached tokens, which is how
    /// most providers report it.
    pub fn from_prompt(prompt: u64, cache_read: u64, cache_write: u64, output: u64) -> Self {
        let input = prompt.saturating_sub(cache_read).saturating_sub(cache_write);
        Self { input, cache_read, cache_write, output }
    }

    /// Returns the size of the request, which is every token except the output.
    pub fn context(self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// Returns the sum of all four counts.
    pub fn total(self) -> u64 {
        self.context().saturating_add(self.output)
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            input: operation(self.input, other.input),
            cache_read: operation(self.cache_read, other.cache_read),
            cache_write: operation(self.cache_write, other.cache_write),
            output: operation(self.output, other.output),
        }
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Tokens {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }
}

/// The tokens and the cost of a model request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// The model's name, as its provider spells it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The number of tokens in each category.
    pub tokens: Tokens,
    /// How many of the tokens written to the cache are kept for an hour, which costs more.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_1h: u64,
    /// Whether the request used the provider's fast mode or priority tier, which costs more.
    #[serde(skip_serializing_if = "is_default")]
    pub fast: bool,
    /// Whether the request had to be served in one region, which costs a tenth more.
    #[serde(skip_serializing_if = "is_default")]
    pub regional: bool,
    /// A fact: the cost in US dollars. If the provider did not report one, it is computed from the
    /// price table. It is `None` if no price is known for the model or for its family.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// A fact: whether the cost is an estimate, because the price table lacks the exact price.
    #[serde(skip_serializing_if = "is_default")]
    pub cost_is_estimate: bool,
    /// A fact: the size of the model's context window, in tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
}

impl Usage {
    /// Creates usage without a cost. Fusebox computes the cost from its price table.
    pub fn new(model: Option<String>, tokens: Tokens) -> Self {
        Self { model, tokens, ..Self::default() }
    }

    /// Sets the cost that the provider reported, which takes precedence over the price table.
    pub fn with_cost(self, cost_usd: Option<f64>) -> Self {
        Self { cost_usd, ..self }
    }

    /// Sets the size of the model's context window, in tokens.
    pub fn with_context_window(self, context_window: Option<u64>) -> Self {
        Self { context_window, ..self }
    }
}
