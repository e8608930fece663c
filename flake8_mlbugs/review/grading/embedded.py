"""Python that is written out where the parser sees only text: in a magic, a shell command or a string."""

from __future__ import annotations

import ast
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from flake8_mlbugs.files.document import parse
from flake8_mlbugs.files.ipython import translate
from flake8_mlbugs.files.lexing import logical_line_end
from flake8_mlbugs.review.outline import Outline
from flake8_mlbugs.source.syntax import last_name

_MEASURING = ("time", "timeit", "prun", "lprun", "mprun", "memit", "debug", "config")
_SHELLS = ("!", "bash", "sh", "sx", "system", "shell", "cmd")
_NOT_PYTHON = ("html", "javascript", "js", "latex", "markdown", "md", "perl", "r", "ruby", "sql", "svg")
_MAX_OPTION_WORDS = 16
_MAGIC = re.compile(
    r"[ \t]*(?:(?:[\w.,*() \t\[\]]+=[ \t]*)?(?:(?P<percent>%%?)(?P<name>\w+|!)|(?P<escape>!!?))"
    rf"|(?P<autocall>[/,;])|(?P<auto>{'|'.join((*_MEASURING, 'run', 'sx'))})[ \t](?![ \t]*[-+*/]?=))"
    r"(?P<rest>(?:.*\\\n)*.*)\n?"
)
_EXPANSION = re.compile(r"\{([^{}]+)\}")
_RUNS_PYTHON = re.compile(r"\b(?:i?python[\d.]*|pypy3?|torchrun|accelerate|deepspeed)\b|>\s*\S+\.py\b")
_HERE_DOCUMENT = re.compile(r"<<-?[ \t]*['\"]?(\w+).*\n((?:.*\n)*?)[ \t]*\1$", re.MULTILINE)
_TAKE_CODE = frozenset(
    {
        *("builtins.exec", "builtins.eval", "builtins.compile"),
        *("timeit.timeit", "timeit.repeat", "timeit.Timer", "cProfile.run", "profile.run"),
    }
)
_TAKE_A_FILE = ("run_path", "spec_from_file_location", "SourceFileLoader")
_TAKE_A_COMMAND = ("os.system", "os.popen", "subprocess.")


class Snippet(NamedTuple):
    """Code, and how many rows of its cell are above it. `is_apart` if it has a namespace of its own."""

    tree: ast.Module
    rows_above: int
    is_apart: bool


class ScriptRun(NamedTuple):
    """A file that is run by its path."""

    path: str


Embedded = Iterator[Snippet | ScriptRun]


def in_cell(text: str, rows_above: int = 0) -> Embedded:
    """Errs towards too much: a ban may meet here what it also meets in the notebook's own source."""
    position = 0
    while position < len(text):
        magic = _MAGIC.match(text, position)
        end = magic.end() if magic else logical_line_end(text, position)
        if magic:
            name = magic["name"] or magic["auto"] or ("!" if magic["escape"] else "")
            rest = magic["rest"].replace("\\\n", " ").strip()
            yield from _in_line_magic(name, rest, rows_above)
            if magic["percent"] == "%%":
                yield from _in_body(name, rest, text[end:], rows_above + magic[0].count("\n"))
                return
        rows_above += text.count("\n", position, end)
        position = end


def whole_cell(text: str) -> Embedded:
    """A cell that is no part of the notebook's source: its plain code too."""
    return in_cell(text) if text.lstrip().startswith("%%") else _in_body("time", "", text, 0)


def in_call(call: ast.Call, outline: Outline) -> Embedded:
    """What `exec("...")`, `os.system("python ...")`, `get_ipython().run_line_magic(...)` and the like run."""
    callees = [each.replace("?", "") for each in outline.meanings(call.func)]
    name = last_name(call.func)
    words = (
        word for each in (*call.args, *(one.value for one in call.keywords)) for word in _words(each, outline)
    )
    if not _TAKE_CODE.isdisjoint(callees) or name in _TAKE_A_FILE:
        for word in words:
            yield from [ScriptRun(word)] if re.fullmatch(r"\S+\.py", word) else _code(word.lstrip(" \t"), 0)
    elif any(each.startswith(_TAKE_A_COMMAND) for each in callees) or name in ("system", "getoutput"):
        command = list(words)
        yield from _in_shell(command[0] if len(command) == 1 else shlex.join(command), 0)
    elif "runpy.run_module" in callees:
        yield from _code(f"import {next(words, '')}", 0)
    elif name in ("run_line_magic", "magic"):
        yield from in_cell("%" + " ".join(words).lstrip("%"))
    elif name == "run_cell_magic":
        yield from in_cell(f"%%{next(words, '')} " + "\n".join(words))
    elif name == "run_cell":
        yield from whole_cell(next(words, ""))


def _words(argument: ast.expr, outline: Outline) -> Iterator[str]:
    """The literal texts in an argument, or in the variable that it names."""
    for value in filter(None, outline.values(argument) if isinstance(argument, ast.Name) else [argument]):
        if isinstance(value, ast.JoinedStr):
            yield "".join(str(each.value) if isinstance(each, ast.Constant) else "_" for each in value.values)
            continue
        for node in ast.walk(value):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
            elif isinstance(node, ast.Attribute) and "sys.executable" in outline.meanings(node):
                yield "python"


def _in_line_magic(name: str, rest: str, rows_above: int) -> Embedded:
    if not name:  # `/f x` calls f
        yield from _code(f"{rest.partition(' ')[0]}()", rows_above)
    elif name in _MEASURING:
        yield from _after_options(rest, rows_above)
        yield from in_cell(rest, rows_above)
    elif name in _SHELLS:
        yield from _in_shell(rest, rows_above)
    elif name in ("run", "load"):
        yield from _in_shell(f"python {rest}", rows_above)
        yield from (ScriptRun(f"{word}.py") for word in rest.split()[:1] if "." not in word)
    elif name in ("load_ext", "reload_ext", "aimport"):
        yield from _code(f"import {rest}", rows_above)
    for expression in _EXPANSION.findall(rest):
        yield from _code(expression.strip(), rows_above)


def _in_body(name: str, arguments: str, body: str, rows_above: int) -> Embedded:
    if name == "script":
        name = next((word for word in arguments.split() if word in _SHELLS or _RUNS_PYTHON.search(word)), "")
    writes = name in ("writefile", "file")
    if name in _SHELLS:
        yield from _in_shell(body, rows_above)
    elif name and name.lower() not in _NOT_PYTHON and not (writes and ".py" not in arguments):
        is_apart = writes or bool(_RUNS_PYTHON.search(name))
        yield from _code(body, rows_above, is_apart) or _code(translate(body).source, rows_above, is_apart)
        yield from in_cell(body, rows_above)


def _in_shell(command: str, rows_above: int) -> Embedded:
    if not _RUNS_PYTHON.search(command):
        return
    for here in _HERE_DOCUMENT.finditer(command):
        yield from _code(here[2], rows_above + command.count("\n", 0, here.start(2)), True)
    lexer = shlex.shlex(_HERE_DOCUMENT.sub("", command), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    previous = ""
    with suppress(ValueError):  # a quote that is not closed
        for word in lexer:
            if re.fullmatch(r"\S+\.(?:py|ipynb)", word):
                yield ScriptRun(word)
            elif previous == "-m":
                yield from _code(f"import {word}", rows_above, True)
            elif re.search(r"\(|\bimport\b", word):
                yield from _code(word, rows_above, True)
            previous = word


def _after_options(line: str, rows_above: int) -> list[Snippet]:
    """The longest end of the line that is code. `-n 3` is no start, though `-q (x)` would parse."""
    for word in list(re.finditer(r"(?<!\S)[^-\s]", line))[:_MAX_OPTION_WORDS]:
        if code := _code(line[word.start() :], rows_above):
            return code
    return []


def _code(text: str, rows_above: int, is_apart: bool = False) -> list[Snippet]:
    """Empty for what is not Python, and so cannot run."""
    try:
        tree = parse(text)
    except SyntaxError:
        return []
    return [Snippet(tree, rows_above, is_apart)] if tree else []
