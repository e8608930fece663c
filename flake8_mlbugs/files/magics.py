"""What the magics of IPython, its common extensions and Databricks do with the text under them."""

from __future__ import annotations

import os
import re
from enum import Enum, auto
from typing import NamedTuple

AUTOMAGICS = (
    "aimport|alias|alias_magic|autoawait|autocall|automagic|autoreload|autosave|bookmark|cat|cd|clear|cls"
    "|code_wrap|colors|conda|config|copy|cp|ddir|debug|dhist|dirs|doctest_mode|echo|ed|edit|env|gui|hist|history"
    "|killbgscripts|ldir|less|lf|lk|ll|load|load_ext|loadpy|logoff|logon|logstart|logstate|logstop|lprun|ls"
    "|lsmagic|lx|macro|magic|mamba|man|matplotlib|memit|micromamba|mkdir|more|mprun|mv|notebook|page|pastebin"
    "|pdb|pdef|pdoc|pfile|pinfo|pinfo2|pip|pip3|popd|pprint|precision|prun|psearch|psource|pushd|pwd|pycat"
    "|pylab|quickref|recall|rehashx|reload_ext|ren|rep|rerun|reset|reset_selective|rm|rmdir|run|save|sc"
    "|set_env|store|sx|system|tb|tensorboard|time|timeit|unalias|unload_ext|uv|watermark|who|who_ls|whos|xdel"
    "|xmode"
)
"""The line magics, which may be written without their `%`."""

# For each magic that runs a statement, the letters of the options that take a value.
_VALUED_OPTIONS = {
    "time": "",
    "timeit": "nrpv",
    "prun": "lsTD",
    "debug": "b",
    "memit": "rti",
    "lprun": "fmDTu",
    "mprun": "fT",
    "snakeviz": "",
    "python": "",
}
STATEMENT_MAGIC = "|".join(
    rf"{name}(?:[ \t]+-(?:[a-z]*?[{valued}#][ \t]*\S+|-?[a-z][a-z-]*(?=[ \t])))*[ \t]+"
    for name, valued in _VALUED_OPTIONS.items()
)
"""A pattern for such a magic's name and options, up to its statement."""

_RUN_IN_PLACE = frozenset({"capture", "debug", "memit", "prun", "time", "timeit"})
_OTHER_LANGUAGES = frozenset(
    {
        *("!", "bash", "sh", "shell", "sx", "system", "cmd", "powershell", "perl", "ruby", "python2"),
        *("html", "svg", "javascript", "js", "latex", "markdown", "md", "md-sandbox", "code_wrap"),
        *("sql", "sparksql", "bigquery", "r", "scala", "julia", "octave", "cython", "fs", "run", "configure"),
    }
)
_DATABRICKS_LANGUAGES = frozenset({"sql", "md", "md-sandbox", "sh", "scala", "r", "fs", "run", "pip", "skip"})
_INTERPRETER = re.compile(r"(?:python(?:3[.\d]*)?|pypy3?|ipython3?)$")
_WORD = re.compile(r"\"([^\"]*)\"|'([^']*)'|(\S+)")


class Body(Enum):
    """What the text under a cell's first line is."""

    CELL = auto()
    """A cell in its own right, run in the notebook's namespace."""
    PROGRAM = auto()
    """Python that runs apart from the notebook."""
    PERHAPS_PYTHON = auto()
    """The magic is not known, so the text must tell."""
    OTHER = auto()


class CellMagic(NamedTuple):
    body: Body
    file: str = ""
    """Where a program is written; empty if it is run at once."""
    appends: bool = False


def cell_magic(name: str, arguments: str) -> CellMagic:
    words = ["".join(groups) for groups in _WORD.findall(arguments)]
    operand = next((word for word in words if not word.startswith("-")), "")
    if name in _RUN_IN_PLACE:
        return CellMagic(Body.CELL)
    if name in ("writefile", "file"):
        if not operand.endswith(".py"):
            return CellMagic(Body.OTHER)
        return CellMagic(Body.PROGRAM, operand, "-a" in words or "--append" in words)
    if any(_INTERPRETER.match(os.path.basename(word)) for word in (words if name == "script" else [name])):
        return CellMagic(Body.PROGRAM)
    is_other = name == "script" or name.lower() in _OTHER_LANGUAGES
    return CellMagic(Body.OTHER if is_other else Body.PERHAPS_PYTHON)


def databricks_magic(name: str, arguments: str) -> CellMagic | None:
    """There, one `%` sets the language of the cell. In Jupyter, `%sql SELECT 1` takes its own line only."""
    if name.lower() not in _DATABRICKS_LANGUAGES or (arguments and name in ("run", "pip")):
        return None
    return CellMagic(Body.PERHAPS_PYTHON if arguments else Body.OTHER)
