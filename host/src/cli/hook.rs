//! `fusebox hook`. Whatever goes wrong, it prints one reply and nothing else, and exits with 0.

use std::io::{self, IsTerminal, Read, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{panic, process, thread};

use anyhow::Context;
use clap::Args;

use super::{ConfigChoice, Exit, one_of};
use crate::agents::Agent;
use crate::agents::hook::{Hook as ClientHook, MAX_PAYLOAD_BYTES, Moment, Payload};
use crate::session::live::{self, HeadStart, Invocation, Response};

const DEADLINE_SECONDS: u64 = 20;

#[derive(Args)]
pub(super) struct Hook {
    /// The client that runs the hook
    #[arg(value_parser = one_of::<Agent, _>(Agent::ALL.map(Agent::as_str)))]
    agent: Agent,
    /// The client's name for the event, so that even unreadable input gets the right answer
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Refuse the call if there is no decision by then
    #[arg(long, value_name = "SECONDS", default_value_t = DEADLINE_SECONDS)]
    deadline: u64,
    /// The supervised run that wired this hook
    #[arg(long, hide = true)]
    run: Option<String>,

    #[command(flatten)]
    config: ConfigChoice,
}

/// The event that is being answered, once that is known.
static EVENT: OnceLock<String> = OnceLock::new();
/// Whether the client has its answer. The work, a panic and the deadline may race to give it.
static ANSWERED: Mutex<bool> = Mutex::new(false);

/// How much longer than its deadline the hook may take, because it runs the check.
static EXTRA_SECONDS: AtomicU64 = AtomicU64::new(0);

impl Hook {
    /// Spares the command that `init` installs the building of a parser.
    pub(super) fn from_arguments() -> Option<Self> {
        let words: Vec<_> = std::env::args_os().skip(1).collect();
        let words: Option<Vec<_>> = words.iter().map(|word| word.to_str()).collect();
        let (agent, event) = match *words?.as_slice() {
            ["hook", agent] => (agent, None),
            ["hook", agent, "--event", event] if !event.starts_with('-') => {
                (agent, Some(event.to_owned()))
            }
            _ => return None,
        };
        let agent = Agent::ALL.into_iter().find(|known| known.as_str() == agent)?;
        Some(Self {
            agent,
            event,
            deadline: DEADLINE_SECONDS,
            run: None,
            config: ConfigChoice::default(),
        })
    }

    pub(super) fn run(self) -> Exit {
        let (agent, deadline) = (self.agent, self.deadline);
        if let Some(event) = &self.event {
            EVENT.get_or_init(|| event.clone());
        }
        panic::set_hook(Box::new(move |panic| fail(agent, &format!("it {panic}"))));
        grow_heaps_in_large_steps();
        // The first thread to start gets the idle core.
        let head_start = HeadStart::take();
        let watchdog = thread::Builder::new().spawn(move || {
            thread::sleep(Duration::from_secs(deadline));
            thread::sleep(Duration::from_secs(EXTRA_SECONDS.load(Ordering::Relaxed)));
            fail(agent, &format!("it reached no decision in {deadline} seconds"));
        });
        // Analysing a command asks this. It means reading the process's mappings, which are still few.
        stacker::remaining_stack();
        let started = watchdog.and(head_start).context("cannot start a thread");
        if let Err(error) = started.and_then(|head_start| self.answer(head_start)) {
            fail(agent, &format!("{error:#}"));
        }
        Exit::Fine
    }

    fn answer(&self, head_start: HeadStart) -> anyhow::Result<()> {
        let mut input = read_input()?;
        let parsed = Payload::parse(&mut input);
        let stated = parsed.as_ref().map_or_else(
            |_| Payload::salvage_event_name(&input),
            |payload| Some(&payload.hook_event_name),
        );
        let stated = stated
            .filter(|name| !name.is_empty())
            .map(|name| EVENT.get_or_init(|| name.to_owned()));
        let (stated, payload) = (stated.or(EVENT.get()), parsed?);
        let name = stated.context("the hook's input has no `hook_event_name`")?;

        let client = self.agent.client();
        if let Some(hook) =
            client.hooks().iter().find(|hook| hook.name == name && !client.is_idle(hook, &payload))
        {
            let invocation = Invocation {
                agent: self.agent,
                hook,
                run: self.run.as_deref(),
                named_config: &|| self.config.named(),
                extend_deadline: &|time| EXTRA_SECONDS.store(time.as_secs(), Ordering::Relaxed),
            };
            send(self.agent, hook, &live::respond(&invocation, payload, head_start)?);
        }
        Ok(())
    }
}

/// Left alone, glibc grows a thread's heap by a system call for each page, which stalls the other threads.
fn grow_heaps_in_large_steps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "there is no other way to ask")]
    // SAFETY: it takes no pointer, and no other thread has been started.
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, 1 << 20);
    }
}

fn read_input() -> anyhow::Result<Vec<u8>> {
    let mut input = Vec::new();
    io::stdin()
        .lock()
        .take(MAX_PAYLOAD_BYTES as u64 + 1)
        .read_to_end(&mut input)
        .context("cannot read the hook's input")?;
    Ok(input)
}

/// Returns unless a client ran a hook with wrong arguments. The usual exit code would tell that
/// client to block a prompt, or to go round again at a finish.
pub(super) fn answer_misuse(error: &clap::Error) {
    let words: Vec<_> = std::env::args_os().skip(1).take(2).collect();
    let is_named = |agent: &Agent| words == ["hook", agent.as_str()];
    let Some(agent) = Agent::ALL.into_iter().find(is_named) else { return };
    if error.use_stderr()
        && !io::stdin().is_terminal()
        && let Some(name) = Payload::salvage_event_name(&read_input().unwrap_or_default())
    {
        EVENT.get_or_init(|| name.to_owned());
        fail(agent, error.to_string().lines().next().unwrap_or_default());
    }
}

fn fail(agent: Agent, cause: &str) {
    // With no word of which event this is, it may be a call.
    let is_this = |hook: &&ClientHook| {
        EVENT.get().map_or(hook.moment == Moment::BeforeTool, |name| hook.name == name)
    };
    if let Some(hook) = agent.client().hooks().iter().find(is_this) {
        send(agent, hook, &Response::to_failure(hook, cause));
    }
    process::exit(0);
}

fn send(agent: Agent, hook: &ClientHook, response: &Response) {
    let answer = agent.client().answer(hook, &response.reply);
    let mut answered = ANSWERED.lock().unwrap_or_else(PoisonError::into_inner);
    if std::mem::replace(&mut *answered, true) {
        return;
    }
    // If the client isn't listening, there is nobody to tell.
    if !answer.is_empty() {
        writeln!(io::stdout(), "{}", serde_json::Value::Object(answer)).ok();
    }
    if let Some((client, reason)) = &response.interrupt {
        client.interrupt(reason).ok();
    }
}
