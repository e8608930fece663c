"""`tf.function`, and the ways back to plain Python from inside one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, NONE, Data, Tuple, Value, Wrapper, exact_items
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.callables import callee_of, run_if_never_called
from flake8_mlbugs.domain.events import TRACE, Trace, tracing

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_FUNCTION = "tensorflow.function"
_RUN_EAGERLY = "tensorflow.config.{,experimental_}run_functions_eagerly"
_EAGER = "eager_functions"
"""Ambient: functions were told to run eagerly."""


def run_traced(vm: Interpreter, made: Call, label: str, inner: Value, call: Call) -> Value:
    """Call a function as TensorFlow does to record its graph."""
    if _EAGER in vm.context.ambient:
        return vm.call(inner, call.with_args(list(call.args)))
    with tracing(vm, Trace(call, made, "tensorflow", label, inner)) as trace:
        passed = call.with_args(list(call.args))
        passed.context, passed.previous = vm.context, vm.tail
        trace.result = vm.call(inner, passed)
    return trace.result


@function(_FUNCTION, params="func input_signature")
def _function(vm: Interpreter, call: Call) -> Value:
    inner = call.args[0] if call.args else call.keywords.get("func")
    if inner:
        return _wrapped(vm, call, inner)

    def decorate(vm: Interpreter, given: Call) -> Value:
        return _wrapped(vm, call, given.first)

    return Wrapper(call, NONE, decorate)


def _wrapped(vm: Interpreter, made: Call, inner: Value) -> Wrapper:
    def invoke(vm: Interpreter, call: Call) -> Value:
        return run_traced(vm, made, "tf.function", inner, call)

    wrapper = Wrapper(made, inner, invoke)
    run_if_never_called(vm, wrapper)
    return wrapper


@function(_RUN_EAGERLY, params="run_eagerly")
def _run_eagerly(vm: Interpreter, call: Call) -> Value:
    if call.const("run_eagerly", True) is True:
        vm.set_ambient({**vm.context.ambient, _EAGER: True})
    return NONE


@function("tensorflow.{py_function,numpy_function}", params="func inp")
def _callback(vm: Interpreter, call: Call) -> Value:
    """The function runs as plain Python each time."""

    def invoke(vm: Interpreter, given: Call) -> Value:
        return _run_eager(vm, call, given.first, None)

    inner = call.args[0] if call.args else call.keywords.get("func")
    return _run_eager(vm, call, inner, call["inp"]) if inner else Wrapper(call, NONE, invoke)


def _run_eager(vm: Interpreter, made: Call, inner: Value, inputs: Value | None) -> Value:
    def invoke(vm: Interpreter, call: Call) -> Value:
        with vm.ambient(**{TRACE: None}):
            result = vm.invoke(inner, call.args, call, call.keywords)
        return vm.derive(vm.new_call(call.node, ops.CALLBACK, [result, *call.args]), ())

    if inputs is None:
        return Wrapper(made, inner, invoke)
    callee = callee_of(inner)
    args = exact_items(inputs) or tuple(Data() for _ in (callee.parameters if callee else ()))
    return invoke(vm, made.with_args(list(args), {}))


@function("tensorflow.init_scope")
def _init_scope(vm: Interpreter, call: Call) -> Value:
    return vm.construct(call)


@method("tensorflow.init_scope", "__enter__")
def _leave_graph(vm: Interpreter, call: Call) -> Value:
    vm.set_ambient({**vm.context.ambient, TRACE: None})
    return NONE


@method(
    ("tensorflow.distribute.{Mirrored,TPU,MultiWorkerMirrored,OneDevice}Strategy", ANY),
    "run experimental_run_v2",
    params="self fn args",
)
def _on_replicas(vm: Interpreter, call: Call) -> Value | None:
    inner, args = call["fn"], exact_items(call["args"] or Tuple(()))
    if inner is None or args is None or not callee_of(inner):
        return None
    if call.args[0].is_duck and not any("strategy" in name for name in call.args[0].names):
        return None
    return vm.invoke(inner, args, call)
