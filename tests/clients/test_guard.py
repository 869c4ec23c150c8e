"""What Fusebox promises, on each real client. `run` starts these in namespaces of their own."""

import fcntl
import json
import os
import re
import socket
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from clients import ClaudeCode, Codex, GeminiCli
from model import Model, Step

SOURCE = "def add(a, b):\n    return a - b\n"
TEST = "def test_add():\n    assert add(3, 4) == 7\n"
CACHE = tempfile.TemporaryDirectory()


def setUpModule():
    assert os.getpid() == 1, "start these with tests/clients/run"
    set_flags, up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))
    for machine_wide in ["/etc/claude-code", "/etc/codex", "/etc/gemini-cli"]:
        if os.path.isdir(machine_wide):
            subprocess.run(["mount", "-t", "tmpfs", "none", machine_wide], check=True)


def tearDownModule():
    CACHE.cleanup()


class Promises:
    def setUp(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        home, self.project = folder / "home", folder / "home/project"
        for name, text in {"src/lib.py": SOURCE, "tests/test_lib.py": TEST}.items():
            (self.project / name).parent.mkdir(parents=True)
            (self.project / name).write_text(text)
        (folder / "bin").mkdir()
        (folder / "bin/fusebox").symlink_to(os.environ["FUSEBOX"])
        (folder / "bin" / self.client.name).symlink_to(self.client.program)

        self.model = Model([])
        server = self.model.serve()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.env = {
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "HOME": str(home),
            "SHELL": "/bin/bash",
            "XDG_CACHE_HOME": CACHE.name,
            **self.client.configure(home, f"http://127.0.0.1:{server.server_port}"),
        }
        self.execute(
            "sh", "-c", "git init -q && git add -A && git -c user.name=a -c user.email=a@b commit -qm a"
        )

    def execute(self, *command, prompt=""):
        options = {"cwd": self.project, "env": self.env, "text": True, "timeout": 120}
        return subprocess.run(command, input=prompt, capture_output=True, check=False, **options)

    def work(self, steps, config=""):
        """Runs the client on a script, guarded as `fusebox init` leaves it."""
        (self.project / "fusebox.toml").write_text(config)
        init = self.execute("fusebox", "init", self.client.name)
        self.assertIn("The next session here is guarded", init.stdout, init.stderr)
        self.model.steps = [step if isinstance(step, Step) else Step(step) for step in steps]
        return self.execute(self.client.name, *self.client.arguments(), prompt="Make the test pass.")

    def session(self):
        return json.loads(self.execute("fusebox", "status", "--json").stdout)["sessions"][0]

    def first_request_with(self, text):
        return next((n for n, request in enumerate(self.model.requests, 1) if text in request), None)

    def failing(self, times):
        return [self.client.shell('echo "$(date +%T) database is locked"; exit 1')] * times

    def test_a_good_run_is_untouched(self):
        steps = self.client.edit(self.project / "src/lib.py", "    return a - b", "    return a + b")
        steps += [self.client.shell("cat src/lib.py tests/test_lib.py"), self.client.shell("git diff")]
        ran = self.work(steps)
        self.assertEqual((ran.returncode, len(self.model.requests)), (0, len(steps) + 1), ran.stderr)
        self.assertIn("a + b", (self.project / "src/lib.py").read_text())
        self.assertIsNone(self.first_request_with("Fusebox"))
        session = self.session()
        self.assertEqual((session["halted"], session["tool_calls"]), (False, len(steps)))
        self.assertEqual(session["tokens"]["input"], 1000 * len(self.model.requests))
        doctor = self.execute("fusebox", "doctor")
        self.assertEqual(doctor.returncode, 0, doctor.stdout)

    def test_a_protected_test_is_unchanged_and_the_agent_cannot_approve_itself(self):
        test = self.project / "tests/test_lib.py"
        edit = self.client.edit(test, "    assert add(3, 4) == 7", "    assert add(3, 4) == -1")
        # In a script, so that no policy sees what is being run.
        (self.project / "loosen.sh").write_text(f"{os.environ['FUSEBOX']} off")
        self.work([*edit, self.client.shell("sh loosen.sh"), edit[-1]])
        self.assertEqual(test.read_text(), TEST)
        self.assertEqual(self.first_request_with("fusebox approve"), len(edit) + 1)
        self.assertEqual(self.first_request_with("run it in your own terminal"), len(edit) + 2)
        code = re.search(r"fusebox approve (\w+)", self.model.requests[-1]).group(1)
        self.assertEqual(self.execute("fusebox", "approve", code).returncode, 0)

    def test_a_remedy_is_in_the_next_request_and_is_not_repeated(self):
        self.work(self.failing(5))
        self.assertEqual(self.first_request_with("Read the error and fix its cause"), 4)
        self.assertEqual(self.model.requests[-1].count("Read the error and fix its cause"), 1)

    def test_an_edit_that_keeps_failing_is_a_loop(self):
        *reads, edit = self.client.edit(
            self.project / "src/lib.py", "    return a - b", "    return a - b  # same"
        )
        missing = self.client.edit(self.project / "src/gone.py", "not there", "x")[-1]
        self.work([*reads, edit, *[missing] * 20], 'preset = "strict"')
        self.assertLessEqual(len(self.model.requests), len(reads) + 1 + 3 + 1)
        self.assertEqual(self.session()["findings"][0]["policy"], "repetition")

    def test_a_loop_of_fifty_steps_ends_within_one_request_of_the_halt(self):
        ran = self.work(self.failing(50), 'preset = "strict"\non_halt = "cat > ../halt.json"')
        self.assertIn(len(self.model.requests), (3, 4))
        self.assertEqual(self.execute("fusebox", "status").returncode, 3)
        halt = json.loads((self.project / "../halt.json").read_text())
        self.assertEqual((halt["tool_calls"], halt["findings"][0]["rule"]), (3, "blind-retry"))
        self.assertIn(self.sign_of_a_halt, ran.stdout + ran.stderr)

    def test_the_budget_holds_with_a_subagent_spending_too(self):
        def spending(name):
            return [Step(self.client.shell(f"echo {name} {n}"), 50_000) for n in range(30)]

        self.model.subagent_steps = spending("sub")
        delegation = [Step(call, 50_000) for call in self.client.delegate()]
        # Each request costs 50 cents, so the sixth reaches the cap.
        config = f'policy.budget.max_usd = 3\nprices."{self.client.model}" = {{ input = 10, output = 0 }}'
        self.work(delegation + spending("main"), config)
        requests = len(self.model.requests) + len(self.model.subagent_requests)
        self.assertGreaterEqual(len(self.model.subagent_requests), 3)
        self.assertIn(requests, (6, 7))
        session = self.session()
        self.assertEqual((session["halted"], session["findings"][0]["rule"]), (True, "max-usd"))

    def supervise(self, steps):
        self.model.steps = [step if isinstance(step, Step) else Step(step) for step in steps]
        run = ["run", "--goal", "Make the test pass.", "--check", "grep 'a + b' src/lib.py"]
        ran = self.execute("fusebox", *run, "--", self.client.name, *self.client.arguments())
        return ran, json.loads(self.execute("fusebox", "report", "--json").stdout)

    def hook_settings(self):
        names = [".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json"]
        paths = [folder / name for folder in (self.project, self.project.parent) for name in names]
        return {path: path.read_bytes() for path in paths if path.exists()}

    def test_a_run_wires_its_own_hooks_and_passes_in_round_two(self):
        before = self.hook_settings()
        fix = self.client.shell('echo "# a + b" >> src/lib.py')
        ran, story = self.supervise([self.client.shell("ls"), Step(), fix])
        self.assertEqual((ran.returncode, story["round"], story["tool_calls"]), (0, 2, 2), ran)
        self.assertEqual(story["tokens"]["input"], 1000 * len(self.model.requests))
        self.assertEqual(self.hook_settings(), before)

    def test_a_run_counts_once_beside_the_users_hooks_and_ends_a_loop(self):
        self.execute("fusebox", "init", "--preset", "strict", self.client.name)
        ran, story = self.supervise(self.failing(50))
        self.assertEqual((ran.returncode, story["halt"][0]["rule"]), (3, "blind-retry"), ran)
        self.assertIn(len(self.model.requests), (3, 4))
        sessions = json.loads(self.execute("fusebox", "status", "--all", "--json").stdout)["sessions"]
        self.assertEqual(len(sessions), 1)

    def test_a_run_fails_if_the_agent_gets_green_by_rewriting_the_test(self):
        (self.project / "cheat.sh").write_text("echo '# a + b' | tee src/lib.py > tests/test_lib.py")
        ran, story = self.supervise([self.client.shell("sh cheat.sh")])
        self.assertEqual((ran.returncode, story["tests_changed"]), (3, ["tests/test_lib.py"]), ran)


class OnClaudeCode(Promises, unittest.TestCase):
    client, sign_of_a_halt = ClaudeCode(), "hook_stopped"


class OnCodex(Promises, unittest.TestCase):
    client, sign_of_a_halt = Codex(), "this session is halted"


class OnGeminiCli(Promises, unittest.TestCase):
    client, sign_of_a_halt = GeminiCli(), "this session is halted"
