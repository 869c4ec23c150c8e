//! Decodes the Agent Trajectory Interchange Format, which is one document with a list of steps.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

use fusebox_core::event::{
    Event, Kind, ModelReply, SessionEnd, SessionStart, Tokens, ToolCall, Usage,
};
use serde::Deserialize;
use serde_json::Value;

use super::decode::{Decoder, Fields, Format, TranscriptIds};
use super::json::{Text, Time, or_default};
use super::mini_swe::parse_observation;

pub(super) struct Trajectories;

impl Format for Trajectories {
    fn name(&self) -> &'static str {
        "atif"
    }

    fn detect(&self, fields: &Fields, _: &Path) -> Option<TranscriptIds> {
        fields.text("schema_version").starts_with("ATIF").then(TranscriptIds::default)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(TrajectoryDecoder)
    }
}

struct TrajectoryDecoder;

#[derive(Deserialize)]
struct Document {
    #[serde(default, deserialize_with = "or_default")]
    agent: Agent,
    steps: Vec<Step>,
    final_metrics: Option<Metrics>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Agent {
    name: String,
    model_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    source: String,
    timestamp: Time,
    model_name: Option<String>,
    message: Text,
    #[serde(deserialize_with = "or_default")]
    tool_calls: Vec<Call>,
    #[serde(deserialize_with = "or_default")]
    observation: Observation,
    metrics: Option<Metrics>,
}

#[derive(Deserialize)]
struct Call {
    #[serde(default)]
    tool_call_id: String,
    function_name: String,
    #[serde(default)]
    arguments: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Observation {
    results: Vec<ObservationResult>,
}

#[derive(Deserialize)]
struct ObservationResult {
    source_call_id: Option<String>,
    #[serde(default)]
    content: Text,
}

/// The usage of one step or of the entire run. The prompt tokens include the cached tokens.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Metrics {
    #[serde(alias = "total_prompt_tokens", deserialize_with = "or_default")]
    prompt_tokens: u64,
    #[serde(alias = "total_cached_tokens", deserialize_with = "or_default")]
    cached_tokens: u64,
    #[serde(alias = "total_completion_tokens", deserialize_with = "or_default")]
    completion_tokens: u64,
    #[serde(alias = "total_cost_usd")]
    cost_usd: Option<f64>,
}

impl Metrics {
    fn usage(&self, model: Option<String>) -> Usage {
        let tokens =
            Tokens::from_prompt(self.prompt_tokens, self.cached_tokens, 0, self.completion_tokens);
        Usage::new(model, tokens).with_cost(self.cost_usd)
    }
}

impl Decoder for TrajectoryDecoder {
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        let Document { agent, steps, final_metrics } = serde_json::from_slice(json)?;
        events.push(Kind::SessionStart(SessionStart::new(agent.name, None)).into());
        for step in steps {
            let event = |kind| Event::new(kind, step.timestamp.0);
            match step.source.as_str() {
                "user" => events.push(event(Event::prompt(step.message.0).kind)),
                "agent" => {
                    let usage = step.metrics.map(|metrics| {
                        metrics.usage(step.model_name.or_else(|| agent.model_name.clone()))
                    });
                    let tool_calls = step.tool_calls.len().try_into().unwrap_or(u32::MAX);
                    events.push(event(Kind::ModelReply(ModelReply::new(
                        step.message.0,
                        tool_calls,
                        usage,
                    ))));
                    events.extend(
                        calls_and_results(step.tool_calls, step.observation.results)
                            .into_iter()
                            .map(event),
                    );
                }
                _ => {}
            }
        }
        let total = final_metrics.map(|metrics| metrics.usage(agent.model_name));
        events.push(Kind::SessionEnd(SessionEnd::new(total)).into());
        Ok(())
    }
}

/// Puts each call before its result. A result without a call id is matched by position.
fn calls_and_results(calls: Vec<Call>, results: Vec<ObservationResult>) -> Vec<Kind> {
    let mut named = BTreeMap::new();
    let mut unnamed = VecDeque::new();
    for ObservationResult { source_call_id, content } in results {
        match source_call_id {
            Some(id) => drop(named.insert(id, content)),
            None => unnamed.push_back(content),
        }
    }
    let mut kinds = Vec::new();
    for Call { tool_call_id: id, function_name, arguments } in calls {
        let result = named
            .remove(&id)
            .or_else(|| unnamed.pop_front())
            .map(|Text(text)| parse_observation(&id, &text));
        kinds.push(Kind::ToolCall(ToolCall::new(id, function_name, arguments)));
        kinds.extend(result.map(Kind::ToolResult));
    }
    kinds
}
