"""Decides tests, where constants or the guards already taken settle them."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.guards import Guard, compatible, guards_for, truth_of
from flake8_mlbugs.core.flow.notes import Tested
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.kinds import Data, Flag, Value

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_NO_GUARDS: tuple[Guard, ...] = ()


class Test:
    """A value that a branch hangs on."""

    __slots__ = ("if_false", "if_true", "truth")

    def __init__(self, vm: Interpreter, value: Value) -> None:
        self.truth = truth_of(value)
        """None unless it is settled. Only then do the guards of the two ways say anything."""
        self.if_true = self.if_false = _NO_GUARDS
        if self.truth is None:
            self.if_true, self.if_false = guards_for(value, True), guards_for(value, False)
            if taken := vm.context.guards:
                if not compatible(self.if_true, taken):
                    self.truth = False
                elif not compatible(self.if_false, taken):
                    self.truth = True


def known_truth(vm: Interpreter, value: Value) -> bool | None:
    if type(value) is Flag and value.truth is not None and value.origin:
        # It is folded away here, so the branch will not show that it was asked.
        vm.emit(Tested(vm.site(value.origin.node), value))
    return Test(vm, value).truth if vm.context.guards else truth_of(value)


def decide(vm: Interpreter, node: ast.expr) -> Test:
    return Test(vm, tested_value(vm, node))


def tested_value(vm: Interpreter, node: ast.expr) -> Value:
    value = vm.eval(node)
    if type(node) is ast.BoolOp and value.origin and value.op == ops.EITHER:
        value = Data(vm.new_call(node, ops.OR, list(value.options())))
    if isinstance(value, Data):
        vm.emit(Tested(vm.site(node), value))
    return value
