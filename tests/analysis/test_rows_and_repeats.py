"""Lists that are multiplied, sampled and transposed keep what is known of their items."""

import pytest
from helpers import clean, codes, lint

PRELUDE = """
import random
import torch
import torch.nn.functional as F

raw = torch.randn(4, 3)
soft = raw.softmax(1)
"""


def loss_of(name):
    return f"\nF.cross_entropy({name}, target)"


@pytest.mark.parametrize(("name", "expected"), [("chances", ["MLB020"]), ("scores", [])])
def test_sampled_rows_keep_their_columns_apart(name, expected):
    source = clean(f"""{PRELUDE}
rows = []
for step in range(100):
    rows.append((raw, raw, soft, raw, raw))
a, scores, chances, d, e = map(lambda column: column[0], zip(*random.sample(rows, 8)))
""")
    assert codes(lint(source + loss_of(name))) == expected


def test_a_list_times_an_annotated_count_is_a_list():
    source = clean(
        f"{PRELUDE}\ndef run(count: int, target):\n    F.cross_entropy(([soft] * count)[0], target)"
    )
    assert codes(lint(source)) == ["MLB020"]


@pytest.mark.parametrize(("name", "expected"), [("chances", ["MLB020"]), ("scores", [])])
def test_the_fields_of_a_batch_are_converted_one_by_one(name, expected):
    source = clean(f"{PRELUDE}\na, scores, chances, d, e = (x.float() for x in (raw, raw, soft, raw, raw))")
    assert codes(lint(source + loss_of(name))) == expected
