"""What hides a bug in a real project, and what only seems to."""

import pytest
from helpers.linting import codes, lint
from helpers.projects import clean

from flake8_mlbugs.session import Session

SET_UP = """
    import abc, types
    import acme, gin, torch
    from settings import args
    from torch import nn
    from torch.nn.functional import cross_entropy, mse_loss

    class Net(nn.Module, abc.ABC):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Dropout(0.5), nn.Linear(4, 1))

        def forward(self, x):
            return self.layers(x)

        def score(self, output, y):
            return mse_loss(output, y)

    model = Net()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
"""
LOOP = """
    tool = acme.Tool(model, optimizer)
    writer = acme.Writer(model)
    for x, y in batches:
        optimizer.zero_grad()
        mse_loss(model(x), y).backward()
        {}
"""
FORMS = {
    "a method behind a wrapper that may be there": (
        "MLB001",
        """
        for x, y in batches:
            inner = model.module if hasattr(model, "module") else model
            inner.score(model(x), y).backward()
            optimizer.step()
            {}
        """,
        "optimizer.zero_grad()",
        "pass",
    ),
    "a function that is bound at run time": (
        "MLB001",
        """
        def learn(self, x, y):
            {}
            mse_loss(self(x), y).backward()
            optimizer.step()

        model.learn = types.MethodType(learn, model)
        for x, y in batches:
            model.learn(x, y)
        """,
        "optimizer.zero_grad()",
        "pass",
    ),
    "a setting whose default would raise": (
        "MLB001",
        """
        @gin.configurable
        def train(data=None):
            if data is None:
                raise ValueError
            for x, y in data:
                {}
                mse_loss(model(x), y).backward()
                optimizer.step()

        train()
        """,
        "optimizer.zero_grad()",
        "pass",
    ),
    "gradients that are logged after either branch": (
        "MLB004",
        """
        for x, y in batches:
            if args.half:
                mse_loss(model(x), y).backward()
                {}
            else:
                mse_loss(model(x), y).backward()
                optimizer.step()
            print([each.grad.norm() for each in model.parameters()])
            optimizer.zero_grad()
        """,
        "optimizer.step()",
        "pass",
    ),
    "unseen code that comes after the clearing": (
        "MLB004",
        """
        for x, y in batches:
            mse_loss(model(x), y).backward()
            {}
            optimizer.zero_grad()
            acme.inspect(model)
        """,
        "optimizer.step()",
        "pass",
    ),
    "a branch that does not clip, and unscales": (
        "MLB009",
        """
        scaler = torch.amp.GradScaler()
        for x, y in batches:
            optimizer.zero_grad()
            scaler.scale(mse_loss(model(x), y)).backward()
            if args.clip:
                {}
                nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            else:
                scaler.unscale_(optimizer)
            scaler.step(optimizer)
            scaler.update()
        """,
        "scaler.unscale_(optimizer)",
        "pass",
    ),
    "episodes in a counted loop": (
        "MLB040",
        """
        def evaluate(env):
            model.load_state_dict(torch.load(path, weights_only=True))
            {}
            for episode in range(5):
                with torch.no_grad():
                    env.act(model(env.reset()))
        evaluate(acme.Environment())
        """,
        "model.eval()",
        "pass",
    ),
    "samplers that only one branch makes": (
        "MLB066",
        """
        from torch.utils.data import DataLoader, DistributedSampler
        sets = [acme.rows("a"), acme.rows("b")]
        samplers = [DistributedSampler(sets[0]), None] if args.distributed else [None, None]
        loaders = []
        for rows, sampler in zip([acme.A(), acme.B()], samplers):
            loaders.append(DataLoader(rows, sampler=sampler))
        first, second = loaders
        for epoch in range(3):
            {}
            for x, y in first:
                optimizer.zero_grad()
                mse_loss(model(x), y).backward()
                optimizer.step()
        """,
        "first.sampler.set_epoch(epoch)",
        "pass",
    ),
    "one of many entries that are summed": (
        "MLB030",
        """
        for x, y in batches:
            out = model(x)
            parts = dict(a_loss=out.mean(), b_loss=out.sum(), c_loss=out.norm(), d_loss=out.abs().mean())
            parts.update(e_loss=mse_loss(out, y){}, error=mse_loss(out, x).detach())
            sum(value for name, value in parts.items() if "loss" in name).backward()
        """,
        "",
        ".detach()",
    ),
    "a term of a returned loss": (
        "MLB030",
        """
        def objective(output, other, target, config):
            return mse_loss(output, target) + config["weight"] * mse_loss(other, target){}
        """,
        "",
        ".detach()",
    ),
    "a term that is written out, beside other results": (
        "MLB030",
        """
        def objective(value, target, ratio):
            value_loss, policy_loss = ((value - target) ** 2).mean(), -ratio.mean()
            return value, dict(total_loss=policy_loss + 0.5 * value_loss{})
        """,
        "",
        ".detach()",
    ),
    "a key that is stored back as it was": (
        "MLB104",
        """
        import jax

        def draw(rng):
            {}, key = jax.random.split(rng)
            return rng, jax.random.normal(key)

        class Agent:
            def __init__(self):
                self.rng = jax.random.key(0)

            def sample(self):
                self.rng, action = draw(self.rng)
                return action
        """,
        "rng",
        "_",
    ),
    "a block that is picked from a list": (
        "MLB013",
        """
        class Block(nn.Module):
            def forward(self, x):
                b, c, h, w = x.shape
                return x{}.reshape(b, h * w, c)

        class Stack(nn.Module):
            def __init__(self, depth):
                super().__init__()
                self.stem = nn.Conv2d(3, 8, 3)
                self.blocks = nn.ModuleList([Block() for _ in range(depth)])

            def forward(self, x, index):
                return self.blocks[index](self.stem(x))
        """,
        ".permute(0, 2, 3, 1)",
        "",
    ),
    "the prediction of a returned loss": (
        "MLB030",
        """
        class Denoising(nn.Module):
            def forward(self, x):
                noise = torch.randn_like(x)
                return mse_loss(self.net(x + noise){}, noise)
        """,
        "",
        ".detach()",
    ),
    "gradients that are cleared by hand": (
        "MLB003",
        """
        for x, y in batches:
            for each in model.parameters():
                each.grad = None
            loss = mse_loss(model(x), y)
            {}
            optimizer.step()
        """,
        "loss.backward()",
        "pass",
    ),
    "a network that is sharded out of sight": (
        "MLB001",
        """
        def train(model, optimizer, batches):
            for x, y in batches:
                {}
                model.unshard()
                mse_loss(model(x), y).backward()
                model.clip_grad_norm_(1.0)
                optimizer.step()
        """,
        "optimizer.zero_grad()",
        "pass",
    ),
    "a solver that is given a closure": (
        "MLB041",
        """
        for x, y in batches:
            optimizer.zero_grad()
            mse_loss(model(x), y).backward()
            optimizer.step()
            model.eval()
            with torch.no_grad():
                print(acme.odeint(lambda t, state: model(state), x, times))
            {}
        """,
        "model.train()",
        "pass",
    ),
    "a network round one that its caller gives": (
        "MLB041",
        """
        class Flow(nn.Module):
            def __init__(self, inner: nn.Module):
                super().__init__()
                self.inner = inner

            def forward(self, x):
                return self.inner(x)

        def fit(inner: nn.Module, batches):
            flow = Flow(inner)
            solver = torch.optim.SGD(flow.parameters(), lr=0.1)
            for x, y in batches:
                solver.zero_grad()
                mse_loss(flow(x), y).backward()
                solver.step()
                flow.eval()
                {}
        """,
        "flow.train()",
        "pass",
    ),
    "another library's accelerator": (
        "MLB001",
        """
        accel = acme.Accelerator()
        for x, y in batches:
            {}
            accel.backward(mse_loss(model(x), y))
            accel.step(optimizer)
        """,
        "optimizer.zero_grad()",
        "pass",
    ),
    "a network that MONAI runs": (
        "MLB040",
        """
        from monai.inferers import sliding_window_inference
        model.load_state_dict(torch.load(path, weights_only=True))
        {}
        with torch.no_grad():
            for volume in test_loader:
                print(sliding_window_inference(volume, (8, 8), 1, model))
        """,
        "model.eval()",
        "pass",
    ),
    "a test of the exact type": (
        "MLB034",
        """
        total = 0
        for x, y in batches:
            optimizer.zero_grad()
            loss = mse_loss(model(x), y)
            loss.backward()
            optimizer.step()
            if type(loss) == {}:
                loss = loss.item()
            total += loss
        """,
        "torch.Tensor",
        "list",
    ),
    "a norm of gradients that nothing has computed": (
        "MLB003",
        """
        for x, y in batches:
            loss = mse_loss(model(x), y)
            {}
            print([torch.norm(p.grad.detach()) for p in model.parameters() if p.grad is not None])
            optimizer.step()
            optimizer.zero_grad()
        """,
        "loss.backward()",
        "pass",
    ),
    "unseen code under no_grad, before the loss and after the step": (
        "MLB003",
        """
        tool = acme.Tool(model)
        for x, y in batches:
            with torch.no_grad():
                x = tool.encode(x)
            loss = mse_loss(model(x), y)
            {}
            optimizer.step()
            optimizer.zero_grad()
            with torch.no_grad():
                tool.scale_input(x)
        """,
        "loss.backward()",
        "pass",
    ),
    "rows of a gradient that are masked": (
        "MLB001",
        """
        for x, y in batches:
            mse_loss(model(x), y).backward()
            for p in model.parameters():
                p.grad[{}] = 0
            optimizer.step()
        """,
        ":",
        "torch.arange(4) != args.row, :",
    ),
    "an optimizer that a parameter hands out by get": (
        "MLB001",
        """
        def fit(net, parts, batches):
            for x, y in batches:
                {}
                mse_loss(net(x), y).backward()
                parts.get("optimizer").step()
        """,
        'parts.get("optimizer").zero_grad()',
        "pass",
    ),
    "a model's own method, called on its engine": (
        "MLB041",
        """
        import deepspeed

        def fit(net, batches):
            engine, *_ = deepspeed.initialize(model=net)
            for epoch in range(args.epochs):
                {}
                for x, y in batches:
                    engine.backward(mse_loss(engine(x), y))
                    engine.step()
                engine.eval()
                with torch.no_grad():
                    engine.generate(x)
        """,
        "engine.train()",
        "pass",
    ),
    "a network on the base classes of diffusers": (
        "MLB044",
        """
        from diffusers.configuration_utils import ConfigMixin, register_to_config
        from diffusers.models.modeling_utils import ModelMixin

        class Denoiser(ModelMixin, ConfigMixin):
            @register_to_config
            def __init__(self, depth):
                super().__init__()
                self.stack = {}([nn.Linear(4, 4) for _ in range(depth)])
        """,
        "nn.ModuleList",
        "list",
    ),
    "one of several unknown networks": (
        "MLB003",
        """
        chosen = acme.small() if args.small else acme.large()
        updater = torch.optim.SGD(chosen.parameters(), lr=0.1)
        for x, y in batches:
            loss = chosen(x, labels=y).loss
            {}
            updater.step()
            updater.zero_grad()
        """,
        "loss.backward()",
        "pass",
    ),
}
RIGHT = {
    "a loaded language model that is scored before it is trained": """
        from transformers import AutoModelForCausalLM

        policy = AutoModelForCausalLM.from_pretrained(args.path)
        updater = torch.optim.SGD(policy.parameters(), lr=0.1)
        for x, y in batches:
            with torch.inference_mode():
                before = policy(x).logits
            mse_loss(policy(x).logits, before + y).backward()
            updater.step()
            updater.zero_grad()
    """,
    "gradients that are filled in place": """
        for x, y in batches:
            loss = mse_loss(model(x), y)
            for p in model.parameters():
                p.grad.data.add_(loss.item())
            optimizer.step()
            optimizer.zero_grad(set_to_none=False)
    """,
    "gradients that unseen code estimates from the loss": """
        tool = acme.Tool(model)
        for x, y in batches:
            loss = mse_loss(model(x), y)
            with torch.no_grad():
                tool.estimate(loss)
            optimizer.step()
            optimizer.zero_grad()
    """,
    "entries that an unknown table leaves out": """
        for x, y in batches:
            out = model(x)
            parts = dict(a=out.mean(), b=out.sum(), c=out.norm(), d=out.abs().mean())
            parts["e"] = mse_loss(out, y).detach()
            sum(parts[name] * weights[name] for name in parts if name in weights).backward()
    """,
    "a commitment to a codebook": """
        class Quantiser(nn.Module):
            def __init__(self):
                super().__init__()
                self.codes = nn.Embedding(8, 4)

            def forward(self, inputs, index):
                return mse_loss(self.codes(index).detach(), inputs)
    """,
    "a running total": """
        def add_loss(total, output, target):
            return total + mse_loss(output, target).item()
    """,
    "a total that a loop keeps for the log": """
        def run(net, batches):
            total_loss = 0.0
            for x, y in batches:
                loss = mse_loss(net(x), y)
                total_loss += loss.detach() / 4
                acme.differentiate(loss)
            return total_loss
    """,
    "a mode that a setting chooses": """
        for x, y in batches:
            optimizer.zero_grad()
            mse_loss(model(x), y).backward()
            optimizer.step()
            model.train(args.use_dropout)
    """,
    "a sum for the log": """
        def validation_loss(output, other, target):
            return mse_loss(output, target) + mse_loss(other, target).detach()
    """,
}


def found(program):
    return codes(lint(clean(SET_UP) + clean(program)))


@pytest.mark.parametrize("form", FORMS)
def test_the_bug_is_found_and_its_repair_is_clean(form):
    code, program, right, wrong = FORMS[form]
    assert (found(program.format(right)), found(program.format(wrong))) == ([], [code])


@pytest.mark.parametrize("form", RIGHT)
def test_a_look_alike_is_clean(form):
    assert found(RIGHT[form]) == []


@pytest.mark.parametrize(
    "call",
    [
        "tool.state_dict()",
        "tool.save_checkpoint(model)",
        "writer.advance(1)",
        "print([each for each in tool.parts.values()])",
    ],
)
def test_code_that_only_looks_hides_no_missing_step(call):
    assert found(LOOP.format(call)) == ["MLB004"]


@pytest.mark.parametrize("call", ["tool.finish()", "tool.log_and_step()", "writer.apply(optimizer)"])
def test_code_that_may_act_still_does(call):
    assert found(LOOP.format(call)) == []


def test_an_unseen_pass_in_train_mode_is_a_gap(tmp_path):
    path = tmp_path / "train.py"
    source = """
        import torch

        def run(model, batches):
            model.train()
            with torch.no_grad():
                for x in batches:
                    model.restore(x)
    """
    path.write_text(clean(source))
    assert [gap.held_back for gap in Session().check(str(path)).gaps] == [("MLB040",)]


@pytest.mark.parametrize(("pair", "is_gap"), [("out.detach(), goal", True), ("out, goal.detach()", False)])
def test_a_detached_prediction_of_an_unseen_network_is_a_gap(tmp_path, pair, is_gap):
    path = tmp_path / "train.py"
    source = f"""
        import torch

        def run(parts, batches, optimizer):
            for x, y in batches:
                out, goal = parts.denoise(x).sample, parts.encode(y)
                torch.nn.functional.mse_loss({pair}).backward()
                optimizer.step()
    """
    path.write_text(clean(source))
    assert any("MLB030" in gap.held_back for gap in Session().check(str(path)).gaps) is is_gap
