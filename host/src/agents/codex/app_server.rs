//! Sends requests to `codex app-server`, which exposes state that Codex keeps in no readable file.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::Context;
use serde_json::{Value, json};

use crate::agents::query::Query;

pub(super) struct AppServer {
    query: Query,
    last_id: u32,
}

impl AppServer {
    /// `command` is the program that starts Codex, followed by its options.
    pub(super) fn start(command: &[String]) -> anyhow::Result<Self> {
        let (program, options) =
            command.split_first().context("the command that starts Codex is empty")?;
        let mut command = Command::new(program);
        command.args(options).args(["--disable", "plugins", "app-server"]).stdin(Stdio::piped());
        let query = Query::start(&mut command).context("cannot start `codex`")?;
        let mut server = Self { query, last_id: 1 };
        let client_info = json!({"name": "fusebox", "version": env!("CARGO_PKG_VERSION")});
        server
            .send(&json!({"id": 1, "method": "initialize", "params": {"clientInfo": client_info}}));
        server.send(&json!({"method": "initialized"}));
        Ok(server)
    }

    /// Returns the result of a request.
    pub(super) fn request(&mut self, method: &str, params: &Value) -> anyhow::Result<Value> {
        self.last_id += 1;
        let id = self.last_id;
        self.send(&json!({"id": id, "method": method, "params": params}));
        let mut messages =
            self.query.lines().filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        messages
            .find(|message| message.get("id").is_some_and(|other| other == id))
            .and_then(|mut response| response.get_mut("result").map(Value::take))
            .with_context(|| format!("`codex app-server` did not answer `{method}`"))
    }

    /// Pauses a thread's goal, and returns `false` if it has no active one.
    pub(super) fn pause_goal(&mut self, thread: &str) -> anyhow::Result<bool> {
        let current = self.request("thread/goal/get", &json!({ "threadId": thread }))?;
        let is_active = current.pointer("/goal/status").is_some_and(|status| status == "active");
        if is_active {
            self.request("thread/goal/set", &json!({ "threadId": thread, "status": "paused" }))?;
        }
        Ok(is_active)
    }

    fn send(&mut self, message: &Value) {
        // If the server has exited, that is reported as a missing response.
        self.query.input().and_then(|input| writeln!(input, "{message}").ok());
    }
}
