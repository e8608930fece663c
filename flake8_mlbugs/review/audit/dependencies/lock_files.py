"""Lock files, which pin all that they list."""

from __future__ import annotations

import re
from collections.abc import Iterator

from flake8_mlbugs.config.table import dig
from flake8_mlbugs.review.audit.data_files import items_of
from flake8_mlbugs.review.audit.dependencies.entries import FROM_URL, Doubt, Entry, Role, Spec, located

_PACKAGE_URL = re.compile(
    r"(?m)^[ \t-]*(?:conda|pypi|url): (git\+\S+|\S+\.(?:whl|conda|tar\.gz|tar\.bz2|zip)(?:#\S*)?)[ \t]*$"
)
_UNKNOWN_LAYOUT = Doubt("no package was found in this lock file")


def toml_lock(data: object) -> Iterator[Entry]:
    """uv's, Poetry's and PDM's have `[[package]]`; `pylock.toml` has `[[packages]]`."""
    packages = [each for key in ("package", "packages") for each in items_of(dig(data, key))]
    for each in packages:
        version = dig(each, "version")
        yield Spec(str(dig(each, "name")), f"=={version}" if version else FROM_URL, True, Role.LOCKS)
    if not packages:
        yield _UNKNOWN_LAYOUT


def yaml_lock(text: str) -> Iterator[Entry]:
    """pixi's and conda-lock's, by their URLs: parsing megabytes of YAML takes many seconds."""
    urls = dict.fromkeys(_PACKAGE_URL.findall(text))
    for each in map(located, urls):
        if isinstance(each, Spec):
            yield each._replace(pinned=True, role=Role.LOCKS)
    if not urls:
        yield _UNKNOWN_LAYOUT
