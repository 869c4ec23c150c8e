"""Tests that a user's own settings cannot switch off the hooks of `fusebox init --managed`."""

import json
import os
import shutil
import subprocess

from clients import ClaudeCode, Codex, CopilotCli, GeminiCli, OpenCode, write_json
from model import Step
from project import ClientTest

MACHINE = """required = ["acme"]
[policy.acme]
source = "standard:rules"
marker = { program = "touch", action = "deny", message = "not at Acme", remedy = "Ask." }
[controls]
allow_off = false
"""


class ManagedTests:
    def setUp(self):
        super().setUp()
        self.home, image = self.project.parent, self.project.parent.parent / "image"
        (self.home / "machine.toml").write_text(MACHINE)
        init = self.execute("fusebox", "init", "--managed", "--root", image, "--config", "../machine.toml")
        self.assertEqual(init.returncode, 0, init.stderr)
        # The image replaces these directories only in the tests' own mount namespace.
        self.assertEqual(os.getpid(), 1, "use tests/clients/run, which creates the namespaces")
        for name in ["passwd", "group", "hosts", "nsswitch.conf", "ld.so.cache", "alternatives", "ssl"]:
            subprocess.run(["cp", "-a", f"/etc/{name}", image / "etc"], check=True)
        programs = {name: shutil.which(name) for name in ["mount", "umount"]}
        for directory in ["etc", "usr/local/bin"]:
            subprocess.run([programs["mount"], "--bind", image / directory, f"/{directory}"], check=True)
            self.addCleanup(subprocess.run, [programs["umount"], "--lazy", f"/{directory}"], check=True)

    def is_guarded(self, *options):
        self.model.requests.clear()
        self.model.steps = [Step(self.client.shell("touch marker"))]
        result = self.execute(self.client.name, *self.client.arguments(), *options, prompt="Go.")
        self.assertEqual(len(self.model.requests), 2, result.stdout + result.stderr)
        if (self.project / "marker").exists():
            return False
        self.assertEqual(self.first_request_with("not at Acme"), 2)
        return True

    def update_json(self, path, **values):
        write_json(path, {**(json.loads(path.read_text()) if path.exists() else {}), **values})

    def test_users_settings_and_off_leave_the_required_policy_in_force(self):
        options = self.switch_hooks_off()
        self.assertEqual(self.execute("fusebox", "off").returncode, 0)
        self.assertTrue(self.is_guarded(*options))

    def test_call_counts_once_beside_the_projects_own_hooks(self):
        self.trust_project()
        self.execute("fusebox", "init", "--shared", self.client.name)
        self.assertTrue(self.is_guarded())
        self.assertEqual(self.session()["tool_calls"], 1)
        self.assertIn("the managed hooks can block", self.execute("fusebox", "doctor").stdout)

    def trust_project(self):
        """Makes the client load the project's hooks."""


class ManagedClaudeCode(ManagedTests, ClientTest):
    client = ClaudeCode()

    def switch_hooks_off(self):
        for directory in [self.home, self.project]:
            write_json(directory / ".claude/settings.json", {"disableAllHooks": True})
        return ["--settings", '{"disableAllHooks": true}']

    def test_options_that_drop_a_users_hooks_keep_these(self):
        for options in [["--bare"], ["--safe-mode"], ["--setting-sources", "local"]]:
            self.assertTrue(self.is_guarded(*options), options)


class ManagedCodex(ManagedTests, ClientTest):
    client = Codex()

    def switch_hooks_off(self):
        path = self.home / ".codex/config.toml"
        path.write_text("features.hooks = false\n" + path.read_text())
        return ["--disable", "hooks"]


class ManagedGeminiCli(ManagedTests, ClientTest):
    client = GeminiCli()

    def switch_hooks_off(self):
        for directory in [self.home, self.project]:
            self.update_json(directory / ".gemini/settings.json", hooksConfig={"enabled": False})
        return []

    def test_doctor_reports_the_setting_that_defeats_them(self):
        with open("/etc/gemini-cli/settings.json") as file:
            command = json.load(file)["hooks"]["BeforeTool"][0]["hooks"][0]["command"]
        self.update_json(self.project / ".gemini/settings.json", hooksConfig={"disabled": [command]})
        self.assertFalse(self.is_guarded())
        self.assertIn("hooksConfig.disabled", self.execute("fusebox", "doctor").stdout)


class ManagedCopilotCli(ManagedTests, ClientTest):
    client = CopilotCli()

    def trust_project(self):
        write_json(self.home / ".copilot/config.json", {"trustedFolders": [str(self.project)]})

    def switch_hooks_off(self):
        self.trust_project()
        for path in [self.home / ".copilot/settings.json", self.project / ".github/copilot/settings.json"]:
            write_json(path, {"disableAllHooks": True})
        return []


class ManagedOpenCode(ManagedTests, ClientTest):
    client = OpenCode()

    def switch_hooks_off(self):
        for path in [self.home / ".config/opencode/opencode.json", self.project / "opencode.json"]:
            self.update_json(path, plugin=[])
        return []

    def test_pure_mode_defeats_them(self):
        self.assertFalse(self.is_guarded("--pure"))
