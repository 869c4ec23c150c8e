//! Runs Rego policies with the Regorus interpreter.

mod calls;
mod input;
mod mapping;
#[cfg(test)]
mod tests;
mod time;

use std::collections::BTreeMap;

use anyhow::Context;
use fusebox_sdk::{Event, Finding, Kind, Policy, Rule, SettingsError};
use regorus::Engine;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::mapping::Mapping;

const MESSAGE: Rule = Rule::new("message", "One of your Rego rules has produced a message.")
    .governed_by(&["query", "mapping"]);

/// The policy evaluates `query` for each event, and turns the messages in the result into findings.
/// By default, those are the sets `steer`, `ask`, `deny` and `halt` in `package fusebox`. The value
/// of a rule named `state` becomes `input.state` at the session's next event.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Rego {
    /// The `.rego` files, and any `.json` files with data, relative to the configuration file.
    #[schemars(with = "Vec<String>", extend("default" = []))]
    files: BTreeMap<String, String>,
    /// The query to evaluate.
    query: String,
    /// For each action, the paths in the query's result that hold its messages. `.` is the whole
    /// result, and `not PATH` gives a finding unless the value is true. By default, each action has
    /// the path of its own name.
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    mapping: Option<Mapping>,
    /// The kinds of event to evaluate.
    events: Vec<String>,
    /// Whether the files have the syntax from before OPA 1.0.
    v0_compatible: bool,
}

impl Default for Rego {
    fn default() -> Self {
        Self {
            files: BTreeMap::new(),
            query: "data.fusebox".to_owned(),
            mapping: None,
            events: vec![Kind::ToolCall.as_str().to_owned()],
            v0_compatible: false,
        }
    }
}

impl Policy for Rego {
    type State = Option<Value>;
    const RULES: &[Rule] = &[MESSAGE];
    const EVENTS: &[Kind] = &[
        Kind::SessionStart,
        Kind::Prompt,
        Kind::Goal,
        Kind::ModelReply,
        Kind::Usage,
        Kind::ToolCall,
        Kind::ToolResult,
        Kind::FilesChanged,
        Kind::CheckResult,
        Kind::FinishAttempt,
        Kind::Resume,
    ];

    fn evaluate(&self, state: &mut Option<Value>, event: &Event) -> Vec<Finding> {
        let kind = event.kind();
        if self.events.iter().all(|name| name != kind.as_str()) {
            return Vec::new();
        }
        let result = self
            .query(event, state.as_ref())
            .unwrap_or_else(|error| fusebox_sdk::fail(&describe(&error)));
        if let Some(next) = result.get("state") {
            *state = Some(next.clone());
        }
        self.mapping.as_ref().unwrap_or(&Mapping::by_name()).findings(&MESSAGE, &result)
    }

    fn validate(&self) -> Result<(), SettingsError> {
        let known: Vec<_> = Self::EVENTS.iter().map(|kind| kind.as_str()).collect();
        if let Some(name) = self.events.iter().find(|name| !known.contains(&name.as_str())) {
            let message =
                format!("unknown event `{name}`, expected one of `{}`", known.join("`, `"));
            return Err(SettingsError::new("events", message));
        }
        let in_files = |error| SettingsError::new("files", describe(&error));
        let mut engine = self.engine(0).map_err(in_files)?;
        if engine.get_modules().is_empty() {
            return Err(SettingsError::new("files", "expected at least one `.rego` file"));
        }
        calls::check(&mut engine, &self.query).map_err(in_files)?;
        // The interpreter looks for unsafe variables when it first evaluates something.
        engine.eval_query("true".to_owned(), false).map_err(in_files)?;
        engine
            .eval_query(self.query.clone(), false)
            .map_err(|error| SettingsError::new("query", describe(&error)))?;
        mapping::check_paths(&mut engine, &self.query, self.mapping.as_ref())
    }
}

impl Rego {
    /// `now` is the time that `time.now_ns` returns, in milliseconds.
    fn engine(&self, now: u64) -> anyhow::Result<Engine> {
        let mut engine = Engine::new();
        engine.set_rego_v0(self.v0_compatible);
        // As in OPA, a built-in that gets the wrong type of value is undefined.
        engine.set_strict_builtin_errors(false);
        engine.set_gather_prints(true);
        time::register(&mut engine, now)?;
        engine.add_extension(
            "json.marshal".to_owned(),
            1,
            Box::new(|arguments: Vec<_>| marshal(&arguments)),
        )?;
        for (path, text) in &self.files {
            if path.rsplit('.').next() == Some("json") {
                engine
                    .add_data_json(text)
                    .with_context(|| format!("{path} is not a JSON object"))?;
            } else {
                engine
                    .add_policy(path.clone(), text.clone())
                    .map_err(|error| self.with_syntax_hint(error, text))?;
            }
        }
        Ok(engine)
    }

    fn with_syntax_hint(&self, error: anyhow::Error, text: &str) -> anyhow::Error {
        let mut old = Engine::new();
        old.set_rego_v0(true);
        if !self.v0_compatible && old.add_policy(String::new(), text.to_owned()).is_ok() {
            return error
                .context("this is the syntax from before OPA 1.0; set `v0_compatible = true`");
        }
        error
    }

    /// Returns the query's value, which is null if it is undefined.
    fn query(&self, event: &Event, state: Option<&Value>) -> anyhow::Result<Value> {
        let mut engine = self.engine(event.time().unwrap_or(0))?;
        engine.set_input(serde_json::from_value(input::document(event, state))?);
        let results = engine.eval_query(self.query.clone(), false)?.result;
        engine.take_prints()?.iter().for_each(|line| fusebox_sdk::log(line));
        let value = results
            .first()
            .and_then(|result| result.expressions.first())
            .map(|expression| &expression.value);
        Ok(serde_json::to_value(value.filter(|value| **value != regorus::Value::Undefined))?)
    }
}

/// Unlike the interpreter's own function, this escapes the characters that OPA does.
fn marshal(arguments: &[regorus::Value]) -> anyhow::Result<regorus::Value> {
    let json = serde_json::to_string(&arguments.first())?;
    Ok(json.replace('&', r"\u0026").replace('<', r"\u003c").replace('>', r"\u003e").into())
}

/// Puts an error on one line. The interpreter quotes the source below the position.
fn describe(error: &anyhow::Error) -> String {
    let text = format!("{error:#}");
    let is_quote = |line: &&str| {
        line.split_once('|')
            .is_some_and(|(margin, _)| margin.chars().all(|c| c.is_ascii_digit() || c == ' '))
    };
    let lines = text.lines().filter(|line| !is_quote(line));
    let words =
        lines.flat_map(str::split_whitespace).filter(|word| !["-->", "error:"].contains(word));
    words.collect::<Vec<_>>().join(" ")
}

fusebox_sdk::export_policy!(Rego);
