"""Which good practices one file's run is seen to follow."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from flake8_mlbugs.core.flow.notes import Constructed
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Const, External, Value, constant
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import AUTOCAST, Forward, GradientsClipped, RowsSplit, SeedSet, Step
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import checkpoints, trainings
from flake8_mlbugs.review.audit.held_out import held_out_evaluations

SEEDS, SEEDS_FROM_SETTINGS = "seeds", "seeds-from-settings"
_DIFFERS_EACH_RUN = re.compile(
    r"(?:time|datetime|secrets|uuid|random|numpy\.random)\.|os\.(?:getpid|urandom)"
)
_DOES_NOT_SEED = {
    "torch": ("random.", "numpy.", "tensorflow.", "torch.cuda."),
    "trainer": ("random.", "numpy.", "torch.cuda."),
    "keras": ("random.", "numpy.", "torch."),
    "sklearn": ("random.", "torch.", "tensorflow."),
    "jax": ("",),
}
"""For the library that trains, the calls that leave its initial weights and shuffling to chance."""


def practices_seen(program: Program) -> dict[str, list[Site]]:
    seeds = list(_seeds(program))
    if not all(_repeats(seed) for _, seed in seeds):
        seeds = []
    splits = [each.at for each in program.events(RowsSplit) if each.internal]
    return {
        SEEDS: [at for at, seed in seeds if _is_literal(seed)],
        SEEDS_FROM_SETTINGS: [at for at, seed in seeds if not _is_literal(seed)],
        "validation": splits + list(held_out_evaluations(program)),
        "checkpoints": list(checkpoints.checkpoints_written(program)),
        "resuming": list(checkpoints.resumes_offered(program)),
        "mixed-precision": list(_autocasts(program)),
        "gradient-clipping": [each.at for each in program.events(GradientsClipped) if _clips(program, each)],
    }


def _seeds(program: Program) -> Iterator[tuple[Site, Value]]:
    """Those that reach the first training."""
    runs = program.shared(trainings)
    run = next((each for each in runs if each.is_whole_run), runs[0] if runs else None)
    library = run.library if run else ""
    found: list[tuple[Site, Value]] = [
        (each.at, each.seed)
        for each in program.events(SeedSet)
        if not each.at.name.startswith(_DOES_NOT_SEED.get(library, ()))
    ]
    found += [(call, call.inputs[0]) for call in program.calls(ops.KEY_FROM_SEED) if call.inputs]
    if library in ("sklearn", ""):
        made = [each.at for each in program.events(Constructed)] + list(program.calls(ops.TRAIN_TEST_SPLIT))
        found += [(call, call.keywords["random_state"]) for call in made if "random_state" in call.keywords]
    for at, seed in found:
        # Not one in a function that nothing calls, or one that comes after the last training.
        if not run or (at.entry.function is None or at.entry is run.source.entry):
            if not runs or any(at.born < each.source.born for each in runs):
                yield at, seed


def _repeats(seed: Value) -> bool:
    if any(isinstance(each, Const) and each.value is None for each in seed.options()):
        return False
    return not any(each.origin and _DIFFERS_EACH_RUN.match(each.origin.name) for each in ancestors(seed))


def _is_literal(seed: Value) -> bool:
    """Also `42 + fold`."""
    terms = seed.origin.args if seed.origin and seed.op == ops.ADD else []
    return isinstance(seed, Const) or any(
        isinstance(each, Const) and each.value not in (0, 1) for each in terms
    )


def _autocasts(program: Program) -> Iterator[Site]:
    for forward in program.events(Forward):
        if cast := forward.at.ambient.get(AUTOCAST):
            enabled, dtype = cast.at["enabled"], cast.at["dtype"]
            is_narrow = dtype is None or (isinstance(dtype, External) and dtype.name.endswith(("16", "half")))
            if is_narrow and (enabled is None or constant(enabled)) and _on_every_step(program, cast.at):
                yield cast.at


def _clips(program: Program, clip: GradientsClipped) -> bool:
    """With an infinite limit, the call only measures the norm."""
    limit = clip.limit
    if limit is not None:
        is_infinite = isinstance(limit, External) and limit.name.endswith(".inf")
        if is_infinite or any(constant(each) in ("inf", math.inf) for each in ancestors(limit)):
            return False
    return _on_every_step(program, clip.at)


def _on_every_step(program: Program, at: Site) -> bool:
    """As opposed to behind a switch of its own, which may be off."""
    return any(set(at.guards) <= set(step.at.guards) for step in program.events(Step))
