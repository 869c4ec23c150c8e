"""The Python SDK for Fusebox policies. A policy is a dataclass whose fields are its settings."""

import dataclasses
import json
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Generic, Literal, TypeVar, cast, get_args, get_origin, get_type_hints

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import detector
from wit_world.exports.detector import Finding
from wit_world.imports import ledger, notices, workspace
from wit_world.imports.events import Access, ChangeKind, CodeChange, Context, Event, Outcome, StepStatus
from wit_world.imports.log import write as log

__all__ = [
    "Access", "Action", "ChangeKind", "CodeChange", "Context", "Event", "Finding", "Outcome", "Policy", "Rule",
    "SettingsError", "StepStatus", "export", "is_fresh_start", "ledger", "log", "read_file", "setting",
]  # fmt: skip

Action = Literal["steer", "ask", "deny", "halt"]
State = TypeVar("State")
Value = TypeVar("Value")
Exported = TypeVar("Exported", bound="type[Policy[Any]]")

_JSON_TYPES: dict[object, str] = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


@dataclasses.dataclass(frozen=True)
class Rule:
    """One kind of finding. It has a name, a summary of what it detects, and the settings that control it."""

    name: str
    summary: str
    settings: Sequence[str] = ()

    def finding(self, action: Action, message: str, remedy: str, about: str | None = None) -> Finding:
        """Creates a finding that says what happened and what the agent should do next.

        `about` is the target, such as a path. An approval applies to one rule and one target.
        """
        return Finding(self.name, detector.Action[action.upper()], message, remedy, about)

    def notify(self, message: str) -> None:
        """Tells the user something, without stopping the agent or adding to the model's context."""
        notices.send(self.name, message)


class SettingsError(Exception):
    """Raise this error from `validate`. Fusebox shows the user the line that sets the key."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class Policy(ABC, Generic[State]):
    """A policy. `State` is a dataclass of JSON values, which the host stores between events."""

    rules: ClassVar[Sequence[Rule]]
    events: ClassVar[Sequence[str]]
    """The kinds of event that the policy evaluates. The host sends no others."""
    reads: ClassVar[Sequence[str]] = ()
    """Globs for the workspace files that the policy reads. The user must grant access to them."""
    capabilities: ClassVar[Sequence[str]] = ()
    """The other services that the policy needs from the host, such as `ledger`."""

    @abstractmethod
    def evaluate(self, state: State, event: Event) -> Iterable[Finding]:
        """Evaluates one event, and updates `state` in place."""

    def validate(self) -> None:
        """Checks constraints that the settings' types cannot express. It runs once, when the policy loads."""


def setting(default: Value, meaning: str) -> Value:
    """Declares a setting with a default value, and a description for the policy's reference page."""
    return dataclasses.field(default_factory=lambda: default, metadata={"description": meaning})


def is_fresh_start(event: Event) -> bool:
    """Returns whether the user has just sent a prompt or lifted a halt."""
    prompt = event.prompt()
    return prompt.from_person if prompt else event.kind() == "resume"


def read_file(path: str) -> bytes | None:
    """Reads a workspace file. Returns None if it cannot be read, as in a replay."""
    try:
        return workspace.read(path)
    except Err as error:
        log(f"cannot read {path}: {error.value.name}")
        return None


_exported: list[Any] = []


def export(policy: Exported) -> Exported:
    """Exports a dataclass as the policy. A component contains exactly one policy."""
    _exported.append(policy)
    return policy


def _matches_type(value: object, hint: Any) -> bool:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Literal:
        return value in parts
    if origin is list:
        return isinstance(value, list) and all(_matches_type(item, parts[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(_matches_type(item, parts[1]) for item in value.values())
    if parts:
        return any(_matches_type(value, part) for part in parts)
    return type(value) is hint or (hint is float and type(value) is int)


def _schema(field: "dataclasses.Field[Any]", hint: Any) -> dict[str, Any]:
    schema = dict(field.metadata)
    if get_origin(hint) is Literal:
        schema["enum"] = get_args(hint)
    elif json_type := _JSON_TYPES.get(get_origin(hint) or hint):
        schema["type"] = json_type
    if field.default_factory is not dataclasses.MISSING:
        schema["default"] = field.default_factory()
    elif field.default is not dataclasses.MISSING:
        schema["default"] = field.default
    return schema


def exported(name: str, version: str, summary: str) -> type[exports.Detector]:
    """Builds the component's exports. `fusebox policy build` calls this."""
    if len(_exported) != 1:
        raise TypeError("policy.py has to mark one class with @export")
    policy = _exported[0]
    state_type = get_args(policy.__orig_bases__[0])[0]
    state_keys = {field.name for field in dataclasses.fields(state_type)}
    hints = get_type_hints(policy)
    properties = {field.name: _schema(field, hints[field.name]) for field in dataclasses.fields(policy)}

    def check(given: dict[str, object]) -> None:
        for key, value in given.items():
            if key not in properties:
                raise SettingsError(key, f"unknown setting `{key}`")
            if not _matches_type(value, hints[key]):
                wanted = hints[key] if get_args(hints[key]) else hints[key].__name__
                raise SettingsError(key, f"expected {wanted}, not {json.dumps(value)}")
        for key, schema in properties.items():
            if key not in given and "default" not in schema:
                raise SettingsError(key, f"missing setting `{key}`")
        policy(**given).validate()

    class Detector(exports.Detector):
        def describe(self) -> detector.Description:
            rules = [detector.Rule(rule.name, rule.summary, list(rule.settings)) for rule in policy.rules]
            schema = json.dumps({"type": "object", "description": policy.__doc__, "properties": properties})
            needs = [*policy.capabilities, *(f"workspace:{glob}" for glob in policy.reads)]
            return detector.Description(name, version, summary, rules, schema, list(policy.events), needs)

        def validate(self, settings: str) -> None:
            try:
                check(json.loads(settings))
            except SettingsError as error:
                raise Err(detector.SettingsError(error.key, str(error))) from None

        def evaluate(self, settings: str, state: bytes, event: Event) -> detector.Evaluation:
            try:
                # Unknown keys are dropped, so that a new version can load the state of a running session.
                stored = json.loads(state or b"{}")
                memory = state_type(**{key: value for key, value in stored.items() if key in state_keys})
                findings = list(cast(Policy[object], policy(**json.loads(settings))).evaluate(memory, event))
                return detector.Evaluation(findings, json.dumps(vars(memory), separators=(",", ":")).encode())
            except Exception as error:
                for frame, line in traceback.walk_tb(error.__traceback__):
                    log(f"at {frame.f_code.co_filename.rsplit('/', 1)[-1]}:{line}, in {frame.f_code.co_name}")
                raise Err(f"{type(error).__name__}: {error}") from error

    return Detector
