//! Tells a prompt that the user typed from one that the client scheduled.
//!
//! The two have the same payload. Only the prompt's row in the transcript differs, and the client
//! writes that row after the hook. So a prompt that may be scheduled is deferred to the next hook.

use std::collections::VecDeque;
use std::path::Path;

use fusebox_core::event::{Event, Fingerprint, Kind, Prompt, ResultTag, ToolCall};
use fusebox_core::facts::Tracker;
use fusebox_core::queue::push_bounded;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::row::Row;
use super::text::{TaskNotification, is_synthetic};
use crate::agents::hook::{HookContext, Payload, find_last_row, read_tail};

const SCHEDULING_TOOLS: [&str; 2] = ["CronCreate", "ScheduleWakeup"];
/// The project's file of jobs that outlive their session.
const DURABLE_JOBS: &str = ".claude/scheduled_tasks.json";
const MAX_REMEMBERED_PROMPTS: usize = 64;
/// The length of the end of a background check's output that is read for its summary.
const OUTPUT_TAIL_BYTES: u64 = 1 << 20;

/// What is known about a session's scheduled prompts. It holds no text, which may contain secrets.
///
/// The names in JSON are part of the journal's format.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Schedule {
    /// The prompts of the jobs that the session has had.
    jobs: VecDeque<Fingerprint>,
    /// The prompts that the transcript has shown to be scheduled.
    confirmed: VecDeque<Fingerprint>,
    deferred: Option<DeferredPrompt>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct DeferredPrompt {
    id: String,
    text: Fingerprint,
}

impl Schedule {
    pub(super) fn record_call(&mut self, call: &ToolCall) {
        if SCHEDULING_TOOLS.contains(&call.tool.as_str()) {
            self.record_job(&call.input);
        }
    }

    /// Records the waiting jobs, if the payload lists them.
    pub(super) fn record_waiting_jobs(&mut self, payload: &Payload) {
        payload.session_crons.as_array().into_iter().flatten().for_each(|job| self.record_job(job));
    }

    /// Returns the prompt if its origin is known now, and defers it otherwise.
    pub(super) fn submit(
        &mut self,
        prompt: Prompt,
        payload: &Payload,
        context: &HookContext,
    ) -> Option<Prompt> {
        let text = Fingerprint::of(&prompt.text);
        // A job that repeats during a halt is refused at once, so that it costs no more requests.
        if prompt.synthetic || (context.is_halted && self.confirmed.contains(&text)) {
            return Some(Prompt::new(prompt.text, true));
        }
        let has_durable_jobs = || {
            let cwd = Path::new(payload.cwd.as_deref().unwrap_or_default());
            cwd.ancestors().any(|dir| dir.join(DURABLE_JOBS).exists())
        };
        match payload.prompt_id.as_str() {
            Some(id) if context.is_halted || !self.jobs.is_empty() || has_durable_jobs() => {
                self.deferred = Some(DeferredPrompt { id: id.to_owned(), text });
                None
            }
            _ => Some(Prompt::new(prompt.text, self.jobs.contains(&text))),
        }
    }

    /// Returns the deferred prompt. If it has no row, it is scheduled if a job has the same text.
    pub(super) fn take_deferred(&mut self, transcript: Option<&Path>) -> Option<Prompt> {
        let DeferredPrompt { id, text } = self.deferred.take()?;
        // The other rows of a turn have the prompt's id too, and a scheduled command adds rows that
        // look typed.
        let find = |is_scheduled: bool| {
            find_last_row(transcript?, &id, |json| {
                let row: Row = serde_json::from_slice(json).ok()?;
                let text = row.prompt_text().filter(|_| row.prompt_id.as_ref() == Some(&id))?;
                let is_typed = !row.is_from_client() && !is_synthetic(&text);
                let is_match = if is_scheduled { row.is_scheduled() } else { is_typed };
                is_match.then(|| Prompt::new(text, is_scheduled))
            })
        };
        let prompt = find(true).inspect(|_| remember(&mut self.confirmed, text));
        prompt.or_else(|| find(false)).or_else(|| Some(Prompt::new("", self.jobs.contains(&text))))
    }

    fn record_job(&mut self, job: &Value) {
        let prompt = job.get("prompt").and_then(Value::as_str).unwrap_or_default();
        remember(&mut self.jobs, Fingerprint::of(prompt));
    }
}

/// Returns the results that a prompt reports for checks that ran in the background.
pub(super) fn late_results(prompt: &str, calls: &Tracker) -> Vec<Event> {
    TaskNotification::parse_all(prompt)
        .filter(|notification| calls.running_checks().any(|id| id == notification.result.id))
        .map(|TaskNotification { mut result, output_file }| {
            if let Some(output) = output_file.and_then(|path| read_tail(path, OUTPUT_TAIL_BYTES)) {
                result.output = String::from_utf8_lossy(&output).into_owned();
                result.tags.remove(&ResultTag::UnknownOutput);
            }
            Kind::ToolResult(result).into()
        })
        .collect()
}

fn remember(prompts: &mut VecDeque<Fingerprint>, text: Fingerprint) {
    if !prompts.contains(&text) {
        push_bounded(prompts, text, MAX_REMEMBERED_PROMPTS);
    }
}
