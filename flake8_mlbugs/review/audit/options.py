"""The seeds and hyperparameters that a Python file offers as settings."""

from __future__ import annotations

import ast

from flake8_mlbugs.files.document import Document
from flake8_mlbugs.review.audit.configs import ConfigFile, fixes_a_seed, is_hyperparameter, is_seed
from flake8_mlbugs.review.outline import Outline
from flake8_mlbugs.review.places import span_of
from flake8_mlbugs.source.syntax import last_name


def command_line_options(outline: Outline, document: Document) -> ConfigFile | None:
    options: dict[str, ast.Call] = {}
    kind = ""
    for call in outline.calls:
        name = last_name(call.func)
        if (
            name == "add_argument"
            or name.startswith("DEFINE_")
            or "click.option" in outline.meanings(call.func)
        ):
            kind = {"add_argument": "argparse", "option": "click"}.get(name, "absl flags")
            for each in call.args[:2] if name in ("add_argument", "option") else call.args[:1]:
                options.setdefault(str(_literal(each)), call)
    seeds = [call for flag, call in options.items() if is_seed(flag)]
    seed = next(filter(_has_a_seed, seeds), None)
    unset = next((each for each in seeds if not _has_a_seed(each)), None)
    tuned = next((call for flag, call in options.items() if is_hyperparameter(flag)), None)
    seed_at, tuned_at, unset_at = (span_of(each, document) if each else None for each in (seed, tuned, unset))
    return ConfigFile(document.path, kind, seed_at, tuned_at, unset_seed=unset_at) if seeds or tuned else None


def _has_a_seed(option: ast.Call) -> bool:
    """Whether a run that leaves the option out is seeded, or refused."""
    given = {each.arg: each.value for each in option.keywords}
    default = option.args[1] if last_name(option.func).startswith("DEFINE_") and option.args[1:] else None
    default = given.get("default", default)
    return (
        fixes_a_seed(_literal(default))
        or isinstance(default, ast.Name)
        or _literal(given.get("required")) is True
    )


def assigns_seed(node: ast.AST) -> bool:
    """A field of a settings class, or `config.seed = 0`."""
    match node:
        case (
            ast.AnnAssign(target=target, value=value)
            | ast.Assign(targets=[ast.Attribute() as target], value=value)
        ):
            return is_seed(last_name(target)) and fixes_a_seed(_literal(value))
    return False


def _literal(node: ast.expr | None) -> object:
    return node.value if isinstance(node, ast.Constant) else None
