"""The checklist says "in place" only of what it saw the run do."""

import pytest
from helpers import write_project
from helpers.command import mlbugs

TORCH = """
import torch
from torch.utils.data import DataLoader
{before}
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr={lr})
train_loader = DataLoader(rows)
for x, y in train_loader:
    optimizer.zero_grad()
    with {context}:
        loss = torch.nn.functional.mse_loss(model(x), y)
    loss.backward()
    {between}
    optimizer.step()
{after}
"""
SKLEARN = """
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score, train_test_split
X_train, X_val, y_train, y_val = train_test_split(X, y, random_state={seed})
model = Ridge().fit({fit})
{after}
"""
KERAS = "import keras\nmodel = keras.Sequential([keras.layers.Dense(1)])\nmodel.fit(X, y, {})"
FROM_CONFIG = "if cfg.seed is not None:\n    torch.manual_seed(cfg.seed)"
OPTION = "parser.add_argument('--seed'{})\ntorch.manual_seed(args.seed)"
EVALUATE = (
    "val_loader = DataLoader({})\nwith torch.no_grad():\n    for x, y in val_loader:\n        print(model(x))"
)
MNIST = "from torchvision.datasets import MNIST\nrows = MNIST('data', train=True, transform=a)"
CLIP = "torch.nn.utils.clip_grad_norm_(model.parameters(), {})"


def script(before="", lr="args.lr", context="timer()", between="pass", after=""):
    return {"train.py": TORCH.format(before=before, lr=lr, context=context, between=between, after=after)}


def fitted(fit="X_train, y_train", after="", seed=0):
    return {"train.py": SKLEARN.format(fit=fit, after=after, seed=seed)}


SAVE = "torch.save({'model': model.state_dict(), 'optimizer': optimizer.state_dict()}, path)"
RESUME = "optimizer.load_state_dict(torch.load(path)['optimizer'])"
TRAINER = """
from transformers import Trainer, TrainingArguments
Trainer(model, TrainingArguments('out'{}), train_dataset=rows).train({})
"""

EARNED = [
    ("checkpoints", script(between=SAVE)),
    ("checkpoints", {"train.py": KERAS.format("callbacks=[keras.callbacks.ModelCheckpoint(path)]")}),
    ("checkpoints", {"train.py": TRAINER.format("", "")}),
    ("resuming", script(context=RESUME)),
    ("resuming", {"train.py": TRAINER.format("", "resume_from_checkpoint=args.resume")}),
    ("seeds", script("torch.manual_seed(0)")),
    ("seeds", script("torch.manual_seed(0)") | {"conf.yaml": "seed: null"}),
    (
        "seeds",
        script("from util import fix\nfix(1)")
        | {"util.py": "import torch\ndef fix(n):\n    torch.manual_seed(n)"},
    ),
    ("seeds", script(FROM_CONFIG) | {"conf.yaml": "seed: 0\ndata:\n  seed: ${seed}"}),
    ("seeds", script(OPTION.format(", default=0"))),
    ("seeds", script("class Args:\n    seed: int = 1\nargs = cli(Args)\ntorch.manual_seed(args.seed)")),
    ("seeds", fitted()),
    ("validation", script(after=EVALUATE.format("others"))),
    ("validation", script(MNIST, after=EVALUATE.format("MNIST('data', train=False)"))),
    ("validation", fitted(after="model.score(X_val, y_val)\nmodel.fit(X, y)")),
    ("validation", fitted(after="cross_val_score(model, X, y)")),
    ("validation", {"train.py": KERAS.format("validation_data=(A, b)")}),
    ("validation", {"train.py": KERAS.format("validation_split=0.1")}),
    ("hyperparameters", script("cfg = yaml.safe_load(f)", lr="cfg['lr']") | {"conf.yaml": "lr: 1"}),
    ("tracking", script("import wandb\nwandb.init()")),
    ("saving", script(after="def keep():\n    torch.save(model.state_dict(), path)\nkeep()")),
    ("tests", script() | {"test_a.py": "import pytest\ndef test_a():\n    assert f()"}),
    ("mixed-precision", script(context="torch.autocast('cuda', dtype=torch.bfloat16)")),
    ("gradient-clipping", script(between=CLIP.format(1))),
]
UNEARNED = [
    ("checkpoints", script(after=SAVE)),
    ("checkpoints", {"train.py": TRAINER.format(", save_strategy='no'", "")}),
    ("resuming", script(after=f"def resume():\n    {RESUME}")),
    ("resuming", {"train.py": TRAINER.format("", "resume_from_checkpoint=None")}),
    *(
        ("seeds", script(FROM_CONFIG) | {"conf.yaml": text})
        for text in ("seed: null", "seed: NULL", "seed:", "seed: -1", "seed: false", "num_seeds: 3", "a: 1")
    ),
    ("seeds", script(FROM_CONFIG) | {"conf.json": '{"seed": null}'}),
    ("seeds", script(FROM_CONFIG) | {"conf/a.yaml": "seed: null", "conf/experiment/b.yaml": "seed: 1"}),
    ("seeds", script() | {"conf.yaml": "seed: 1"}),
    ("seeds", script(OPTION.format(""))),
    ("seeds", script(OPTION.format(", default=-1"))),
    ("seeds", script("parser.add_argument('--seed', default=0)")),
    ("seeds", script("import time\ntorch.manual_seed(int(time.time()))") | {"conf.yaml": "seed: 1"}),
    ("seeds", script("import time\ntorch.manual_seed(0)\ntorch.manual_seed(time.time_ns())")),
    ("seeds", script("def fix():\n    torch.manual_seed(0)")),
    ("seeds", script(after="torch.manual_seed(0)")),
    ("seeds", script("torch.cuda.manual_seed(0)")),
    ("seeds", script("import random\nrandom.seed(0)  # noqa: MLB820")),
    ("seeds", script("print(seed)") | {"plot.py": "import torch\ntorch.manual_seed(0)"}),
    ("seeds", script("torch.manual_seed(0)") | {"b.py": script("print(seed)")["train.py"]}),
    ("seeds", fitted(seed=None)),
    ("validation", script(after=EVALUATE.format("rows"))),
    ("validation", script(after=EVALUATE.replace("DataLoader({})", "train_loader"))),
    ("validation", script(MNIST, after=EVALUATE.format("MNIST('data', train=True, transform=b)"))),
    ("validation", fitted()),
    ("validation", fitted(after="model.score(X_train, y_train)")),
    ("validation", fitted("X, y", "model.score(X_val, y_val)  # noqa")),
    ("validation", fitted("X, y", "X_test = X[:9]\nmodel.predict(X_test)")),
    ("validation", {"train.py": KERAS.format("validation_data=(X, y))  # noqa (")}),
    ("validation", {"train.py": KERAS.format("validation_split=0.0")}),
    ("hyperparameters", script("cfg = yaml.safe_load(f)", lr=0.1) | {"conf.yaml": "lr: 1"}),
    ("hyperparameters", script(lr="RATE") | {"old.json": '{"lr": 1}'}),
    ("tracking", script("import wandb\nwandb.login()")),
    ("tracking", script("import wandb\nwandb.init(mode='disabled')\nwandb.log({})")),
    ("tracking", script("import mlflow\nmlflow.pytorch.load_model(uri)")),
    ("tracking", script() | {"conf/logger/a.yaml": "_target_: lightning.pytorch.loggers.WandbLogger"}),
    ("saving", script(after="torch.save(x, path)")),
    ("saving", script(after="tokenizer.save_pretrained(path)")),
    ("saving", script(after="def keep():\n    torch.save(model.state_dict(), path)")),
    ("tests", script() | {"test_a.py": "import pytest\ndef test_a():\n    pass"}),
    ("mixed-precision", script(context="torch.autocast('cuda', enabled=args.amp)")),
    ("mixed-precision", script(context="torch.autocast('cuda', dtype=torch.float32)")),
    ("gradient-clipping", script(between=CLIP.format("float('inf')"))),
    ("gradient-clipping", script(between="if args.clip:\n        " + CLIP.format(1))),
    ("gradient-clipping", script(after="    " + CLIP.format(1))),
]


def item(tmp_path, name, files, *arguments):
    report = mlbugs("review", "--output-format=json", *arguments, cwd=write_project(tmp_path, files)).json()
    assert report["inventory"]["training_scripts"]
    return next((each for each in report["checklist"] if each["name"] == name), {"status": "not listed"})


@pytest.mark.parametrize(("name", "files"), EARNED)
def test_earned(tmp_path, name, files):
    assert item(tmp_path, name, files)["status"] == "in-place"


@pytest.mark.parametrize(("name", "files"), UNEARNED)
def test_unearned(tmp_path, name, files):
    assert item(tmp_path, name, files)["status"] != "in-place"


def test_a_seed_with_no_value_is_named(tmp_path):
    found = item(tmp_path, "seeds", script(FROM_CONFIG) | {"conf.yaml": "a: 1\nseed: null"})
    assert (found["status"], found["detail"], found["line"]) == (
        "unknown",
        "conf.yaml: the seed has no value",
        2,
    )


def test_turning_a_rule_off_earns_nothing(tmp_path):
    files = script("parser.add_argument('--epochs')", lr=0.1)
    assert item(tmp_path, "hyperparameters", files, "--ignore=MLB822")["status"] == "unknown"


def test_resuming_is_listed_for_a_network_alone(tmp_path):
    assert item(tmp_path / "a", "resuming", script())["status"] == "unknown"
    assert item(tmp_path / "b", "resuming", fitted())["status"] == "not listed"
