"""Forms that real trainers take, each with the bug and without it."""

import pytest
from helpers.linting import codes, lint, lint_project
from helpers.projects import clean

SET_UP = """
    import torch
    from torch import nn
    from torch.nn.functional import mse_loss

    model = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Dropout(0.5), nn.Linear(4, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
"""
FORMS = {
    "a break leads to the epoch's clearing": (
        "MLB001",
        """
        for epoch in range(3):
            optimizer.zero_grad()
            for x, y in batches:
                mse_loss(model(x), y).backward()
                optimizer.step()
                optimizer.zero_grad()  # needed
                if done(epoch):
                    break
        """,
    ),
    "an unknown schedule beside the step": (
        "MLB001",
        """
        import acme
        scheduler = acme.schedule(optimizer)
        for x, y in batches:
            with model.no_sync():
                mse_loss(model(x), y).backward()
            optimizer.step()
            optimizer.zero_grad()  # needed
            scheduler.step()
            print(scheduler.get_last_lr())
        """,
    ),
    "one step after a branch for each precision": (
        "MLB003",
        """
        from apex import amp
        from settings import args
        for x, y in batches:
            optimizer.zero_grad()
            loss = mse_loss(model(x), y)
            if args.fp16:
                with amp.scale_loss(loss, optimizer) as scaled:
                    scaled.backward()
            else:
                loss.backward()  # needed
            optimizer.step()
        """,
    ),
    "a switch back that only the evaluation in mid-epoch has": (
        "MLB041",
        """
        def validate():
            model.eval()
            with torch.no_grad():
                return [mse_loss(model(x), y) for x, y in held_out]

        for epoch in range(3):
            model.train()  # needed
            for step, (x, y) in enumerate(batches):
                optimizer.zero_grad()
                mse_loss(model(x), y).backward()
                optimizer.step()
                if step % 100 == 0:
                    validate()
                    model.train()
            validate()
        """,
    ),
    "optimizers in a dict with attributes": (
        "MLB001",
        """
        from munch import Munch
        nets = Munch(a=model, b=nn.Linear(1, 1), c=nn.Linear(1, 1), d=nn.Linear(1, 1), e=nn.Linear(1, 1))
        optimizers = Munch()
        for name in nets.keys():
            optimizers[name] = torch.optim.Adam(nets[name].parameters())
        for x, y in batches:
            optimizers.b.zero_grad()  # needed
            mse_loss(nets.b(x), y).backward()
            optimizers.b.step()
        """,
    ),
    "a Dassl trainer": (
        "MLB001",
        """
        from dassl.engine import TrainerX
        from dassl.optim import build_lr_scheduler, build_optimizer

        class Prompter(TrainerX):
            def build_model(self):
                self.model = nn.Linear(4, 1).eval()
                self.optim = build_optimizer(self.model, self.cfg.OPTIM)
                self.sched = build_lr_scheduler(self.optim, self.cfg.OPTIM)

            def forward_backward(self, batch):
                self.optim.zero_grad()  # needed
                mse_loss(self.model(batch["x"]), batch["y"]).backward()
                self.optim.step()
                if self.batch_idx + 1 == self.num_batches:
                    self.update_lr()
        """,
    ),
}


def without_the_needed_line(source):
    lines = source.splitlines()
    return "\n".join(line.replace(line.lstrip(), "pass") if "# needed" in line else line for line in lines)


@pytest.mark.parametrize("form", FORMS)
def test_the_missing_line_is_found(form):
    code, program = FORMS[form]
    source = clean(SET_UP) + clean(program)
    assert (codes(lint(source)), codes(lint(without_the_needed_line(source)))) == ([], [code])


def test_a_script_imports_the_sibling_that_is_named_like_their_package():
    files = {
        "agent/__init__.py": "",
        "agent/agent.py": "from torch import nn\nnet = nn.Sequential(nn.Linear(4, 2), nn.Softmax(dim=1))\n",
        "agent/train.py": "import torch\nfrom agent import net\ntorch.nn.CrossEntropyLoss()(net(x), y)\n",
        "pyproject.toml": "",
    }
    assert codes(lint_project(files)["agent/train.py"]) == ["MLB020"]


def test_a_model_may_be_chosen_by_a_part_of_its_name():
    source = """
        from settings import args
        from torch import nn

        if "soft" in args.arch:
            model = nn.Sequential(nn.Linear(4, 2), nn.Softmax(dim=1))
        else:
            model = nn.Linear(4, 2)
        nn.CrossEntropyLoss()(model(x), y).backward()
    """
    assert codes(lint(source)) == ["MLB020"]
