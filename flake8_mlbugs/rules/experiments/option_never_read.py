from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import use
from flake8_mlbugs.rules.base import Report, rule

_HYPERPARAMETERS = frozenset(
    {
        "lr",
        "rate",
        "momentum",
        "decay",
        "wd",
        "dropout",
        "batch",
        "batchsize",
        "bs",
        "epoch",
        "epochs",
        "seed",
    }
    | {"warmup", "gamma", "tau", "alpha", "beta", "betas", "lambda", "eps", "epsilon", "clip", "temperature"}
    | {
        "hidden",
        "layers",
        "heads",
        "depth",
        "dim",
        "patience",
        "smoothing",
        "optimizer",
        "scheduler",
        "margin",
    }
    | {"accumulation", "discount", "noise", "coef", "nesterov", "augment", "augmentation"}
)


@rule("MLB711", Level.OPT_IN)
def option_never_read(program: Program) -> Iterator[Report]:
    """A hyperparameter is a command-line option, and nothing in the project reads it.

    The option is accepted and shows in `--help`, while the code uses a constant or a library's default.
    Every run of a sweep over it is the same run.

    ## Example
    ```python
    import argparse
    import torch

    parser = argparse.ArgumentParser()
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--momentum", type=float, default=0.9)
    args = parser.parse_args()
    optimizer = torch.optim.SGD(model.parameters(), lr=args.lr, momentum=0.9)
    ```

    ## Fix
    ```python
    import argparse
    import torch

    parser = argparse.ArgumentParser()
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--momentum", type=float, default=0.9)
    args = parser.parse_args()
    optimizer = torch.optim.SGD(model.parameters(), lr=args.lr, momentum=args.momentum)
    ```

    ## When to ignore
    When the option is kept so that old commands still run. Nothing is reported where the options go
    through `vars`, or to code outside the project.
    """
    for option in program.shared(use.options_of):
        if not _HYPERPARAMETERS.isdisjoint(hints.spelled(option.name)) and use.is_never_read(program, option):
            yield Report(
                option.at,
                f"nothing reads {option.flag}, so every value of it gives the same run; use it, or remove it",
            )
