from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Constructed
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import inside
from flake8_mlbugs.queries.program import Program, in_checked_file
from flake8_mlbugs.queries.training import first_run, is_supervised, lacks, practices
from flake8_mlbugs.queries.values import NONE, Const, Object
from flake8_mlbugs.rules.base import Report, rule

_KERAS_SOURCES = (
    *(Op("keras.datasets.cifar10.load_data"), Op("keras.datasets.cifar100.load_data")),
    *(ops.DATASET_IMAGE_DATASET_FROM_DIRECTORY, ops.DATASET_FLOW_FROM_DIRECTORY),
)


@rule("MLB843", Level.OPT_IN)
def no_augmentation(program: Program) -> Iterator[Report]:
    """An image model is trained with no augmentation.

    The model sees the same pixels in every epoch, and learns them by heart sooner. Random crops and flips
    are a cheap way to a better score on new images.

    ## Example
    ```python
    from torchvision import datasets, transforms

    transform = transforms.Compose([transforms.ToTensor()])
    loader = DataLoader(datasets.ImageFolder("photos", transform), batch_size=64, shuffle=True)
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    ```

    ## Fix
    ```python
    from torchvision import datasets, transforms

    transform = transforms.Compose([transforms.RandomHorizontalFlip(), transforms.ToTensor()])
    loader = DataLoader(datasets.ImageFolder("photos", transform), batch_size=64, shuffle=True)
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    ```

    ## When to ignore
    When no change to an image keeps its label. MNIST and its kin are not reported.
    """
    run = first_run(program, "torch", "keras", "trainer")
    made = [
        each.at for each in program.events(Constructed) if each.at.name.startswith("torchvision.datasets.")
    ]
    source = next(
        (each for each in (*made, *program.calls(*_KERAS_SOURCES)) if "MNIST" not in each.name), None
    )
    if not run or not source or not is_supervised(program):
        return
    if not all(isinstance(each, (Object, Const)) for each in (source["transform"] or NONE).options()):
        return
    if lacks(program, practices.AUGMENTATION, of=source.result, between=inside(source.entry, source)):
        yield Report(
            in_checked_file(program, source) or run.at,
            "these images are trained on with no augmentation, so the model over-fits sooner; add random "
            "crops or flips to the training set",
        )
