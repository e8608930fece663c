"""Cheap tests that decide whether a file is worth analysing."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Container, Iterator
from enum import Enum, auto

from flake8_mlbugs import log
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.unparsed import code_of

ML_LIBRARIES = frozenset(
    {
        *("torch", "torchvision", "torchaudio", "torchmetrics", "torch_geometric", "timm", "einops"),
        *("lightning", "pytorch_lightning", "lightning_fabric", "accelerate", "transformers"),
        *("diffusers", "peft", "trl", "deepspeed"),
        *("numpy", "pandas", "scipy", "sklearn", "imblearn", "category_encoders"),
        *("xgboost", "lightgbm", "catboost"),
        *("jax", "flax", "optax", "equinox", "haiku", "chex", "numpyro", "jaxtyping"),
        *("tensorflow", "keras", "tf_keras"),
        *("cv2", "PIL", "skimage", "albumentations"),
        *("gymnasium", "gym"),
    }
)
"""Imports of these mean the library, even beside a project folder of the same name."""

_OFTEN_SHADOWED = ("datasets", "apex")
"""ML libraries too, but a project's own package of such a name comes first."""

# A pasted fragment has no imports.
_FRAGMENT = re.compile(r"\.(?:backward|fit_transform|zero_grad)\(|\.fit\(")
_ALIASES = ("torch.", "nn.", "np.", "jnp.", "jax.", "tf.", "pd.", "F.", "keras.")
_ALIAS_USE = re.compile(r"(?<![\w.])(?:torch|nn|np|jnp|jax|tf|pd|F|keras)\.\w+[.(]")
_IMPORT = re.compile(r"(?:from[ \t]+(\.*)[ \t]*([\w.]*)[ \t]+)?import[ \t]*(\([^)]*|[^\n;]*)")
_IMPORT_WORD = re.compile(r"import\b")
_MAX_IMPORTS_FOLLOWED = 24
_ML_WORD = re.compile(
    r"train|epoch|logit|loss|optimi[sz]er|tensor|softmax|sigmoid|dropout|predict"
    r"|\.(?:step|eval|evaluate|forward|parameters|score|fit\w*)\("
)

_TRAINING_OPTION = re.compile(
    r"""add_argument\(\s*(?:["']-\w+["'],\s*)?["']-*(?:\w+[-_])?(?:lr|learning[-_]rate|n?epochs?|batch[-_]?size)["']"""
)

_Import = tuple[int, str, tuple[str, ...]]


class ML(Enum):
    PRESENT = auto()
    ABSENT = auto()
    UNKNOWN = auto()
    """There are too many imported modules to search, and the file speaks of training or evaluating."""


def _imports(module: SourceModule) -> list[_Import]:
    """Level, module and names of each import, read from the text so that nothing need be parsed."""
    source = code_of(module) if "import" in module.source else ""
    found: list[_Import] = []
    for word in _IMPORT_WORD.finditer(source):
        start = source.rfind("\n", 0, word.start()) + 1
        head = source[start : word.start()]
        start += max(head.rfind(";"), head.rfind(":")) + 1
        start = word.start() - len(source[start : word.start()].lstrip(" \t\ufeff"))
        if match := _IMPORT.match(source, start):
            names = tuple(part.split()[0] for part in match[3].strip("(").split(",") if part.strip())
            if match[1] is None:
                found += [(0, name, ()) for name in names]
            elif match[1] or match[2]:
                found.append((len(match[1]), match[2], names))
    return found


def imported_words(module: SourceModule) -> set[str]:
    """Each part of each name that it imports. Any of them may be a module or a package of the project."""
    words: set[str] = set()
    for level, dotted, names in module.memo(_imports, module):
        if level or dotted.partition(".")[0] not in ML_LIBRARIES:
            words.update(dotted.split("."), names)
        if level and not dotted:
            words.update(module.folder.split(os.sep)[-level:][:1])
    return words


def imports_one_of(module: SourceModule, packages: Container[str]) -> bool:
    return any(
        not level and name.partition(".")[0] in packages for level, name, _ in module.memo(_imports, module)
    )


def _imports_ml(module: SourceModule) -> bool:
    return imports_one_of(module, ML_LIBRARIES)


def _imports_unshadowed(project: Project) -> bool:
    """A folder with no `__init__.py`, as one of data files is, hides no installed package."""
    return any(
        not level
        and name in _OFTEN_SHADOWED
        and not ((own := project.find(project.checked, name)) and own.source)
        for level, name, _ in project.checked.memo(_imports, project.checked)
    )


def _imported_modules(project: Project, module: SourceModule) -> Iterator[SourceModule]:
    for level, dotted, names in module.memo(_imports, module):
        if found := project.find(module, dotted, level):
            yield found
            if found.is_package:
                yield from filter(None, (project.submodule(found, name) for name in names))


def _opens_with_ml(module: SourceModule) -> bool:
    """The usual case, which the tree settles at once."""
    return any(
        alias.name.partition(".")[0] in ML_LIBRARIES
        for node in (module.tree.body if module.tree else ())
        if isinstance(node, ast.Import)
        for alias in node.names
    )


def _reads_like_ml(text: str) -> bool:
    return bool(
        _FRAGMENT.search(text) or (any(each in text for each in _ALIASES) and _ALIAS_USE.search(text))
    )


def look_for_ml(project: Project) -> ML:
    """Whether the checked file uses an ML library, itself or through the project's modules."""
    checked = project.checked
    if _opens_with_ml(checked) or _imports_ml(checked) or _imports_unshadowed(project):
        return ML.PRESENT
    if _reads_like_ml(checked.source) and _reads_like_ml(code_of(checked)):
        return ML.PRESENT
    if "add_argument" in checked.source and _TRAINING_OPTION.search(checked.source):
        return ML.PRESENT  # a file of options alone
    seen, queue = {checked}, [checked]
    for importer in queue:
        for module in _imported_modules(project, importer):
            if module not in seen:
                if module.memo(_imports_ml, module):
                    return ML.PRESENT
                seen.add(module)
                queue.append(module)
            if importer is not checked and len(seen) > _MAX_IMPORTS_FOLLOWED:
                return _past_the_limit(checked)
    return ML.ABSENT


def _past_the_limit(checked: SourceModule) -> ML:
    """To analyse every such file would take six times as long on a large project with no ML."""
    if _ML_WORD.search(code_of(checked).lower()):
        return ML.UNKNOWN
    log.info(
        "%s: not analysed: no sign of ML in it, or in the nearest %d modules that it imports",
        checked.shown_path,
        _MAX_IMPORTS_FOLLOWED,
    )
    return ML.ABSENT
