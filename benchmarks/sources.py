"""Other people's code, by pointer: pinned packages and commits, fetched into a cache. None of it is run."""

from __future__ import annotations

import argparse
import hashlib
import html
import io
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin
from urllib.request import urlopen

from benchmarks.common import Row, fail, read_rows

HERE = Path(__file__).resolve().parent
SUFFIXES = (".py", ".ipynb")
_ALSO_RESEARCH = ("ashleve/lightning-hydra-template", "milesial/Pytorch-UNet")
"""They are pinned in the group `torch`, which the mutants are drawn from."""
Files = Iterable[tuple[str, bytes]]


class Source(NamedTuple):
    """A row of a table of packages, or an `owner/name` of repositories.tsv."""

    name: str
    revision: str
    group: str
    package: Row | None = None


def packages_of(group: str) -> list[Source]:
    return [Source(row["name"], row["version"], group, row) for row in read_rows(HERE / f"{group}.tsv")]


def pinned_sources() -> list[Source]:
    packages = [each for group in ("corpus", "packages", "packages-2") for each in packages_of(group)]
    repositories = read_rows(HERE / "repositories.tsv")
    return packages + [Source(row["repo"], row["commit"], row["group"]) for row in repositories]


def research_sources() -> list[Source]:
    """The 16 research repositories on which speed, the editor and the LLM tier are measured."""
    return sorted(
        each for each in pinned_sources() if each.group == "research" or each.name in _ALSO_RESEARCH
    )


def add_store_options(parser: argparse.ArgumentParser, *, local: bool = True) -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "flake8-mlbugs-benchmarks"
    parser.add_argument("--cache", type=Path, default=cache, help="where downloads go (default: %(default)s)")
    parser.add_argument(
        "--repos", type=Path, metavar="DIR", help="use the clones in DIR, named owner+name, and fetch none"
    )
    if local:
        parser.add_argument(
            "--local",
            type=Path,
            action="append",
            default=[],
            metavar="DIR",
            help="DIR holds unpacked sources at their pinned revisions, named package or owner+name",
        )


class Store(NamedTuple):
    """Gives a folder for each source, fetching it only the first time."""

    cache: Path
    repos: Path | None = None
    local: Sequence[Path] = ()
    with_configs: bool = False

    @classmethod
    def of(cls, options: argparse.Namespace) -> Store:
        return cls(options.cache.resolve(), options.repos, getattr(options, "local", ()))

    def folder(self, source: Source) -> Path:
        for parent in self.local:
            if (copy := parent / source.name.replace("/", "+")).is_dir():
                return copy.resolve()
        if source.package is None:
            return self.checkout(source.name, source.revision)
        return _unpacked(
            self.cache / "corpus" / f"{source.name}-{source.revision}", _archived(source.package)
        )

    def checkout(self, repo: str, revision: str) -> Path:
        """The Python files and notebooks of one commit, or of its parent if `revision` ends in `^`."""
        name = f"{repo.replace('/', '+')}-{revision[:12]}{'-parent' * revision.endswith('^')}"
        return _unpacked(
            self.cache / ("trees-with-configs" if self.with_configs else "trees") / name,
            self._committed(repo, revision),
        )

    def _committed(self, repo: str, revision: str) -> Iterator[tuple[str, bytes]]:
        git = ["git", "-c", "safe.directory=*", f"--git-dir={self._clone(repo, revision)}"]
        listing = _git(*git, "ls-tree", "-rz", revision)
        entries = [entry.decode(errors="replace").split(None, 3) for entry in listing.split(b"\0") if entry]
        kept = (*SUFFIXES, ".yaml", ".yml") if self.with_configs else SUFFIXES
        wanted = [
            (blob, path) for mode, _, blob, path in entries if mode[:3] == "100" and path.endswith(kept)
        ]
        blobs = io.BytesIO(
            _git(*git, "cat-file", "--batch", stdin="".join(f"{blob}\n" for blob, _ in wanted))
        )
        for _, path in wanted:
            if (size := blobs.readline().split()[-1]) != b"missing":
                yield path, blobs.read(int(size) + 1)[:-1]

    def _clone(self, repo: str, revision: str) -> Path:
        name = repo.replace("/", "+")
        if self.repos is not None:
            clones = (self.repos / name / tail for tail in ("", ".git", "repo", "repo/.git"))
            found = next((clone for clone in clones if (clone / "objects").is_dir()), None)
            return found or fail(f"no clone of {repo} in {self.repos}")
        clone, commit = self.cache / "clones" / name, revision.rstrip("^")
        print(f"fetching {repo} at {commit[:12]}", file=sys.stderr)
        _git("git", "init", "--quiet", "--bare", str(clone))
        _git("git", "-C", str(clone), "fetch", "--quiet", "--depth=2", f"https://github.com/{repo}", commit)
        return clone


def _git(*command: str, stdin: str = "") -> bytes:
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    done = subprocess.run(command, input=stdin.encode(), capture_output=True, env=environment, check=False)
    if done.returncode:
        fail(f"{' '.join(command)}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def _is_source(path: str) -> bool:
    return path.endswith(SUFFIXES)


def _unpacked(folder: Path, files: Files) -> Path:
    """`folder` appears whole or not at all. `files` is lazy, and is not read if it is there already."""
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            root = Path(scratch).resolve() / "tree"
            (root / ".git").mkdir(parents=True)  # marks the project's root
            for path, content in files:
                if (destination := (root / path).resolve()).is_relative_to(root):
                    destination.parent.mkdir(parents=True, exist_ok=True)
                    destination.write_bytes(content)
            if not folder.is_dir():
                root.rename(folder)
    return folder


def _archived(package: Row) -> Iterator[tuple[str, bytes]]:
    archive = io.BytesIO(_download(package["name"], package["filename"], package["sha256"]))
    if package["filename"].endswith(".whl"):
        with zipfile.ZipFile(archive) as wheel:
            yield from ((path, wheel.read(path)) for path in wheel.namelist() if _is_source(path))
        return
    with tarfile.open(fileobj=archive) as sdist:
        for member in sdist:
            if member.isfile() and _is_source(member.name) and (file := sdist.extractfile(member)):
                yield member.name.split("/", 1)[1], file.read()


def _download(name: str, filename: str, sha256: str) -> bytes:
    """From the index that pip is set up with; `pip download` itself would run the package's build."""
    from pip._internal.commands import create_command

    print(f"downloading {filename}", file=sys.stderr)
    index = create_command("download").parse_args([])[0].index_url.rstrip("/")
    try:
        with urlopen(f"{index}/{name}/", timeout=120) as page:
            link = re.search(rf'href="([^"]*{re.escape(filename)})(#[^"]*)?"', page.read().decode())
            if link is None:
                fail(f"the index has no {filename}")
            with urlopen(urljoin(page.url, html.unescape(link[1])), timeout=180) as archive:
                data: bytes = archive.read()
    except OSError as error:
        fail(f"cannot download {filename}: {error}")
    if hashlib.sha256(data).hexdigest() != sha256:
        fail(f"{filename} does not match its checksum")
    return data
