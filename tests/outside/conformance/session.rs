//! Plays a session in any client's protocol.

use std::cell::Cell;

use serde_json::{Value, json};

use super::protocols::{Effect, Protocol};
use crate::test_env::TestEnv;

pub(super) struct Session<'a> {
    pub(super) env: TestEnv,
    pub(super) protocol: &'a Protocol,
    calls: Cell<u32>,
}

impl<'a> Session<'a> {
    /// Starts a session in a new repository with this trusted configuration.
    pub(super) fn start(protocol: &'a Protocol, config: &str) -> Self {
        // The output of a failed test then says which agent it failed for.
        println!("agent: {}", protocol.agent);
        let env = TestEnv::new();
        env.write("fusebox.toml", config);
        env.commit_all();
        env.run_ok(&["trust"]);
        let session = Self { env, protocol, calls: Cell::new(0) };
        let text = "Fix the test.";
        let prompt = json!({"prompt": text, "details": [{"type": "text", "text": text}]});
        assert_eq!(session.send(protocol.events[0], &[&prompt]), Effect::default());
        session
    }

    pub(super) fn send_raw(&self, event: &str, input: &str) -> Effect {
        let output =
            self.env.run_with_stdin(&["hook", self.protocol.agent, "--event", event], input);
        assert_eq!((output.code, output.stderr.as_str()), (0, ""));
        (self.protocol.read_reply)(&output.json_lines())
    }

    fn send(&self, event: &str, parts: &[&Value]) -> Effect {
        let mut payload = json!({self.protocol.keys[0]: "s1", "cwd": self.env.project});
        for part in parts {
            payload.as_object_mut().unwrap().extend(part.as_object().unwrap().clone());
        }
        self.send_raw(event, &payload.to_string())
    }

    pub(super) fn call(&self, tool: &str, input: Value) -> Value {
        self.calls.set(self.calls.get() + 1);
        let [_, tool_key, input_key] = self.protocol.keys;
        let mut call = json!({tool_key: tool, "tool_use_id": format!("call-{}", self.calls.get())});
        call[input_key] = input;
        call
    }

    pub(super) fn shell(&self, command: &str) -> Value {
        self.call(self.protocol.shell_tool, json!({"command": command}))
    }

    /// Runs the hooks that come before a call.
    pub(super) fn before(&self, call: &Value) -> Effect {
        let effect = self.send(self.protocol.events[1], &[call]);
        match self.protocol.permission_event.filter(|_| effect.refusal.is_none()) {
            Some(event) => {
                let Effect { refusal, ends_loop, .. } = self.send(event, &[call]);
                Effect { refusal, ends_loop, ..effect }
            }
            None => effect,
        }
    }

    pub(super) fn after(&self, call: &Value, output: &str, code: i32) -> Effect {
        let result = (self.protocol.result)(output, code);
        let event = if result.get("error").is_some() {
            "PostToolUseFailure"
        } else {
            self.protocol.events[2]
        };
        self.send(event, &[call, &result])
    }

    pub(super) fn finish(&self) -> Effect {
        self.send(self.protocol.events[3], &[])
    }

    pub(super) fn status(&self) -> Vec<Value> {
        let status: Value =
            serde_json::from_str(&self.env.run(&["status", "--all", "--json"]).stdout).unwrap();
        status["sessions"].as_array().unwrap().clone()
    }
}
