"""Correct code that looks like a bug. One edit of each program makes it the bug, which is still found."""

import pytest
from helpers import codes, lint

IMPORTS = """\
import jax
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler
"""
TRAINING = """
model = nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.1), nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
"""
CASES = {}


def case(name, code, source, right, wrong, files=None):
    CASES[name] = code, IMPORTS + source, right, wrong, files


case(
    "any layer of a list",
    "MLB012",
    """
layers = nn.ModuleList([nn.Linear(4, 8), nn.Linear(8, 2)])
def run(place):
    layer = layers[place]
    return layer(torch.zeros(3, 8))
""",
    "layers[place]",
    "layers[0]",
)
case(
    "a tensor that a hook replaces",
    "MLB012",
    """
def inspect(network, x):
    global seen
    seen = torch.zeros(5)
    def keep(layer, given, result):
        global seen
        seen = result
    network.register_forward_hook(keep)
    network(x)
    return seen.sum(dim=1)
""",
    "return seen.",
    "return torch.zeros(5).",
)
case(
    "an empty placeholder",
    "MLB012",
    "store = torch.zeros(0)\nfill(store)\nstore.sum(dim=1)\n",
    "zeros(0)",
    "zeros(5)",
)
case(
    "an input for another setting",
    "MLB012",
    "from heads import embed\ndef main(args):\n    embed(args.kind, torch.zeros(8))\n",
    "args.kind",
    "'text'",
    {
        "heads.py": "import torch\ndef embed(kind, x):\n    if kind == 'text':\n"
        "        return x + torch.zeros(5, 3)\n    return x\n"
    },
)
case(
    "layers that a wrapper registers",
    "MLB044",
    """
class Adapter(nn.Module):
    def __init__(self, down):
        super().__init__()
        self.down = down
class Tuned(nn.Module):
    def __init__(self, backbone, chosen):
        super().__init__()
        self.downs = []
        for place, block in enumerate(backbone.blocks):
            if place not in chosen:
                continue
            down = nn.Linear(8, 2)
            self.downs.append(down)
            block.attention = Adapter(down)
        self.backbone = backbone
""",
    "Adapter(down)\n",
    "None\n",
)
case(
    "a slice of a module list",
    "MLB044",
    """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        stages = nn.ModuleList([nn.Linear(2, 2), nn.Linear(2, 2)])
        self.stages = stages[::-1]
""",
    "nn.ModuleList(",
    "list(",
)
case(
    "an optimizer that a subclass makes",
    "MLB001",
    """
class Trainer:
    def __init__(self):
        self.network = nn.Linear(2, 1)
        self.optimizer = None
        self.scaler = torch.amp.GradScaler()
    def fit(self, loader):
        for x, y in loader:
            self.scaler.scale(F.mse_loss(self.network(x), y)).backward()
            self.scaler.step(self.optimizer)
            self.scaler.update()
""",
    "= None",
    "= torch.optim.SGD(self.network.parameters(), lr=0.1)",
)
case(
    "a rate that the mode picks",
    "MLB043",
    """
class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.rate = 0.1
    def forward(self, x):
        rate = self.rate if self.training else 0.0
        return F.scaled_dot_product_attention(x, x, x, dropout_p=rate)
network = Attention().train()
network(torch.zeros(1, 2, 3, 4))
""",
    " if self.training else 0.0",
    "",
)
case(
    "dropout that the caller asks for",
    "MLB043",
    """
class Net(nn.Module):
    def forward(self, x, perturb=False):
        if perturb:
            return nn.Dropout(0.5)(x)
        return x
""",
    "if perturb:",
    "if True:",
)
case(
    "a cast after an in-place call",
    "MLB038",
    "def mark(y):\n    hot = torch.zeros(2, 3)\n    hot.scatter_(1, y, 1).float()\n    return hot\n",
    ".scatter_(1, y, 1)",
    "",
)
case(
    "a default device in the launcher",
    "MLB039",
    "model = nn.Linear(2, 2).cuda()\nmodel(torch.zeros(3, 2))\n",
    "torch.set_default_device('cuda')",
    "pass",
    {"launch.py": "import torch\ntorch.set_default_device('cuda')\n"},
)
case(
    "a term with a backward of its own",
    "MLB030",
    TRAINING
    + """
for x, y in loader:
    optimizer.zero_grad()
    first = F.mse_loss(model(x), y)
    first.backward()
    total = first.detach() + F.l1_loss(model(x), y)
    total.backward()
    optimizer.step()
""",
    "first.backward()",
    "pass",
)
case(
    "train mode for the backward alone",
    "MLB041",
    TRAINING
    + """
for x, y in loader:
    optimizer.zero_grad()
    loss = F.mse_loss(model(x), y)
    model.train()
    loss.backward()
    model.eval()
    optimizer.step()
""",
    "model.train()",
    "pass",
)
case(
    "a total of one update's parts",
    "MLB034",
    TRAINING
    + """
total = 0
for parts in loader:
    total = 0.0
    optimizer.zero_grad()
    for x, y in parts:
        loss = F.mse_loss(model(x), y)
        loss.backward()
        total += loss
    optimizer.step()
""",
    "total = 0.0",
    "pass",
)
case(
    "a meter that tests the type",
    "MLB034",
    TRAINING
    + """
total = 0
for x, y in loader:
    optimizer.zero_grad()
    loss = F.mse_loss(model(x), y)
    loss.backward()
    optimizer.step()
    if type(loss) == torch.Tensor:
        loss = loss.item()
    total += loss
""",
    "loss = loss.item()",
    "pass",
)
SAMPLED = (
    TRAINING
    + """
for epoch in range(3):
    rows = table.shuffle()
    for x, y in DataLoader(rows, sampler=DistributedSampler(rows)):
        optimizer.zero_grad()
        F.mse_loss(model(x), y).backward()
        optimizer.step()
"""
)
case("rows that are shuffled anew", "MLB066", SAMPLED, ".shuffle()", "")
case("a single epoch", "MLB066", SAMPLED.replace(".shuffle()", "").replace("(3)", "(1)"), "ge(1)", "ge(2)")
case(
    "a look at one batch",
    "MLB068",
    "val_loader = DataLoader(rows, 4, drop_last=True)\nfor x in val_loader:\n    print(x)\n    break\n",
    "break",
    "score(x)",
)
case(
    "a key after a starred state",
    "MLB104",
    """
def roll(state):
    def step(carry, _):
        seen, hidden, key = carry
        key, own = jax.random.split(key)
        return (seen + jax.random.normal(own), hidden, key), None
    return jax.lax.scan(step, (*state, jax.random.key(0)), None, 5)
""",
    "key, own =",
    "_, own =",
)
case(
    "one order for all leaves",
    "MLB104",
    """
def mix(batch):
    key = jax.random.key(0)
    return jax.tree.map(lambda leaf: leaf[jax.random.permutation(key, 8)], batch)
""",
    "leaf[jax.random.permutation(key, 8)]",
    "leaf + jax.random.normal(key, leaf.shape)",
)
case(
    "a parameter given as a buffer",
    "MLB032",
    """
class Counts(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("used", nn.Parameter(torch.zeros(9)))
    def forward(self, x):
        self.used[:3] = x
""",
    "register_buffer",
    "register_parameter",
)
case(
    "a misspelt flag that is on anyway",
    "MLB037",
    "slope = nn.Parameter(torch.ones(3))\nslope.requiresGrad = True\n",
    "= True",
    "= False",
)
case(
    "leaf numbers of the training rows",
    "MLB055",
    """
from lightgbm import LGBMClassifier
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split
X_train, X_test, y_train, y_test = train_test_split(X, y)
trees = LGBMClassifier().fit(X_train, y_train)
test_score = accuracy_score(y_train, trees.predict(X_train, pred_leaf=True))
""",
    ", pred_leaf=True",
    "",
)
case(
    "a weighted mean",
    "MLB026",
    TRAINING
    + """
for x, y in loader:
    optimizer.zero_grad()
    scores = model(x).sigmoid()
    weights = y.to(scores)
    loss = (scores * weights).sum() / weights.sum()
    loss.backward()
    optimizer.step()
""",
    "/ weights.sum()",
    "/ (scores + weights).sum()",
)
case(
    "a state that is saved at once",
    "MLB049",
    TRAINING
    + """
def save(state):
    if state is None:
        state = model.state_dict()
    torch.save(state, "weights.pt")
for x, y in loader:
    optimizer.zero_grad()
    F.mse_loss(model(x), y).backward()
    optimizer.step()
    save(gather())
""",
    "save(gather())",
    "if score() > 0.5:\n        best = model.state_dict()\ntorch.save(best, 'best.pt')",
)
case(
    "a step on the branch with no scaler",
    "MLB003",
    """
def train(model, optimizer, loader, scaler):
    for x, y in loader:
        loss = F.mse_loss(model(x), y)
        if scaler is not None:
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
        else:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
""",
    "            loss.backward()\n",
    "",
)

LAYERS = "net = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 2))\n{}\nnet(torch.zeros(3, 6))\n"
for change in (
    "net[0].register_forward_pre_hook(lambda layer, given: given[0][:, :4])",
    "net._modules['0'] = nn.Linear(6, 8)",
    "setattr(net, first_name(), nn.Linear(6, 8))",
    "net[0].forward = widened",
):
    case(change, "MLB012", LAYERS.format(change), change, "pass")
case(
    "a layer and an input from two settings",
    "MLB012",
    """
def run(args):
    if args.wide:
        layer = nn.Linear(8, 2)
    else:
        layer = nn.Linear(4, 2)
    if args.narrow:
        return layer(torch.zeros(3, 4))
""",
    "args.narrow",
    "args.wide",
)
case(
    "a tensor scaled by a NumPy number",
    "MLB012",
    "import numpy as np\ndef scale(x, width):\n    return (x / np.sqrt(width)).transpose(1, 2)\n",
    "(x /",
    "(np.zeros((2, 3, 4)) /",
)
for test in ("self.training", "not self.training", "self.training and self.rate"):
    case(
        f"dropout after a test of {test}",
        "MLB043",
        f"""
class Net(nn.Module):
    def forward(self, x):
        if {test}:
            return {"x" if "not" in test else "F.dropout(x, 0.1)"}
        return {"F.dropout(x, 0.1)" if "not" in test else "x"}
Net().train()(torch.zeros(2))
""",
        "self.training",
        "self.wide",
    )
case(
    "one written seed for an evaluation",
    "MLB104",
    """
def evaluate(policy, env):
    key = jax.random.PRNGKey(0)
    for _ in range(9):
        env.push(policy.sample(seed=key))
""",
    "def evaluate",
    "def explore",
)

case(
    "a module that holds only settings",
    "MLB042",
    """
class Spectrum(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.width = width
    def forward(self, x):
        return torch.stft(x, self.width)
transform = Spectrum(settings.width).eval()
for x in test_loader:
    print(transform(x))
""",
    "self.width = width",
    "self.width = nn.Parameter(torch.ones(width))",
)
case(
    "a state inside a checkpoint that is copied",
    "MLB049",
    "import copy"
    + TRAINING
    + """
for x, y in loader:
    optimizer.zero_grad()
    loss = F.mse_loss(model(x), y)
    loss.backward()
    optimizer.step()
    if loss.item() < lowest:
        kept = copy.deepcopy({"weights": model.state_dict()})
model.load_state_dict(kept["weights"])
""",
    "copy.deepcopy(",
    "copy.copy(",
)
case(
    "a pair that is taken apart on the only path that has one",
    "MLB012",
    """
loss = (torch.zeros(3), torch.ones(3)) if settings.ranks else torch.zeros(3)
if isinstance(loss, tuple):
    loss, ranks = loss
if isinstance(loss, tuple):
    total = torch.zeros(3) + torch.zeros(4)
""",
    "loss, ranks = loss",
    "first, ranks = loss",
)
case(
    "a tensor that is annotated as a number",
    "MLB012",
    """
def weigh(decay: float):
    return decay.unsqueeze(1)
""",
    "decay.unsqueeze",
    "torch.tensor(decay).unsqueeze",
)
case(
    "a divisor that is given an axis",
    "MLB010",
    """
def per_token(scores, tokens):
    picked = scores.gather(-1, tokens.unsqueeze(-1)).squeeze(-1)
    lengths = (tokens > 0).sum(-1).unsqueeze(-1)
    return (picked / lengths).sum()
""",
    "picked / lengths",
    "picked - lengths",
)
case(
    "rows that are skewed",
    "MLB013",
    """
scores = torch.randn(2, 5, 8) @ torch.randn(2, 8, 7)
wide = F.pad(scores, (0, 1))
shifted = wide.view(2, wide.size(2), wide.size(1))
""",
    "F.pad(scores, (0, 1))",
    "scores.relu()",
)
case(
    "two updates in one round of accumulation",
    "MLB070",
    "from accelerate import Accelerator"
    + TRAINING
    + """
accelerator = Accelerator(gradient_accumulation_steps=4)
model, optimizer = accelerator.prepare(model, optimizer)
for real, fake in loader:
    with accelerator.accumulate(model):
        accelerator.backward(model(real).sum())
        optimizer.step(); optimizer.zero_grad()
        accelerator.backward(-model(fake).sum())
        optimizer.step()
        optimizer.zero_grad()
""",
    "optimizer.step(); ",
    "",
)
case(
    "a schedule that is made twice",
    "MLB006",
    TRAINING
    + """
spare = torch.optim.lr_scheduler.StepLR(optimizer, 10)
decay = torch.optim.lr_scheduler.StepLR(optimizer, 10)
for epoch in range(30):
    for x, y in loader:
        optimizer.zero_grad()
        F.mse_loss(model(x), y).backward()
        optimizer.step()
    decay.step()
""",
    "spare = torch.optim.lr_scheduler.StepLR",
    "spare = torch.optim.lr_scheduler.CosineAnnealingLR",
)
case(
    "a callback that only logs",
    "MLB057",
    """
import keras
from sklearn.model_selection import train_test_split
X_train, X_test, y_train, y_test = train_test_split(X, y)
net = zoo.build()
net.fit(X_train, y_train, validation_data=(X_test, y_test), callbacks=[keras.callbacks.TensorBoard()])
print(net.predict(X_test))
""",
    "TensorBoard()",
    "EarlyStopping(restore_best_weights=True)",
)
case(
    "copies that are gathered in their row",
    "MLB052",
    """
import numpy as np
from einops import rearrange
from sklearn.model_selection import train_test_split
prompts = np.repeat(np.load("prompts.npy"), 4, axis=0)
prompts = rearrange(prompts, "(row copy) n -> row copy n", copy=4)
train, test = train_test_split(prompts)
""",
    "(row copy) n -> row copy n",
    "row (copy n) -> row copy n",
)
case(
    "two sets that a model learns to tell apart",
    "MLB050",
    """
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler
X_train, X_test = np.load("old.npy"), np.load("new.npy")
X = StandardScaler().fit_transform(np.vstack([X_train, X_test]))
for kept, left in KFold().split(X):
    fitted = LogisticRegression().fit(X[kept], y[kept])
    print(fitted.predict_proba(X[100:]))
""",
    "X[kept], y[kept]",
    "X[:100], y[:100]",
)
case(
    "a setting that another method changes",
    "MLB028",
    """
class Classifier(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.classes = classes
        self.head = nn.Linear(4, 1 if classes <= 2 else classes)
        self.loss = nn.CrossEntropyLoss() if self.classes > 2 else nn.MSELoss()
    def adapt(self, classes):
        self.classes = classes
    def forward(self, x, y):
        return self.loss(self.head(x), y)
Classifier(2)(x, y)
""",
    "self.classes > 2",
    "self.classes > 1",
)
case(
    "a seed that is kept for evaluation",
    "MLB104",
    """
for step in range(100):
    params = params - jax.grad(loss)(params)
    print(jax.random.normal(jax.random.key(settings.eval_seed), (3,)) @ params)
""",
    "eval_seed",
    "seed",
)
case(
    "a new layer that is asked to learn",
    "MLB037",
    """
backbone.requires_grad_(False)
head = nn.Linear(4, 2)
head.requires_grad = True
""",
    "= True",
    "= False",
)


@pytest.mark.parametrize("name", CASES)
def test_only_the_bug_is_reported(name):
    code, source, right, wrong, files = CASES[name]
    assert code not in codes(lint(source, files=files, preview=True))
    edited = {path: text.replace(right, wrong) for path, text in (files or {}).items()}
    assert code in codes(lint(source.replace(right, wrong), files=edited, preview=True))
