"""A fix is offered only where its conditions are known to hold, and is safe only if it changes no result.

Each program gets the fix. With one change it gets the same finding, and no fix or no safe one.
"""

import pytest
from helpers import clean, lint

from flake8_mlbugs.files.document import apply_edits

HEAD = """\
import copy
import jax
import jax.numpy as jnp
import keras
import numpy as np
import tensorflow as tf
import torch
import torch.nn.functional as F
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from tensorflow.keras import backend as K
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
import unseen
model = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Dropout(), nn.Linear(4, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.1)
"""
PROGRAMS = {
    "MLB001": """
        for i, x in enumerate(loader):
            model(x).sum().backward()
            if i % 4 == 0:
                opt.step()
                pass
    """,
    "MLB009": """
        scaler = torch.amp.GradScaler()
        for i, x in enumerate(loader):
            scaler.scale(model(x).sum()).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            if True:
                scaler.step(opt)
                scaler.update()
                opt.zero_grad()
    """,
    "MLB015": """
        policy = nn.Sequential(nn.Linear(4, 3), nn.Softmax(dim=0))
        policy(torch.randn(32, 4))
        pass
    """,
    "MLB016": """
        batch_size, lstm = 32, nn.LSTM(8, 16)
        lstm(torch.randn(batch_size, 50, 8))
        pass
    """,
    "MLB022": """
        criterion = nn.BCELoss()
        criterion(model(x), y)
        pass
    """,
    "MLB025": "p = tf.math.log(tf.nn.softmax(scores))",
    "MLB033": """
        def shift(h):
            h += 1
            return h
        out = torch.sigmoid(model(x))
        shift(out)
        out.sum().backward()
    """,
    "MLB034": """
        total = 0
        for x in loader:
            loss = model(x).sum()
            loss.backward()
            total += loss
    """,
    "MLB037": """
        model.requires_grad = False
        pass
    """,
    "MLB038": """
        weights = torch.ones(3)
        def scaled(out, weights):
            weights.clamp(min=0.1)
            return out * weights
        scaled(x, weights)
    """,
    "MLB040": """
        with torch.no_grad():
            hits = [model(x).argmax(1) == y for x, y in test_loader for net in [model]]
    """,
    "MLB042": """
        model.eval()
        for x, y in test_loader:
            out = model(x)
            print((out.argmax(1) == y).sum().item())
    """,
    "MLB044": """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                layers = [nn.Linear(4, 4), nn.Linear(4, 4)]
                self.layers = layers
                pass
            def forward(self, x):
                return [layer(x) for layer in self.layers]
    """,
    "MLB048": """
        schedule = torch.optim.lr_scheduler.StepLR(opt, 1)
        schedule.step
    """,
    "MLB049": """
        def train(model):
            for epoch in range(10):
                score = train_and_validate(model)
                if score > best_score:
                    best_score, best_state = score, model.state_dict()
            torch.save(best_state, "best.pt")
    """,
    "MLB051": """
        X_train, X_test, y_train, y_test = train_test_split(X, y)
        scaler = StandardScaler()
        X_train = scaler.fit_transform(X_train)
        pass
        Ridge().fit(X_train, y_train).score(scaler.fit_transform(X_test), y_test)
    """,
    "MLB067": "train_loader = DataLoader(TensorDataset(x, y), batch_size=8, shuffle=False)",
    "MLB068": """
        val_loader = DataLoader(val_set, batch_size=64, drop_last=True)
        for x, y in val_loader:
            model(x)
    """,
    "MLB071": """
        weights = model.parameters()
        pass
        torch.optim.SGD(weights, lr=0.1)
        nn.utils.clip_grad_norm_(weights, 1.0)
    """,
    "MLB084": """
        def decide(scores):
            return scores > 0.5
        logits = model(x)
        F.binary_cross_entropy_with_logits(logits, y)
        decide(logits)
        pass
    """,
    "MLB101": """
        mask = jnp.zeros(8)
        def mark(mask):
            mask[0] = 1.0
            return mask
        mark(mask)
        pass
    """,
    "MLB105": "jnp.mean([jnp.ones(2), jnp.ones(2)])",
    "MLB108": """
        mask = jnp.zeros(8)
        def mark(mask):
            mask.at[0].set(1.0)
            return mask
        print(mark(mask))
    """,
    "MLB201": """
        net = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1)])
        net.compile(loss=keras.losses.BinaryCrossentropy(), metrics=[])
        pass
    """,
}
WITHOUT_A_FIX = [
    ("MLB001", "pass", "print(model[0].weight.grad.norm())"),
    ("MLB001", "pass", "torch.optim.Adam(model.parameters()).step()"),
    ("MLB001", "opt.step()", "ready and opt.step()"),
    ("MLB009", "if True", "if i % 4 == 0"),
    ("MLB015", "pass", "policy(torch.randn(4))"),
    ("MLB016", "pass", "lstm(torch.randn(50, batch_size, 8))"),
    ("MLB016", "50, 8))", "50, 8), state)"),
    ("MLB022", "pass", "unseen.validate(criterion)"),
    ("MLB025", "tf.math.log(tf.nn.softmax", "K.log(K.softmax"),
    ("MLB025", "tf.math.log", "np.log"),
    ("MLB033", "return h", "print(h)"),
    ("MLB037", "pass", "print(model.requires_grad)"),
    ("MLB037", "pass", "model(x).sum().backward()"),
    ("MLB037", "model.requires_grad =", "unseen.config().require_grad ="),
    ("MLB038", "def scaled(out, weights)", "def scaled(out, _)"),
    ("MLB038", "clamp(min=0.1)", "unsqueeze(0)"),
    ("MLB038", "clamp(min=0.1)", "long()"),
    ("MLB038", "ones(3)", "ones(3, requires_grad=True)"),
    ("MLB040", "[model(x)", "[net(x)"),
    ("MLB042", "model.eval()", "model.eval()\ntorch = unseen.backend()"),
    (
        "MLB042",
        "model.eval()\nfor x, y in test_loader:",
        "for x, y in test_loader:\n    unseen.attack(model, x)\n    model.eval()",
    ),
    ("MLB044", "in self.layers]", "in self.layers + [torch.sigmoid]]"),
    ("MLB044", "in self.layers]", "in self.layers[1:] * 2]"),
    ("MLB044", "in self.layers]", "in self.layers.copy()]"),
    ("MLB044", "pass", "layers.append(nn.Linear(4, 1))"),
    ("MLB044", "pass", "self.layers.append(torch.relu)"),
    ("MLB044", "[nn.Linear(4, 4), nn.Linear(4, 4)]", "{'train': nn.Linear(4, 4), 'test': nn.Linear(4, 4)}"),
    ("MLB044", "nn.Linear(4, 4)]", "nn.Parameter(torch.ones(4))]"),
    ("MLB048", "StepLR(opt, 1)", "ReduceLROnPlateau(opt)"),
    ("MLB048", "schedule.step", "model.cuda"),
    ("MLB049", "train(model)", "train(model, copy)"),
    ("MLB051", "pass", "y_train = scaler.fit_transform(y_train)"),
    ("MLB051", "X_train = scaler", "if scaling: X_train = scaler"),
    ("MLB051", "fit_transform(X_test)", "fit_transform(X_test[:, :2])"),
    ("MLB067", "TensorDataset(x, y)", "unseen.stream()"),
    ("MLB068", "model(x)", "model(x.view(64, -1))"),
    ("MLB071", "pass", "device = next(weights).device"),
    ("MLB084", "pass", "decide(logits.sigmoid())"),
    ("MLB101", "def mark(mask)", "def mark(_)"),
    ("MLB101", "return mask", "return"),
    ("MLB101", "pass", "mark(np.zeros(8))"),
    ("MLB105", "jnp.ones(2)]", "jnp.ones(3)]"),
    ("MLB108", "def mark(mask)", "def mark(_)"),
    ("MLB201", "[])", "[keras.metrics.AUC()])"),
    ("MLB201", "[])", "['accuracy'])"),
    ("MLB201", "pass", "labels = net.predict(x) > 0.5"),
]
NOT_SAFE = [
    ("MLB042", "out = model(x)", "unseen.perturb(x)\n    out = model(x)"),
    ("MLB042", ".item())", ".item())\n    penalty = weight.pow(2).sum()\npenalty.backward()"),
    ("MLB034", "backward()", "backward(retain_graph=True)"),
    ("MLB042", "print(", "unseen.explain(out)\n    print("),
    ("MLB042", "model.eval()", "model = unseen.load()\nmodel.eval()"),
    ("MLB042", "model.eval()", "model = nn.TransformerEncoderLayer(4, 1)\nmodel.eval()"),
]


def finding_in(code, old="", new=""):
    body = clean(PROGRAMS[code])
    assert old in body
    source = HEAD + body.replace(old, new, 1)
    return next(each for each in lint(source, select=[code]) if each.code == code), source


@pytest.mark.parametrize("code", PROGRAMS)
def test_the_plain_program_gets_its_fix(code):
    assert finding_in(code)[0].fix.safe == (code in ("MLB034", "MLB042"))


@pytest.mark.parametrize(("code", "old", "new"), WITHOUT_A_FIX)
def test_no_fix_where_it_could_break_the_program(code, old, new):
    assert finding_in(code, old, new)[0].fix is None


@pytest.mark.parametrize(("code", "old", "new"), NOT_SAFE)
def test_not_safe_where_the_graph_may_be_wanted(code, old, new):
    assert not finding_in(code, old, new)[0].fix.safe


def test_the_mode_is_switched_where_the_name_is_bound():
    source = HEAD + clean("""
        with torch.no_grad():
            for x, y in test_loader:
                net = model
                hits = net(x).argmax(1) == y
    """)
    [finding] = [each for each in lint(source) if each.code == "MLB040"]
    assert "net = model\n        net.eval()\n" in apply_edits(source, finding.fix.edits)


@pytest.mark.parametrize(
    ("option", "advice"),
    [("shuffle=True", "replace shuffle with sampler="), ("batch_size=8", "pass sampler=")],
)
def test_a_sampler_is_not_advised_beside_shuffle(option, advice):
    source = HEAD + clean(f"""
        model = nn.parallel.DistributedDataParallel(model)
        for x, y in DataLoader(TensorDataset(torch.load("x.pt"), torch.load("y.pt")), {option}):
            F.mse_loss(model(x), y).backward()
    """)
    [finding] = lint(source)
    assert advice in finding.message
