from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import AttributeSet, BatchDrawn, Forward, LoaderBuilt, WeightsLoaded
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import (
    Modes,
    Usage,
    augmentation_of,
    inputs_to,
    is_only_sampled,
    loaders_behind,
    serves_evaluation,
)
from flake8_mlbugs.queries.paths import Loop, Site, is_counted, is_epoch_loop
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote
from flake8_mlbugs.queries.training import forwards_behind
from flake8_mlbugs.queries.values import (
    Call,
    Object,
    Tuple,
    Value,
    ancestors,
    inputs_of,
)
from flake8_mlbugs.rules.base import Extent, Report, rule

_ON_PURPOSE = frozenset({"tta", "views", "robustness", "corrupt", "corrupted", "attack"})


@rule("MLB063", Level.WARNING, default_up_to=Extent.SCRIPT)
def augmented_evaluation(program: Program) -> Iterator[Report]:
    """Evaluation data goes through random augmentation.

    The score is then measured on distorted images, and differs from run to run. The usual causes are one
    transform shared by both data sets, and `random_split` of a data set that augments. A prediction for
    a single picture that goes through the training transform is reported too.

    ## Example
    ```python
    from torch.utils.data import DataLoader
    from torchvision import datasets, transforms

    transform = transforms.Compose([transforms.RandomHorizontalFlip(), transforms.ToTensor()])
    loader = DataLoader(datasets.CIFAR10("data", train=False, transform=transform), batch_size=64)
    ```

    ## Fix
    ```python
    from torch.utils.data import DataLoader
    from torchvision import datasets, transforms

    loader = DataLoader(datasets.CIFAR10("data", train=False, transform=transforms.ToTensor()), batch_size=64)
    ```

    ## When to ignore
    For test-time augmentation, and for losses that compare random views. Both are silent where the repeated
    passes are in sight.
    """
    for built in program.events(LoaderBuilt):
        step = augmentation_of(program, built.sample, built.at) if built.sample else None
        if step and serves_evaluation(program, built) and not _is_replaced_later(program, built):
            usage = program.shared(Usage)
            if not _is_read_repeatedly(program, usage, built) and not _is_only_shown(program, usage, built):
                dataset = built.at.first
                made = dataset.origin if isinstance(dataset, Object) else None
                yield _report(program, made or built.at, step)
    for forward in program.events(Forward):
        usage = program.shared(Usage)
        step = (
            augmentation_of(program, inputs_to(forward), forward.at) if usage.is_candidate(forward) else None
        )
        if step and _is_evaluated_once(program, usage, forward, step):
            yield _report(program, forward.at, step)


def _report(program: Program, at: Site, step: Call) -> Report:
    written = step.written_at
    name = quote(getattr(written.node, "func", None), "random augmentation")
    return Report(
        at,
        f"evaluation data goes through {name} ({program.where(written)}), so the score is measured on "
        "randomly distorted inputs; augment the training data only",
        [(written, "this step is random")],
        cause=written,
    )


def _is_replaced_later(program: Program, built: LoaderBuilt) -> bool:
    """A data set is changed after the loader was built, or the transform of one that is out of sight is."""
    return any(
        (
            roles.DATASET in each.owner.types
            and each.owner.born < built.at.born
            and each.at.born > built.loader.born
        )
        or (each.name == "transform" and not isinstance(each.owner, Object))
        for each in program.events(AttributeSet)
        if not each.at.invocations or not each.at.invocations[0].function.name.startswith("__")
    )


def _is_only_shown(program: Program, usage: Usage, built: LoaderBuilt) -> bool:
    """A batch is taken from it to be looked at, and no score is."""
    return is_only_sampled(program, built) and not any(
        built.loader in loaders_behind(each) for each in usage.scored
    )


def _is_read_repeatedly(program: Program, usage: Usage, built: LoaderBuilt) -> bool:
    dataset = built.at.first
    if any(hints.named(each, _ON_PURPOSE) for each in (built.loader, dataset, *inputs_of(dataset))):
        return True
    drawn = [each.at for each in program.events(BatchDrawn) if built.loader in each.loader.options()]
    return any(_draws_again(usage, loop) for at in drawn for loop in at.loops[1:]) or _has_unrolled_passes(
        program, usage, dataset
    )


def _has_unrolled_passes(program: Program, usage: Usage, dataset: Value) -> bool:
    """One loop after another runs the same weights on the data set."""
    loaders = {each.loader for each in program.events(LoaderBuilt) if each.at.first is dataset}
    passes = [
        each for each in usage.candidates if each.at.loops and not loaders.isdisjoint(loaders_behind(each))
    ]
    changes = [*usage.updates, *(each.at for each in program.events(WeightsLoaded))]
    return any(
        one.module is other.module
        and one.at.loops[0] is not other.at.loops[0]
        and one.at.guards == other.at.guards
        and not any(one.at.born < each.born < other.at.born for each in changes)
        and not any(map(usage.trains_in, one.at.loops))
        for one, other in pairwise(passes)
    )


def _draws_again(usage: Usage, loop: Loop) -> bool:
    """A counted loop that is not the loop over epochs."""
    return is_counted(loop) and not usage.trains_in(loop) and not is_epoch_loop(loop)


def _is_evaluated_once(program: Program, usage: Usage, forward: Forward, step: Call) -> bool:
    at = forward.at
    loaders = loaders_behind(forward)
    if any(each in usage.training_loaders for each in loaders) or usage.side(forward) is False:
        return False
    is_scored = usage.side(forward) or (loaders and usage.trained and forward in usage.scored)
    if not is_scored and (loaders or step.op != ops.AUGMENT or not _is_inference(program, usage, forward)):
        return False
    if any(hints.named(each.function, _ON_PURPOSE) for each in at.invocations) or hints.named(
        forward.result or Value(), _ON_PURPOSE
    ):
        return False
    if any(
        _draws_again(usage, loop) and loop.item not in set(ancestors(inputs_to(forward))) for loop in at.loops
    ):
        return False
    others = [
        each
        for each in usage.candidates
        if each is not forward
        and each.module is forward.module
        and each.at.loops == at.loops
        and each.at.invocations == at.invocations
    ]
    return not others and not any(
        each.loader in loaders and each.sample for each in program.events(LoaderBuilt)
    )


def _is_inference(program: Program, usage: Usage, forward: Forward) -> bool:
    """A network in eval mode picks a class, outside any training."""
    if program.shared(Modes).plain_mode(forward) is not False or any(map(usage.trains_in, forward.at.loops)):
        return False
    picks = [
        each.first for each in program.calls(ops.ARGMAX, ops.MAX, ops.TOPK) if each.born > forward.at.born
    ]
    return forward in forwards_behind(Tuple(tuple(picks)), differentiable=False)
