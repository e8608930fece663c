"""How a rule is declared, and what it yields."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.findings import Fix, Level

if TYPE_CHECKING:
    from flake8_mlbugs.queries.paths import Site
    from flake8_mlbugs.queries.program import Program
    from flake8_mlbugs.settings import Settings


class Extent(IntEnum):
    """How much code a report rests on. Each step adds what the analysis must assume, and false alarms."""

    NONE = 0
    SCRIPT = 1
    """The file's own run shows it."""
    FUNCTION = 2
    """A function or method of the file shows it, run with unknown arguments since the file has no call."""
    PROJECT = 3
    """It lies in the file, and its trail leads through another."""
    ELSEWHERE = 4
    """It lies in a file that this one calls."""


_BEYOND = {
    Extent.SCRIPT: "findings that the checked file's own run does not show",
    Extent.FUNCTION: "findings that draw on another file",
    Extent.PROJECT: "findings that lie in a file which the checked one calls",
}


class Report(NamedTuple):
    """A bug at `at`, the place to change. The checker moves it into the checked file if it lies outside."""

    at: Site
    message: str
    evidence: Sequence[tuple[Site, str]] = ()
    fix: Fix | None = None
    cause: object = None
    """Reports of one rule with the same cause are one bug, and only the first is shown."""
    level: Level | None = None
    """For a form of the bug that is less grave than the rule's level says."""
    default_up_to: Extent = Extent.ELSEWHERE
    """For a form of the bug that has proved itself less far than the rule has."""


Check = Callable[["Program"], Iterable[Report]]


class Rule(NamedTuple):
    """A rule's metadata and its check, whose docstring is the manual page."""

    code: str
    level: Level
    check: Check
    yields_to: tuple[str, ...]
    raises: tuple[str, ...] = ()
    preview: bool = False
    opt_in_forms: Check | None = None
    default_up_to: Extent = Extent.PROJECT
    guesses_need_caller: bool = False

    def under(self, settings: Settings) -> Rule:
        """The rule as these settings run it: without its opt-in forms, unless they are asked for."""
        return self if settings.opts_into(self.code) else self._replace(opt_in_forms=None)

    def reports(self, program: Program) -> Iterator[Report]:
        yield from self.check(program)
        for report in self.opt_in_forms(program) if self.opt_in_forms else ():
            yield report._replace(level=Level.OPT_IN)

    def runs_under(self, settings: Settings) -> bool:
        return is_on(self.code, self.level, self.preview, settings)

    @property
    def stage(self) -> str:
        """For its manual page: which of its findings are in preview."""
        kinds = [_BEYOND[self.default_up_to]] if self.default_up_to in _BEYOND else []
        kinds += ["guesses in a function that the file's own run does not reach"] * self.guesses_need_caller
        is_default = not self.preview and self.level is not Level.OPT_IN and self.family != "tool"
        return f"In preview: {', and '.join(kinds)}." if kinds and is_default else ""

    @property
    def name(self) -> str:
        return self.check.__name__.replace("_", "-")

    @property
    def family(self) -> str:
        return self.check.__module__.split(".")[-2]

    @property
    def manual(self) -> str:
        """Markdown: a summary line, why it matters, then Example, Fix and When to ignore."""
        return inspect.cleandoc(self.check.__doc__ or "")

    @property
    def summary(self) -> str:
        return self.manual.partition("\n")[0]


def is_on(code: str, level: Level, is_preview: bool, settings: Settings) -> bool:
    if is_preview and not settings.previews(code):
        return False
    return level is not Level.OPT_IN or settings.opts_into(code)


REGISTERED: dict[str, Rule] = {}


def rule(
    code: str,
    level: Level,
    *,
    yields_to: Sequence[str] = (),
    raises: Sequence[str] = (),
    preview: bool = False,
    opt_in_forms: Check | None = None,
    default_up_to: Extent = Extent.PROJECT,
    guesses_need_caller: bool = False,
) -> Callable[[Check], Check]:
    """Declare a rule. It stays silent on a line, or a cause, that one of the codes in `yields_to` reports.

    If all its findings are errors at run time, `raises` names their classes, and one that the program
    catches on purpose is dropped. A rule with findings of both kinds asks `is_caught` itself.

    A rule in `preview` runs only if its exact code is selected, or previews are on. So are shown the reports
    of any rule that go beyond `default_up_to`. With `guesses_need_caller`, so are its guesses in a function
    that the file's own run does not reach, where a name is all that is known of an argument.

    `opt_in_forms` finds the less certain forms of a default rule's bug. They are reported as those of an
    opt-in rule are, and where both checks report one place the rule's own wins.
    """

    def register(check: Check) -> Check:
        if code in REGISTERED:
            raise ValueError(f"{code} is declared twice")
        REGISTERED[code] = Rule(
            code,
            level,
            check,
            tuple(yields_to),
            tuple(raises),
            preview,
            opt_in_forms,
            default_up_to,
            guesses_need_caller,
        )
        return check

    return register
