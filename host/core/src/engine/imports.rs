//! Everything that a policy can ask of the host.

use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::Resource;

use super::bindings::{events, log, workspace};
use super::file_reads::Reader;
use super::limits::{Limits, Meter};
use super::log::Log;
use crate::event::{Edit, Effects, Event, Fingerprint, Kind};

/// What an item of a list weighs beside its text: the allocations that copying it takes.
const ITEM_WEIGHT: usize = 256;

type Handle = Resource<events::Event>;

/// The data of one store, which lives for one call.
pub(super) struct Host {
    /// There is none while a policy describes itself, and no handle to ask with either.
    event: Option<Arc<Event>>,
    pub(super) meter: Meter,
    pub(super) log: Log,
    pub(super) reader: Reader,
    numbers_drawn: u64,
}

impl Host {
    pub(super) fn new(limits: Limits, event: Option<Arc<Event>>, reader: Reader) -> Self {
        Self { event, meter: Meter::new(limits), log: Log::default(), reader, numbers_drawn: 0 }
    }

    /// The event's, else the start of the Unix epoch.
    pub(super) fn time(&self) -> jiff::Timestamp {
        self.event.as_ref().and_then(|event| event.time).unwrap_or_default()
    }

    /// What passes for randomness: the same numbers in every call.
    pub(super) fn next_number(&mut self) -> u64 {
        self.numbers_drawn += 1;
        Fingerprint::of(self.numbers_drawn.to_le_bytes()).0
    }

    /// Answers from the event, and charges the call by the bytes that `weigh` finds in the answer.
    fn answer<T: Default>(
        &mut self,
        read: impl FnOnce(&Event) -> T,
        weigh: impl FnOnce(&T) -> usize,
    ) -> Result<T> {
        let answer = self.event.as_deref().map(read).unwrap_or_default();
        self.meter.count_host_call(weigh(&answer))?;
        Ok(answer)
    }

    fn optional<T>(
        &mut self,
        read: impl FnOnce(&Event) -> Option<T>,
        weigh: impl FnOnce(&T) -> usize,
    ) -> Result<Option<T>> {
        self.answer(read, |answer| answer.as_ref().map_or(0, weigh))
    }

    fn list<Ours, Theirs: for<'a> From<&'a Ours>>(
        &mut self,
        read: impl FnOnce(&Event) -> Option<&Vec<Ours>>,
        weigh: impl Fn(&Theirs) -> usize,
    ) -> Result<Vec<Theirs>> {
        self.answer(
            |event| read(event).into_iter().flatten().map(Theirs::from).collect(),
            |items: &Vec<Theirs>| items.iter().map(|item| ITEM_WEIGHT + weigh(item)).sum(),
        )
    }
}

fn effects(event: &Event) -> Option<&Effects> {
    event.call().map(|call| &call.effects)
}

fn weigh_all(texts: &[String]) -> usize {
    texts.iter().map(|text| ITEM_WEIGHT + text.len()).sum()
}

fn weigh_optional(text: Option<&String>) -> usize {
    text.map_or(0, String::len)
}

/// Takes the payload of an event if it is of the given kind.
macro_rules! payload {
    ($event:expr, $kind:ident) => {
        match &$event.kind {
            Kind::$kind(payload) => Some(payload),
            _ => None,
        }
    };
}

/// All the edits of one file, unless some are unknown.
fn edits_of(event: &Event, path: &str) -> Option<Vec<events::Edit>> {
    let writes = effects(event).into_iter().flat_map(|effects| &effects.files);
    let writes = writes
        .filter(|file| file.access == crate::event::Access::Write)
        .map(|file| (&file.path, &file.edits));
    let changes = payload!(event, FilesChanged).into_iter().flat_map(|changed| &changed.changes);
    let all = writes.chain(changes.map(|change| (&change.path, &change.edits)));
    let lists: Vec<&Vec<Edit>> = all
        .filter(|(file, _)| file.resolved == path)
        .map(|(_, edits)| edits.as_ref())
        .collect::<Option<_>>()?;
    (!lists.is_empty()).then(|| lists.into_iter().flatten().map(events::Edit::from).collect())
}

impl events::Host for Host {}

impl events::HostEvent for Host {
    fn kind(&mut self, _: Handle) -> Result<String> {
        self.answer(|event| event.kind.name().to_owned(), String::len)
    }

    fn time(&mut self, _: Handle) -> Result<Option<u64>> {
        self.optional(|event| event.time?.as_millisecond().try_into().ok(), |_| 0)
    }

    fn subagent(&mut self, _: Handle) -> Result<Option<String>> {
        self.optional(|event| event.subagent.clone(), String::len)
    }

    fn text(&mut self, _: Handle) -> Result<String> {
        self.answer(|event| event.text().to_owned(), String::len)
    }

    fn session(&mut self, _: Handle) -> Result<Option<events::Session>> {
        let read = |event: &Event| {
            let start = payload!(event, SessionStart)?;
            Some(events::Session { agent: start.agent.clone(), workspace: start.workspace.clone() })
        };
        self.optional(read, |session| {
            session.agent.len() + weigh_optional(session.workspace.as_ref())
        })
    }

    fn prompt(&mut self, _: Handle) -> Result<Option<events::Prompt>> {
        self.optional(
            |event| {
                payload!(event, Prompt).map(|_| events::Prompt { from_person: event.starts_turn() })
            },
            |_| 0,
        )
    }

    fn goal(&mut self, _: Handle) -> Result<Option<events::Goal>> {
        let text_size = self.event.as_ref().map_or(0, |event| event.text().len());
        let read = |event: &Event| {
            let goal = payload!(event, Goal)?;
            let fingerprint = Fingerprint::of_prose(&goal.text).unwrap_or_default().0;
            Some(events::Goal { fingerprint, task_id: goal.task_id.clone() })
        };
        self.optional(read, |goal| text_size + weigh_optional(goal.task_id.as_ref()))
    }

    fn reply(&mut self, _: Handle) -> Result<Option<events::Reply>> {
        let text_size = self.event.as_ref().map_or(0, |event| event.text().len());
        let read = |event: &Event| {
            let reply = payload!(event, ModelReply)?;
            let fingerprint = Fingerprint::of_prose(&reply.text).map(|fingerprint| fingerprint.0);
            Some(events::Reply {
                fingerprint,
                tool_calls: reply.tool_calls,
                malformed: reply.malformed,
            })
        };
        self.optional(read, |_| text_size)
    }

    fn usage(&mut self, _: Handle) -> Result<Option<events::Usage>> {
        self.optional(
            |event| event.usage().map(events::Usage::from),
            |usage| weigh_optional(usage.model.as_ref()),
        )
    }

    fn call(&mut self, _: Handle) -> Result<Option<events::Call>> {
        let read = |event: &Event| {
            let id = payload!(event, ToolCall)
                .map(|call| &call.id)
                .or(payload!(event, ToolResult).map(|result| &result.id))?;
            Some(events::Call::new(id, event.call()?))
        };
        self.optional(read, |call| call.id.len() + call.tool.len() + call.summary.len())
    }

    fn input(&mut self, _: Handle) -> Result<Option<String>> {
        self.optional(
            |event| payload!(event, ToolCall).map(|call| call.input.to_string()),
            String::len,
        )
    }

    fn files(&mut self, _: Handle) -> Result<Vec<events::FileEffect>> {
        self.list(
            |event| Some(&effects(event)?.files),
            |file: &events::FileEffect| file.path.resolved.len(),
        )
    }

    fn commands(&mut self, _: Handle) -> Result<Vec<events::Command>> {
        self.list(
            |event| Some(&effects(event)?.commands),
            |command: &events::Command| weigh_all(&command.arguments),
        )
    }

    fn connections(&mut self, _: Handle) -> Result<Vec<events::Connection>> {
        let weigh = |connection: &events::Connection| weigh_optional(connection.host.as_ref());
        self.list(|event| Some(&effects(event)?.connections), weigh)
    }

    fn opaque(&mut self, _: Handle) -> Result<Vec<events::Opaque>> {
        self.list(
            |event| Some(&effects(event)?.opaque),
            |opaque: &events::Opaque| opaque.cause.len(),
        )
    }

    fn edits(&mut self, _: Handle, path: String) -> Result<Option<Vec<events::Edit>>> {
        let weigh = |edit: &events::Edit| {
            ITEM_WEIGHT + weigh_optional(edit.before.as_ref()) + edit.after.len()
        };
        self.answer(
            |event| edits_of(event, &path),
            |edits| path.len() + edits.iter().flatten().map(weigh).sum::<usize>(),
        )
    }

    fn tool_result(&mut self, _: Handle) -> Result<Option<events::ToolResult>> {
        self.optional(|event| payload!(event, ToolResult).map(events::ToolResult::from), |_| 0)
    }

    fn changes(&mut self, _: Handle) -> Result<Vec<events::Change>> {
        self.list(
            |event| Some(&payload!(event, FilesChanged)?.changes),
            |change: &events::Change| change.path.resolved.len(),
        )
    }

    fn check(&mut self, _: Handle) -> Result<Option<events::Check>> {
        let weigh = |check: &events::Check| {
            check.command.len() + check.error.len() + weigh_all(&check.failing_tests)
        };
        self.optional(|event| payload!(event, CheckResult).map(events::Check::from), weigh)
    }

    fn plan(&mut self, _: Handle) -> Result<Vec<events::PlanStep>> {
        self.list(
            |event| Some(&payload!(event, Plan)?.steps),
            |step: &events::PlanStep| step.text.len(),
        )
    }

    fn compaction(&mut self, _: Handle) -> Result<Option<events::Compaction>> {
        self.optional(
            |event| Some(events::Compaction { automatic: !payload!(event, Compaction)?.manual }),
            |_| 0,
        )
    }

    fn finish(&mut self, _: Handle) -> Result<Option<events::Finish>> {
        self.optional(
            |event| payload!(event, FinishAttempt).map(events::Finish::from),
            |finish| weigh_all(&finish.background_tasks) + weigh_all(&finish.told),
        )
    }

    fn drop(&mut self, _: Handle) -> Result<()> {
        Ok(())
    }
}

impl log::Host for Host {
    fn write(&mut self, line: String) -> Result<()> {
        self.meter.count_host_call(line.len())?;
        self.log.write(&line);
        Ok(())
    }
}

impl workspace::Host for Host {
    fn read(&mut self, path: String) -> Result<Result<Vec<u8>, workspace::ReadError>> {
        let answer = self.reader.read(&path);
        self.meter.count_host_call(path.len() + answer.as_ref().map_or(0, Vec::len))?;
        Ok(answer)
    }
}
