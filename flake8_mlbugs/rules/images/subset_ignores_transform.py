from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import pictures
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB509", Level.ERROR, preview=True)
def subset_ignores_transform(program: Program) -> Iterator[Report]:
    """A transform is set on a `Subset`, which never reads it.

    What `random_split` and `Subset` give only passes indices on to the whole data set. The assignment makes a
    new attribute, and the samples keep the old transform: validation stays augmented, or training never is.

    ## Example
    ```python
    from torch.utils.data import random_split
    from torchvision import datasets

    train, val = random_split(datasets.ImageFolder("photos", augmented), [0.8, 0.2])
    val.transform = plain
    ```

    ## Fix
    ```python
    from torch.utils.data import Subset, random_split
    from torchvision import datasets

    train, val = random_split(datasets.ImageFolder("photos", augmented), [0.8, 0.2])
    val = Subset(datasets.ImageFolder("photos", plain), val.indices)
    ```

    Setting `val.dataset.transform` would change the training subset too (MLB506).

    ## When to ignore
    When code of your own reads the attribute, such as a collate function.
    """
    for store in pictures.unread_transforms(program):
        subset = store.owner
        name = name_of(subset, "")
        subject = f"`{name}`" if name else "this"
        yield Report(
            store.at,
            f"{subject} is a Subset, which never reads `{store.name}`, so its samples "
            "keep the whole data set's transform; give it a data set of its own",
            [(subset.origin, "the subset is made here")] if subset.origin else [],
        )
