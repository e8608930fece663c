from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import pictures
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB506", Level.ERROR)
def subsets_share_transform(program: Program) -> Iterator[Report]:
    """A transform is set through one subset, and changes the other subsets too.

    `random_split` and `Subset` copy nothing: `train.dataset` and `val.dataset` are one object, and the last
    assignment holds for both. Either training loses its augmentation, or validation gains it.

    ## Example
    ```python
    from torch.utils.data import random_split
    from torchvision import datasets

    train, val = random_split(datasets.ImageFolder("photos"), [0.8, 0.2])
    train.dataset.transform = augmented
    val.dataset.transform = plain
    ```

    ## Fix
    ```python
    import torch
    from torch.utils.data import Subset
    from torchvision import datasets

    rows = torch.randperm(1000).tolist()
    train = Subset(datasets.ImageFolder("photos", augmented), rows[:800])
    val = Subset(datasets.ImageFolder("photos", plain), rows[800:])
    ```

    ## When to ignore
    When all subsets are meant to change. A transform that is switched before each pass is silent where the
    passes are in sight.
    """
    for at, name, subset, other in pictures.shared_transforms(program):
        own, rest = name_of(subset, ""), name_of(other, "")
        sharers = f"`{own}` and `{rest}`" if own and rest else "the subsets"
        yield Report(
            at,
            f"{sharers} share one data set, so this sets `{name}` for both; give each subset a data set of "
            "its own",
            [(subset.origin, "the split copies nothing")] if subset.origin else [],
        )
