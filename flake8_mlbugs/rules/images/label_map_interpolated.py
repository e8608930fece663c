from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries import fixes
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import pictures
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB504", Level.ERROR, yields_to=["MLB603"])
def label_map_interpolated(program: Program) -> Iterator[Report]:
    """A map of class indices is interpolated, or goes through a colour transform.

    Halfway between class 1 and class 5 lies class 3, so every border gets a rim of classes that are not
    there. A colour transform or a normalisation changes all the indices. The rule knows a label map by its
    use: as the target of a cross-entropy, one-hot encoded, compared with each class or cast to `long`. The
    result of `argmax` is one too.

    OpenCV, scikit-image, TensorFlow and torchvision resize with interpolation unless told otherwise, and so
    has Pillow since version 7.

    ## Example
    ```python
    import cv2
    from keras.utils import to_categorical

    mask = cv2.resize(cv2.imread("mask.png", 0), (256, 256))
    target = to_categorical(mask, 5)
    ```

    ## Fix
    ```python
    import cv2
    from keras.utils import to_categorical

    mask = cv2.resize(cv2.imread("mask.png", 0), (256, 256), interpolation=cv2.INTER_NEAREST)
    target = to_categorical(mask, 5)
    ```

    ## When to ignore
    When Pillow opens a palette image (mode `P`), which it never interpolates, or is older than version 7;
    and when the size does not change.
    """
    for found in pictures.spoilt_labels(program):
        step = found.step
        if found.is_interpolated:
            harm = "interpolates a map of class indices, so borders get classes that are not there"
            repair = "use the nearest neighbour"
        else:
            harm, repair = "changes the values of a map of class indices", "apply it to the image only"
        yield Report(
            pictures.nearest(program, step.at, step.written_at, found.used_at),
            f"{step.label} ({program.where(step.written_at)}) {harm}; {repair}",
            [(step.written_at, "this changes the values"), (found.used_at, found.use)],
            fixes.take_the_nearest(program, step.at) if found.is_interpolated else None,
            cause=step.at,
        )
