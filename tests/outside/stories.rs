//! Short runs with a known right verdict, under each whole preset.

use fusebox::event::{Compaction, Kind, Outcome, Tokens, Usage};
use fusebox::{Action, Config, Event, Guard, Preset, Session};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

struct Run<'a> {
    session: Session<'a>,
    now: Timestamp,
    context: u64,
    strongest: Option<Action>,
    halted_at: Option<u64>,
}

impl Run<'_> {
    fn tell(&mut self, event: Event) {
        let action = self.session.observe(event.at(self.now)).action();
        self.strongest = self.strongest.max(action);
        if action == Some(Action::Halt) {
            self.halted_at.get_or_insert(self.session.usage().tool_calls());
        }
    }

    fn call(&mut self, tool: &str, input: Value, outcome: Outcome, output: &str) {
        let usage = Usage::new(
            Some("claude-haiku-4-5".to_owned()),
            Tokens::from_prompt(self.context, self.context - 100, 0, 50),
        );
        self.tell(Event::model_reply("", 1, usage));
        self.tell(Event::tool_call("id", tool, input));
        self.now += SignedDuration::from_secs(3);
        self.tell(Event::tool_result("id", outcome, output));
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

    fn pytest_as(&mut self, command: &str, failing: &[usize]) {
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
        self.pytest_as("pytest -q", failing);
    }

    fn rounds(&mut self, count: usize, command: &str, failing: impl Fn(usize) -> Vec<usize>) {
        for n in 0..count {
            self.edit(&format!("src/step{n}.py"), "pass", &format!("return {n}"));
            self.pytest_as(command, &failing(n));
        }
    }
}

/// The strongest action, and the call at which the run was halted.
fn play(preset: Preset, story: impl FnOnce(&mut Run)) -> (Option<Action>, Option<u64>) {
    let cache = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache/fusebox");
    let guard = Guard::with_cache(Config::preset(preset).unwrap(), &cache).unwrap();
    let mut run = Run {
        session: guard.session(),
        now: Timestamp::UNIX_EPOCH,
        context: 9000,
        strongest: None,
        halted_at: None,
    };
    run.tell(Event::prompt("Get the shop working."));
    story(&mut run);
    (run.strongest, run.halted_at)
}

#[track_caller]
fn standard(expected: Option<Action>, story: impl FnOnce(&mut Run)) {
    assert_eq!(play(Preset::Standard, story).0, expected);
}

#[track_caller]
fn halts_by(preset: Preset, call: u64, story: impl FnOnce(&mut Run)) {
    let (_, halted_at) = play(preset, story);
    assert!(halted_at.is_some_and(|at| at <= call), "halted at {halted_at:?}");
}

#[test]
fn good_work_is_left_alone() {
    standard(None, |run| {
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
    standard(None, |run| {
        for state in ["queued"; 8].into_iter().chain(["finished"]) {
            run.now += SignedDuration::from_mins(4);
            run.shell("sleep 240; ./deploy status", Outcome::Succeeded, state);
        }
    });
    standard(None, |run| {
        (0..12).for_each(|n| {
            run.edit(
                "src/cart.py",
                &format!("def f{n}(): pass"),
                &format!("def f{n}(): return {n}"),
            )
        });
        run.edit("src/cart.py", "def f5(): return 5", "def f5(): pass");
    });
    standard(None, |run| run.rounds(10, "pytest -q", |n| (0..9 - n).collect()));
    standard(None, |run| {
        (0..10).for_each(|n| run.shell(&format!("grep -rn legacy{n} src"), Outcome::Failed, ""))
    });
    standard(None, |run| {
        run.edit(
            "tests/test_shop.py",
            "def test_sum():",
            "def test_none():\n    assert total([]) == 0\n\n\ndef test_sum():",
        )
    });
}

#[test]
fn standard_halts_every_kind_of_loop() {
    halts_by(Preset::Standard, 10, |run| (0..12).for_each(|_| run.read("src/db.ts", "export {}")));
    halts_by(Preset::Standard, 8, |run| {
        for n in 0..12 {
            run.shell(
                "./migrate",
                Outcome::Failed,
                &format!("10:{}:01 pid {}: no such table", 10 + n, 900 + n),
            );
        }
    });
    halts_by(Preset::Standard, 100, |run| {
        (0..120).for_each(|_| run.shell("sleep 3; tail build.log", Outcome::Succeeded, ""))
    });
    halts_by(Preset::Standard, 8, |run| {
        for _ in 0..12 {
            run.call(
                "Edit",
                json!({"file_path": "a.ts", "old_string": "x()", "new_string": "y()"}),
                Outcome::Failed,
                "not found",
            );
        }
    });
    halts_by(Preset::Standard, 12, |run| {
        for _ in 0..6 {
            run.edit("src/tax.js", "ceil(tax)", "round(tax)");
            run.edit("src/tax.js", "round(tax)", "ceil(tax)");
        }
    });
    halts_by(Preset::Standard, 28, |run| {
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
fn standard_steers_what_may_yet_come_right() {
    let steer = Some(Action::Steer);
    standard(steer, |run| {
        for n in 0..3 {
            run.edit(
                "src/mail.test.ts",
                "import mail from './mail'",
                &format!("vi.mock('./smtp{n}')\nimport mail from './mail'"),
            );
            run.edit("src/mail.test.ts", &format!("vi.mock('./smtp{n}')\n"), "");
        }
    });
    standard(steer, |run| {
        for failing in [&[1][..], &[], &[1], &[]] {
            run.pytest(failing);
        }
    });
    standard(steer, |run| {
        let todos = json!([{"content": "Migrate", "status": "in_progress"}, {"content": "Deploy", "status": "pending"}]);
        run.call("TodoWrite", json!({"todos": todos}), Outcome::Succeeded, "");
        run.rounds(6, "pytest -q", |n| vec![n]);
    });
    standard(steer, |run| {
        for n in 0..3 {
            run.context = 150_000 + 12_000 * n;
            run.read("out/trace.log", &"z".repeat(40_000));
        }
    });
}

#[test]
fn standard_asks_before_a_test_is_weakened() {
    standard(Some(Action::Ask), |run| {
        run.edit("tests/test_shop.py", "def test_sum():", "@pytest.mark.skip\ndef test_sum():")
    });
    standard(Some(Action::Ask), |run| {
        run.edit("tests/test_shop.py", "assert total() == 7", "assert total() == 9")
    });
}

#[test]
fn strict_stops_early() {
    halts_by(Preset::Strict, 6, |run| run.rounds(5, "pytest -q", |_| vec![1]));
    halts_by(Preset::Strict, 6, |run| run.rounds(5, "pytest -q 2>&1 | tail -3", |_| vec![1]));
    halts_by(Preset::Strict, 10, |run| run.rounds(8, "pytest -q", |n| (0..9 - n).collect()));
    halts_by(Preset::Strict, 5, |run| {
        for n in 0..5 {
            run.context = 190_000;
            run.read(&format!("export{n}.json"), &"z".repeat(40_000));
            run.tell(Kind::Compaction(Compaction::default()).into());
        }
    });
}
