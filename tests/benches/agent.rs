//! A simulated session whose hooks are timed.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::measure::Timings;
use crate::rules::shell;
use crate::test_env::TestEnv;

const BINARY_NAME: &str = "fusebox";

/// Simulates a Claude Code session in a guarded project.
pub(crate) struct Agent {
    pub(crate) env: TestEnv,
    pub(crate) session: usize,
    pub(crate) calls: usize,
    pub(crate) words_in_reply: usize,
}

impl Agent {
    pub(crate) fn with_file_count(count: usize) -> Self {
        Self::guarded_by(env!("CARGO_BIN_EXE_fusebox").as_ref(), count)
    }

    /// Creates a project with `count` files, and installs the hooks of this build of Fusebox.
    pub(crate) fn guarded_by(binary: &Path, count: usize) -> Self {
        let env = TestEnv::with_empty_cache();
        (0..count).for_each(|file| {
            env.write(format!("src/{}/{}/{file}.rs", file / 1000, file / 20), file.to_string())
        });
        // An installed binary is a copy. The system is slower to map the file that the linker wrote.
        std::fs::copy(binary, env.home.join(BINARY_NAME)).unwrap();
        Timings::default()
            .run(env.program(env.home.join(BINARY_NAME)).args(["init", "claude"]), "");
        env.commit_all();
        Self { env, session: 0, calls: 0, words_in_reply: 200 }
    }

    pub(crate) fn payload(&self, event: &str, (tool, input): (&str, Value)) -> String {
        let (session, call) = (self.session.to_string(), self.calls);
        json!({
            "session_id": session, "transcript_path": self.env.home.join(format!("{session}.jsonl")),
            "cwd": self.env.project, "hook_event_name": event, "prompt": "Go on.", "tool_name": tool, "tool_input": input,
            "tool_use_id": call.to_string(), "tool_response": {"stdout": format!("test_{call} ... ok")},
        })
        .to_string()
    }

    pub(crate) fn hook(&self) -> Command {
        let mut hook = self.env.program(self.env.home.join(BINARY_NAME));
        hook.args(["hook", "claude"]);
        hook
    }

    /// Adds a model's reply to the transcript, and times the hooks before and after its call.
    pub(crate) fn call(&mut self, command: &str, [before, after]: &mut [Timings; 2]) {
        if self.calls.is_multiple_of(20) {
            Timings::default().run(&mut self.hook(), &self.payload("UserPromptSubmit", shell("")));
        }
        self.calls += 1;
        let content = [
            json!({"type": "text", "text": format!("{} {}", self.calls, "word ".repeat(self.words_in_reply))}),
        ];
        let usage = json!({"input_tokens": 10, "output_tokens": 10});
        let message = json!({"id": self.calls.to_string(), "model": "claude-sonnet-4-5", "content": content, "usage": usage});
        self.env.append(
            format!("../{}.jsonl", self.session),
            format!("{}\n", json!({"type": "assistant", "message": message})),
        );
        assert_eq!(before.run(&mut self.hook(), &self.payload("PreToolUse", shell(command))), "");
        assert_eq!(after.run(&mut self.hook(), &self.payload("PostToolUse", shell(command))), "");
    }
}
