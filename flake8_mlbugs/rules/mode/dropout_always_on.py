from __future__ import annotations

from collections.abc import Iterable, Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import AttributeSet, ModeSet
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import pass_the_mode
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import module_methods, receiver_of
from flake8_mlbugs.queries.paths import Invocation
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote
from flake8_mlbugs.queries.values import Attribute, Call, Choice, Object, Tuple, Value, ancestors, inputs_of
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.mode._construction import freshly_built, label_of, running_method

_ON_PURPOSE = frozenset({"mc", "monte", "bayesian", "always", "permanent", "prenet"})


@rule("MLB043", Level.ERROR)
def dropout_always_on(program: Program) -> Iterator[Report]:
    """Dropout stays active in eval mode.

    `F.dropout` drops unless it is given `training=False`, and an `nn.Dropout` that is built inside `forward`
    is new, and so in train mode, on every call. Either way `model.eval()` does not reach it, and predictions
    are random.

    ## Example
    ```python
    class Net(nn.Module):
        def forward(self, x):
            return F.dropout(x, p=0.5)
    ```

    ## Fix
    ```python
    class Net(nn.Module):
        def forward(self, x):
            return F.dropout(x, p=0.5, training=self.training)
    ```

    ## When to ignore
    For Monte Carlo dropout. Writing `training=True` shows that intent, and is not reported.
    """
    calls = program.calls(ops.DROPOUT)
    for call in calls:
        if call.layer is None and call["training"] is None and (method := _unswitched_in(call)):
            name = quote(getattr(call.node, "func", None), "dropout")
            yield Report(
                call,
                f"{name} has no training= argument, so it also drops in eval mode and makes predictions "
                "random; pass training=self.training",
                fix=pass_the_mode(call, method),
            )
    fresh = {each.module for each, _ in program.shared(freshly_built)} if calls else set()
    for call in calls:
        layer = call.layer
        if (
            layer in fresh
            and layer
            and layer.origin
            and _unswitched_in(call)
            and not _is_switched(program, layer)
        ):
            if not any(
                each.owner is not layer and each.value is layer and each.at.guards
                for each in program.events(AttributeSet)
            ):
                yield Report(
                    layer.origin,
                    f"{label_of(layer)} is built on each call, so eval() never reaches it and predictions "
                    "are random; build it in __init__",
                    [(call, "it is applied here")],
                )


def _unswitched_in(call: Call) -> Invocation | None:
    """The running method, if nothing around the call ties it to the mode."""
    method, rate = running_method(call), call["p"]
    if method is None or call.const("p") == 0:
        return None
    owner = receiver_of(method)
    if isinstance(owner, Object) and owner.cls and hints.named(owner.cls, _ON_PURPOSE):
        return None
    if any("training" in hints.words(each.function.name) for each in module_methods(call)):
        return None
    tests = [guard.value for guard in call.guards_within(module_methods(call)[-1])]
    if isinstance(rate, Choice):
        tests += [guard.value for guards, _ in rate.alternatives for guard in guards]
    tied = any(_tells_the_mode(each) for each in ancestors(Tuple((*tests, rate or Value())), _operands))
    return None if tied else method


def _operands(value: Value) -> Iterable[Value]:
    return () if isinstance(value, (Object, Attribute)) else inputs_of(value)


def _tells_the_mode(value: Value) -> bool:
    vocabulary = hints.TRAINING | hints.EVALUATION | {"mode", "phase", "inference", "deterministic", "mc"}
    return value.op == ops.TRAINING or hints.named(value, vocabulary)


def _is_switched(program: Program, layer: Value) -> bool:
    return any(each.module is layer for each in program.events(ModeSet)) or (
        isinstance(layer, Object) and "training" in layer.vars
    )
