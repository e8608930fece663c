"""Past a private bound the answer is unknown, never "no". A comment never moves a bound."""

import pytest
from helpers import codes, lint
from helpers.linting import codes_and_limits
from helpers.projects import write_project

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.flow.joins import MAX_ITEMS
from flake8_mlbugs.session import Session

HEADER = "import acme, torch\nimport torch.nn.functional as F\nfrom torch import nn\nargs = acme.options()\n"
NEVER_CLEARED = """
model = nn.Linear(8, 3)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
{set_up}
for x, y in loader:
    F.cross_entropy(model(x), y).backward()
    optimizer.step()
    acme.finish(parts)
"""
BY_HEAD = """
for x, y in loader:
    out = model(x)
    if {test}:
        F.nll_loss(out.log(), y).backward()
    else:
        F.cross_entropy(out, y).backward()
"""
PLAIN, SOFTMAX = "nn.Linear(8, 3)", "nn.Sequential(nn.Linear(8, 3), nn.Softmax(dim=1))"
FILLER = "0, " * MAX_ITEMS


def limits_met(files):
    return codes_and_limits(files["main.py"], files=files)[1]


@pytest.mark.parametrize(
    "set_up",
    [
        f"parts = [{FILLER}IT]",
        f"parts = [{FILLER}acme.Hooks(IT)]",
        "parts = {" + "".join(f"{n}: 0, " for n in range(MAX_ITEMS)) + "'last': IT}",
        "parts = []\n" + "parts.append(0)\n" * 40 + "parts.append(IT)\n" + "parts.append(0)\n" * 200,
        "parts = (IT, 0)\n" + "parts = (parts, parts)\n" * 12,
    ],
    ids=["list", "call-in-list", "dict", "appended", "nested"],
)
def test_what_a_long_container_forgets_stays_within_reach(set_up):
    program = HEADER + NEVER_CLEARED.format(set_up=set_up)
    assert codes(lint(program.replace("IT", "optimizer"))) == []
    assert codes(lint(program.replace("IT", "args"))) == ["MLB001"]


@pytest.mark.parametrize("place", [0, 19])
def test_a_model_far_down_a_chain_keeps_its_condition(place):
    test = "args.name == 'n{}'"
    chain = "".join(
        f"{'el' * bool(n)}if {test.format(n)}:\n    model = {SOFTMAX if n == place else PLAIN}\n"
        for n in range(20)
    )
    assert codes(lint(HEADER + chain + BY_HEAD.format(test=test.format(place)))) == []
    assert codes(lint(HEADER + chain + "for x, y in loader:\n    F.cross_entropy(model(x), y)\n")) == [
        "MLB020"
    ]


def test_a_model_that_may_be_replaced_many_times_keeps_its_condition():
    first = f"model = {SOFTMAX} if args.soft else {PLAIN}\n"
    others = "".join(f"if args.use_{n}:\n    model = {PLAIN}\n" for n in range(10))
    assert codes(lint(HEADER + first + others + BY_HEAD.format(test="args.soft"))) == []


def test_an_old_condition_still_holds_after_many_others():
    exits = "".join(f"    if y.sum() > {n}:\n        return\n" for n in range(60))
    program = (
        f"{HEADER}model = {SOFTMAX} if args.soft else {PLAIN}\n"
        f"def score(x, y):\n    out = model(x)\n    if args.soft:\n        return\n{exits}"
        "    F.cross_entropy(out, y).backward()\n"
    )
    assert codes(lint(program)) == []
    assert codes(lint(program.replace("if args.soft:\n        return", "pass"))) == ["MLB020"]


def test_a_name_behind_too_many_modules_is_a_gap():
    count = 2 * limits.DEPTH + 2
    files = {f"m{n}.py": f"import m{n + 1}\nhead = m{n + 1}.head\n" for n in range(count)}
    files[f"m{count}.py"] = f"from torch import nn\nhead = {SOFTMAX}\n"
    files["main.py"] = f"{HEADER}from m0 import head\nF.cross_entropy(head(x), y)\n"
    assert "nested calls" in "".join(limits_met(files))


@pytest.mark.parametrize("count", [limits.REPEATS, limits.REPEATS + 1])
def test_subclasses_that_are_left_out_are_a_gap(count):
    child = "from torch import nn\nfrom main import Base\nclass Child{0}(Base):\n    def __init__(self):\n"
    files = {f"child{n}.py": f"{child.format(n)}        self.model = {PLAIN}\n" for n in range(count)}
    files["main.py"] = HEADER + (
        "class Base:\n    def fit(self, loader):\n"
        "        optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1)\n"
        "        for x, y in loader:\n            optimizer.zero_grad()\n"
        "            F.cross_entropy(self.model(x), y).backward()\n            optimizer.step()\n"
    )
    assert len(limits_met(files)) == count - limits.REPEATS


def test_comments_in_a_rebinding_of_another_module():
    comments = "    # why\n" * 5
    nets = f"from torch import nn\nlast = nn.Identity()\nnet = nn.Sequential(\n{comments}    {PLAIN}, last)\n"
    program = f"{HEADER}from nets import net\nF.cross_entropy(net(x), y).backward()\n"
    assert codes(lint(program, files={"nets.py": nets + "last = nn.Softmax(dim=1)\n"})) == []


def test_too_many_objects_in_a_script_are_a_gap():
    chain = "".join(f"if args.use_{n}:\n    model = {PLAIN}\n" for n in range(limits.ALTERNATIVES + 1))
    assert "alternatives" in "".join(limits_met({"main.py": HEADER + chain + "print(model)\n"}))


def test_a_function_that_is_wrong_by_itself_is_reported_behind_a_call_that_was_cut_short():
    program = """
def search(node):
    return search(node.parent)

def score(x, y):
    return F.cross_entropy(nn.Linear(8, 3)(x).softmax(1), y)

if search(args) is not None:
    score(x, y)
"""
    assert codes(lint(HEADER + program)) == ["MLB020"]


WRAPPED = """
import functools
from torch.utils.data import DataLoader, Subset, TensorDataset
model, rows, loss = nn.Linear(8, 3), TensorDataset(args.x, args.y), F.cross_entropy
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
{wrappings}
for x, y in DataLoader(rows, shuffle=True):
    loss(model(x), y).backward()
    optimizer.step()
"""


@pytest.mark.parametrize(
    "wrapping",
    [
        "loss = functools.partial(loss, label_smoothing=0.1)",
        "model = nn.Sequential(model, nn.Identity())",
        "rows = Subset(rows, args.kept)",
    ],
)
def test_optional_wrappers_are_followed_until_the_ways_through_them_are_too_many(wrapping):
    def program(count):
        wrappings = "".join(f"if args.use_{n}:\n    {wrapping}\n" for n in range(count))
        return HEADER + WRAPPED.format(wrappings=wrappings)

    assert codes_and_limits(program(5)) == (["MLB001"], [])
    found, limits_in_the_way = codes_and_limits(program(40))
    assert found == ["MLB001"] or "alternatives" in "".join(limits_in_the_way)
    assert "MLB004" not in found


@pytest.mark.parametrize(("count", "kinds"), [(limits.OUTLOOK, []), (limits.OUTLOOK * 2, ["run"])])
def test_code_too_large_to_look_through_may_train(count, kinds, tmp_path):
    chain = "".join(f"def helper_{n}(model):\n    helper_{n + 1}(model)\n" for n in range(count))
    main = f"{HEADER}from chain import helper_0\nhelper_0(nn.Linear(8, 3))\n"
    root = write_project(tmp_path, {"main.py": main, "chain.py": chain})
    assert [each.kind for each in Session().check(str(root / "main.py")).coverage.activities] == kinds
