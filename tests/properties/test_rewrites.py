"""How a program is spelled, and where its lines live, does not change what is reported."""

import ast

import pytest
from helpers import clean, codes, lint, lint_project, rewrites
from helpers.fixtures import programs
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

TRAINING = clean("""
    import torch
    import torch.nn.functional as F
    from torch import nn
    from torch.optim import SGD
    from torch.utils.data import DataLoader, TensorDataset

    model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Dropout(0.5), nn.Linear(8, {width}){activation})
    optimizer = SGD(model.parameters(), 0.1)
    train_loader = DataLoader(TensorDataset(torch.randn(64, 4), {targets}), 16, shuffle=True)
    val_loader = DataLoader(TensorDataset(torch.randn(64, 4), {targets}), 16)
    for epoch in range(3):
        {train}
        for x, y in train_loader:
            {clear}
            output = model(x)
            loss = {loss}
            loss.backward()
            optimizer.step()
        {evaluate}
        with torch.no_grad():
            for x, y in val_loader:
                prediction = model(x)
                print(prediction.mean().item())
""")
SCALING = clean("""
    from sklearn.datasets import load_wine
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    X, y = load_wine(return_X_y=True)
    scaler = StandardScaler()
    {before}
    X_train, X_test, y_train, y_test = train_test_split(X, y)
    {after}
    model = SVC().fit(X_train, y_train)
    print(model.score(X_test, y_test))
""")
FIT_ON_TRAIN = "X_train = scaler.fit_transform(X_train)\n"
RESIDUALS = "import torch\na = torch.randn(3)\nb = torch.randn(3, 1)\nc = a - b{}\nprint(c.mean())\n"
BINARY = {"width": 1, "targets": "torch.rand(64, 1)", "loss": "F.binary_cross_entropy_with_logits(output, y)"}
BCE = {**BINARY, "loss": "F.binary_cross_entropy(output, y)"}
REGRESSION = {"width": 1, "targets": "torch.randn(64)"}


def training(**changes):
    correct = {
        "width": 3,
        "activation": "",
        "targets": "torch.randint(3, (64,))",
        "train": "model.train()",
        "clear": "optimizer.zero_grad()",
        "loss": "F.cross_entropy(output, y)",
        "evaluate": "model.eval()",
    }
    return TRAINING.format(**{**correct, **changes})


PROGRAMS = {
    "MLB001": training(clear=""),
    "MLB010": RESIDUALS.format(""),
    "MLB011": training(**REGRESSION, loss="F.mse_loss(output, y)"),
    "MLB020": training(activation=", nn.Softmax(1)"),
    "MLB021": training(**BCE, activation=", nn.Sigmoid()"),
    "MLB022": training(**BCE),
    "MLB023": training(**BINARY, activation=", nn.Sigmoid()"),
    "MLB040": training(evaluate=""),
    "MLB041": training(train=""),
    "MLB050": SCALING.format(before="X = scaler.fit_transform(X)", after=""),
    "MLB051": SCALING.format(before="", after=FIT_ON_TRAIN + "X_test = scaler.fit_transform(X_test)"),
    "correct-classifier": training(),
    "correct-binary": training(**BINARY),
    "correct-regression": training(**REGRESSION, loss="F.mse_loss(output.squeeze(1), y)"),
    "correct-residuals": RESIDUALS.format(".squeeze(1)"),
    "correct-scaling": SCALING.format(before="", after=FIT_ON_TRAIN + "X_test = scaler.transform(X_test)"),
}
each_program = pytest.mark.parametrize("label", PROGRAMS)
MEANINGLESS = st.from_regex(r"[a-zé_][0-9]{1,2}", fullmatch=True)


def assert_reported(label, tree, other_files=()):
    files = {"main.py": ast.unparse(tree), **dict(other_files)}
    found = codes(finding for findings in lint_project(files).values() for finding in findings)
    assert found == ([label] if label.startswith("MLB") else []), "\n\n# another module\n".join(
        files.values()
    )


@each_program
@pytest.mark.parametrize(
    "rewrite",
    [lambda tree: None, rewrites.alias_imports, rewrites.pass_by_keyword],
    ids=["as-written", "aliased-imports", "keywords"],
)
def test_spelling(label, rewrite):
    tree = ast.parse(PROGRAMS[label])
    rewrite(tree)
    assert_reported(label, tree)


@each_program
@pytest.mark.parametrize("module", [None, "steps"], ids=["same-file", "another-module"])
def test_any_run_of_statements_can_move_into_a_helper(label, module):
    for index in range(len(rewrites.movable_runs(ast.parse(PROGRAMS[label])))):
        tree = ast.parse(PROGRAMS[label])
        assert_reported(
            label, tree, rewrites.move_into_helper(tree, rewrites.movable_runs(tree)[index], module)
        )


@each_program
@settings(derandomize=True, database=None, deadline=None, phases=[Phase.generate], max_examples=10)
@given(data=st.data())
def test_renaming_combined_with_the_other_rewrites(label, data):
    tree = ast.parse(PROGRAMS[label])
    old = rewrites.variables(tree)
    new = data.draw(st.lists(MEANINGLESS, min_size=len(old), max_size=len(old), unique=True))
    rewrites.rename(tree, dict(zip(old, new, strict=True)))
    for rewrite in (rewrites.pass_by_keyword, rewrites.alias_imports):
        if data.draw(st.booleans()):
            rewrite(tree)
    other_files = {}
    if data.draw(st.booleans()):
        runs = rewrites.movable_runs(tree)
        run = runs[data.draw(st.integers(0, len(runs) - 1))]
        other_files = rewrites.move_into_helper(tree, run, data.draw(st.sampled_from([None, "steps"])))
    assert_reported(label, tree, other_files)


@pytest.mark.parametrize(
    "program", [each for each in programs() if each.path.suffix == ".py"], ids=lambda program: program.label
)
def test_aliasing_the_imports_of_a_fixture(program):
    (source,) = program.files().values()
    tree = ast.parse(source)
    before = codes(lint(ast.unparse(tree)))
    rewrites.alias_imports(tree)
    assert codes(lint(ast.unparse(tree))) == before, ast.unparse(tree)
