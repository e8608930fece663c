"""Install commands, in Dockerfiles, shell scripts, notebooks, Python code and READMEs."""

from __future__ import annotations

import ast
import re
import shlex
from collections.abc import Iterable, Iterator
from string import Template

from flake8_mlbugs.review.audit.dependencies.entries import (
    Doubt,
    Entry,
    Include,
    Role,
    Spec,
    conda_entry,
    pip_entry,
)
from flake8_mlbugs.source.syntax import last_name

_INSTALL = re.compile(
    r"(?<![\w-])(?:(?P<conda>(?:conda|mamba|micromamba) +(?:install|create)|pixi +add)"
    r"|(?:pip[\d.]*|pipenv|PIP[)}]?) +(?:-\S+ +)*(?:install|sync)|(?:uv|poetry|pdm) +add)"
    r"""[ \t]+(?P<arguments>(?:"[^"\n]*"|'[^'\n]*'|\$\([^)\n]*\)|[^"'`;&|)\n])*)"""
)
_NOT_RUN = re.compile(r"(?m)^[ \t]*(?:#(?! MAGIC).*|@?(?:echo|printf|print)\b[^&;|\n]*)")
_VARIABLE = re.compile(r"""(?m)^[ \t]*(?:(?:ARG|ENV|export) +)?(\w+) *[:?]?= *["']?([^"'\n$]*)["']?[ \t]*$""")
_FILE_OPTIONS = {"-r": Role.DECLARES, "--requirement": Role.DECLARES, "--file": Role.DECLARES}
_FILE_OPTIONS |= {"-c": Role.CONSTRAINS, "--constraint": Role.CONSTRAINS}
_TAKES_A_VALUE = re.compile(
    r"-[ifntpcG>]|\d?>>?|--(?:(?:extra-)?index(?:-url|-strategy)?|find-links|target|prefix|root|src|channel|name"
    r"|trusted-host|(?:no|only)-binary|python(?:-version)?|platform|cache-dir|group|source|upgrade-strategy"
    r"|timeout|retries|proxy|config-settings|(?:global|install)-option|progress-bar|root-user-action)"
)
_IMAGE = re.compile(r"(?im)^[ \t]*FROM +(?:--\S+ +)*(\S+)(?: +AS +(\S+))?")
_FRAMEWORK_IMAGES = {
    "pytorch/pytorch": "torch",
    "nvidia/pytorch": "torch",
    "rocm/pytorch": "torch",
    "tensorflow/tensorflow": "tensorflow",
    "nvidia/tensorflow": "tensorflow",
    "nvidia/jax": "jax",
}
_BARE_IMAGE = re.compile(
    r"(?:.*/)?(?:python|ubuntu|debian|alpine|centos|fedora|rockylinux|scratch|node|nginx|cuda|cudagl|uv|pixi"
    r"|miniconda3?|miniforge3?|mambaforge|micromamba)"
)
_SHELL_LINE = re.compile(
    r"(?m)^[ \t]*(?:[!%]|(?:pip3?|conda|mamba|uv) |get_ipython\(\)|os\.system\()(?:.*\\\n)*.*"
)
_LISTED_VERSION = re.compile(r"(?m)^[ \t*+`-]*(\w[\w.-]*) *==? *\d+\.\d")
_RUNS_A_COMMAND = ("system", "run", "call", "check_call", "check_output", "Popen", "run_commands")


def shell(text: str) -> Iterator[Entry]:
    text = _NOT_RUN.sub("", text)
    text = re.sub(r"\\[ \t]*\n+", " ", _expanded(text))
    for command in _INSTALL.finditer(text):
        try:
            words = shlex.split(re.sub(r"\s#.*", "", command["arguments"]))
        except ValueError:
            yield Doubt("an install command is not understood")
        else:
            yield from _arguments(words, is_conda=bool(command["conda"]))


def dockerfile(text: str) -> Iterator[Entry]:
    stages = set()
    for image, stage in _IMAGE.findall(_expanded(text)):
        name, tag, digest = re.findall(r"^(.*?)(?::([^:/@]*))?(@.*)?$", image)[0]
        if package := _FRAMEWORK_IMAGES.get("/".join(name.split("/")[-2:])):
            pinned = None if "$" in tag else bool(digest or re.search(r"(?:^|_)\d+\.\d", tag))
            yield Spec(package, f"image {tag or 'latest'}", pinned)
        if name not in stages and not _BARE_IMAGE.fullmatch(name):
            yield Doubt("its base image brings libraries of its own")
        stages.add(stage)
    # RUN ["pip", "install", "torch"]
    yield from shell(re.sub(r"(?m)^RUN +\[(.*)\]", lambda run: re.sub(r'"\s*,\s*"|"', " ", run[1]), text))


def cell(text: str) -> Iterator[Entry]:
    """Not what a Python string says, such as the advice in an error message."""
    if not text.lstrip().startswith(("%%bash", "%%sh", "%%script", "%sh")):
        text = "\n".join(_SHELL_LINE.findall(text))
    return shell(text)


def instructions(text: str) -> Iterator[Entry]:
    """Nothing makes a reader follow a README, so a version in it may or may not be the one installed."""
    yield from (Spec(name, pinned=None) for name in _LISTED_VERSION.findall(text))
    for each in shell(text):
        if isinstance(each, Spec):
            yield each._replace(pinned=False if each.pinned is False else None)


def python_calls(calls: Iterable[ast.Call]) -> Iterator[Entry]:
    """pip in a subprocess, and Modal's `Image.pip_install`."""
    for call in calls:
        name = last_name(call.func)
        words = [word for each in call.args for word in getattr(each, "elts", [each])]
        if name in ("pip_install", "uv_pip_install"):
            yield from _arguments(map(_spelled, words), is_conda=False)
        elif name in _RUNS_A_COMMAND:
            yield from shell(" ".join(map(_spelled, words)))


def _spelled(node: ast.expr) -> str:
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_spelled, node.values))
    return str(node.value) if isinstance(node, ast.Constant) else "${}"


def _expanded(text: str) -> str:
    """With the variables that have one literal value filled in."""
    values: dict[str, set[str]] = {}
    for name, value in _VARIABLE.findall(text):
        values.setdefault(name, set()).add(value.strip())
    return Template(text).safe_substitute(
        {name: min(each) for name, each in values.items() if len(each) == 1}
    )


def _arguments(words: Iterable[str], *, is_conda: bool) -> Iterator[Entry]:
    rest = iter(words)
    for word in rest:
        option, _, value = word.partition("=")
        option = re.sub(r"^-[qUvy]+(?=[a-z])", "-", option)  # -qr
        if option in _FILE_OPTIONS and not (is_conda and option == "-c"):
            yield Include(value or next(rest, ""), _FILE_OPTIONS[option])
        elif _TAKES_A_VALUE.fullmatch(word) or (is_conda and word == "-f"):
            next(rest, None)
        elif word.endswith((".txt", ".in")) and not word.startswith(("-", ">")):
            yield Include(word)
        elif word and not re.match(r"-|\d*>", word):
            yield conda_entry(word) if is_conda else pip_entry(word)
