//! Reads the agent's to-do list from the calls that write it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::event::{Plan, PlanStep, StepStatus, ToolCall};
use crate::text::one_line;

const MAX_STEPS: usize = 100;
const MAX_STEP: usize = 200;

/// The to-do list of a client that changes one task at a time. Tasks are numbered from 1.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tasks(Vec<PlanStep>);

impl Tasks {
    /// Returns the list after a call, if the call changes it.
    pub(super) fn apply(&mut self, call: &ToolCall) -> Option<Plan> {
        let input = &call.input;
        match call.tool.as_str() {
            "TodoWrite" | "write_todos" | "update_plan" => {
                let entries = input.get("todos").or_else(|| input.get("plan"))?.as_array()?;
                return Some(Plan {
                    steps: entries.iter().take(MAX_STEPS).filter_map(step).collect(),
                });
            }
            "TaskCreate" if self.0.len() < MAX_STEPS => self.0.push(step(input)?),
            "TaskUpdate" => {
                let number: usize = input.get("taskId")?.as_str()?.parse().ok()?;
                self.0.get_mut(number.checked_sub(1)?)?.status = status(input)?;
            }
            _ => return None,
        }
        Some(Plan { steps: self.0.clone() })
    }
}

fn step(entry: &Value) -> Option<PlanStep> {
    let text = ["content", "step", "subject", "description"]
        .iter()
        .find_map(|key| entry.get(key)?.as_str())?;
    Some(PlanStep { text: one_line(text, MAX_STEP), status: status(entry).unwrap_or_default() })
}

fn status(entry: &Value) -> Option<StepStatus> {
    Some(match entry.get("status")?.as_str()? {
        "in_progress" => StepStatus::InProgress,
        "completed" | "cancelled" | "deleted" => StepStatus::Done,
        _ => StepStatus::Pending,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_client_gives_the_same_plan() {
        let mut tasks = Tasks::default();
        let mut apply = |tool, input| tasks.apply(&ToolCall::new("", tool, input));
        let expected = Some(Plan {
            steps: vec![PlanStep { text: "Fix it".to_owned(), status: StepStatus::InProgress }],
        });
        assert_eq!(
            apply("TodoWrite", json!({"todos": [{"content": "Fix it", "status": "in_progress"}]})),
            expected
        );
        assert_eq!(
            apply("update_plan", json!({"plan": [{"step": "Fix it", "status": "in_progress"}]})),
            expected
        );
        assert_eq!(
            apply(
                "write_todos",
                json!({"todos": [{"description": "Fix it", "status": "in_progress"}]})
            ),
            expected
        );
        apply("TaskCreate", json!({"subject": "Fix it", "description": "At length"}));
        assert_eq!(apply("TaskUpdate", json!({"taskId": "1", "status": "in_progress"})), expected);
        assert_eq!(apply("TaskUpdate", json!({"taskId": "7", "status": "completed"})), None);
    }
}
