"""The task file: what an exercise asks for. It is a stored format, so every version stays readable."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields

from flake8_mlbugs.config.selection import TOOL_PREFIX, best_match, resolve_selectors, suggestion
from flake8_mlbugs.config.table import rows_from
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.document import UnreadableError
from flake8_mlbugs.files.reading import read_bytes
from flake8_mlbugs.model_rows import Row
from flake8_mlbugs.review.outline import BUILTINS
from flake8_mlbugs.toml_text import parse_toml

VERSION = 1
MAX_TASK_BYTES = 100_000
MAX_XP = 1_000_000_000


@dataclass(frozen=True, kw_only=True)
class Task:
    """An exercise. Raises UsageError for a value that no submission could be held to."""

    objective: str = ""
    required_calls: tuple[str, ...] = ()
    forbidden_builtins: tuple[str, ...] = ()
    forbidden_imports: tuple[str, ...] = ()
    require_return_types: bool = False
    xp: int = 100
    ignore: tuple[str, ...] = ()
    provided_modules: tuple[str, ...] = ()
    models: Mapping[str, Mapping[str, object]] = dataclasses.field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        _expect(isinstance(self.objective, str), "objective", "text in quotes")
        _expect(isinstance(self.require_return_types, bool), "require-return-types", "true or false")
        _expect(type(self.xp) is int and 0 <= self.xp <= MAX_XP, "xp", f"a whole number, 0 to {MAX_XP:,}")
        for field in (
            "required_calls",
            "forbidden_builtins",
            "forbidden_imports",
            "ignore",
            "provided_modules",
        ):
            object.__setattr__(self, field, _names(getattr(self, field), field.replace("_", "-")))
        for entry in self.required_calls:
            if not all(_is_dotted(name.removeprefix(".")) for name in alternatives(entry)):
                raise UsageError(f"required-calls: {entry!r} is not a name such as 'torch.nn.Linear'")
        for name in self.forbidden_builtins:
            if name not in BUILTINS:
                hint = suggestion(name, sorted(BUILTINS))
                raise UsageError(f"forbidden-builtins: {name!r} is not a Python built-in{hint}")
        for name in self.forbidden_imports:
            if not _is_dotted(name):
                raise UsageError(f"forbidden-imports: {name!r} is not an import name such as 'sklearn'")
        for name in self.provided_modules:
            if not _is_dotted(name) or name.endswith(".py"):
                raise UsageError(f"provided-modules: {name!r} is not an import name such as 'course_utils'")
        rows_from(self.models, "[models]")
        object.__setattr__(self, "ignore", resolve_selectors(self.ignore, "ignore"))
        for selector in self.ignore:
            if selector.startswith(TOOL_PREFIX):
                raise UsageError(
                    f"ignore: {selector} is for code that was not checked, and cannot be ignored"
                )

    @property
    def rows(self) -> tuple[Row, ...]:
        return rows_from(self.models, "[models]")

    def ignores(self, code: str) -> bool:
        return not code.startswith(TOOL_PREFIX) and best_match(self.ignore, code) > 0


KEYS = ("version", *(field.name.replace("_", "-") for field in fields(Task)))


def alternatives(required_call: str) -> list[str]:
    """The names in "a | b()", any of which will do."""
    return [name.strip().removesuffix("()") for name in required_call.split("|")]


def load_task(path: str | os.PathLike[str]) -> Task:
    """The task in a TOML file. Raises UsageError with the file's name and what to change."""
    try:
        return parse_task(read_bytes(os.fspath(path)))
    except UnreadableError as error:
        raise UsageError(f"{path}: the task cannot be read: {error}") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def parse_task(data: bytes) -> Task:
    """Raises ValueError."""
    if len(data) > MAX_TASK_BYTES:
        raise UsageError(f"it is larger than the limit of {MAX_TASK_BYTES // 1000} kB for a task")
    table = parse_toml(data)
    version = table.pop("version", 1)
    _expect(type(version) is int and version >= 1, "version", "a whole number such as 1")
    if version > VERSION:
        raise UsageError(f"this task is newer than version {VERSION}; upgrade flake8-mlbugs")
    for key, value in table.items():
        if key not in KEYS:
            if isinstance(value, dict):
                raise UsageError(f"unknown table [{key}]; a task's keys go at the top, under no heading")
            raise UsageError(f"unknown key {key!r}{suggestion(key, KEYS) or '; use ' + ', '.join(KEYS)}")
    if not table:
        raise UsageError(f"the task is empty; give some of {', '.join(KEYS[1:])}")
    return Task(**{key.replace("-", "_"): value for key, value in table.items()})


def _expect(holds: bool, key: str, wanted: str) -> None:
    if not holds:
        raise UsageError(f"{key} must be {wanted}")


def _names(value: object, key: str) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(each, str) for each in value):
        raise UsageError(f'{key} must be a list of names, as in ["a", "b"]')
    return tuple(dict.fromkeys(each.strip().removesuffix("()") for each in value))


def _is_dotted(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))
