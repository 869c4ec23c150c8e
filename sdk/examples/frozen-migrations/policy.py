from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from fusebox import Access, Event, Finding, Policy, Rule, export, setting

FROZEN = Rule("old-migration", "A call rewrites or deletes a migration that may have run.", ["paths"])
DELETED = Rule("lost-migration", "A turn deleted an uncommitted migration. This is a notice.", ["paths"])


@dataclass
class State:
    pass


@export
@dataclass
class FrozenMigrations(Policy[State]):
    """Editing a migration has no effect on a database that has already run it."""

    paths: list[str] = setting(["*migrations/*", "db/migrate/*"], "The paths that contain migrations.")

    rules = (FROZEN, DELETED)
    events = ("tool-call", "finish-attempt")

    def evaluate(self, state: State, event: Event) -> Iterator[Finding]:
        for lost in work.files if (work := event.lost_work()) else []:
            if "missing" in lost.tags and self.is_migration(lost.path.relative or ""):
                DELETED.notify(f"{lost.path.relative} is gone, but your database may have run it.")
        for file in event.files():
            path, tags = file.path.relative or "", set(file.tags)
            was_there = file.access == Access.DELETE or "exists" in tags
            is_harmless = file.access == Access.READ or tags & {"own", "restores", "metadata"}
            if was_there and not is_harmless and self.is_migration(path):
                yield FROZEN.finding("deny", f"{path} may already have run", "Add a new migration.", path)

    def is_migration(self, path: str) -> bool:
        return any(fnmatchcase(path, glob) for glob in self.paths)
