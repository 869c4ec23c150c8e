//! A managed machine, and the server that it uploads to.

use std::fs::{self, File};
use std::ops::Deref;

use serde_json::{Value, json};

use crate::live::{Client, refusal_reason};
use crate::server::process::Server;
use crate::server::{OPERATOR_TOKEN, TOKENS};
use crate::test_env::{CommandOutput, MACHINE_FILE, TestEnv};

/// A required policy that denies `nmap` and asks about `deploy`.
pub(crate) const REQUIRED_RULES: &str = "required = ['acme']\n[policy.acme]\nsource = 'standard:rules'\n\
    scan = {program = 'nmap', action = 'deny', message = 'not at Acme', remedy = 'Ask.'}\n\
    deploy = {program = 'deploy', action = 'ask', message = 'this deploys', remedy = 'Wait.'}\n";

pub(crate) struct Machine {
    env: TestEnv,
    /// While this lock is held, the process that a hook starts exits at once.
    background_lock: Option<File>,
}

impl Deref for Machine {
    type Target = TestEnv;

    fn deref(&self) -> &TestEnv {
        &self.env
    }
}

impl Machine {
    /// Creates a machine that synchronizes only when a test runs `sync`.
    pub(crate) fn new(configuration: &str) -> Self {
        let env = TestEnv::new();
        env.write(MACHINE_FILE, configuration);
        let path = "../.local/state/fusebox/sync/waiting.lock";
        env.write(path, "");
        let lock = File::open(env.project.join(path)).unwrap();
        lock.lock().unwrap();
        Self { env, background_lock: Some(lock) }
    }

    pub(crate) fn allow_background(&mut self) {
        self.background_lock = None;
    }

    pub(crate) fn client(&self) -> Client<'_> {
        Client::new(self, "claude")
    }

    /// Returns the reason if a call in the session `s1` is refused.
    pub(crate) fn refusal(&self, command: &str) -> Option<String> {
        let client = self.client();
        let mut call = client.shell(command);
        call["tool_use_id"] = jiff::Timestamp::now().as_nanosecond().to_string().into();
        let reply = client.pre_tool_use(&call);
        assert_ne!(reply["hookSpecificOutput"]["permissionDecision"], "ask", "{reply}");
        refusal_reason(&reply).map(str::to_owned)
    }

    #[track_caller]
    pub(crate) fn sync(&self) -> Value {
        self.run(&["sync", "--json"]).json()
    }

    pub(crate) fn records(&self) -> Vec<String> {
        let journal = self.journal();
        let mut query = journal.prepare("SELECT body FROM records ORDER BY id").unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// Changes the stored state of the machine's channel.
    pub(crate) fn edit_channel_state(&self, edit: impl FnOnce(&mut Value)) {
        let directory = self.home.join(".local/state/fusebox/channels");
        let path = fs::read_dir(directory).unwrap().next().unwrap().unwrap().path();
        let mut state = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        edit(&mut state);
        fs::write(path, state.to_string()).unwrap();
    }
}

pub(crate) struct Organization {
    pub(crate) env: TestEnv,
    pub(crate) server: Server,
}

impl Organization {
    pub(crate) fn start() -> Self {
        Self::with("", &[])
    }

    /// `more` is added to the file of tokens.
    pub(crate) fn with(more: &str, options: &[&str]) -> Self {
        let env = TestEnv::new();
        env.write("tokens.toml", format!("{TOKENS}{more}"));
        let server = Server::start(&env, &[&["--tokens", "tokens.toml"], options].concat());
        Self { env, server }
    }

    /// Runs a command that talks to the server. The arguments are split at spaces.
    pub(crate) fn run_as(&self, token: &str, line: &str) -> CommandOutput {
        let mut command = self.env.command(&line.split(' ').collect::<Vec<_>>());
        command.args(["--server", &self.server.url]).env("FUSEBOX_OPERATOR_TOKEN", token);
        CommandOutput::capture(&mut command, "")
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        self.run_as(OPERATOR_TOKEN, &format!("{line} --json")).json()
    }

    /// Enrolls a machine whose owner is `NAME@example.com`, and uploads its empty journal.
    pub(crate) fn machine(&self, name: &str, configuration: &str) -> Machine {
        let token =
            self.json(&format!("fleet enroll {name} --owner {name}@example.com"))["token"].take();
        let machine =
            Machine::new(&format!("{configuration}\n{}", collection_table(&self.server.url)));
        machine.write("../etc/token", token.as_str().unwrap());
        machine.sync();
        machine
    }

    pub(crate) fn status_of(&self, name: &str) -> Value {
        let machines = self.json("fleet machines")["machines"].take();
        machines.as_array().unwrap().iter().find(|machine| machine["name"] == name).unwrap().clone()
    }
}

pub(crate) fn collection_table(url: &str) -> String {
    format!("[collection]\nurl = '{url}'\ntoken_file = 'token'\nsend_content = true\n")
}

/// Adds a model's reply that costs this many dollars to the transcript.
pub(crate) fn spend(client: &Client, usd: u64) {
    let id = jiff::Timestamp::now().as_nanosecond().to_string();
    let message =
        json!({"id": id, "model": "claude-opus-4-7", "usage": {"output_tokens": usd * 40_000}});
    client.append_to_transcript(&json!({"type": "assistant", "message": message}));
}
