from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import Appended, AttributeSet
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import copy_model, copy_state
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import (
    Usage,
    aliases_of_trained_models,
    is_never_handed_on,
    is_overwritten_between,
    is_refilled,
    names_holding,
    picking_loop,
    shares_tensors,
)
from flake8_mlbugs.queries.paths import PURE_OPS, Guard, Loop, Region, Site, is_periodic, is_run_once
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote
from flake8_mlbugs.queries.values import (
    Attribute,
    Call,
    Choice,
    Const,
    Value,
    operands_through,
)
from flake8_mlbugs.rules.base import Extent, Report, rule

_SAVING_OPS = (Op("torch.save"), Op("pickle.dump"), Op("pickle.dumps"), Op(".load_state_dict"))
_CONNECTIVES = (ops.AND, ops.OR, ops.NOT)
_AFTER_A_SWAP = "restored here, after other weights were loaded"


@rule("MLB049", Level.ERROR, yields_to=["MLB414"], default_up_to=Extent.FUNCTION)
def snapshot_by_reference(program: Program) -> Iterator[Report]:
    """The best weights are kept by reference while training goes on.

    `state_dict()` returns the live tensors, and a shallow `.copy()` shares them too. Every later step changes
    the "best" weights, so what is restored or saved in the end is the last epoch. `best = model` and
    `copy.copy(model)` do the same. A backup that is taken before averaged weights are swapped in is lost
    in the same way.

    ## Example
    ```python
    import torch

    for epoch in range(10):
        score = train_and_validate(model)
        if score > best_score:
            best_score, best_state = score, model.state_dict()
    torch.save(best_state, "best.pt")
    ```

    ## Fix
    ```python
    import copy

    import torch

    for epoch in range(10):
        score = train_and_validate(model)
        if score > best_score:
            best_score, best_state = score, copy.deepcopy(model.state_dict())
    torch.save(best_state, "best.pt")
    ```

    ## When to ignore
    When the live weights are wanted. A state that is saved or copied at once, the state of a model that is
    built afresh in each round, and one that is taken every nth epoch and used only after the loop, are not
    reported.
    """
    for call in program.calls(ops.STATE_DICT):
        if call.result and _is_of_a_model(call.first) and (trail := _goes_stale(program, call, call.result)):
            text = quote(call.node, "state_dict()")
            change = "loading other weights" if trail[0][1] == _AFTER_A_SWAP else "later training"
            yield Report(
                call,
                f"{text} shares its tensors with the model, so {change} overwrites this snapshot; "
                f"keep copy.deepcopy({text})",
                trail,
                copy_state(call),
            )
    for at, source, loop in aliases_of_trained_models(program):
        text = quote(source, "model")
        yield Report(
            at,
            f"{quote(at.node, 'this')} is only another name for {text}, so later training overwrites it; "
            f"keep copy.deepcopy({text})",
            [(loop.at, "training goes on")],
            copy_model(program, at, source),
        )
    for call in program.calls(ops.COPY):
        if call.name == "copy.copy" and (picking := picking_loop(program, call, call.first)):
            yield Report(
                call,
                f"{quote(call.node, 'a shallow copy')} shares its layers with the model, so later training "
                "overwrites this snapshot; use copy.deepcopy",
                [(picking.at, "training goes on")],
            )


def _is_of_a_model(owner: Value) -> bool:
    others = hints.OPTIMIZER | hints.SCHEDULER | {"scaler"}
    return roles.MODULE in owner.types or (owner.is_duck and not hints.named(owner, others))


def _goes_stale(program: Program, call: Call, state: Value) -> list[tuple[Site, str]] | None:
    """The evidence that the state is still wanted after the model has changed."""
    if is_refilled(program, call, state) or _is_copied_at_once(program, call):
        return None
    usage = program.shared(Usage)
    saves = program.calls(*_SAVING_OPS)
    own = [each for each in saves if each.born > call.born and shares_tensors(_given_to(each), state)]
    for use in own:
        is_restored = use.is_method and use.first is call.first and not isinstance(_given_to(use), Choice)
        if is_restored and _trains_between(usage, call, use):
            return [(use, "restored here, after more training")]
        if is_restored and is_overwritten_between(program, call, use):
            return [(use, _AFTER_A_SWAP)]
    if own and not state.names and all(_is_written_out(each, call) for each in own):
        return None
    outer = [each for each in call.loops if call.first.born < each.born and not is_run_once(each)]
    if not outer and (call.loops or not _is_kept_on_self(program, call, state)):
        return None
    if outer and usage.trains_in(outer[0]) and not _choices(program, call, outer[0]):
        return _collected(program, outer[0], state)
    names = names_holding(program, call, state)
    is_best = any(not hints.BEST.isdisjoint(hints.words(name)) for name in names)
    loop = next((each for each in outer if is_best or usage.trains_in(each)), None)
    if outer and loop is None:
        return None
    region = loop or call.entry
    chosen = _choices(program, call, region)
    if not chosen and not (is_best and loop is None):
        return _collected(program, loop, state) if loop else None
    late = [each for each in own if _may_run_without(each, chosen, region)]
    late += [each for each in saves if each not in own and _is_read_by_name(_given_to(each), names)]
    if loop and not is_best and _is_the_latest(chosen) and not any(each.inside(loop) for each in late):
        return None
    if late:
        return [(late[0], "used here, after more training")]
    returned = loop and any(shares_tensors(each.result, state) for each in loop.at.invocations)
    if returned or (is_best and not own and is_never_handed_on(program, call, state)):
        return [(region.at or call, "training goes on")]
    return None


def _is_copied_at_once(program: Program, call: Call) -> bool:
    copies = (each for each in program.calls(ops.COPY) if each.name == "copy.deepcopy")
    return any(call.node in getattr(each.node, "args", ()) for each in copies)


def _choices(program: Program, call: Call, region: Region) -> list[Guard]:
    """The tests of something computed that pick the rounds on which the state is taken."""
    # `if state is None` only fills in a default.
    guards = (each for each in call.guards_within(region) if each.test is not None)
    computed = (each for each in guards if each.born > region.born and not _tests_settings(each))
    return [each for each in computed if not _is_taken_either_way(program, call, each)]


def _is_taken_either_way(program: Program, call: Call, guard: Guard) -> bool:
    """`model.module.state_dict() if wrapped else model.state_dict()` picks no rounds."""
    names = call.result.names if call.result else ()
    for other in program.calls(ops.STATE_DICT):
        if other.result and other.result.names == names and any(map(guard.contradicts, other.guards)):
            own = [each for each in other.guards if each not in call.guards]
            if all(any(map(each.contradicts, call.guards)) for each in own):
                return True
    return False


def _tests_settings(guard: Guard) -> bool:
    """`args.save or self.sharded` goes the same way on every round."""
    parts = operands_through(guard.value, _CONNECTIVES)
    return guard.is_setting or all(each.op in _CONNECTIVES or isinstance(each, Attribute) for each in parts)


def _may_run_without(save: Call, chosen: list[Guard], region: Region) -> bool:
    """Whether a round may save and not take the state. Two tests of one thing may always go together."""
    own = save.guards_within(region) if save.inside(region) else ()
    if any(each.contradicts(other) for each in chosen for other in own):
        return True
    asked = {subject for each in own for subject in _subjects(each)}
    return any(each not in save.guards and asked.isdisjoint(_subjects(each)) for each in chosen)


def _subjects(guard: Guard) -> set[object]:
    """The values that a test reads. A call with no arguments, such as one for the rank, goes by its name."""
    parts = (each for each in operands_through(guard.value, PURE_OPS) if not isinstance(each, Const))
    return {_asked_by_name(each.origin) or each for each in parts}


def _asked_by_name(call: Call | None) -> str:
    return call.name if call and call.op != ops.ATTRIBUTE and len(call.args) <= call.is_method else ""


def _is_the_latest(chosen: list[Guard]) -> bool:
    """A state that is taken on every nth round, whatever the score, stands for the final weights."""
    return any(map(is_periodic, chosen)) and all(each.is_equality or is_periodic(each) for each in chosen)


def _collected(program: Program, loop: Loop, state: Value) -> list[tuple[Site, str]] | None:
    for each in program.events(Appended):
        if each.at.inside(loop) and each.owner.born < loop.born and shares_tensors(each.value, state):
            return [(loop.at, "each round keeps the same tensors")]
    return None


def _given_to(save: Call) -> Value:
    return save.args[-1] if save.is_method else save.first


def _is_written_out(save: Call, taken: Call) -> bool:
    """Whether the state is saved as soon as it is taken, and no variable outside a helper keeps it."""
    helpers = save.invocations_apart_from(taken)
    parameters = {name for each in helpers for name in each.arguments}
    return save.loops == taken.loops and parameters.issuperset(_given_to(save).names)


def _is_read_by_name(given: Value, names: set[str]) -> bool:
    """A use on a later round, or in another method, sees only the variable and not what it holds."""
    return (given.op == ops.UNSTABLE or isinstance(given, Attribute)) and not names.isdisjoint(given.names)


def _trains_between(usage: Usage, call: Call, use: Call) -> bool:
    return usage.trains_between(call, use) or any(
        not call.inside(loop) and usage.trains_in(loop) for loop in use.loops
    )


def _is_kept_on_self(program: Program, call: Call, state: Value) -> bool:
    """A callback keeps it from one call to the next."""
    function = call.entry.function
    return bool(function and function.owner and function.name != "__init__") and any(
        each.at.born > call.born and each.owner.born < call.entry.born and shares_tensors(each.value, state)
        for each in program.events(AttributeSet)
    )
