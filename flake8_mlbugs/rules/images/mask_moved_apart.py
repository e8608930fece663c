from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import pictures
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB505", Level.ERROR, preview=True)
def mask_moved_apart(program: Program) -> Iterator[Report]:
    """An image and its mask are flipped, cropped or turned by different random draws.

    A random transform draws anew on each call. With one call for the image and one for the mask, or none for
    the mask, the labels often lie on other pixels than the objects. Give both to one call of Albumentations
    or `torchvision.transforms.v2`, or draw once and apply the result to both.

    ## Example
    ```python
    from PIL import Image
    from torchvision import transforms

    flip = transforms.RandomHorizontalFlip()
    image = flip(Image.open("street.jpg").convert("RGB"))
    mask = flip(Image.open("street_mask.png").convert("L"))
    ```

    ## Fix
    ```python
    from PIL import Image
    from torchvision.transforms import v2

    flip = v2.RandomHorizontalFlip()
    image, mask = flip(Image.open("street.jpg").convert("RGB"), Image.open("street_mask.png").convert("L"))
    ```

    ## When to ignore
    When the mask does not belong to the image, as the holes for inpainting do not.
    """
    for move, other, paired_at in pictures.moved_apart(program):
        step = move.step
        harm = (
            "moves the image and its mask by separate random draws"
            if other
            else "moves the image at random, and not its mask"
        )
        trail = [(other.step.at, "the other is moved here")] if other else []
        yield Report(
            pictures.nearest(program, step.at, step.written_at, paired_at),
            f"{step.label} ({program.where(step.written_at)}) {harm}, so the labels no longer lie on the "
            "objects; move both in one call, or by one draw",
            [(move.draw.written_at, "this is random"), *trail],
            cause=step.at,
        )
