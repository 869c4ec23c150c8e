"""Tests for the features that only Codex has."""

import json
import time

from clients import Codex
from model import Call
from project import ClientTest


class OnCodex(ClientTest):
    client = Codex()

    def assert_halted(self, rule):
        self.assertLessEqual(len(self.model.requests), 10)
        self.assertEqual(self.session()["findings"][0]["rule"], rule)
        replay = json.loads(self.execute("fusebox", "replay", "--json").stdout)
        halts = [finding["rule"] for finding in replay["findings"] if finding["action"] == "halt"]
        self.assertEqual(halts, [rule], replay)

    def test_goal_that_makes_no_progress_is_halted_and_paused(self):
        self.prepare([])
        send = self.start("app-server")
        send({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}})
        send({"method": "initialized"})
        send({"id": 2, "method": "thread/start", "params": {"cwd": str(self.project)}})
        [started] = self.wait_for(lambda: [line for line in self.printed() if line.get("id") == 2])
        goal = {"threadId": started["result"]["thread"]["id"], "objective": "Finish the import."}
        send({"id": 3, "method": "thread/goal/set", "params": goal})
        self.wait_for(lambda: "has paused Codex's goal" in self.output.read_text())
        requests = len(self.model.requests)
        # A continuation would start at once.
        time.sleep(3)
        self.assertEqual(len(self.model.requests), requests)
        self.assert_halted("identical-replies")

    def test_command_that_keeps_failing_is_a_loop(self):
        self.run_client(self.failing_calls(50))
        self.assert_halted("blind-retry")

    def test_script_that_calls_no_tool_can_be_a_loop(self):
        self.run_client([Call("exec", "const = 1")] * 50)
        self.assert_halted("blind-retry")

    def test_patch_that_keeps_failing_is_a_loop(self):
        self.run_client(self.client.edit(self.project / "src/lib.py", "not there", "x") * 50)
        self.assert_halted("blind-retry")
