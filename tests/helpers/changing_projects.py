"""Small projects, with the texts that each file may have. None is a file that is not there."""

TORCH = "import torch\nfrom torch import nn\n"


def network(name, head="", base="nn.Module"):
    return [
        f"{TORCH}{head}class {name}({base}):\n    def __init__(self):\n        super().__init__()\n"
        f"        self.out = nn.Linear(4, 2)\n    def forward(self, x):\n        return {result}\n"
        for result in ("self.out(x)", "self.out(x).softmax(1)")
    ]


def script(imports, model):
    return f"{TORCH}{imports}\nnn.CrossEntropyLoss()({model}(x), y)\n"


def caller(clear):
    return (
        f"{TORCH}from steps import update\nnet = nn.Linear(4, 2)\no = torch.optim.SGD(net.parameters())\n"
        f"for x, y in batches:\n    {clear}\n    update(net, o, x, y)\n"
    )


def subclass(activation):
    return (
        f"{TORCH}from base import Solver\nclass Mine(Solver):\n"
        f"    def predict(self, x):\n        return nn.Linear(4, 2)(x){activation}\n"
    )


IMPORTS = {
    "net.py": [None, *network("Net")],
    "net/__init__.py": [None, None, *network("Net")],
    "lib/__init__.py": [None, "", "from .blocks import *", "from net import Net"],
    "lib/blocks.py": [None, *network("Net"), "from .deep.core import Net"],
    "lib/deep/core.py": [None, *network("Net")],
    "train.py": [script("from net import Net", "Net()"), script("import lib", "lib.Net()")],
    "runs/far.py": [script("from net import Net", "Net()"), script("from lib.blocks import Net", "Net()")],
    "runs/net.py": [None, None, *network("Net")],
    "runs/path.py": [script("import sys\nsys.path.insert(0, 'lib/deep')\nfrom core import Net", "Net()")],
}
CALLERS = {
    "steps.py": [
        f"{TORCH}def update(net, o, x, y):\n"
        "    nn.functional.cross_entropy(net(x), y).backward()\n    o.step()\n"
    ],
    "main.py": [None, TORCH, caller("pass"), caller("o.zero_grad()")],
    "base.py": [
        f"{TORCH}class Solver:\n    def predict(self, x):\n        raise NotImplementedError\n"
        "    def loss(self, x, y):\n        return nn.functional.cross_entropy(self.predict(x), y)\n"
    ],
    "mine.py": [None, TORCH, subclass(""), subclass(".softmax(1)")],
}
TABLES = {
    "table.py": ["NETS = {}\ndef add(cls):\n    NETS[cls.__name__] = cls\n    return cls\n"],
    "zoo/one.py": [None, *network("One"), *network("One", "from table import add\n@add\n")],
    "zoo/two.py": [None, *(f"{each}from table import NETS\nNETS['Two'] = Two\n" for each in network("Two"))],
    "pick.py": [script("from table import NETS", "NETS[name]()")],
}
REGISTRIES = {
    "catalog.py": ["from fvcore.common.registry import Registry\nNETS = Registry('nets')\n"],
    "arch/wide.py": [
        None,
        *network("Wide"),
        *network("Wide", "from catalog import NETS\n@NETS.register()\n"),
    ],
    "build.py": [script("from catalog import NETS", "NETS.get(name)()")],
    "plugins/tall.py": [None, *network("Net")],
    "load.py": [script("import importlib", "importlib.import_module('plugins.' + name).Net()")],
}
CONFIGS = {
    "conf/config.yaml": [None, "defaults:\n  - model: small\n", "model:\n  _target_: parts.big.Big\n"],
    "conf/model/small.yaml": [None, "_target_: parts.small.Small\n", "_target_: parts.big.Big\n"],
    "parts/small.py": network("Small"),
    "parts/big.py": [None, *network("Big")],
    "app.py": [
        f"{TORCH}import hydra\n@hydra.main(config_path='conf', config_name='config')\ndef main(cfg):\n"
        "    nn.CrossEntropyLoss()(hydra.utils.instantiate(cfg.model)(x), y)\nmain()\n"
    ],
}
PROJECTS = {
    "imports": IMPORTS,
    "callers": CALLERS,
    "tables": TABLES,
    "registries": REGISTRIES,
    "configs": CONFIGS,
}
