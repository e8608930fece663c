"""Finds the code that trains or evaluates a model. It gets most of the step budget."""

from __future__ import annotations

import re

from flake8_mlbugs.source.modules import SourceModule

_DRIVING_CALL = re.compile(
    r"\.(?:backward|step|fit|fit_transform|predict|eval|train|apply_gradients|load_state_dict|train_on_batch)\("
)
_DRIVING_WORDS = (
    *("__main__", "_test_split(", "random_split(", "def training_step(", "def compute_loss("),
    *("GradientTape(", "num_parallel_calls", "crossentropy", "Crossentropy(", "cross_val_", "no_grad("),
)


def driving_lines(module: SourceModule) -> list[int]:
    """The numbers of the lines that train or evaluate, in order. Examples in docstrings do not count."""
    source = module.source
    places = [match.start() for match in _DRIVING_CALL.finditer(source)]
    for word in _DRIVING_WORDS:
        place = -1
        while (place := source.find(word, place + 1)) >= 0:
            places.append(place)
    lines = []
    line, quotes, start = 1, 0, 0
    for place in sorted(places):
        line += source.count("\n", start, place)
        quotes += source.count('"""', start, place)
        start = place
        if quotes % 2 == 0:
            lines.append(line)
    return lines
