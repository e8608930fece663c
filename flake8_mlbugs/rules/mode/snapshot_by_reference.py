from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import Appended, AttributeSet, ItemSet, Unseen
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import copy_model, copy_state
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import Usage
from flake8_mlbugs.queries.paths import Guard, Loop, Region, Site, is_periodic
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import own_line_statement, quote
from flake8_mlbugs.queries.values import (
    JOINS,
    Attribute,
    Call,
    Choice,
    Dict,
    List,
    Tuple,
    Value,
    ancestors,
    contents_of,
)
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.mode._aliases import BEST, aliases_of_trained_models, is_picked_during_training

_SHARING_OPS = JOINS | {
    ops.ELEMENT,
    ops.UNPACK,
    ops.GETITEM,
    Op(".items"),
    Op(".values"),
    Op(".copy"),
    ops.DETACH,
    ops.DATA,
    ops.UNSTABLE,
}
_SAVING_OPS = (Op("torch.save"), Op("pickle.dump"), Op("pickle.dumps"), Op(".load_state_dict"))


@rule("MLB049", Level.ERROR)
def snapshot_by_reference(program: Program) -> Iterator[Report]:
    """The best weights are kept by reference while training goes on.

    `state_dict()` returns the live tensors, and a shallow `.copy()` shares them too. Every later step changes
    the "best" weights, so what is restored or saved in the end is the last epoch. `best = model` and
    `copy.copy(model)` do the same.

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
            yield Report(
                call,
                f"{text} shares its tensors with the model, so later training overwrites this snapshot; "
                f"keep copy.deepcopy({text})",
                trail,
                copy_state(call),
            )
    for at, source in aliases_of_trained_models(program):
        text = quote(source, "model")
        yield Report(
            at,
            f"{quote(at.node, 'this')} is only another name for {text}, so later training overwrites it; "
            f"keep copy.deepcopy({text})",
            fix=copy_model(program, at, source),
        )
    for call in program.calls(ops.COPY):
        if call.name == "copy.copy" and is_picked_during_training(program, call, call.first):
            yield Report(
                call,
                f"{quote(call.node, 'a shallow copy')} shares its layers with the model, so later training "
                "overwrites this snapshot; use copy.deepcopy",
            )


def _is_of_a_model(owner: Value) -> bool:
    others = hints.OPTIMIZER | hints.SCHEDULER | {"scaler"}
    return roles.MODULE in owner.types or (owner.is_duck and not hints.named(owner, others))


def _shared_with(value: Value) -> Iterable[Value]:
    if isinstance(value, (Tuple, List, Dict, Choice)):
        return contents_of(value)
    made = value.origin
    if made and (made.op in _SHARING_OPS or (made.op == ops.COPY and made.name in ("copy", "copy.copy"))):
        return made.args if made.op == ops.EITHER else made.args[:1]
    return ()


def _holds(value: Value | None, state: Value) -> bool:
    return value is not None and state in ancestors(value, _shared_with)


def _goes_stale(program: Program, call: Call, state: Value) -> list[tuple[Site, str]] | None:
    """The evidence that the state is still wanted after the model has changed."""
    if _is_refilled(program, call, state):
        return None
    usage = program.shared(Usage)
    saves = program.calls(*_SAVING_OPS)
    own = [each for each in saves if each.born > call.born and _holds(_given_to(each), state)]
    for use in own:
        is_restored = use.is_method and use.first is call.first and not isinstance(_given_to(use), Choice)
        if is_restored and _trains_between(usage, call, use):
            return [(use, "restored here, after more training")]
    if own and not state.names and all(_is_written_out(each, call) for each in own):
        return None
    outer = [each for each in call.loops if call.first.born < each.born]
    if not outer and (call.loops or not _is_kept_on_self(program, call, state)):
        return None
    if outer and usage.trains_in(outer[0]) and not _choices(call, outer[0]):
        return _collected(program, outer[0], state)
    names = _names_holding(program, call, state)
    is_best = any(not BEST.isdisjoint(hints.words(name)) for name in names)
    loop = next((each for each in outer if is_best or usage.trains_in(each)), None)
    if outer and loop is None:
        return None
    region = loop or call.entry
    chosen = _choices(call, region)
    if not chosen and not (is_best and loop is None):
        return _collected(program, loop, state) if loop else None
    late = [each for each in own if not all(guard in each.guards for guard in chosen)]
    late += [each for each in saves if each not in own and _is_read_by_name(_given_to(each), names)]
    if loop and not is_best and _is_the_latest(chosen) and not any(each.inside(loop) for each in late):
        return None
    if late:
        return [(late[0], "used here, after more training")]
    returned = loop and any(_holds(each.result, state) for each in loop.at.invocations)
    if returned or (is_best and not own and not _is_passed_on(program, call, state)):
        return [(region.at or call, "training goes on")]
    return None


def _is_refilled(program: Program, call: Call, state: Value) -> bool:
    """Whether a loop puts a copy in the place of each tensor, in the round in which the state is taken."""
    return any(
        each.at.born > call.born
        and each.at.loops
        and not call.inside(each.at.loops[0])
        and all(map(each.at.inside, call.loops))
        and _holds(each.owner, state)
        and not _holds(each.value, state)
        for each in program.events(ItemSet)
    )


def _choices(call: Call, region: Region) -> list[Guard]:
    """The tests of something computed that pick the rounds on which the state is taken."""
    return [
        guard for guard in call.guards_within(region) if guard.born > region.born and not guard.is_setting
    ]


def _is_the_latest(chosen: list[Guard]) -> bool:
    """A state that is taken on every nth round, whatever the score, stands for the final weights."""
    return any(map(is_periodic, chosen)) and all(each.is_equality or is_periodic(each) for each in chosen)


def _collected(program: Program, loop: Loop, state: Value) -> list[tuple[Site, str]] | None:
    for each in program.events(Appended):
        if each.at.inside(loop) and each.owner.born < loop.born and _holds(each.value, state):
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


def _names_holding(program: Program, call: Call, state: Value) -> set[str]:
    """The variables and attributes that the statement binds to the state, or to a shallow copy of it."""
    names = set(state.names)
    statement = own_line_statement(call)
    if isinstance(statement, ast.Assign) and not any(
        each.first is state and each.name == "copy.deepcopy" for each in program.calls(ops.COPY)
    ):
        shallow = isinstance(statement.value, ast.Dict) or (
            isinstance(statement.value, ast.Call)
            and any(
                each.node is statement.value and _holds(each.result, state)
                for each in program.calls(ops.COPY, Op(".copy"), Op("copy.copy"), Op("builtins.dict"))
            )
        )
        if shallow:
            names.update(getattr(each, "id", None) or getattr(each, "attr", "") for each in statement.targets)
    elif isinstance(statement, ast.Assign):
        return set()
    return names


def _is_kept_on_self(program: Program, call: Call, state: Value) -> bool:
    """A callback keeps it from one call to the next."""
    function = call.entry.function
    return bool(function and function.owner and function.name != "__init__") and any(
        each.at.born > call.born and each.owner.born < call.entry.born and _holds(each.value, state)
        for each in program.events(AttributeSet)
    )


def _is_passed_on(program: Program, call: Call, state: Value) -> bool:
    """Unseen code gets it at once, and may save it."""
    return any(
        each.at.born > call.born
        and each.at.guards[: len(call.guards)] == call.guards
        and each.at.first is not state
        and any(_holds(given, state) for given in each.at.inputs[each.at.is_method :])
        for each in program.events(Unseen)
    )
