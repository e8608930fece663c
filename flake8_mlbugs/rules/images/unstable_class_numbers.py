from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries import fixes
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import listings
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB508", Level.WARNING, preview=True)
def unstable_class_numbers(program: Program) -> Iterator[Report]:
    """Classes are numbered in the order of a directory listing, or of a set of strings.

    A listing's order differs between folders and machines, and a set's between processes. The test folder, or
    the script that loads the weights, then gives the same number to another class.

    ## Example
    ```python
    import os

    import numpy as np

    classes = os.listdir("data/train")
    class_to_index = {name: index for index, name in enumerate(classes)}
    ```

    ## Fix
    ```python
    import os

    import numpy as np

    classes = sorted(os.listdir("data/train"))
    class_to_index = {name: index for index, name in enumerate(classes)}
    ```

    ## When to ignore
    When the mapping is saved with the weights, or is made once for a model that is never saved. Both are
    silent where they are in sight.
    """
    for listing, at, _ in listings.unstable_numberings(program):
        differs = "process" if listing.is_set else "folder or machine"
        yield Report(
            listing.at if listing.at.module is program.module else at,
            f"class numbers ({program.where(at)}) follow the order of {listing.label} "
            f"({program.where(listing.at)}), so in another {differs} the same number means another class; "
            "sort the names",
            [(listing.at, "this has no fixed order"), (at, "the place becomes the class number")],
            None if listing.is_set else fixes.sort_listings(program, [listing.at]),
            cause=listing.at,
        )
