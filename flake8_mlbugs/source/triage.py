"""Cheap tests that decide whether a file is worth analysing."""

from __future__ import annotations

import re
from collections.abc import Iterator

from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule

ML_LIBRARIES = frozenset(
    {
        *("torch", "torchvision", "torchaudio", "torchmetrics", "torch_geometric", "timm", "einops"),
        *("lightning", "pytorch_lightning", "lightning_fabric", "accelerate", "transformers"),
        *("numpy", "pandas", "scipy", "sklearn", "imblearn", "category_encoders"),
        *("xgboost", "lightgbm", "catboost"),
        *("jax", "flax", "optax", "equinox", "haiku", "chex", "numpyro", "jaxtyping"),
        *("tensorflow", "keras", "tf_keras"),
    }
)
"""Imports of these mean the library, even beside a project folder of the same name."""

# A pasted fragment has no imports.
_FRAGMENT = re.compile(r"\.(?:backward|fit_transform|zero_grad)\(|\.fit\(")
_ALIASES = ("torch.", "nn.", "np.", "jnp.", "jax.", "tf.", "pd.", "F.", "keras.")
_ALIAS_USE = re.compile(r"(?<![\w.])(?:torch|nn|np|jnp|jax|tf|pd|F|keras)\.\w+[.(]")
_PLAIN_IMPORT = re.compile(r"\nimport (?:torch|numpy|pandas|jax|tensorflow)\b")
_IMPORT = re.compile(r"(?:from[ \t]+(\.*)[ \t]*([\w.]*)[ \t]+)?import[ \t]*(\([^)]*|[^\n#]*)")
_IMPORT_WORD = re.compile(r"import\b")
_MAX_IMPORT_DEPTH = 3
_MAX_IMPORTS_FOLLOWED = 24

_Import = tuple[int, str, tuple[str, ...]]


def _imports(module: SourceModule) -> list[_Import]:
    """Level, module and names of each import, read from the text so that nothing need be parsed."""
    source = module.source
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


def _imports_ml(module: SourceModule) -> bool:
    return any(
        not level and name.partition(".")[0] in ML_LIBRARIES
        for level, name, _ in module.memo(_imports, module)
    )


def _imported_modules(project: Project, module: SourceModule) -> Iterator[SourceModule]:
    for level, dotted, names in module.memo(_imports, module):
        if found := project.find(module, dotted, level):
            yield found
            if found.is_package:
                yield from filter(None, (project.submodule(found, name) for name in names))


def shows_ml(project: Project) -> bool:
    """Whether the checked file uses an ML library, itself or through the project modules near it."""
    checked = project.checked
    source = checked.source
    if _PLAIN_IMPORT.search(source) or _imports_ml(checked) or _FRAGMENT.search(source):
        return True
    if any(alias in source for alias in _ALIASES) and _ALIAS_USE.search(source):
        return True
    seen = {checked}
    queue = [(checked, 1)]
    for importer, depth in queue:
        for module in _imported_modules(project, importer):
            if module not in seen:
                if module.memo(_imports_ml, module):
                    return True
                seen.add(module)
                if depth < _MAX_IMPORT_DEPTH:
                    queue.append((module, depth + 1))
            if depth > 1 and len(seen) > _MAX_IMPORTS_FOLLOWED:
                return False
    return False
