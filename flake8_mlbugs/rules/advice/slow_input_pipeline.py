from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Appended, ModelFitted
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Loop
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import Call, ancestors, split
from flake8_mlbugs.rules.advice._training import trainings
from flake8_mlbugs.rules.advice._vocabulary import mentions
from flake8_mlbugs.rules.base import Report, rule

_IMAGE_READERS = (
    *(Op("cv2.imread"), Op("imageio.imread"), Op("imageio.v2.imread"), Op("imageio.v3.imread")),
    *(Op("skimage.io.imread"), Op("matplotlib.pyplot.imread"), Op("matplotlib.image.imread")),
    *(Op("PIL.Image.open"), Op("keras.utils.load_img"), Op("keras.preprocessing.image.load_img")),
    Op("torchvision.io.read_image"),
)
_LISTERS = frozenset(split("os.{listdir,walk,scandir} glob.{glob,iglob} glob rglob iterdir"))


@rule("MLB805", Level.OPT_IN)
def slow_input_pipeline(program: Program) -> Iterator[Report]:
    """A `tf.data` pipeline does not prefetch, or a whole folder of images is read into memory.

    Without prefetching, the next batch is prepared only once the step has finished. Decoded images are many
    times the size of their files, so a list of all of them stops fitting as the data set grows.

    ## Example
    ```python
    import tensorflow as tf

    model = tf.keras.models.load_model("model.keras")
    data = tf.data.Dataset.from_tensor_slices((x, y)).batch(32)
    model.fit(data)
    ```

    ## Fix
    ```python
    import tensorflow as tf

    model = tf.keras.models.load_model("model.keras")
    data = tf.data.Dataset.from_tensor_slices((x, y)).batch(32).prefetch(tf.data.AUTOTUNE)
    model.fit(data)
    ```

    ## When to ignore
    When the data set is small and will stay so.
    """
    runs = program.shared(trainings)
    if not runs:
        return
    batches = program.calls(ops.DATASET_BATCH, ops.DATASET_PADDED_BATCH)
    if (
        batches
        and not program.calls(ops.DATASET_PREFETCH, Op(".prefetch"))
        and not mentions(program, "prefetch")
    ):
        fed = [each.features for each in program.events(ModelFitted)]
        fed += [loop.iterable for run in runs for loop in run.source.loops if loop.iterable]
        stages = {each.origin for value in fed for each in ancestors(value)}
        for call in batches:
            if call in stages:
                yield Report(
                    call,
                    "this training pipeline never prefetches, so each step waits for its batch; "
                    "end it with .prefetch(tf.data.AUTOTUNE)",
                )
    for read in program.calls(*_IMAGE_READERS):
        listing = next((loop for loop in read.loops if _lists_files(loop)), None)
        if (
            listing
            and _is_kept(program, read, listing)
            and any(run.source.born > listing.ended for run in runs)
        ):
            yield Report(
                read,
                "every image of the folder is decoded and kept in memory, which fails as the data set grows; "
                "read them by the batch, with a Dataset or image_dataset_from_directory",
                [(listing.at, "this goes through the files")],
                cause=listing.at,
            )


def _lists_files(loop: Loop) -> bool:
    sources = ancestors(loop.iterable) if loop.iterable else ()
    return any(each.origin and each.origin.name in _LISTERS for each in sources)


def _is_kept(program: Program, read: Call, loop: Loop) -> bool:
    if isinstance(loop.at.node, (ast.ListComp, ast.comprehension)):
        return True
    return any(
        each.at.inside(loop)
        and not loop.spans(each.owner.born)
        and read in (part.origin for part in ancestors(each.value))
        for each in program.events(Appended)
    )
