from __future__ import annotations

from collections.abc import Iterable, Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Backward, Forward, ModelFitted, SeedSet, Step, WeightsLoaded
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import Usage, inputs_to
from flake8_mlbugs.queries.paths import Invocation, Loop, Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import names_in
from flake8_mlbugs.queries.values import NONE, Call, Tuple, Value, ancestors, constant, inputs_of
from flake8_mlbugs.rules.base import Extent, Report, rule

_RESTORING_OPS = (
    Op("torch.random.fork_rng"),
    Op("torch.set_rng_state"),
    Op("torch.random.set_rng_state"),
    Op("numpy.random.set_state"),
    Op("random.setstate"),
)
_NEW_GENERATORS = (
    Op("numpy.random.default_rng"),
    Op("numpy.random.RandomState"),
    Op("random.Random"),
    Op(".manual_seed"),
)
_COUNTERS = frozenset({"epoch", "step", "iteration", "iter", "episode", "round"})
_DRAWS_IN_PLACE = (Op("numpy.random.shuffle"), Op("random.shuffle"))


@rule("MLB069", Level.WARNING, default_up_to=Extent.ELSEWHERE)
def reseeded_each_iteration(program: Program) -> Iterator[Report]:
    """The same seed is set on each iteration of one model's training.

    Every iteration then draws the same random numbers: the same order of batches, the same dropout masks, the
    same noise and augmentation. A generator that is made anew from one seed picks the same rows each time.

    ## Example
    ```python
    for epoch in range(10):
        torch.manual_seed(0)
        for x, y in train_loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
    ```

    ## Fix
    ```python
    torch.manual_seed(0)
    for epoch in range(10):
        for x, y in train_loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
    ```

    ## When to ignore
    When the iterations are meant to be identical. A seed that depends on the iteration, a seed for each new
    model, and a seed whose generator is put back afterwards are not reported.
    """
    for made in program.calls(*_NEW_GENERATORS):
        seed = made.inputs[-1] if len(made.inputs) > made.is_method else NONE
        loop = (
            _loop_with_one_seed(program, made, seed) if made.loops and constant(seed, 0) is not None else None
        )
        if loop and _picks_the_batch(program, made, loop) and not _starts_a_whole_fit(program, made, loop):
            yield _report(program, made, made, loop)
    for seeded in program.events(SeedSet):
        at = seeded.at
        loop = _loop_with_one_seed(program, at, seeded.seed)
        if loop is None or _is_undone(program, seeded, loop) or not _is_drawn_from(program, seeded, loop):
            continue
        # A helper that seeds is right in itself; its call in the loop is the mistake.
        calls = at.invocations_within(loop)
        helpers = [each for each in calls if _is_named_for_seeding(each)] or [
            each for each in calls[:1] if constant(each.result, 0) is None and not program.events(Loop, each)
        ]
        place = [at, *(each.at for each in helpers)][-1]
        yield _report(program, place, at, loop)


def _report(program: Program, place: Site, seed: Site, loop: Loop) -> Report:
    return Report(
        place,
        f"the same seed is set on every iteration of the training loop at {program.where(loop.at)}, so "
        "each one draws the same random numbers; seed once, before the loop",
        [(loop.at, "the loop"), (seed, "the seed")],
        cause=loop.at,
    )


def _loop_with_one_seed(program: Program, at: Site, seed: Value) -> Loop | None:
    """The loop of one model's training whose every iteration comes by the site with the same seed."""
    loop = next((each for each in at.loops if _trains_one_model(program, each)), None)
    if loop is None or not _is_fixed(seed, loop) or _mentions_a_counter(at, loop):
        return None
    is_occasional = any(
        guard.born > loop.born or (not guard.is_setting and guard.value.op == ops.UNSTABLE)
        for guard in at.guards_within(loop)
    )
    return None if is_occasional else loop


def _picks_the_batch(program: Program, generator: Call, loop: Loop) -> bool:
    """Whether the rows that are trained on are chosen by a generator of the loop's own."""
    trained = [
        inputs_to(each) for each in program.events(Forward, loop) if each in program.shared(Usage).trained
    ]
    picks = [
        each.origin for each in ancestors(Tuple(tuple(trained))) if each.origin and each.op == ops.GETITEM
    ]
    indices = Tuple(tuple(each.args[-1] for each in picks if each.inside(loop)))
    return any(each is generator.result for each in ancestors(indices))


def _starts_a_whole_fit(program: Program, generator: Call, loop: Loop) -> bool:
    """The function that makes it has loops of its own over both epochs and batches."""
    return any(
        len([each for each in step.at.loops if each.at.inside(call)]) > 1
        for call in generator.invocations_within(loop)[:1]
        for step in program.events(Step, call)
    )


def _is_fixed(seed: Value, loop: Loop) -> bool:
    changing = {old for old, _ in loop.replaced}

    def operands(value: Value) -> Iterable[Value]:
        return inputs_of(value) if value.born > loop.born else ()

    for each in ancestors(seed, operands):
        if each in changing or each.op == ops.UNSTABLE:
            return False
        if each.born > loop.born and each.op not in (ops.ADD, ops.SUB, ops.MUL, ops.ITEM, ops.ATTRIBUTE):
            return False
    return True


def _is_undone(program: Program, seeded: SeedSet, loop: Loop) -> bool:
    return bool(program.calls_in(loop, *_RESTORING_OPS)) or any(
        each.drawn_by == seeded.drawn_by and not _is_fixed(each.seed, loop)
        for each in program.events(SeedSet, loop)
    )


def _is_drawn_from(program: Program, seeded: SeedSet, loop: Loop) -> bool:
    """A framework's generator serves dropout and shuffling unseen; others must be seen to feed the loss."""
    if not seeded.drawn_by:
        return True
    losses = Tuple(tuple(each.loss for each in program.events(Backward, loop)))
    draws = [each.origin for each in ancestors(losses) if each.origin] + program.calls(*_DRAWS_IN_PLACE)
    return any(each.name.startswith(seeded.drawn_by) and each.inside(loop) for each in draws)


def _is_named_for_seeding(helper: Invocation) -> bool:
    return any("seed" in word for word in hints.words(helper.function.name))


def _mentions_a_counter(at: Site, loop: Loop) -> bool:
    """A counter that is kept on another object may look constant, since a loop's body is run only once."""
    calls = [at, *(each.at for each in at.invocations_within(loop) if _is_named_for_seeding(each))]
    return any(not _COUNTERS.isdisjoint(hints.words(name)) for each in calls for name in names_in(each))


def _trains_one_model(program: Program, loop: Loop) -> bool:
    """Each iteration goes on from the weights that the one before left."""
    learners = [each.optimizer for each in program.events(Step, loop)]
    learners += [each.model for each in program.events(ModelFitted, loop) if each.resumes]
    learners += [
        each.module for each in program.events(Forward, loop) if each in program.shared(Usage).trained
    ]
    restarts = (
        program.events(WeightsLoaded, loop)
        or program.calls_in(loop, Op(".reset_parameters"))
        or any(hints.named(each.args[-1], ("init", "reset")) for each in program.calls_in(loop, Op(".apply")))
    )
    return bool(learners) and not restarts and all(each.born < loop.born for each in learners)
