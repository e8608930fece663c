from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import is_caught, receiver_text
from flake8_mlbugs.queries.training import checkpoints
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB411", Level.ERROR, default_up_to=Extent.SCRIPT)
def wrapper_state_into_plain_model(program: Program) -> Iterator[Report]:
    """The state of a compiled or parallel wrapper is loaded into the plain model.

    `torch.compile` puts `_orig_mod.` before each key of `state_dict()`. `DistributedDataParallel`,
    `DataParallel` and `AveragedModel` put `module.` there. The plain model knows none of these keys: the load
    raises once the training is over, or with `strict=False` loads nothing and leaves the weights as they
    were.

    A load is linked to a save by its value, by the name of the file, also across scripts, or by a resume that
    reads the entries which the same run writes.

    ## Example
    ```python
    import torch

    model = torch.compile(torch.nn.Linear(8, 2))
    torch.save(model.state_dict(), "model.pt")

    served = torch.nn.Linear(8, 2)
    served.load_state_dict(torch.load("model.pt"), strict=False)
    ```

    ## Fix
    Save the model inside the wrapper. For a file that exists, strip the prefix from its keys.

    ```python
    import torch

    model = torch.compile(torch.nn.Linear(8, 2))
    torch.save(model._orig_mod.state_dict(), "model.pt")

    served = torch.nn.Linear(8, 2)
    served.load_state_dict(torch.load("model.pt"))
    ```

    ## When to ignore
    When another program rewrites the file in between. `model.compile()` works in place, and adds no prefix.
    """
    for load, state, wrapping in checkpoints.prefixed_loads(program):
        is_lenient = load.const("strict") is False
        if is_lenient or not is_caught(load, ("RuntimeError",)):
            harm = "strict=False loads no weight at all" if is_lenient else "the load raises"
            inner = f"{receiver_text(state, 'model')}.{wrapping.prefix}state_dict()"
            yield Report(
                load,
                f"these weights were saved through {wrapping.label}, so each key starts with "
                f"`{wrapping.prefix}`, which {receiver_text(load, 'this model')} does not know, and {harm}; "
                f"save {inner}, or strip the prefix",
                [(wrapping.made, "the model is wrapped here"), (state, "the wrapper's state is taken here")],
            )
