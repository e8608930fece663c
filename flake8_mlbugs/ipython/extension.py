"""The hooks and the `%mlbugs` magic. No fault of ours may reach the user's cell."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.ipython.checking import Checker, Item
from flake8_mlbugs.ipython.display import bundle

_MAGIC = "mlbugs"
_USAGE = "`%mlbugs` lists the findings; it also takes `on`, `off` or `reset`"


def load(shell: Any) -> None:
    unload(shell)
    Extension(shell).attach()


def unload(shell: Any) -> None:
    if extension := getattr(shell.find_line_magic(_MAGIC), "extension", None):
        extension.detach()


class Extension:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._checker = Checker()
        self._is_on = True
        self._running: str | None = None
        """The text of the cell that has started and not yet ended."""
        self._unread: list[str] = []
        """The labels of the cells that IPython ran, and that we could not parse."""
        self._in_doubt: str | None = None
        self._last_complaint = ""

    def attach(self) -> None:
        def mlbugs(line: str) -> None:
            """List the findings in the cells that have run.

            %mlbugs off     stop checking each cell
            %mlbugs on      start again
            %mlbugs reset   forget the cells that have run
            """
            self._command(line.partition("#")[0].strip())

        vars(mlbugs)["extension"] = self
        shell = self._shell
        shell.register_magic_function(mlbugs, "line", _MAGIC)
        shell.events.register("pre_run_cell", self.before_cell)
        shell.events.register("post_run_cell", self.after_cell)
        with self._guarded():
            inputs = shell.history_manager.input_hist_raw if shell.history_manager else ()
            for number, text in enumerate(inputs):
                with suppress(SyntaxError):
                    self._checker.history.add(text, f"In[{number}]")
            self._show(self._checker.new_after(None))

    def detach(self) -> None:
        self._shell.events.unregister("pre_run_cell", self.before_cell)
        self._shell.events.unregister("post_run_cell", self.after_cell)
        del self._shell.magics_manager.magics["line"][_MAGIC]

    def before_cell(self, info: Any) -> None:
        if self._running is not None and not info.store_history:
            return  # `%%capture` runs its body as a cell
        self._running, self._in_doubt = info.raw_cell, None
        with self._guarded():
            label = self._label(info)
            try:
                run = self._checker.history.add(info.raw_cell, label, getattr(info, "cell_id", None))
            except SyntaxError:
                self._in_doubt = label
                return
            if run and self._is_on:
                self._show(self._checker.new_after(run))

    def after_cell(self, result: Any) -> None:
        if result is None or result.info is None or result.info.raw_cell == self._running:
            if self._in_doubt and result and not result.error_before_exec:
                self._unread.append(self._in_doubt)
            self._running = self._in_doubt = None

    def _label(self, info: Any) -> str:
        """The prompt's number. IPython's versions differ in whether they have counted this cell yet."""
        if not info.store_history:
            return "cell"
        return f"In[{len(self._shell.history_manager.input_hist_raw)}]"

    def _command(self, word: str) -> None:
        self._last_complaint = ""
        with self._guarded():
            if word == "":
                self._list()
            elif word == "on":
                self._is_on = True
                self._show(self._checker.new_after(None), "each cell is checked before it runs.")
            elif word == "off":
                self._is_on = False
                self._show((), "off; `%mlbugs on` starts it again.")
            elif word == "reset":
                self._checker, self._unread = Checker(), []
                self._show((), "the cells that have run are forgotten.")
            else:
                raise UsageError(f"unknown argument {word!r}; {_USAGE}")

    def _list(self) -> None:
        report = self._checker.current()
        remarks = [f"{gap.place}: {gap.message}." for gap in report.gaps]
        remarks += [
            f"{each.place}: a less sure {each.message} is in preview; the setting `preview = true` shows it."
            for each in sorted(report.in_preview)
        ]
        remarks += [f"{label} could not be read as Python, so it was not checked." for label in self._unread]
        count = len(report.items)
        cells = len({run.cell for run in self._checker.history.runs})
        remarks.append(
            f"{count or 'no'} problem{'s' * (count != 1)} found in {cells} cell{'s' * (cells != 1)}."
        )
        self._show(list(report.items.values()), *remarks)

    def _show(self, items: Sequence[Item], *remarks: str) -> None:
        if items or remarks:
            self._shell.display_pub.publish(bundle(items, remarks))

    def _notebook(self) -> str | None:
        """VS Code and Jupyter Server tell a kernel which file it serves."""
        names = self._shell.user_ns
        for path in (
            names.get("__vsc_ipynb_file__"),
            names.get("__session__"),
            os.getenv("JPY_SESSION_NAME"),
        ):
            if isinstance(path, str) and path.endswith(".ipynb"):
                return os.path.abspath(path if os.path.isfile(path) else os.path.basename(path))
        return None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Says what went wrong, once. Keeps our log out of the user's, too."""
        log = logging.getLogger("flake8_mlbugs")
        propagates, log.propagate = log.propagate, False
        try:
            self._checker.notebook = self._notebook()
            yield
        except UsageError as error:
            self._complain(str(error))
        except Exception as error:
            self._complain(
                f"internal error ({type(error).__name__}: {error}); cells run, but may go unchecked"
            )
        finally:
            log.propagate = propagates

    def _complain(self, message: str) -> None:
        if message != self._last_complaint:
            self._last_complaint = message
            with suppress(Exception):
                self._show((), message)
