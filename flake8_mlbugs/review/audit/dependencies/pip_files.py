"""Requirements files, and the conda environment files that embed them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from flake8_mlbugs.config.table import dig
from flake8_mlbugs.review.audit.data_files import items_of, strings_of
from flake8_mlbugs.review.audit.dependencies.entries import Entry, Include, Role, conda_entry, pip_entry

_INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[\s=]*(.+)")
_NOT_THE_REQUIREMENT = re.compile(r"(?:^|\s)#.*|(?<=\S)\s+(?:--[a-z]|-[fiC]\s).*|^\s*(?:-e|--editable)[\s=]*")


def requirements_file(text: str) -> Iterator[Entry]:
    # pip does not continue a line that is a comment.
    for line in re.sub(r"(?m)^[ \t]*#.*", "", text).replace("\\\n", "").split("\n"):
        line = _NOT_THE_REQUIREMENT.sub("", line).strip()
        if include := _INCLUDE.fullmatch(line):
            role = Role.DECLARES if include[1] in ("-r", "--requirement") else Role.CONSTRAINS
            yield Include(include[2].strip("'\"").removeprefix("file:"), role)
        elif line and not line.startswith(("-", "@EXPLICIT")):
            yield pip_entry(line)


def requirement_list(data: object) -> Iterator[Entry]:
    return requirements_file("\n".join(strings_of(data)))


def environment_file(data: object) -> Iterator[Entry]:
    """conda's; also MLflow's `python_env.yaml` and Cog's `cog.yaml`."""
    for each in items_of(dig(data, "dependencies")):
        if not isinstance(each, str):
            yield from requirement_list(dig(each, "pip"))
        elif each.startswith("-"):
            yield from requirements_file(each)
        else:
            yield conda_entry(each)
    yield from requirement_list(dig(data, "build", "python_packages"))
    yield from map(Include, strings_of(dig(data, "build", "python_requirements")))
