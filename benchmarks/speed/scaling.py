"""What ten times the files, functions, branches, notebook cells or configs costs, without start-up.

Each generated project ends in a real bug, so the table also shows whether the analysis got that far.
"""

from __future__ import annotations

import json
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

from benchmarks.common import print_table

SETUP = """\
import torch
from torch import nn
from settings import args, loader
model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 2))
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
"""
FORWARD = "for x, y in loader:\n    loss = criterion(model(x), y)\n"
UPDATE = "    loss.backward()\n    optimizer.step()\n"
CORRECT_LOOP = FORWARD + "    optimizer.zero_grad()\n" + UPDATE
BUG = "MLB001"


def files(count: int) -> dict[str, str]:
    scripts = {f"train_{number}.py": SETUP + CORRECT_LOOP for number in range(count - 1)}
    return {**scripts, "main.py": SETUP + FORWARD + UPDATE}


def functions(count: int) -> dict[str, str]:
    body = "".join(f"    {line}\n" for line in CORRECT_LOOP.splitlines())
    stages = (f"def stage_{number}(model, optimizer):\n{body}" for number in range(count))
    calls = (f"stage_{number}(model, optimizer)\n" for number in range(count))
    return {"main.py": "".join([SETUP, *stages, *calls, FORWARD, UPDATE])}


def entry_points(count: int) -> dict[str, str]:
    """Training functions that nothing calls, each with its own model. Only the last has the bug."""
    imports, own = SETUP.splitlines()[:3], SETUP.splitlines()[3:]
    loops = [CORRECT_LOOP] * (count - 1) + [FORWARD + UPDATE]
    bodies = ("".join(f"    {line}\n" for line in [*own, *loop.splitlines()]) for loop in loops)
    trainers = (f"def train_{number}():\n{body}" for number, body in enumerate(bodies))
    return {"main.py": "\n".join([*imports, *trainers])}


def branches(count: int) -> dict[str, str]:
    terms = (f"    if args.term_{n}:\n        loss = loss + model(x).abs().mean()\n" for n in range(count))
    return {"main.py": "".join([SETUP, FORWARD, *terms, UPDATE])}


def optimizers(count: int) -> dict[str, str]:
    """One loop, in which a setting picks the network and the optimizer that are trained."""
    built = (
        f"net_{n} = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Dropout(), nn.Linear(8, 2))\n"
        f"optimizer_{n} = torch.optim.SGD(net_{n}.parameters(), lr=0.1)\n"
        for n in range(count)
    )
    updates = (
        f"    if args.algorithm == {n}:\n        optimizer_{n}.zero_grad()\n"
        f"        criterion(net_{n}(x), y).backward()\n"
        f"        nn.utils.clip_grad_norm_(net_{n}.parameters(), 1.0)\n        optimizer_{n}.step()\n"
        for n in range(count)
    )
    return {"main.py": "".join([SETUP, *built, "for x, y in loader:\n", *updates, FORWARD, UPDATE])}


def cells(count: int) -> dict[str, str]:
    cell: dict[str, object] = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    sources = [SETUP, *[CORRECT_LOOP] * count, FORWARD + UPDATE]
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": {}}
    return {"main.ipynb": json.dumps({**notebook, "cells": [{**cell, "source": text} for text in sources]})}


def configs(count: int) -> dict[str, str]:
    """A Hydra group with this many models."""
    net = "from torch import nn\nclass Net(nn.Linear):\n    pass\n"
    body = (
        "model = hydra.utils.instantiate(cfg.model)\n" + SETUP.split("\n", 4)[4] + FORWARD + UPDATE
    ).splitlines()
    main = "import hydra\n" + "".join(SETUP.splitlines(keepends=True)[:3])
    main += '@hydra.main(config_path="conf", config_name="train")\ndef main(cfg):\n'
    main += "".join(f"    {line}\n" for line in body) + "main()\n"
    models = {
        f"conf/model/m{number}.yaml": f"_target_: net.Net\nin_features: 8\nout_features: {number + 2}\n"
        for number in range(count)
    }
    return {**models, "conf/train.yaml": "defaults:\n  - model: m0\n", "net.py": net, "main.py": main}


def measure(project: dict[str, str]) -> tuple[float, str]:
    """The CPU milliseconds of `mlbugs check` in this process, and the codes that it reports."""
    from flake8_mlbugs.cli.main import main
    from flake8_mlbugs.collector import tune_own_process

    tune_own_process()

    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        Path(root, ".git").mkdir()
        for name, source in project.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(source, encoding="utf-8")
        arguments = ["check", "--isolated", "-j1", "--output-format=json", root]
        start = time.process_time()
        with redirect_stdout(output):
            main(arguments)
        elapsed = time.process_time() - start
        output.seek(0)
        return 1000 * elapsed, " ".join(sorted({item["code"] for item in json.load(output)})) or "nothing"


def show_scaling(size: int, repeat: int) -> None:
    rows = []
    for generate in (files, functions, entry_points, branches, optimizers, cells, configs):
        measure(generate(1))
        small, large = (min(measure(generate(count)) for _ in range(repeat)) for count in (size, 10 * size))
        growth = f"{large[0] / small[0]:.1f}"
        rows.append((generate.__name__, f"{small[0]:.1f}", f"{large[0]:.1f}", growth, large[1]))
    print_table(("Grows in", f"{size}, ms", f"{10 * size}, ms", "Ratio", f"Reports (should be {BUG})"), rows)
