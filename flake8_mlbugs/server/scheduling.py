"""When to check, and what to publish. A change cancels the work for the state before it."""

from __future__ import annotations

import asyncio
import gc
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from flake8_mlbugs import __version__
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.server.analyst import Analyst
from flake8_mlbugs.server.diagnostics import Shown, after_failure, shown_for
from flake8_mlbugs.server.drafts import Draft, Sheet
from flake8_mlbugs.server.open_files import Moment, OpenFile, open_files
from flake8_mlbugs.server.options import Options
from flake8_mlbugs.server.protocol import Protocol, encoding_of

POLL_SECONDS = 2.0
_Answer = TypeVar("_Answer")


class Server(LanguageServer):
    """All of its state belongs to the event loop, but for the analyst."""

    protocol: Protocol

    def __init__(self) -> None:
        # Cells of prose are wanted too, since messages number the cells as the notebook does.
        notebooks = types.NotebookDocumentFilterWithNotebook(notebook="jupyter-notebook")
        super().__init__(
            "mlbugs",
            __version__,
            notebook_document_sync=types.NotebookDocumentSyncOptions([notebooks], save=True),
            protocol_cls=Protocol,
        )
        self.options = Options()
        self.was_shut_down = False
        self._analyst = Analyst()
        self._worker = ThreadPoolExecutor(1, "analysis")
        self._edited: set[str] = set()
        self._latest = ""
        self._disk = self._listing = 0
        self._typed_since_listing = False
        self._refresh: asyncio.Task[None] | None = None
        self._polling: asyncio.Task[None] | None = None
        self._published: dict[str, tuple[int | None, list[types.Diagnostic]]] = {}
        self._last: dict[str, tuple[OpenFile, Shown]] = {}
        self._hints_are_stale = False

    def can(self, capability: str) -> bool:
        """Whether the editor has a capability, named by its dotted path."""
        found: object = self.client_capabilities
        for name in capability.split("."):
            found = getattr(found, name, None)
        return bool(found)

    def typed_in(self, uri: str) -> None:
        self._edited.add(uri)
        self._latest, self._typed_since_listing = uri, True
        self._start_again(self.options.delay_ms / 1000)

    def settled(self, uri: str) -> None:
        """A file was opened, saved or closed."""
        self._edited.discard(uri)
        self._latest = uri
        self._doubt_the_disk(sources=True)
        self._start_again(0)
        # Never cancelled: this text may be the last good one for a while.
        self._worker.submit(self._analyst.catch_up, self._now())

    def disk_changed(self, *, sources: bool) -> None:
        """Cancels nothing, or a run that keeps writing files would starve the checks."""
        self._doubt_the_disk(sources=sources)
        if self._refresh is None or self._refresh.done():
            self._start_again(self.options.delay_ms / 1000)

    def poll_the_disk(self) -> None:
        """For an editor that does not watch files."""
        self._polling = asyncio.create_task(self._poll())

    def configure(self, given: object) -> None:
        try:
            before, self.options = self.options, self.options.updated(given)
        except UsageError as error:
            self.complain(str(error))
            return
        self._hints_are_stale |= before.shape_hints != self.options.shape_hints

    def renew_hints(self) -> None:
        if self._hints_are_stale and self.can("workspace.inlay_hint.refresh_support"):
            self.workspace_inlay_hint_refresh(None)
        self._hints_are_stale = False

    def complain(self, message: str) -> None:
        self.window_show_message(types.ShowMessageParams(types.MessageType.Error, f"mlbugs: {message}"))

    def report_server_error(self, error: Exception, source: object) -> None:
        """To the log: a fault that comes with each key must not open a window each time."""
        text = "".join(traceback.format_exception(error))
        self.window_log_message(types.LogMessageParams(types.MessageType.Error, text))

    async def findings_are_out(self) -> None:
        while self._refresh and not self._refresh.done():
            await asyncio.wait([self._refresh])

    async def in_turn(self, work: Callable[[], _Answer]) -> _Answer:
        """On the worker. If the caller is cancelled first, it never starts."""
        return await asyncio.wrap_future(self._worker.submit(work))

    async def ask(self, uri: str, question: Callable[[Analyst, Draft, Sheet], _Answer]) -> _Answer | None:
        """None if the script or cell is not open, cannot be analysed, or was edited in the meantime."""
        moment = self._now()
        if (found := moment.file_with(uri)) is None:
            return None
        file, part = found

        def answer(analyst: Analyst, draft: Draft) -> _Answer:
            return question(analyst, draft, draft.sheets[part.cell])

        try:
            result = await self._work(moment, file, answer)
        except UsageError:  # the file's diagnostics say so
            return None
        except Exception as error:
            self.report_server_error(error, None)
            return None
        return result if any(part in each.parts for each in self._now().files) else None

    def shutdown(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)
        super().shutdown()  # type: ignore[no-untyped-call]

    def stop_working(self) -> None:
        self.was_shut_down = True
        for task in filter(None, (self._refresh, self._polling)):
            task.cancel()

    def _now(self) -> Moment:
        files = tuple(open_files(self.workspace, self._edited))
        return Moment(files, encoding_of(self.workspace), self._disk, self._listing)

    async def _work(
        self, moment: Moment, file: OpenFile, task: Callable[[Analyst, Draft], _Answer]
    ) -> _Answer:
        def work() -> _Answer:
            self._analyst.catch_up(moment)
            return task(self._analyst, self._analyst.drafts[file.uri])

        return await self.in_turn(work)

    def _doubt_the_disk(self, *, sources: bool) -> None:
        self._disk += 1
        if sources:
            self._listing += 1
            self._typed_since_listing = False

    def _start_again(self, delay: float) -> None:
        if self._refresh:
            self._refresh.cancel()
        self._refresh = asyncio.create_task(self._bring_up_to_date(delay))

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self.findings_are_out()
            # A search reads the whole project, so it is not repeated while the user is away.
            self.disk_changed(sources=self._typed_since_listing)

    async def _bring_up_to_date(self, delay: float) -> None:
        await asyncio.sleep(delay)
        moment = self._now()
        self._forget_all_but(moment)
        for file in sorted(moment.files, key=lambda each: each.uri != self._latest):
            # To free what a check leaves takes a third as long again, so the findings go out first.
            gc.disable()
            try:
                self._publish(file, await self._findings_of(moment, file))
            finally:
                gc.enable()
            await asyncio.sleep(0)
        self.renew_hints()
        if moment.disk != self._disk:
            self._refresh = asyncio.create_task(self._bring_up_to_date(self.options.delay_ms / 1000))

    async def _findings_of(self, moment: Moment, file: OpenFile) -> Shown:
        try:
            return await self._work(moment, file, shown_for)
        except Exception as error:
            shown = after_failure(file, error)
            if file.uri not in self._last or shown != self._last[file.uri][1]:
                self.report_server_error(error, None)
            return shown

    def _forget_all_but(self, moment: Moment) -> None:
        for uri in self._published.keys() - {part.uri for file in moment.files for part in file.parts}:
            del self._published[uri]
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        self._last = {file.uri: self._last[file.uri] for file in moment.files if file.uri in self._last}

    def _publish(self, file: OpenFile, shown: Shown) -> None:
        if shown.bad_settings and all(
            shown.bad_settings != each.bad_settings for _, each in self._last.values()
        ):
            self.complain(shown.bad_settings)
        if file.uri in self._last:
            # The editor asks again for the hints of a text that it has edited, and for no others.
            last_file, last = self._last[file.uri]
            has_unedited = any(part.language and part in last_file.parts for part in file.parts)
            self._hints_are_stale |= (
                self.options.shape_hints and has_unedited and last.report is not shown.report
            )
        self._last[file.uri] = file, shown
        for part in file.parts:
            state = part.version, shown.by_part.get(part.uri, [])
            if self._published.get(part.uri) != state:
                self._published[part.uri] = state
                self.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(part.uri, state[1], state[0])
                )
