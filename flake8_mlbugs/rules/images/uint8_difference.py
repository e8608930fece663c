from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries import fixes
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import pictures
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB501", Level.ERROR)
def uint8_difference(program: Program) -> Iterator[Report]:
    """Two `uint8` images are subtracted, and the difference is squared or averaged.

    `uint8` has no negative numbers: 10 - 11 is 255. Squares wrap too, so a mean squared error never passes
    255, and a PSNR never falls below 24 dB however bad the picture is. OpenCV, Pillow, scikit-image and
    `torchvision.io` all read pictures as `uint8`. A cast after the subtraction comes too late.

    ## Example
    ```python
    import cv2
    import numpy as np

    original, restored = cv2.imread("original.png"), cv2.imread("restored.png")
    error = np.mean((original - restored) ** 2)
    ```

    ## Fix
    ```python
    import cv2
    import numpy as np

    original, restored = cv2.imread("original.png"), cv2.imread("restored.png")
    error = np.mean((original.astype(float) - restored) ** 2)
    ```

    ## When to ignore
    When no pixel of the first image can be darker than that of the second, or the files hold floats.
    """
    for at, measure, operand in pictures.wraparounds(program):
        trail = [(operand.read, "this gives `uint8`")] if operand.read else []
        yield Report(
            at,
            "both images are `uint8`, so a negative difference wraps around (10 - 11 is 255) and the error "
            "that is measured is wrong; cast to float before subtracting",
            [*trail, (measure, "the difference is measured here")],
            fixes.subtract_as_floats(program, at),
        )
