from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from fusebox import Access, Event, Finding, Policy, Rule, export, setting

FROZEN = Rule("old-migration", "A call rewrites or deletes a migration that may have run.", ["paths"])


@dataclass
class State:
    pass


@export
@dataclass
class FrozenMigrations(Policy[State]):
    """Editing a migration has no effect on a database that has already run it."""

    paths: list[str] = setting(["*migrations/*", "db/migrate/*"], "The paths that contain migrations.")

    rules = (FROZEN,)
    events = ("tool-call",)

    def evaluate(self, state: State, event: Event) -> Iterator[Finding]:
        for file in event.files():
            path, tags = file.path.relative or "", set(file.tags)
            was_there = file.access == Access.DELETE or "exists" in tags
            is_harmless = file.access == Access.READ or tags & {"own", "restores", "metadata"}
            if was_there and not is_harmless and any(fnmatchcase(path, glob) for glob in self.paths):
                yield FROZEN.finding("deny", f"{path} may already have run", "Add a new migration.", path)
