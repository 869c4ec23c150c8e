//! Fails each write in turn, as SQLite's own tests do, and checks that nothing acknowledged is lost.

use std::process::{Command, Output};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::fleet::helpers::Organization;
use crate::live::Client;
use crate::server::process::{Server, send_request};
use crate::services::find_program;
use crate::test_env::{TestEnv, spawn};

/// The system calls that change files. A `?` allows for one that an architecture lacks.
const WRITES: &[&str] = &[
    "write",
    "pwrite64",
    "ftruncate",
    "fsync",
    "fdatasync",
    "?mkdir",
    "mkdirat",
    "?rename",
    "?renameat",
    "renameat2",
    "linkat",
    "?unlink",
    "unlinkat",
];
const TRACE_FILE: &str = "../trace";

/// A failure of one system call, in the syntax of strace's `--inject`.
#[derive(Debug)]
struct Failure {
    call: &'static str,
    effect: String,
}

impl Failure {
    fn command(&self, env: &TestEnv, options: &[&str], arguments: &[&str]) -> Command {
        let Self { call, effect } = self;
        let mut strace = env.program(find_program("strace"));
        strace.args([
            "-o",
            TRACE_FILE,
            &format!("--trace={call}"),
            &format!("--inject={call}:{effect}"),
        ]);
        strace.args(options).arg(env!("CARGO_BIN_EXE_fusebox")).args(arguments);
        strace
    }

    /// Returns the output, and whether the process reached the failure.
    fn run(&self, env: &TestEnv, arguments: &[&str], input: &str) -> (Output, bool) {
        let output =
            spawn(&mut self.command(env, &[], arguments), input).wait_with_output().unwrap();
        let trace = String::from_utf8(env.read(TRACE_FILE)).unwrap();
        (output, trace.contains("(INJECTED)") || trace.contains("killed by SIGKILL"))
    }
}

/// Calls `attempt` with a full disk and with a crash at each write, until it reaches no more.
fn at_each_write(mut attempt: impl FnMut(&Failure) -> bool) {
    let mut count = 0;
    for &call in WRITES {
        // A disk stays full, but the output of the process has to be written.
        let duration = if call == "write" { "" } else { "+" };
        for (effect, duration) in [("error=ENOSPC", duration), ("signal=KILL", "")] {
            let failure = |n| Failure { call, effect: format!("{effect}:when={n}{duration}") };
            count += (1..=u16::MAX).map(failure).take_while(|failure| attempt(failure)).count();
        }
    }
    assert!(count >= 8, "only {count} failures were injected");
}

/// Proposes a call during a failure. Returns whether it was reached, and whether the call may run.
fn propose(client: &Client, failure: &Failure, call: &Value) -> (bool, bool) {
    let payload = client.payload("PreToolUse", call.clone()).to_string();
    let (output, was_reached) = failure.run(client.env, &["hook", "claude"], &payload);
    let was_killed = output.status.code().is_none();
    assert!(was_killed || output.status.success(), "{failure:?}: {output:?}");
    let trace = String::from_utf8(client.env.read(TRACE_FILE)).unwrap();
    let tried_to_reply = trace.contains("write(1, ");
    let objects = String::from_utf8(output.stdout).unwrap().contains("permissionDecision");
    (was_reached, !was_killed && !objects && !tried_to_reply)
}

fn is_recorded(client: &Client, call: &Value) -> bool {
    client.events("tool-call").iter().any(|event| event["id"] == call["tool_use_id"])
}

/// Enables one policy, which asks before it lets unsaved work be deleted.
fn project() -> TestEnv {
    let env = TestEnv::new();
    let components = fs::read_dir(crate::test_env::repo_path("policies/components")).unwrap();
    let names = components.map(|file| file.unwrap().path().file_stem().unwrap().to_owned());
    let others = names.filter(|name| name != "irreversible");
    let off: Vec<_> =
        others.map(|name| format!("policy.{}.mode = 'off'\n", name.display())).collect();
    env.write("../.config/fusebox/fusebox.toml", off.concat());
    env.write("README.md", "");
    env.commit_all();
    env
}

#[test]
#[ignore = "needs strace; use tests/peers.sh"]
fn allowed_deletion_is_recorded_and_can_be_undone() {
    let env = project();
    let client = Client::new(&env, "claude");
    client.prompt("Tidy up.");
    let mut allowed = 0;
    at_each_write(|failure| {
        let (call, notes) = (client.shell("rm notes.md"), format!("{failure:?}"));
        env.write("notes.md", &notes);
        let (was_reached, may_run) = propose(&client, failure, &call);
        assert!(was_reached || may_run, "{failure:?}: an earlier failure has lasted");
        if may_run {
            allowed += 1;
            assert!(is_recorded(&client, &call), "{failure:?}");
            fs::remove_file(env.project.join("notes.md")).unwrap();
            client.post_tool_use(&call, 0, "");
            env.run_ok(&["undo", "--yes"]);
            assert_eq!(env.read("notes.md"), notes.as_bytes());
        }
        assert!(!client.prompt("Go on.").to_string().contains("guard failed"), "{failure:?}");
        was_reached
    });
    assert!(allowed > 0);
    env.run_ok(&["audit"]);
}

#[test]
#[ignore = "needs strace; use tests/peers.sh"]
fn failure_while_the_journal_is_created_does_not_affect_the_next_hook() {
    let env = project();
    env.write("notes.md", "only copy");
    let client = Client::new(&env, "claude");
    let mut attempts = 0;
    at_each_write(|failure| {
        attempts += 1;
        // Each attempt has its own directory, because a hook can leave a background process.
        let state = env.home.join(".local/state");
        fs::rename(&state, state.with_extension(attempts.to_string())).ok();
        let call = client.shell("rm notes.md");
        let (was_reached, may_run) = propose(&client, failure, &call);
        assert!(!may_run || is_recorded(&client, &call), "{failure:?}");
        assert!(!client.is_refused(), "{failure:?}");
        was_reached
    });
}

#[test]
#[ignore = "needs strace; use tests/peers.sh"]
fn every_record_is_uploaded_exactly_once() {
    let organization = Organization::start();
    let machine = organization.machine("a", "");
    at_each_write(|failure| {
        // The queue is in SQLite, which does not use `write`. The HTTP client's runtime does.
        if failure.call == "write" {
            return false;
        }
        machine.refusal(&format!("echo '{failure:?}'"));
        failure.run(&machine, &["sync"], "").1
    });
    machine.sync();
    let decisions = machine.run(&["audit", "--json"]).json()["decisions"].take();
    assert_eq!(organization.json("audit")["decisions"], decisions);
    assert_eq!(organization.status_of("a")["flags"], json!([]));
}

#[test]
#[ignore = "needs strace; use tests/peers.sh"]
fn server_answers_only_what_its_group_has_committed() {
    let env = project();
    // The first decision also stores the policy, which takes more writes than any later one.
    Server::start(&env, &[]).post("first", 0, &json!({"kind": "model-request"}));
    let failure = Failure { call: "pwrite64", effect: "error=ENOSPC:when=50+97".to_owned() };
    let arguments = ["serve", "--listen", "127.0.0.1:0"];
    // With `-D`, the server is this process's child, so it is the one that is killed.
    let server = Server::from_command(&mut failure.command(&env, &["-f", "-D"], &arguments));
    let post_all = |session: usize| {
        let is_answered = |&id: &usize| {
            let event = json!({"kind": "prompt", "text": format!("{session}.{id}")});
            send_request(server.event_request(&session.to_string(), id, &event)).0 == 200
        };
        (0..25).filter(is_answered).map(|id| format!("{session}.{id}")).collect::<Vec<_>>()
    };
    let mut answered: Vec<_> = thread::scope(|scope| {
        let clients: Vec<_> = (0..8).map(|own| scope.spawn(move || post_all(own))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    drop(server);
    assert!(
        !answered.is_empty()
            && String::from_utf8(env.read(TRACE_FILE)).unwrap().contains("(INJECTED)")
    );

    let journal = env.journal();
    let sql = "SELECT body ->> '$.event.text' FROM records WHERE body ->> '$.event.kind' = 'prompt' ORDER BY 1";
    let mut query = journal.prepare(sql).unwrap();
    let stored: Vec<String> =
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    answered.sort();
    assert_eq!(stored, answered);
    env.run_ok(&["audit"]);
}
