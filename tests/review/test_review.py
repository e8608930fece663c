"""`mlbugs review`: the inventory, the project-wide rules, the ranking and tier 2."""

import re

import pytest
from helpers import lint, write_project
from helpers.command import CORRECT, NEVER_CLEARED, SOFTMAX_PROJECT, mlbugs, notebook
from helpers.llm_server import failure
from markdown_it import MarkdownIt

from flake8_mlbugs.rules import all_rules
from flake8_mlbugs.rules.advice._project import PROJECT_CHECKS

TIDY = {
    "train.py": """
        import argparse
        import torch
        import wandb
        from net import Net

        parser = argparse.ArgumentParser()
        parser.add_argument("--lr", type=float)
        args = parser.parse_args()
        wandb.init()
        model = Net()
        optimizer = torch.optim.SGD(model.parameters(), lr=args.lr)
        for x, y in train_loader:
            optimizer.zero_grad()
            torch.nn.functional.nll_loss(model(x).log_softmax(1), y).backward()
            optimizer.step()
        with torch.no_grad():
            for x, y in val_loader:
                print(model(x))
        torch.save(model.state_dict(), f"{wandb.run.id}.pt")
    """,
    "net.py": SOFTMAX_PROJECT["net.py"].replace(".softmax(dim=1)", ""),
    "plots.ipynb": notebook("from sklearn.preprocessing import StandardScaler\nStandardScaler().fit(x)"),
    "tests/test_net.py": "import pytest, scipy\ndef test_it():\n    assert 1\n",
    "requirements.txt": "torch==2.3.0\nscikit_learn==1.5.0\nrequests\n",
    "conf/train.yaml": "defaults:\n  - model: small\nrun:\n  seed: 7\n",
    "labels.json": '{"cat": 0}',
    ".github/workflows/config.yml": "seed: 1\n",
}


@pytest.fixture
def review(tmp_path):
    def run(files, *arguments, kind="json"):
        root = write_project(tmp_path, files)
        result = mlbugs("review", f"--output-format={kind}", *arguments, cwd=root)
        assert result.status in (0, 1), result.err
        return result.json() if kind == "json" else result

    return run


def codes(report):
    return [each["code"] for each in report["findings"]]


def statuses(report):
    return {each["name"]: each["status"] for each in report["checklist"]}


def test_a_tidy_project(review):
    report = review(TIDY)
    inventory = report["inventory"]
    assert codes(report) == []
    # The code does not read the config's seed, and saves only once it is done.
    doubts = [name for name, status in statuses(report).items() if status != "in-place"]
    assert doubts == ["seeds", "checkpoints", "resuming"]
    assert [
        (each["name"], each["imported_in"], each["declared"][0]["version"])
        for each in inventory["frameworks"]
    ] == [
        ("torch", 2, "==2.3.0"),
        ("scikit-learn", 1, "==1.5.0"),
    ]
    assert [(each["name"], each["file"]) for each in inventory["models"]] == [("Net", "net.py")]
    assert [(each["file"], each["line"]) for each in inventory["training_scripts"]] == [("train.py", 15)]
    assert inventory["notebooks"] == ["plots.ipynb"]
    assert [(each["file"], each["format"]) for each in inventory["configs"]] == [
        ("conf/train.yaml", "Hydra"),
        ("train.py", "argparse"),
    ]
    assert [each["name"] for each in inventory["trackers"]] == ["Weights & Biases"]


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({"conf/train.yaml": "seed: null"}, ["MLB820"]),
        ({"requirements.txt": "torch>=2\nscikit-learn==1.5.0"}, ["MLB826"]),
        (
            {
                "requirements.txt": "torch>=2\nscikit-learn==1.5.0",
                "uv.lock": "[[package]]\nname='torch'\nversion='2.3'",
            },
            [],
        ),
        ({"requirements.txt": "torch==2.3.0"}, ["MLB826"]),
        ({"requirements.txt": "torch==2.3.0", "setup.py": "setup(install_requires=read())"}, []),
        ({"train.py": TIDY["train.py"].replace('f"{wandb.run.id}.pt"', '"m.pt"')}, ["MLB824"]),
        ({"train.py": TIDY["train.py"].replace("torch.save", "print")}, ["MLB824"]),
        ({"train.py": TIDY["train.py"].replace("wandb", "os")}, ["MLB823"]),
        ({"train.py": TIDY["train.py"].replace("wandb", "os"), "old.py": "print 'x'"}, ["MLB902"]),
        ({"train.py": TIDY["train.py"].replace("args.lr", "0.1")}, ["MLB822"]),
        ({"train.py": TIDY["train.py"].replace("args.lr", "0.1"), "params.toml": "lr = 0.1"}, []),
    ],
)
def test_one_change_to_it(review, changes, found):
    assert codes(review(TIDY | changes)) == found


@pytest.mark.parametrize("code", [rule.code for rule in all_rules() if rule.code in PROJECT_CHECKS])
def test_the_page_of_a_project_wide_rule(review, code):
    [rule] = [each for each in all_rules() if each.code == code]
    example, fix = re.findall(r"```python\n(.*?)```", rule.manual, re.DOTALL)
    name = "requirements.txt" if code == "MLB826" else "main.py"
    assert code in codes(review({"uses.py": "import sklearn", name: example}))
    assert code not in codes(review({name: fix}))
    assert lint(CORRECT, select=[code]) == []


@pytest.mark.parametrize(
    ("source", "tracker"),
    [
        ("from torch.utils.tensorboard import SummaryWriter as W\nW()", "TensorBoard"),
        ("from clu import metric_writers\nmetric_writers.create_default_writer()", "TensorBoard"),
        ("import lightning as L\nL.pytorch.loggers.MLFlowLogger()", "MLflow"),
        ("import csv\nfrom logs import aim\ncsv.writer(aim())", None),
    ],
)
def test_trackers(review, source, tracker):
    assert [each["name"] for each in review({"a.py": source})["inventory"]["trackers"]] == [tracker] * bool(
        tracker
    )


def test_a_trainer_that_a_config_builds_makes_a_training_script(review):
    report = review(
        {"a.py": "import hydra, lightning\ntrainer = hydra.utils.instantiate(c)\ntrainer.fit(m, d)"}
    )
    assert [each["line"] for each in report["inventory"]["training_scripts"]] == [3]


def test_bugs_come_first_and_decide_the_exit_status(review):
    files = {f"{n}.py": CORRECT for n in range(9)}
    assert review(files, kind="text").status == 0
    files["z.py"] = NEVER_CLEARED
    run, report = review(files, kind="text"), review(files)
    assert (run.status, review(files, "--exit-zero", kind="text").status) == (1, 0)
    assert "1. error MLB001 z.py:9" in run.out.splitlines()[4]
    assert "and 7 more, which" in run.out
    first = report["findings"][0]
    assert (report["first"][0], len(report["first"]), first["group"]) == ("MLB001", 5, "training-loop")
    assert "zero_grad" in first["fix"]
    assert first["why"].startswith("`backward()` adds")


def test_settings_overrule_the_advice(review):
    files = {"a.py": CORRECT, "pyproject.toml": "[tool.mlbugs]\nselect = ['MLB']\nignore = ['MLB82']"}
    report = review(files)
    assert (codes(report), statuses(report)["tracking"]) == (["MLB840"], "unknown")
    assert codes(review(files, "--select=MLB001")) == []


def test_a_broken_config_is_named_and_the_rest_goes_on(review):
    report = review(TIDY | {"conf/bad.yaml": "a: [1\nb: 2", "data.json": "{"})
    assert [each["file"] for each in report["inventory"]["unread"]] == ["conf/bad.yaml"]


def test_the_users_text_is_not_markdown(review):
    name = "<img src=x>[a](b)_*c*_|.py"
    page = MarkdownIt("commonmark").enable("table").render(review({name: NEVER_CLEARED}, kind="markdown").out)
    assert "<img" not in page
    assert "&lt;img src=x&gt;[a](b)_*c*_|.py:9" in page


def test_usage_errors(tmp_path):
    assert "no Python files" in mlbugs("review", cwd=tmp_path).err
    root = write_project(tmp_path, {"a.py": CORRECT})
    for arguments in (["a.py"], ["gone"], ["-o", "a.py"], ["--llm-max-files=3"]):
        assert mlbugs("review", *arguments, cwd=root).status == 2
    assert (root / "a.py").read_text() == CORRECT


@pytest.mark.parametrize(
    ("arguments", "opening"),
    [
        (["r.html"], "<!doctype html"),
        (["r.md"], "# review"),
        (["r.JSON"], "{"),
        (["r.txt"], "review"),
        (["r.html", "--output-format=text"], "review"),
    ],
)
def test_the_output_file_chooses_the_format(tmp_path, arguments, opening):
    mlbugs("review", "-o", *arguments, cwd=write_project(tmp_path, {"a.py": CORRECT}))
    assert (tmp_path / arguments[0]).read_text(encoding="utf-8").lower().startswith(opening)


def test_workers_give_the_same_review(review):
    assert review(TIDY | {"bug.py": NEVER_CLEARED}, "-j2") == review({}, "-j1")


def test_a_link_out_of_the_project_is_not_sent(tmp_path, server):
    root = write_project(tmp_path, {"private.py": CORRECT, "project/a.py": "x = 1"}) / "project"
    (root / "link.py").symlink_to(tmp_path / "private.py")
    assert "no ML file" in mlbugs("review", "--llm", "--llm-base-url", server.url, cwd=root).out
    assert server.requests == []


def test_a_rejected_key_stops_the_sending(review, server):
    server.replies = [failure(401)]
    run = review(TIDY, "--llm", "--llm-base-url", server.url, kind="text")
    assert (run.status, len(server.requests)) == (0, 1)
    assert "(tier 1 only)" in run.out
    assert "401" in run.err
    assert run.out.count("Tier 1 only for") == 1


def test_the_project_cannot_set_the_endpoint(tmp_path, server, no_requests):
    files = {".env": f"MLBUGS_LLM_BASE_URL={server.url}", "a.py": CORRECT}
    files["pyproject.toml"] = f"[tool.mlbugs]\nllm-base-url = '{server.url}'"
    run = mlbugs("review", "--llm", cwd=write_project(tmp_path, files))
    assert (run.status, "needs a key or an endpoint" in run.err) == (2, True)
