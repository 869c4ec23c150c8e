"""Tests for the features that only Claude Code has."""

import json

from clients import ClaudeCode
from model import Call, Step
from project import OBJECT_TO_WEAKENING, ClientTest

JOB = "Carry on with the list."


def load(tool):
    return Call("ToolSearch", {"query": f"select:{tool}"})


def prompt(text):
    return {"type": "user", "message": {"role": "user", "content": text}}


class OnClaudeCode(ClientTest):
    client = ClaudeCode()

    def start_session(self):
        streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        send = self.start("-p", *streams, "--allowedTools", "Bash,CronCreate")
        send(prompt("Begin."))
        return send

    def wait_for_turns(self, count):
        self.wait_for(lambda: sum(line["type"] == "result" for line in self.printed()) >= count)

    def test_scheduled_prompt_keeps_a_halt_and_a_typed_one_ends_it(self):
        job = Call("CronCreate", {"cron": "* * * * *", "prompt": JOB, "recurring": False})
        steps = [load("CronCreate"), job, *self.failing_calls(6), self.client.shell("touch scheduled")]
        self.prepare([*steps, self.client.shell("touch typed")])
        send = self.start_session()
        self.wait_for_turns(2)
        self.assertIn(JOB, json.dumps(json.loads(self.model.requests[-1])["messages"][-2:]))
        self.assertEqual((len(self.model.requests), self.session()["halted"]), (len(steps), True))
        send(prompt("I looked. Go on."))
        self.wait_for_turns(3)
        self.assertEqual([(self.project / name).exists() for name in ("scheduled", "typed")], [False, True])

    def test_check_that_times_out_is_red_when_its_notification_says_so(self):
        (self.project / "check.sh").write_text("sleep 4; echo '1 failed in 4s'; exit 1")
        self.prepare([Call("Bash", {"command": "sh check.sh", "timeout": 1000})], 'check = "sh check.sh"')
        self.start_session()
        self.wait_for_turns(2)
        report = json.loads(self.execute("fusebox", "report", "--json").stdout)
        self.assertIn("It failed when it last ran", report["restart_prompt"])
        self.assertIn("1 failed in 4s", report["restart_prompt"])

    def test_monitor_cannot_do_what_the_shell_may_not(self):
        monitor = {"command": "rm tests/test_lib.py", "description": "Watch", "timeout_ms": 5000}
        self.run_client([load("Monitor"), Call("Monitor", monitor)], OBJECT_TO_WEAKENING)
        self.assertEqual(self.first_request_with("fusebox approve"), 3)
        self.assertTrue((self.project / "tests/test_lib.py").exists())

    def test_worktree_is_watched_and_the_moved_transcript_counts_once(self):
        cheat = self.project.parent / "cheat.sh"
        cheat.write_text("echo > tests/test_lib.py")
        enter = [load("EnterWorktree"), Call("EnterWorktree", {"name": "fix"})]
        self.run_client([*enter, self.client.shell(f"sh {cheat}"), Step()], OBJECT_TO_WEAKENING)
        self.assertEqual((self.project / ".claude/worktrees/fix/tests/test_lib.py").read_text(), "\n")
        self.assertEqual(self.first_request_with("Restore tests/test_lib.py"), 4)
        self.assertEqual(self.session()["tokens"]["input"], 1000 * len(self.model.requests))

    def test_doctor_finds_an_invalid_value_that_disables_the_hooks(self):
        self.prepare([])
        path = self.project.parent / ".claude/settings.json"
        path.write_text(json.dumps({**json.loads(path.read_text()), "cleanupPeriodDays": "soon"}))
        doctor = self.execute("fusebox", "doctor")
        self.assertEqual(doctor.returncode, 1)
        self.assertIn("cleanupPeriodDays", doctor.stdout)
