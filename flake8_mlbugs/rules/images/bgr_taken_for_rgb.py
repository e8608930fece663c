from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import pictures
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB502", Level.ERROR)
def bgr_taken_for_rgb(program: Program) -> Iterator[Report]:
    """A picture from OpenCV, whose channels are BGR, goes into something that takes RGB.

    Red and blue are swapped. The model still answers, and is wrong more often. Known to take RGB are the
    pretrained models of torchvision, timm and Keras, `preprocess_input`, a normalisation with ImageNet's
    statistics, the image processors of Transformers, CLIP, MediaPipe, Segment Anything, `face_recognition`,
    and any model that the same program trains on RGB. `Image.fromarray` and `ToPILImage` swap nothing.

    ## Example
    ```python
    import cv2
    from torchvision import models, transforms

    model = models.resnet18(weights="DEFAULT").eval()
    image = cv2.imread("cat.jpg")
    scores = model(transforms.ToTensor()(image)[None])
    ```

    ## Fix
    ```python
    import cv2
    from torchvision import models, transforms

    model = models.resnet18(weights="DEFAULT").eval()
    image = cv2.cvtColor(cv2.imread("cat.jpg"), cv2.COLOR_BGR2RGB)
    scores = model(transforms.ToTensor()(image)[None])
    ```

    ## When to ignore
    When the pictures are grey, or the weights were trained on BGR elsewhere. ImageNet's statistics
    before a network of the project's own are silent, as that may have learnt from BGR.
    """
    for read, taker, taken_at, at in pictures.swapped_channels(program):
        yield Report(
            pictures.nearest(program, read, at),
            f"OpenCV gives BGR ({program.where(read)}), and {taker} ({program.where(taken_at)}) takes RGB, "
            "so red and blue are swapped; convert with `cv2.cvtColor(image, cv2.COLOR_BGR2RGB)`",
            [(read, "the picture is read as BGR"), (at, "it is taken for RGB here")],
            cause=read,
        )
