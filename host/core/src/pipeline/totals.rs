//! The running totals of a session's calls, tokens and cost.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::event::{Event, Kind, SessionEnd, Tokens, Usage};
use crate::facts::Prices;

const UNNAMED_MODEL: &str = "an unnamed model";

/// The tool calls, tokens and cost of a session, including its subagents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UsageTotals {
    tool_calls: u64,
    steps: u64,
    tokens: Tokens,
    /// The cost of the tokens whose price is known.
    usd: Option<f64>,
    unpriced_models: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    estimated_models: BTreeSet<String>,
    last_model: Option<String>,
}

impl UsageTotals {
    /// Returns the number of tool calls, including those that were refused.
    pub fn tool_calls(&self) -> u64 {
        self.tool_calls
    }

    /// Returns the number of replies from the model.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Returns the number of tokens in each category.
    pub fn tokens(&self) -> Tokens {
        self.tokens
    }

    /// Returns the cost in US dollars.
    ///
    /// Returns `None` if no usage has been priced yet, or if there are any [unpriced
    /// models](Self::unpriced_models).
    pub fn cost_usd(&self) -> Option<f64> {
        self.usd.filter(|_| self.unpriced_models.is_empty())
    }

    /// Returns the names of the models that were used and have no known price.
    pub fn unpriced_models(&self) -> impl Iterator<Item = &str> {
        self.unpriced_models.iter().map(String::as_str)
    }

    /// Returns `true` if part of the [cost](Self::cost_usd) is an estimate.
    pub fn cost_is_estimate(&self) -> bool {
        self.cost_usd().is_some() && !self.estimated_models.is_empty()
    }

    /// Returns the names of the models whose cost is an estimate.
    pub fn estimated_models(&self) -> impl Iterator<Item = &str> {
        self.estimated_models.iter().map(String::as_str)
    }

    /// Returns the most recent model that was named.
    pub(super) fn last_model(&self) -> Option<&str> {
        self.last_model.as_deref()
    }

    pub(super) fn count(&mut self, event: &Event, prices: &Prices) {
        match &event.kind {
            Kind::ToolCall(_) => self.tool_calls += 1,
            Kind::ModelReply(_) => self.steps += 1,
            Kind::SessionEnd(SessionEnd { total: Some(total) }) => {
                let mut total = total.clone();
                if total.tokens.total() > self.tokens.total() {
                    prices.add_total_cost(&mut total, event.time);
                }
                self.apply_reported(&total);
            }
            _ => {}
        }
        if let Some(usage) = event.usage() {
            self.add(usage);
        }
    }

    /// Adds the tokens and the cost of one request.
    #[doc(hidden)]
    pub fn add(&mut self, usage: &Usage) {
        self.tokens += usage.tokens;
        match usage.cost_usd {
            Some(usd) => *self.usd.get_or_insert(0.0) += usd,
            None if usage.tokens.total() > 0 => {
                self.unpriced_models.insert(model_name(usage));
            }
            None => {}
        }
        if usage.cost_is_estimate && usage.tokens.total() > 0 {
            self.estimated_models.insert(model_name(usage));
        }
        if usage.model.is_some() {
            self.last_model.clone_from(&usage.model);
        }
    }

    /// Applies the totals that the client reported.
    fn apply_reported(&mut self, total: &Usage) {
        let has_more_tokens = total.tokens.total() > self.tokens.total();
        if has_more_tokens {
            self.tokens = total.tokens;
        }
        match total.cost_usd {
            Some(usd) => {
                (self.usd, self.unpriced_models) = (Some(usd), BTreeSet::new());
                self.estimated_models =
                    total.cost_is_estimate.then(|| model_name(total)).into_iter().collect();
            }
            None if has_more_tokens => {
                self.unpriced_models.insert(model_name(total));
            }
            None => {}
        }
    }
}

fn model_name(usage: &Usage) -> String {
    usage.model.clone().unwrap_or_else(|| UNNAMED_MODEL.to_owned())
}
