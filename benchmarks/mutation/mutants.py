"""Chooses the mutants: a seeded sample of each kind's sites, spread over the sources."""

from __future__ import annotations

import argparse
import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import comma_separated, read_rows
from benchmarks.mutation.operators import KINDS, Kind
from benchmarks.mutation.program import Change, Program
from benchmarks.sources import Store, add_store_options, pinned_sources
from flake8_mlbugs.files.document import UnreadableError
from flake8_mlbugs.files.reading import read_document
from flake8_mlbugs.source.modules import SourceModule

HARMLESS = Path(__file__).resolve().parent / "harmless.tsv"
PER_KIND = 20
PER_KIND_AND_SOURCE = 4
_GROUPS = ("corpus", "torch", "jax", "keras", "sklearn")
_TRAINING_PACKAGES = ("cleanrl", "denoising-diffusion-pytorch")
_ML_WORDS = ("torch", "sklearn", "jax", "keras", "tensorflow")


class Mutant(NamedTuple):
    kind: Kind
    source: str
    root: Path
    path: Path
    program: Program
    change: Change

    @property
    def key(self) -> tuple[str, str, str, str]:
        """As in harmless.tsv. A notebook's line counts through its joined cells."""
        return self.kind.name, self.source, self.path.relative_to(self.root).as_posix(), str(self.change.line)

    @property
    def text(self) -> str:
        return self.program.applied(self.change)


def add_mutant_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--groups", type=comma_separated, default=_GROUPS, help="groups of sources; default: %(default)s"
    )
    parser.add_argument("--kinds", type=comma_separated, help="default: all")
    parser.add_argument("--seed", default="0")
    add_store_options(parser)


def _sites(name: str, root: Path, kinds: list[Kind]) -> Iterator[Mutant]:
    project: list[Program] = []
    paths = []
    for path in sorted([*root.rglob("*.py"), *root.rglob("*.ipynb")]):
        try:
            source = read_document(str(path)).source
        except UnreadableError:
            continue
        if (
            any(word in source for word in _ML_WORDS)
            and "def test_" not in source
            and (tree := SourceModule(str(path), source).tree)
        ):
            project.append(Program(source, tree, project))
            paths.append(path)
    for path, program in zip(paths, project, strict=True):
        for kind in kinds:
            yield from (Mutant(kind, name, root, path, program, each) for each in kind.sites(program))


def choose(options: argparse.Namespace) -> list[Mutant]:
    kinds = [kind for kind in KINDS if not options.kinds or kind.name in options.kinds]
    sources = [each for each in pinned_sources() if each.package is None or each.name in _TRAINING_PACKAGES]
    sources = [each for each in sources if each.group in options.groups]
    sites = {
        site.key: site
        for each in sources
        for site in _sites(each.name, Store.of(options).folder(each), kinds)
    }
    taken: Counter[object] = Counter()
    chosen = []
    for key in sorted(sites, key=lambda key: hashlib.sha256(repr((options.seed, key)).encode()).digest()):
        kind, source, path, _ = key
        if (
            taken[kind] < PER_KIND
            and taken[kind, source] < PER_KIND_AND_SOURCE
            and not taken[kind, source, path]
        ):
            if SourceModule(path, sites[key].text).tree:
                taken.update([kind, (kind, source), (kind, source, path)])
                chosen.append(sites[key])
    return sorted(chosen, key=lambda each: (KINDS.index(each.kind), each.key))


def harmless_keys() -> set[tuple[str, str, str, str]]:
    """Mutants that were read and are no bug, such as a deleted `eval()` of a model with no dropout."""
    return {(row["kind"], row["source"], row["path"], row["line"]) for row in read_rows(HARMLESS)}
