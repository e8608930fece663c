"""Networks that compute their loss only when given targets, which no call in the file gives them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import Const, Object, Value
from flake8_mlbugs.core.values.sites import Invocation

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_TARGET_WORDS = ("label", "target", "loss")


def never_given_targets(vm: Interpreter) -> Iterator[tuple[Function, Value]]:
    """Each such `forward` with its network. `generate` reaches it, and a trainer's call is out of sight."""
    for function in list(vm.definitions.values()):
        if isinstance(function, Function) and function.name == "forward" and (names := _targets(function)):
            runs = [
                each.arguments
                for each in vm.regions
                if type(each) is Invocation and each.function is function
            ]
            if runs and any(all(_is_off(run.get(name)) for run in runs) for name in names):
                network = runs[0].get("self")
                if isinstance(network, Object) and not vm.models.networks.isdisjoint(network.types):
                    yield function, network


def _targets(function: Function) -> list[str]:
    pairs = zip(function.positional_parameters, function.default_nodes, strict=False)
    optional = (parameter.arg for parameter, default in pairs if default)
    return [name for name in optional if name == "y" or any(word in name for word in _TARGET_WORDS)]


def _is_off(value: Value | None) -> bool:
    return isinstance(value, Const) and not value.value
