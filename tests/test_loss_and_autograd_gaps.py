"""Where unseen code keeps a loss or autograd rule silent, the rule records a gap; elsewhere it does not."""

import pytest

from flake8_mlbugs.engine.running import analyse, reports_of, room_to_run
from flake8_mlbugs.rules import all_rules
from flake8_mlbugs.session import Session

HEADER = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\nimport elsewhere\n"
TRAINING = """
body, head = nn.Linear(4, 4), nn.Linear(4, 3)
model = {model}
optimizer = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.1)
{before}
total = 0
for step, (x, y) in enumerate(torch.utils.data.DataLoader(torch.load("data.pt"))):
    optimizer.zero_grad()
    loss = {loss}
    loss.backward({options})
    {between}
    optimizer.step()
{after}
"""
DEFAULTS = {"model": "nn.Sequential(body, head)", "loss": "F.cross_entropy(model(x), y)", "options": ""}
DETACHED = "F.cross_entropy(head(body(x).detach()), y)"
FREEZE = "model.requires_grad_(False)"
LIKELIHOOD = "-(F.one_hot(y) * (logits := model(x))).sum()"


def verdict(code, **parts):
    source = HEADER + TRAINING.format(**{"before": "", "between": "", "after": "", **DEFAULTS, **parts})
    session = Session()
    with room_to_run():
        program = analyse(session.project(source, "main.py"), session.models)
        found = list(reports_of(next(each for each in all_rules() if each.code == code), program))
    return "finding" if found else "gap" if program.held_back else "clean"


@pytest.mark.parametrize(
    ("code", "loss"),
    [
        ("MLB020", "F.cross_entropy({}, y)"),
        ("MLB021", "F.binary_cross_entropy({}, y)"),
        ("MLB022", "F.binary_cross_entropy({}, y)"),
        ("MLB023", "F.binary_cross_entropy_with_logits({}, y)"),
        ("MLB024", "F.nll_loss({}, y)"),
        ("MLB029", "F.cross_entropy({}, y)"),
    ],
)
@pytest.mark.parametrize("output", ["model(x)", "model(x)[0].view(-1, 3)", "elsewhere.run(body, x).scores"])
def test_a_network_out_of_sight_is_a_gap(code, loss, output):
    assert verdict(code, model="elsewhere.build()", loss=loss.format(output)) == "gap"


@pytest.mark.parametrize(
    "loss",
    [
        "F.cross_entropy(head(model(x)), y)",
        "F.cross_entropy(model(x).log_softmax(1), y)",
        "F.mse_loss(model(x), y)",
    ],
)
def test_it_hides_nothing_if_the_last_step_is_in_sight_or_does_not_matter(loss):
    assert verdict("MLB020", model="elsewhere.build()", loss=loss) == "clean"


@pytest.mark.parametrize(
    ("code", "bug", "harmless", "hiding"),
    [
        (
            "MLB024",
            {"loss": LIKELIHOOD},
            {"between": "elsewhere.show(logits)"},
            {"loss": f"{LIKELIHOOD} + elsewhere.partition(logits).sum()"},
        ),
        (
            "MLB030",
            {"loss": DETACHED},
            {"between": "if step % 50 == 0: elsewhere.save(body)"},
            {"between": "elsewhere.add_gradients(body)"},
        ),
        (
            "MLB032",
            {"between": "head.weight.mul_(0.9)"},
            {"before": "elsewhere.show(head)"},
            {"between": "with elsewhere.updating(): head.weight.mul_(0.9)"},
        ),
        (
            "MLB034",
            {"between": "total = total + loss", "after": "elsewhere.use(total)"},
            {"before": "elsewhere.show(model)"},
            {"options": "retain_graph=True"},
        ),
        (
            "MLB036",
            {"before": FREEZE},
            {"after": "elsewhere.save(model)"},
            {"before": f"{FREEZE}; elsewhere.add_adapters(model)"},
        ),
    ],
)
def test_only_unseen_code_that_could_mend_the_bug_hides_it(code, bug, harmless, hiding):
    assert verdict(code, **bug) == "finding"
    assert verdict(code, **bug | harmless) == "finding"
    assert verdict(code, **bug | hiding) == "gap"
