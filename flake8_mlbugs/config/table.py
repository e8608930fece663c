"""Reads and validates the tables of one pyproject.toml."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from flake8_mlbugs.config.model import FAIL_ON, Config, FileIgnore
from flake8_mlbugs.config.patterns import compile_pattern, compile_patterns
from flake8_mlbugs.config.selection import Layer, resolve_selectors, suggestion
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.toml_text import parse_toml

if TYPE_CHECKING:
    from flake8_mlbugs.model_rows import Row

Table = dict[str, Any]

KEYS: dict[str, type] = {
    "select": list,
    "extend-select": list,
    "ignore": list,
    "per-file-ignores": dict,
    "exclude": list,
    "extend-exclude": list,
    "force-exclude": bool,
    "respect-gitignore": bool,
    "all-rules": bool,
    "preview": bool,
    "check-tests": bool,
    "import-roots": list,
    "models": dict,
    "baseline": str,
    "unsafe-fixes": bool,
    "fail-on": str,
}
_EXPECTED = {
    list: 'a list of strings, as in ["a", "b"]',
    dict: "a table",
    bool: "true or false",
    str: "a path",
}


def read_table(path: str, tool: str) -> Table | None:
    """`[tool.<tool>]` of the file at `path`, or None if there is no such file or table."""
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            data = file.read()
        if tool.encode() not in data.replace(b"\0", b""):  # also finds the word in UTF-16
            return None
        tools = parse_toml(data).get("tool")
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
    if not isinstance(tools, dict):
        return None
    for name in (f"flake8-{tool}", f"flake8_{tool}"):  # the package's name is an easy slip
        if name in tools:
            raise UsageError(f"{path}: unknown table [tool.{name}]; did you mean [tool.{tool}]?")
    table = tools.get(tool)
    if table is not None and not isinstance(table, dict):
        raise UsageError(f"{path}: tool.{tool} must be a table")
    return table


def dig(data: object, *keys: str) -> Any:
    """`data[a][b]` of parsed TOML, JSON or YAML; None if a level is missing or is not a table."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def build_config(table: Table, root: str, where: str) -> Config:
    """The settings that `table` describes. Its paths start at `root`, and errors call it `where`."""
    for key, value in table.items():
        if key not in KEYS:
            hint = suggestion(key, KEYS) or f"; the keys are {', '.join(KEYS)}"
            raise UsageError(f"{where}: unknown key {key!r}{hint}")
        if key == "fail-on" and value not in FAIL_ON:
            raise UsageError(f"{where} {key} must be one of {', '.join(map(repr, FAIL_ON))}, not {value!r}")
        _require(value, KEYS[key], f"{where} {key}")

    def selectors(key: str) -> tuple[str, ...]:
        return resolve_selectors(table.get(key, ()), f"{where} {key}")

    def absolute(name: str) -> str:
        return os.path.normpath(os.path.join(root, name))

    for name in table.get("import-roots", ()):
        # A slip here would only lose findings, so nobody would notice it.
        if not os.path.isdir(absolute(name)):
            raise UsageError(f"{where} import-roots: there is no folder {name!r}")
    where_rows = where.removesuffix("]") + ".models]" if where.endswith("]") else f"{where} models"
    select = selectors("select") if "select" in table else None
    return Config(
        root=root,
        layers=(Layer(select, selectors("extend-select"), selectors("ignore")),),
        per_file_ignores=tuple(
            file_ignore(pattern, codes, root, f"{where} per-file-ignores {pattern!r}")
            for pattern, codes in table.get("per-file-ignores", {}).items()
        ),
        exclude=compile_patterns(table.get("exclude", ()), root),
        extend_exclude=compile_patterns(table.get("extend-exclude", ()), root),
        import_roots=tuple(map(absolute, table.get("import-roots", ()))),
        rows=rows_from(table["models"], where_rows) if table.get("models") else (),
        baseline=absolute(table["baseline"]) if table.get("baseline") else None,
        fail_on=table.get("fail-on", FAIL_ON[0]),
        **{key.replace("-", "_"): value for key, value in table.items() if KEYS[key] is bool},
    )


def rows_from(table: object, where: str) -> tuple[Row, ...]:
    """Raises UsageError. Only a table that has rows pays for these imports."""
    from flake8_mlbugs.model_rows import parse_rows

    rows = parse_rows(table, where)
    if any(row.like for row in rows):
        from flake8_mlbugs.models import load_models
        from flake8_mlbugs.models.described.rows import check_likenesses

        check_likenesses(load_models(), rows, where)
    return rows


def file_ignore(pattern: str, codes: Any, root: str, where: str) -> FileIgnore:
    _require(codes, list, where)
    compiled = compile_pattern(pattern.removeprefix("!"), root)
    return FileIgnore(compiled, pattern.startswith("!"), resolve_selectors(codes, where))


def _require(value: object, kind: type, where: str) -> None:
    items = value if isinstance(value, list) else [value] if isinstance(value, str) else []
    if not isinstance(value, kind) or not all(isinstance(one, str) and "\0" not in one for one in items):
        raise UsageError(f"{where} must be {_EXPECTED[kind]}, not {value!r}")
