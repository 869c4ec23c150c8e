use fusebox_sdk::{Action, Event, Finding, Kind, Policy, Rule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DEPLOY: Rule = Rule::new("friday-deploy", "A command deploys on a Friday, in UTC.");
const DAY_MILLISECONDS: u64 = 24 * 60 * 60 * 1000;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// A command deploys if its program or an argument is one of these.
    words: Vec<String>,
    /// The number of attempts that halts the run.
    max_attempts: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { words: vec!["deploy".to_owned()], max_attempts: 3 }
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct State {
    attempts: u32,
}

impl Policy for Settings {
    type State = State;
    const RULES: &[Rule] = &[DEPLOY];
    const EVENTS: &[Kind] = &[Kind::ToolCall, Kind::Prompt, Kind::Resume];

    fn evaluate(&self, state: &mut State, event: &Event) -> Vec<Finding> {
        if event.is_fresh_start() {
            state.attempts = 0;
        }
        // Day 0 of the Unix epoch was a Thursday.
        let is_friday = event.time().is_some_and(|time| time / DAY_MILLISECONDS % 7 == 1);
        let deploys = event.commands().iter().any(|command| {
            let has = |word: &String| command.program == *word || command.arguments.contains(word);
            self.words.iter().any(has)
        });
        if !(is_friday && deploys) {
            return Vec::new();
        }
        state.attempts += 1;
        let action = if state.attempts < self.max_attempts { Action::Deny } else { Action::Halt };
        let message = format!("attempt {} to deploy on a Friday", state.attempts);
        vec![DEPLOY.finding(action, message, "Tell the user that the deploy must wait until Monday.")]
    }
}

fusebox_sdk::export_policy!(Settings);
