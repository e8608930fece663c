"""The rows that an installed package ships in its `mlbugs.toml`. The package is never imported."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import Models
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.model_rows import Row, parse_rows
from flake8_mlbugs.models.described.rows import check_likenesses, with_rows
from flake8_mlbugs.models.described.shipped import ROWS
from flake8_mlbugs.toml_text import parse_toml

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

FILE_NAME = "mlbugs.toml"


def _read_rows(vm: Interpreter, package: str) -> None:
    if vm.models.is_transparent(package):
        return
    for path in vm.project.files.installed(package, FILE_NAME):
        if file := vm.project.files.read(path):
            vm.models = _with_file(vm.models, package, path, file.source)
        else:
            raise UsageError(f"{path}: cannot be read as UTF-8 text")
    if package in ROWS:
        vm.models = _with_shipped(vm.models, package)


@lru_cache(maxsize=64)
def _with_file(models: Models, package: str, path: str, text: str) -> Models:
    try:
        table = parse_toml(text.encode())
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
    if "models" not in table:
        raise UsageError(f"{path}: the rows go under [models]")
    where = f"{path}: [models]"
    rows = parse_rows(table["models"], where)
    for row in rows:
        if not row.name.startswith(f"{package}."):
            raise UsageError(f'{where} "{row.name}": a package may describe only its own names')
    check_likenesses(models, rows, where)
    return _in_mid_run(models, rows)


@lru_cache(maxsize=16)
def _with_shipped(models: Models, package: str) -> Models:
    return _in_mid_run(models, parse_rows(ROWS[package], package))


def _in_mid_run(models: Models, rows: tuple[Row, ...]) -> Models:
    extended = with_rows(models, rows)
    extended.share_externals(models)
    return extended


registry.SHIPPED.package_readers.append(_read_rows)
