"""Generated chains of operations, run on the real libraries and through the analysis.

Set SHAPE_EXAMPLES for a longer search.
"""

import math
import os
import warnings
from collections import Counter

import pytest
from helpers.shapes import listing_of
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from shape_steps import LAYERS, NUMPY, SHARED, TORCH, fill, steps

EINOPS = "from einops import rearrange, reduce, repeat"
PYTORCH = f"import torch, torch as xp, torch.nn.functional as F; from torch import nn; {EINOPS}"
DISTRIBUTIONS = "from torch.distributions import Categorical, Normal"
LIBRARIES = {
    "torch": (f"{PYTORCH}; {DISTRIBUTIONS}", steps(SHARED, TORCH), 0, 150),
    "layers": (PYTORCH, steps(LAYERS), 2, 100),
    "numpy": (f"import numpy as xp; {EINOPS}", steps(SHARED, NUMPY), 0, 100),
    "jax": (f"import jax.numpy as xp; {EINOPS}", steps(SHARED, NUMPY), 0, 15),
}
LENGTH = 8
MAX_ELEMENTS = 20_000


def run_chain(draw, header, templates, start):
    """The lines, and for each its real shape. A line that raises has None, and leaves `x` as it was."""
    namespace, lines, shapes = {}, [], []
    exec(header, namespace)
    step, picker = f"xp.ones({start})", draw(st.randoms(use_true_random=True))
    while len(lines) <= LENGTH:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                result = eval(step, namespace)
        except Exception:
            result = None
        # What a mask selects, or a single number, would leave little for the later steps to check.
        goes_on = result is not None and 1 < math.prod(result.shape) < MAX_ELEMENTS and step != "x[x > 0]"
        goes_on = goes_on or not lines
        if goes_on:
            namespace["x"] = result
        lines.append(f"{'x' if goes_on else 'dropped'} = {step}")
        shapes.append(None if result is None else tuple(result.shape))
        step = fill(draw, picker.choice(templates), tuple(namespace["x"].shape))
    return lines, shapes


def agrees(inferred, real, batch):
    if inferred[:1] == ("...",):
        inferred = inferred[1:]
        real = real[max(0, len(real) - len(inferred)) :]
    sizes = [eval(each, {"batch": batch, "N": None}) if isinstance(each, str) else each for each in inferred]
    return len(sizes) == len(real) and all(
        size in (None, each) for size, each in zip(sizes, real, strict=True)
    )


def compare(source, shapes, batch, tally):
    """The chain's lines are the last of `source`."""
    listing, first = listing_of(source), source.count("\n") + 2 - len(shapes)
    inferred = {each.location.row - first: each.shapes[0] for each in listing.assignments}
    refused = {each.location.row - first for each in listing.clashes}
    for place, real in enumerate(shapes):
        found = inferred.get(place)
        if real is None:
            tally.update(raised=1, reported=place in refused)
            continue
        assert place not in refused, f"MLB012 on a line that runs:\n{source}\n{listing.clashes}"
        assert found is None or agrees(found, real, batch), f"{found} for {real} in step {place}:\n{source}"
        tally.update(ran=1, known=found is not None and None not in found and "..." not in found)


@pytest.mark.parametrize("library", LIBRARIES)
def test_inferred_shapes_are_never_wrong_and_mostly_known(library):
    header, templates, least_rank, examples = LIBRARIES[library]
    concrete, symbolic, unseen = Counter(), Counter(), Counter()

    @settings(
        max_examples=int(os.environ.get("SHAPE_EXAMPLES", examples)),
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.data(), st.lists(st.integers(1, 8), min_size=least_rank, max_size=4).map(tuple))
    def check(data, start):
        lines, shapes = run_chain(data.draw, header, templates, start)
        compare("\n".join([header, *lines]), shapes, 0, concrete)
        if start and start[0] > 1:
            body = "".join(f"\n    {line}" for line in lines[1:])
            named = f"x = xp.ones((batch, *{start[1:]}))"
            compare(f"{header}\ndef chain(batch: int):\n    {named}{body}", shapes, start[0], symbolic)
            compare(f"{header}\ndef chain(y):\n    x = xp.exp(y){body}", shapes, start[0], unseen)

    check()
    print(
        f"{library}: concrete {dict(concrete)}, symbolic batch {dict(symbolic)}, unknown input {dict(unseen)}"
    )
    assert concrete["known"] > 0.6 * concrete["ran"]
    assert symbolic["known"] > 0.6 * symbolic["ran"]
    assert concrete["reported"] > 0.4 * concrete["raised"]
