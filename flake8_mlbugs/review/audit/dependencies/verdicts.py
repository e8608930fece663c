"""Whether an imported library is declared and pinned for the files that import it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from flake8_mlbugs.files.document import Span
from flake8_mlbugs.review.audit.dependencies.declarations import Declarations, Dependency
from flake8_mlbugs.review.audit.dependencies.entries import Role
from flake8_mlbugs.review.audit.dependencies.formats import reader_of
from flake8_mlbugs.review.audit.known_libraries import PACKAGES
from flake8_mlbugs.rules.advice._project import Library, Standing

_WORST_FIRST = (Standing.UNDECLARED, Standing.LOOSE, Standing.UNKNOWN, Standing.PINNED)
_PIN_TORCH = ("torchvision", "torchaudio")
"""Each of their releases is built for one release of torch."""
_TENSORFLOW_PINS_KERAS = re.compile(r"=*(?:1\.|2\.(?:\d|1[0-5])(?!\d))")
"""From 2.16 on, TensorFlow accepts any later Keras."""


def judge(name: str, imports: Sequence[Span], declarations: Declarations) -> Library:
    """The worst standing among the places that import it."""
    listed = [each for dependency in declarations.dependencies if (each := _for_library(name, dependency))]
    verdicts = (_at_import(name, span, listed, declarations) for span in imports)
    return min(verdicts, key=lambda each: _WORST_FIRST.index(each.standing))


def _for_library(name: str, dependency: Dependency) -> Dependency | None:
    """The dependency as far as it speaks of the library, which another package may bring along."""
    package, spec = dependency.package, dependency.spec
    if package in PACKAGES[name]:
        return dependency
    if name == "torch" and package in _PIN_TORCH and spec.pinned:
        return dependency
    if name == "keras" and package in PACKAGES["tensorflow"]:
        pinned = spec.pinned and (bool(_TENSORFLOW_PINS_KERAS.match(spec.version)) or None)
        return dependency._replace(spec=spec._replace(pinned=pinned))
    if not spec.extras.isdisjoint((name, *PACKAGES[name])):  # transformers[torch]
        return dependency._replace(spec=spec._replace(pinned=False))
    return None


def _at_import(name: str, at: Span, listed: Sequence[Dependency], declarations: Declarations) -> Library:
    def verdict(standing: Standing, place: Span, reason: str = "") -> Library:
        return Library(PACKAGES[name][0], standing, place, reason)

    scopes = {Path(at.path), *Path(at.path).parents}
    in_force = [each for each in listed if each.scope in scopes]
    in_force.sort(key=lambda each: (each.package not in PACKAGES[name], not reader_of(each.span.path)))
    installed = [each for each in in_force if each.spec.role is not Role.CONSTRAINS]
    # A pin for one platform does not make up for a range on another.
    open_somewhere = {each.span.path for each in installed if each.spec.conditional and not each.spec.pinned}
    pins = [
        each
        for each in in_force
        if each.spec.pinned and not (each.spec.conditional and each.span.path in open_somewhere)
    ]
    if pins and installed:
        return verdict(Standing.PINNED, pins[0].span)
    if pins:
        return verdict(Standing.UNKNOWN, pins[0].span, "it is constrained, and nothing is seen to install it")
    if vague := next((each for each in in_force if each.spec.pinned is None), None):
        return verdict(Standing.UNKNOWN, vague.span, "this does not settle the version")
    if unclear := next((each for each in declarations.unclear if each.scope in scopes), None):
        return verdict(Standing.UNKNOWN, unclear.span, unclear.reason)
    if installed:
        return verdict(Standing.LOOSE, installed[0].span)
    if elsewhere := next((each for each in listed if each.spec.role is not Role.CONSTRAINS), None):
        return verdict(Standing.UNKNOWN, elsewhere.span, "it is declared only for a part of the project")
    if at.column > 1:
        return verdict(Standing.UNKNOWN, at, "it is not declared, and may be optional")
    return verdict(Standing.UNDECLARED, at)
