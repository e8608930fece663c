"""Counts the steps of one file's runs against the limits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.values.kinds import Choice

_TRIVIAL_STEPS = 24
"""A call that takes no more is followed however often it has been."""
_SMALL_STEPS = 100
"""A function has not been repeated while all its runs together, less its calls, took no more."""
_LONG = 2
"""Times DETAIL_STEPS. Until then, only the inner parts of networks count as detail."""
_VERY_LONG = 5
"""Times DETAIL_STEPS. From then on the runs of a method count together, whichever network they were for,
and code that only evaluates is detail too."""


class Budget:
    """Past `limit`, calls into the project are unknown."""

    def __init__(self) -> None:
        self.steps = 0
        self.limit = 0
        self.callbacks = 0
        self.network_steps = 0
        """Those spent in the networks of other files."""
        self.refused: list[Unseen] = []
        """Where a limit was met."""
        self._start = self._callbacks_began = 0
        self._stars_opened: set[object] = set()
        self._drives: Callable[[], bool] | bool = False
        self._visits: Counter[object] = Counter()
        self._own_steps: Counter[object] = Counter()
        self._mattered: dict[object, bool] = {}
        self._side_runs: dict[object, set[int]] = {}
        self._choices: list[Choice] = []
        self._unwrappings: Counter[Choice] = Counter()

    def begin(self, drives: Callable[[], bool] | bool) -> None:
        """Start a run. Whether it trains or evaluates is asked only once the answer matters."""
        self.steps += 1
        self._start, self._drives = self.steps, drives
        self.limit = self.steps + limits.SIDE_STEPS

    def begin_in_detail(self) -> None:
        """Start a run that is about other files' code, however often earlier runs have gone through that."""
        self.begin(drives=True)
        self._visits.clear()

    def save(self) -> tuple[int, int, Callable[[], bool] | bool]:
        return self._start, self.limit - self.steps, self._drives

    def resume(self, saved: tuple[int, int, Callable[[], bool] | bool]) -> None:
        """Go on with a run that another has interrupted, with the steps that it had left."""
        self._start, left, self._drives = saved
        self.limit = self.steps + left

    @property
    def drives(self) -> bool:
        if callable(self._drives):
            self._drives = self._drives()
        return self._drives

    @property
    def exhausted(self) -> bool:
        if self.steps < self.limit:
            return False
        if self._start < limits.FILE_STEPS and self.drives:
            self.limit = max(self.limit, self._start + limits.RUN_STEPS)
        return self.steps >= self.limit

    def note_run(self, function: object, steps: int, own_steps: int, *, mattered: bool) -> None:
        if mattered or steps > _TRIVIAL_STEPS:
            self._mattered[function] = mattered or self._mattered.get(function, False)
        self._own_steps[function] += own_steps
        if steps > _TRIVIAL_STEPS:
            self._side_runs.setdefault(function, set()).add(self._start)

    def is_beside_the_point(self, function: object) -> bool:
        """Whether a long run has been through a function and met no ML in it, as in a download or a log."""
        return self.steps > limits.DETAIL_STEPS and not self._mattered.get(function, True)

    @property
    def is_very_long(self) -> bool:
        return self.steps > _VERY_LONG * limits.DETAIL_STEPS

    def has_explored(self, function: object) -> bool:
        """Whether this is a side run, and enough others went through a function, as a model's variants do."""
        runs = self._side_runs.get(function, ())
        return len(runs) >= limits.REPEATS and self._start not in runs and not self.drives

    def has_repeated(self, function: object, occasion: object, *, is_inner: bool) -> bool:
        """Counts a call of another file's function. The inner parts of a network are gone through once."""
        self._visits[function] += 1
        self._visits[function, occasion] += 1
        if self.steps <= (1 if is_inner else _LONG) * limits.DETAIL_STEPS:
            return False
        if self._own_steps[function] <= (_TRIVIAL_STEPS if is_inner else _SMALL_STEPS):
            return False
        visits = self._visits[function if self.is_very_long else (function, occasion)]
        return visits > (1 if is_inner else limits.REPEATS)

    def may_open(self, star_import: object) -> bool:
        if len(self._stars_opened) < limits.STAR_IMPORTS:
            self._stars_opened.add(star_import)
        return star_import in self._stars_opened

    def enter_choice(self, choice: Choice) -> bool:
        """Whether its options may be gone through. Each `if flag: x = wrap(x)` doubles the ways to `x`."""
        for outer in self._choices:
            if len(choice.options()) < len(outer.options()) and choice.options()[0] in outer.options():
                self._unwrappings[outer] += 1
                if self._unwrappings[outer] > limits.ALTERNATIVES:
                    return False
                break
        self._choices.append(choice)
        return True

    def leave_choice(self) -> None:
        self._unwrappings.pop(self._choices.pop(), None)

    def enter_callback(self) -> Reason | None:
        """The limit in the way, if any. Containers of layers call each other with no function between."""
        if not self.callbacks:
            self._callbacks_began = self.steps
        if self.callbacks >= limits.DEPTH:
            return Reason.DEPTH
        if self.steps - self._callbacks_began > limits.RUN_STEPS:
            return Reason.STEPS
        self.steps += 1
        self.callbacks += 1
        return None
