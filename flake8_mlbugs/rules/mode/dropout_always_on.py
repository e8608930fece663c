from __future__ import annotations

from collections.abc import Iterable, Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import AttributeSet
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import pass_the_mode
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import (
    follows_a_settled_mode,
    freshly_built,
    leaving,
    module_methods,
    receiver_of,
    running_method,
    runs_on_each_batch,
    switches_before,
)
from flake8_mlbugs.queries.paths import Invocation, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote
from flake8_mlbugs.queries.training import covers
from flake8_mlbugs.queries.values import (
    Argument,
    Attribute,
    Call,
    Choice,
    Const,
    Object,
    Tuple,
    Value,
    ancestors,
    inputs_of,
)
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.mode._wording import label_of

_ON_PURPOSE = hints.MONTE_CARLO | {"always", "permanent", "prenet"}
_MODE_FLAGS = hints.TRAINING | hints.EVALUATION | {"mode", "phase", "inference", "deterministic", "mc"}


@rule("MLB043", Level.ERROR)
def dropout_always_on(program: Program) -> Iterator[Report]:
    """Dropout stays active in eval mode.

    `F.dropout` drops unless it is given `training=False`, and an `nn.Dropout` that is built inside `forward`
    is new, and so in train mode, on every call. Either way `model.eval()` does not reach it, and predictions
    are random. `F.scaled_dot_product_attention` likewise drops at its `dropout_p` in either mode.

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
    for call in program.calls(ops.SCALED_DOT_PRODUCT_ATTENTION):
        method, rate = running_method(call), call["dropout_p"]
        if (
            method
            and rate
            and _is_fixed_rate(program, call, rate)
            and not _follows_the_mode(program, call, rate)
        ):
            if not _is_on_purpose(method):
                yield Report(
                    call,
                    "scaled_dot_product_attention drops at dropout_p in eval mode too, which makes "
                    "predictions random; pass 0.0 unless self.training",
                )
    builders = {each.module: method for each, method in program.shared(freshly_built)}
    for call in program.calls(ops.DROPOUT):
        layer, method = call.layer, running_method(call)
        if not (layer in builders if layer else call["training"] is None):
            continue
        if method is None or call.const("p") == 0 or _follows_the_mode(program, call, call["p"] or Value()):
            continue
        if _is_turned_off_by_a_caller(program, call):
            continue
        if _is_on_purpose(method) or not runs_on_each_batch(program, call):
            continue
        if layer is None:
            name = quote(getattr(call.node, "func", None), "dropout")
            yield Report(
                call,
                f"{name} has no training= argument, so it also drops in eval mode and makes predictions "
                "random; pass training=self.training",
                [(each.at, "the module calls it here") for each in call.invocations_within(method)[-1:]],
                pass_the_mode(call, method),
            )
        elif layer.origin and not _is_set_by_hand_or_kept(program, layer):
            if program.never(leaving(True), of=layer, between=inside(builders[layer], call)):
                yield Report(
                    layer.origin,
                    f"{label_of(layer)} is built on each call, so eval() never reaches it and predictions "
                    "are random; build it in __init__",
                    [(call, "it is applied here")],
                )


def _is_turned_off_by_a_caller(program: Program, call: Call) -> bool:
    """The same module runs this line at a rate of 0 too, so the rate is its switch."""
    owners = [receiver_of(each) for each in module_methods(call)[:1]]
    return any(
        each.node is call.node
        and each.const("p") == 0
        and [receiver_of(method) for method in module_methods(each)[:1]] == owners
        for each in program.calls(ops.DROPOUT)
    )


def _is_on_purpose(method: Invocation) -> bool:
    owner = receiver_of(method)
    return isinstance(owner, Object) and owner.cls is not None and hints.named(owner.cls, _ON_PURPOSE)


def _is_fixed_rate(program: Program, call: Call, rate: Value) -> bool:
    """Whether it may be above zero, and is written in the call or was set when the module was built."""
    if isinstance(rate, Attribute) and roles.DROPOUT in rate.owner.types and rate.owner.arguments:
        return rate.owner.arguments.const("p") != 0
    if isinstance(rate, Const):
        if not rate.value or rate.node is call.node_of("dropout_p"):
            return bool(rate.value)
    stores = program.events(AttributeSet)
    names = {each.name for each in stores if each.value is rate and roles.MODULE in each.owner.types}
    setters = [each.at.running_function for each in stores if each.name in names]
    return bool(setters) and all(each and each.name == "__init__" for each in setters)


def _follows_the_mode(program: Program, call: Call, rate: Value) -> bool:
    """Whether the method, a test round the call, or its rate depends on the mode."""
    methods = module_methods(call)
    if any("training" in hints.words(each.function.name) for each in methods):
        return True
    if follows_a_settled_mode(program, call):
        return True
    if any(not _MODE_FLAGS.isdisjoint(hints.words(each)) for each in switches_before(call)):
        return True
    guards = call.guards_within(methods[-1])
    # A switch that is passed with each call leaves the choice to the caller.
    switches = (each.value for each in guards if each.truth and not each.is_equality)
    if any(isinstance(each, Argument) and each in methods[-1].arguments.values() for each in switches):
        return True
    tests = [guard.value for guard in guards]
    if isinstance(rate, Choice):
        tests += [guard.value for guards, _ in rate.alternatives for guard in guards]
    sources = ancestors(Tuple((*tests, rate)), _operands)
    return any(each.op == ops.TRAINING or hints.named(each, _MODE_FLAGS) for each in sources)


def _operands(value: Value) -> Iterable[Value]:
    return () if isinstance(value, (Object, Attribute)) else inputs_of(value)


def _is_set_by_hand_or_kept(program: Program, layer: Value) -> bool:
    return any(
        each.name == "training" if each.owner is layer else each.at.guards and covers(each.value, layer)
        for each in program.events(AttributeSet)
    )
