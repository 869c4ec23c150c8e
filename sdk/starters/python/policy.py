from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from fusebox import Event, Finding, Policy, Rule, export, is_fresh_start, setting

DEPLOY = Rule("friday-deploy", "A command deploys on a Friday, in UTC.")
FRIDAY = 4


@dataclass
class State:
    attempts: int = 0


@export
@dataclass
class Settings(Policy[State]):
    """Counts deploy attempts since the user last sent a prompt or lifted a halt."""

    words: list[str] = setting(["deploy"], "A command deploys if its program or an argument is one of these.")
    max_attempts: int = setting(3, "The number of attempts that halts the run.")

    rules = (DEPLOY,)
    events = ("tool-call", "prompt", "resume")

    def evaluate(self, state: State, event: Event) -> Iterator[Finding]:
        if is_fresh_start(event):
            state.attempts = 0
        time = event.time()
        is_friday = time is not None and datetime.fromtimestamp(time / 1000, UTC).weekday() == FRIDAY
        words = {word for command in event.commands() for word in (command.program, *command.arguments)}
        if is_friday and words.intersection(self.words):
            state.attempts += 1
            yield DEPLOY.finding(
                "deny" if state.attempts < self.max_attempts else "halt",
                f"attempt {state.attempts} to deploy on a Friday",
                "Tell the user that the deploy must wait until Monday.",
            )
