from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Appended, ModelFitted
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Loop, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import is_comprehension
from flake8_mlbugs.queries.training import lacks, practices, trainings
from flake8_mlbugs.queries.values import Call, ancestors, split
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
    fed = [each.features for each in program.events(ModelFitted)]
    fed += [loop.iterable for run in runs for loop in run.source.loops if loop.iterable]
    for value in fed if batches else ():
        for call in (each.origin for each in ancestors(value) if each.origin and each.origin in batches):
            if lacks(program, practices.PREFETCHING, of=value, between=inside(call.entry, call)):
                yield Report(
                    call,
                    "this training pipeline never prefetches, so each step waits for its batch; "
                    "end it with .prefetch(tf.data.AUTOTUNE)",
                    cause=call,
                )
    for read in program.calls(*_IMAGE_READERS):
        listing = next((loop for loop in read.loops if _lists_files(loop)), None)
        if listing and _is_kept(program, read, listing) and runs[-1].source.born > listing.ended:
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
    return is_comprehension(loop.at) or any(
        not loop.spans(each.owner.born) and read in (part.origin for part in ancestors(each.value))
        for each in program.events(Appended, loop)
    )
