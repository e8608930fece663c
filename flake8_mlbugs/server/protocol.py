"""pygls, with two repairs: edits land where the editor means them, and nothing is kept for each message."""

from __future__ import annotations

from typing import Any

from lsprotocol import types
from pygls.protocol import LanguageServerProtocol
from pygls.workspace import Workspace

from flake8_mlbugs.server.texts import Text


def encoding_of(documents: Workspace) -> str:
    return types.PositionEncodingKind(documents.position_encoding).value


class _Documents(Workspace):
    def update_text_document(
        self, text_doc: types.VersionedTextDocumentIdentifier, change: types.TextDocumentContentChangeEvent
    ) -> None:
        if isinstance(change, types.TextDocumentContentChangePartial):
            text = Text(self.get_text_document(text_doc.uri).source, encoding_of(self))
            change = types.TextDocumentContentChangeWholeDocument(text.changed(change.range, change.text))
        super().update_text_document(text_doc, change)


class Protocol(LanguageServerProtocol):
    def keep_texts_exactly(self) -> None:
        """Call this on `initialize`, before any document is open."""
        made = self.workspace
        self._workspace = _Documents(
            made.root_uri,
            workspace_folders=[*made.folders.values()],
            position_encoding=made.position_encoding,
        )

    def handle_message(self, message: Any) -> None:
        # pygls files a future for each notification, and drops only those of requests.
        for key in [key for key, future in self._request_futures.items() if future.done()]:
            del self._request_futures[key]
        super().handle_message(message)
