//! Makes sure that a hook prints exactly one reply and exits with 0, whatever goes wrong.
//!
//! Clients run the tool if a hook crashes, prints anything else, or takes too long.

use std::io::{self, IsTerminal, Read, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{panic, process, thread};

use anyhow::Context;

use super::invocation::{HookOptions, Invocation, Response};
use super::preloader::SandboxPreloader;
use super::respond::respond;
use super::stage::Stage;
use super::unfinished::UnfinishedWork;
use crate::agents::Agent;
use crate::agents::hook::{Hook, HookPhase, MAX_PAYLOAD_BYTES, Payload};
use crate::diagnostics;

/// The client's name for the event, once it is known.
static EVENT: OnceLock<String> = OnceLock::new();
/// Whether the reply has been sent. The result, a panic and the deadline can race to send it.
static HAS_REPLIED: Mutex<bool> = Mutex::new(false);
/// How far the deadline has been postponed for the check.
static EXTRA_SECONDS: AtomicU64 = AtomicU64::new(0);

/// Reads a payload from standard input, and writes the reply to standard output.
pub(crate) fn run(options: &HookOptions) {
    let (agent, deadline) = (options.agent, options.deadline);
    if let Some(event) = options.event {
        EVENT.get_or_init(|| event.to_owned());
    }
    panic::set_hook(Box::new(move |panic| fail(agent, &format!("it {panic}"))));
    grow_heaps_in_large_steps();
    // The first thread to start gets the idle core.
    let preloader = SandboxPreloader::start();
    let watchdog = thread::Builder::new().spawn(move || {
        thread::sleep(deadline);
        thread::sleep(Duration::from_secs(EXTRA_SECONDS.load(Ordering::Relaxed)));
        let (seconds, hint) = (deadline.as_secs(), Stage::abandon_current());
        fail(agent, &format!("it reached no decision in {seconds} seconds{hint}"));
    });
    // A log that cannot be written is no reason to refuse a call, and there is nowhere to report it.
    diagnostics::log_to_file().ok();
    // The shell analysis needs this. It reads the process's mappings, of which there are still few.
    stacker::remaining_stack();
    let started = watchdog.and(preloader).context("cannot start a thread");
    if let Err(error) = started.and_then(|preloader| handle_input(options, preloader)) {
        fail(agent, &format!("{error:#}"));
    }
}

/// Finishes the work that an earlier hook has left. Nothing waits for a reply.
pub(crate) fn finish_work(options: &HookOptions) {
    diagnostics::log_to_file().ok();
    if let Err(error) = UnfinishedWork::finish_from_stdin(options) {
        tracing::error!("cannot finish the work that a hook has left: {error:#}");
    }
}

/// Replies and exits if a client ran a hook with invalid arguments, and returns otherwise.
///
/// The usual exit code for a usage error would make the client block a prompt, or retry a finish.
pub(crate) fn reply_to_usage_error(agent: Agent, cause: &str) {
    if !io::stdin().is_terminal()
        && let Some(name) = Payload::find_event_name(&read_input().unwrap_or_default())
    {
        EVENT.get_or_init(|| name.to_owned());
        fail(agent, cause);
    }
}

fn handle_input(options: &HookOptions, preloader: SandboxPreloader) -> anyhow::Result<()> {
    let (agent, client) = (options.agent, options.agent.client());
    let mut input = read_input()?;
    let parsed = Payload::parse(&mut input, |json| client.decode_payload(json));
    let in_payload = match &parsed {
        Ok(payload) => Some(payload.hook_event_name.as_str()),
        Err(_) => Payload::find_event_name(&input),
    };
    if let Some(name) = in_payload.filter(|name| !name.is_empty()) {
        EVENT.get_or_init(|| name.to_owned());
    }
    let payload = parsed?;
    let name = EVENT.get().context("the hook's input has no `hook_event_name`")?;

    let session = payload.session_id.as_str();
    let _span =
        tracing::error_span!("hook", %agent, event = name, session, pid = process::id()).entered();
    let Some(hook) = client.hooks().iter().find(|hook| hook.name == name) else { return Ok(()) };
    let extend_deadline = |time: Duration| EXTRA_SECONDS.store(time.as_secs(), Ordering::Relaxed);
    let response = if client.can_skip(hook, &payload) {
        Response::default()
    } else {
        respond(&Invocation { options, hook, extend_deadline }, payload, preloader)?
    };
    send(agent, hook, &response);
    Ok(())
}

/// By default, glibc grows a thread's heap one page at a time, which stalls the other threads.
fn grow_heaps_in_large_steps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "there is no safe interface to this setting")]
    // SAFETY: the function takes no pointer, and no other thread has been started.
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, 1 << 20);
    }
}

fn read_input() -> anyhow::Result<Vec<u8>> {
    let mut input = Vec::new();
    let mut stdin = io::stdin().lock().take(MAX_PAYLOAD_BYTES as u64 + 1);
    stdin.read_to_end(&mut input).context("cannot read the hook's input")?;
    Ok(input)
}

fn fail(agent: Agent, cause: &str) -> ! {
    // An unknown event is treated as a call, so that it is refused.
    let is_current = |hook: &&Hook| {
        EVENT.get().map_or(hook.phase == HookPhase::BeforeTool, |name| hook.name == name)
    };
    if let Some(hook) = agent.client().hooks().iter().find(is_current) {
        send(agent, hook, &Response::for_failure(hook, cause));
    }
    // The reply comes first, in case writing the log is what fails.
    tracing::error!(%agent, event = EVENT.get(), pid = process::id(), "the hook failed: {cause}");
    process::exit(0)
}

fn send(agent: Agent, hook: &Hook, response: &Response) {
    let lines = agent.client().encode_reply(hook, &response.reply);
    let mut has_replied = HAS_REPLIED.lock().unwrap_or_else(PoisonError::into_inner);
    if std::mem::replace(&mut *has_replied, true) {
        return;
    }
    for line in lines {
        // This fails only if the client has gone.
        writeln!(io::stdout(), "{line}").ok();
    }
    if let Some((client, reason)) = &response.interrupt
        && let Err(error) = client.interrupt(reason)
    {
        tracing::warn!("cannot interrupt the client: {error}");
    }
}
