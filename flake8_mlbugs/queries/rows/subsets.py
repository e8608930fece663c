"""Keras's directory loaders, each call of which splits the files anew."""

from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.indexing import spelling

_LOADERS = tuple(Op(f"dataset_{kind}_dataset_from_directory") for kind in ("image", "text", "audio"))


def overlapping_subsets(program: Program) -> Iterator[tuple[Call, Call, str]]:
    """A folder's validation subset, its training subset, and why they share files."""
    loads = [each for each in program.calls(*_LOADERS) if len(each.args) < 4 and not each.open_keywords]
    for held_out in (each for each in loads if each.const("subset") == "validation"):
        partners = [
            each
            for each in loads
            if each.const("subset") == "training"
            and each.entry is held_out.entry
            and spelling(each.first) == spelling(held_out.first)
            and compatible(each.guards, held_out.guards)
        ]
        reasons = [_difference(each, held_out) for each in partners]
        if reasons and all(reasons):
            yield held_out, partners[-1], reasons[-1]


def _difference(training: Call, held_out: Call) -> str:
    """Each call orders the files, and takes the last of them as the validation subset."""
    shuffles, seeds, shares = (
        [each.const(name, default) for each in (training, held_out)]
        for name, default in (("shuffle", True), ("seed", None), ("validation_split", None))
    )
    if True in shuffles and False in shuffles:
        return "only one of the two calls shuffles the files before it splits them"
    if all(each is True for each in shuffles) and all(type(each) is int for each in seeds):
        if seeds[0] != seeds[1]:
            return "the two calls shuffle the files with different seeds"
    left_out, taken = shares
    if isinstance(left_out, float) and isinstance(taken, float) and left_out < taken:
        return "its validation_split is larger than the share that training leaves out"
    return ""
