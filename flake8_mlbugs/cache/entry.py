"""What is kept for one file under one choice of settings. The command and the plugin share it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from flake8_mlbugs import findings
from flake8_mlbugs.cache.codec import Codec, key_of
from flake8_mlbugs.cache.workspace import CachedWorkspace
from flake8_mlbugs.session import Checked, Session, Skipped
from flake8_mlbugs.settings import Settings
from flake8_mlbugs.source.snapshot import Reads
from flake8_mlbugs.source.workspace import Stamp, digest_of

_MAY_NOT_RECUR = ("MLB900", "MLB901")
"""They can come from a lack of memory or of stack."""


class _Head(NamedTuple):
    """The first line of an entry: what must still be true."""

    source: str
    reads: Reads
    stamps: dict[str, Stamp]
    """Under these, files had their digests. A file that was changed a moment ago has none."""
    question: str = ""
    """What the report answers."""
    digest: bytes | None = None
    """Of the bytes that the report was made from."""


_CODEC = Codec(
    *(_Head, Reads, Skipped, findings.Level, findings.Location, findings.Evidence, findings.Edit),
    *(findings.Fix, findings.Finding, findings.Gap, findings.Activity, findings.Coverage),
)


class Entry:
    """It holds the file's check, and perhaps the report that was made of that. Call `save` at the end."""

    def __init__(self, workspace: CachedWorkspace, path: str, settings: Settings) -> None:
        self._workspace = workspace
        self._path = path
        self._key = key_of(workspace.product, workspace.view, path, settings)
        self._head = _Head("", Reads.none(), {})
        self._check = self._report = b""
        if data := workspace.store.get(self._key):
            head, self._check, self._report = data.split(b"\n")
            self._head = _CODEC.decode(head)
        self._stamps = dict(self._head.stamps)
        self._is_current: bool | None = None
        self._is_changed = False

    @property
    def reads(self) -> Reads:
        return self._head.reads

    def checked(self, source: str, check: Callable[[], Checked], *, besides: object = None) -> Checked:
        """What `check` gives for `source`. `besides` is whatever else it was handed."""
        identity = key_of(digest_of(source), besides)
        if identity == self._head.source and self._holds():
            found, coverage, skipped = _CODEC.decode(self._check)
            return Checked(found, self.reads, coverage, skipped)
        checked = check()
        self._head, self._stamps, self._report = _Head(identity, checked.reads, {}), {}, b""
        self._check = _CODEC.encode([checked.findings, checked.coverage, checked.skipped])
        self._is_current = self._is_changed = not any(one.code in _MAY_NOT_RECUR for one in checked.findings)
        for path, digest in checked.reads.files.items():
            if digest:
                self._confirm(path, digest)
        return checked

    def report(self, question: str, content: bytes | str | None) -> bytes | None:
        """The report that was kept for `content`, or for the file on disk, if it still holds."""
        digest = self._head.digest
        if digest is None or question != self._head.question:
            return None
        is_same = self._confirm(self._path, digest) if content is None else digest_of(content) == digest
        return self._report if is_same and self._holds() else None

    def add_report(self, question: str, content: bytes | str, report: bytes) -> None:
        """Follows `checked`. The report is one line."""
        digest = digest_of(content)
        self._head, self._report = self._head._replace(question=question, digest=digest), report
        self._stamps.pop(self._path, None)
        self._confirm(self._path, digest)
        self._is_changed = True

    def save(self) -> None:
        if self._is_current and (self._is_changed or self._stamps != self._head.stamps):
            head = _CODEC.encode(self._head._replace(stamps=self._stamps))
            self._workspace.store.put(self._key, b"\n".join([head, self._check, self._report]))

    def _holds(self) -> bool:
        if self._is_current is None:
            self._is_current = all(
                self._confirm(path, digest) if digest else self._workspace.read(path) is None
                for path, digest in self.reads.files.items()
            ) and Session(self._workspace).is_current(self.reads._replace(files={}))
        return self._is_current

    def _confirm(self, path: str, digest: bytes) -> bool:
        is_same, stamp = self._workspace.confirm(path, digest, self._stamps.get(path))
        if stamp:
            self._stamps[path] = stamp
        return is_same
