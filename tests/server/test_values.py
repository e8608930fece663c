"""What a hover knows of a value."""

import pytest
from helpers.editor import position_of

from flake8_mlbugs.inspection.values import Values
from flake8_mlbugs.session import Session

PROGRAM = """\
import torch, acme, pandas
from torch import nn
from sklearn.model_selection import train_test_split

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.out = nn.Linear(4, 2)
    def forward(self, batch):
        return self.out(batch)

model = Net()
logits = model(torch.zeros(8, 4))
probabilities = logits.softmax(1)
either = logits.sigmoid() if acme.flag else acme.other
model.eval()
second = model(torch.zeros(3, 4))
if acme.flag:
    model.train()
mixed = model
acme.prepare(model)
handed_on = model

features = torch.randn(100, 4)
first, rest = train_test_split(features)
part, x_test = train_test_split(rest)
scaled = first * 2
train_loss = features.mean(1)
x_val = first[:10]
test_frame = pandas.read_csv(acme.path)

def evaluate(network):
    return network
"""


@pytest.fixture(scope="module")
def values(tmp_path_factory):
    session, path = Session(), str(tmp_path_factory.mktemp("values") / "a.py")
    return Values(session.project(PROGRAM, path), session.models, path)


@pytest.mark.parametrize(
    ("word", "topic", "answers"),
    [
        ("logits =", "shape", ["[8, 2]"]),
        ("batch):", "shape", ["[8, 4] | [3, 4]"]),
        ("logits.softmax", "holds", ["raw scores, or logits (line 8)"]),
        ("probabilities", "holds", ["probabilities, from softmax (line 14)"]),
        ("either", "holds", ["on some paths, probabilities, from sigmoid (line 15)"]),
        ("features =", "holds", None),
        ("model(torch.zeros(8", "mode", ["train, as built (line 12)"]),
        ("model(torch.zeros(3", "mode", ["eval (line 16)"]),
        ("out(batch)", "mode", ["train, as built (line 8)", "eval (line 16)"]),
        ("mixed", "mode", ["eval (line 16) or train (line 19)"]),
        ("handed_on", "mode", None),
        ("network\n", "mode", None),
        ("features =", "rows", None),
        ("scaled", "rows", ["training, from train_test_split (line 25)"]),
        ("part", "rows", ["held-out, from train_test_split (line 25)"]),
        ("x_test", "rows", ["test, from train_test_split (line 26)"]),
        ("x_val", "rows", ["training, from train_test_split (line 25), though named as validation"]),
        ("test_frame", "rows", ["test, a guess from a name"]),
        ("train_loss", "rows", None),
    ],
)
def test_what_is_known(values, word, topic, answers):
    at = position_of(PROGRAM, word)
    known = values.known_at(at["line"] + 1, at["character"] + 1)
    assert (known.answers.get(topic) if known else None) == answers
