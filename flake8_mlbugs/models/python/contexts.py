"""`contextlib`'s own managers."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.managers import Cleanup, enter_manager
from flake8_mlbugs.core.run.registry import declare_class, function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import NONE, Object, Value

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_EXIT_STACK = "contextlib.ExitStack"


class _ExitStack(Object):
    def __init__(self, origin: Call) -> None:
        super().__init__(origin, (_EXIT_STACK,))
        self.cleanups: list[Cleanup] = []


@function(_EXIT_STACK)
def _exit_stack(vm: Interpreter, call: Call) -> Value:
    return _ExitStack(call)


@method(_EXIT_STACK, "enter_context", params="self cm")
def _enter_context(vm: Interpreter, call: Call) -> Value | None:
    stack, manager = call.args[0], call["cm"]
    if isinstance(stack, _ExitStack) and manager and isinstance(call.node, ast.expr):
        return enter_manager(vm, manager, call.node, stack.cleanups)
    return None


@method(_EXIT_STACK, "__exit__ close")
def _close(vm: Interpreter, call: Call) -> Value:
    # The list is kept, since each early return leaves the block too.
    if isinstance(stack := call.args[0], _ExitStack):
        for cleanup in stack.cleanups[::-1]:
            cleanup()
    return NONE


declare_class("contextlib.nullcontext")


@method("contextlib.nullcontext", "__enter__")
def _nothing_entered(vm: Interpreter, call: Call) -> Value:
    made = call.args[0].arguments
    return made.first if made and made.inputs else NONE
