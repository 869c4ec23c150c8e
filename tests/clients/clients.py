"""Adapters that connect each real client to the scripted model and build its tool calls."""

import json
import os
from abc import ABC, abstractmethod
from pathlib import Path

from model import SUBTASK, Call, Json

PACKAGES = Path(os.environ["CLIENTS"])


class Client(ABC):
    name: str
    # The model that the client is expected to choose by itself.
    model: str
    # The arguments that only make the client run without a terminal.
    headless: tuple[str, ...]

    @property
    def program(self) -> Path:
        return PACKAGES / ".bin" / self.name

    @abstractmethod
    def configure(self, home: Path, url: str) -> dict[str, str]:
        """Writes the client's settings, and returns its environment variables."""

    @abstractmethod
    def arguments(self) -> list[str]:
        """Returns the arguments for a headless session that may use every tool."""

    @abstractmethod
    def shell(self, command: str) -> Call: ...

    @abstractmethod
    def edit(self, path: Path, old: str, new: str) -> list[Call]:
        """Replaces one complete line."""

    def delegate(self) -> list[Call]:
        """Starts a subagent and waits for it."""
        raise NotImplementedError(f"{self.name} has no subagents")


class ClaudeCode(Client):
    name, model, headless = "claude", "claude-opus-5-6", ("-p",)

    @property
    def program(self) -> Path:
        return next(PACKAGES.glob("@anthropic-ai/claude-code-linux-*/claude"))

    def configure(self, home: Path, url: str) -> dict[str, str]:
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": str(home.parent),
        }

    def arguments(self) -> list[str]:
        return [*self.headless, "--output-format", "json", "--allowedTools", "Bash,Edit,Read,Agent,Monitor"]

    def shell(self, command: str) -> Call:
        return Call("Bash", {"command": command})

    def edit(self, path: Path, old: str, new: str) -> list[Call]:
        target = {"file_path": str(path)}
        return [Call("Read", target), Call("Edit", {**target, "old_string": old, "new_string": new})]

    def delegate(self) -> list[Call]:
        return [Call("Agent", {"description": "Help", "prompt": SUBTASK, "run_in_background": False})]


class Codex(Client):
    """Its default model calls tools from JavaScript."""

    name, model, headless = "codex", "gpt-6.3-astra", ("exec",)

    def configure(self, home: Path, url: str) -> dict[str, str]:
        (home / ".codex").mkdir()
        (home / ".codex/config.toml").write_text(
            'model_provider = "scripted"\ncheck_for_update_on_startup = false\n'
            "analytics.enabled = false\nfeatures.plugins = false\n"
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{url}/v1"\nenv_key = "SCRIPTED_KEY"\n'
        )
        return {"SCRIPTED_KEY": "dummy"}

    def arguments(self) -> list[str]:
        return [*self.headless, "--sandbox", "danger-full-access"]

    def call(self, tool: str, arguments: Json | str) -> Call:
        return Call("exec", f"text(await tools.{tool}({json.dumps(arguments)}));")

    def shell(self, command: str) -> Call:
        return self.call("exec_command", {"cmd": command})

    def edit(self, path: Path, old: str, new: str) -> list[Call]:
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        return [self.call("apply_patch", patch)]

    def delegate(self) -> list[Call]:
        task = {"task_name": "help", "message": SUBTASK, "fork_turns": "none"}
        wait = Call("wait_agent", {"timeout_ms": 10000}, "collaboration")
        return [Call("spawn_agent", task, "collaboration"), wait]


class OlderCodex(Codex):
    """This model calls each tool directly."""

    model = "gpt-5.5"

    def arguments(self) -> list[str]:
        return [*super().arguments(), "--model", self.model]

    def call(self, tool: str, arguments: Json | str) -> Call:
        return Call(tool, arguments)

    def delegate(self) -> list[Call]:
        spawn = Call("spawn_agent", {"message": SUBTASK}, "multi_agent_v1")
        return [spawn, Call("exec_command", {"cmd": "sleep 8", "yield_time_ms": 10000})]


class GeminiCli(Client):
    name, model, headless = "gemini", "gemini-3.1-pro-preview-customtools", ()

    def configure(self, home: Path, url: str) -> dict[str, str]:
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            # Fusebox must end the loop, so disable the client's own detector.
            "model": {"disableLoopDetection": True},
        }
        (home / ".gemini").mkdir()
        (home / ".gemini/settings.json").write_text(json.dumps(settings))
        return {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }

    def arguments(self) -> list[str]:
        return ["--approval-mode", "yolo"]

    def shell(self, command: str) -> Call:
        return Call("run_shell_command", {"command": command})

    def edit(self, path: Path, old: str, new: str) -> list[Call]:
        return [
            Call(
                "replace",
                {"file_path": str(path), "instruction": "Edit", "old_string": old, "new_string": new},
            )
        ]

    def delegate(self) -> list[Call]:
        return [Call("invoke_agent", {"agent_name": "generalist", "prompt": SUBTASK})]


def write_json(path: Path, value: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


class CopilotCli(Client):
    name, model, headless = "copilot", "claude-sonnet-4-6", ("-p", "Make the test pass.")

    @property
    def program(self) -> Path:
        return next(PACKAGES.glob("@github/copilot-linux-*/copilot"))

    def configure(self, home: Path, url: str) -> dict[str, str]:
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": url,
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": self.model,
        }

    def arguments(self) -> list[str]:
        return [*self.headless, "--allow-all"]

    def shell(self, command: str) -> Call:
        return Call("bash", {"command": command, "description": "Run"})

    def edit(self, path: Path, old: str, new: str) -> list[Call]:
        return [Call("edit", {"path": str(path), "old_str": old, "new_str": new})]

    def delegate(self) -> list[Call]:
        task = {"name": "help", "description": "Help", "prompt": SUBTASK, "agent_type": "general-purpose"}
        return [Call("task", {**task, "mode": "sync"})]


class OpenCode(Client):
    # Without a title, the client spends a request on making one.
    name, model, headless = "opencode", "claude-sonnet-4-6", ("run", "--title", "test")

    @property
    def program(self) -> Path:
        return min(PACKAGES.glob("opencode-linux-*/bin/opencode"), key=lambda path: len(str(path)))

    def configure(self, home: Path, url: str) -> dict[str, str]:
        # The client reports the cost itself, so it gets the price that the tests assume.
        models = {self.model: {"cost": {"input": 10, "output": 0}}}
        provider = {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": "dummy"}, "models": models}}
        settings = {"share": "disabled", "model": f"anthropic/{self.model}", "provider": provider}
        write_json(home / ".config/opencode/opencode.json", settings)
        disabled = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD"]
        return {"npm_config_offline": "true", **{f"OPENCODE_DISABLE_{name}": "1" for name in disabled}}

    def arguments(self) -> list[str]:
        return [*self.headless, "--auto"]

    def shell(self, command: str) -> Call:
        return Call("bash", {"command": command})

    def edit(self, path: Path, old: str, new: str) -> list[Call]:
        return [Call("edit", {"filePath": str(path), "oldString": old, "newString": new})]

    def delegate(self) -> list[Call]:
        return [Call("task", {"description": "Help", "prompt": SUBTASK, "subagent_type": "general"})]


class Pi(Client):
    name, model, headless = "pi", "claude-sonnet-4-6", ("-p",)

    def configure(self, home: Path, url: str) -> dict[str, str]:
        provider = {"anthropic": {"baseUrl": url, "apiKey": "dummy"}}
        write_json(home / ".pi/agent/models.json", {"providers": provider})
        write_json(
            home / ".pi/agent/settings.json", {"defaultProvider": "anthropic", "defaultModel": self.model}
        )
        return {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}

    def arguments(self) -> list[str]:
        return [*self.headless]

    def shell(self, command: str) -> Call:
        return Call("bash", {"command": command})

    def edit(self, path: Path, old: str, new: str) -> list[Call]:
        return [Call("edit", {"path": str(path), "edits": [{"oldText": old, "newText": new}]})]
