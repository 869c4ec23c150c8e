"""The project and the environment of one test. `run` starts the tests in separate namespaces."""

import atexit
import fcntl
import functools
import json
import os
import socket
import struct
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from model import Model, Step

SOURCE = "def add(a, b):\n    return a - b\n"
OBJECT_TO_WEAKENING = 'policy.protect-tests.action = "ask"'
TEST = "def test_add():\n    assert add(3, 4) == 7\n"
CACHE = tempfile.TemporaryDirectory()
atexit.register(CACHE.cleanup)


@functools.cache
def isolate():
    assert os.getpid() == 1, "start these with tests/clients/run"
    set_flags, up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))
    for name in ["claude-code", "codex", "gemini-cli", "github-copilot", "opencode", "cursor", "fusebox"]:
        machine_wide = f"/etc/{name}"
        if os.path.isdir(machine_wide):
            subprocess.run(["mount", "-t", "tmpfs", "none", machine_wide], check=True)


class ClientTest(unittest.TestCase):
    """A throwaway home and project, with `self.client` connected to a scripted model."""

    def setUp(self):
        isolate()
        directory = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        home, self.project = directory / "home", directory / "home/project"
        for name, text in {"src/lib.py": SOURCE, "tests/test_lib.py": TEST}.items():
            (self.project / name).parent.mkdir(parents=True)
            (self.project / name).write_text(text)
        (directory / "bin").mkdir()
        (directory / "bin/fusebox").symlink_to(os.environ["FUSEBOX"])
        (directory / "bin" / self.client.name).symlink_to(self.client.program)

        self.model = Model([])
        server = self.model.serve()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.env = {
            "PATH": f"{directory}/bin:{os.environ['PATH']}",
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

    def prepare(self, steps, config=""):
        """Installs the hooks with `fusebox init`, and gives the model its script."""
        (self.project / "fusebox.toml").write_text(config)
        init = self.execute("fusebox", "init", self.client.name)
        self.assertIn("The next session in this project will be guarded", init.stdout, init.stderr)
        self.model.steps = [step if isinstance(step, Step) else Step(step) for step in steps]

    def run_client(self, steps, config=""):
        self.prepare(steps, config)
        return self.execute(self.client.name, *self.client.arguments(), prompt="Make the test pass.")

    def session(self):
        return json.loads(self.execute("fusebox", "status", "--json").stdout)["sessions"][0]

    def first_request_with(self, text):
        return next((n for n, request in enumerate(self.model.requests, 1) if text in request), None)

    def failing_calls(self, times):
        return [self.client.shell('echo "$(date +%T) database is locked"; exit 1')] * times

    def start(self, *arguments):
        """Starts the client, and returns a function that sends it one line of JSON."""
        self.output = self.project.parent / "output.jsonl"
        with self.output.open("w") as output:
            options = {"cwd": self.project, "env": self.env, "text": True, "stdin": subprocess.PIPE}
            client = subprocess.Popen([self.client.name, *arguments], stdout=output, **options)
        self.enterContext(client)
        self.addCleanup(client.terminate)
        return lambda message: print(json.dumps(message), file=client.stdin, flush=True)

    def printed(self):
        """Returns the complete lines of JSON that the started client has printed."""
        return [json.loads(line) for line in self.output.read_text().split("\n")[:-1]]

    def wait_for(self, condition):
        deadline = time.monotonic() + 180
        while not (value := condition()):
            self.assertLess(time.monotonic(), deadline, self.output.read_text()[-3000:])
            time.sleep(0.2)
        return value
