"""Python's own context managers."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.managers import Cleanup, enter_manager
from flake8_mlbugs.core.run.registry import declare_class, function, method, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, NONE, Object, Value
from flake8_mlbugs.domain import ops

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_EXIT_STACK = "contextlib.ExitStack"
_PLAIN = tuple(
    split(
        "builtins.{open,memoryview} "
        "{io,os,codecs,gzip,bz2,lzma,tarfile,zipfile,shelve,tempfile,pathlib,warnings}. "
        "{decimal,threading,multiprocessing,concurrent,sqlite3,urllib}. "
        "contextlib.{suppress,redirect_,closing,chdir} rich.progress. click.progressbar alive_progress."
    )
)
"""How the names of files, locks and progress bars start. They change no setting of an ML library."""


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


@method(ANY, "__enter__ __exit__")
def _plain_manager(vm: Interpreter, call: Call) -> Value | None:
    made = call.args[0].origin
    # `(Path(root) / name).open()`
    while made and made.args and (made.is_method or made.op == ops.DIV):
        made = made.first.origin
    if made is None or not made.name.startswith(_PLAIN):
        return None
    return call.args[0] if call.name == "__enter__" else NONE
