from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import AttributeSet, Backward
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import overwrites
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import called_name, quote
from flake8_mlbugs.queries.training import forwards_behind
from flake8_mlbugs.queries.values import ancestors, inputs_of
from flake8_mlbugs.rules.base import Report, rule

_TO_HOST = (ops.NUMPY, ops.ITEM, ops.TOLIST)


@rule("MLB845", Level.OPT_IN, yields_to=["MLB030"])
def data_bypasses_autograd(program: Program) -> Iterator[Report]:
    """`.data` is used to change a tensor behind autograd's back.

    Autograd notices in-place changes to a tensor that it saved, and raises an error. It does not notice
    those made through `.data`, and computes wrong gradients. `torch.no_grad()` and `detach()` keep that
    check.

    ## Example
    ```python
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        for p in model.parameters():
            p.data.clamp_(-0.01, 0.01)
    ```

    ## Fix
    ```python
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            for p in model.parameters():
                p.clamp_(-0.01, 0.01)
    ```

    ## When to ignore
    When the change surely comes between a step and the next forward pass. Initialising weights, and reading
    `.data` for a log, are not reported.
    """
    backwards = program.events(Backward)
    if not backwards:
        return
    loops = {loop for each in backwards for loop in each.at.loops[:1]}
    writes: list[Site] = [at for at, target in overwrites(program) if target.op == ops.DATA]
    writes += [
        each.at
        for each in program.events(AttributeSet)
        if each.name == "data" and roles.TENSOR in each.owner.types
    ]
    for at in writes:
        if any(at.inside(loop) for loop in loops) and at.module is program.module:
            yield Report(
                at,
                "this writes through .data during training, where autograd cannot see the change or warn "
                "of wrong gradients; change the tensor itself under torch.no_grad()",
            )
    for backward in backwards:
        for value in ancestors(backward.loss, lambda each: () if each.op in _TO_HOST else inputs_of(each)):
            if (read := value.origin) and read.op == ops.DATA and read.module is program.module:
                if not called_name(read.node) and forwards_behind(read.first, differentiable=True):
                    yield Report(
                        read,
                        f"{quote(read.node, '.data')} takes a value out of the graph on its way to the "
                        "loss, with none of autograd's checks; use .detach()",
                    )
