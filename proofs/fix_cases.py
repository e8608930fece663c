"""Programs that get a fix. Each sets `mended`, which only the fix makes true.

One whose fix is safe also sets `result`, which the fix must not change.
"""

from typing import NamedTuple

from helpers import clean
from tiny_language import CAUSAL, CHAT, TOKENIZER

TORCH = """
    import copy
    import torch
    import torch.nn.functional as F
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset

    torch.manual_seed(0)
    x, y = torch.randn(10, 4), torch.randn(10, 1)
"""
TRAINING = f"""{TORCH}
    model = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Dropout(0.5), nn.Linear(4, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    train_loader = DataLoader(TensorDataset(x, y), batch_size=5, shuffle=True)
    test_loader = DataLoader(TensorDataset(x + 1, y), batch_size=5)
"""
CONSTANT_GRADIENT = f"""{TORCH}
    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    start = model.bias.item()
"""
SKLEARN = """
    import numpy as np
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import recall_score
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler

    X = np.random.default_rng(0).normal(size=(40, 3))
    y = np.arange(40) % 3 == 0
"""
JAX = """
    import jax
    import jax.numpy as jnp
"""
KERAS = """
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    x, y = tf.fill((8, 1), -3.0), tf.ones((8, 1))
"""


class Case(NamedTuple):
    code: str
    name: str
    source: str
    safe: bool


CASES = []


def case(code, name, start, body, *, safe=False):
    CASES.append(Case(code, name, f"{clean(start)}\n{clean(body)}", safe))


case(
    "MLB001",
    "after the step",
    CONSTANT_GRADIENT,
    """
    for _ in range(3):
        model(x).mean().backward()
        optimizer.step()
    mended = abs(start - model.bias.item() - 3) < 1e-4
""",
)
case(
    "MLB001",
    "the gradient is logged",
    CONSTANT_GRADIENT,
    """
    for _ in range(3):
        model(x).mean().backward()
        optimizer.step()
        norm = model.bias.grad.norm().item()
    mended = abs(norm - 1) < 1e-4
""",
)
case(
    "MLB009",
    "unscale",
    CONSTANT_GRADIENT,
    """
    scaler = torch.amp.GradScaler("cpu")
    for _ in range(3):
        optimizer.zero_grad()
        scaler.scale(model(x).mean()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 100.0)
        scaler.step(optimizer)
        scaler.update()
    mended = abs(start - model.bias.item() - 3) < 1e-4
""",
)
case(
    "MLB009",
    "update",
    CONSTANT_GRADIENT,
    """
    scaler = torch.amp.GradScaler("cpu")
    for _ in range(3):
        optimizer.zero_grad()
        scaler.scale(model(x).mean()).backward()
        scaler.step(optimizer)
    mended = abs(start - model.bias.item() - 3) < 1e-4
""",
)
case(
    "MLB010",
    "squeeze",
    TORCH,
    """
    errors = (2 * nn.Linear(4, 1)(x) - torch.randn(10)).pow(2)
    loss = errors.mean()
    mended = errors.numel() == 10
""",
)
case(
    "MLB011",
    "squeeze",
    TORCH,
    """
    errors = F.mse_loss(nn.Linear(4, 1)(x), torch.randn(10), reduction="none")
    mended = errors.numel() == 10
""",
)
case(
    "MLB014",
    "name the axis",
    TORCH,
    """
    def predict(features):
        return nn.Linear(4, 1)(features).squeeze()
    mended = predict(eval("x[:1]")).shape == (1,)
""",
)
case(
    "MLB015",
    "other axis",
    TORCH,
    """
    policy = nn.Sequential(nn.Linear(4, 3), nn.Softmax(dim=0))
    mended = torch.allclose(policy(x).sum(1), torch.ones(10))
""",
)
case(
    "MLB016",
    "batch first",
    TORCH,
    """
    batch_size = 3
    lstm = nn.LSTM(
        4,  # inputs
        6,
    )
    states, _ = lstm(torch.ones(batch_size, 5, 4))
    mended = torch.allclose(states[0], states[1])
""",
)
case(
    "MLB022",
    "with logits",
    TORCH,
    """
    model, criterion = nn.Linear(4, 1), nn.BCELoss(reduction="sum")
    mended = criterion(model(x * 9), torch.ones(10, 1)) > 0
""",
)
for library, scores in {
    "torch": "torch.log(torch.softmax(torch.tensor(scores), dim=0))",
    "functional": "torch.log(F.softmax(torch.tensor(scores), dim=0))",
    "method": "torch.tensor(scores).softmax(0).log()",
}.items():
    case("MLB025", library, TORCH, f"scores = eval('[0.0, 900.0]')\nmended = float({scores}[0]) == -900")
for start, scores in {
    JAX: "jnp.log(jax.nn.softmax(jnp.array(scores), axis=0))",
    "import numpy as np\nfrom scipy import special": "np.log(special.softmax(scores, axis=0))",
    "import tensorflow": "tensorflow.math.log(tensorflow.nn.softmax(scores, axis=0))",
    "from keras import ops": "ops.log(ops.softmax(ops.array(scores), axis=0))",
}.items():
    body = f"scores = eval('[0.0, 900.0]')\nmended = float({scores}[0]) == -900"
    case("MLB025", scores.partition(".")[0], start, body)
case(
    "MLB027",
    "swap",
    TORCH,
    """
    logits, labels = nn.Linear(4, 1)(x), torch.ones(10, 1)
    loss = F.binary_cross_entropy_with_logits(labels, logits)
    mended = torch.isclose(loss, F.softplus(-logits).mean())
""",
)
case(
    "MLB033",
    "out of place",
    TORCH,
    """
    layer = nn.Linear(4, 4)
    hidden = torch.relu(layer(x))
    hidden *= x + 1
    hidden.sum().backward()
    mended = torch.equal(hidden, torch.relu(layer(x)) * (x + 1))
""",
)
case(
    "MLB034",
    "detach",
    TRAINING,
    """
    total = 0
    for inputs, targets in train_loader:
        loss = F.mse_loss(model(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss
    result = [total.item(), *(each.tolist() for each in model.parameters())]
    mended = total.grad_fn is None
""",
    safe=True,
)
case(
    "MLB037",
    "a number for the flag",
    TORCH,
    """
    embedding = nn.Embedding(5, 2)
    embedding.requires_grad = 0
    mended = not embedding.weight.requires_grad
""",
)
case(
    "MLB038",
    "assign",
    TORCH,
    """
    def bounded(scores):
        scores.clamp(min=0.1)
        return scores
    mended = bounded(x).min() > 0
""",
)
case(
    "MLB040",
    "eval",
    TRAINING,
    """
    with torch.no_grad():
        for inputs, targets in test_loader:
            error = F.mse_loss(model(inputs), targets)
    mended = not model.training
""",
)
case(
    "MLB040",
    "in a comprehension",
    TRAINING,
    """
    with torch.no_grad():
        errors = [F.mse_loss(model(inputs), targets) for inputs, targets in test_loader]
    mended = not model.training
""",
)
case(
    "MLB041",
    "train",
    TRAINING,
    """
    modes = []
    for epoch in range(2):
        for inputs, targets in train_loader:
            optimizer.zero_grad()
            F.mse_loss(model(inputs), targets).backward()
            optimizer.step()
            modes.append(model.training)
        model.eval()
    mended = all(modes)
""",
)
case(
    "MLB042",
    "no_grad",
    TRAINING,
    """
    model.eval()
    result = []
    for inputs, targets in test_loader:
        # Each batch.
        error = F.mse_loss(model(inputs), targets)
        result.append(error.item())
    mended = error.grad_fn is None
""",
    safe=True,
)
case(
    "MLB043",
    "training",
    TORCH,
    """
    class Net(nn.Module):
        def forward(self, x):
            return F.dropout(x, p=0.5)
    mended = torch.equal(Net().eval()(x), x)
""",
)
for holder, made, use in (
    ("list", "[nn.Linear(4, 4) for _ in range(2)]", "[layer(x) for layer in self.parts[::-1]]"),
    (
        "tuple",
        "nn.Linear(4, 4), nn.Linear(4, 4)",
        "[layer(x) for _, layer in enumerate(reversed(self.parts))]",
    ),
    ("dict", "{'a': nn.Linear(4, 4), 'b': nn.Linear(4, 4)}", "[layer(x) for layer in self.parts.values()]"),
    ("parameters", "[nn.Parameter(torch.ones(4)) for _ in range(4)]", "x * self.parts[len(self.parts) - 1]"),
):
    case(
        "MLB044",
        holder,
        TORCH,
        f"""
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.parts = {made}
            def forward(self, x):
                return {use}
        net = Net()
        net(x)
        mended = len(net.state_dict()) == 4
    """,
    )
case(
    "MLB046",
    "super",
    TORCH,
    """
    class Net(nn.Module):
        def __init__(self):
            "One layer."
            self.head = nn.Linear(4, 2)
    mended = len(Net().state_dict()) == 2
""",
)
case(
    "MLB048",
    "step",
    CONSTANT_GRADIENT,
    """
    model(x).mean().backward()
    optimizer.step
    mended = model.bias.item() != start
""",
)
for kept, weights in (("model.state_dict()", "best['bias']"), ("model", "best.bias")):
    case(
        "MLB049",
        kept,
        CONSTANT_GRADIENT,
        f"""
        lowest = float("inf")
        for epoch in range(3):
            optimizer.zero_grad()
            model(x).mean().backward()
            optimizer.step()
            score = abs(model.bias.item() - start)
            if score < lowest:
                lowest = score
                best = {kept}
        torch.save(best, "best.pt")
        mended = abs(start - {weights}.item() - 1) < 1e-4
    """,
    )
case(
    "MLB051",
    "transform",
    SKLEARN,
    """
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    scaler = StandardScaler()
    model = LogisticRegression().fit(scaler.fit_transform(X_train), y_train)
    model.score(scaler.fit_transform(X_test), y_test)
    mended = np.allclose(scaler.mean_, X_train.mean(0))
""",
)
case(
    "MLB060",
    "reorder",
    SKLEARN,
    """
    X_train, y_train, X_test, y_test = train_test_split(X, y, random_state=0)
    mended = (y_train.shape, X_test.shape) == ((30,), (10, 3))
""",
)
case(
    "MLB061",
    "swap",
    SKLEARN,
    """
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    predicted = LogisticRegression(class_weight={0: 1, 1: 1000}).fit(X_train, y_train).predict(X_test)
    mended = recall_score(predicted, y_test) == predicted[y_test].mean()
""",
)
case(
    "MLB067",
    "shuffle",
    TORCH,
    """
    train_loader = DataLoader(TensorDataset(x, y), batch_size=10, shuffle=False)
    mended = not torch.equal(eval("next(iter(train_loader))")[0], x)
""",
)
case(
    "MLB068",
    "last batch",
    TORCH,
    """
    val_loader = DataLoader(TensorDataset(x, y), batch_size=3, drop_last=True)
    mended = len(val_loader) == 4
""",
)
case(
    "MLB071",
    "list",
    CONSTANT_GRADIENT,
    """
    weights = model.parameters()
    optimizer = torch.optim.SGD(weights, lr=0.1)
    model(x).mean().backward()
    mended = nn.utils.clip_grad_norm_(weights, 1.0) > 0
""",
)
case(
    "MLB084",
    "zero",
    TORCH,
    """
    scores = nn.Linear(4, 1)(torch.randn(99, 4))
    chances = scores.sigmoid()
    mended = torch.equal(scores > 0.5, chances > 0.5)
""",
)
for operator, value in (("=", 4), ("+=", 6), ("-=", -2), ("*=", 8), ("/=", 0.5)):
    case(
        "MLB101",
        operator,
        JAX,
        f"""
        counts = jnp.full(3, 2.0)
        counts[1:] {operator} 4
        mended = counts.tolist() == [2, {value}, {value}]
    """,
    )
case("MLB105", "array", JAX, "mended = jnp.mean([jnp.ones(()), jnp.zeros(())]) == 0.5")
case(
    "MLB076",
    "no argument",
    CONSTANT_GRADIENT,
    """
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, gamma=0.5)
    for epoch in range(2):
        optimizer.zero_grad()
        loss = model(x).sigmoid().mean()
        loss.backward()
        optimizer.step()
        scheduler.step(loss)
    mended = optimizer.param_groups[0]["lr"] == 0.25
""",
)
case(
    "MLB404",
    "through the wrapper",
    TORCH,
    """
    from unittest import mock

    from torch.distributed.fsdp import FullyShardedDataParallel
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
    try:
        model = FullyShardedDataParallel(nn.Linear(4, 1), device_id=torch.device("cpu"))
        model(x).sum().backward()
        with mock.patch("torch.distributed.all_reduce") as exchange:
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        mended = exchange.called
    finally:
        torch.distributed.destroy_process_group()
""",
)
case(
    "MLB108",
    "assign",
    JAX,
    """
    def marked(mask):
        mask.at[0].set(1.0)
        return mask
    mended = marked(jnp.zeros(3))[0] == 1
""",
)
for name, activation, flag in (("add", None, ""), ("on", None, "from_logits=False")):
    case(
        "MLB201",
        name,
        KERAS,
        f"""
        model = keras.Sequential([keras.layers.Dense(1, {activation}, kernel_initializer="ones")])
        loss_fn = keras.losses.BinaryCrossentropy({flag})
        mended = abs(float(loss_fn(y, model(x))) - 3.0486) < 1e-3
    """,
    )
case(
    "MLB201",
    "off",
    KERAS,
    """
    model = keras.Sequential([keras.layers.Dense(1, "sigmoid", kernel_initializer="ones")])
    loss_fn = keras.losses.BinaryCrossentropy(from_logits=True)
    mended = abs(float(loss_fn(y, tf.identity(model(x)))) - 3.0486) < 1e-3
""",
)
case(
    "MLB204",
    "training",
    KERAS,
    """
    norm = keras.layers.BatchNormalization()
    model, optimizer = keras.Sequential([norm, keras.layers.Dense(1)]), keras.optimizers.SGD()
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x) - y))
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))
    mended = float(norm.moving_mean[0]) < 0
""",
)
case(
    "MLB209",
    "spelling",
    KERAS,
    """
    mean = keras.metrics.Mean()
    mean.update_state(keras.ops.ones(3))
    result = float(mean.result())
    mean.reset_states()
    mended = float(mean.result()) == 0
""",
    safe=True,
)
case(
    "MLB308",
    "no second BOS",
    CHAT,
    """
    ids = tokenizer(tokenizer.apply_chat_template(chat, tokenize=False))["input_ids"]
    mended = ids.count(tokenizer.bos_token_id) == 1
""",
)
case(
    "MLB309",
    "the reply is opened",
    CAUSAL + CHAT,
    """
    model.eval()
    prompt = tokenizer.apply_chat_template(chat, return_tensors="pt")
    mended = tokenizer.decode(model.generate(**prompt, max_new_tokens=1)[0, -2]) == "bot"
""",
)
case("MLB312", "a default", TOKENIZER, "pad = tokenizer.pad_token_id or -1\nmended = pad == 0")
case("MLB312", "a test", TOKENIZER, "mended = True if tokenizer.pad_token_id else False")
case("MLB312", "a negated test", TOKENIZER, "mended = False if not tokenizer.pad_token_id else True")
case(
    "MLB410",
    "restore",
    TRAINING,
    """
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 2)
    torch.save({"optimizer": optimizer.state_dict(), "lr": scheduler.state_dict(), "epoch": 0}, "last.pt")
    for epoch in range(3):
        optimizer.zero_grad()
        model(x).sum().backward()
        optimizer.step()
        scheduler.step()
    saved = torch.load("last.pt")
    optimizer.load_state_dict(saved["optimizer"])
    mended = scheduler.state_dict()["last_epoch"] == saved["epoch"]
""",
)
case(
    "MLB412",
    "mode",
    TRAINING,
    """
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0)
    for accuracy in torch.linspace(0.5, 0.9, 3):
        scheduler.step(accuracy)
    mended = optimizer.param_groups[0]["lr"] == 0.1
""",
)
case(
    "MLB414",
    "deep copy",
    TRAINING,
    """
    target = model
    target.load_state_dict(model.state_dict())
    mended = target is not model
""",
)
case(
    "MLB703",
    "a test loader that shuffles",
    f"{TORCH}\n    from sklearn.metrics import mean_absolute_error",
    """
    model, labels = nn.Linear(4, 1), x.sum(1, keepdim=True)
    nn.init.ones_(model.weight), nn.init.zeros_(model.bias)
    loader = DataLoader(TensorDataset(x, labels), batch_size=5, shuffle=True)
    with torch.no_grad():
        predicted = torch.cat([model(rows) for rows, _ in loader])
    mended = mean_absolute_error(labels, predicted) < 1e-4
""",
)
case(
    "MLB704",
    "the first column",
    f"{SKLEARN}\n    from sklearn.metrics import roc_auc_score",
    """
    labels = X[:, 0] > 0
    model = LogisticRegression().fit(X, labels)
    mended = roc_auc_score(labels, model.predict_proba(X)[:, 0]) > 0.9
""",
)

PICTURES = """
    import os

    import cv2
    import numpy as np

    cv2.imwrite("dark.png", np.array([[0, 0], [0, 0]], np.uint8))
    cv2.imwrite("light.png", np.array([[0, 8], [0, 8]], np.uint8))
"""
LISTED = """
    import os
    from unittest import mock

    import numpy as np

    names = mock.patch("os.listdir", lambda folder: ["b", "a"] if folder == "masks" else ["a", "b"])
"""
case(
    "MLB501",
    "cast first",
    PICTURES,
    'mended = np.abs(cv2.imread("dark.png") - cv2.imread("light.png")).mean() == 4',
)
case(
    "MLB504",
    "the nearest neighbour",
    PICTURES,
    """
    mask = cv2.resize(cv2.imread("light.png", 0), (8, 8))
    mended = sum((mask == each).any() for each in range(9)) == 2
""",
)
case(
    "MLB507",
    "both are sorted",
    LISTED,
    """
    with names:
        mended = all(image == mask for image, mask in zip(os.listdir("images"), os.listdir("masks")))
""",
)
case(
    "MLB508",
    "the folders are sorted",
    LISTED,
    """
    with names:
        numbers = {name: number for number, name in enumerate(os.listdir("masks"))}
    mended = numbers["a"] == 0
""",
)
case(
    "MLB601",
    "a comprehension",
    TORCH,
    "stack = nn.ModuleList([nn.Linear(4, 4)] * (1 + 2))\nmended = len(list(stack.parameters())) == 6",
)
case("MLB603", "a keyword", TORCH, "mended = nn.LeakyReLU(True).negative_slope == 0.01")
case(
    "MLB710",
    "the word is read",
    TORCH,
    """
    import argparse

    parser = argparse.ArgumentParser()
    parser.add_argument("--augment", type=bool, default=True)
    mended = [parser.parse_args(["--augment", each]).augment for each in ("False", "True")] == [False, True]
""",
)
