"""Where one key is meant to give the same numbers again: copies, comparisons, paired data and reruns."""

from __future__ import annotations

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import TRACE, Discarded, KeyUsed, Trace, Tracing, Use
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import in_evaluating_function, is_held_out
from flake8_mlbugs.queries.paths import Invocation, Loop, Site, is_listed, iterated
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import (
    are_adjacent,
    argument_texts,
    called_name,
    callee_text,
    identifiers_around,
    in_notebook,
)
from flake8_mlbugs.queries.tracing import (
    KeyUse,
    differentiated_by,
    goes_on_with,
    is_benchmark,
    starts_a_run,
    subkey_users,
    trains,
)
from flake8_mlbugs.queries.values import (
    ARITHMETIC,
    Const,
    Tuple,
    Value,
    ancestors,
    ancestors_up_to,
    contents_of,
    identity,
    original,
    roots,
    split,
    unwrapped,
)

_FIXED = hints.EVALUATION | {"fixed", "vis", "viz", "plot", "visualize", "visualise", "frozen", "same"}
_ANNOTATIONS = frozenset({"mask", "masks", "label", "labels", "seg", "segmentation", "depth", "boxes"})
_POSITIONS = ("jax.random.permutation", "jax.random.choice", "jax.random.randint")
_PLACEHOLDERS = frozenset({"dummy", "mock", "prototype", "placeholder"})
_COPIES = frozenset({"target", "ema", "teacher"})
_EQUALITY_TESTS = split(
    "{jax.numpy,numpy}.{allclose,array_equal,isclose} numpy.testing.assert_{allclose,array_equal}"
)
_COMPARING = (ops.SUB, ops.EQ, ops.NE, Op("builtins.print"), *map(Op, _EQUALITY_TESTS))


def _words(*names: str) -> set[str]:
    return {word for name in names for word in hints.words(name)}


def is_fixed_name(name: str) -> bool:
    """Evaluation and plots use one key every time, so that their results can be compared."""
    return bool(_FIXED & _words(name)) and not hints.TRAINING & _words(name)


def is_placeholder(use: KeyUse) -> bool:
    """Numbers that are drawn only to have something of the right shape."""
    seeds = [each.origin for each in roots(use.key) if each.origin and each.op == ops.KEY_FROM_SEED]
    sites = [use.at, *(each for each in seeds if isinstance(each.first, Const))]
    makers = [call.function.name for each in sites[1:] for call in each.invocations[:1]]
    if any(_gives_a_shape(call) for each in sites[1:] for call in each.invocations[:1]):
        return True
    return "fake" in _words(*makers) or any(
        _PLACEHOLDERS & _words(*identifiers_around(each)) for each in sites
    )


def _gives_a_shape(call: Invocation) -> bool:
    sizes = unwrapped(call.result, frozenset({ops.ITEM, ops.GETITEM})) if call.result else None
    return sizes is not None and (sizes.op in (ops.SHAPE, ops.SIZE) or getattr(sizes, "name", "") == "shape")


def is_a_fixed_part(program: Program, use: KeyUse, seeded: Site, loop: Loop) -> bool:
    """Outside training, a helper has a seed written in it, and its work is more than that one sample."""
    helpers = seeded.invocations_within(loop)
    if not helpers or not has_a_written_seed(use) or trains(program, loop):
        return False
    if not helpers[0].result or isinstance(helpers[0].result, Const):
        return True
    return use.at.name == "jax.random.permutation" or all(
        each is not use.at.result for each in ancestors(helpers[0].result)
    )


def suits_every_iteration(program: Program, use: KeyUse, loop: Loop) -> bool:
    """Benchmarks, sweeps, evaluations, and the fields of one record, which are shuffled alike."""
    calls = use.at.invocations_within(loop)
    names = [*(each.function.name for each in calls), *original(use.key).names[:1], callee_text(use.at, "")]
    seeds = (each.origin for each in roots(use.key) if each.origin and each.op == ops.KEY_FROM_SEED)
    spelled = (text.rpartition(".")[2] for each in seeds for text in argument_texts(each))
    names += [name for name in spelled if hints.EVALUATION & _words(name)]
    if is_benchmark(loop) or starts_a_run(program, loop) or any(map(is_fixed_name, names)):
        return True
    if use.how is Use.INIT and any(_is_whole_run(program, each) for each in calls):
        return True
    if is_listed(loop) and use.at.loops[0] is not loop and calls and not _carried(loop):
        return True
    if _picks_rows_of_each_leaf(program, use, loop) or _is_over_functions(loop, calls):
        return True
    if trains(program, loop):
        return bool(calls) and _shows_progress(program, calls[-1], loop)
    if in_evaluating_function(loop.at) and use.how is Use.HANDED and has_a_written_seed(use):
        return True
    if use.shuffles_rows:
        return any(each is loop.item or each.op == ops.LEAF for each in ancestors(use.at.args[1]))
    return use.how in (Use.HANDED, Use.SPLIT) and _only_predicts(program, loop)


def has_a_written_seed(use: KeyUse) -> bool:
    """`PRNGKey(0)`, never split: what a greedy policy is given since it must have some key."""
    made = original(use.key).origin
    return made is not None and made.op == ops.KEY_FROM_SEED and isinstance(made.first, Const)


def _picks_rows_of_each_leaf(program: Program, use: KeyUse, loop: Loop) -> bool:
    """The leaves of a batch stay in step only if each gets the same positions."""
    made = loop.iterable.origin if loop.iterable else None
    if made is None or made.op != ops.TREE_MAP:
        return False
    draws = subkey_users(program, use) if use.how is Use.SPLIT else [use.at]
    return bool(draws) and all(getattr(each, "name", "") in _POSITIONS for each in draws)


def _is_over_functions(loop: Loop, calls: list[Invocation]) -> bool:
    """Each round calls another function on the same inputs, as when each of several losses is derived."""
    target = getattr(getattr(loop.at.node, "target", None), "id", None)
    return bool(calls) and called_name(calls[-1].at.node) == target


def _shows_progress(program: Program, call: Invocation, loop: Loop) -> bool:
    """After an epoch's steps, a call samples from the trained model, and no training builds on the result."""
    steps = (each for each in program.events(Loop, loop) if each.ended < call.born)
    if trains(program, call) or not _is_trained(call) or not any(trains(program, each) for each in steps):
        return False
    return not goes_on_with(loop, call.result)


def _carried(loop: Loop) -> set[Value]:
    return {old for old, _ in loop.replaced if not isinstance(old, Const) and old.op != ops.UNSTABLE}


def _only_predicts(program: Program, loop: Loop) -> bool:
    """A pass over data hands a model a key that it may not need: nothing draws, or is fed back."""
    runs = [
        each for each in program.calls(ops.FLAX_APPLY, Op(".apply")) if each.inside(loop) and each["rngs"]
    ]
    if not runs or not loop.item or any(each.how is Use.DRAW for each in program.events(KeyUsed, loop)):
        return False
    if any(
        run.const("deterministic") is False or True in (run.const("train"), run.const("training"))
        for run in runs
    ):
        return False
    sources = set(ancestors(Tuple(tuple(each for run in runs for each in run.inputs))))
    return not sources.isdisjoint(ancestors(loop.item, contents_of)) and sources.isdisjoint(_carried(loop))


def suits_both(program: Program, first: KeyUse, second: KeyUse) -> bool:
    if any(each.at.unseen and each.at.unseen.reason.is_limit for each in (first, second)):
        # Whether the two calls are reruns shows only inside them.
        return True
    (earlier, one), (later, other) = first.seen_beside(second), second.seen_beside(first)
    calls = [
        *first.at.invocations_apart_from(second.at)[-1:],
        *second.at.invocations_apart_from(first.at)[-1:],
    ]
    if (first.shuffles_rows and second.shuffles_rows) or (
        len(calls) == 2 and _is_rerun(program, first, second, *calls)
    ):
        return True
    if first.at.node is second.at.node and _is_differentiated(first) != _is_differentiated(second):
        # A loss and its gradient must be of one sample.
        return True
    if second.how is Use.INIT and first.how is not Use.SPLIT and _gives_the_example(first, second):
        # Flax's `init` reads only the shape of its example input.
        return True
    if first.how is second.how is Use.INIT and _makes_a_copy(program, first, second):
        return True
    alike = callee_text(earlier, "one") == callee_text(later, "another")
    if alike or (first.how is Use.DRAW and earlier is first.at):
        # A warm-up.
        if any(each.at.node is earlier.node for each in program.events(Discarded, earlier.entry)):
            return True
    if alike and _is_annotation(earlier) != _is_annotation(later) and not _draws_noise(second):
        # An image and its mask must be flipped and cropped alike.
        return True
    if alike and any(one in call.args and other in call.args for call in program.calls(*_COMPARING)):
        return True
    if not later.invocations and not later.loops and in_notebook(later) and not are_adjacent(earlier, later):
        # The cells of a notebook often share one key. That matters only if their numbers meet.
        return not _meet(program, later, {one, other})
    return first.how is second.how and _one_is_picked(program, later, {one, other})


def _is_differentiated(use: KeyUse) -> bool:
    trace = use.at.ambient.get(TRACE)
    return isinstance(trace, Trace) and trace.kind is Tracing.DIFFERENTIATED


def _gives_the_example(first: KeyUse, init: KeyUse) -> bool:
    """Whether an input of `init` is made from the other use's result. Parameters are no example."""
    if first.how is Use.INIT:
        return first.at.result in [*map(original, init.at.inputs)]
    return any(each is first.at.result for each in ancestors(Tuple(tuple(init.at.inputs))))


def _is_rerun(program: Program, first: KeyUse, second: KeyUse, one: Invocation, other: Invocation) -> bool:
    """Calls that one key makes comparable: whole runs, rival models, evaluations, parts of a gradient."""
    given = [[*map(identity, each.arguments.values())] for each in (one, other)]
    is_same = one.function is other.function
    if one.function.name == other.function.name == "__init__":
        trainers = [differentiated_by(program, next(iter(each.arguments.values()))) for each in (one, other)]
        if not (is_same and given[0][1:] == given[1][1:]) and not trainers[0].isdisjoint(trainers[1]):
            return True
    if trains(program, one) and trains(program, other):
        is_one_sample = not is_same and given[0] == given[1] and first.at.node is second.at.node
        are_runs = _is_whole_run(program, one) and _is_whole_run(program, other)
        return is_one_sample or (are_runs and not _are_stages_of_a_round(one, other))
    if trains(program, one) or trains(program, other) or one.result in other.arguments.values():
        return False
    passes = (iterated(loop) for loop in (*first.at.loops, *second.at.loops) if not other.at.inside(loop))
    if any(data and is_held_out(data) for data in passes):
        return True
    is_evaluation = is_fixed_name(one.function.name) and bool(hints.EVALUATION & _words(one.function.name))
    return is_same and (is_evaluation or (not other.at.loops and _is_trained(other) and not _is_trained(one)))


def _is_whole_run(program: Program, call: Invocation) -> bool:
    has_steps = any(trains(program, loop) for loop in program.events(Loop, call))
    return starts_a_run(program, call) or (has_steps and "epoch" not in _words(call.function.name))


def _are_stages_of_a_round(one: Invocation, other: Invocation) -> bool:
    """In one round of a loop, the second goes on from what the first gave, so they are no rivals."""
    if not one.at.loops or one.at.loops != other.at.loops or one.result is None:
        return False
    given = {option for each in other.arguments.values() for option in each.options()}
    left = (each.items if isinstance(each, Tuple) else [each] for each in one.result.options())
    return any(each in given and each.born > one.born for parts in left for each in parts)


def _is_trained(call: Invocation) -> bool:
    return any(each.op == ops.GRADIENT for each in ancestors(Tuple(tuple(call.arguments.values()))))


def _makes_a_copy(program: Program, first: KeyUse, second: KeyUse) -> bool:
    """A target network starts equal to its source. Twins that both learn must not."""
    names = [
        identifiers_around(use.seen_beside(other)[0]) for use, other in ((first, second), (second, first))
    ]
    models = [original(use.at.first) for use in (first, second)]
    if _COPIES & _words(*names[0], *names[1]):
        return len({getattr(each, "cls", None) for each in models} - {None}) < 2
    one, other = names[0][0], names[1][0]
    are_numbered = one != other and hints.words(one) == hints.words(other) != ()
    both_learn = all(differentiated_by(program, use.at.result) for use in (first, second))
    return (
        first.at.is_method and identity(models[0]) == identity(models[1]) and not (are_numbered or both_learn)
    )


def _is_annotation(at: Site) -> bool:
    return bool(_ANNOTATIONS & _words(*argument_texts(at)))


def _draws_noise(use: KeyUse) -> bool:
    return any(each.op == ops.SHAPE or each.names == ("shape",) for each in use.at.inputs)


def _meet(program: Program, since: Site, results: set[Value | None]) -> bool:
    covered: set[Value] = set()
    for call in reversed(program.calls(*ARITHMETIC, ops.GRADIENT)):
        if call.born > since.born and call.result and call.result not in covered:
            covered |= (sources := set(ancestors(call.result)))
            if results <= sources:
                return True
    return False


def _one_is_picked(program: Program, since: Site, results: set[Value | None]) -> bool:
    """Whether a `where` has one result behind each of its two arms."""
    for call in program.calls(ops.WHERE, Op("jax.lax.select")):
        if call.born > since.born and call.entry is since.entry:
            sides = {frozenset(results.intersection(ancestors_up_to(arm, results))) for arm in call.args[1:]}
            if [*map(len, sides)] == [1, 1]:
                return True
    return False
