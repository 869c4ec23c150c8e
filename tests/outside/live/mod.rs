//! Guarding live sessions: hooks, the journal, and a person's commands.

mod failure;
mod halts;
mod journal;
mod questions;
mod setup;
mod stops;
mod trust;
mod usage;
mod verification;

use std::cell::Cell;
use std::process::Child;

use serde_json::{Value, json};

use crate::world::{Ran, World, start};

pub(crate) const TEST: &str = "def test_add():\n    assert add(3, 4) == 7\n";

/// Plays one client's side of one session.
pub(crate) struct Client<'a> {
    pub(crate) world: &'a World,
    pub(crate) agent: &'static str,
    pub(crate) session: &'static str,
    pub(crate) flags: Vec<&'static str>,
    pub(crate) env: Vec<(&'static str, &'static str)>,
    calls: Cell<u32>,
}

impl<'a> Client<'a> {
    pub(crate) fn new(world: &'a World, agent: &'static str) -> Self {
        Self {
            world,
            agent,
            session: "s1",
            flags: Vec::new(),
            env: Vec::new(),
            calls: Cell::new(0),
        }
    }

    pub(crate) fn strict(world: &'a World, agent: &'static str) -> Self {
        Self { flags: vec!["--preset", "strict"], ..Self::new(world, agent) }
    }

    pub(crate) fn in_session(self, session: &'static str) -> Self {
        Self { session, ..self }
    }

    /// Events go by Claude Code's names.
    pub(crate) fn payload(&self, event: &str, fields: Value) -> Value {
        let event = match (self.agent, event) {
            ("gemini", "UserPromptSubmit") => "BeforeAgent",
            ("gemini", "PreToolUse") => "BeforeTool",
            ("gemini", "PostToolUse") => "AfterTool",
            ("gemini", "Stop") => "AfterAgent",
            _ => event,
        };
        let transcript = self.world.home.join(format!("{}.jsonl", self.session));
        let mut payload = json!({"session_id": self.session, "transcript_path": transcript, "cwd": self.world.project, "hook_event_name": event});
        let Value::Object(fields) = fields else { panic!("not an object") };
        payload.as_object_mut().unwrap().extend(fields);
        payload
    }

    pub(crate) fn start(&self, input: impl AsRef<[u8]>) -> Child {
        start(
            self.world.command(&["hook", self.agent]).args(&self.flags).envs(self.env.clone()),
            input,
        )
    }

    /// The reply, or null for silence.
    #[track_caller]
    pub(crate) fn send_raw(&self, input: impl AsRef<[u8]>) -> Value {
        reply_of(self.start(input))
    }

    #[track_caller]
    pub(crate) fn send(&self, event: &str, fields: Value) -> Value {
        self.send_raw(self.payload(event, fields).to_string())
    }

    pub(crate) fn prompt(&self, text: &str) -> Value {
        self.send("UserPromptSubmit", json!({"prompt": text}))
    }

    /// The fields of a new call.
    pub(crate) fn call(&self, tool: &str, input: Value) -> Value {
        self.calls.set(self.calls.get() + 1);
        let mut call = json!({"tool_name": tool});
        call["tool_input"] = input;
        if self.agent != "gemini" {
            call["tool_use_id"] = format!("call-{}", self.calls.get()).into();
        }
        call
    }

    pub(crate) fn shell(&self, command: &str) -> Value {
        self.call(
            if self.agent == "gemini" { "run_shell_command" } else { "Bash" },
            json!({"command": command}),
        )
    }

    pub(crate) fn edit(&self, file: &str, old: &str, new: &str) -> Value {
        let input = json!({"file_path": self.world.project.join(file), "old_string": old, "new_string": new});
        match self.agent {
            "codex" => self.call("apply_patch", json!({"command": format!("*** Begin Patch\n*** Update File: {file}\n@@\n-{old}\n+{new}\n*** End Patch")})),
            "gemini" => self.call("replace", input),
            _ => self.call("Edit", input),
        }
    }

    pub(crate) fn weakening(&self) -> Value {
        self.world.write("tests/test_lib.py", TEST);
        self.edit("tests/test_lib.py", "    assert add(3, 4) == 7", "    assert add(3, 4) == -1")
    }

    #[track_caller]
    pub(crate) fn before(&self, call: &Value) -> Value {
        self.send("PreToolUse", call.clone())
    }

    /// Reports a call's end as this client does.
    #[track_caller]
    pub(crate) fn after(&self, call: &Value, exit_code: i32, output: &str) -> Value {
        let mut fields = call.clone();
        match self.agent {
            "claude" if exit_code != 0 => {
                fields["error"] = format!("Exit code {exit_code}\n{output}").into();
                return self.send("PostToolUseFailure", fields);
            }
            "claude" => fields["tool_response"] = json!({"stdout": output}),
            "gemini" => {
                fields["tool_response"] = json!({"llmContent": format!("Output: {output}\nExit Code: {exit_code}\nProcess Group PGID: 7")})
            }
            _ => {
                let item = json!({"type": "CommandExecution", "id": call["tool_use_id"], "exit_code": exit_code});
                self.append(&json!({"type": "event_msg", "payload": {"type": "item_completed", "item": item}}));
                fields["tool_response"] = output.into();
            }
        }
        self.send("PostToolUse", fields)
    }

    /// Adds a row to the transcript.
    pub(crate) fn append(&self, row: &Value) {
        self.world.append(format!("../{}.jsonl", self.session), format!("{row}\n"));
    }

    /// Plays a command that passes the guard and does `work`. Returns the reply to its result.
    #[track_caller]
    pub(crate) fn run<T>(&self, command: &str, work: impl FnOnce() -> T) -> Value {
        let call = self.shell(command);
        assert_eq!(self.before(&call), Value::Null);
        work();
        self.after(&call, 0, "")
    }

    pub(crate) fn finish(&self) -> Value {
        self.send("Stop", json!({}))
    }

    /// Runs a command that fails, and returns the reply to its result.
    #[track_caller]
    pub(crate) fn fail(&self) -> Value {
        let call = self.shell("./migrate");
        assert_eq!(self.before(&call), Value::Null);
        self.after(&call, 1, "database is locked")
    }

    pub(crate) fn is_refused(&self) -> bool {
        refusal(&self.before(&self.shell("ls"))).is_some()
    }

    pub(crate) fn status(&self) -> Value {
        self.world.run(&["status", "--json", self.session]).sessions()[0]["sessions"][0].clone()
    }

    /// The session's records in the journal.
    pub(crate) fn records(&self) -> Vec<Value> {
        let query = "SELECT body FROM records JOIN sessions ON session = sessions.id WHERE name = ? ORDER BY records.id";
        let journal = self.world.journal();
        let mut query = journal.prepare(query).unwrap();
        query
            .query_map([self.session], |row| row.get::<_, String>(0))
            .unwrap()
            .map(|body| serde_json::from_str(&body.unwrap()).unwrap())
            .collect()
    }

    pub(crate) fn events(&self, kind: &str) -> Vec<Value> {
        self.records()
            .into_iter()
            .map(|mut record| record["event"].take())
            .filter(|event| event["kind"] == kind)
            .collect()
    }
}

#[track_caller]
pub(crate) fn reply_of(hook: Child) -> Value {
    let ran = Ran::of(hook);
    assert!(ran.code == 0 && ran.stderr.is_empty() && ran.stdout.lines().count() <= 1, "{ran:#?}");
    ran.sessions().pop().unwrap_or_default()
}

/// The reason, if the reply refuses a call or a finish.
pub(crate) fn refusal(reply: &Value) -> Option<&str> {
    let specific = &reply["hookSpecificOutput"];
    if specific["permissionDecision"] == "deny" {
        return specific["permissionDecisionReason"].as_str();
    }
    reply["reason"].as_str().filter(|_| reply["decision"] != "ask")
}

pub(crate) fn context(reply: &Value) -> &str {
    reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default()
}

pub(crate) fn approval_code(reason: &str) -> &str {
    reason.split("fusebox approve ").nth(1).unwrap().split('`').next().unwrap()
}

pub(crate) const AGENTS: [&str; 3] = ["claude", "codex", "gemini"];
