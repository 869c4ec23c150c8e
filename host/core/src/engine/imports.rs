//! The host functions that a policy can call.

use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::Resource;

use super::bindings::{events, ledger, log, notices, workspace};
use super::counters::{Counters, Query, misuse};
use super::file_reads::FileReader;
use super::limits::Limits;
use super::log::Log;
use super::meter::Meter;
use crate::event::{Access, Edit, Effects, Event, Fingerprint, Kind, SessionContext};
use crate::ledger::{MICRO_USD, UNPRICED_TOKENS};

/// The size that a list item counts for in addition to its text, because copying it allocates.
const ITEM_OVERHEAD_BYTES: usize = 256;

type Handle = Resource<events::Event>;

/// What a policy can access during one call. `describe` and `validate` get the default.
#[derive(Default)]
pub(super) struct Inputs {
    pub(super) event: Option<Arc<Event>>,
    pub(super) context: Arc<SessionContext>,
    pub(super) reader: FileReader,
    /// This is `None` unless the policy has declared the capability.
    pub(super) counters: Option<Counters>,
}

/// The data of one store, which lives for one call.
pub(super) struct Host {
    pub(super) inputs: Inputs,
    pub(super) meter: Meter,
    pub(super) log: Log,
    /// The rule and the message of each notice.
    pub(super) notices: Vec<(String, String)>,
    random_count: u64,
}

impl Host {
    pub(super) fn new(limits: Limits, inputs: Inputs) -> Self {
        let (meter, log) = (Meter::new(limits), Log::default());
        Self { inputs, meter, log, notices: Vec::new(), random_count: 0 }
    }

    /// Counts a call to the ledger, and returns the policy's counters.
    fn counters(&mut self) -> Result<&mut Counters> {
        self.meter.count_host_call(0)?;
        let counters = self.inputs.counters.as_mut();
        let counters = counters
            .ok_or_else(|| misuse("it used the ledger without declaring that capability"))?;
        counters.count_call()?;
        Ok(counters)
    }

    /// Returns the event's time, or the Unix epoch if it has none.
    pub(super) fn time(&self) -> jiff::Timestamp {
        self.inputs.event.as_ref().and_then(|event| event.time).unwrap_or_default()
    }

    /// Returns the next number of a pseudorandom sequence that is the same in every call.
    pub(super) fn next_random(&mut self) -> u64 {
        self.random_count += 1;
        Fingerprint::of(self.random_count.to_le_bytes()).0
    }

    /// Reads a value from the event, and counts a host call that copies `size` bytes.
    fn read_event<T: Default>(
        &mut self,
        read: impl FnOnce(&Event) -> T,
        size: impl FnOnce(&T) -> usize,
    ) -> Result<T> {
        let value = self.inputs.event.as_deref().map(read).unwrap_or_default();
        self.meter.count_host_call(size(&value))?;
        Ok(value)
    }

    fn read_optional<T>(
        &mut self,
        read: impl FnOnce(&Event) -> Option<T>,
        size: impl FnOnce(&T) -> usize,
    ) -> Result<Option<T>> {
        self.read_event(read, |value| value.as_ref().map_or(0, size))
    }

    fn read_list<Item, WitItem: for<'a> From<&'a Item>>(
        &mut self,
        read: impl FnOnce(&Event) -> Option<&Vec<Item>>,
        size: impl Fn(&WitItem) -> usize,
    ) -> Result<Vec<WitItem>> {
        self.read_event(
            |event| read(event).into_iter().flatten().map(WitItem::from).collect(),
            |items: &Vec<WitItem>| items.iter().map(|item| ITEM_OVERHEAD_BYTES + size(item)).sum(),
        )
    }
}

fn effects(event: &Event) -> Option<&Effects> {
    event.call().map(|call| &call.effects)
}

fn list_size(texts: &[String]) -> usize {
    texts.iter().map(|text| ITEM_OVERHEAD_BYTES + text.len()).sum()
}

fn optional_size(text: Option<&String>) -> usize {
    text.map_or(0, String::len)
}

/// Returns the payload of an event if it is of the given kind.
macro_rules! payload {
    ($event:expr, $kind:ident) => {
        match &$event.kind {
            Kind::$kind(payload) => Some(payload),
            _ => None,
        }
    };
}

/// Returns all the edits of one file, or `None` if any of them are unknown.
fn file_edits(event: &Event, path: &str) -> Option<Vec<events::Edit>> {
    let writes = effects(event).into_iter().flat_map(|effects| &effects.files);
    let writes =
        writes.filter(|file| file.access == Access::Write).map(|file| (&file.path, &file.edits));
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
        self.read_event(|event| event.kind.name().to_owned(), String::len)
    }

    fn time(&mut self, _: Handle) -> Result<Option<u64>> {
        self.read_optional(|event| event.time?.as_millisecond().try_into().ok(), |_| 0)
    }

    fn subagent(&mut self, _: Handle) -> Result<Option<String>> {
        self.read_optional(|event| event.subagent.clone(), String::len)
    }

    fn text(&mut self, _: Handle) -> Result<String> {
        self.read_event(|event| event.text().to_owned(), String::len)
    }

    fn context(&mut self, _: Handle) -> Result<events::Context> {
        let context = &*self.inputs.context;
        self.meter.count_host_call(serde_json::to_vec(context)?.len())?;
        Ok(context.into())
    }

    fn session(&mut self, _: Handle) -> Result<Option<events::Session>> {
        let read = |event: &Event| {
            let start = payload!(event, SessionStart)?;
            Some(events::Session { agent: start.agent.clone(), workspace: start.workspace.clone() })
        };
        self.read_optional(read, |session| {
            session.agent.len() + optional_size(session.workspace.as_ref())
        })
    }

    fn prompt(&mut self, _: Handle) -> Result<Option<events::Prompt>> {
        self.read_optional(
            |event| {
                payload!(event, Prompt).map(|_| events::Prompt { from_person: event.starts_turn() })
            },
            |_| 0,
        )
    }

    fn goal(&mut self, _: Handle) -> Result<Option<events::Goal>> {
        let text_size = self.inputs.event.as_ref().map_or(0, |event| event.text().len());
        let read = |event: &Event| {
            let goal = payload!(event, Goal)?;
            let fingerprint = Fingerprint::from_prose(&goal.text).unwrap_or_default().0;
            Some(events::Goal { fingerprint, task_id: goal.task_id.clone() })
        };
        self.read_optional(read, |goal| text_size + optional_size(goal.task_id.as_ref()))
    }

    fn reply(&mut self, _: Handle) -> Result<Option<events::Reply>> {
        let text_size = self.inputs.event.as_ref().map_or(0, |event| event.text().len());
        let read = |event: &Event| {
            let reply = payload!(event, ModelReply)?;
            let fingerprint = Fingerprint::from_prose(&reply.text).map(|fingerprint| fingerprint.0);
            Some(events::Reply {
                fingerprint,
                tool_calls: reply.tool_calls,
                malformed: reply.malformed,
            })
        };
        self.read_optional(read, |_| text_size)
    }

    fn usage(&mut self, _: Handle) -> Result<Option<events::Usage>> {
        self.read_optional(
            |event| event.usage().map(events::Usage::from),
            |usage| optional_size(usage.model.as_ref()),
        )
    }

    fn call(&mut self, _: Handle) -> Result<Option<events::Call>> {
        let read = |event: &Event| {
            let id = payload!(event, ToolCall)
                .map(|call| &call.id)
                .or(payload!(event, ToolResult).map(|result| &result.id))?;
            Some(events::Call::new(id, event.call()?))
        };
        self.read_optional(read, |call| call.id.len() + call.tool.len() + call.summary.len())
    }

    fn input(&mut self, _: Handle) -> Result<Option<String>> {
        self.read_optional(
            |event| payload!(event, ToolCall).map(|call| call.input.to_string()),
            String::len,
        )
    }

    fn files(&mut self, _: Handle) -> Result<Vec<events::FileEffect>> {
        self.read_list(
            |event| Some(&effects(event)?.files),
            |file: &events::FileEffect| file.path.resolved.len(),
        )
    }

    fn commands(&mut self, _: Handle) -> Result<Vec<events::Command>> {
        self.read_list(
            |event| Some(&effects(event)?.commands),
            |command: &events::Command| list_size(&command.arguments),
        )
    }

    fn connections(&mut self, _: Handle) -> Result<Vec<events::Connection>> {
        let size = |connection: &events::Connection| optional_size(connection.host.as_ref());
        self.read_list(|event| Some(&effects(event)?.connections), size)
    }

    fn opaque(&mut self, _: Handle) -> Result<Vec<events::Opaque>> {
        self.read_list(
            |event| Some(&effects(event)?.opaque),
            |opaque: &events::Opaque| opaque.cause.len(),
        )
    }

    fn secret_uses(&mut self, _: Handle) -> Result<Vec<events::SecretUse>> {
        self.read_list(
            |event| Some(&effects(event)?.secrets),
            |secret: &events::SecretUse| secret.source.len() + optional_size(secret.host.as_ref()),
        )
    }

    fn repository(&mut self, _: Handle, path: String) -> Result<Option<String>> {
        let read = |event: &Event| {
            let mut files = effects(event)?.files.iter().filter(|file| file.path.resolved == path);
            files.find_map(|file| file.repository.clone())
        };
        self.read_optional(read, String::len)
    }

    fn edits(&mut self, _: Handle, path: String) -> Result<Option<Vec<events::Edit>>> {
        let size = |edit: &events::Edit| {
            ITEM_OVERHEAD_BYTES + optional_size(edit.before.as_ref()) + edit.after.len()
        };
        self.read_event(
            |event| file_edits(event, &path),
            |edits| path.len() + edits.iter().flatten().map(size).sum::<usize>(),
        )
    }

    fn tool_result(&mut self, _: Handle) -> Result<Option<events::ToolResult>> {
        self.read_optional(|event| payload!(event, ToolResult).map(events::ToolResult::from), |_| 0)
    }

    fn changes(&mut self, _: Handle) -> Result<Vec<events::Change>> {
        self.read_list(
            |event| Some(&payload!(event, FilesChanged)?.changes),
            |change: &events::Change| change.path.resolved.len(),
        )
    }

    fn check(&mut self, _: Handle) -> Result<Option<events::Check>> {
        let size = |check: &events::Check| {
            check.command.len() + check.error.len() + list_size(&check.failing_tests)
        };
        self.read_optional(|event| payload!(event, CheckResult).map(events::Check::from), size)
    }

    fn plan(&mut self, _: Handle) -> Result<Vec<events::PlanStep>> {
        self.read_list(
            |event| Some(&payload!(event, Plan)?.steps),
            |step: &events::PlanStep| step.text.len(),
        )
    }

    fn compaction(&mut self, _: Handle) -> Result<Option<events::Compaction>> {
        self.read_optional(
            |event| Some(events::Compaction { automatic: !payload!(event, Compaction)?.manual }),
            |_| 0,
        )
    }

    fn finish(&mut self, _: Handle) -> Result<Option<events::Finish>> {
        self.read_optional(
            |event| payload!(event, FinishAttempt).map(events::Finish::from),
            |finish| list_size(&finish.background_tasks) + list_size(&finish.told),
        )
    }

    fn lost_work(&mut self, _: Handle) -> Result<Option<events::LostWork>> {
        let read = |event: &Event| {
            let at_finish = payload!(event, FinishAttempt).map(|finish| &finish.lost_work);
            let work = at_finish.or(payload!(event, Prompt).map(|prompt| &prompt.lost_work))?;
            work.as_ref().map(events::LostWork::from)
        };
        self.read_optional(read, |work| {
            work.files.iter().map(|file| ITEM_OVERHEAD_BYTES + file.path.resolved.len()).sum()
        })
    }

    fn verification(&mut self, _: Handle) -> Result<Option<events::Verification>> {
        let size = |verification: &events::Verification| {
            let changed = verification.test_changes.iter().map(|change| &change.path);
            let paths =
                changed.chain(verification.runner_detections.iter().map(|found| &found.path));
            paths.map(|path| ITEM_OVERHEAD_BYTES + path.resolved.len()).sum::<usize>()
                + list_size(&verification.failing_tests)
                + verification.reason.len()
        };
        self.read_optional(
            |event| payload!(event, Verification).map(events::Verification::from),
            size,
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

impl notices::Host for Host {
    fn send(&mut self, rule: String, message: String) -> Result<()> {
        self.meter.count_host_call(rule.len() + message.len())?;
        self.meter.count_notice(rule.len() + message.len())?;
        self.notices.push((rule, message));
        Ok(())
    }
}

impl ledger::Host for Host {
    fn add(&mut self, scope: String, name: String, amount: i32) -> Result<()> {
        Ok(self.counters()?.add(&scope, &name, amount)?)
    }

    fn reset(&mut self, scope: String, name: String) -> Result<()> {
        Ok(self.counters()?.reset(&scope, &name)?)
    }

    fn total(&mut self, scope: String, name: String, since: u64) -> Result<i64> {
        Ok(self.counters()?.total(Query { scope, name, since, host: false })?)
    }

    #[expect(clippy::cast_precision_loss, reason = "nine billion dollars are still exact")]
    fn spent(&mut self, scope: String, since: u64) -> Result<ledger::Spend> {
        let counters = self.counters()?;
        let mut total = |name: &str| {
            counters.total(Query { scope: scope.clone(), name: name.to_owned(), since, host: true })
        };
        Ok(ledger::Spend {
            usd: total(MICRO_USD)? as f64 / 1e6,
            unpriced_tokens: total(UNPRICED_TOKENS)?.unsigned_abs(),
        })
    }
}

impl workspace::Host for Host {
    fn read(&mut self, path: String) -> Result<Result<Vec<u8>, workspace::ReadError>> {
        let value = self.inputs.reader.read(&path);
        self.meter.count_host_call(path.len() + value.as_ref().map_or(0, Vec::len))?;
        Ok(value)
    }
}
