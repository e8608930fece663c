"""What is assumed of Lightning and torchmetrics."""

import importlib
import inspect

import pytest
from harness import edit, prove, run_offered_fixes
from helpers import clean

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.domain.events import Appended
from flake8_mlbugs.engine import analyse, room_to_run
from flake8_mlbugs.models import load_models
from flake8_mlbugs.models.lightning import metrics
from flake8_mlbugs.session import Session

PROGRAM = """
    import lightning as L
    import torch
    import torchmetrics
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset, random_split

    modes, scores, rows = [], [], {"fit": set(), "val": set()}

    class Data(L.LightningDataModule):
        def setup(self, stage):
            self.most, self.rest = random_split(TensorDataset(torch.randn(6, 1)), [4, 2])

        def train_dataloader(self):
            return DataLoader(self.most, shuffle=True)

        def val_dataloader(self):
            return DataLoader(self.rest)

    class Model(L.LightningModule):
        def __init__(self, rate=1.0):
            super().__init__()
            self.save_hyperparameters()
            self.net = nn.Sequential(nn.Dropout(), nn.Linear(1, 1))
            self.mean = torchmetrics.MeanMetric()

        def forward(self, x):
            return self.net(x)

        def training_step(self, batch):
            modes.append(self.net.training)
            rows["fit"].add(batch[0].item())
            return self(batch[0]).sum()

        def validation_step(self, batch):
            rows["val"].add(batch[0].item())
            self.mean.update(self.current_epoch)

        def on_validation_epoch_end(self):
            scores.append(self.mean.compute().item())
            self.mean.reset()

        def configure_optimizers(self):
            optimizer = torch.optim.SGD(self.parameters(), lr=self.hparams.rate)
            halving = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
            return {"optimizer": optimizer, "lr_scheduler": {"scheduler": halving, "interval": "step"}}

    torch.manual_seed(0)
    trainer = L.Trainer(max_epochs=2, accelerator="cpu", barebones=True)
    trainer.fit(Model(), Data())
    rate = trainer.optimizers[0].param_groups[0]["lr"]
"""
SCHEDULER = '"lr_scheduler": {"scheduler": halving, "interval": "step"}'


@pytest.mark.parametrize(
    "logged", ['self.log("mean", self.mean)', 'self.log_dict({"mean": self.mean})', "self.mean.reset()"]
)
def test_only_a_metric_that_is_logged_as_an_object_is_reset(logged):
    # A barebones trainer logs nothing.
    quiet = "logger=False, enable_checkpointing=False, enable_progress_bar=False, num_sanity_val_steps=0"
    program = edit(PROGRAM, "barebones=True", quiet)
    computed = edit(program, "self.mean.reset()", 'self.log("mean", self.mean.compute())')
    buggy, fixed = prove("MLB209", computed, edit(program, "self.mean.reset()", logged))
    assert (buggy["scores"], fixed["scores"]) == ([0, 0.5], [0, 1])


@pytest.mark.parametrize(
    ("code", "written", "rate"),
    [
        ("MLB007", '"lr_scheduler": halving, "interval": "step"', 0.5**2),
        ("MLB006", '"scheduler": halving, "interval": "step"', 1),
    ],
)
def test_keys_in_the_wrong_place_are_ignored(code, written, rate):
    buggy, fixed = prove(code, edit(PROGRAM, SCHEDULER, written), PROGRAM)
    assert (buggy["rate"], fixed["rate"]) == (rate, 0.5**8)


def test_a_data_module_may_validate_on_its_training_rows():
    buggy, fixed = prove("MLB055", edit(PROGRAM, "(self.rest)", "(self.most)"), PROGRAM)
    assert buggy["rows"]["fit"] == buggy["rows"]["val"]
    assert fixed["rows"]["fit"].isdisjoint(fixed["rows"]["val"])


def test_only_a_switch_inside_an_evaluation_is_undone():
    def switching_in(hook):
        return edit(
            PROGRAM, "    def forward", f"    def {hook}(self):\n        self.eval()\n\n    def forward"
        )

    buggy, fixed = prove("MLB041", switching_in("on_train_epoch_end"), switching_in("on_validation_end"))
    assert buggy["modes"] == [True] * 4 + [False] * 4
    assert fixed["modes"] == [True] * 8


def test_a_checkpoint_is_loaded_in_train_mode(tmp_path):
    served = clean(PROGRAM) + clean(f"""
        trainer.save_checkpoint({str(tmp_path / "last.ckpt")!r})
        model = Model.load_from_checkpoint({str(tmp_path / "last.ckpt")!r})
        model.freeze()
        test_rows = torch.tensor([[1.0] for _ in range(50)])
        with torch.no_grad():
            answers = len(model(test_rows).unique())
    """)
    buggy, fixed = prove("MLB040", edit(served, "model.freeze()\n", ""), served)
    assert (buggy["answers"], fixed["answers"]) == (2, 1)
    assert not any(each.requires_grad for each in fixed["model"].parameters())


def test_manual_accumulation_is_defeated_by_clearing_every_batch():
    manual = edit(PROGRAM, "self.save_hyperparameters()", "self.automatic_optimization = False")
    manual = edit(manual, "training_step(self, batch)", "training_step(self, batch, batch_idx)")
    manual = edit(manual, "lr=self.hparams.rate", "lr=1.0")
    manual = edit(
        manual,
        "return self(batch[0]).sum()",
        """optimizer = self.optimizers()
        self.manual_backward(self(batch[0]).sum())
        if (batch_idx + 1) % 2 == 0:
            rows["gradient"] = self.net[1].bias.grad.item()
            optimizer.step()
            optimizer.zero_grad()
            self.lr_schedulers().step()""",
    )
    cleared = edit(manual, "self.manual_backward", "optimizer.zero_grad(); self.manual_backward")
    buggy, fixed = prove("MLB070", cleared, manual)
    assert (buggy["rows"]["gradient"], fixed["rows"]["gradient"]) == (1, 2)


SHARED_HOOKS = registry.split(
    "setup on_{fit,train,validation,test,predict}_{start,end} "
    "on_{train,validation,test,predict}_{epoch,batch}_{start,end} "
    "on_before_{zero_grad,backward,optimizer_step} on_after_backward"
)
MODULE_HOOKS = registry.split(
    "prepare_data configure_model configure_gradient_clipping {validation,test,predict}_step"
)


@pytest.mark.parametrize("run", ["fit", "validate", "test", "predict"])
def test_hooks_run_in_the_order_of_the_trainer(run):
    def hooks(owner, names):
        return "".join(f"    def {each}(self, *_, **__): seen.append('{owner}.{each}')\n" for each in names)

    source = (
        "import lightning as L, torch\nseen = []\n"
        "class Model(L.LightningModule):\n"
        "    def __init__(self): super().__init__(); self.net = torch.nn.Linear(1, 1)\n"
        "    def training_step(self, batch): seen.append('training_step'); return self.net(batch).sum()\n"
        "    def configure_optimizers(self):\n"
        "        seen.append('configure_optimizers'); return torch.optim.SGD(self.parameters())\n"
        + hooks("module", [*SHARED_HOOKS, *MODULE_HOOKS])
        + f"class Watcher(L.Callback):\n{hooks('callback', SHARED_HOOKS)}"
        + f"class Data(L.LightningDataModule):\n{hooks('data', ['prepare_data', 'setup'])}"
        + "".join(
            f"    def {each}_dataloader(self): return torch.utils.data.DataLoader(torch.ones(1, 1))\n"
            for each in ("train", "val", "test", "predict")
        )
        + "trainer = L.Trainer(max_epochs=1, accelerator='cpu', barebones=True, callbacks=[Watcher()])\n"
        + f"trainer.{run}(Model(), datamodule=Data())\n"
    )
    real, _ = run_offered_fixes(source, "MLB001")
    session = Session()
    with room_to_run():
        program = analyse(session.project(source, "main.py"), session.models)
    in_script = (each for each in program.events(Appended) if each.at.entry.function is None)
    assert [each.value.value for each in in_script] == real["seen"]


def test_the_packages_of_metrics_exist():
    for package, modules in metrics.MODULES.items():
        for name in (package, *(f"{package}.{each}" for each in modules.split())):
            importlib.import_module(f"torchmetrics.{name}")


def test_metrics_take_the_predictions_first():
    import torchmetrics.functional

    names = [each for each in load_models().functions if each.startswith("torchmetrics.functional.")]
    assert names
    for name in names:
        real = getattr(torchmetrics.functional.classification, last := name.rpartition(".")[2], None)
        parameters = inspect.signature(real or getattr(torchmetrics.functional, last)).parameters
        assert list(parameters)[:2] == ["preds", "target"], name


def test_which_metrics_mind_the_order():
    import torch
    import torchmetrics

    labels = torch.tensor([1, 1, 1, 0, 0, 0]), torch.tensor([1, 0, 0, 0, 0, 0])
    numbers = torch.tensor([1.0, 2.0, 7.0]), torch.tensor([2.0, 1.0, 3.0])
    for name in (*metrics.SYMMETRIC, *metrics.ASYMMETRIC, *metrics.BINARY_ASYMMETRIC):
        binary = getattr(torchmetrics.classification, f"Binary{name}", None)
        metric, pair = (binary(), labels) if binary else (getattr(torchmetrics, name)(), numbers)
        assert bool(metric(*pair) == metric(*pair[::-1])) == (name in metrics.SYMMETRIC), name


def test_a_ranking_metric_takes_labels_without_complaint():
    scored = """
        import torch
        from torchmetrics.classification import BinaryAUROC

        torch.manual_seed(0)
        net, x = torch.nn.Linear(1, 1), torch.linspace(-9, 9, 40)[:, None]
        with torch.no_grad():
            scores = net(x).sigmoid()
        area = BinaryAUROC()(scores, (scores > scores.quantile(0.9)).long()).item()
    """
    buggy, fixed = prove("MLB062", edit(scored, "(scores, (", "((scores > 0.5).float(), ("), scored)
    assert buggy["area"] < fixed["area"] == 1


@pytest.mark.parametrize("form", ["alone", "table", "two lists"])
def test_optimizers_gives_the_configured_ones_in_their_order(form):
    lightning, torch = importlib.import_module("lightning"), importlib.import_module("torch")
    made, given = [], []

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = torch.nn.Linear(1, 1)
            self.automatic_optimization = False

        def configure_optimizers(self):
            made.extend(torch.optim.SGD([each]) for each in self.parameters())
            return {"alone": made[0], "table": {"optimizer": made[0]}, "two lists": (made, [])}[form]

        def training_step(self, batch):
            found = self.optimizers()
            given.extend(each.optimizer for each in (found if form == "two lists" else [found]))

    lightning.Trainer(fast_dev_run=True, logger=False).fit(Model(), [torch.ones(1)])
    assert given == (made if form == "two lists" else made[:1])
