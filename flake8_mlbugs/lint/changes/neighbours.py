"""Which files may depend on a change, told from their text alone. It errs only towards too many.

A module is known by its last name, so two of one name are taken for each other.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from flake8_mlbugs.files.git import content_or_none
from flake8_mlbugs.lint.changes.change import Edit
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.triage import imported_words

_WORD = re.compile(r"\w+")
_DOTTED = re.compile(r"[^\W\d]\w*(?:[./:]\w+)+")
_LOADS_BY_NAME = re.compile(
    r"import_module|__import__|pkgutil|runpy|spec_from_file|__subclasses__|__init_subclass__|\blocate\("
    r"|hydra|omegaconf|yacs|ya?ml\b|LightningCLI|jsonargparse|mmengine|mmcv|create_model"
)
_REGISTRY = re.compile(r"[Rr]egist(?!er_(?:buffer|parameter|\w*hook))|REGIST")
_MAY_REGISTER = re.compile(
    r"^[ \t]*@(?!property|staticmethod|classmethod|abstractmethod|dataclass|torch\.|jax\.|functools\.)"
    r"|^(?:[ \t]+(?:\w+\.)*[A-Z_]+|[\w.]+)(?:\[.*\][ \t]*=|\.(?:update|setdefault|append|add)\(|[ \t]*\|=)"
    r"|^(?!print\b|main\b)[\w.]+\(|\bsetattr\(",
    re.MULTILINE,
)


class _File:
    """What one file refers to, now or before the change."""

    def __init__(self, path: str, contents: Iterable[bytes | None]) -> None:
        folder, name = os.path.split(path)
        self.folder = os.path.basename(folder)
        self.name = self.folder if name == "__init__.py" else os.path.splitext(name)[0]
        self.imports: set[str] = set()
        self.may_load: set[str] = set()
        """Words that may name a module, or a folder of them, that is loaded by a computed name."""
        self.registers = self.names_a_registry = False
        for content in filter(None, contents):
            text = content.decode(errors="replace")
            if path.endswith(".py"):
                self.imports |= imported_words(SourceModule(path, text))
                self.names_a_registry |= bool(_REGISTRY.search(text))
                self.registers |= self.names_a_registry or bool(_MAY_REGISTER.search(text))
            elif path.endswith(".ipynb"):
                self.imports.update(_WORD.findall(text.replace("\\n", " ")))
            if path.endswith((".py", ".ipynb")) and _LOADS_BY_NAME.search(text):
                self.may_load.update(_WORD.findall(text), [self.folder])
            elif path.endswith((".yaml", ".yml")):
                self.may_load.update(_WORD.findall(" ".join(_DOTTED.findall(text))))


def may_depend_on(edits: Iterable[Edit], paths: Iterable[str]) -> set[str]:
    """Those of a project's `paths` whose findings an edit of Python code may change."""
    before = {each.path: each.before for each in edits}
    files = {path: _File(path, [content_or_none(path), before.get(path)]) for path in {*paths, *before}}
    named, importing = defaultdict(set), defaultdict(set)
    for path, file in files.items():
        if path.endswith(".py"):
            named[file.name].add(path)
        for word in file.imports:
            importing[word].add(path)

    def importers(path: str) -> Iterable[str]:
        return importing.get(files[path].name, ())

    def imported(path: str) -> Iterable[str]:
        return (each for word in files[path].imports for each in named.get(word, ()))

    def around(seeds: set[str]) -> set[str]:
        users = _closure(seeds, importers)
        # What a file registers is used by whatever imports the registry.
        registries = _closure({each for each in users if files[each].registers}, imported)
        # A file is also analysed with its callers and subclasses, which import it.
        return _closure(_closure(users | registries, importers), imported)

    # A new module may take the place of another of its name.
    seeds = {*before, *(each for path in before for each in named.get(files[path].name, ()))}
    found = around(seeds)
    loaded = {word for file in files.values() for word in file.may_load}
    wired = {
        path
        for path, file in files.items()
        if file.may_load or file.name in loaded or file.folder in loaded or file.names_a_registry
    }
    # No import shows what a config, a computed name or a library's registry brings together.
    return found if found.isdisjoint(wired) else around(seeds | wired)


def _closure(start: set[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found, queue = set(start), list(start)
    for path in queue:
        new = set(neighbours(path)) - found
        found |= new
        queue += new
    return found
