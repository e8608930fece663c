"""What a setting holds as the project ships it: a literal, a default, or a value of a config file."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.kinds import (
    Argument,
    Const,
    Value,
    constant,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.index.configs.catalog import catalog_of
from flake8_mlbugs.index.configs.lookup import ending_in
from flake8_mlbugs.index.configs.options import defaults_in
from flake8_mlbugs.queries.program import Program

_WITH_DEFAULT = frozenset({Op("os.getenv"), Op("os.environ.get"), Op(".get")})


def shipped_values(program: Program, value: Value | None, at: Site) -> list[object]:
    """Empty if nothing in the project says. `at` is where the value is used."""
    if value is None:
        return []
    if isinstance(value, Const):
        return [value.value]
    made = value.origin
    if made and made.op in (ops.EITHER, ops.OR, ops.UNSTABLE):
        return [each for option in made.args for each in shipped_values(program, option, at)]
    if made and made.op in _WITH_DEFAULT and isinstance(made.args[-1], Const):
        return [made.args[-1].value] if len(made.args) == 2 + made.is_method else []
    if type(value) is Argument:
        default = parameter_default(value, at)
        return [default.value] if isinstance(default, ast.Constant) and default.value else []
    keys = _keys(value)
    return configured_values(program, keys, [*made.route, *at.route]) if made and keys else []


def configured_values(program: Program, keys: tuple[str, ...], near: list[Site]) -> list[object]:
    """The defaults in the modules of these sites, and what the project's config files hold."""
    modules = dict.fromkeys(each.module for each in near)
    found = [each for module in modules for each in module.memo(defaults_in, module).get(keys[-1], ())]
    hits = ending_in(catalog_of(program.project), keys).hits
    # That section of a config of Accelerate's launcher is not read by the program.
    own = [each.value for each in hits if "deepspeed_config" not in each.keys]
    return found + [each for each in own if isinstance(each, str | int | float)]


def _keys(value: Value) -> tuple[str, ...]:
    """("model", "name"), for `config.model["name"]`."""
    keys: list[str] = []
    while (made := value.origin) and made.op in (ops.ATTRIBUTE, ops.GETITEM):
        key = made.name if made.op == ops.ATTRIBUTE else constant(made.args[1])
        if not isinstance(key, str) or getattr(made.first, "cls", None):
            break
        keys.insert(0, key)
        value = made.first
    return tuple(keys)


def parameter_default(value: Value, at: Site) -> ast.expr | None:
    for call in reversed(at.invocations):
        spec = call.function.node.args
        parameters = [*call.function.positional_parameters, *spec.kwonlyargs]
        for parameter, default in zip(parameters, call.function.default_nodes, strict=True):
            if call.arguments.get(parameter.arg) is value:
                return default
    return None
