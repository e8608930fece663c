"""MLB410 to MLB415, and the certain forms of MLB057 and MLB067."""

import pytest
from harness import edit, prove

START = """
    import copy

    import torch
    import torch.nn.functional as F
    from torch import nn

    torch.manual_seed(0)
    x = torch.randn(64, 4) * 3 + 5
    y = (x[:, 0] > 5).long()
"""
STEP = """
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
"""
RESUME = f"""{START}
    model, rates = nn.Linear(4, 2), []
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [4])
    for epoch in range(3):{STEP}
        scheduler.step()
    torch.save({{"optimizer": optimizer.state_dict(), "lr": scheduler.state_dict(), "epoch": 3}}, "last.pt")

    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [4])
    saved = torch.load("last.pt")
    optimizer.load_state_dict(saved["optimizer"])
    scheduler.load_state_dict(saved["lr"])
    for epoch in range(saved["epoch"], 6):
        rates.append(optimizer.param_groups[0]["lr"]){STEP}
        scheduler.step()
"""
FORGETFUL = edit(RESUME, 'scheduler.load_state_dict(saved["lr"])\n', "")


def test_a_resumed_run_misses_its_decay():
    buggy, fixed = prove("MLB410", FORGETFUL, RESUME)
    assert (buggy["rates"], fixed["rates"]) == ([1, 1, 1], [1, 0.1, 0.1])


def test_an_exponential_schedule_needs_only_the_optimizer():
    _, run = prove(
        "MLB410", FORGETFUL, FORGETFUL.replace("MultiStepLR(optimizer, [4]", "ExponentialLR(optimizer, 0.5")
    )
    assert run["rates"] == [0.5**3, 0.5**4, 0.5**5]


ACCELERATED = f"""{START}
    from accelerate import Accelerator

    accelerator, model = Accelerator(cpu=True), nn.Linear(4, 2)
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [4])
    model, optimizer = accelerator.prepare(model, optimizer)
    accelerator.register_for_checkpointing(scheduler)
    accelerator.save_state("start")
    for epoch in range(accelerator.step, 3):{STEP}
        scheduler.step()
    accelerator.load_state("start")
"""


def test_accelerate_restores_only_a_registered_scheduler():
    runs = prove(
        "MLB410", edit(ACCELERATED, "accelerator.register_for_checkpointing(scheduler)\n", ""), ACCELERATED
    )
    assert [run["scheduler"].last_epoch for run in runs] == [3, 0]


WRAPPED = f"""{START}
    trained, served = nn.Linear(4, 2), nn.Linear(4, 2)
    wrapper = WRAP(trained)
    torch.save(trained.state_dict(), "model.pt")
    served.load_state_dict(torch.load("model.pt"), strict=False)
    is_loaded = torch.equal(served.weight, trained.weight)
"""


@pytest.mark.parametrize("wrap", ["torch.compile", "nn.DataParallel", "torch.optim.swa_utils.AveragedModel"])
def test_a_wrappers_keys_load_nothing(wrap):
    right = edit(WRAPPED, "WRAP", wrap)
    wrong = edit(right, "trained.state_dict", "wrapper.state_dict")
    assert [run["is_loaded"] for run in prove("MLB411", wrong, right)] == [False, True]
    strict, _ = prove("MLB411", edit(wrong, ", strict=False", ""), right)
    assert "Unexpected key" in str(strict.error)


BEST = f"""{START}
    model, losses, best = nn.Linear(4, 2), [], float("inf")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for rate in (0.01, 0.01, 0.01, 1.0, 0.001):
        optimizer.param_groups[0]["lr"] = rate{STEP}
        loss = F.cross_entropy(model(x), y).item()
        losses.append(loss)
        if loss < best:
            best = loss
            torch.save(model.state_dict(), "best.pt")
    model.load_state_dict(torch.load("best.pt"))
    kept = F.cross_entropy(model(x), y).item()
"""


def test_the_wrong_test_keeps_the_worst_model():
    buggy, fixed = prove("MLB412", edit(edit(BEST, "loss < best", "loss > best"), 'float("inf")', "0"), BEST)
    assert buggy["kept"] == max(buggy["losses"]) > fixed["kept"] == min(fixed["losses"])


@pytest.mark.parametrize("instead", ["", "    best = loss\n"])
def test_a_best_score_that_is_not_kept_saves_a_worse_model(instead):
    broken = edit(edit(BEST, "        best = loss\n", ""), "model.load_state", f"{instead}model.load_state")
    buggy, fixed = prove("MLB413", broken, BEST)
    assert buggy["kept"] == buggy["losses"][-1] > fixed["kept"]


PLATEAU = f"""{START}
    optimizer = torch.optim.SGD(nn.Linear(4, 2).parameters(), lr=1.0)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, mode="max", patience=0)
    for accuracy in torch.linspace(0.5, 0.9, 3):
        scheduler.step(accuracy)
"""


def test_a_plateau_scheduler_punishes_a_rising_accuracy():
    runs = prove("MLB412", edit(PLATEAU, 'mode="max", ', ""), PLATEAU)
    assert [run["optimizer"].param_groups[0]["lr"] for run in runs] == pytest.approx([0.01, 1])


LIGHTNING = f"""{START}
    import lightning as L

    class Model(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(4, 2)

        def training_step(self, batch):
            self.log("accuracy", self.current_epoch / 4)
            return self.layer(batch).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    keep = L.pytorch.callbacks.ModelCheckpoint(monitor="accuracy", mode="max")
    quiet = dict(logger=False, enable_progress_bar=False, enable_model_summary=False)
    trainer = L.Trainer(max_epochs=3, accelerator="cpu", callbacks=[keep], **quiet)
    trainer.fit(Model(), torch.utils.data.DataLoader(x, 64, shuffle=True))
"""


def test_lightning_keeps_the_lowest_by_default():
    runs = prove("MLB412", edit(LIGHTNING, ', mode="max"', ""), LIGHTNING)
    assert [run["keep"].best_model_score for run in runs] == [0, 0.5]


def test_the_trainer_takes_the_highest_error_rate_by_default():
    right = """
        from transformers import TrainingArguments

        settings = TrainingArguments("out", use_cpu=True,
                                     metric_for_best_model="wer", greater_is_better=False)
    """
    runs = prove("MLB412", edit(right, ", greater_is_better=False", ""), right)
    assert [run["settings"].greater_is_better for run in runs] == [True, False]


KERAS = """
    import keras
    import numpy as np

    def dice(truth, prediction):
        return keras.ops.mean(truth * prediction)

    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile("sgd", "mse", metrics=[dice], run_eagerly=True)
    stop = keras.callbacks.EarlyStopping(monitor="dice", mode="max", patience=1)
    epochs = len(model.fit(np.ones((4, 1)), np.ones((4, 1)), epochs=4, callbacks=[stop], verbose=0).epoch)
"""


def test_keras_stops_while_the_score_rises_or_cannot_tell():
    assert [run["epochs"] for run in prove("MLB412", edit(KERAS, '"max"', '"min"'), KERAS)] == [2, 4]
    automatic, _ = prove("MLB412", edit(KERAS, 'mode="max", ', ""), KERAS)
    assert "isn't able to automatically determine" in str(automatic.error)


AVERAGE = f"""{START}
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 2))
    average = copy.deepcopy(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
    for epoch in range(60):
        model.train(){STEP}
        for mean, weight in zip(average.parameters(), model.parameters()):
            mean.data.lerp_(weight.data, 0.2)
        for kept, latest in zip(average.buffers(), model.buffers()):
            kept.copy_(latest)
    average.eval()
    lag = (average[0].weight - model[0].weight).abs().max().item()
    error = F.cross_entropy(average(x), y).item()
"""


def test_a_second_name_averages_nothing():
    buggy, fixed = prove("MLB414", edit(AVERAGE, "copy.deepcopy(model)", "model"), AVERAGE)
    assert buggy["lag"] == 0 < fixed["lag"]


def test_an_average_with_its_first_statistics_is_far_off():
    copying = "    for kept, latest in zip(average.buffers(), model.buffers()):\n        kept.copy_(latest)\n"
    buggy, fixed = prove("MLB415", edit(AVERAGE, copying, ""), AVERAGE)
    assert buggy["error"] > 5 * fixed["error"]


SWA = f"""{START}
    from torch.optim import swa_utils

    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 2))
    average = swa_utils.AveragedModel(model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    for epoch in range(60):{STEP}
        average.update_parameters(model)
    swa_utils.update_bn([x], average)
    average.eval()
    error = F.cross_entropy(average(x), y).item()
"""


def test_the_last_statistics_do_not_fit_a_plain_average():
    buggy, fixed = prove("MLB415", edit(SWA, "swa_utils.update_bn([x], average)\n", ""), SWA)
    assert buggy["average"].module[1].running_mean.equal(buggy["model"][1].running_mean)
    assert buggy["error"] > 1.5 * fixed["error"]


SEEDS = """
    import numpy as np
    from sklearn.model_selection import train_test_split
    from sklearn.tree import ExtraTreeClassifier

    X, y = np.random.default_rng(0).normal(size=(200, 4)), np.arange(200) % 2
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    X_fit, X_val, y_fit, y_val = train_test_split(X_train, y_train, random_state=0)
    best = 0
    for seed in range(100):
        score = ExtraTreeClassifier(random_state=seed).fit(X_fit, y_fit).score(X_val, y_val)
        if score > best:
            best, lucky = score, seed
    reported = ExtraTreeClassifier(random_state=lucky).fit(X_fit, y_fit).score(X_test, y_test)
"""


def test_the_best_seed_finds_skill_in_noise():
    buggy, fixed = prove("MLB057", edit(SEEDS, "score(X_val, y_val)", "score(X_test, y_test)"), SEEDS)
    assert buggy["reported"] > 0.62 > fixed["reported"]


SORTED = f"""{START}
    from torch.utils.data import DataLoader, TensorDataset

    labels = torch.tensor([0] * 320 + [1] * 320)
    rows = torch.randn(640, 4) * 0.7 + labels[:, None] * 0.6 + 1
    model = nn.Linear(4, 2)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for epoch in range(5):
      for x, y in DataLoader(TensorDataset(rows, labels), 32, shuffle=True):{STEP}
    share_of_the_last_class = model(rows).argmax(1).float().mean().item()
"""


def test_rows_in_class_order_leave_a_model_that_says_the_last_class():
    buggy, fixed = prove("MLB067", edit(SORTED, ", shuffle=True", ""), SORTED)
    assert buggy["share_of_the_last_class"] > 0.95 > 0.8 > fixed["share_of_the_last_class"]


def test_the_data_sets_that_come_sorted_by_class():
    from sklearn import datasets

    for load in (datasets.load_iris, datasets.load_wine):
        assert list(load().target) == sorted(load().target)
