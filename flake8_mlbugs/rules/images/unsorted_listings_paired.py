from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries import fixes
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import listings
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB507", Level.WARNING)
def unsorted_listings_paired(program: Program) -> Iterator[Report]:
    """Two directory listings are paired by position, and are not both sorted.

    `os.listdir`, `glob` and `Path.iterdir` give names in the file system's own order. That is alphabetical on
    Windows and arbitrary on Linux, so after a move to a server each image has another image's mask.

    ## Example
    ```python
    from glob import glob

    from sklearn.model_selection import train_test_split

    images, masks = glob("images/*.jpg"), glob("masks/*.png")
    train_images, test_images, train_masks, test_masks = train_test_split(images, masks)
    ```

    ## Fix
    ```python
    from glob import glob

    from sklearn.model_selection import train_test_split

    images, masks = sorted(glob("images/*.jpg")), sorted(glob("masks/*.png"))
    train_images, test_images, train_masks, test_masks = train_test_split(images, masks)
    ```

    Safer still is to make each mask's path from its image's name.

    ## When to ignore
    When the two folders hold unpaired data, such as the domains of a CycleGAN.
    """
    for unsorted, first, second, at in listings.unsorted_pairs(program):
        listing = unsorted[0]
        yield Report(
            listing.at if listing.at.module is program.module else at,
            f"{listing.label} ({program.where(listing.at)}) lists files in no fixed order, and they are "
            f"paired by position with another listing ({program.where(at)}), so files that do not belong "
            "together can meet; sort both",
            [(first.at, "one listing"), (second.at, "the other"), (at, "they are paired here")],
            fixes.sort_listings(program, [each.at for each in unsorted]),
            cause=at,
        )
