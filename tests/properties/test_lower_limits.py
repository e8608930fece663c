"""Lowering a limit never adds a finding, and a finding that it removes leaves a gap."""

import pytest
from helpers.fixtures import programs
from helpers.variants import as_written, judge, sample, trees_of

from flake8_mlbugs.core.flow import limits

LOWERED = {
    "depth-1": {"DEPTH": 1},
    "depth-2": {"DEPTH": 2},
    "steps": {"RUN_STEPS": 30, "SIDE_STEPS": 8},
    "file-steps": {"FILE_STEPS": 20, "SIDE_STEPS": 20},
    "repeats": {"REPEATS": 1, "DETAIL_STEPS": 0},
    "outlook": {"OUTLOOK": 1},
    "chain": {"CHAIN": 3},
    "looks": {"LOOKS": 20},
    "choices": {"ALTERNATIVES": 1, "CANDIDATES": 0, "STAR_IMPORTS": 0, "SCRIPTS": 0},
}
"""Low enough for programs as short as the fixtures to meet them."""
CASES = [(program, lowered) for program in programs() for lowered in LOWERED]


def test_every_limit_is_lowered():
    assert {name for each in LOWERED.values() for name in each} == set(filter(str.isupper, vars(limits)))


@pytest.mark.parametrize(
    ("program", "lowered"), sample(CASES, 150), ids=lambda each: getattr(each, "label", each)
)
def test_a_lower_limit(program, lowered, monkeypatch):
    before = as_written(program)
    for name, value in LOWERED[lowered].items():
        monkeypatch.setattr(limits, name, value)
    after = judge(program, trees_of(program))
    assert not after.found - before.found, "added"
    assert not {each for each in before.found - after.found if each[0] not in after.files_with_gaps}, "lost"
