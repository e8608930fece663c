"""A small editor that drives `mlbugs server` over its standard streams. The tests use it too."""

from __future__ import annotations

import json
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

Json = dict[str, Any]
COMMAND = (sys.executable, "-m", "flake8_mlbugs", "server")
PUBLISH = "textDocument/publishDiagnostics"
CAPABILITIES = {
    "notebookDocument": {"synchronization": {}},
    "workspace": {
        "didChangeWatchedFiles": {"dynamicRegistration": True},
        "inlayHint": {"refreshSupport": True},
        "workspaceEdit": {"documentChanges": True},
    },
}
_PATIENCE_SECONDS = 120


def span(line: int, character: int, end_line: int, end_character: int) -> Json:
    return {
        "start": {"line": line, "character": character},
        "end": {"line": end_line, "character": end_character},
    }


class Client:
    """By default the server does not wait for typing to pause."""

    def __init__(
        self,
        root: Path,
        capabilities: Json = CAPABILITIES,
        options: object = None,
        command: Sequence[str] = COMMAND,
    ) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.diagnostics: dict[str, list[Json]] = {}
        self.versions: dict[str, int] = {}
        self.heard: list[Json] = []
        """The server's requests and notifications."""
        self._inbox: queue.Queue[Json | None] = queue.Queue()
        self._ids = count(1)
        threading.Thread(target=self._listen, daemon=True).start()
        self.capabilities = self.request(
            "initialize",
            rootUri=root.as_uri(),
            capabilities=capabilities,
            initializationOptions=options or {"delayMs": 0},
        )["capabilities"]
        self.notify("initialized")

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *error: object) -> None:
        with self.process:
            self.process.kill()

    def send(self, message: Json | bytes) -> None:
        body = message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.process.stdin.flush()

    def notify(self, method: str, **params: object) -> None:
        self.send({"method": method, "params": params})

    def request(self, method: str, **params: object) -> Any:
        self.send({"id": (number := next(self._ids)), "method": method, "params": params or None})
        answer = self.wait_for(lambda message: message.get("id") == number and "method" not in message)
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer["result"]

    def wait_for(self, is_wanted: Callable[[Json], bool]) -> Json:
        while message := self._inbox.get(timeout=_PATIENCE_SECONDS):
            if "method" in message:
                self.heard.append(message)
                if "id" in message:
                    self.send({"id": message["id"], "result": None})
                elif message["method"] == PUBLISH:
                    self.diagnostics[message["params"]["uri"]] = message["params"]["diagnostics"]
            if is_wanted(message):
                return message
        raise RuntimeError("the server has ended")

    def open(self, uri: str, text: str, language: str = "python") -> None:
        self.versions[uri] = 1
        document = {"uri": uri, "languageId": language, "version": 1, "text": text}
        self.notify("textDocument/didOpen", textDocument=document)

    def close(self, uri: str) -> None:
        del self.versions[uri]
        self.notify("textDocument/didClose", textDocument={"uri": uri})

    def edit(self, uri: str, text: str, replaced: Json | None = None) -> None:
        """With no range, `text` is the whole document."""
        self.versions[uri] += 1
        self.notify(
            "textDocument/didChange",
            textDocument={"uri": uri, "version": self.versions[uri]},
            contentChanges=[{"text": text} | ({"range": replaced} if replaced else {})],
        )

    def wait_for_findings(self, uri: str) -> None:
        """Those of the document's latest version."""
        wanted = {"uri": uri, "version": self.versions[uri]}.items()
        self.wait_for(
            lambda message: message.get("method") == PUBLISH and wanted <= message["params"].items()
        )

    def settle(self) -> None:
        """Waits until every open file is up to date, as the server does before it lights a bulb."""
        context = {"diagnostics": [], "triggerKind": 2}
        nowhere = {"textDocument": {"uri": "untitled:nothing"}, "range": span(0, 0, 0, 0)}
        self.request("textDocument/codeAction", **nowhere, context=context)

    def _listen(self) -> None:
        stream, size = self.process.stdout, 0
        try:
            for line in stream:
                if line.startswith(b"Content-Length:"):
                    size = int(line.partition(b":")[2])
                elif line == b"\r\n":
                    self._inbox.put(json.loads(stream.read(size)))
        except ValueError:  # the stream was closed
            pass
        self._inbox.put(None)
