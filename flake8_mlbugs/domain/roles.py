"""Type names that rules may test for. Library classes take a role by deriving from it."""

from __future__ import annotations

from flake8_mlbugs.core.values.kinds import Value

TENSOR = "torch.Tensor"
NDARRAY = "numpy.ndarray"
JAX_ARRAY = "jax.Array"
TF_TENSOR = "tensorflow.Tensor"
FRAME = "pandas.DataFrame"
SERIES = "pandas.Series"
ARRAYS = (TENSOR, NDARRAY, JAX_ARRAY, TF_TENSOR)
PILLOW_IMAGE = "PIL.Image.Image"
PARAMETER = "torch.nn.Parameter"

MODULE = "<module>"
"""A network or layer with a train and an eval mode."""
DROPOUT = "<dropout>"
BATCH_NORM = "<batch norm>"
"""A module that is, or is known to hold, such a layer."""
INSTANCE_NORM = "<instance norm>"
"""It has two modes only if it is told to track running statistics."""
OPAQUE = "<opaque module>"
"""A library module whose layers are not modelled."""
LOSS = "<loss>"
TORCH_METRIC = "torchmetrics.Metric"
OPTIMIZER = "<optimizer>"
SCHEDULER = "<scheduler>"
FABRIC = "lightning.Fabric"
LOADER = "<loader>"
DATASET = "<dataset>"
HUB_DATA = "<hub data>"
"""A data set of Hugging Face's `datasets`, or a dict of them. Its stages give a new one."""
RUN_FOR_EFFECT = "<run for effect>"
"""Not a type: the key in `vars` that marks the result of a `map` which is not seen to make any column."""
TOKENIZER = "<tokenizer>"
COLLATOR = "<collator>"
LEARNT_MODULE = "<is-a-module>"
"""Not a type: the key in `vars` that marks an unknown which was used as only a module is."""
MANAGED = "<managed>"
"""Where a model, optimizer or loader keeps the framework that it was handed to."""
ADDED_GROUPS = "<added groups>"
"""Where an optimizer keeps the Tuple of what `add_param_group` was given."""

TABLE = "<table>"
"""A frame or a series; which of the two is not known."""
TABLES = (FRAME, SERIES, TABLE)
GROUPS = "<groups>"
STEP = "<step>"
"""It has `fit` and `transform`."""
LEARNS = "<learning step>"
"""What it makes of a row depends on the other rows that it was fitted on."""
SCALER = "<scaler>"
ENCODER = "<encoder>"
"""It only numbers the categories that it has seen."""
TARGET_ENCODER = "<target encoder>"
SAMPLER = "<resampler>"
OVER_SAMPLER = "<over-sampler>"
PIPELINE = "<pipeline>"
COMPOSITE = "<composite step>"
"""It gives some of the columns to each of its steps."""
ESTIMATOR = "<estimator>"
CLASSIFIER = "<classifier>"
REGRESSOR = "<regressor>"
TREES = "<trees>"
CALIBRATOR = "<calibrator>"
SEARCH = "<search>"


def is_table(value: Value) -> bool:
    types = value.types
    return FRAME in types or SERIES in types or TABLE in types
