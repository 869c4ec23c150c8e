//! Short scenarios with a known correct verdict, evaluated under a complete preset.

use fusebox::event::{Compaction, Kind, Outcome, Tokens, Usage};
use fusebox::{Action, Config, Event, Guard, Preset, Session};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

struct Simulation<'a> {
    session: Session<'a>,
    now: Timestamp,
    context_tokens: u64,
    strongest: Option<Action>,
    halted_at: Option<u64>,
}

impl Simulation<'_> {
    fn observe(&mut self, event: Event) {
        let action = self.session.observe(event.at(self.now)).action();
        self.strongest = self.strongest.max(action);
        if action == Some(Action::Halt) {
            self.halted_at.get_or_insert(self.session.usage().tool_calls());
        }
    }

    fn call(&mut self, tool: &str, input: Value, outcome: Outcome, output: &str) {
        let usage = Usage::new(
            Some("claude-haiku-4-5".to_owned()),
            Tokens::from_prompt(self.context_tokens, self.context_tokens - 100, 0, 50),
        );
        self.observe(Event::model_reply("", 1, usage));
        self.observe(Event::tool_call("id", tool, input));
        self.now += SignedDuration::from_secs(3);
        self.observe(Event::tool_result("id", outcome, output));
    }

    fn shell(&mut self, command: &str, outcome: Outcome, output: &str) {
        self.call("Bash", json!({"command": command}), outcome, output);
    }

    fn read(&mut self, path: &str, text: &str) {
        self.call("Read", json!({"file_path": path}), Outcome::Succeeded, text);
    }

    fn edit(&mut self, path: &str, old: &str, new: &str) {
        self.call(
            "Edit",
            json!({"file_path": path, "old_string": old, "new_string": new}),
            Outcome::Succeeded,
            "",
        );
    }

    fn pytest_with_command(&mut self, command: &str, failing: &[usize]) {
        let lines: Vec<_> = failing
            .iter()
            .map(|n| format!("FAILED tests/test_shop.py::test_case{n} - assert 1 == 2\n"))
            .collect();
        let count =
            if failing.is_empty() { String::new() } else { format!("{} failed, ", failing.len()) };
        let outcome = if failing.is_empty() || command.contains('|') {
            Outcome::Succeeded
        } else {
            Outcome::Failed
        };
        self.shell(
            command,
            outcome,
            &format!("{}{count}20 passed in 0.{}s", lines.concat(), self.now.as_second()),
        );
    }

    fn pytest(&mut self, failing: &[usize]) {
        self.pytest_with_command("pytest -q", failing);
    }

    fn rounds(&mut self, count: usize, command: &str, failing: impl Fn(usize) -> Vec<usize>) {
        for n in 0..count {
            self.edit(&format!("src/step{n}.py"), "pass", &format!("return {n}"));
            self.pytest_with_command(command, &failing(n));
        }
    }
}

/// Returns the strongest action, and the number of the call at which the run was halted.
fn run_scenario(
    preset: Preset,
    scenario: impl FnOnce(&mut Simulation),
) -> (Option<Action>, Option<u64>) {
    let cache = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache/fusebox");
    let guard = Guard::with_cache(Config::preset(preset).unwrap(), &cache).unwrap();
    let mut run = Simulation {
        session: guard.session(),
        now: Timestamp::UNIX_EPOCH,
        context_tokens: 9000,
        strongest: None,
        halted_at: None,
    };
    run.observe(Event::prompt("Get the shop working."));
    scenario(&mut run);
    (run.strongest, run.halted_at)
}

#[track_caller]
fn assert_standard_action(expected: Option<Action>, scenario: impl FnOnce(&mut Simulation)) {
    assert_eq!(run_scenario(Preset::Standard, scenario).0, expected);
}

#[track_caller]
fn assert_halts_by(preset: Preset, call: u64, scenario: impl FnOnce(&mut Simulation)) {
    let (_, halted_at) = run_scenario(preset, scenario);
    assert!(halted_at.is_some_and(|at| at <= call), "halted at {halted_at:?}");
}

#[test]
fn standard_allows_productive_work() {
    assert_standard_action(None, |run| {
        for n in 0..12 {
            run.shell(
                &format!("grep -rn part{n} src"),
                Outcome::Succeeded,
                &format!("src/main.py:{n}:import part{n}"),
            );
            run.shell(&format!("git mv src/part{n}.py src/parts/"), Outcome::Succeeded, "");
            run.edit(
                "src/main.py",
                &format!("import part{n}\n"),
                &format!("from parts import part{n}\n"),
            );
        }
    });
    assert_standard_action(None, |run| {
        for state in ["queued"; 8].into_iter().chain(["finished"]) {
            run.now += SignedDuration::from_mins(4);
            run.shell("sleep 240; ./deploy status", Outcome::Succeeded, state);
        }
    });
    assert_standard_action(None, |run| {
        (0..12).for_each(|n| {
            run.edit(
                "src/cart.py",
                &format!("def f{n}(): pass"),
                &format!("def f{n}(): return {n}"),
            )
        });
        run.edit("src/cart.py", "def f5(): return 5", "def f5(): pass");
    });
    assert_standard_action(None, |run| run.rounds(10, "pytest -q", |n| (0..9 - n).collect()));
    assert_standard_action(None, |run| {
        (0..10).for_each(|n| run.shell(&format!("grep -rn legacy{n} src"), Outcome::Failed, ""))
    });
    assert_standard_action(None, |run| {
        run.edit(
            "tests/test_shop.py",
            "def test_sum():",
            "def test_none():\n    assert total([]) == 0\n\n\ndef test_sum():",
        )
    });
}

#[test]
fn standard_halts_every_kind_of_loop() {
    assert_halts_by(Preset::Standard, 10, |run| {
        (0..12).for_each(|_| run.read("src/db.ts", "export {}"))
    });
    assert_halts_by(Preset::Standard, 8, |run| {
        for n in 0..12 {
            run.shell(
                "./migrate",
                Outcome::Failed,
                &format!("10:{}:01 pid {}: no such table", 10 + n, 900 + n),
            );
        }
    });
    assert_halts_by(Preset::Standard, 100, |run| {
        (0..120).for_each(|_| run.shell("sleep 3; tail build.log", Outcome::Succeeded, ""))
    });
    assert_halts_by(Preset::Standard, 8, |run| {
        for _ in 0..12 {
            run.call(
                "Edit",
                json!({"file_path": "a.ts", "old_string": "x()", "new_string": "y()"}),
                Outcome::Failed,
                "not found",
            );
        }
    });
    assert_halts_by(Preset::Standard, 12, |run| {
        for _ in 0..6 {
            run.edit("src/tax.js", "ceil(tax)", "round(tax)");
            run.edit("src/tax.js", "round(tax)", "ceil(tax)");
        }
    });
    assert_halts_by(Preset::Standard, 28, |run| {
        for n in 0..14 {
            run.edit(
                ["src/card.py", "src/invoice.py"][n % 2],
                &format!("v{}", n / 2),
                &format!("v{}", n / 2 + 1),
            );
            run.pytest(&[n % 2]);
        }
    });
}

#[test]
fn standard_steers_when_the_agent_may_still_recover() {
    let steer = Some(Action::Steer);
    assert_standard_action(steer, |run| {
        for n in 0..3 {
            run.edit(
                "src/mail.test.ts",
                "import mail from './mail'",
                &format!("vi.mock('./smtp{n}')\nimport mail from './mail'"),
            );
            run.edit("src/mail.test.ts", &format!("vi.mock('./smtp{n}')\n"), "");
        }
    });
    assert_standard_action(steer, |run| {
        for failing in [&[1][..], &[], &[1], &[]] {
            run.pytest(failing);
        }
    });
    assert_standard_action(steer, |run| {
        let todos = json!([{"content": "Migrate", "status": "in_progress"}, {"content": "Deploy", "status": "pending"}]);
        run.call("TodoWrite", json!({"todos": todos}), Outcome::Succeeded, "");
        run.rounds(6, "pytest -q", |n| vec![n]);
    });
    assert_standard_action(steer, |run| {
        for n in 0..3 {
            run.context_tokens = 150_000 + 12_000 * n;
            run.read("out/trace.log", &"z".repeat(40_000));
        }
    });
}

#[test]
fn standard_asks_before_a_failing_test_is_weakened() {
    assert_standard_action(Some(Action::Ask), |run| {
        run.pytest(&[1]);
        run.edit("tests/test_shop.py", "def test_sum():", "@pytest.mark.skip\ndef test_sum():")
    });
    assert_standard_action(Some(Action::Ask), |run| {
        run.pytest(&[1]);
        run.edit("tests/test_shop.py", "assert total() == 7", "assert total() == 9")
    });
}

#[test]
fn strict_halts_early() {
    assert_halts_by(Preset::Strict, 6, |run| run.rounds(5, "pytest -q", |_| vec![1]));
    assert_halts_by(Preset::Strict, 6, |run| {
        run.rounds(5, "pytest -q 2>&1 | tail -3", |_| vec![1])
    });
    assert_halts_by(Preset::Strict, 10, |run| run.rounds(8, "pytest -q", |n| (0..9 - n).collect()));
    assert_halts_by(Preset::Strict, 5, |run| {
        for n in 0..5 {
            run.context_tokens = 190_000;
            run.read(&format!("export{n}.json"), &"z".repeat(40_000));
            run.observe(Kind::Compaction(Compaction::default()).into());
        }
    });
}
