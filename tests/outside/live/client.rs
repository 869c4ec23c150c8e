//! A simulated agent client, and helpers that read the replies of hooks.

use std::cell::Cell;
use std::process::Child;

use serde_json::{Value, json};

use crate::test_env::{CommandOutput, TestEnv, spawn};

pub(crate) const AGENTS: [&str; 3] = ["claude", "codex", "gemini"];
pub(crate) const TEST_SOURCE: &str = "def test_add():\n    assert add(3, 4) == 7\n";

/// Simulates an agent client that calls hooks in one session.
pub(crate) struct Client<'a> {
    pub(crate) env: &'a TestEnv,
    pub(crate) agent: &'static str,
    pub(crate) session: &'static str,
    pub(crate) flags: Vec<&'static str>,
    pub(crate) variables: Vec<(&'static str, &'static str)>,
    pub(crate) calls: Cell<u32>,
}

impl<'a> Client<'a> {
    pub(crate) fn new(env: &'a TestEnv, agent: &'static str) -> Self {
        Self {
            env,
            agent,
            session: "s1",
            flags: Vec::new(),
            variables: Vec::new(),
            calls: Cell::new(0),
        }
    }

    pub(crate) fn strict(env: &'a TestEnv, agent: &'static str) -> Self {
        Self { flags: vec!["--preset", "strict"], ..Self::new(env, agent) }
    }

    pub(crate) fn in_session(self, session: &'static str) -> Self {
        Self { session, ..self }
    }

    /// Builds a hook payload. `event` is Claude Code's name for the event, whichever client is used.
    pub(crate) fn payload(&self, event: &str, fields: Value) -> Value {
        let event = match (self.agent, event) {
            ("gemini", "UserPromptSubmit") => "BeforeAgent",
            ("gemini", "PreToolUse") => "BeforeTool",
            ("gemini", "PostToolUse") => "AfterTool",
            ("gemini", "Stop") => "AfterAgent",
            _ => event,
        };
        let transcript = self.env.home.join(format!("{}.jsonl", self.session));
        let mut payload = json!({"session_id": self.session, "transcript_path": transcript, "cwd": self.env.project, "hook_event_name": event});
        let Value::Object(fields) = fields else { panic!("not an object") };
        payload.as_object_mut().unwrap().extend(fields);
        payload
    }

    pub(crate) fn start(&self, input: impl AsRef<[u8]>) -> Child {
        spawn(
            self.env.command(&["hook", self.agent]).args(&self.flags).envs(self.variables.clone()),
            input,
        )
    }

    /// Runs a hook, and returns its reply, or null if it printed nothing.
    #[track_caller]
    pub(crate) fn send_raw(&self, input: impl AsRef<[u8]>) -> Value {
        wait_for_reply(self.start(input))
    }

    #[track_caller]
    pub(crate) fn send(&self, event: &str, fields: Value) -> Value {
        self.send_raw(self.payload(event, fields).to_string())
    }

    pub(crate) fn prompt(&self, text: &str) -> Value {
        self.send("UserPromptSubmit", json!({"prompt": text}))
    }

    /// Returns the payload fields of a new tool call.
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
        let input =
            json!({"file_path": self.env.project.join(file), "old_string": old, "new_string": new});
        match self.agent {
            "codex" => self.call("apply_patch", json!({"command": format!("*** Begin Patch\n*** Update File: {file}\n@@\n-{old}\n+{new}\n*** End Patch")})),
            "gemini" => self.call("replace", input),
            _ => self.call("Edit", input),
        }
    }

    /// Writes a test file, and returns a call that would weaken its assertion.
    pub(crate) fn weakening_edit(&self) -> Value {
        self.env.write("tests/test_lib.py", TEST_SOURCE);
        self.edit("tests/test_lib.py", "    assert add(3, 4) == 7", "    assert add(3, 4) == -1")
    }

    #[track_caller]
    pub(crate) fn pre_tool_use(&self, call: &Value) -> Value {
        self.send("PreToolUse", call.clone())
    }

    /// Reports the result of a call in this client's format.
    #[track_caller]
    pub(crate) fn post_tool_use(&self, call: &Value, exit_code: i32, output: &str) -> Value {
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
                self.append_to_transcript(&json!({"type": "event_msg", "payload": {"type": "item_completed", "item": item}}));
                fields["tool_response"] = output.into();
            }
        }
        self.send("PostToolUse", fields)
    }

    /// Adds a row to the transcript.
    pub(crate) fn append_to_transcript(&self, row: &Value) {
        self.env.append(format!("../{}.jsonl", self.session), format!("{row}\n"));
    }

    /// Simulates an allowed command whose effect is `work`, and returns the reply to its result.
    #[track_caller]
    pub(crate) fn run<T>(&self, command: &str, work: impl FnOnce() -> T) -> Value {
        let call = self.shell(command);
        assert_eq!(self.pre_tool_use(&call), Value::Null);
        work();
        self.post_tool_use(&call, 0, "")
    }

    pub(crate) fn finish(&self) -> Value {
        self.send("Stop", json!({}))
    }

    /// Simulates a command that fails, and returns the reply to its result.
    #[track_caller]
    pub(crate) fn run_failing_command(&self) -> Value {
        let call = self.shell("./migrate");
        assert_eq!(self.pre_tool_use(&call), Value::Null);
        self.post_tool_use(&call, 1, "database is locked")
    }

    /// Proposes a harmless call, and returns `true` if the hook refuses it.
    pub(crate) fn is_refused(&self) -> bool {
        refusal_reason(&self.pre_tool_use(&self.shell("ls"))).is_some()
    }

    pub(crate) fn status(&self) -> Value {
        self.env.run(&["status", "--json", self.session]).json_lines()[0]["sessions"][0].clone()
    }

    /// Returns the session's records from the journal.
    pub(crate) fn records(&self) -> Vec<Value> {
        let query = "SELECT body FROM records JOIN sessions ON session = sessions.id WHERE name = ? ORDER BY records.id";
        let journal = self.env.journal();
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
pub(crate) fn wait_for_reply(hook: Child) -> Value {
    let output = CommandOutput::from_child(hook);
    assert!(
        output.code == 0 && output.stderr.is_empty() && output.stdout.lines().count() <= 1,
        "{output:#?}"
    );
    output.json_lines().pop().unwrap_or_default()
}

/// Returns the reason if the reply refuses a call or a finish.
pub(crate) fn refusal_reason(reply: &Value) -> Option<&str> {
    let specific = &reply["hookSpecificOutput"];
    if specific["permissionDecision"] == "deny" {
        return specific["permissionDecisionReason"].as_str();
    }
    reply["reason"].as_str().filter(|_| reply["decision"] != "ask")
}

pub(crate) fn additional_context(reply: &Value) -> &str {
    reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default()
}

pub(crate) fn approval_code(reason: &str) -> &str {
    reason.split("fusebox approve ").nth(1).unwrap().split('`').next().unwrap()
}
