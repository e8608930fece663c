"""Repeated uses of a key that are meant, or do no harm."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Discarded, KeyUsed, Unseen, Use
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import is_held_out
from flake8_mlbugs.queries.paths import Invocation, Loop, Site, compatible, iterated
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import in_notebook, quote
from flake8_mlbugs.queries.values import (
    ARITHMETIC,
    Const,
    Tuple,
    Value,
    ancestors,
    contents_of,
    identity,
    inputs_of,
    original,
    roots,
)
from flake8_mlbugs.rules.jax._keys import KeyUse, branching_calls
from flake8_mlbugs.rules.jax._loops import starts_a_run, trains

_FIXED = hints.EVALUATION | {"fixed", "vis", "viz", "plot", "visualize", "visualise", "frozen", "same"}
_LABELS = frozenset({"mask", "masks", "label", "labels", "seg", "segmentation", "depth", "boxes"})
_NEARBY_LINES = 2
_MAX_SELECTIONS = 8
_PLACEHOLDERS = frozenset({"dummy", "mock", "prototype"})
_COMPARISONS = (
    ops.SUB,
    ops.EQ,
    ops.NE,
    *(
        *(Op("jax.numpy.allclose"), Op("jax.numpy.array_equal"), Op("jax.numpy.isclose")),
        *(Op("numpy.allclose"), Op("numpy.array_equal"), Op("numpy.isclose")),
    ),
    Op("numpy.testing.assert_allclose"),
    Op("numpy.testing.assert_array_equal"),
)


def is_fixed_on_purpose(use: KeyUse, loop: Loop) -> bool:
    """Evaluation and plots use one key on every epoch, so that their results can be compared."""
    names = [each.function.name for each in use.at.invocations_within(loop)]
    names += [*original(use.key).names[:1], quote(getattr(use.at.node, "func", None), "")]
    return any(map(is_fixed_name, names))


def only_predicts(program: Program, use: KeyUse, loop: Loop) -> bool:
    """A pass over data hands a model a key that it may not need: nothing draws, trains or is fed back."""
    if use.how not in (Use.HANDED, Use.SPLIT) or trains(program, loop):
        return False
    draws = (each.at for each in program.events(KeyUsed) if each.how is Use.DRAW)
    if any(each.born > use.at.born and each.inside(loop) for each in draws):
        return False
    runs = [
        each for each in program.calls(ops.FLAX_APPLY, Op(".apply")) if each.inside(loop) and each["rngs"]
    ]
    carried = {old for old, _ in loop.replaced if not isinstance(old, Const)}
    items = list(ancestors(loop.item, contents_of)) if loop.item else []
    for run in runs:
        if run.const("deterministic") is False or True in (run.const("train"), run.const("training")):
            return False
        sources = set(ancestors(Tuple(tuple(run.inputs))))
        if sources.isdisjoint(items) or not sources.isdisjoint(carried):
            return False
    return bool(runs)


def may_fold_in_the_step(use: KeyUse, loop: Loop) -> bool:
    """Unseen code gets the loop's counter beside the key, which is all that `fold_in` needs."""
    if use.how is not Use.HANDED or use.at["rngs"]:
        return False
    made = loop.iterable.origin if loop.iterable else None
    counter = loop.item if made and made.name == "builtins.range" else None
    given = map(original, use.at.inputs)
    return any(each is counter or (each.op == ops.COUNTER and loop.spans(each.born)) for each in given)


def is_fixed_name(name: str) -> bool:
    words = hints.words(name)
    return not _FIXED.isdisjoint(words) and hints.TRAINING.isdisjoint(words)


def is_repeated_on_purpose(program: Program, first: KeyUse, second: KeyUse) -> bool:
    """Twin runs, warm-ups, target networks, and results that are compared or of which one is picked."""
    calls = [use.at.invocations_apart_from(other.at) for use, other in ((first, second), (second, first))]
    if all(calls) and all(
        starts_a_run(program, each[-1]) or _has_training_loop(program, each[-1]) for each in calls
    ):
        return True
    if all(calls) and _evaluates_again(program, calls[0][-1], calls[1][-1]):
        return True
    if all(calls) and _builds_rival_models(program, calls[0][-1], calls[1][-1]):
        return True
    if all(calls) and first.at.node is second.at.node:
        earlier, later = calls[0][-1], calls[1][-1]
        if _are_parts_of_a_gradient(program, earlier, later) or _shows_what_was_learnt(
            program, earlier, later
        ):
            return True
    if (shuffles_rows(first) and shuffles_rows(second)) or is_placeholder(second) or is_placeholder(first):
        return True
    if _split_for_other_branches(program, first, second):
        return True
    if second.how is Use.INIT and first.at.result in [original(each) for each in second.at.inputs]:
        # Flax's `init` reads only the shape of its example input.
        return True
    sites = branching_calls(first, second)
    alike = _spelling(sites[0].node) == _spelling(sites[1].node)
    if first.how is second.how is Use.INIT and any(map(_is_for_a_copy, sites)):
        classes = {getattr(original(use.at.first), "cls", None) for use in (first, second)}
        if len(classes - {None}) < 2:
            return True
    results = [
        each[-1].result if each else use.at.result for each, use in zip(calls, (first, second), strict=True)
    ]
    if _are_separate_experiments(program, sites, results):
        return True
    is_dropped = any(note.at.node is sites[0].node for note in program.events(Discarded))
    if is_dropped and (alike or (first.how is Use.DRAW and sites[0] is first.at)):
        return True
    if alike:
        if _is_for_labels(sites[0]) != _is_for_labels(sites[1]) and not _draws_noise(second):
            # An image and its mask must be flipped and cropped alike.
            return True
        if _is_started_over(sites[1], results):
            return True
        compared = program.calls(*_COMPARISONS)
        if any(results[0] in call.args and results[1] in call.args for call in compared):
            return True
        printed = [each for call in program.calls(Op("builtins.print")) for each in call.args]
        if all(each in printed for each in results):
            return True
    return first.how is second.how and _one_is_picked(program, first, second, results)


def _evaluates_again(program: Program, first: Invocation, second: Invocation) -> bool:
    """One evaluation, on other data or another model."""
    name = first.function.name
    is_evaluation = is_fixed_name(name) and not hints.EVALUATION.isdisjoint(hints.words(name))
    return first.function is second.function and is_evaluation and not trains(program, first)


def _are_parts_of_a_gradient(program: Program, first: Invocation, second: Invocation) -> bool:
    """Two helpers differentiate at one point, so each draws the same sample again."""
    given = [[*map(identity, each.arguments.values())] for each in (first, second)]
    if first.function is second.function or given[0] != given[1]:
        return False
    return all(any(call.inside(each) for call in program.calls(ops.GRADIENT)) for each in (first, second))


def _shows_what_was_learnt(program: Program, first: Invocation, second: Invocation) -> bool:
    """One sampler is run on the first parameters and on the trained ones, with all else the same."""
    if first.function is not second.function or second.at.loops or trains(program, second):
        return False
    pairs = zip(first.arguments.values(), second.arguments.values(), strict=False)
    changed = [(old, new) for old, new in pairs if identity(old) != identity(new)]
    if len(changed) != 1:
        return False
    old, new = changed[0]
    runs = (loop for loop in program.events(Loop) if old.born < loop.born < second.born)
    return any(trains(program, loop) and not second.at.inside(loop) for loop in runs) and old in ancestors(
        new
    )


def are_parts_of_a_report(program: Program, first: KeyUse, second: KeyUse, uses: list[KeyUse]) -> bool:
    """Separate helpers share the key of a pass over held-out data, and none trains or feeds the other."""
    earlier, later = first.at.invocations_apart_from(second.at), second.at.invocations_apart_from(first.at)
    if not earlier or not later or trains(program, earlier[-1]) or trains(program, later[-1]):
        return False
    passes = (iterated(loop) for use in uses for loop in use.at.loops if not later[-1].at.inside(loop))
    if not any(is_held_out(data) for data in passes if data):
        return False
    return earlier[-1].result not in later[-1].arguments.values()


def _builds_rival_models(program: Program, first: Invocation, second: Invocation) -> bool:
    """Two different models that take turns in one training function: one key makes the comparison fair."""
    if first.function.name != "__init__" or second.function.name != "__init__":
        return False
    (one, *settings), (other, *other_settings) = first.arguments.values(), second.arguments.values()
    if first.function is second.function and [*map(identity, settings)] == [*map(identity, other_settings)]:
        return False
    places: dict[Value, set[tuple[ast.AST, str]]] = {one: set(), other: set()}
    for gradient in program.calls(ops.GRADIENT):
        for run in gradient.invocations:
            for name, model in run.arguments.items():
                places.get(model, set()).add((run.function.node, name))
    return not places[one].isdisjoint(places[other])


def _spelling(node: ast.AST) -> str:
    return ast.dump(node.func) if isinstance(node, ast.Call) else ""


def _has_training_loop(program: Program, invocation: Invocation) -> bool:
    runs = (loop for loop in program.events(Loop) if invocation.spans(loop.born) and trains(program, loop))
    return "epoch" not in invocation.function.name and any(runs)


def _is_for_labels(at: Site) -> bool:
    given = at.node.args if isinstance(at.node, ast.Call) else ()
    return any(not _LABELS.isdisjoint(hints.words(quote(each, ""))) for each in given)


def _draws_noise(use: KeyUse) -> bool:
    return use.at.name.startswith("jax.random.") and any(
        each.op == ops.SHAPE or each.names == ("shape",) for each in use.at.inputs
    )


def _is_for_a_copy(at: Site) -> bool:
    return not {"target", "ema", "teacher"}.isdisjoint(hints.words(at.module.lines[at.line - 1]))


def _one_is_picked(program: Program, first: KeyUse, second: KeyUse, results: list[Value | None]) -> bool:
    """Whether a `where` has one result behind each of its two arms."""
    behind: dict[Value, frozenset[Value]] = {each: frozenset({each}) for each in results if each}
    arms = [
        call.args[1:] for call in program.calls(ops.WHERE, Op("jax.lax.select")) if call.born > second.at.born
    ]

    def sources(value: Value) -> Iterable[Value]:
        return () if value in behind or 0 < value.born < first.at.born else inputs_of(value)

    for pair in arms[:_MAX_SELECTIONS]:
        for arm in pair:
            reached = [behind[each] for each in ancestors(arm, sources) if each in behind]
            behind[arm] = frozenset().union(*reached)
        sides = {behind[arm] for arm in pair}
        if len(sides) == 2 and all(len(each) == 1 for each in sides):
            return True
    return False


def shuffles_rows(use: KeyUse) -> bool:
    """One key puts several arrays in the same order, which keeps inputs and labels paired."""
    call = use.at
    if call.name not in ("jax.random.permutation", "jax.random.choice") or len(call.args) < 2:
        return False
    rows = call.args[1]
    return not isinstance(rows, Const) and rows.op != ops.LEN and "builtins.int" not in rows.types


def is_placeholder(use: KeyUse) -> bool:
    """Numbers that are drawn only to have something of the right shape."""
    words = set(hints.words(use.at.module.lines[use.at.line - 1]))
    for made in (each.origin for each in roots(use.key) if each.op == ops.KEY_FROM_SEED):
        if made and isinstance(made.first, Const):
            words.update(hints.words(made.module.lines[made.line - 1]))
            if any("fake" in hints.words(each.function.name) for each in made.invocations[:1]):
                return True
    return not _PLACEHOLDERS.isdisjoint(words)


def _split_for_other_branches(program: Program, first: KeyUse, second: KeyUse) -> bool:
    """Whether the subkeys go unused on the branch that uses their parent again."""
    if first.how is not Use.SPLIT or len(second.at.guards) <= len(first.at.guards):
        return False
    users = [each.at for each in program.events(KeyUsed) if first.at.result in roots(each.key)]
    users += [
        each.at
        for each in program.events(Unseen)
        if any(first.at.result in roots(given) for given in each.at.inputs)
    ]
    return not any(compatible(each.guards, second.at.guards) for each in users)


def _is_started_over(at: Site, results: list[Value | None]) -> bool:
    """`params = init(key)`, and later the same again: the first result is replaced."""
    names = [each.names[-1:] if each else () for each in results]
    return "init" in hints.words(quote(getattr(at.node, "func", None), "")) and names[0] == names[1] != ()


def _are_separate_experiments(
    program: Program, sites: tuple[Site, Site], results: list[Value | None]
) -> bool:
    """The cells of a notebook often share one key. That matters only if their numbers meet."""
    earlier, later = sites
    if (
        later.invocations
        or later.loops
        or not in_notebook(later)
        or later.line - earlier.line <= _NEARBY_LINES
    ):
        return False
    covered: set[Value | None] = set()
    for call in reversed(program.calls(*ARITHMETIC, ops.GRADIENT)):
        if call.born > later.born and call.result and call.result not in covered:
            sources = set(ancestors(call.result))
            if sources.issuperset(results):
                return False
            covered |= sources
    return True
