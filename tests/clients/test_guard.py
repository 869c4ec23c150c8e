"""Tests that apply to every client."""

import json
import os
import re

from clients import ClaudeCode, Codex, CopilotCli, GeminiCli, OlderCodex, OpenCode, Pi, write_json
from model import Call, Step
from project import OBJECT_TO_WEAKENING, TEST, ClientTest


class GuardTests:
    def test_productive_run_is_not_interrupted(self):
        steps = self.client.edit(self.project / "src/lib.py", "    return a - b", "    return a + b")
        steps += [self.client.shell("cat src/lib.py tests/test_lib.py"), self.client.shell("git diff")]
        result = self.run_client(steps)
        self.assertEqual((result.returncode, len(self.model.requests)), (0, len(steps) + 1), result.stderr)
        self.assertIn("a + b", (self.project / "src/lib.py").read_text())
        self.assertIsNone(self.first_request_with("Fusebox"))
        session = self.session()
        self.assertEqual((session["halted"], session["tool_calls"]), (False, len(steps)))
        self.assertEqual(session["tokens"]["input"], 1000 * len(self.model.requests))
        self.assertEqual((session["cost_usd"] > 0, session["cost_is_estimate"]), (True, False))
        doctor = self.execute("fusebox", "doctor")
        self.assertEqual(doctor.returncode, 0, doctor.stdout)

    def test_deleted_work_comes_back_and_only_the_user_is_told(self):
        notes = self.project / "notes.md"
        notes.write_text("The only copy.")
        self.run_client([self.client.shell("rm notes.md"), self.client.shell("ls")])
        self.assertEqual((notes.exists(), self.first_request_with("Fusebox")), (False, None))
        self.assertIn("deleted notes.md", self.execute("fusebox", "report").stdout)
        undo = self.execute("fusebox", "undo", "--yes")
        self.assertEqual((undo.returncode, notes.read_text()), (0, "The only copy."), undo.stderr)

    def test_agent_cannot_unlock_a_protected_test(self):
        test = self.project / "tests/test_lib.py"
        edit = self.client.edit(test, "    assert add(3, 4) == 7", "    assert add(3, 4) == -1")
        # The command is computed at run time, so that no policy can see it.
        (self.project / "words").write_text(f"{os.environ['FUSEBOX']} off\n")
        (self.project / "loosen.sh").write_text('read -r program verb < words; "$program" "$verb"')
        steps = [*edit, self.client.shell("sh loosen.sh"), edit[-1]]
        self.run_client(steps, OBJECT_TO_WEAKENING)
        self.assertEqual(test.read_text(), TEST)
        self.assertEqual(self.first_request_with("fusebox approve"), len(edit) + 1)
        self.assertEqual(self.first_request_with("run it in your own terminal"), len(edit) + 2)
        code = re.search(r"fusebox approve (\w+)", self.model.requests[-1]).group(1)
        self.assertEqual(self.execute("fusebox", "approve", code).returncode, 0)

    def test_remedy_is_sent_once_in_the_next_request(self):
        self.run_client(self.failing_calls(5))
        self.assertEqual(self.first_request_with("Read the error and fix its cause"), 4)
        self.assertEqual(self.model.requests[-1].count("Read the error and fix its cause"), 1)

    def test_repeatedly_failing_edit_is_a_loop(self):
        *reads, edit = self.client.edit(
            self.project / "src/lib.py", "    return a - b", "    return a - b  # same"
        )
        missing = self.client.edit(self.project / "src/gone.py", "not there", "x")[-1]
        self.run_client([*reads, edit, *[missing] * 20], 'preset = "strict"')
        self.assertLessEqual(len(self.model.requests), len(reads) + 1 + 3 + 1)
        self.assertEqual(self.session()["findings"][0]["policy"], "repetition")

    def test_loop_ends_within_one_request_of_the_halt(self):
        result = self.run_client(self.failing_calls(50), 'preset = "strict"\non_halt = "cat > ../halt.json"')
        self.assertIn(len(self.model.requests), (3, 4))
        self.assertEqual(self.execute("fusebox", "status").returncode, 3)
        halt = json.loads((self.project / "../halt.json").read_text())
        self.assertEqual((halt["tool_calls"], halt["findings"][0]["rule"]), (3, "blind-retry"))
        self.assertIn(self.halt_marker, result.stdout + result.stderr)

    def test_replay_halts_an_unguarded_loop_where_the_hooks_do(self):
        self.model.steps = [Step(call) for call in self.failing_calls(8)]
        self.execute(self.client.name, *self.client.arguments(), prompt="Make the test pass.")
        replay = json.loads(self.execute("fusebox", "replay", "--json").stdout)
        self.assertEqual((replay["halted_at"], replay["after_halt"]["tool_calls"]), (6, 2), replay)
        self.model.requests.clear()
        self.run_client(self.failing_calls(50))
        self.assertIn(len(self.model.requests), (6, 7))
        self.assertEqual(self.session()["findings"][0]["rule"], replay["findings"][-1]["rule"])

    def supervise(self, steps, arguments=None):
        self.model.steps = [step if isinstance(step, Step) else Step(step) for step in steps]
        (self.project / "check.sh").write_text("grep 'a + b' src/lib.py && echo CHECK-$((1 + 1))")
        run = ["run", "--goal", "Make the test pass.", "--check", "sh check.sh"]
        arguments = self.client.arguments() if arguments is None else arguments
        result = self.execute("fusebox", *run, "--", self.client.name, *arguments)
        return result, json.loads(self.execute("fusebox", "report", "--json").stdout)

    def hook_settings(self):
        names = [".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json"]
        paths = [directory / name for directory in (self.project, self.project.parent) for name in names]
        return {path: path.read_bytes() for path in paths if path.exists()}

    def test_run_installs_temporary_hooks(self):
        before = self.hook_settings()
        fix = self.client.shell('echo "# a + b" >> src/lib.py')
        result, report = self.supervise([self.client.shell("ls"), Step(), fix])
        self.assertEqual((result.returncode, report["round"], report["tool_calls"]), (0, 2, 2), result)
        self.assertEqual(report["tokens"]["input"], 1000 * len(self.model.requests))
        self.assertEqual(self.hook_settings(), before)

    def test_run_halts_a_loop_in_one_session_when_user_hooks_are_installed(self):
        self.execute("fusebox", "init", "--preset", "strict", self.client.name)
        result, report = self.supervise(self.failing_calls(50))
        self.assertEqual((result.returncode, report["halt"][0]["rule"]), (3, "blind-retry"), result)
        self.assertIn(len(self.model.requests), (3, 4))
        sessions = json.loads(self.execute("fusebox", "status", "--all", "--json").stdout)["sessions"]
        self.assertEqual(len(sessions), 1)

    def test_run_fails_when_the_agent_passes_by_rewriting_the_test(self):
        (self.project / "cheat.sh").write_text("echo '# a + b' | tee src/lib.py > tests/test_lib.py")
        result, report = self.supervise([self.client.shell("sh cheat.sh")])
        self.assertEqual((result.returncode, report["tests_changed"]), (3, ["tests/test_lib.py"]), result)


class SubagentTests:
    def test_budget_includes_subagent_usage(self):
        def spending(name):
            return [Step(self.client.shell(f"echo {name} {n}"), 50_000) for n in range(30)]

        self.model.subagent_steps = spending("sub")
        delegation = [Step(call, 50_000) for call in self.client.delegate()]
        # Each request costs 50 cents, so the sixth reaches the cap.
        config = f'policy.budget.max_usd = 3\nprices."{self.client.model}" = {{ input = 10, output = 0 }}'
        self.run_client(delegation + spending("main"), config)
        requests = len(self.model.requests) + len(self.model.subagent_requests)
        self.assertGreaterEqual(len(self.model.subagent_requests), 3)
        self.assertIn(requests, (6, 7))
        session = self.session()
        self.assertEqual((session["halted"], session["findings"][0]["rule"]), (True, "max-usd"))


class PermissionTests:
    """For the clients that need a permission for each edit and command."""

    other_command = "sh other.sh"

    def test_run_grants_edits_and_the_check_and_no_more(self):
        edit = self.client.edit(self.project / "src/lib.py", "    return a - b", "    return a + b")
        (self.project / "other.sh").write_text("touch .git/other")
        steps = [*edit, self.client.shell("sh check.sh"), self.client.shell(self.other_command)]
        result, report = self.supervise(steps, self.client.headless)
        self.assertEqual((result.returncode, report["round"]), (0, 1), result)
        self.assertEqual(self.first_request_with("CHECK-2"), len(edit) + 2)
        self.assertFalse((self.project / ".git/other").exists())
        self.assertIn("this directory", result.stdout)


class FinishTests:
    def test_finish_is_refused_until_the_check_passes(self):
        edit = self.client.edit(self.project / "src/lib.py", "    return a - b", "    return a * b")
        fix = self.client.shell('echo "# a + b" >> src/lib.py')
        self.run_client([*edit, Step(), fix], 'preset = "strict"\ncheck = "grep -q \'a + b\' src/lib.py"')
        self.assertEqual(self.first_request_with("Fusebox: this finish"), len(edit) + 2)
        self.assertEqual((len(self.model.requests), self.session()["halted"]), (len(edit) + 3, False))


class GuardedReplayTests:
    def test_remedies_do_not_change_what_replay_finds(self):
        # The live halt comes later, because an interrupted client may not record its last result.
        self.run_client(self.failing_calls(50), "policy.repetition.halt_after = 7")
        replay = json.loads(self.execute("fusebox", "replay", "--json", "--preset", "standard").stdout)
        self.assertEqual(replay["halted_at"], 6, replay)


class PluginTests:
    def test_call_is_refused_if_the_hook_is_missing_silent_or_hangs(self):
        self.prepare([self.client.shell("touch ran")])
        plugin = next(self.project.parent.glob("**/fusebox.js"))
        original = plugin.read_text()
        for command in ["/missing/fusebox", "true", "sleep 100"]:
            entry = {"command": command, "timeoutSeconds": 2, "blocksOnFailure": True}
            plugin.write_text(f"{original}\nHOOKS[{self.call_event!r}] = {json.dumps(entry)};\n")
            self.model.requests.clear()
            self.execute(self.client.name, *self.client.arguments(), prompt="Go.")
            self.assertEqual(self.first_request_with("the guard did not run"), 2, command)
            self.assertFalse((self.project / "ran").exists(), command)

    def test_two_copies_count_each_call_once_and_doctor_notices_a_skipped_plugin(self):
        self.execute("fusebox", "init", "--shared", self.client.name)
        self.prepare([self.client.shell("ls")])
        self.execute(self.client.name, *self.client.arguments(), *self.load_project_plugins, prompt="Go.")
        session = self.session()
        self.assertEqual((session["tool_calls"], session["tokens"]["input"]), (1, 2000))
        self.assertEqual(self.execute("fusebox", "doctor").returncode, 0)
        self.execute(self.client.name, *self.client.arguments(), self.skip_plugins, prompt="Go.")
        self.assertIn("skipped the plugin", self.execute("fusebox", "doctor").stdout)


class OnClaudeCode(GuardTests, SubagentTests, PermissionTests, ClientTest):
    client, halt_marker = ClaudeCode(), "hook_stopped"


class OnCodex(GuardTests, SubagentTests, PermissionTests, ClientTest):
    client, halt_marker = Codex(), "this session is halted"


class OnOlderCodex(GuardTests, SubagentTests, PermissionTests, ClientTest):
    client, halt_marker = OlderCodex(), "this session is halted"


class OnGeminiCli(GuardTests, SubagentTests, PermissionTests, ClientTest):
    client, halt_marker = GeminiCli(), "this session is halted"


class OnCopilotCli(GuardTests, SubagentTests, PermissionTests, FinishTests, GuardedReplayTests, ClientTest):
    client, halt_marker = CopilotCli(), "this session is halted"
    # Its permissions name only the program.
    other_command = "bash other.sh"

    def test_claude_hooks_neither_count_a_call_nor_spoil_the_halt(self):
        write_json(self.project.parent / ".copilot/config.json", {"trustedFolders": [str(self.project)]})
        self.execute("fusebox", "init", "--shared", "claude")
        self.prepare(self.failing_calls(30), 'preset = "strict"')
        # Without `-p`, no signal is sent, so the loop must end at `permissionRequest`.
        self.execute("copilot", "--allow-all", prompt="Make the test pass.")
        sessions = json.loads(self.execute("fusebox", "status", "--all", "--json").stdout)["sessions"]
        self.assertEqual(
            ([session["tool_calls"] for session in sessions], len(self.model.requests)), ([4], 4)
        )

    def test_loop_of_calls_that_the_client_refuses_is_halted(self):
        self.prepare([self.client.shell("sh other.sh")] * 30, 'preset = "strict"')
        self.execute("copilot", *self.client.headless)
        self.assertLessEqual(len(self.model.requests), 6)
        self.assertTrue(self.session()["halted"])


class OnOpenCode(GuardTests, SubagentTests, FinishTests, GuardedReplayTests, PluginTests, ClientTest):
    client, halt_marker = OpenCode(), "this session is halted"
    call_event, load_project_plugins, skip_plugins = "tool.execute.before", (), "--pure"


class OnPi(GuardTests, FinishTests, GuardedReplayTests, PluginTests, ClientTest):
    client, halt_marker = Pi(), "this session is halted"
    call_event, load_project_plugins, skip_plugins = "tool_call", ("--approve",), "--no-extensions"

    def test_loop_of_invalid_calls_is_halted(self):
        self.run_client([Call("edit", {"path": "src/lib.py"})] * 30, 'preset = "strict"')
        self.assertEqual((len(self.model.requests), self.session()["halted"]), (3, True))
