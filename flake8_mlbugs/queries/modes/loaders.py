"""What a loader serves: training or evaluation."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.flow.notes import OuterSet
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Attribute, Object, Value, constant
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import BatchDrawn, LoaderBuilt
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.index.configs.options import declarations_in, destination_of
from flake8_mlbugs.queries.modes.evaluation import (
    Usage,
    comes_from_held_out,
    held_out_by_name,
    is_held_out,
    loaders_behind,
)
from flake8_mlbugs.queries.paths.absence import anywhere
from flake8_mlbugs.queries.paths.loop_kinds import iterated
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.edits import own_line_statement
from flake8_mlbugs.queries.training.effects import HANDING_ON
from flake8_mlbugs.queries.training.networks import gradients_off
from flake8_mlbugs.source.syntax import is_read, nodes_in

_SUBSET = Op("torch.utils.data.Subset")
_WITH_STANDARD_TEST_SETS = frozenset(
    split("torchvision.datasets.{MNIST,FashionMNIST,KMNIST,CIFAR10,CIFAR100}")
)
_STANDARD_TEST_ROWS = 10_000
_PARTS = frozenset({_SUBSET, "torch.utils.data.SubsetRandomSampler"})


def serves_evaluation(program: Program, built: LoaderBuilt) -> bool:
    """Whether a loader serves evaluation, and never training."""
    usage, side = program.shared(Usage), side_of_loader(built)
    if side is False and not _may_be_held_back(built):
        return False
    if (
        built.loader in usage.training_loaders
        or _is_left_over(program, built)
        or _is_only_previewed(program, built.loader)
        or _reads_trained_rows(program, built)
    ):
        return False
    if side:
        return True
    if any(iterated(each) is built.loader and usage.trains_in(each) for each in program.events(Loop)):
        return False  # its batches lead to updates, as the prompts of rollouts do
    passes = [
        each for each in usage.candidates if each in usage.scored and built.loader in loaders_behind(each)
    ]
    if usage.training_loaders or side is False:
        return bool(passes and usage.training_loaders)
    # Nothing is trained in sight, so it takes a whole pass without gradients, and no unseen reader.
    loops = [usage.scoring_loop(each) for each in passes if gradients_off(each.at)]
    return any(loop and iterated(loop) is built.loader for loop in loops) and bool(
        program.never(HANDING_ON, of=built.loader, between=anywhere(built.at, with_caller=False))
    )


def _may_be_held_back(built: LoaderBuilt) -> bool:
    """A part of a library's training split may be a validation set, unless a name says that it is not."""
    data = built.at.first
    part = data if data.op == _SUBSET else built.at["sampler"]
    if not isinstance(part, Object) or _PARTS.isdisjoint(part.types):
        return False
    return all(held_out_by_name(name) is not False for name in (*part.names, *built.loader.names))


def _is_only_previewed(program: Program, loader: Value) -> bool:
    """Every loop over it ends with a `break`, so only the first batch is looked at."""
    loops = [each.at.node for each in program.events(Loop) if iterated(each) is loader]
    return bool(loops) and all(
        isinstance(each, ast.For) and isinstance(each.body[-1], ast.Break) for each in loops
    )


def _is_left_over(program: Program, built: LoaderBuilt) -> bool:
    """A function reads another loader that it builds, and never mentions this one again."""
    at = built.at
    if not at.invocations or not program.events(BatchDrawn, at.invocations[0]):
        return False
    match own_line_statement(at):
        case ast.Assign(targets=[ast.Name(id=name)]):
            return not is_read(at.scope_node, name) and all(
                each.name != name for each in program.events(OuterSet)
            )
    return False


def side_of_loader(built: LoaderBuilt) -> bool | None:
    """True for held-out data: by the name of the loader, of a `val_dataloader` method, or of the data."""
    side = comes_from_held_out(built.loader)
    for each in built.at.invocations[:1]:
        if (
            any(word.endswith(("loader", "loaders")) for word in hints.words(each.function.name))
            and is_held_out(built.loader) is None
        ):
            named = held_out_by_name(each.function.name)
            side = side if named is None else named
    return side


def loops_around_pass(drawn: BatchDrawn) -> list[Loop]:
    """Those that repeat a whole pass through the loader. `yield from` has no loop over the batches."""
    return drawn.at.loops if isinstance(drawn.at.node, ast.YieldFrom) else drawn.at.loops[1:]


def _reads_trained_rows(program: Program, built: LoaderBuilt) -> bool:
    """Its data set is, or is a subset of, one whose every row is trained on: it gives a training score."""
    wholes = ancestors(
        built.at.first, lambda each: [each.arguments.first] if each.op == _SUBSET and each.arguments else ()
    )
    trained = {
        made.first
        for each in program.shared(Usage).training_loaders
        if (made := each.arguments) and made.const("sampler") is None and made.const("batch_sampler") is None
    }
    return not trained.isdisjoint(wholes)


def is_drawn_on_demand(program: Program, loader: Value) -> bool:
    """Whether its batches are only taken by `next`, to go with those of another loader that sets the pace."""
    draws = [each.at for each in program.events(BatchDrawn) if loader in each.loader.options()]

    def is_paced_by_another(at: Site) -> bool:
        sources = [each for loop in at.loops if (each := iterated(loop)) and roles.LOADER in each.types]
        is_training = any(map(program.shared(Usage).trains_in, at.loops))
        return bool(sources) and not is_training and all(loader not in each.options() for each in sources)

    return bool(draws) and all(map(is_paced_by_another, draws))


def gives_single_samples(loader: Call) -> bool:
    """Whether its batch size is 1 or None, or an option that is 1 unless it is given."""
    size = loader["batch_size"]
    parsed = size.owner.origin if isinstance(size, Attribute) else None
    if parsed is None or not isinstance(size, Attribute):
        return loader.const("batch_size", 1) in (1, None)
    return any(
        each.arg == "default" and getattr(each.value, "value", None) == 1
        for declared in parsed.module.memo(declarations_in, parsed.module)
        if destination_of(declared) == size.name
        for each in declared.keywords
    )


def may_leave_a_rest(loader: Call) -> bool:
    """False where the batches are known to come out even, or the rows are drawn with replacement."""
    size, data, sampler = loader["batch_size"], loader.first, loader["sampler"]
    if gives_single_samples(loader) or (
        size and size.origin and size.op == ops.LEN and size.origin.first is data
    ):
        return False
    if sampler and sampler.origin and constant(sampler.origin["replacement"]) is True:
        return False
    made, number = data.arguments, constant(size)
    if made and made.name in _WITH_STANDARD_TEST_SETS and made.const("train") is False:
        return not (isinstance(number, int) and number and _STANDARD_TEST_ROWS % number == 0)
    return True


def is_only_sampled(program: Program, built: LoaderBuilt) -> bool:
    """Whether no pass goes through it once: a batch is taken from it, or it is a stream of random batches."""
    draws = [each.at for each in program.events(BatchDrawn) if built.loader in each.loader.options()]
    is_random = built.at.const("shuffle") is True

    def samples(at: Site) -> bool:
        if isinstance(at.node, ast.Call):
            return is_random or not at.loops
        is_cycled = any(
            isinstance(each.at.node, ast.While) and each.at.scope_node is at.scope_node for each in at.loops
        )
        return (
            is_random
            and is_cycled
            and any(isinstance(each, ast.Yield | ast.YieldFrom) for each in nodes_in([at.node]))
        )

    return bool(draws) and all(map(samples, draws))
