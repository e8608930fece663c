"""The messages that the server answers, and its process."""

from __future__ import annotations

import gc
import logging
import os
import signal
import sys
import threading
from concurrent.futures import Future
from functools import partial
from urllib.parse import unquote

from lsprotocol import types

from flake8_mlbugs.config.table import dig
from flake8_mlbugs.server import actions, hovers
from flake8_mlbugs.server.protocol import encoding_of
from flake8_mlbugs.server.scheduling import Server
from flake8_mlbugs.server.texts import Text
from flake8_mlbugs.source.project_files import SUFFIXES

_WATCHED = "**/*.{py,yaml,yml,toml,cfg,json}"
_STACK_BYTES = 64 * 1024 * 1024
"""The analysis recurses deeply, and some platforms give a thread half a megabyte."""


def serve() -> int:
    """Until the editor leaves. As the protocol asks, the status is 1 if it left without `shutdown`."""
    # Python's handlers would wait for the thread that reads standard input.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    threading.stack_size(_STACK_BYTES)
    logging.getLogger("pygls").setLevel(logging.ERROR)  # it warns of each request that is cancelled too late
    gc.set_threshold(5_000, 10, 10)  # unlike a command, it lives long enough to need full collections
    gc.freeze()
    server = make_server()
    with open(os.dup(sys.stdout.fileno()), "wb") as channel:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not break the protocol
        server.start_io(sys.stdin.buffer, channel)
    return 0 if server.was_shut_down else 1


def make_server() -> Server:
    server = Server()
    _follow_settings(server)
    _follow_documents(server)
    _answer_questions(server)
    return server


def _follow_settings(server: Server) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        server.protocol.keep_texts_exactly()
        server.configure(params.initialization_options)

    @server.feature(types.INITIALIZED)
    def watch_files(params: types.InitializedParams) -> None:
        if not server.can("workspace.did_change_watched_files.dynamic_registration"):
            server.poll_the_disk()
            return
        options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher(_WATCHED)])
        watch = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        server.client_register_capability(types.RegistrationParams([watch])).add_done_callback(
            poll_if_refused
        )

    def poll_if_refused(answer: Future[None]) -> None:
        if not answer.cancelled() and answer.exception():
            server.poll_the_disk()

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def configure(params: types.DidChangeConfigurationParams) -> None:
        server.configure(dig(params.settings, "mlbugs"))
        server.renew_hints()

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def files_changed(params: types.DidChangeWatchedFilesParams) -> None:
        server.disk_changed(sources=any(each.uri.endswith(SUFFIXES) for each in params.changes))

    @server.feature(types.SHUTDOWN)
    def shutdown(params: None) -> None:
        server.stop_working()


def _follow_documents(server: Server) -> None:
    for method in (types.TEXT_DOCUMENT_DID_OPEN, types.TEXT_DOCUMENT_DID_SAVE, types.TEXT_DOCUMENT_DID_CLOSE):
        server.feature(method)(lambda params: server.settled(params.text_document.uri))
    for method in (
        types.NOTEBOOK_DOCUMENT_DID_OPEN,
        types.NOTEBOOK_DOCUMENT_DID_SAVE,
        types.NOTEBOOK_DOCUMENT_DID_CLOSE,
    ):
        server.feature(method)(lambda params: server.settled(params.notebook_document.uri))
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(lambda params: server.typed_in(params.text_document.uri))
    server.feature(types.NOTEBOOK_DOCUMENT_DID_CHANGE)(
        lambda params: server.typed_in(params.notebook_document.uri)
    )


def _answer_questions(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(list(actions.KINDS)))
    async def code_actions(params: types.CodeActionParams) -> list[types.CodeAction] | None:
        if params.context.trigger_kind == types.CodeActionTriggerKind.Automatic and not params.context.only:
            await server.findings_are_out()  # the light bulb asks after each key
        versioned = server.can("workspace.workspace_edit.document_changes")
        question = partial(actions.actions_for, asked=params, versioned=versioned)
        return await server.ask(params.text_document.uri, question)

    @server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
    async def inlay_hints(params: types.InlayHintParams) -> list[types.InlayHint] | None:
        if not server.options.shape_hints:
            return []
        await server.findings_are_out()
        return await server.ask(params.text_document.uri, partial(hovers.hints_for, shown=params.range))

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        uri = params.text_document.uri
        if (document := server.workspace.text_documents.get(unquote(uri))) is None:
            return None
        text = Text(document.source, encoding_of(server.workspace))
        return await server.in_turn(partial(hovers.hover_on_code, text, params.position)) or await server.ask(
            uri, partial(hovers.hover_on_source, position=params.position)
        )
