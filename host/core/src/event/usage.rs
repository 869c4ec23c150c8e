use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

use super::is_default;

/// Token counts that don't overlap. Arithmetic on them saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Tokens {
    /// Sent to the model, and neither read from nor written to its cache.
    pub input: u64,
    /// Read from the cache.
    pub cache_read: u64,
    /// Written to the cache.
    pub cache_write: u64,
    /// Produced by the model, reasoning included.
    pub output: u64,
}

impl Tokens {
    /// Creates token counts from four figures that do not overlap.
    pub fn new(input: u64, cache_read: u64, cache_write: u64, output: u64) -> Self {
        Self { input, cache_read, cache_write, output }
    }

    /// From figures in which the prompt includes its cached parts, as most providers report them.
    pub fn from_prompt(prompt: u64, cache_read: u64, cache_write: u64, output: u64) -> Self {
        let input = prompt.saturating_sub(cache_read).saturating_sub(cache_write);
        Self { input, cache_read, cache_write, output }
    }

    /// The size of the request: everything but the output.
    pub fn context(self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// All four counts together.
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

/// What a model request cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// The model's name, as its provider spells it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// How many tokens of each kind.
    pub tokens: Tokens,
    /// How many of the tokens written to the cache stay for an hour, which costs more.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_1h: u64,
    /// A fact: the reported cost, else the price of the tokens, else unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// A fact: the size of the model's context window, in tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
}

impl Usage {
    /// Usage that the host will price.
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
