"""What a shipped config builds is checked under that config. Configs are data, and never run."""

import pytest
from helpers.command import mlbugs
from helpers.linting import codes, lint, lint_project
from helpers.projects import clean, write_project

from flake8_mlbugs.session import Session
from flake8_mlbugs.settings import Settings

NETS = """
    from torch import nn

    class Plain(nn.Module):
        def __init__(self, width=8, head=None, squash=False):
            super().__init__()
            self.fc, self.head, self.squash = nn.Linear(width, 2), head or nn.Identity(), squash

        def forward(self, x):
            x = self.head(self.fc(x))
            return x.softmax(dim=1) if self.squash else x

    class Squashed(Plain):
        def forward(self, x):
            return self.fc(x).softmax(dim=1)

    class Logged(Plain):
        def forward(self, x):
            return self.fc(x).log_softmax(dim=1)
"""
TRAIN = """
    import argparse, hydra, nets, torch, yaml
    from hydra.utils import get_class, instantiate
    from omegaconf import OmegaConf

    {start}
    def main({parameter}):
        {set_up}
        model, criterion = {model}, {loss}
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for x, y in loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
"""
CROSS_ENTROPY = "torch.nn.CrossEntropyLoss()"
GROUPS = {
    "conf/model/plain.yaml": "_target_: nets.Plain\n",
    "conf/model/logged.yaml": "_target_: nets.Logged\n",
    "conf/loss/ce.yaml": "_target_: torch.nn.CrossEntropyLoss\n",
}


def script(model, set_up="pass", loss=CROSS_ENTROPY, start="", parameter=""):
    return clean(TRAIN).format(**locals())


def hydra_script(model="instantiate(cfg.model)", **parts):
    return script(
        model, start='@hydra.main(config_path="conf", config_name="main")', parameter="cfg", **parts
    )


def found(source, files):
    return lint(source, files={"nets.py": NETS, **files})


def under(finding):
    return [(each.location.path.rpartition("conf")[2][1:], each.note) for each in finding.evidence][-1]


@pytest.mark.parametrize(("name", "expected"), [("Squashed", ["MLB020"]), ("Plain", [])])
@pytest.mark.parametrize(
    ("model", "text"),
    [
        ("instantiate(cfg.model)", "model: {_target_: nets.NAME, width: 4}"),
        ("hydra.utils.call(cfg['model'], width=4)", "model: {_target_: nets.NAME, width: '???'}"),
        ("instantiate(cfg.model)(width=4)", "model: {_target_: nets.NAME, _partial_: true}"),
        ("instantiate(cfg.model, _partial_=True)()", "model: {_target_: nets.NAME}"),
        ("instantiate(cfg.model)", "kind: NAME\nmodel:\n  _target_: nets.${kind}"),
        ("instantiate(cfg.model)", "zoo: {a: {_target_: nets.NAME}}\nmodel: ${zoo.a}"),
        ("instantiate(cfg.model)", "base: &base {_target_: nets.NAME}\nmodel: {<<: *base, width: 4}"),
        ("instantiate(cfg.parts)['net']", "parts: {net: {_target_: nets.NAME}}"),
        ("instantiate(cfg).model", "model: {_target_: nets.NAME}"),
        ("instantiate(cfg.model)", "model: {_target_: torch.nn.Sequential, _args_: [{_target_: nets.NAME}]}"),
        ("instantiate(cfg.model)", "model: {_target_: nets.Plain, head: {_target_: nets.NAME}}"),
        ("instantiate(OmegaConf.to_container(cfg.model))", "model: {_target_: nets.NAME}"),
        ("get_class(cfg.path)()", "path: nets.NAME"),
        ("getattr(nets, cfg.arch.name.title())()", "arch: {name: NAME}"),
    ],
)
def test_what_hydra_builds(model, text, name, expected):
    assert codes(found(hydra_script(model), {"conf/main.yaml": text.replace("NAME", name)})) == expected


@pytest.mark.parametrize(
    ("model", "flag", "expected"),
    [
        ("instantiate(cfg.model)", "true", ["MLB020"]),
        ("instantiate(cfg.model)", "false", []),
        ("instantiate(cfg.model, squash=False)", "true", []),
    ],
)
def test_the_arguments_are_those_of_the_config_unless_the_call_gives_them(model, flag, expected):
    files = {"conf/main.yaml": f"model: {{_target_: nets.Plain, squash: {flag}}}"}
    assert codes(found(hydra_script(model), files)) == expected


def test_the_trail_names_the_option_under_which_a_finding_holds():
    files = {**GROUPS, "conf/main.yaml": "defaults:\n- model: plain\n"}
    assert not found(hydra_script(), files)
    [finding] = found(hydra_script(), {**files, "conf/model/old.yaml": "_target_: nets.Squashed\n"})
    place, message = under(finding)
    assert place.replace("\\", "/") == "model/old.yaml"
    assert message == "under the config conf/main.yaml with `model=old`, this chooses `nets.Squashed`"


@pytest.mark.parametrize(("loss", "expected"), [("NLLLoss", []), ("CrossEntropyLoss", ["MLB020"])])
def test_a_model_meets_only_the_loss_that_its_config_gives_it(loss, expected):
    pair = "# @package _global_\nmodel: {{_target_: nets.{}}}\nloss: {{_target_: torch.nn.{}}}\n"
    files = {
        "conf/main.yaml": "defaults:\n- experiment: a\n",
        "conf/experiment/a.yaml": pair.format("Plain", "CrossEntropyLoss"),
        "conf/experiment/b.yaml": pair.format("Logged" if loss == "NLLLoss" else "Squashed", loss),
    }
    assert codes(found(hydra_script(loss="instantiate(cfg.loss)"), files)) == expected


@pytest.mark.parametrize(("kind", "expected"), [("own", []), ("ce", ["MLB020"])])
def test_a_branch_is_paired_with_the_configs_that_take_it(kind, expected):
    loss = f"{CROSS_ENTROPY} if cfg.kind == 'ce' else (lambda p, y: (p - y).square().mean())"
    files = {"conf/main.yaml": f"kind: {kind}\nmodel: {{_target_: nets.Squashed}}"}
    assert codes(found(hydra_script(loss=loss), files)) == expected


@pytest.mark.parametrize(("name", "expected"), [("Squashed", ["MLB020"]), ("Plain", [])])
@pytest.mark.parametrize(
    "set_up",
    [
        "cfg = yaml.safe_load(open('conf/run.yaml')); name = cfg['MODEL']['NAME']",
        "name = OmegaConf.load('conf/run.yaml').MODEL.NAME",
        "name = OmegaConf.merge(OmegaConf.load(path), OmegaConf.from_cli()).MODEL.NAME",
        "import easydict; name = easydict.EasyDict(yaml.safe_load(open(path))).MODEL.NAME",
        "from defaults import cfg; cfg.merge_from_file(path); name = cfg.MODEL.NAME",
    ],
)
def test_plain_yaml_and_yacs(set_up, name, expected):
    defaults = (
        "from yacs.config import CfgNode\ncfg = CfgNode()\ncfg.MODEL = CfgNode()\ncfg.MODEL.NAME = 'Plain'"
    )
    files = {
        "defaults.py": defaults,
        "conf/base.yaml": "MODEL: {WIDTH: 4}",
        "conf/run.yaml": f"_BASE_: base.yaml\nMODEL: {{NAME: {name}}}",
    }
    assert codes(found(script("getattr(nets, name)()", set_up), files)) == expected


@pytest.mark.parametrize(("choices", "expected"), [("'Plain', 'Squashed'", ["MLB020"]), ("'Plain',", [])])
def test_the_choices_of_an_option(choices, expected):
    set_up = f"parser = argparse.ArgumentParser(); parser.add_argument('--net-name', choices=[{choices}])"
    assert codes(found(script("getattr(nets, parser.parse_args().net_name)()", set_up), {})) == expected


TASK = """
    import lightning as L
    import torch

    class Task(L.LightningModule):
        def __init__(self, net):
            super().__init__()
            self.net = net

        def training_step(self, batch):
            return torch.nn.functional.cross_entropy(self.net(batch[0]), batch[1])
"""


@pytest.mark.parametrize(("name", "expected"), [("Squashed", ["MLB020"]), ("Plain", [])])
@pytest.mark.parametrize(
    "text",
    [
        "model: {class_path: main.Task, init_args: {net: {class_path: nets.NAME}}}",
        "model: {net: {class_path: nets.NAME, init_args: {width: 4}}}",
        "_target_: main.Task\nnet: {_target_: nets.NAME}",
    ],
)
def test_a_class_is_checked_as_its_configs_build_it(text, name, expected):
    cli = "from lightning.pytorch.cli import LightningCLI\nfrom main import Task\nLightningCLI(Task)\n"
    assert codes(found(TASK, {"cli.py": cli, "conf/run.yaml": text.replace("NAME", name)})) == expected


def test_an_instance_made_of_nones_does_not_stand_for_those_of_the_configs():
    source = clean(TASK) + "if __name__ == '__main__':\n    Task(None)\n"
    assert codes(found(source, {"a.yaml": "_target_: main.Task\nnet: {_target_: nets.Squashed}"})) == [
        "MLB020"
    ]


SQUASHED = "model:\n  _target_: nets.Squashed  # größer\n"


@pytest.mark.parametrize(
    "saved",
    [
        SQUASHED.replace("\n", "\r\n").encode(),
        SQUASHED.encode("utf-8-sig"),
        SQUASHED.encode("utf-16"),
        SQUASHED.encode("cp1252"),
        f"%YAML 1.1\n---\n{SQUASHED}...\n".encode(),
        f"# encoding: one-hot\n{SQUASHED}".encode(),
    ],
    ids=["crlf", "bom", "utf-16", "cp1252", "directive", "no coding line"],
)
def test_a_config_is_read_however_it_was_saved(saved):
    assert codes(found(hydra_script(), {"conf/main.yaml": saved})) == ["MLB020"]


def test_a_defaults_list_with_windows_line_ends():
    files = {
        "conf/main.yaml": b"defaults:\r\n- model: old\r\n",
        "conf/model/old.yaml": b"_target_: nets.Squashed",
    }
    assert codes(found(hydra_script(), files)) == ["MLB020"]


DOUBLING = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("model: {_target_: nets.Squashed", "is not valid YAML"),
        ("model: &m {_target_: nets.Squashed, head: *m}", "has an alias that is cyclic"),
        ("model: ${other}\nother: ${model}", "has interpolations that are cyclic"),
        ("defaults:\n- main\n", "has a defaults list that is cyclic"),
        ("defaults:\n- [1]\n", "has a defaults list that Hydra would refuse"),
        ("defaults:\n- model: absent\n", "needs model/absent, which no file holds"),
        (DOUBLING + SQUASHED, "is too large"),
        (SQUASHED + "# padding\n" * 40_000, "is too large"),
        ("model: " + "[" * 200 + "]" * 200, "is nested too deeply"),
    ],
    ids=lambda each: each[:24],
)
def test_a_config_that_cannot_be_read_is_a_gap(tmp_path, text, reason):
    root = write_project(tmp_path, {"train.py": hydra_script(), "nets.py": NETS, "conf/main.yaml": text})
    checked = Session(settings=Settings(raise_errors=True)).check(str(root / "train.py"))
    assert not checked.findings
    assert any(f"conf/main.yaml {reason}" in gap.reason for gap in checked.gaps), checked.gaps


@pytest.mark.parametrize("name", ["main.py", "run.py"])
def test_a_broken_config_is_never_passed_off_as_clean(tmp_path, name):
    run = "instantiate(cfg.trainer).fit(instantiate(cfg.task))"
    files = {
        "main.py": TASK,
        "run.py": hydra_script(set_up=run).partition("    model, criterion")[0],
        "conf/main.yaml": "defaults:\n- task: small\n",
        "conf/task/small.yaml": "_target_: main.Task\nnet: [\n",
    }
    root = write_project(tmp_path, files)
    assert "judged only in part" in mlbugs("check", name, cwd=root).out
    assert "is not valid YAML" in mlbugs("explain", name, cwd=root).out


@pytest.mark.parametrize(
    "text",
    [
        "model: !!python/object/apply:os.mkdir [{made}]",
        "model: {{_target_: os.mkdir, path: {made}}}",
        'model:\n  _target_: ${{eval:\'__import__("os").mkdir("made")\'}}',
    ],
)
def test_no_tag_target_or_resolver_is_run(tmp_path, text):
    files = {"train.py": hydra_script(), "conf/main.yaml": text.format(made="made")}
    run = mlbugs("check", cwd=write_project(tmp_path, files))
    assert (run.status, (tmp_path / "made").exists()) == (0, False)


def test_an_edited_config_outdates_a_result(tmp_path):
    files = {"train.py": hydra_script(), "nets.py": NETS, "conf/main.yaml": "model: {_target_: nets.Plain}"}
    root, session = write_project(tmp_path, files), Session()
    before = session.check(str(root / "train.py"))
    session.workspace.open(str(root / "conf" / "main.yaml"), SQUASHED)
    assert not before.findings
    assert not session.is_current(before.reads)
    assert codes(session.check(str(root / "train.py")).findings) == ["MLB020"]


@pytest.mark.parametrize(("name", "expected"), [("Squashed", ["MLB020"]), ("Plain", [])])
@pytest.mark.parametrize(
    ("set_up", "model"),
    [
        ("import munch; parts = munch.Munch(net=nets.NAME())", "parts.net"),
        ("import munch; parts = munch.Munch(); parts.net = nets.NAME()", "parts['net']"),
        ("import easydict; parts = easydict.EasyDict(); parts['net'] = nets.NAME()", "parts.net"),
        (
            "import addict; parts = addict.Dict(a=nets.Squashed()); parts.a = nets.NAME()",
            "[*parts.values()][0]",
        ),
    ],
)
def test_the_entries_of_an_attribute_dict_are_its_attributes(set_up, model, name, expected):
    assert codes(found(script(model, set_up.replace("NAME", name)), {})) == expected


def test_an_attribute_dict_of_settings_settles_no_branch():
    set_up = "import easydict; cfg = easydict.EasyDict(squash=False)"
    assert codes(found(script("nets.Plain(squash=cfg.squash)", set_up), {})) == ["MLB020"]


def test_a_script_that_names_its_config_after_itself_gets_only_that_config():
    def findings(own):
        script = """
            import hydra, pathlib, torch
            from hydra.utils import instantiate

            @hydra.main(config_path="conf", config_name=pathlib.Path(__file__).stem)
            def main(cfg):
                torch.nn.functional.cross_entropy(instantiate(cfg.model)(x), y).backward()
        """
        configs = {"conf/job.yaml": own, "conf/other.yaml": "Squashed"}
        files = {path: f"model:\n  _target_: nets.{name}\n" for path, name in configs.items()}
        return codes(lint_project({"job.py": script, "nets.py": NETS, **files})["job.py"])

    assert (findings("Squashed"), findings("Plain")) == (["MLB020"], [])


def test_a_registered_class_meets_only_the_networks_that_its_configs_give_it():
    def findings(own):
        task = """
            import nets, torch
            from fvcore.common.registry import Registry

            TASKS = Registry("tasks")

            @TASKS.register()
            class Classify:
                def __init__(self, opt):
                    self.net = getattr(nets, opt["network"])()

                def update(self, x, y):
                    torch.nn.functional.cross_entropy(self.net(x), y).backward()
        """
        files = {"a.yaml": f"task: Classify\nnetwork: {own}\n", "b.yaml": "task: Rank\nnetwork: Squashed\n"}
        return codes(lint_project({"task.py": task, "nets.py": NETS, **files})["task.py"])

    assert (findings("Squashed"), findings("Plain")) == (["MLB020"], [])
