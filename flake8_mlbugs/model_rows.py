"""The schema of `[tool.mlbugs.models]`, which installed packages, tasks and shipped rows share."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from flake8_mlbugs.errors import UsageError

BELOW = ".*"
"""A name that ends so stands for everything below it."""
KEYS = ("like", "does", "returns", "of", "called", "registry")
VERBS = ("backward", "clip", "step", "clear", "train", "eval")
RESULTS = ("optimizer", "scheduler", "argument")
CALLERS = ("each-batch", "once")

_ACTION = re.compile(r"\s*(\w+)\s*\(\s*(\w+)\s*\)\s*", re.ASCII)
_EXAMPLE = '"acme.log.watch" = { does = [] }'
_ALONE = ("like", "called", "registry")


class Action(NamedTuple):
    verb: str
    argument: str
    """A parameter's name, or a position in digits."""


class Row(NamedTuple):
    """What the function or class of one dotted name does."""

    name: str
    like: str = ""
    does: tuple[Action, ...] | None = None
    returns: str = ""
    of: str = ""
    called: str = ""
    registry: tuple[str, str] | None = None
    """The names of the methods that add and get."""

    @property
    def tells_of_ml(self) -> bool:
        """Whether a file that imports it may have an ML bug, even if it imports no ML library."""
        return bool(self.like or self.does or self.returns or self.registry)


def parse_rows(table: object, where: str) -> tuple[Row, ...]:
    """The rows of a parsed TOML table. Raises UsageError with `where`, the row and what to change."""
    if not isinstance(table, Mapping):
        raise UsageError(f"{where} must be a table of rows such as {_EXAMPLE}")
    rows = []
    for name, fields in table.items():
        try:
            rows.append(_row(name, fields))
        except ValueError as error:
            raise UsageError(f'{where} "{name}": {error}') from None
    return tuple(rows)


def nearest(word: str, known: Collection[str]) -> str:
    """The end of a message that offers the nearest of `known`, if one is near."""
    from difflib import get_close_matches

    return "".join(f"; did you mean {each!r}?" for each in get_close_matches(word, known, 1))


def _row(name: str, fields: object) -> Row:
    if not isinstance(name, str) or not _is_dotted(name.removesuffix(BELOW)):
        raise ValueError("the name must be dotted as in an import, such as acme.log.watch or acme.log.*")
    if not isinstance(fields, Mapping) or not fields:
        raise ValueError(f"a row is a table with one of {', '.join(KEYS)}, as in {_EXAMPLE}")
    for key, value in fields.items():
        if "." not in name and isinstance(value, Mapping):
            raise ValueError(f"put the whole dotted name in quotes, as in {_EXAMPLE}")
        _one_of(key, KEYS, "the key")
    if "." not in name:
        raise ValueError(f'the name must start with its module; for a whole package write "{name}.*"')
    if len(fields) > 1 and (alone := [key for key in _ALONE if key in fields]):
        raise ValueError(f"{alone[0]} takes no other key beside it")
    if name.endswith(BELOW) and dict(fields) != {"does": []}:
        raise ValueError(f"a name that ends in {BELOW} takes only does = []")
    if ("returns" in fields) != ("of" in fields):
        raise ValueError('returns and of go together, as in returns = "scheduler", of = "optimizer"')
    return Row(
        name,
        like=_like(fields["like"]) if "like" in fields else "",
        does=_actions(fields["does"]) if "does" in fields else None,
        returns=_one_of(fields["returns"], RESULTS, "returns") if "returns" in fields else "",
        of=_argument(fields["of"]) if "of" in fields else "",
        called=_one_of(fields["called"], CALLERS, "called") if "called" in fields else "",
        registry=_methods(fields["registry"]) if "registry" in fields else None,
    )


def _is_dotted(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _one_of(value: object, known: tuple[str, ...], what: str) -> str:
    if not isinstance(value, str) or value not in known:
        hint = nearest(value, known) if isinstance(value, str) else ""
        raise ValueError(f"{what} must be one of {', '.join(known)}, not {value!r}{hint}")
    return value


def _like(value: object) -> str:
    if not isinstance(value, str) or not _is_dotted(value):
        raise ValueError(f'like must be a dotted name such as "torch.nn.CrossEntropyLoss", not {value!r}')
    return value


def _actions(value: object) -> tuple[Action, ...]:
    if not isinstance(value, list):
        raise ValueError(f'does must be a list, as in [] or ["step(optimizer)"], not {value!r}')
    actions = []
    for text in value:
        match = _ACTION.fullmatch(text) if isinstance(text, str) else None
        if match is None:
            raise ValueError(f'an action is a verb and one argument, as in "step(optimizer)", not {text!r}')
        actions.append(Action(_one_of(match[1], VERBS, "the verb"), _argument(match[2])))
    return tuple(actions)


def _argument(value: object) -> str:
    text = str(value) if type(value) is int else value
    if not isinstance(text, str) or not (text.isidentifier() or re.fullmatch("[0-9]{1,3}", text)):
        raise ValueError(f"an argument is a parameter's name, or a position from 0, not {value!r}")
    return text


def _methods(value: object) -> tuple[str, str]:
    if isinstance(value, Mapping) and value.keys() == {"add", "get"}:
        if all(isinstance(each, str) and each.isidentifier() for each in value.values()):
            return value["add"], value["get"]
    raise ValueError(
        f'registry must name two methods, as in {{ add = "register", get = "build" }}, not {value!r}'
    )
