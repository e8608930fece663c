"""A generator that trains or switches modes takes turns with the loop that consumes it."""

import pytest
from helpers import codes, lint

SETUP = """\
import torch
from torch import nn
from tqdm import tqdm
model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Dropout(0.5), nn.Linear(8, 2))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
criterion = nn.CrossEntropyLoss()
"""
CONSUMERS = [
    "for x, y in updates():",
    "for number, (x, y) in enumerate(tqdm(updates())):",
    "stream = updates()\nfor x, y in stream:",
    "class Run:\n    def __iter__(self):\n        yield from updates()\nfor x, y in Run():",
]


def program(before, after, consumer):
    generator = (
        f"def updates():\n    for batch in loader:\n        {before}\n        yield batch\n        {after}\n"
    )
    return f"{SETUP}{generator}{consumer}\n    criterion(model(x), y).backward()\n"


@pytest.mark.parametrize("consumer", CONSUMERS)
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("optimizer.zero_grad()", "optimizer.step()", []),
        ("pass", "optimizer.step()", ["MLB001"]),
        ("pass", "optimizer.zero_grad(); optimizer.step()", ["MLB002"]),
    ],
)
def test_the_consumer_runs_at_the_yield(consumer, before, after, expected):
    assert codes(lint(program(before, after, consumer))) == expected


def test_the_order_is_unknown_when_items_are_drawn_by_hand():
    consumer = "stream = updates()\nfor _ in range(9):\n    x, y = next(stream)"
    assert codes(lint(program("optimizer.zero_grad()", "optimizer.step()", consumer))) == []


@pytest.mark.parametrize("leave", ["break", "continue", "raise SystemExit"])
def test_the_consumer_may_leave_early(leave):
    source = program("pass", "optimizer.step()", CONSUMERS[0]) + f"    if x.sum() > 9:\n        {leave}\n"
    assert codes(lint(source + "torch.zeros(2, 3) @ torch.zeros(4, 5)\n")) == ["MLB001", "MLB012"]
