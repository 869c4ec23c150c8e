"""Allows each user one call a day on `main`, while the team has spent less than five dollars."""

from collections.abc import Iterator
from dataclasses import dataclass

from fusebox import Event, Finding, Policy, Rule, export, ledger

QUOTA = Rule("quota", "The quota is used up.")


@dataclass
class State:
    pass


@export
@dataclass
class Quota(Policy[State]):
    rules = (QUOTA,)
    events = ("tool-call",)
    capabilities = ("ledger",)

    def evaluate(self, state: State, event: Event) -> Iterator[Finding]:
        if event.context().branch != "main":
            ledger.reset("user", "calls")
            return
        since = max(0, (event.time() or 0) - 86_400_000)
        ledger.add("user", "calls", 1)
        if ledger.total("user", "calls", since) > 1 or ledger.spent("label:team", since).usd >= 5:
            yield QUOTA.finding("deny", "used up", "Wait.")
