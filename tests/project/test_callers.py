"""A training step is judged in the loop that a base class or a runner has for it."""

import pytest
from helpers.linting import codes, lint, lint_project
from helpers.projects import clean, write_project

from flake8_mlbugs.session import Session

AGENT = """
    import torch
    from torch import nn
    {imports}

    class Agent{base}:
        def __init__(self, make_optimizer):
            self.net = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Dropout(0.5), nn.Linear(4, 1))
            self.optimizer = make_optimizer(self.net.parameters())

        def act(self, x):
            return x

        def {method}(self, x, y):
            nn.functional.mse_loss(self.net(x), y).backward()
            self.optimizer.step()
"""
BASE = """
    class Loop:
        def run(self, loader):
            for epoch in range(3):
                self.one_epoch(loader)

        def one_epoch(self, loader):
            for x, y in loader:
                {before}
                self.consume(x, y)

        def consume(self, x, y):
            raise NotImplementedError
"""
RUNNERS = {
    "function": """
        def main(cfg, loader):
            agent = cfg.make()
            for x, y in loader:
                {before}
                agent.consume(x, y)
    """,
    "script": """
        if __name__ == "__main__":
            for seed in range(3):
                agent = make(seed)
                while more():
                    {before}
                    agent.consume(*sample())
    """,
    "workspace": """
        class Workspace:
            def run(self):
                for x, y in self.loader:
                    self.tick(x, y)

            def tick(self, x, y):
                agent = self.agent; {before}
                self.agent.consume(x, y)
    """,
}


def agent(method="consume", base="", imports=""):
    return clean(AGENT).format(method=method, base=base, imports=imports)


def places(reported):
    return [(name, each.code) for name, findings in reported.items() for each in findings]


@pytest.mark.parametrize(
    ("before", "expected"), [("", [("agent.py", "MLB001")]), ("self.optimizer.zero_grad()", [])]
)
def test_the_loop_is_in_a_base_class(before, expected):
    files = {
        "agent.py": agent(base="(Loop)", imports="from base import Loop"),
        "base.py": BASE.format(before=before),
    }
    assert places(lint_project(files)) == expected


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(
    ("before", "expected"),
    [("pass", ["MLB001"]), ("agent.optimizer.zero_grad()", []), ("outside.prepare(agent)", [])],
)
def test_the_loop_is_in_a_runner(runner, before, expected):
    files = {"run.py": "import outside\n" + clean(RUNNERS[runner]).format(before=before)}
    assert codes(lint(agent(), files=files)) == expected


@pytest.mark.parametrize(
    ("method", "loop", "expected"),
    [
        ("update", "thing.update(x, y)", []),
        ("update", "thing.update(thing.act(x), y)", ["MLB001"]),
        ("consume", "thing.consume(x)", []),
        ("consume", "thing.consume(x, y); thing.flush()", []),
    ],
)
def test_a_runner_must_use_its_object_as_the_class_can_be_used(method, loop, expected):
    runner = f"def main(thing, loader):\n    for x, y in loader:\n        {loop}\n"
    assert codes(lint(agent(method), files={"run.py": runner})) == expected


def test_what_a_runner_sets_up_before_its_loop_counts():
    runner = """
        import outside

        def main(agent, loader):
            hooks = outside.Hooks(agent)
            for x, y in loader:
                hooks.before_batch()
                agent.consume(x, y)
    """
    assert codes(lint(agent(), files={"run.py": runner})) == []


def test_a_runners_own_bugs_are_not_the_classs():
    runner = """
        import torch

        def main(agent, loader, other):
            for x, y in loader:
                torch.nn.functional.cross_entropy(other(x).softmax(1), y)
                agent.optimizer.zero_grad()
                agent.consume(x, y)
    """
    assert places(lint_project({"agent.py": agent(), "run.py": runner})) == [("run.py", "MLB020")]


def test_a_subclass_completes_the_checked_base():
    base = """
        class Trainer:
            def fit(self, loader):
                for x, y in loader:
                    self.loss_of(x, y).backward()
                    self.finish()

            def loss_of(self, x, y):
                raise NotImplementedError

            def finish(self):
                self.updater.step()
    """
    subclass = """
        import torch
        from base import Trainer

        class Regression(Trainer):
            def __init__(self):
                self.net = torch.nn.Linear(4, 1)
                self.updater = torch.optim.SGD(self.net.parameters(), lr=0.1)

            def loss_of(self, x, y):
                return torch.nn.functional.mse_loss(self.net(x), y)
    """
    assert places(lint_project({"base.py": base, "regression.py": subclass})) == [("base.py", "MLB001")]


def test_a_step_whose_loop_is_nowhere_is_a_gap(tmp_path):
    root = write_project(tmp_path, {"agent.py": agent()})
    checked = Session().check(str(root / "agent.py"))
    assert not checked.findings
    assert any("MLB001" in gap.held_back for gap in checked.gaps)


def test_a_new_runner_outdates_a_result(tmp_path):
    root, session = write_project(tmp_path, {"agent.py": agent()}), Session()
    before = session.check(str(root / "agent.py"))
    session.workspace.open(str(root / "run.py"), clean(RUNNERS["function"]).format(before="pass"))
    assert not session.is_current(before.reads)
    assert codes(session.check(str(root / "agent.py")).findings) == ["MLB001"]


@pytest.mark.parametrize(
    ("plain", "expected"),
    [
        ("o.zero_grad(); loss.backward(); o.step()", []),
        ("loss.backward(); o.step()", ["MLB001"]),
        ("o.zero_grad(); loss.backward()", ["MLB004"]),
    ],
)
def test_a_sibling_branch_shows_what_a_step_does_itself(plain, expected):
    source = f"""
        import torch
        import outside

        class Tuner(outside.Trainer):
            def on_batch(self, x):
                o = self.optimizer
                loss = self.model(x).mean()
                if self.cfg.precision == "amp":
                    o.zero_grad(); self.scaler.scale(loss).backward()
                    self.scaler.step(o); self.scaler.update()
                else:
                    {plain}
    """
    assert codes(lint(source)) == expected
