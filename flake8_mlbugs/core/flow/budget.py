"""Limits on how far calls are followed. They count steps, not seconds, so results repeat."""

from __future__ import annotations

import logging
from collections import Counter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flake8_mlbugs.core.values.sites import Site

MAX_CALL_DEPTH = 16
MAX_CALLBACK_DEPTH = 12
MAX_REENTRY = 3
"""How often one function may be on the call stack, each time for another receiver."""
MODULE_STEPS = 6000
"""For the module body, which in a script is the whole program."""
MAIN_STEPS = 6000
"""Extra, for a function that nothing calls and that trains or evaluates."""
HELPER_STEPS = 300
"""Extra, for the other such functions of its file."""
ENTRY_STEPS = 30
STEPS_PER_LINE = 2
"""A function that nothing calls gets ENTRY_STEPS, and this many for each of its lines."""
OTHER_FILE_STEPS = 1500
"""For one call into another file, so that building a large model leaves steps for the training loop."""
SPARE_STEPS = 12000
"""What all the entries of one file may use beyond their own allowance."""
COSTLY_STEPS = 24
COSTLY_RUNS = 3
"""A call that takes more than COSTLY_STEPS is followed from this many entries, and from any that trains."""
DECORATOR_RUNS = 3
MAX_STAR_IMPORTS = 200
"""How many `import *` statements are searched for one checked file, in all."""
LAZY_STEPS = 300
ALL_LAZY_STEPS = 12000
"""For the statements that bind one name of a class or another module, and for all such statements."""

_log = logging.getLogger("flake8_mlbugs")


class Budget:
    """A step is one statement or one library call. Past `limit`, calls into the project are unknown."""

    def __init__(self) -> None:
        self.steps = 0
        self.limit = 0
        self.callbacks = 0
        self.cut_short: set[Site] = set()
        self.returns_its_argument: Counter[object] = Counter()
        """For each decorator, how often it gave the function back unchanged."""
        self._entry = 0
        self._is_minor_entry = False
        self._costly_in: dict[object, set[int]] = {}
        self._stars_opened: set[object] = set()
        self.lazy_steps_left = ALL_LAZY_STEPS
        self._callbacks_began = 0
        self._spare = SPARE_STEPS
        self._allowance_end = 0
        self._told = False

    @property
    def exhausted(self) -> bool:
        return self.steps >= self.limit

    def begin(self, allowance: int, wanted_extra: int = 0) -> None:
        """Start an entry point."""
        self._spare -= max(0, min(self.steps, self.limit) - self._allowance_end)
        self._allowance_end = self.steps + allowance
        self.limit = self._allowance_end + max(0, min(wanted_extra, self._spare))
        self._told = False
        self._entry += 1
        self._is_minor_entry = self._entry > 1 and wanted_extra < MAIN_STEPS

    def note_run(self, function: object, first_step: int) -> None:
        if self.steps - first_step > COSTLY_STEPS:
            self._costly_in.setdefault(function, set()).add(self._entry)

    def has_explored(self, function: object) -> bool:
        """Whether enough other entries went through a costly function, as the variants of one model do."""
        entries = self._costly_in.get(function, ()) if self._is_minor_entry else ()
        return len(entries) >= COSTLY_RUNS and self._entry not in entries

    def may_open(self, star_import: object) -> bool:
        if len(self._stars_opened) < MAX_STAR_IMPORTS:
            self._stars_opened.add(star_import)
        return star_import in self._stars_opened

    def enter_callback(self) -> bool:
        """Containers of layers call each other with no function of the project between them."""
        if not self.callbacks:
            self._callbacks_began = self.steps
        if self.callbacks >= MAX_CALLBACK_DEPTH or self.steps - self._callbacks_began > MAIN_STEPS:
            return False
        self.steps += 1
        self.callbacks += 1
        return True

    def tell(self, at: Site, reason: str) -> None:
        """Note a call that a limit cut short."""
        self.cut_short.add(at)
        if not self._told:
            self._told = True
            _log.info("%s line %d: call not followed (%s)", at.module.path, at.line, reason)
