"""Which rules are on. As in Ruff, the longest selector wins, and `ignore` wins a tie."""

from __future__ import annotations

from collections.abc import Iterable
from os.path import commonprefix
from typing import NamedTuple

from flake8_mlbugs.config.rule_names import codes_by_name
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.findings import Level
from flake8_mlbugs.settings import Settings

ALL = "ALL"
PREFIX = "MLB"
TOOL_PREFIX = "MLB9"
NOT_ANALYSED = ("MLB900", "MLB901", "MLB902")
"""The codes that say that a file or a cell went unchecked."""
UNUSED_SUPPRESSION = "MLB904"
_NEAR_ENOUGH = 0.55


class Layer(NamedTuple):
    """The selectors of one source of settings. A later layer overrules an earlier one."""

    select: tuple[str, ...] | None = None
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    @property
    def chosen(self) -> tuple[str, ...]:
        return (*(self.select or ()), *self.extend_select)


def is_enabled(layers: Iterable[Layer], code: str, level: Level, all_rules: bool) -> bool:
    """Whether findings of `code` are reported."""
    needs_naming = level is Level.OPT_IN and not all_rules
    enabled = not needs_naming
    for layer in layers:
        if layer.select is not None:
            # No selection may make a file that was not analysed look clean.
            enabled = code in NOT_ANALYSED
        chosen = layer.chosen
        if needs_naming:
            chosen = tuple(one for one in chosen if one == ALL or Settings((one,)).opts_into(code))
        wanted, unwanted = best_match(chosen, code), best_match(layer.ignore, code)
        if wanted or unwanted:
            enabled = wanted > unwanted
    return enabled


def best_match(selectors: Iterable[str], code: str) -> int:
    """How specific the closest selector of `code` is; 0 if none selects it."""
    return max((1 if one == ALL else len(one) * code.startswith(one) for one in selectors), default=0)


def split_selectors(text: str) -> tuple[str, ...]:
    """The entries of a list that commas or spaces separate."""
    return tuple(text.replace(",", " ").split())


def resolve_selectors(selectors: Iterable[str], where: str) -> tuple[str, ...]:
    """The selectors as codes and prefixes. `where` names their source in the error for an unknown one."""
    return tuple(one if one in (ALL, PREFIX) else _resolve(one, where) for one in selectors)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message that offers the nearest of `known`, if one is near."""
    from difflib import SequenceMatcher

    def likeness(candidate: str) -> tuple[float, int]:
        pair = word.lower(), candidate.lower()
        return SequenceMatcher(None, *pair).ratio(), len(commonprefix(pair))  # noqa: RUF071 (these are not paths)

    nearest = max(known, key=likeness)
    return f"; did you mean {nearest!r}?" if likeness(nearest)[0] >= _NEAR_ENOUGH else ""


def _resolve(selector: str, where: str) -> str:
    codes = codes_by_name()
    if selector in codes:
        return codes[selector]
    if selector.startswith(PREFIX) and any(code.startswith(selector) for code in codes.values()):
        return selector
    hint = suggestion(selector, [*codes.values(), *codes, PREFIX, ALL]) or "; see `mlbugs rule --list`"
    raise UsageError(f"{where}: unknown rule {selector!r}{hint}")
