"""A network that is chosen by name is one of a known set."""

import pytest
from helpers.linting import codes, lint
from helpers.projects import clean

NET = """
    import torch
    from torch import nn
    {imports}
    {decorator}
    class {name}(nn.Module):
        def __init__(self, width=8):
            super().__init__()
            self.fc = nn.Linear(width, 2)

        def forward(self, x):
            return {output}
    {after}
"""
TRAIN = """
    import importlib
    import torch
    {imports}

    def main(cfg, loader):
        model = {model}
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for x, y in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
"""
SOFTMAX, LOGITS = "self.fc(x).softmax(dim=1)", "self.fc(x)"
FUNCTIONS = """
    NETS = {}

    def register(key=None):
        def enter(cls):
            if cls.__name__ in NETS:
                raise KeyError(cls)
            NETS[key or cls.__name__] = cls
            return cls
        return enter

    def build(name, **arguments):
        if name not in NETS:
            raise KeyError(name)
        return NETS[name](**arguments)
"""
OWN_CLASS = """
    class Registry:
        def __init__(self):
            self._known = {}

        def register(self, cls):
            self._known[cls.__name__.lower()] = cls
            return cls

        def get(self, name):
            return self._known.get(name)

    NETS = Registry()
    LOSSES = Registry()
"""
CLASS_LEVEL = """
    class Registry:
        tables = {"nets": {}, "tasks": {}}

        @classmethod
        def net(cls, key):
            def enter(net):
                cls.tables["nets"][key] = net
                return net
            return enter

        @classmethod
        def net_class(cls, key):
            return cls.tables["nets"].get(key, None)

    NETS = Registry()
"""
MMENGINE = "from mmengine.registry import Registry\nNETS = Registry('nets')\n"
FVCORE = "from fvcore.common.registry import Registry\nNETS = Registry('nets')\n"


def net(output, name="Net", decorator="", imports="", after=""):
    return clean(NET).format(output=output, name=name, decorator=decorator, imports=imports, after=after)


def found(model, imports, files):
    return codes(lint(clean(TRAIN).format(model=model, imports=imports), files=files))


@pytest.mark.parametrize(("output", "expected"), [(SOFTMAX, ["MLB020"]), (LOGITS, [])])
@pytest.mark.parametrize(
    ("registry", "decorator", "after", "model"),
    [
        (FUNCTIONS, "@register()", "", "build('Net')"),
        (FUNCTIONS, "@register('small')", "", "build(cfg.name, width=4)"),
        (FUNCTIONS, "", "NETS['small'] = Net", "NETS[cfg.name]()"),
        (FUNCTIONS, "", "register('small')(Net)", "NETS.get('small')()"),
        (OWN_CLASS, "@NETS.register", "", "NETS.get(cfg['name'])()"),
        (OWN_CLASS, "", "NETS.register(Net)", "NETS.get('net')()"),
        (CLASS_LEVEL, "@NETS.net('small')", "", "NETS.net_class(cfg.name)()"),
        (MMENGINE, "@NETS.register_module()", "", "NETS.build(dict(type='Net', width=4))"),
        (MMENGINE, "", "NETS.register_module(name='a', module=Net)", "NETS.get('a')()"),
        (FVCORE, "@NETS.register()", "", "NETS.get(cfg.MODEL.NAME)(cfg)"),
    ],
)
def test_a_registry_that_another_module_fills(registry, decorator, after, model, output, expected):
    files = {
        "catalog.py": registry,
        "nets/small.py": net(output, decorator=decorator, imports="from catalog import *", after=after),
    }
    assert found(model, "from catalog import *", files) == expected


@pytest.mark.parametrize(
    ("imports", "decorator", "model"),
    [
        ("from mmseg.registry import MODELS", "@MODELS.register_module()", "MODELS.build({'type': 'Net'})"),
        (
            "import timm\nfrom timm.models import register_model",
            "@register_model",
            "timm.create_model('Net')",
        ),
    ],
)
def test_a_registry_of_a_library(imports, decorator, model):
    files = {"nets.py": net(SOFTMAX, decorator=decorator, imports=imports)}
    assert found(model, imports, files) == ["MLB020"]
    assert found(model.replace("'Net'", "cfg.name"), imports, files) == []


def test_another_registry_of_the_same_class_is_apart():
    files = {
        "catalog.py": OWN_CLASS,
        "a.py": net(SOFTMAX, "Gate", "@LOSSES.register", "from catalog import LOSSES"),
        "b.py": net(LOGITS, "Net", "@NETS.register", "from catalog import NETS"),
    }
    assert found("NETS.get(cfg.name)()", "from catalog import NETS", files) == []


@pytest.mark.parametrize(("chosen", "expected"), [("Gate", ["MLB020"]), ("Net", [])])
def test_shipped_configs_say_which_entries_are_meant(chosen, expected):
    files = {
        "catalog.py": FUNCTIONS,
        "a.py": net(SOFTMAX, "Gate", "@register()", "from catalog import register"),
        "b.py": net(LOGITS, "Net", "@register()", "from catalog import register"),
        "options/run.yml": f"network:\n  type: {chosen}\nrouter:\n  type: Gate\n",
    }
    assert found("build(cfg['network']['type'])", "from catalog import build", files) == expected


def test_too_many_entries_are_not_tried():
    def zoo(count):
        nets = {
            f"n{n}.py": net(SOFTMAX, f"N{n}", "@register()", "from catalog import *") for n in range(count)
        }
        return found("build(cfg.name)", "from catalog import build", {"catalog.py": FUNCTIONS, **nets})

    assert (zoo(12), zoo(13)) == (["MLB020"], [])


@pytest.mark.parametrize(("output", "expected"), [(SOFTMAX, ["MLB020"]), (LOGITS, [])])
@pytest.mark.parametrize(
    "model",
    [
        "getattr(nets, cfg.name)()",
        "getattr(nets.small, cfg.name)()",
        "nets.__dict__[cfg.name]()",
        "vars(nets)[cfg.name]()",
        "importlib.import_module('nets.' + cfg.module).Net()",
        "importlib.import_module(f'.{cfg.module}', 'nets').Net()",
        "getattr(importlib.import_module('nets.%s' % cfg.module), cfg.name)()",
        "eval('nets.{}.Net'.format(cfg.MODEL.FILE))()",
    ],
)
def test_a_computed_name(model, output, expected):
    part = net(SOFTMAX, "Gate")
    whole = net(output).replace("super().__init__()", "super().__init__(); self.gate = Gate()")
    files = {
        "nets/__init__.py": "from .small import *",
        "nets/small.py": part + whole,
        "run.yaml": "MODEL:\n  FILE: small\n",
    }
    assert found(model, "import nets", files) == expected


@pytest.mark.parametrize("annotation", ["Net", "'Net'", "Net | None"])
def test_a_parameter_is_known_by_its_annotation(annotation):
    train = clean(TRAIN).format(model="given", imports="from nets import Net")
    train = train.replace("cfg, loader", f"given: {annotation}, loader")
    assert codes(lint(train, files={"nets.py": net(SOFTMAX)})) == ["MLB020"]
    subclass = "from nets import Net\nclass Plain(Net):\n    def forward(self, x): return self.fc(x)\n"
    assert codes(lint(train, files={"nets.py": net(SOFTMAX), "plain.py": subclass})) == []


def test_an_annotated_network_has_the_mode_that_its_caller_gave_it():
    source = """
        import torch
        from torch import nn

        class Net(nn.Sequential):
            def __init__(self):
                super().__init__(nn.Linear(4, 4), nn.ReLU(), nn.Dropout(0.5), nn.Linear(4, 2))

        @torch.no_grad()
        def evaluate(model: Net, test_loader):
            return sum((model(x).argmax(1) == y).sum() for x, y in test_loader)
    """
    assert codes(lint(source)) == []
