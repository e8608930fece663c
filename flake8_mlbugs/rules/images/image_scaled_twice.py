from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import pictures
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB503", Level.ERROR, default_up_to=Extent.SCRIPT)
def image_scaled_twice(program: Program) -> Iterator[Report]:
    """Pixel values are brought from 0 to 255 into a small range twice.

    The model then sees an almost blank picture. Many steps divide by 255 themselves: `ToTensor` (for Pillow
    images and `uint8` arrays), Albumentations' `Normalize`, scikit-image's `resize`, `convert_image_dtype`,
    most of Keras's `preprocess_input` functions, the image processors of Transformers, and the first layer of
    Keras's EfficientNet, MobileNetV3 and ConvNeXt.

    ## Example
    ```python
    import albumentations as A
    import cv2

    image = cv2.imread("cat.jpg", cv2.IMREAD_COLOR_RGB) / 255.0
    image = A.Normalize()(image=image)["image"]
    ```

    ## Fix
    ```python
    import albumentations as A
    import cv2

    image = cv2.imread("cat.jpg", cv2.IMREAD_COLOR_RGB)
    image = A.Normalize()(image=image)["image"]
    ```

    ## When to ignore
    When the files have 16 bits a pixel, or saved weights were trained on pictures that were scaled twice.
    """
    for found in pictures.scaled_twice(program):
        first, second, needless = found.first, found.second, found.needless
        yield Report(
            pictures.nearest(
                program, needless.written_at, first.written_at, second.written_at, found.at, needless.at
            ),
            f"{first.label} ({program.where(first.written_at)}) scales the pixels down from 0-255, and "
            f"{second.label} ({program.where(second.written_at)}) does so again, so the picture has almost "
            "no contrast left; scale once",
            [(first.written_at, "the first scaling"), (second.written_at, "the second")],
            cause=needless.written_at,
        )
